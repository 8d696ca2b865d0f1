//! The JWT channel's door: one agent, at fixed addresses, for tokens from the platform's trusted issuers.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, get, post};

use super::card;
use super::card::CardEndpoint;
use super::jsonrpc::Endpoint;
use super::routes::{RpcRequest, RpcResponse, new_webhook_secret, webhook_secret};
use crate::api::app::App;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::credential;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::access::JwtEndpoint;
use crate::features::access::gate::no_such_agent;
use crate::features::access::jwt::JwtConfig;
use crate::features::keys::rotation::SecretRotation;
use crate::features::webhooks::signature::WebhookSecret;
use crate::protocol::envelope::Refusals;

pub(crate) fn configure(routes: &mut Routes) {
    routes
        .service(call_channel)
        .service(stream_channel)
        .service(get_channel_webhook_secret)
        .service(rotate_channel_webhook_secret);
    routes.service(get_channel_card).service(get_channel_card_below_endpoint);
}

/// Call the JWT channel's agent over A2A JSON-RPC
#[utoipa::path(tag = "a2a", security(("jwt" = [])), request_body = RpcRequest, responses(
    (status = 200, content((RpcResponse = "application/json"), (RpcResponse = "text/event-stream"))),
    (status = "default", body = RpcResponse, description = "A refusal: -32002 with 401, -32003 with 429, -32004 with 403."),
))]
#[post("/api/a2a")]
async fn call_channel(app: Data<App>, request: HttpRequest, body: Body) -> HttpResponse {
    serve(&app, &request, body).await
}

/// The same as `/api/a2a`
#[utoipa::path(tag = "a2a", security(("jwt" = [])), request_body = RpcRequest, responses(
    (status = 200, content((RpcResponse = "application/json"), (RpcResponse = "text/event-stream"))),
    (status = "default", body = RpcResponse, description = "A refusal."),
))]
#[post("/api/a2a/stream")]
async fn stream_channel(app: Data<App>, request: HttpRequest, body: Body) -> HttpResponse {
    serve(&app, &request, body).await
}

async fn serve(app: &App, request: &HttpRequest, body: Body) -> HttpResponse {
    let identified = app.gate.identify_at_channel(credential(request)).await;
    Endpoint::new(app, request, Refusals::ByStatus).serve(identified, body).await
}

/// The secret that signs the caller's webhooks from the JWT channel
#[utoipa::path(tag = "a2a", security(("jwt" = [])), responses((status = 200, body = WebhookSecret), Problem))]
#[get("/api/a2a/webhook-secret")]
async fn get_channel_webhook_secret(app: Data<App>, request: HttpRequest) -> Result<Json<WebhookSecret>> {
    let access = app.gate.identify_at_channel(credential(&request)).await?;
    webhook_secret(&app, &access).await
}

/// Rotate that secret, and get the new one
#[utoipa::path(
    tag = "a2a",
    security(("jwt" = [])),
    request_body = Option<SecretRotation>,
    responses((status = 200, body = WebhookSecret), Problem),
)]
#[post("/api/a2a/webhook-secret/rotate")]
async fn rotate_channel_webhook_secret(
    app: Data<App>,
    request: HttpRequest,
    body: Body,
) -> Result<Json<WebhookSecret>> {
    let access = app.gate.identify_at_channel(credential(&request)).await?;
    new_webhook_secret(&app, &access, body).await
}

/// The JWT channel's public card
#[utoipa::path(tag = "a2a", security(()), responses((status = 200, body = Object), (status = 304), Problem))]
#[get("/.well-known/agent-card.json")]
async fn get_channel_card(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    serve_card(&app, &request).await
}

/// The JWT channel's public card, for clients that look below the endpoint
#[utoipa::path(tag = "a2a", security(()), responses((status = 200, body = Object), (status = 304), Problem))]
#[get("/api/a2a/.well-known/agent-card.json")]
async fn get_channel_card_below_endpoint(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    serve_card(&app, &request).await
}

async fn serve_card(app: &App, request: &HttpRequest) -> Result<HttpResponse> {
    let jwt_config = JwtConfig::load(&app.db, &JwtEndpoint::Channel).await?;
    let agent = jwt_config.open_agent().ok_or_else(no_such_agent)?;
    let endpoint = CardEndpoint::of_channel(app, &jwt_config.stored.channel.config);
    card::serve(app, request, card::public(agent, &endpoint), &endpoint, serde_json::Map::new()).await
}
