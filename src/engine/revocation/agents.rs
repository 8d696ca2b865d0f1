//! Deletes agents, with their grants and their open tasks.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;

use super::cancel_tasks;
use crate::base::clock;
use crate::base::error::Result;
use crate::engine::erasure::upstream_secrets;
use crate::engine::revocation::TaskScope;
use crate::features::{agents, dependents};
use crate::model::audit::AuditAction;
use crate::model::ids::OrgId;
use crate::store::change::Change;
use crate::store::entity::{agent, key_grant};

/// Refuses while an agent that stays delegates to one of them.
pub(crate) async fn delete_all(change: &Change, org_id: OrgId, slugs: &[String]) -> Result<()> {
    let is_deleted = |slug: &String| slugs.contains(slug);
    let relies = |other: &agent::Model| !is_deleted(&other.slug) && other.runtime.sub_agents().iter().any(is_deleted);
    let how = if slugs.len() == 1 { "delegates to this one" } else { "delegates to one of these" };
    dependents::refuse_if_any(&change.txn, org_id, relies, how).await?;
    for slug in slugs {
        let mut agent = agents::find(&change.txn, org_id, slug).await?;
        key_grant::Entity::delete_many().filter(key_grant::Column::AgentId.eq(agent.id)).exec(&change.txn).await?;
        cancel_tasks(&change.txn, org_id, TaskScope { agent_id: Some(agent.id), ..TaskScope::default() }).await?;
        agent.deleted_at = Some(clock::now());
        let agent = agents::save(change, agent, AuditAction::AgentDeleted, json!({})).await?;
        upstream_secrets::erase_unless_needed(&change.txn, agent.id).await?;
    }
    Ok(())
}
