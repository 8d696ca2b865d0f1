//! The token endpoint, and the one that revokes a token (RFC 7009). They take forms, and answer in OAuth's own terms.

use actix_web::http::StatusCode;
use actix_web::http::header::WWW_AUTHENTICATE;
use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, post};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::app::App;
use crate::base::http::body::Body;
use crate::base::http::header;
use crate::base::http::routes::Routes;
use crate::base::secrets::{API_KEY_PREFIX, Secret};
use crate::features::access::presented::{ACCESS_LIFETIME, Presented, Proof};
use crate::features::oauth::clients::ClientCredentials;
use crate::features::oauth::sessions::{self, Endpoint, Issued, Session};
use crate::features::oauth::{OAuthError, Params, SCOPE};

pub(super) fn configure(routes: &mut Routes) {
    routes.service(issue_token).service(revoke_oauth_token);
}

#[derive(Serialize, ToSchema)]
struct TokenResponse {
    access_token: String,
    token_type: &'static str,
    expires_in: i64,
    scope: &'static str,
    /// It works once. Client credentials get none.
    #[serde(skip_serializing_if = "Option::is_none")]
    refresh_token: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TokenError {
    error: &'static str,
    error_description: String,
}

fn refusal(OAuthError { code, description, status }: OAuthError) -> HttpResponse {
    let mut response = HttpResponse::build(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST));
    if status == 401 {
        response.insert_header((WWW_AUTHENTICATE, r#"Basic realm="Portico""#));
    }
    response.json(TokenError { error: code, error_description: description })
}

fn endpoint(app: &App) -> Endpoint<'_> {
    Endpoint { db: &app.db, base_url: &app.base_url, changes: &app.management_limits.changes }
}

async fn read(request: &HttpRequest, body: Body) -> Result<(Params, ClientCredentials), OAuthError> {
    let params = Params::read(&body.bytes().await?)?;
    let Some(authorization) = header(request, "authorization") else {
        let id = params.get("client_id").ok_or_else(OAuthError::invalid_client)?.to_owned();
        let secret = params.get("client_secret").map(Secret::new);
        return Ok((params, ClientCredentials { id, secret }));
    };
    let client = basic_credentials(authorization).ok_or_else(OAuthError::invalid_client)?;
    if params.get("client_secret").is_some() || params.get("client_id").is_some_and(|id| id != client.id) {
        return Err(OAuthError::new(
            "invalid_request",
            "Give the client's credentials in the header or in the form, and not in both.",
        ));
    }
    Ok((params, client))
}

fn basic_credentials(authorization: &[u8]) -> Option<ClientCredentials> {
    let (scheme, encoded) = str::from_utf8(authorization).ok()?.split_once(' ')?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (id, secret) = pair.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let decode = |text| percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    let secret = if secret.is_empty() { None } else { Some(Secret::new(decode(secret)?)) };
    Some(ClientCredentials { id: decode(id)?.into_owned(), secret })
}

/// Get an access token
///
/// `grant_type` is `client_credentials`, with a key's id and secret; `authorization_code`; or `refresh_token`. With
/// `resource`, the token opens only that endpoint.
#[utoipa::path(
    tag = "oauth",
    security(("client" = [])),
    request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, body = TokenResponse), (status = "default", body = TokenError, description = "An error.")),
)]
#[post("/api/v1/oauth/token")]
async fn issue_token(app: Data<App>, request: HttpRequest, body: Body) -> HttpResponse {
    let issue = async {
        let (params, client) = read(&request, body).await?;
        let Issued { access, refresh_token } = match params.require("grant_type")? {
            "client_credentials" => return Ok((for_key(&app, client, &params).await?, None)),
            "authorization_code" => {
                client.authenticate(&app.db).await?;
                sessions::redeem_code(endpoint(&app), &client.id, &params).await?
            }
            "refresh_token" => {
                client.authenticate(&app.db).await?;
                sessions::refresh(endpoint(&app), &client.id, &params).await?
            }
            _ => {
                return Err(OAuthError::new(
                    "unsupported_grant_type",
                    "See this server's metadata for its grant types.",
                ));
            }
        };
        Ok((access, Some(refresh_token)))
    };
    match issue.await {
        Ok((access, refresh_token)) => HttpResponse::Ok().json(TokenResponse {
            access_token: access.to_access_token(&app.master_key),
            token_type: "Bearer",
            expires_in: ACCESS_LIFETIME.num_seconds(),
            scope: SCOPE,
            refresh_token: refresh_token.map(|token| token.expose().to_owned()),
        }),
        Err(error) => refusal(error),
    }
}

async fn for_key(app: &App, client: ClientCredentials, params: &Params) -> Result<Presented, OAuthError> {
    // An access token must not get another, or it would never end.
    let secret = client
        .secret
        .filter(|secret| secret.expose().starts_with(API_KEY_PREFIX))
        .ok_or_else(OAuthError::invalid_client)?;
    if client.id.parse() != Ok(app.gate.identify_key(Some(secret.clone())).await?.id) {
        return Err(OAuthError::invalid_client());
    }
    Ok(Presented::short_lived(Proof::Secret(secret.hash()), params.resource(&app.base_url)?.as_deref()))
}

/// Revoke a member's refresh or access token, and all others of its session
#[utoipa::path(
    tag = "oauth",
    security(("client" = [])),
    request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200), (status = "default", body = TokenError, description = "An error.")),
)]
#[post("/api/v1/oauth/revoke")]
async fn revoke_oauth_token(app: Data<App>, request: HttpRequest, body: Body) -> HttpResponse {
    let revoke = async {
        let (params, client) = read(&request, body).await?;
        let token = Secret::new(params.require("token")?);
        let id = match Presented::read(&token, &app.master_key).ok().flatten().map(|presented| presented.proof) {
            Some(Proof::Session(id)) => Some(id),
            // Nothing is stored for it, and a 200 would say that it had ended.
            Some(Proof::Secret(_)) => {
                let why = "A key's token cannot be revoked by itself. Rotate or deactivate the key.";
                return Err(OAuthError::new("unsupported_token_type", why));
            }
            None => sessions::id_in(&token),
        };
        client.authenticate(&app.db).await?;
        // A token that is unknown, or is another client's, gets the same answer.
        if let Some(session) = Session::find(&app.db, id, &client.id).await? {
            session.end(endpoint(&app), "revoked").await?;
        }
        Ok(HttpResponse::Ok().finish())
    };
    revoke.await.unwrap_or_else(refusal)
}
