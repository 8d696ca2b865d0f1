//! Members, and who may change them.

use sea_orm::sea_query::LockType;
use sea_orm::{ActiveModelTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QuerySelect};
use serde_json::json;

use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::features::auth::permission::{Manage, OrgRights, Own};
use crate::features::callers::name_caller;
use crate::model::audit::AuditAction;
use crate::model::enums::{CallerKind, Role};
use crate::model::ids::{CallerId, OrgId, UserId};
use crate::store::change::Change;
use crate::store::entity::membership::{Entity, Model};
use crate::store::entity::{caller, user};

pub(crate) async fn add(
    change: &Change,
    org_id: OrgId,
    user: &user::Model,
    role: Role,
    by_support: bool,
) -> Result<()> {
    // The lock orders this with a deletion of the account.
    let account = user::Entity::find_by_id(user.id).lock(LockType::NoKeyUpdate).one(&change.txn).await?;
    account.filter(|account| account.deleted_at.is_none()).ok_or_else(|| Error::not_found("user"))?;
    let member = Model { org_id, user_id: user.id, role, by_support, created_at: clock::now() };
    member.into_active_model().insert(&change.txn).await?;
    let caller = caller::Model::named(org_id, CallerId::of_member(user.id), CallerKind::Member, &user.email);
    name_caller(&change.txn, caller).await?;
    change.record(AuditAction::MemberJoined, user.id, json!({"email": user.email, "role": role})).await
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId, user_id: UserId) -> Result<Model> {
    Entity::find_by_id((org_id, user_id)).one(db).await?.ok_or_else(|| Error::not_found("member"))
}

/// Only an owner can make, demote or remove an owner.
pub(crate) fn require_rank_over(rights: OrgRights, role: Role) -> Result<()> {
    if role == Role::Owner { rights.require::<Own>() } else { rights.require::<Manage>() }
}
