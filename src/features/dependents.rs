//! The agents that rely on a provider, a connector, a knowledge base or another agent.

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};

use crate::base::error::{Code, Error, Result};
use crate::model::ids::{OrgId, ProviderId};
use crate::store::entity::agent::{Column, Entity, Model};
use crate::store::sql;

/// Keeps something that an agent relies on from being taken away under it. `how` ends the sentence
/// "The agent X ...".
pub(crate) async fn refuse_if_any(
    db: &impl ConnectionTrait,
    org_id: OrgId,
    relies: impl Fn(&Model) -> bool,
    how: &str,
) -> Result<()> {
    let agents = Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::DeletedAt.is_null());
    match agents.all(db).await?.iter().find(|agent| relies(agent)) {
        Some(agent) => Err(Error::new(Code::Conflict, format!("The agent “{}” {how}. Change that first.", agent.name))),
        None => Ok(()),
    }
}

/// Raises the version of each agent that uses the provider, since replicas cache a provider by its agent's version.
pub(super) async fn note_provider_change(
    db: &impl ConnectionTrait,
    org_id: OrgId,
    provider_id: ProviderId,
) -> Result<()> {
    let raise = "
        UPDATE agent SET version = version + 1
        WHERE org_id = $1
          AND (provider_id = $2 OR runtime -> 'fallbacks' @> jsonb_build_array(jsonb_build_object('provider', $2)))";
    db.execute_raw(sql(raise, [org_id.into(), provider_id.into()])).await?;
    Ok(())
}
