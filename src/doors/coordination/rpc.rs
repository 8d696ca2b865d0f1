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

pub const OWN_METHODS: [&str; 11] = [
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

pub fn session_in_query(request: &HttpRequest) -> Option<String> {
    url::form_urlencoded::parse(request.query_string().as_bytes())
        .find(|(name, _)| name == "sessionId")
        .map(|(_, id)| id.into_owned())
}

pub async fn serve(coordinator: &Coordinator<'_>, http: &HttpRequest, body: Result<Vec<u8>>) -> HttpResponse {
    let mut endpoint = Endpoint::new(coordinator.app, http, Refusals::Uniform);
    endpoint.operations.also_lists = coordinator.agent_ids();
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
            let place = card::place(coordinator.app);
            let card = a2a::card::signed(coordinator.app, &place, card::unsigned(&place), Some(call.version)).await?;
            return Ok(HttpResponse::Ok().json(envelope::success(id, card)));
        }
        Method::List => coordinator.any_agent()?,
        _ => match ["taskId", "task_id", "id"]
            .iter()
            .find_map(|field| call.params.get(field).as_string().filter(|id| !id.is_empty()))
        {
            Some(task_id) => coordinator.agent_of_task(&task_id).await?,
            None => return Err(Error::invalid("id", "is required")),
        },
    };
    Ok(endpoint.respond(coordinator.access(agent).await?, id, Ok(call)).await)
}

async fn own_method(
    coordinator: &Coordinator<'_>,
    http: &HttpRequest,
    Request { method, params }: Request,
) -> Result<Value> {
    let session = params.get("sessionId").as_string().or_else(|| session_in_query(http));
    let (session, request_id) = (session.as_deref(), header(http, "x-request-id").map(Vec::from));
    match method.as_str() {
        "initialize" => coordinator.count_request().await.map(|()| {
            let agent_info = json!({"name": "portico", "version": env!("CARGO_PKG_VERSION")});
            json!({"protocolVersion": "0.3.0", "agentInfo": agent_info, "capabilities": {"sessions": true, "coordination": true}})
        }),
        "method_list" => {
            coordinator.count_request().await.map(|()| json!({"methods": OWN_METHODS.into_iter().chain(envelope::method_names()).collect::<Value>()}))
        }
        "session/new" => about_session(coordinator.new_session(params).await),
        "session/prompt" => about_session(coordinator.prompt(session, params, request_id).await),
        "session/cancel" => about_session(coordinator.cancel_session(session).await),
        "session/load" => about_session(coordinator.load_session(session).await),
        "list_agents" => wrapped(coordinator.list_agents(params).await),
        "create_agent" => wrapped(coordinator.create_agent(params).await),
        "delete_agent" => wrapped(coordinator.delete_agent(params).await),
        "delegate_task" => wrapped(coordinator.delegate_task(params).await),
        _ => wrapped(coordinator.message_agent(params, request_id).await),
    }
}

/// A session or an agent that does not exist is a bad parameter, and no refusal of the caller.
fn about_session(outcome: Result<Value>) -> Result<Value> {
    outcome.map_err(|error| if error.code == Code::NotFound { error.with_code(Code::InvalidParams) } else { error })
}

/// Refusals keep their HTTP status, as at every door.
fn wrapped(outcome: Result<Value>) -> Result<Value> {
    match outcome {
        Ok(data) => Ok(json!({"success": true, "data": data})),
        Err(error) if error.code == Code::NotFound || error.code.protocol_code().is_some() => {
            Ok(json!({"success": false, "error": error.message}))
        }
        Err(error) => Err(error),
    }
}
