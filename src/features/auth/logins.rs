//! Login tokens. They are random and looked up on every request, so ending one takes effect at once.

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, QueryTrait,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::throttle;
use crate::base::clock;
use crate::base::error::{Code, Error, Result};
use crate::base::http::client::Client;
use crate::base::secrets::{Secret, TokenHash};
use crate::model::ids::{LoginId, OrgId, UserId};
use crate::store::Db;
use crate::store::entity::login::{Column, Entity, Model};
use crate::store::entity::user;
use crate::store::transaction::Transaction;

pub(crate) const TOKEN_PREFIX: &str = "ptl_";
const LIFETIME: TimeDelta = TimeDelta::days(30);
/// Short, since Portico is not told when the provider shuts somebody out.
const SSO_LIFETIME: TimeDelta = TimeDelta::hours(12);

#[derive(Serialize, ToSchema)]
pub(crate) struct LoginToken {
    /// Send it as `Authorization: Bearer`.
    token: String,
    expires_at: DateTime<Utc>,
}

pub(crate) async fn start(txn: &Transaction, user: &user::Model, client: Client) -> Result<LoginToken> {
    let token = insert(txn, user, None, LIFETIME).await?;
    throttle::remember(txn, &user.email, client).await?;
    Ok(token)
}

pub(crate) async fn start_by_sso(txn: &Transaction, user: &user::Model, org_id: OrgId) -> Result<LoginToken> {
    insert(txn, user, Some(org_id), SSO_LIFETIME).await
}

/// Fails if the password has changed, or the account has been disabled, since `user` was read. Either ends every login,
/// and would have missed this one.
async fn insert(
    txn: &Transaction,
    user: &user::Model,
    sso_org_id: Option<OrgId>,
    lifetime: TimeDelta,
) -> Result<LoginToken> {
    let unchanged = user::Entity::find_by_id(user.id).filter(user::Column::PasswordHash.eq(&user.password_hash));
    if !unchanged.lock_shared().one(txn).await?.ok_or_else(wrong_credentials)?.is_active() {
        return Err(Error::new(Code::Forbidden, "This account has been disabled by the platform's operator."));
    }
    let token = Secret::token(TOKEN_PREFIX);
    let now = clock::now();
    Entity::delete_many().filter(Column::UserId.eq(user.id)).filter(Column::ExpiresAt.lt(now)).exec(txn).await?;
    let expires_at = now + lifetime;
    let token_hash = token.hash().to_vec();
    let login =
        Model { id: LoginId::generate(), user_id: user.id, token_hash, created_at: now, expires_at, sso_org_id };
    login.into_active_model().insert(txn).await?;
    Ok(LoginToken { token: token.expose().to_owned(), expires_at })
}

pub(super) async fn end_all(db: &impl ConnectionTrait, user_id: UserId, except: Option<LoginId>) -> Result<()> {
    let logins = Entity::delete_many().filter(Column::UserId.eq(user_id));
    logins.apply_if(except, |logins, kept| logins.filter(Column::Id.ne(kept))).exec(db).await?;
    Ok(())
}

/// A person who is logged in.
#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) id: LoginId,
    pub(crate) token_hash: TokenHash,
    pub(crate) user: user::Model,
    /// Set if it came by this organization's single sign-on. It then opens no other, and not the account's own settings.
    pub(crate) sso_org_id: Option<OrgId>,
}

impl Login {
    pub(crate) fn by_password(&self) -> Result<&Self> {
        if self.sso_org_id.is_none() {
            return Ok(self);
        }
        Err(Error::new(
            Code::Forbidden,
            "A login by single sign-on opens only its organization. Log in with a password.",
        ))
    }
}

pub(crate) fn wrong_credentials() -> Error {
    Error::new(Code::WrongCredentials, "The email or the password is wrong.")
}

pub(crate) fn login_required() -> Error {
    Error::new(Code::Unauthenticated, "Log in, and send the token as `Authorization: Bearer`.")
}

pub(crate) async fn find(db: &Db, token_hash: TokenHash) -> Result<Login> {
    let live =
        Entity::find().filter(Column::TokenHash.eq(token_hash.to_vec())).filter(Column::ExpiresAt.gt(clock::now()));
    let login = live.one(db).await?.ok_or_else(login_required)?;
    let user = user::Entity::find_by_id(login.user_id).one(db).await?.ok_or_else(login_required)?;
    Ok(Login { id: login.id, token_hash, user, sso_org_id: login.sso_org_id })
}
