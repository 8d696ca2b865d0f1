//! Resetting a forgotten password by mail.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, post};
use serde::Deserialize;
use utoipa::ToSchema;

use super::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::no_content;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::secrets::Secret;
use crate::base::validate::{self, Email};
use crate::features::auth::password::Password;
use crate::features::auth::password_reset;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(request_password_reset).service(reset_password);
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ResetRequest {
    #[schema(value_type = Email)]
    email: String,
}

/// Ask for a link that resets a password
///
/// The reply is the same whether or not the email has an account. It is 409 on a server that sends no mail.
#[utoipa::path(tag = "auth", security(()), request_body = ResetRequest, responses((status = 202), Problem))]
#[post("/api/v1/auth/password-reset")]
async fn request_password_reset(app: Data<App>, request: HttpRequest, body: Body) -> Result<HttpResponse> {
    let email = validate::email("email", &body.json::<ResetRequest>().await?.email)?;
    if app.mail.is_none() {
        return Err(Error::new(Code::Conflict, "This server sends no mail. Ask its operator to reset your password."));
    }
    password_reset::request(&app.db, app.settings.trusted_proxies.client_of(&request), &email).await?;
    Ok(HttpResponse::Accepted().finish())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PasswordReset {
    /// From the link. It works once, for an hour.
    token: Secret,
    #[schema(value_type = Password)]
    new_password: Secret,
}

/// Set a new password with a link's token, and end every login
#[utoipa::path(tag = "auth", security(()), request_body = PasswordReset, responses((status = 204), Problem))]
#[post("/api/v1/auth/password-reset/confirm")]
async fn reset_password(app: Data<App>, request: HttpRequest, body: Body) -> Result<HttpResponse> {
    let PasswordReset { token, new_password } = body.json().await?;
    // First, so that a stranger causes no hashing.
    password_reset::account_of(&app.db, &token).await?;
    let client = app.settings.trusted_proxies.client_of(&request);
    let password_hash = app.passwords.hash(client, "new_password", &new_password).await?;
    password_reset::complete(&app.db, &token, password_hash).await?;
    Ok(no_content())
}
