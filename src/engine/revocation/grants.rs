//! Revokes a key's grant, with its open tasks on that agent.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;

use super::cancel_tasks;
use crate::base::error::{Error, Result};
use crate::engine::revocation::TaskScope;
use crate::model::audit::AuditAction;
use crate::model::ids::{CallerId, KeyId};
use crate::store::change::Change;
use crate::store::entity::agent;
use crate::store::entity::key_grant::{Column, Entity};

pub(crate) async fn revoke(change: &Change, agent: &agent::Model, key_id: KeyId) -> Result<()> {
    let grant = Entity::delete_many().filter(Column::AgentId.eq(agent.id)).filter(Column::KeyId.eq(key_id));
    if grant.exec(&change.txn).await?.rows_affected == 0 {
        return Err(Error::not_found("grant"));
    }
    for caller_id in super::consents::callers_under(change, key_id).await?.into_iter().chain([CallerId::of_key(key_id)])
    {
        let scope = TaskScope { agent_id: Some(agent.id), ..TaskScope::caller(caller_id) };
        cancel_tasks(&change.txn, agent.org_id, scope).await?;
    }
    change.record(AuditAction::GrantRevoked, &agent.slug, json!({"key_id": key_id})).await?;
    Ok(())
}
