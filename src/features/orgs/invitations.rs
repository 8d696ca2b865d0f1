//! Invitations: to join an organization, or just to sign up. Without mail, whoever invites passes the token on.

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::sea_query::{Expr, IntoCondition, SimpleExpr};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, Select};
use serde_json::json;

use super::members;
use crate::base::error::{Code, Error, Result};
use crate::base::secrets::Secret;
use crate::base::{clock, validate};
use crate::features::auth::permission::OrgRights;
use crate::model::audit::AuditAction;
use crate::model::enums::InvitationStatus::{Accepted, Pending, SignedUp};
use crate::model::enums::{InvitationStatus, Role};
use crate::model::ids::{InvitationId, OrgId, UserId};
use crate::store::change::Change;
use crate::store::entity::invitation::{Column, Entity, Model};
use crate::store::entity::{membership, user};
use crate::store::{Db, json_row, sql};

const TOKEN_PREFIX: &str = "pti_";
const LIFETIME: TimeDelta = TimeDelta::days(7);

/// It reads nothing, so it comes before the organization's lock.
pub(crate) fn check_may_invite(inviter: &user::Model, rights: OrgRights, email: &str, role: Role) -> Result<()> {
    members::require_rank_over(rights, role)?;
    if rights.role.is_none() && validate::normal_email(email) == inviter.email {
        return Err(Error::new(Code::Forbidden, "A platform admin cannot invite themselves into an organization."));
    }
    Ok(())
}

/// Invites someone into an organization, after [`check_may_invite`]. The token cannot be had again.
pub(crate) async fn invite_member(
    change: &Change,
    org_id: OrgId,
    inviter: &user::Model,
    rights: OrgRights,
    email: &str,
    role: Role,
) -> Result<(Model, Secret)> {
    const IS_MEMBER: &str = "
        SELECT EXISTS (SELECT FROM membership JOIN user_account u ON u.id = user_id WHERE org_id = $1 AND email = $2)::text";
    if json_row(&change.txn, sql(IS_MEMBER, [org_id.into(), validate::email("email", email)?.into()])).await? {
        return Err(Error::invalid("email", "is already a member").with_code(Code::Conflict));
    }
    issue(change, inviter.id, email, Some((org_id, role)), rights.support_until()).await
}

/// Lets someone sign up, without joining any organization.
pub(crate) async fn invite_customer(change: &Change, invited_by: UserId, email: &str) -> Result<(Model, Secret)> {
    issue(change, invited_by, email, None, None).await
}

async fn issue(
    change: &Change,
    invited_by: UserId,
    email: &str,
    membership: Option<(OrgId, Role)>,
    support_until: Option<DateTime<Utc>>,
) -> Result<(Model, Secret)> {
    let token = Secret::token(TOKEN_PREFIX);
    let now = clock::now();
    let (org_id, role) = membership.unzip();
    let invitation = Model {
        id: InvitationId::generate(),
        org_id,
        role,
        email: validate::email("email", email)?,
        token_hash: token.hash().to_vec(),
        invited_by,
        service_token_id: change.actor_token_id(),
        status: Pending,
        by_support: support_until.is_some(),
        created_at: now,
        expires_at: support_until.map_or(now + LIFETIME, |until| until.min(now + LIFETIME)),
    };
    let invitation = invitation.into_active_model().insert(&change.txn).await?;
    let detail = json!({"email": invitation.email, "role": role});
    change.record(AuditAction::InvitationCreated, invitation.id, detail).await?;
    Ok((invitation, token))
}

/// The invitations that can still be used: an organization's or, for `None`, those to sign up.
pub(crate) fn pending(org_id: Option<OrgId>) -> Select<Entity> {
    let unused = Entity::find().filter(belongs_to(org_id)).filter(Column::Status.eq(Pending));
    unused.filter(Column::ExpiresAt.gt(clock::now()))
}

pub(crate) async fn withdraw(change: &Change, org_id: Option<OrgId>, id: InvitationId) -> Result<()> {
    if withdraw_all(change, org_id, Column::Id.eq(id)).await? == 0 {
        return Err(Error::not_found("invitation"));
    }
    Ok(())
}

