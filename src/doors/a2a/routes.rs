//! An exposed agent's endpoint and card.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, get, post};
use serde_json::Value;
use utoipa::ToSchema;

use super::card::{self, CardEndpoint};
use super::jsonrpc::Endpoint;
use crate::api::app::App;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, credential, in_path};
use crate::features::access::Access;
use crate::features::access::gate::no_such_agent;
use crate::features::keys::rotation::SecretRotation;
use crate::features::webhooks::signature;
use crate::features::webhooks::signature::WebhookSecret;
use crate::features::{agents, webhooks};
use crate::protocol::envelope::Refusals;

pub(crate) fn configure(routes: &mut Routes) {
    routes
        .service(call_agent)
        .service(get_agent_card)
        .service(get_agent_json)
        .service(get_webhook_secret)
        .service(rotate_webhook_secret);
}

/// A JSON-RPC 2.0 request for any method of A2A 1.0 or 0.3.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it is only for the OpenAPI document")]
pub(crate) struct RpcRequest {
    #[schema(example = "2.0")]
    pub(crate) jsonrpc: String,
    pub(crate) id: Option<Value>,
    #[schema(example = "SendMessage")]
    pub(crate) method: String,
    #[schema(value_type = Option<Object>)]
    pub(crate) params: Option<Value>,
}

/// A JSON-RPC 2.0 response, with a `result` or an `error`.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it is only for the OpenAPI document")]
pub(crate) struct RpcResponse {
    pub(crate) jsonrpc: String,
    pub(crate) id: Value,
    pub(crate) result: Option<Value>,
    #[schema(value_type = Option<Object>)]
    pub(crate) error: Option<Value>,
}

/// Call an agent over A2A JSON-RPC
#[utoipa::path(
    tag = "a2a",
    security(("key" = []), ("jwt" = [])),
    params(
        in_path::Slug,
        ("X-Request-Id" = Option<String>, Header, description = "The same value is the same task for 24 hours."),
        ("Last-Event-ID" = Option<u32>, Header, description = "Subscribes to the events after this one."),
    ),
    request_body = RpcRequest,
    responses(
        (status = 200, description = "A result or a protocol error.",
         content((RpcResponse = "application/json"), (RpcResponse = "text/event-stream"))),
        (status = "default", body = RpcResponse, description = "A refusal: code -32000, with an ErrorInfo `reason`."),
    ),
)]
#[post("/api/v1/a2a/agents/{slug}")]
async fn call_agent(app: Data<App>, path: PathParams, body: Body) -> HttpResponse {
    let identified = app.gate.identify(credential(&path.0), path.text("slug")).await;
    Endpoint::new(&app, &path.0, Refusals::Uniform).serve(identified, body).await
}

/// The secret that signs the caller's webhooks from this agent
#[utoipa::path(
    tag = "a2a",
    security(("key" = []), ("jwt" = [])),
    params(in_path::Slug),
    responses((status = 200, body = WebhookSecret), Problem),
)]
#[get("/api/v1/a2a/agents/{slug}/webhook-secret")]
async fn get_webhook_secret(app: Data<App>, path: PathParams) -> Result<Json<WebhookSecret>> {
    let access = app.gate.identify(credential(&path.0), path.text("slug")).await?;
    webhook_secret(&app, &access).await
}

pub(crate) async fn webhook_secret(app: &App, access: &Access) -> Result<Json<WebhookSecret>> {
    let caller = app.engine.authorize(access).await?;
    Ok(Json(WebhookSecret::of(&app.signing, webhooks::audience_of(&caller)).await?))
}

/// Rotate that secret, and get the new one
#[utoipa::path(
    tag = "a2a",
    security(("key" = []), ("jwt" = [])),
    params(in_path::Slug),
    request_body = Option<SecretRotation>,
    responses((status = 200, body = WebhookSecret), Problem),
)]
#[post("/api/v1/a2a/agents/{slug}/webhook-secret/rotate")]
async fn rotate_webhook_secret(app: Data<App>, path: PathParams, body: Body) -> Result<Json<WebhookSecret>> {
    let access = app.gate.identify(credential(&path.0), path.text("slug")).await?;
    new_webhook_secret(&app, &access, body).await
}

pub(crate) async fn new_webhook_secret(app: &App, access: &Access, body: Body) -> Result<Json<WebhookSecret>> {
    let overlap_until = body.json::<SecretRotation>().await?.overlap_until()?;
    let caller = app.engine.authorize(access).await?;
    let audience = webhooks::audience_of(&caller);
    let _permit = app.management_limits.changes.take(caller.org_id()).await?;
    signature::rotate_own(&app.db, &caller, overlap_until).await?;
    Ok(Json(WebhookSecret::of(&app.signing, audience).await?))
}

/// An agent's public card
#[utoipa::path(
    tag = "a2a",
    security(()),
    params(in_path::Slug),
    responses((status = 200, body = Object), (status = 304), Problem),
)]
#[get("/api/v1/a2a/agents/{slug}/.well-known/agent-card.json")]
async fn get_agent_card(app: Data<App>, path: PathParams) -> Result<HttpResponse> {
    serve_card(&app, &path, false).await
}

/// An agent's public card, at its older address, with the agent's `tags`
#[utoipa::path(
    tag = "a2a",
    security(()),
    params(in_path::Slug),
    responses((status = 200, body = Object), (status = 304), Problem),
)]
#[get("/api/v1/a2a/agents/{slug}/.well-known/agent.json")]
async fn get_agent_json(app: Data<App>, path: PathParams) -> Result<HttpResponse> {
    serve_card(&app, &path, true).await
}

async fn serve_card(app: &App, path: &PathParams, with_tags: bool) -> Result<HttpResponse> {
    let agent = agents::by_slug(&app.db, path.text("slug")).await?;
    let agent = agent.filter(|agent| agent.exposure.enabled).ok_or_else(no_such_agent)?;
    let endpoint = CardEndpoint::of_agent(app, &agent);
    let mut extras = serde_json::Map::new();
    if with_tags {
        extras.insert("tags".to_owned(), agent.tags.clone().into());
    }
    card::serve(app, &path.0, card::public(&agent, &endpoint), &endpoint, extras).await
}
