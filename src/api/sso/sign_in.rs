//! Signing in through an organization's provider. The console drives these three steps.

use actix_web::web::{Data, Json};
use actix_web::{FromRequest, HttpRequest, HttpResponse, get, post};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::provider;
use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, pass_on_to_console};
use crate::features::auth::logins::{Login, LoginToken};
use crate::features::sso::{self, accounts};
use crate::model::ids::OrgId;
use crate::store::entity::sso::Model;

pub(super) fn configure(routes: &mut Routes) {
    routes.service(start_sso).service(sso_callback).service(finish_sso);
}

async fn named(app: &App, path: &PathParams) -> Result<Model> {
    let none = || Error::new(Code::NotFound, "No organization with this id has single sign-on.");
    let org_id = path.text("org").parse().map_err(|_| none())?;
    sso::find(&app.db, org_id).await?.ok_or_else(none)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SsoStart {
    /// Links the account of the member whose login this request carries.
    #[serde(default)]
    #[schema(default = false)]
    link: bool,
}

#[derive(Serialize, ToSchema)]
struct SsoStarted {
    /// Send the browser there.
    url: String,
    /// Keep it in that browser, and give it back at the finish.
    flow: String,
}

/// Begin a sign-in through an organization's provider
#[utoipa::path(
    tag = "sso",
    security(()),
    params(in_path::Org),
    request_body = Option<SsoStart>,
    responses((status = 200, body = SsoStarted), Problem),
)]
#[post("/api/v1/auth/sso/{org}/start")]
async fn start_sso(app: Data<App>, path: PathParams, body: Body) -> Result<Json<SsoStarted>> {
    let sso = named(&app, &path).await?;
    let SsoStart { link } = body.json().await?;
    let linking = if link { Some(Login::extract(&path.0).await?.by_password()?.id) } else { None };
    let _permit = app.management_limits.sign_ins.take(sso.id).await?;
    let (url, flow) = provider(&app, &sso).start(linking).await?;
    Ok(Json(SsoStarted { url: url.into(), flow }))
}

/// Where the provider sends the browser back to
///
/// It passes the provider's answer on to the console.
#[utoipa::path(tag = "sso", security(()), params(in_path::Org), responses((status = 303), Problem))]
#[get("/api/v1/auth/sso/{org}/callback")]
async fn sso_callback(app: Data<App>, path: PathParams, request: HttpRequest) -> Result<HttpResponse> {
    let org_id: OrgId = path.id("org", "organization")?;
    Ok(pass_on_to_console(&app.base_url, &format!("/sso/{org_id}/callback"), &request))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SsoFinish {
    flow: String,
    /// From the callback, as `code` is.
    state: String,
    code: String,
}

/// Finish a sign-in, and get a login that opens only this organization
#[utoipa::path(
    tag = "sso",
    security(()),
    params(in_path::Org),
    request_body = SsoFinish,
    responses((status = 200, body = LoginToken), Problem),
)]
#[post("/api/v1/auth/sso/{org}/finish")]
async fn finish_sso(app: Data<App>, path: PathParams, body: Body) -> Result<Json<LoginToken>> {
    let sso = named(&app, &path).await?;
    let SsoFinish { flow, state, code } = body.json().await?;
    let _permit = app.management_limits.sign_ins.take(sso.id).await?;
    let claims = provider(&app, &sso).finish(&app.gate.tokens, &flow, &state, &code).await?;
    let _change = app.management_limits.changes.take(sso.id).await?;
    Ok(Json(accounts::log_in(&app.db, &sso, claims).await?))
}
