//! The door's routes: agents as models, and a turn as a chat completion.
//!
//! A JWT names no organization, and a body is read only once its caller is known. So each agent also has a base URL of
//! its own.

use std::sync::Arc;

use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, get, post};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::answer::AnswerReader;
use super::completion::{Completion, Head};
use super::error::{ApiError, NO_RETRY};
use super::messages::Conversation;
use super::parameters::CompletionRequest;
use super::resume::{self, Paused};
use super::stream;
use crate::api::app::App;
use crate::base::error::{Code, Error};
use crate::base::http::body::Body;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, credential, header, in_path, sse};
use crate::base::json;
use crate::engine::SendRequest;
use crate::engine::departures::CancelOnHangup;
use crate::features::access::Access;
use crate::model::enums::Source;
use crate::model::ids::AgentId;
use crate::protocol::{Message, Part, Role};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_openai_models).service(get_openai_model).service(create_chat_completion);
    routes.service(list_agent_openai_models).service(create_agent_chat_completion);
}

#[derive(Serialize, ToSchema)]
struct OpenAiModel {
    /// The agent's slug.
    id: String,
    object: &'static str,
    created: u64,
    owned_by: &'static str,
    name: String,
}

impl OpenAiModel {
    fn new(id: AgentId, slug: &str, name: &str) -> Self {
        let created = Uuid::from(id).get_timestamp().map_or(0, |made| made.to_unix().0);
        Self { id: slug.to_owned(), object: "model", created, owned_by: "portico", name: name.to_owned() }
    }
}

#[derive(Serialize, ToSchema)]
struct OpenAiModels {
    object: &'static str,
    data: Vec<OpenAiModel>,
}

/// The key's agents that have this door on, as models
#[utoipa::path(tag = "openai", security(("key" = [])), responses((status = 200, body = OpenAiModels), ApiError))]
#[get("/api/v1/openai/models")]
async fn list_openai_models(app: Data<App>, request: HttpRequest) -> Result<Json<OpenAiModels>, ApiError> {
    Ok(Json(OpenAiModels { object: "list", data: models(&app, &request).await? }))
}

/// One agent, as a model
#[utoipa::path(
    tag = "openai",
    security(("key" = [])),
    params(in_path::Slug),
    responses((status = 200, body = OpenAiModel), ApiError),
)]
#[get("/api/v1/openai/models/{slug}")]
async fn get_openai_model(app: Data<App>, path: PathParams) -> Result<Json<OpenAiModel>, ApiError> {
    let found = models(&app, &path.0).await?.into_iter().find(|model| model.id == path.text("slug"));
    found.map(Json).ok_or_else(no_such_model)
}

async fn models(app: &App, request: &HttpRequest) -> Result<Vec<OpenAiModel>, ApiError> {
    let key = app.gate.identify_key_at(credential(request), Source::OpenAi).await?;
    app.engine.count_directory_request(&key).await?;
    let agents = key.with_agents(&app.db).await?.agents;
    Ok(agents.iter().map(|agent| OpenAiModel::new(agent.id, &agent.slug, &agent.name)).collect())
}

/// The one model at an agent's own base URL
#[utoipa::path(
    tag = "openai",
    security(("key" = []), ("jwt" = [])),
    params(in_path::Slug),
    responses((status = 200, body = OpenAiModels), ApiError),
)]
#[get("/api/v1/a2a/agents/{slug}/openai/models")]
async fn list_agent_openai_models(app: Data<App>, path: PathParams) -> Result<Json<OpenAiModels>, ApiError> {
    let access = identify(&app, &path.0, path.text("slug")).await?;
    let caller = app.engine.authorize(&access).await?;
    let agent = &caller.agent;
    Ok(Json(OpenAiModels { object: "list", data: vec![OpenAiModel::new(agent.id, &agent.slug, &agent.name)] }))
}

async fn identify(app: &App, http: &HttpRequest, slug: &str) -> Result<Arc<Access>, ApiError> {
    match app.gate.identify_at(credential(http), slug, Source::OpenAi).await {
        Err(error) if error.code == Code::NotFound => Err(no_such_model()),
        access => Ok(access?),
    }
}

fn no_such_model() -> ApiError {
    let problem = "must be the slug of an agent that these credentials open here, and that has `openai` switched on";
    ApiError::named("model_not_found", Error::invalid("model", problem).with_code(Code::NotFound))
}

/// Call an agent as a chat completion
///
/// `messages` is the whole conversation. A repeated `Idempotency-Key`, or else `X-Request-Id`, is the same turn.
#[utoipa::path(
    tag = "openai",
    security(("key" = [])),
    request_body = CompletionRequest,
    responses((status = 200, content((Completion = "application/json"), (Completion = "text/event-stream"))), ApiError),
)]
#[post("/api/v1/openai/chat/completions")]
async fn create_chat_completion(app: Data<App>, http: HttpRequest, body: Body) -> Result<HttpResponse, ApiError> {
    // The body names the agent, so the key alone is checked before it is read.
    app.gate.identify_key_at(credential(&http), Source::OpenAi).await?;
    let (request, conversation) = read(body).await?;
    let access = identify(&app, &http, &request.model).await?;
    complete(&app, &http, access, request, conversation).await
}

