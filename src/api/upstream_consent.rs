//! An admin's consent for a connector or a remote agent. The console drives its three steps: start, callback and finish.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, delete, get, post};
use sea_orm::ConnectionTrait;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::app::App;
use super::connectors;
use super::extract::InOrg;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, no_content, pass_on_to_console};
use crate::features::agents;
use crate::features::auth::permission::Manage;
use crate::features::connectors::oauth::upstream_of;
use crate::features::upstream_oauth::consent::{self, Callback, Consent};
use crate::features::upstream_oauth::status::OAuthStatus;
use crate::features::upstream_oauth::{self, Upstream};
use crate::model::ids::OrgId;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(start_connector_consent).service(finish_connector_consent).service(withdraw_connector_consent);
    routes.service(start_agent_consent).service(finish_agent_consent).service(withdraw_agent_consent);
    routes.service(upstream_oauth_callback).service(get_upstream_oauth_client);
}

/// The connector or the agent that the path names, and its name in the audit log.
async fn named(app: &App, db: &impl ConnectionTrait, org_id: OrgId, path: &PathParams) -> Result<(Upstream, String)> {
    let (upstream, target) = match path.text("slug") {
        "" => {
            let connector = connectors::named(db, org_id, path).await?;
            (upstream_of(&connector, &app.master_key)?, connector.id.to_string())
        }
        slug => {
            let agent = agents::find(db, org_id, slug).await?;
            (app.services.upstream_of(&agent), agent.slug)
        }
    };
    let needs_none =
        || Error::new(Code::Conflict, "It takes no consent: its `oauth.grant` is not `authorization_code`.");
    Ok((upstream.filter(Upstream::takes_consent).ok_or_else(needs_none)?, target))
}

fn consent_of<'a>(app: &'a App, org: &InOrg<Manage>, upstream: &'a Upstream) -> Consent<'a> {
    Consent {
        upstream,
        user_id: org.principal.user().id,
        outbound: &app.outbound,
        master_key: &app.master_key,
        base_url: &app.base_url,
    }
}

#[derive(Serialize, ToSchema)]
struct UpstreamConsentStarted {
    /// Send the browser there.
    url: String,
    /// Keep it in that browser, under the resource's id, and give it back at the finish.
    flow: String,
}

async fn start(app: &App, org: &InOrg<Manage>, path: &PathParams) -> Result<Json<UpstreamConsentStarted>> {
    let (upstream, _) = named(app, &app.db, org.id, path).await?;
    let (url, flow) = consent_of(app, org, &upstream).start(&app.db).await?;
    Ok(Json(UpstreamConsentStarted { url: url.into(), flow }))
}

async fn finish(app: &App, org: &InOrg<Manage>, path: &PathParams, body: Body) -> Result<Json<OAuthStatus>> {
    let (asked_for, _) = named(app, &app.db, org.id, path).await?;
    let granted = consent_of(app, org, &asked_for).finish(body.json().await?).await?;
    let change = org.change(&app.db).await?;
    let (upstream, target) = named(app, &change.txn, org.id, path).await?;
    if upstream.id != asked_for.id {
        return Err(Error::changed_meanwhile("resource"));
    }
    consent::store(&change, &upstream, &target, granted).await?;
    let status = OAuthStatus::of(&change.txn, &app.base_url, Some(upstream)).await?;
    change.commit().await?;
    status.map(Json).ok_or_else(|| Error::internal("a consent has no status"))
}

async fn withdraw(app: &App, org: &InOrg<Manage>, path: &PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let (upstream, target) = named(app, &change.txn, org.id, path).await?;
    consent::withdraw(&change, &upstream, &target).await?;
    change.commit().await?;
    Ok(no_content())
}

/// Begin an admin's OAuth consent for a connector
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, in_path::Connector),
    responses((status = 200, body = UpstreamConsentStarted), Problem),
)]
#[post("/api/v1/orgs/{org}/connectors/{connector}/consent/start")]
async fn start_connector_consent(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
) -> Result<Json<UpstreamConsentStarted>> {
    start(&app, &org, &path).await
}

/// Finish the consent for a connector
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, in_path::Connector),
    request_body = Callback,
    responses((status = 200, body = OAuthStatus), Problem),
)]
#[post("/api/v1/orgs/{org}/connectors/{connector}/consent/finish")]
async fn finish_connector_consent(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    body: Body,
) -> Result<Json<OAuthStatus>> {
    finish(&app, &org, &path, body).await
}

/// Delete the tokens of a connector's consent
#[utoipa::path(tag = "connectors", params(in_path::Org, in_path::Connector), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/connectors/{connector}/consent")]
async fn withdraw_connector_consent(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    withdraw(&app, &org, &path).await
}

/// Begin an admin's OAuth consent for a remote agent
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug),
    responses((status = 200, body = UpstreamConsentStarted), Problem),
)]
#[post("/api/v1/orgs/{org}/agents/{slug}/consent/start")]
async fn start_agent_consent(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
) -> Result<Json<UpstreamConsentStarted>> {
    start(&app, &org, &path).await
}

/// Finish the consent for a remote agent
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug),
    request_body = Callback,
    responses((status = 200, body = OAuthStatus), Problem),
)]
#[post("/api/v1/orgs/{org}/agents/{slug}/consent/finish")]
async fn finish_agent_consent(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    body: Body,
) -> Result<Json<OAuthStatus>> {
    finish(&app, &org, &path, body).await
}

/// Delete the tokens of a remote agent's consent
#[utoipa::path(tag = "agents", params(in_path::Org, in_path::Slug), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/agents/{slug}/consent")]
async fn withdraw_agent_consent(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    withdraw(&app, &org, &path).await
}

/// Where a connector's or a remote agent's authorization server sends the browser back to
///
/// It passes the server's answer on to the console.
#[utoipa::path(tag = "connectors", security(()), params(in_path::Resource), responses((status = 303), Problem))]
#[get("/api/v1/upstream-oauth/{resource}/callback")]
async fn upstream_oauth_callback(app: Data<App>, path: PathParams, request: HttpRequest) -> Result<HttpResponse> {
    let id: Uuid = path.id("resource", "resource")?;
    Ok(pass_on_to_console(&app.base_url, &format!("/upstream-oauth/{id}/callback"), &request))
}

/// Portico's client ID metadata document, for that authorization server
#[utoipa::path(
    tag = "connectors",
    security(()),
    params(in_path::Resource),
    responses((status = 200, body = Object), Problem),
)]
#[get("/api/v1/upstream-oauth/{resource}/client.json")]
async fn get_upstream_oauth_client(app: Data<App>, path: PathParams) -> Result<HttpResponse> {
    Ok(HttpResponse::Ok().json(upstream_oauth::client_document(&app.base_url, path.id("resource", "resource")?)))
}
