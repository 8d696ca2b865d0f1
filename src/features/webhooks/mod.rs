//! Webhooks: an outbox that is written with the change it tells of, and sent at least once, in order, and signed.

pub(crate) mod credentials;
pub(crate) mod endpoints;
pub(crate) mod signature;
pub(crate) mod topics;

use sea_orm::sea_query::OnConflict;
use sea_orm::{ConnectionTrait, EntityTrait, IntoActiveModel};
use uuid::Uuid;

use super::access::{Access, Credential};
use crate::base::error::Result;
use crate::base::secrets::fingerprint;
use crate::model::ids::{AgentId, WebhookEndpointId};
use crate::store::entity::webhook_endpoint::{Column, Entity, Model};
use crate::store::{LEASE, sql};

/// One signing secret serves a key, or a service for all of its users, on one agent.
pub(crate) fn audience_of(access: &Access) -> Uuid {
    // A key's OAuth users share its limits, and must not have its secret.
    let is_key = matches!(access.credential, Credential::Key { .. });
    audience(access.agent.id, if is_key { access.caller_id.into() } else { access.quota.id.into() })
}

pub(crate) fn audience(agent_id: AgentId, holder: Uuid) -> Uuid {
    fingerprint(&[agent_id.as_bytes(), holder.as_bytes()])
}

/// An endpoint that is saved again keeps its queue, which then goes to the new URL with the new credentials.
pub(crate) async fn save_endpoints(db: &impl ConnectionTrait, endpoints: Vec<Model>) -> Result<()> {
    if endpoints.is_empty() {
        return Ok(());
    }
    let replaced = [
        Column::Url,
        Column::SetByOperator,
        Column::Version,
        Column::Scheme,
        Column::SealedCredentials,
        Column::SealedFor,
    ];
    let ids: Vec<WebhookEndpointId> = endpoints.iter().map(|endpoint| endpoint.id).collect();
    let insert = Entity::insert_many(endpoints.into_iter().map(IntoActiveModel::into_active_model));
    insert
        .on_conflict(OnConflict::column(Column::Id).update_columns(replaced).to_owned())
        .exec_without_returning(db)
        .await?;
    // The new URL may mend what was failing, so deliveries that are backing off are retried now. One that is in flight
    // is due within a lease, and is left alone.
    let hasten = "UPDATE webhook_delivery SET due_at = now(), failures = 0
                  WHERE endpoint_id = ANY($1) AND status = 'pending' AND due_at > now() + make_interval(secs => $2)";
    db.execute_raw(sql(hasten, [ids.into(), LEASE.as_secs_f64().into()])).await?;
    Ok(())
}
