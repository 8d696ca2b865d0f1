//! The two endpoints, and which method goes where.

use actix_web::http::StatusCode;
use actix_web::http::header::{ACCEPT, ALLOW, HeaderValue, WWW_AUTHENTICATE};
use actix_web::web::{self, Data};
use actix_web::{HttpRequest, HttpResponse, post};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::agents::Agents;
use super::client::{self, Client, TASKS_EXTENSION, VERSIONS};
use super::rpc::{self, Incoming, Request, ServeError};
use super::{call, origin, tasks, tools};
use crate::api::app::App;
use crate::api::oauth::metadata::challenge;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, problem};
use crate::base::json::{self, RawJson};
use crate::doors::a2a::routes::RpcResponse;

const INSTRUCTIONS: &str = "Each tool is an agent. To continue a conversation, or to answer an agent's question, call \
                            its tool again with the context_id from its result.";

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(call_mcp).service(call_agent_mcp);
    for path in ["/api/v1/mcp", "/api/v1/a2a/agents/{slug}/mcp"] {
        routes.undocumented(|config| {
            config.route(path, web::get().to(only_post)).route(path, web::delete().to(only_post))
        });
    }
}

/// A JSON-RPC 2.0 message of MCP, in revision 2026-07-28 or an earlier one.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it is only for the OpenAPI document")]
struct McpMessage {
    #[schema(example = "2.0")]
    jsonrpc: String,
    id: Option<Value>,
    #[schema(example = "tools/list")]
    method: Option<String>,
    #[schema(value_type = Option<Object>)]
    params: Option<Value>,
}

/// Call a key's agents as MCP tools
#[utoipa::path(
    tag = "mcp",
    security(("key" = [])),
    request_body = McpMessage,
    responses(
        (status = 200, description = "A result, or an error in the parameters.",
         content((RpcResponse = "application/json"), (RpcResponse = "text/event-stream"))),
        (status = 202, description = "A notification or a response was taken."),
        (status = "default", body = RpcResponse, description = "A refusal, or a malformed message."),
    ),
)]
#[post("/api/v1/mcp")]
async fn call_mcp(app: Data<App>, request: HttpRequest, body: Body) -> HttpResponse {
    with_challenge(&app, &request, serve(&app, &request, None, body).await)
}

/// Call one agent as an MCP tool
#[utoipa::path(
    tag = "mcp",
    security(("key" = []), ("jwt" = [])),
    params(in_path::Slug),
    request_body = McpMessage,
    responses(
        (status = 200, description = "A result, or an error in the parameters.",
         content((RpcResponse = "application/json"), (RpcResponse = "text/event-stream"))),
        (status = 202, description = "A notification or a response was taken."),
        (status = "default", body = RpcResponse, description = "A refusal, or a malformed message."),
    ),
)]
#[post("/api/v1/a2a/agents/{slug}/mcp")]
async fn call_agent_mcp(app: Data<App>, path: PathParams, body: Body) -> HttpResponse {
    with_challenge(&app, &path.0, serve(&app, &path.0, Some(path.text("slug")), body).await)
}

/// There is no stream apart from a call's, and no session to end. Some hosts look for the challenge with a GET, so the
/// credential is checked first.
async fn only_post(app: Data<App>, request: HttpRequest) -> HttpResponse {
    let response = match admit(&app, &request, request.match_info().get("slug")).await {
        Ok(_) => HttpResponse::MethodNotAllowed().insert_header((ALLOW, "POST")).finish(),
        Err(error) => ServeError::from(error).response(&RawJson::default()),
    };
    with_challenge(&app, &request, response)
}

