//! Identities: the users of an issuer whom an organization has provisioned.

use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::{Value, json};

use crate::base::clock;
use crate::base::error::{Code, Error, Result};
use crate::features::auth::users;
use crate::model::audit::AuditAction;
use crate::model::ids::{IdentityId, OrgId};
use crate::store::Db;
use crate::store::change::Change;
use crate::store::entity::identity::{Column, Entity, Model};
use crate::store::entity::user;

pub(crate) async fn exists(db: &impl ConnectionTrait, org_id: OrgId, issuer: &str, subject: &str) -> Result<bool> {
    let identities = Entity::find().filter(Column::OrgId.eq(org_id));
    Ok(identities.filter(Column::Issuer.eq(issuer)).filter(Column::Subject.eq(subject)).one(db).await?.is_some())
}

/// `email` ties the identity to a member. `issuer` and `subject` must have been through `check_claim`.
pub(crate) async fn create(
    change: &Change,
    org_id: OrgId,
    issuer: &str,
    subject: &str,
    email: Option<&str>,
) -> Result<Model> {
    let no_member = || Error::invalid("email", "is not a member's. Leave it out to provision a caller only");
    let member = match email {
        Some(email) => Some(active_member(&change.txn, org_id, email).await?.ok_or_else(no_member)?),
        None => None,
    };
    if exists(&change.txn, org_id, issuer, subject).await? {
        return Err(Error::invalid("subject", "is already provisioned for this issuer").with_code(Code::Conflict));
    }
    insert(change, AuditAction::IdentityCreated, org_id, issuer, subject, member).await
}

/// Links a token's user to the member who has its verified email. Gives whether there is a link now.
pub(crate) async fn link_by_email(db: &Db, org_id: OrgId, issuer: &str, subject: &str, email: &str) -> Result<bool> {
    let Some(member) = active_member(db, org_id, email).await? else { return Ok(false) };
    let change = Change::in_org(db, &member, org_id).await?;
    if active_member(&change.txn, org_id, email).await?.is_none() {
        return Ok(false);
    }
    if !exists(&change.txn, org_id, issuer, subject).await? {
        insert(&change, AuditAction::IdentityLinkedByEmail, org_id, issuer, subject, Some(member)).await?;
    }
    change.commit().await.map(|()| true)
}

pub(crate) async fn active_member(
    db: &impl ConnectionTrait,
    org_id: OrgId,
    email: &str,
) -> Result<Option<user::Model>> {
    Ok(users::member_by_email(db, org_id, email).await?.filter(user::Model::is_active))
}

pub(crate) async fn insert(
    change: &Change,
    action: AuditAction,
    org_id: OrgId,
    issuer: &str,
    subject: &str,
    member: Option<user::Model>,
) -> Result<Model> {
    let (user_id, email) = member.map(|member| (member.id, member.email)).unzip();
    let issuer = issuer.to_owned();
    let subject = subject.to_owned();
    let identity =
        Model { id: IdentityId::generate(), org_id, issuer, subject, user_id, email, created_at: clock::now() };
    change.record(action, identity.id, audit_detail(&identity)).await?;
    Ok(identity.into_active_model().insert(&change.txn).await?)
}

pub(crate) fn audit_detail(identity: &Model) -> Value {
    json!({"issuer": identity.issuer, "subject": identity.subject, "email": identity.email})
}
