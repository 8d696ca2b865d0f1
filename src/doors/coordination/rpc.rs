//! The door's JSON-RPC: its own methods, and every A2A method, passed on to the right agent.

use actix_web::{HttpRequest, HttpResponse};
use serde_json::{Value, json};

use super::card;
use super::coordinator::Coordinator;
use crate::base::error::{Code, Error, Result};
use crate::base::http::header;
use crate::base::json::{self, RawJson};
use crate::doors::a2a;
use crate::doors::a2a::jsonrpc::Endpoint;
use crate::protocol::envelope::{self, Call, Method, Refusals, Request};

pub(super) const OWN_METHODS: [&str; 11] = [
    "initialize",
    "method_list",
    "session/new",
    "session/prompt",
    "session/cancel",
    "session/load",
    "list_agents",
    "create_agent",
    "delete_agent",
    "delegate_task",
    "message_agent",
];

pub(super) fn session_in_query(request: &HttpRequest) -> Option<String> {
    url::form_urlencoded::parse(request.query_string().as_bytes())
        .find(|(name, _)| name == "sessionId")
        .map(|(_, id)| id.into_owned())
}

pub(crate) async fn serve(coordinator: &Coordinator<'_>, http: &HttpRequest, body: Result<Vec<u8>>) -> HttpResponse {
    let mut endpoint = Endpoint::new(coordinator.app, http, Refusals::Uniform);
    endpoint.operations.also_listed_agents = coordinator.key.agent_ids();
    let (id, request) = match body {
        Ok(bytes) => json::off_thread(bytes.len(), move || envelope::read_request(&bytes)).await,
        Err(error) => (Value::Null, Err(error)),
    };
    let answer = async {
        let request = request?;
        if OWN_METHODS.contains(&request.method.as_str()) {
            return Ok(HttpResponse::Ok().json(envelope::success(&id, own_method(coordinator, http, request).await?)));
        }
        a2a_method(coordinator, &endpoint, &id, request.into_call()?).await
    };
    answer.await.unwrap_or_else(|error| endpoint.error_response(&id, &error))
}

async fn a2a_method(
    coordinator: &Coordinator<'_>,
    endpoint: &Endpoint<'_>,
    id: &Value,
    mut call: Call,
) -> Result<HttpResponse> {
    let agent = match call.method {
        Method::Send | Method::Stream => match session_in_query(endpoint.request) {
            Some(session_id) if let Some(mut message) = call.params.get("message").as_object() => {
                let (session, agent) = coordinator.session(Some(&session_id)).await?;
                // The session's context replaces any that the message names.
                message.insert("contextId", RawJson::of(&session.context_id));
                let mut params = call.params.as_object().unwrap_or_default();
                params.insert("message", message);
                call.params = params.into();
                agent
            }
            _ => coordinator.route(&call.params).await?,
        },
        Method::ExtendedCard => {
            coordinator.count_request().await?;
            let card_endpoint = card::endpoint(coordinator.app);
            let card =
                a2a::card::signed(coordinator.app, &card_endpoint, card::unsigned(&card_endpoint), Some(call.version))
                    .await?;
            return Ok(HttpResponse::Ok().json(envelope::success(id, card)));
        }
        Method::List => coordinator.any_agent()?,
        _ => coordinator.agent_of_task(&task_id_in(&call.params)?).await?,
    };
    Ok(endpoint.respond(coordinator.access(agent).await?, id, Ok(call)).await)
}

fn task_id_in(params: &RawJson) -> Result<String> {
    let mut given = ["taskId", "task_id", "id"].into_iter().filter_map(|field| params.get(field).as_string());
    given.find(|id| !id.is_empty()).ok_or_else(|| Error::invalid("id", "is required"))
}

async fn own_method(coordinator: &Coordinator<'_>, http: &HttpRequest, request: Request) -> Result<Value> {
    let Request { method, params } = request;
    let session_id = params.get("sessionId").as_string().or_else(|| session_in_query(http));
    let session_id = session_id.as_deref();
    let request_id = header(http, "x-request-id").map(Vec::from);
    match method.as_str() {
        "initialize" => {
            coordinator.count_request().await?;
            Ok(json!({
                "protocolVersion": "0.3.0",
                "agentInfo": {"name": "portico", "version": env!("CARGO_PKG_VERSION")},
                "capabilities": {"sessions": true, "coordination": true},
            }))
        }
        "method_list" => {
            coordinator.count_request().await?;
            let methods: Value = OWN_METHODS.into_iter().chain(envelope::method_names()).collect();
            Ok(json!({"methods": methods}))
        }
        "session/new" => session_result(coordinator.new_session(params).await),
        "session/prompt" => session_result(coordinator.prompt(session_id, params, request_id).await),
        "session/cancel" => session_result(coordinator.cancel_session(session_id).await),
        "session/load" => session_result(coordinator.load_session(session_id).await),
        "list_agents" => agent_result(coordinator.list_agents(params).await),
        "create_agent" => agent_result(coordinator.create_agent(params).await),
        "delete_agent" => agent_result(coordinator.delete_agent(params).await),
        "delegate_task" => agent_result(coordinator.delegate_task(params).await),
        "message_agent" => agent_result(coordinator.message_agent(params, request_id).await),
        _ => Err(Error::internal(format_args!("the method {method} is listed and has no handler"))),
    }
}

/// A session or an agent that does not exist is a bad parameter, and no refusal of the caller.
fn session_result(outcome: Result<Value>) -> Result<Value> {
    outcome.map_err(|error| if error.code == Code::NotFound { error.with_code(Code::InvalidParams) } else { error })
}

/// An agent method reports a bad request inside its result. A refusal keeps its HTTP status, as at every door.
fn agent_result(outcome: Result<Value>) -> Result<Value> {
    match outcome {
        Ok(data) => Ok(json!({"success": true, "data": data})),
        Err(error) if error.code == Code::NotFound || error.code.protocol_code().is_some() => {
            Ok(json!({"success": false, "error": error.message}))
        }
        Err(error) => Err(error),
    }
}
