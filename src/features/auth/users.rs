//! User accounts.

use std::collections::HashMap;

use sea_orm::sea_query::Expr;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, SqlErr,
};
use serde_json::json;
use uuid::Uuid;

use super::{logins, password, throttle};
use crate::base::config::Settings;
use crate::base::error::{Code, Error, Result};
use crate::base::secrets::{self, Secret};
use crate::base::{clock, validate};
use crate::model::audit::AuditAction;
use crate::model::ids::{LoginId, OrgId, UserId};
use crate::store::change::{Actor, Change};
use crate::store::entity::membership;
use crate::store::entity::user::{Column, Entity, Model};
use crate::store::{Db, sql};

pub(crate) async fn find(db: &impl ConnectionTrait, id: UserId) -> Result<Model> {
    Entity::find_by_id(id).one(db).await?.ok_or_else(|| Error::not_found("user"))
}

/// The account that has a password. Those that single sign-on made may share its email.
pub(crate) async fn by_email(db: &impl ConnectionTrait, email: &str) -> Result<Option<Model>> {
    let with_password = Entity::find().filter(Column::SsoOrgId.is_null()).filter(Column::DeletedAt.is_null());
    Ok(with_password.filter(Column::Email.eq(validate::normal_email(email))).one(db).await?)
}

/// If two members share it, the one who has a password.
pub(crate) async fn member_by_email(db: &impl ConnectionTrait, org_id: OrgId, email: &str) -> Result<Option<Model>> {
    let is_member = Expr::cust_with_values("id IN (SELECT user_id FROM membership WHERE org_id = $1)", [org_id]);
    let members = Entity::find().filter(is_member).order_by_desc(Column::SsoOrgId.is_null());
    Ok(members.filter(Column::Email.eq(validate::normal_email(email))).one(db).await?)
}

pub(crate) async fn emails(
    db: &impl ConnectionTrait,
    ids: impl IntoIterator<Item = UserId>,
) -> Result<HashMap<UserId, String>> {
    let users = Entity::find().filter(Column::Id.is_in(ids)).all(db).await?;
    Ok(users.into_iter().map(|user| (user.id, user.email)).collect())
}

fn new(email: String) -> Model {
    Model {
        id: UserId::generate(),
        email,
        password_hash: String::new(),
        platform_admin: false,
        starter_credited: false,
        created_at: clock::now(),
        sso_org_id: None,
        disabled_at: None,
        deleted_at: None,
    }
}

pub(crate) async fn create_for_sso(db: &impl ConnectionTrait, email: String, org_id: OrgId) -> Result<Model> {
    Ok(Model { sso_org_id: Some(org_id), ..new(email) }.into_active_model().insert(db).await?)
}

pub(crate) async fn create(
    db: &impl ConnectionTrait,
    email: String,
    password_hash: String,
    platform_admin: bool,
) -> Result<Model> {
    let user = Model { password_hash, platform_admin, ..new(email) };
    user.into_active_model().insert(db).await.map_err(|error| match error.sql_err() {
        Some(SqlErr::UniqueConstraintViolation(_)) => {
            Error::invalid("email", "already has an account; log in instead").with_code(Code::Conflict)
        }
        _ => error.into(),
    })
}

/// Also lifts the throttle, and ends the user's logins, except `keep_login`.
pub(crate) async fn set_password(
    change: &Change,
    user: &Model,
    password_hash: String,
    keep_login: Option<LoginId>,
) -> Result<()> {
    super::oauth_sessions::end_of_user(change, user.id).await?;
    let update = Entity::update_many().col_expr(Column::PasswordHash, Expr::value(password_hash));
    update.filter(Column::Id.eq(user.id)).exec(&change.txn).await?;
    throttle::lift(&change.txn, &user.email).await?;
    end_logins_and_resets(change, user, keep_login).await?;
    change.record(AuditAction::UserPasswordChanged, user.id, json!({"email": user.email})).await
}

pub(crate) async fn end_logins_and_resets(change: &Change, user: &Model, keep_login: Option<LoginId>) -> Result<()> {
    if user.sso_org_id.is_none() {
        change
            .txn
            .execute_raw(sql("DELETE FROM password_reset WHERE email = $1", [user.email.as_str().into()]))
            .await?;
    }
    logins::end_all(&change.txn, user.id, keep_login).await
}

pub(crate) async fn lock_platform_admins(change: &Change) -> Result<()> {
    change.txn.execute_unprepared("SELECT pg_advisory_xact_lock(hashtext('portico first admin'))").await?;
    Ok(())
}

/// The operator's reset. The new password opens the user's organizations, so it goes in each one's audit log.
pub(crate) async fn reset_password(db: &Db, user: &Model) -> Result<Secret> {
    let new = generate_password();
    let password_hash = password::hash("password", &new).await?;
    let change = Change::platform(db, Actor::operator()).await?;
    set_password(&change, user, password_hash, None).await?;
    for member in membership::Entity::find().filter(membership::Column::UserId.eq(user.id)).all(&change.txn).await? {
        change
            .record_in(Some(member.org_id), AuditAction::MemberPasswordReset, user.id, json!({"email": user.email}))
            .await?;
    }
    change.commit().await?;
    Ok(new)
}

pub(crate) fn generate_password() -> Secret {
    Secret::new(Uuid::from_bytes(secrets::random_bytes()).simple().to_string())
}

pub(crate) struct FirstAdmin {
    pub(crate) user: Model,
    /// Set only on the start that made it.
    pub(crate) made_password: Option<Secret>,
}

/// Makes the first platform admin, unless there is one.
pub(crate) async fn ensure_platform_admin(db: &Db, settings: &Settings) -> Result<FirstAdmin> {
    let change = Change::platform(db, Actor::operator()).await?;
    lock_platform_admins(&change).await?;
    if let Some(user) = Entity::find().filter(Column::PlatformAdmin.eq(true)).one(&change.txn).await? {
        return Ok(FirstAdmin { user, made_password: None });
    }
    let email = validate::email("PORTICO_ADMIN_EMAIL", &settings.admin_email)?;
    let chosen = settings.admin_password.clone().unwrap_or_else(generate_password);
    let user = create(&change.txn, email, password::hash("PORTICO_ADMIN_PASSWORD", &chosen).await?, true).await?;
    change.record(AuditAction::PlatformAdminCreated, user.id, json!({"email": user.email})).await?;
    change.commit().await?;
    Ok(FirstAdmin { user, made_password: settings.admin_password.is_none().then_some(chosen) })
}
