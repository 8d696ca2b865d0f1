//! Signing up, logging in, and a user's own account.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::app::App;
use crate::base::config::Signup;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{Created, PathParams, created, in_path, no_content};
use crate::base::secrets::Secret;
use crate::base::validate::Email;
use crate::base::{clock, validate};
use crate::engine::revocation;
use crate::features::auth::logins::{self, Login, LoginToken};
use crate::features::auth::password::Password;
use crate::features::auth::principal::Principal;
use crate::features::auth::users;
use crate::features::orgs::invitations;
use crate::model::ids::{LoginId, OrgId, UserId};
use crate::store::change::{Actor, Change};
use crate::store::entity::login;
use crate::store::transaction::Transaction;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(sign_up).service(log_in).service(log_out).service(change_password);
    routes.service(get_me).service(delete_account).service(list_logins).service(end_login);
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewUser {
    #[schema(value_type = Email)]
    email: String,
    #[schema(value_type = Password)]
    password: Secret,
    /// Needed unless sign-up is open. An organization's invitation also joins it.
    invitation: Option<Secret>,
}

/// Make an account and log in
#[utoipa::path(
    tag = "auth",
    security(()),
    request_body = NewUser,
    responses((status = 201, body = LoginToken), Problem),
)]
#[post("/api/v1/auth/signup")]
async fn sign_up(app: Data<App>, request: HttpRequest, body: Body) -> Result<Created<LoginToken>> {
    let new: NewUser = body.json().await?;
    let email = validate::email("email", &new.email)?;
    // The invitation is checked first, so that a stranger cannot learn which emails have accounts.
    let invitation = match &new.invitation {
        Some(token) => Some(invitations::find_for(&app.db, token, &email).await?),
        None if app.settings.signup == Signup::Open => None,
        None => return Err(Error::new(Code::InvitationRequired, "Sign-up needs an `invitation` on this server.")),
    };
    let client = app.settings.trusted_proxies.client_of(&request);
    let password_hash = app.passwords.hash(client, "password", &new.password).await?;
    let mut change = Change::platform(&app.db, Actor::operator()).await?;
    let user = users::create(&change.txn, email, password_hash, false).await?;
    if let Some(invitation) = invitation {
        change.act_as(&user);
        invitations::redeem_at_sign_up(&mut change, &invitation, &user).await?;
    }
    let token = logins::start(&change.txn, &user, client).await?;
    change.commit().await?;
    Ok(created(token))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Credentials {
    email: String,
    password: Secret,
}

/// Log in
#[utoipa::path(
    tag = "auth",
    security(()),
    request_body = Credentials,
    responses((status = 200, body = LoginToken), Problem),
)]
#[post("/api/v1/auth/login")]
async fn log_in(app: Data<App>, request: HttpRequest, body: Body) -> Result<Json<LoginToken>> {
    let credentials: Credentials = body.json().await?;
    let client = app.settings.trusted_proxies.client_of(&request);
    let user = app.passwords.log_in(&app.db, client, &credentials.email, &credentials.password).await?;
    let txn = Transaction::begin(&app.db).await?;
    let token = logins::start(&txn, &user, client).await?;
    txn.commit().await?;
    Ok(Json(token))
}

