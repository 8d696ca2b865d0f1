//! Demotes and removes members, and ends what rested on their role.

use sea_orm::sea_query::Expr;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, Condition, EntityTrait, IntoActiveModel, Iterable, ModelTrait, QueryFilter, Set,
};
use serde_json::json;

use super::{TaskScope, jwt_callers};
use crate::base::error::{Code, Error, Result};
use crate::features::auth::permission::{Converse, Manage, Permission, can_give};
use crate::features::auth::service_tokens;
use crate::features::orgs::invitations;
use crate::model::audit::AuditAction;
use crate::model::enums::Role;
use crate::model::ids::CallerId;
use crate::store::change::Change;
use crate::store::entity::membership::{Column, Entity, Model};
use crate::store::entity::{invitation, oauth_consent, service_token, user};

pub(crate) async fn set_role(change: &Change, member: Model, role: Role) -> Result<Model> {
    step_down(change, &member, Some(role)).await?;
    change.record(AuditAction::MemberRoleChanged, member.user_id, json!({"from": member.role, "to": role})).await?;
    let mut member = member.into_active_model();
    member.role = Set(role);
    member.by_support = Set(false);
    Ok(member.update(&change.txn).await?)
}

pub(crate) async fn remove(change: &Change, member: Model) -> Result<()> {
    let org_id = member.org_id;
    step_down(change, &member, None).await?;
    change.record(AuditAction::MemberRemoved, member.user_id, json!({"role": member.role})).await?;
    member.delete(&change.txn).await?;
    // Their identity links went with the membership.
    jwt_callers::links_removed(&change.txn, org_id).await
}

/// Refuses to leave the organization without an owner who can log in.
async fn step_down(change: &Change, member: &Model, new_role: Option<Role>) -> Result<()> {
    if member.role == Role::Owner && new_role != Some(Role::Owner) {
        let owners = Entity::find().filter(Column::OrgId.eq(member.org_id)).filter(Column::Role.eq(Role::Owner));
        let is_enabled = Expr::cust("(SELECT disabled_at IS NULL FROM user_account WHERE id = user_id)");
        if owners.filter(is_enabled).filter(Column::UserId.ne(member.user_id)).one(&change.txn).await?.is_none() {
            return Err(Error::new(Code::LastOwner, "This is the last owner. Make someone else an owner first."));
        }
    }
    end_what_rests_on_role(change, member, new_role).await
}

/// Ends the invitations, service tokens, chats and consents that needed the old role.
pub(super) async fn end_what_rests_on_role(change: &Change, member: &Model, new_role: Option<Role>) -> Result<()> {
    if new_role != Some(member.role) && new_role != Some(Role::Owner) {
        withdraw_invitations(change, member, new_role).await?;
        let beyond_them = Role::iter().filter(|given| !new_role.is_some_and(|own| can_give(own, *given)));
        let tokens = Condition::all()
            .add(service_token::Column::OrgId.eq(member.org_id))
            .add(service_token::Column::MadeBy.eq(member.user_id))
            .add(service_token::Column::Role.is_in(beyond_them));
        service_tokens::revoke_all(change, tokens).await?;
    }
    if !new_role.is_some_and(|role| Converse::ROLES.contains(&role)) {
        super::cancel_tasks(&change.txn, member.org_id, TaskScope::caller(CallerId::of_member(member.user_id))).await?;
        super::consents::revoke_all(change, member.org_id, oauth_consent::Column::UserId.eq(member.user_id)).await?;
    }
    Ok(())
}

/// Withdraws the open invitations that a member could no longer make, or could use to get back what they are losing.
async fn withdraw_invitations(change: &Change, member: &Model, new_role: Option<Role>) -> Result<()> {
    let email = user::Entity::find_by_id(member.user_id).one(&change.txn).await?.map(|user| user.email);
    let mut beyond_them = Condition::all().add(invitation::Column::InvitedBy.eq(member.user_id));
    if new_role.is_some_and(|role| Manage::ROLES.contains(&role)) {
        beyond_them = beyond_them.add(invitation::Column::Role.eq(Role::Owner));
    }
    let lapsed = Condition::any().add(beyond_them).add(invitation::Column::Email.eq(email));
    invitations::withdraw_all(change, Some(member.org_id), lapsed).await.map(drop)
}
