//! Deletes an agent, with its grants and its open tasks.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;

use super::cancel_tasks;
use crate::base::clock;
use crate::base::error::Result;
use crate::engine::revocation::TaskScope;
use crate::features::{agents, dependents};
use crate::model::audit::AuditAction;
use crate::store::change::Change;
use crate::store::entity::{agent, key_grant};

/// Refuses while another agent delegates to it.
pub(crate) async fn delete(change: &Change, mut agent: agent::Model) -> Result<()> {
    dependents::refuse_if_any(
        &change.txn,
        agent.org_id,
        |other| other.runtime.sub_agents().contains(&agent.slug),
        "delegates to this one",
    )
    .await?;
    key_grant::Entity::delete_many().filter(key_grant::Column::AgentId.eq(agent.id)).exec(&change.txn).await?;
    cancel_tasks(&change.txn, agent.org_id, TaskScope { agent_id: Some(agent.id), ..TaskScope::default() }).await?;
    agent.deleted_at = Some(clock::now());
    agents::save(change, agent, AuditAction::AgentDeleted, json!({})).await?;
    Ok(())
}
