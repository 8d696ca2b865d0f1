//! Whose account a sign-in opens. It is found by the provider's `sub`, and never by its email, which a tenant's provider
//! can make up.

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use serde_json::json;

use super::flow::Claims;
use crate::base::error::{Code, Error, Result};
use crate::base::validate;
use crate::features::auth::logins::{self, LoginToken};
use crate::features::auth::users;
use crate::features::orgs::{invitations, members};
use crate::model::audit::AuditAction;
use crate::model::ids::{LoginId, UserId};
use crate::store::change::{Actor, Change};
use crate::store::entity::{invitation, login, membership, sso, user};
use crate::store::{Db, json_rows, sql};

fn refused(message: &str) -> Error {
    Error::new(Code::Forbidden, message)
}

pub(crate) async fn log_in(db: &Db, sso: &sso::Model, claims: Claims) -> Result<LoginToken> {
    const KNOWN: &str =
        "SELECT to_json(user_id)::text FROM sso_identity WHERE (org_id, issuer, subject) = ($1, $2, $3)";
    const REMEMBER: &str = "
        INSERT INTO sso_identity VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (org_id, issuer, subject) DO UPDATE SET user_id = excluded.user_id, registration = excluded.registration";
    let mut change = Change::in_org(db, Actor::operator(), sso.id).await?;
    if super::find(&change.txn, sso.id).await?.as_ref() != Some(sso) {
        return Err(Error::changed_meanwhile("single sign-on"));
    }
    let identity = [sso.id.into(), sso.issuer.as_str().into(), claims.subject.as_str().into()];
    let known: Option<UserId> = json_rows(&change.txn, sql(KNOWN, identity.clone())).await?.pop();
    let user = match (claims.linking, known) {
        (Some(login_id), known) => {
            check_domain(sso, &claims)?;
            link(&mut change, sso, login_id, known).await?
        }
        (None, Some(user_id)) => come_back(&mut change, sso, user_id, &claims).await?,
        (None, None) => join(&mut change, sso, &claims).await?,
    };
    change
        .txn
        .execute_raw(sql(REMEMBER, identity.into_iter().chain([user.id.into(), sso.registration.into()])))
        .await?;
    let token = logins::start_by_sso(&change.txn, &user, sso.id).await?;
    change.commit().await?;
    Ok(token)
}

async fn is_member(change: &Change, sso: &sso::Model, user_id: UserId) -> Result<bool> {
    Ok(membership::Entity::find_by_id((sso.id, user_id)).one(&change.txn).await?.is_some())
}

fn verified_email(claims: &Claims) -> Option<String> {
    claims.email.as_deref().filter(|_| claims.email_verified).map(validate::normal_email)
}

fn check_domain(sso: &sso::Model, claims: &Claims) -> Result<()> {
    let email = verified_email(claims).unwrap_or_default();
    let is_allowed = |domain: &String| email.rsplit_once('@').is_some_and(|(_, own)| own == domain);
    if !sso.allowed_domains.is_empty() && !sso.allowed_domains.iter().any(is_allowed) {
        return Err(refused("Your email is not verified, or is not at a domain that this organization allows."));
    }
    Ok(())
}

/// A member has proved both their password and who they are at the provider.
async fn link(change: &mut Change, sso: &sso::Model, login_id: LoginId, known: Option<UserId>) -> Result<user::Model> {
    let login = login::Entity::find_by_id(login_id).one(&change.txn).await?.ok_or_else(logins::login_required)?;
    let user = users::find(&change.txn, login.user_id).await?;
    if !is_member(change, sso, user.id).await? {
        return Err(Error::not_found("organization"));
    }
    if let Some(other) = known.filter(|known| *known != user.id)
        && is_member(change, sso, other).await?
    {
        return Err(refused("At the provider you signed in as somebody who is another member of this organization."));
    }
    if known != Some(user.id) {
        change.act_as(&user);
        change.record(AuditAction::SsoLinked, user.id, json!({"email": user.email, "issuer": sso.issuer})).await?;
    }
    Ok(user)
}

/// Someone who has left or been removed needs a new invitation.
async fn come_back(change: &mut Change, sso: &sso::Model, user_id: UserId, claims: &Claims) -> Result<user::Model> {
    let user = users::find(&change.txn, user_id).await?;
    if !is_member(change, sso, user_id).await? {
        let is_deleted = user.deleted_at.is_some();
        let email = if is_deleted { verified_email(claims).unwrap_or_default() } else { user.email.clone() };
        let invitation = invitation_for(change, sso, &email).await?;
        let invitation = invitation.ok_or_else(|| refused("You are no longer a member. Ask for a new invitation."))?;
        if is_deleted {
            return join(change, sso, claims).await;
        }
        check_domain(sso, claims)?;
        admit(change, sso, &user, claims, Some(invitation)).await?;
    }
    Ok(user)
}

async fn join(change: &mut Change, sso: &sso::Model, claims: &Claims) -> Result<user::Model> {
    let email = claims.email.as_deref().and_then(|email| validate::email("email", email).ok());
    let email = email.ok_or_else(|| refused("The identity provider gave no email for you."))?;
    check_domain(sso, claims)?;
    if let Some(member) = users::member_by_email(&change.txn, sso.id, &email).await? {
        return Err(refused(match member.sso_org_id {
            None => {
                "A member has this email already. If that is you, log in with your password, and link your account."
            }
            Some(_) => "Another account with this email is a member. Ask an admin to remove it, then sign in again.",
        }));
    }
    let user = users::create_for_sso(&change.txn, email, sso.id).await?;
    let invitation = invitation_for(change, sso, &user.email).await?.filter(|_| claims.email_verified);
    admit(change, sso, &user, claims, invitation).await?;
    Ok(user)
}

async fn invitation_for(change: &Change, sso: &sso::Model, email: &str) -> Result<Option<invitation::Model>> {
    let pending = invitations::pending(Some(sso.id)).filter(invitation::Column::BySupport.eq(false));
    Ok(pending.filter(invitation::Column::Email.eq(email)).one(&change.txn).await?)
}

/// An invitation's role goes only to somebody whose email the provider has verified.
async fn admit(
    change: &mut Change,
    sso: &sso::Model,
    user: &user::Model,
    claims: &Claims,
    invitation: Option<invitation::Model>,
) -> Result<()> {
    change.act_as(user);
    let is_verified = verified_email(claims).as_ref() == Some(&user.email);
    let invited_as = invitation.as_ref().and_then(|invitation| invitation.role).filter(|_| is_verified);
    if let Some(invitation) = &invitation {
        invitations::use_up(change, invitation).await?;
    }
    members::add(change, sso.id, user, invited_as.unwrap_or(sso.default_role), false).await
}
