//! Revokes OAuth consents and clients, with their tokens and their open tasks.

use sea_orm::sea_query::{Expr, IntoCondition};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;

use super::{TaskScope, cancel_tasks};
use crate::base::error::Result;
use crate::features::oauth::{clients, sessions};
use crate::model::audit::AuditAction;
use crate::model::ids::{CallerId, KeyId, OrgId};
use crate::store::change::Change;
use crate::store::entity::oauth_client;
use crate::store::entity::oauth_consent::{Column, Entity};

/// Those of the organization's consents that meet the condition.
pub(crate) async fn revoke_all(change: &Change, org_id: OrgId, condition: impl IntoCondition) -> Result<()> {
    let consents = Entity::delete_many().filter(Column::OrgId.eq(org_id)).filter(condition);
    for consent in consents.exec_with_returning(&change.txn).await? {
        let client = clients::find(&change.txn, org_id, consent.client_id).await?;
        sessions::outdate_tokens(change, client.key_id).await?;
        cancel_tasks(&change.txn, org_id, TaskScope::caller(consent.caller_id)).await?;
        let detail = json!({"client": client.id, "user": consent.user_id});
        change.record(AuditAction::ConsentRevoked, consent.id, detail).await?;
    }
    Ok(())
}

pub(crate) async fn delete_client(change: &Change, client: oauth_client::Model) -> Result<()> {
    revoke_all(change, client.org_id, Column::ClientId.eq(client.id)).await?;
    oauth_client::Entity::delete_by_id(client.id).exec(&change.txn).await?;
    change.record(AuditAction::OAuthClientDeleted, client.id, clients::audit_detail(&client)).await
}

/// The members who call under a key, through the clients that are bound to it.
pub(super) async fn callers_under(change: &Change, key_id: KeyId) -> Result<Vec<CallerId>> {
    let is_bound = Expr::cust_with_values("client_id IN (SELECT id FROM oauth_client WHERE key_id = $1)", [key_id]);
    Ok(Entity::find().filter(is_bound).all(&change.txn).await?.into_iter().map(|consent| consent.caller_id).collect())
}