/// A 401 says where to find the authorization server.
fn with_challenge(app: &App, request: &HttpRequest, mut response: HttpResponse) -> HttpResponse {
    if response.status() == StatusCode::UNAUTHORIZED
        && let Ok(challenge) = HeaderValue::try_from(challenge(&app.base_url, request.path()))
    {
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    response
}

async fn admit(app: &App, request: &HttpRequest, slug: Option<&str>) -> Result<Agents> {
    origin::check(app, request)?;
    Agents::identify(app, request, slug).await
}

/// The body is read only once the caller has been identified.
async fn serve(app: &Data<App>, http: &HttpRequest, slug: Option<&str>, body: Body) -> HttpResponse {
    let read = async { Ok::<_, Error>((admit(app, http, slug).await?, body.bytes().await?)) };
    let (agents, bytes) = match read.await {
        Ok(read) => read,
        Err(error) => return ServeError::from(error).response(&RawJson::default()),
    };
    let (id, incoming) = json::off_thread(bytes.len(), move || rpc::read(&bytes)).await;
    let taken = match incoming {
        Ok(Incoming::Request(request)) => {
            return answer(app, &agents, http, request).await.unwrap_or_else(|fault| fault.response(&id));
        }
        Ok(Incoming::Notification { method, params }) => take_notification(app, &agents, http, &method, &params).await,
        Ok(Incoming::Response { id, result }) => call::take_response(app, &agents, &id, result).await,
        Err(error) => return ServeError::from(error).response(&id),
    };
    match taken {
        Ok(()) => HttpResponse::Accepted().finish(),
        // It was no request, so only the status can say that it was not taken.
        Err(error) => problem::refusal(&error).json(ServeError::from(error).message(&RawJson::default())),
    }
}

async fn take_notification(
    app: &App,
    agents: &Agents,
    http: &HttpRequest,
    method: &str,
    params: &RawJson,
) -> Result<()> {
    if method == "notifications/cancelled"
        && let Some(client) = Client::of_session(app, agents.caller_id(), http)?
    {
        call::cancel(app, agents, &client, params).await?;
    }
    Ok(())
}

async fn answer(
    app: &Data<App>,
    agents: &Agents,
    http: &HttpRequest,
    request: Request,
) -> Result<HttpResponse, ServeError> {
    if client::is_initialize(&request) {
        return Ok(initialize(app, agents, &request).await?);
    }
    let client = Client::of(app, agents.caller_id(), http, &request)?;
    let result: RawJson = match (request.method.as_str(), client.is_stateless()) {
        ("tools/call", _) => return Ok(call::serve(app, agents, client, request, takes_stream(http)).await?),
        ("tools/list", _) => tools::list(app, agents, &client, &request.params).await?.into(),
        ("tasks/get" | "tasks/update" | "tasks/cancel", true) => tasks::serve(app, agents, &client, &request).await?,
        ("server/discover", true) => {
            agents.confirm(app).await?;
            let capabilities = json!({"tools": {}, "extensions": {TASKS_EXTENSION: {}}});
            let found =
                json!({"supportedVersions": VERSIONS, "capabilities": capabilities, "instructions": INSTRUCTIONS});
            tools::cacheable(found, &client).into()
        }
        ("ping", false) => {
            agents.confirm(app).await?;
            json!({}).into()
        }
        (method, is_stateless) => {
            let unknown =
                ServeError::from(Error::new(Code::MethodNotFound, format!("There is no method {method:.100}.")));
            // To a client of an earlier revision, 404 would mean that its session has ended.
            return if is_stateless { Err(unknown) } else { Ok(HttpResponse::Ok().json(unknown.message(&request.id))) };
        }
    };
    Ok(HttpResponse::Ok().json(rpc::success(&request.id, client.finish(result))))
}

async fn initialize(app: &App, agents: &Agents, request: &Request) -> Result<HttpResponse> {
    agents.confirm(app).await?;
    let client = Client::initializing(&request.params)?;
    let result = json!({
        "protocolVersion": client.version,
        "capabilities": {"tools": {}},
        "serverInfo": client::server_info(),
        "instructions": INSTRUCTIONS,
    });
    let session = (HEADER_SESSION_ID, client.session_id(app, agents.caller_id()));
    Ok(HttpResponse::Ok().insert_header(session).json(rpc::success(&request.id, result.into())))
}

fn takes_stream(http: &HttpRequest) -> bool {
    http.headers()
        .get_all(ACCEPT)
        .any(|accept| accept.to_str().is_ok_and(|types| types.contains(EVENT_STREAM_MIME_TYPE)))
}