/// Call an agent as a chat completion, at its own base URL
#[utoipa::path(
    tag = "openai",
    security(("key" = []), ("jwt" = [])),
    params(in_path::Slug),
    request_body = CompletionRequest,
    responses((status = 200, content((Completion = "application/json"), (Completion = "text/event-stream"))), ApiError),
)]
#[post("/api/v1/a2a/agents/{slug}/openai/chat/completions")]
async fn create_agent_chat_completion(app: Data<App>, path: PathParams, body: Body) -> Result<HttpResponse, ApiError> {
    let access = identify(&app, &path.0, path.text("slug")).await?;
    let (request, conversation) = read(body).await?;
    if request.model != access.agent.slug {
        return Err(no_such_model());
    }
    complete(&app, &path.0, access, request, conversation).await
}

async fn read(body: Body) -> Result<(CompletionRequest, Conversation), ApiError> {
    let body = body.object().await?;
    let read = json::off_thread(body.text().len(), move || {
        let mut request = CompletionRequest::read(body)?;
        Conversation::read(std::mem::take(&mut request.messages)).map(|conversation| (request, conversation))
    });
    read.await
}

async fn complete(
    app: &App,
    http: &HttpRequest,
    access: Arc<Access>,
    request: CompletionRequest,
    mut conversation: Conversation,
) -> Result<HttpResponse, ApiError> {
    conversation.resume_id = request.portico_resume.or(conversation.resume_id);
    let request_id = header(http, "idempotency-key").or_else(|| header(http, "x-request-id")).map(Vec::from);
    let is_repeatable = request_id.is_some();
    let mut send = SendRequest { request_id, ..send_request(app, &access, conversation)? };
    for (field, name) in [("user", &request.user), ("safety_identifier", &request.safety_identifier)] {
        // Some clients send an empty string for none.
        if name.as_deref() != Some("") {
            send.name_end_user(field, &json::RawJson::of(name));
        }
    }
    let resumes = send.answers_turn.is_some();

    // Refused here, the call has surely not run, so the client may try another replica.
    app.engine.ensure_running()?;
    app.health.check()?;
    let watch = app.engine.send(access, send).await.map_err(|error| refusal(error, resumes, is_repeatable))?;

    let mut response = if request.stream == Some(true) {
        let includes_usage = request.stream_options.is_some_and(|options| options.include_usage == Some(true));
        // Without a request id, a client that hangs up can never come back for the answer.
        let mut on_hangup = None;
        if !is_repeatable {
            on_hangup = Some(CancelOnHangup::new(app.engine.clone(), &watch, None));
        }
        sse::response(stream::events(watch, app.master_key.clone(), includes_usage, on_hangup))
    } else {
        let head = Head::of(&watch);
        let mut answer = AnswerReader::of(watch);
        while answer.advance(false).await? {}
        HttpResponse::Ok().json(head.whole(answer.finish(&app.master_key)?))
    };
    response.headers_mut().insert(HeaderName::from_static(NO_RETRY.0), HeaderValue::from_static(NO_RETRY.1));
    Ok(response)
}

/// A new task with the conversation before it, or the next turn of a paused one, which has its conversation already.
fn send_request(app: &App, access: &Access, conversation: Conversation) -> Result<SendRequest, ApiError> {
    let Conversation { prior, mut new_parts, resume_id } = conversation;
    let paused = resume_id.map(|id| Paused::open(&id, &app.master_key, access)).transpose()?;
    if new_parts.is_empty() {
        if !paused.as_ref().is_some_and(|paused| paused.for_owner) {
            return Err(Error::invalid("messages", "must end with a user's message that is not empty").into());
        }
        new_parts.push(Part::text("Carry on."));
    }
    let mut request = SendRequest { knows_resends: false, ..SendRequest::of(Message::new(Role::User, new_parts)) };
    if let Some(paused) = paused {
        request.message.task_id = Some(paused.task_id.to_string());
        request.answers_turn = Some(paused.turn);
    } else if !prior.is_empty() {
        request.prior = Some(Box::new(prior));
    }
    Ok(request)
}

/// The engine's refusal, in this door's terms.
fn refusal(error: Error, resumes: bool, is_repeatable: bool) -> ApiError {
    match (error.code, error.field.clone()) {
        (Code::UnsupportedOperation | Code::TaskNotFound, _) if resumes => resume::pause_is_over(),
        (Code::NotFound, _) => no_such_model(),
        (Code::RequestIdReused, _) => {
            let message = "This Idempotency-Key or X-Request-Id was already used with other content.";
            Error::new(Code::RequestIdReused, message).into()
        }
        // The commit may have gone through, with its reply lost.
        (Code::Unavailable | Code::Internal, _) if !is_repeatable => ApiError::from(error).not_to_repeat(),
        (_, Some(field)) if field.starts_with("message") => error.moved(&field, "messages").into(),
        _ => error.into(),
    }
}