/// Withdraws the unused invitations that meet the condition, and gives how many there were.
pub(crate) async fn withdraw_all(
    change: &Change,
    org_id: Option<OrgId>,
    condition: impl IntoCondition,
) -> Result<usize> {
    let unused = Entity::delete_many().filter(belongs_to(org_id)).filter(Column::Status.eq(Pending));
    let withdrawn = unused.filter(condition).exec_with_returning(&change.txn).await?;
    for Model { id, email, role, .. } in &withdrawn {
        change.record(AuditAction::InvitationWithdrawn, id, json!({"email": email, "role": role})).await?;
    }
    Ok(withdrawn.len())
}

fn belongs_to(org_id: Option<OrgId>) -> SimpleExpr {
    match org_id {
        Some(org_id) => Column::OrgId.eq(org_id),
        None => Column::OrgId.is_null(),
    }
}

async fn find_unexpired(db: &Db, token: &Secret) -> Result<Option<Model>> {
    let hash = Secret::new(token.expose().trim()).hash();
    let unexpired = Entity::find().filter(Column::ExpiresAt.gt(clock::now()));
    Ok(unexpired.filter(Column::TokenHash.eq(hash.to_vec())).one(db).await?)
}

pub(crate) async fn find_pending(db: &Db, token: &Secret) -> Result<Model> {
    find_unexpired(db, token).await?.filter(|invitation| invitation.status == Pending).ok_or_else(unusable)
}

pub(crate) async fn find_for(db: &Db, token: &Secret, email: &str) -> Result<Model> {
    find_unexpired(db, token).await?.filter(|invitation| invitation.email == email).ok_or_else(unusable)
}

pub(crate) async fn redeem_at_sign_up(change: &mut Change, invitation: &Model, user: &user::Model) -> Result<()> {
    let Some((org_id, role)) = invitation.org_id.zip(invitation.role) else {
        return advance(change, invitation, Pending, Accepted).await;
    };
    change.enter(org_id).await?;
    advance(change, invitation, Pending, SignedUp).await?;
    members::add(change, org_id, user, role, invitation.by_support).await
}

/// Lets a user who has an account join. Gives the organization, and their role in it.
pub(crate) async fn accept(db: &Db, token: &Secret, user: &user::Model) -> Result<(OrgId, Role)> {
    let invitation = find_for(db, token, &user.email).await?;
    let (org_id, role) = invitation.org_id.zip(invitation.role).ok_or_else(unusable)?;
    let change = Change::in_org(db, user, org_id).await?;
    let role = match membership::Entity::find_by_id((org_id, user.id)).one(&change.txn).await? {
        // Signing up with the token has already joined; accepting it afterwards only confirms that.
        Some(member) if invitation.status == SignedUp => {
            advance(&change, &invitation, SignedUp, Accepted).await?;
            member.role
        }
        Some(_) if invitation.status == Pending => {
            return Err(Error::new(Code::Conflict, "You are already a member of this organization."));
        }
        _ => {
            advance(&change, &invitation, Pending, Accepted).await?;
            members::add(&change, org_id, user, role, invitation.by_support).await?;
            role
        }
    };
    change.commit().await?;
    Ok((org_id, role))
}

pub(crate) async fn use_up(change: &Change, invitation: &Model) -> Result<()> {
    advance(change, invitation, Pending, Accepted).await
}

/// Fails if the invitation was used or withdrawn meanwhile.
async fn advance(change: &Change, invitation: &Model, from: InvitationStatus, to: InvitationStatus) -> Result<()> {
    let update = Entity::update_many().col_expr(Column::Status, Expr::value(to));
    let moved = update.filter(Column::Id.eq(invitation.id)).filter(Column::Status.eq(from)).exec(&change.txn).await?;
    if moved.rows_affected == 1 { Ok(()) } else { Err(unusable()) }
}

fn unusable() -> Error {
    Error::new(Code::InvalidInvitation, "The invitation is unknown, used, expired, or for another email.")
}
