//! Revokes an API key, with its grants, its OAuth clients and its open tasks.

use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::json;

use super::{TaskScope, cancel_tasks};
use crate::base::clock;
use crate::base::error::Result;
use crate::features::oauth::clients;
use crate::model::audit::AuditAction;
use crate::model::ids::CallerId;
use crate::store::change::Change;
use crate::store::entity::api_key::Model;
use crate::store::entity::{key_grant, oauth_client};

pub(crate) async fn revoke(change: &Change, key: Model) -> Result<()> {
    key_grant::Entity::delete_many().filter(key_grant::Column::KeyId.eq(key.id)).exec(&change.txn).await?;
    cancel_tasks(&change.txn, key.org_id, TaskScope::caller(CallerId::of_key(key.id))).await?;
    for client in clients::of_org(key.org_id).filter(oauth_client::Column::KeyId.eq(key.id)).all(&change.txn).await? {
        super::consents::delete_client(change, client).await?;
    }
    change.record(AuditAction::KeyRevoked, key.id, json!({"name": key.name})).await?;
    Model { revoked_at: Some(clock::now()), ..key }.into_active_model().reset_all().update(&change.txn).await?;
    Ok(())
}