/// End this login
#[utoipa::path(tag = "auth", responses((status = 204), Problem))]
#[post("/api/v1/auth/logout")]
async fn log_out(app: Data<App>, login: Login) -> Result<HttpResponse> {
    login::Entity::delete_by_id(login.id).exec(&app.db).await?;
    Ok(no_content())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PasswordChange {
    current_password: Secret,
    #[schema(value_type = Password)]
    new_password: Secret,
}

/// Change the password, and end every other login
#[utoipa::path(tag = "auth", request_body = PasswordChange, responses((status = 204), Problem))]
#[post("/api/v1/auth/password")]
async fn change_password(app: Data<App>, login: Login, body: Body) -> Result<HttpResponse> {
    let passwords: PasswordChange = body.json().await?;
    confirm_password(&app, &login, "current_password", &passwords.current_password).await?;
    let password_hash = app.passwords.hash_for(&login, "new_password", &passwords.new_password).await?;
    let change = Change::platform(&app.db, &login.user).await?;
    users::set_password(&change, &login.user, password_hash, Some(login.id)).await?;
    change.commit().await?;
    Ok(no_content())
}

async fn confirm_password(app: &App, login: &Login, field: &str, given: &Secret) -> Result<()> {
    // A 401 would tell a client that its login had ended.
    let wrong =
        |error: Error| if error.code == Code::WrongCredentials { Error::invalid(field, "is wrong") } else { error };
    app.passwords.confirm(&app.db, login.by_password()?, given).await.map_err(wrong)
}

#[derive(Serialize, ToSchema)]
struct Me {
    #[schema(value_type = Uuid)]
    id: UserId,
    email: String,
    platform_admin: bool,
    /// Set if this login came by that organization's single sign-on. It then opens no other.
    #[schema(value_type = Option<Uuid>)]
    sso_org_id: Option<OrgId>,
    has_password: bool,
}

/// The logged-in user
#[utoipa::path(tag = "auth", responses((status = 200, body = Me), Problem))]
#[get("/api/v1/me")]
async fn get_me(login: Login) -> Json<Me> {
    let platform_admin = Principal::Person(login.clone()).is_platform_admin();
    let Login { user, sso_org_id, .. } = login;
    Json(Me { id: user.id, email: user.email, platform_admin, sso_org_id, has_password: user.sso_org_id.is_none() })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AccountDeletion {
    /// Needed if the account has one.
    password: Option<Secret>,
}

/// Delete the user's own account
///
/// They leave each organization, and their service tokens end. It is 409 for the last owner of one.
#[utoipa::path(tag = "auth", request_body = Option<AccountDeletion>, responses((status = 204), Problem))]
#[delete("/api/v1/me")]
async fn delete_account(app: Data<App>, login: Login, body: Body) -> Result<HttpResponse> {
    let AccountDeletion { password } = body.json().await?;
    if login.user.sso_org_id.is_none() {
        let password = password.ok_or_else(|| Error::invalid("password", "is required"))?;
        confirm_password(&app, &login, "password", &password).await?;
    }
    let mut change = Change::platform(&app.db, &login.user).await?;
    revocation::users::delete(&mut change, &login.user).await?;
    change.commit().await?;
    Ok(no_content())
}

/// A login by single sign-on reaches only its like.
fn logins_seen_by(login: &Login) -> Condition {
    let own = Condition::all().add(login::Column::UserId.eq(login.user.id));
    own.add_option(login.sso_org_id.map(|org_id| login::Column::SsoOrgId.eq(org_id)))
}

#[derive(Serialize, ToSchema)]
struct LoginSummary {
    #[schema(value_type = Uuid)]
    id: LoginId,
    /// Whether this request used it.
    current: bool,
    created_at: DateTime<Utc>,
    expires_at: DateTime<Utc>,
}

/// The user's logins
#[utoipa::path(tag = "auth", params(Paging), responses((status = 200, body = Page<LoginSummary>), Problem))]
#[get("/api/v1/me/logins")]
async fn list_logins(app: Data<App>, login: Login, query: Query) -> Result<Json<Page<LoginSummary>>> {
    let own = login::Entity::find().filter(logins_seen_by(&login));
    let live = own.filter(login::Column::ExpiresAt.gt(clock::now()));
    let page = query.paging()?.newest_first::<LoginId, _>(&app.db, live, login::Column::Id).await?;
    Ok(Json(page.map(|row| LoginSummary {
        id: row.id,
        current: row.id == login.id,
        created_at: row.created_at,
        expires_at: row.expires_at,
    })))
}

/// End one of the user's logins
#[utoipa::path(tag = "auth", params(in_path::Login), responses((status = 204), Problem))]
#[delete("/api/v1/me/logins/{login}")]
async fn end_login(app: Data<App>, login: Login, path: PathParams) -> Result<HttpResponse> {
    let own = login::Entity::delete_many().filter(logins_seen_by(&login));
    let ended = own.filter(login::Column::Id.eq(path.id::<LoginId>("login", "login")?)).exec(&app.db).await?;
    if ended.rows_affected == 0 { Err(Error::not_found("login")) } else { Ok(no_content()) }
}
