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
use crate::model::ids::{LoginId, UserId};
use crate::store::Db;
use crate::store::entity::login::{Column, Entity, Model};
use crate::store::entity::user;
use crate::store::transaction::Transaction;

pub(crate) const TOKEN_PREFIX: &str = "ptl_";
const LIFETIME: TimeDelta = TimeDelta::days(30);

#[derive(Serialize, ToSchema)]
pub(crate) struct LoginToken {
    /// Send it as `Authorization: Bearer`.
    token: String,
    expires_at: DateTime<Utc>,
}

/// Fails if the password has changed since `user` was read. A change ends every login, and would have missed this one.
pub(crate) async fn start(db: &Transaction, user: &user::Model, client: Client) -> Result<LoginToken> {
    let unchanged = user::Entity::find_by_id(user.id).filter(user::Column::PasswordHash.eq(&user.password_hash));
    let user_id = unchanged.lock_shared().one(db).await?.ok_or_else(wrong_credentials)?.id;
    let token = Secret::token(TOKEN_PREFIX);
    let now = clock::now();
    Entity::delete_many().filter(Column::UserId.eq(user_id)).filter(Column::ExpiresAt.lt(now)).exec(db).await?;
    let expires_at = now + LIFETIME;
    let login =
        Model { id: LoginId::generate(), user_id, token_hash: token.hash().to_vec(), created_at: now, expires_at };
    login.into_active_model().insert(db).await?;
    throttle::remember(db, &user.email, client).await?;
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
    Ok(Login { id: login.id, token_hash, user })
}
