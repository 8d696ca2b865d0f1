//! The chat door: a member talks to an agent, whether or not it is exposed.

use actix_web::web::Data;
use actix_web::{HttpResponse, get, post};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::conversations::awaited::Awaited;
use crate::api::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, header, in_path, sse};
use crate::base::json::RawJson;
use crate::base::validate::NonBlank;
use crate::engine::SendRequest;
use crate::engine::watch::Watch;
use crate::features::access::Access;
use crate::features::auth::permission::Converse;
use crate::features::{agents, conversations, knowledge};
use crate::model::event::RESPONSE;
use crate::model::ids::{ConversationId, KnowledgeBaseId};
use crate::model::snapshot;
use crate::model::state::State;
use crate::protocol::{
    Artifact, Message, Metadata, Part, Role, StreamResponse, Task, TaskState, TaskStatus, hitl, text_of,
};
use crate::runtime::llm::DOCUMENTS_KEY;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(chat).service(follow_chat);
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ChatMessage {
    #[schema(value_type = NonBlank)]
    text: String,
    /// One of the member's own conversations with this agent. Without it, a new one starts.
    #[schema(value_type = Option<Uuid>)]
    conversation_id: Option<ConversationId>,
    /// A knowledge base for the agent to answer this turn from.
    #[schema(value_type = Option<Uuid>)]
    knowledge_base: Option<KnowledgeBaseId>,
    /// Asks for questions, and approvals that fall to the caller, as a `request`.
    #[serde(default)]
    #[schema(default = false)]
    structured: bool,
    /// Answers a `request`: a `tool_approval_response` or an `ask_user_response`.
    #[schema(value_type = Option<Object>)]
    response: Option<RawJson>,
}

#[derive(Clone, Serialize, ToSchema)]
struct ChatReply {
    conversation_id: String,
    task_id: String,
    state: State,
    /// The answer so far.
    text: String,
    /// What the agent asks, or why the task ended.
    message: Option<String>,
    #[serde(flatten)]
    awaited: Awaited,
    /// Each with a `name` and `parts`.
    #[schema(value_type = Vec<Object>)]
    reports: Vec<Artifact>,
    /// The documents that the agent was given passages from, each with an `id` and a `name`.
    #[schema(value_type = Option<Vec<Object>>)]
    documents: Option<RawJson>,
}

impl ChatReply {
    fn set_status(&mut self, status: &TaskStatus, metadata: &Metadata) {
        self.documents = metadata.as_ref().and_then(|metadata| metadata.find(DOCUMENTS_KEY));
        self.state = State::of(&status.state).unwrap_or(self.state);
        self.awaited = Awaited::of(status);
        self.message = status.message.as_ref().map(|message| text_of(&message.parts));
    }

    fn of(task: &Task) -> Self {
        let text = text_of(snapshot::answer_of(task));
        let reports =
            task.artifacts.iter().flatten().filter(|artifact| artifact.artifact_id != RESPONSE).cloned().collect();
        let mut reply = Self {
            conversation_id: task.context_id.clone(),
            task_id: task.id.clone(),
            state: State::Submitted,
            text,
            message: None,
            awaited: Awaited::default(),
            reports,
            documents: None,
        };
        reply.set_status(&task.status, &task.metadata);
        reply
    }
}

/// The data of one server-sent event. The first and the last are a `state`.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ChatEvent {
    State(ChatReply),
    /// More of the answer. With `append` false, it replaces what came before.
    Text {
        delta: String,
        append: bool,
    },
    /// A tool call or its result, as A2A parts.
    Step {
        #[schema(value_type = Vec<Object>)]
        parts: Vec<Part>,
    },
    Error {
        problem: Problem,
    },
}

/// Talk to an agent
///
/// With `Accept: text/event-stream`, the answer is streamed. A repeated `X-Request-Id` is the same turn.
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, in_path::Slug),
    request_body = ChatMessage,
    responses((status = 200, content((ChatReply = "application/json"), (ChatEvent = "text/event-stream"))), Problem),
)]
#[post("/api/v1/orgs/{org}/agents/{slug}/chat")]
async fn chat(app: Data<App>, org: InOrg<Converse>, path: PathParams, body: Body) -> Result<HttpResponse> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let access = app.gate.member(agent, org.principal.person()?).await?;
    let ChatMessage { text, conversation_id, knowledge_base, structured, response } = body.message().await?;
    if text.trim().is_empty() {
        return Err(Error::invalid("text", "must not be empty"));
    }
    let mut message = Message::new(Role::User, vec![Part::text(text)]);
    if let Some(id) = conversation_id {
        message.context_id = Some(own_context(&app, &access, id).await?);
    }
    let mut request = app.engine.request_in_thread(&access, message).await?;
    if let Some(response) = response {
        if request.message.task_id.is_none() {
            request.refusal = Some(Error::invalid("response", "answers nothing: the conversation has no open request"));
        }
        request.message = hitl::carrying(request.message, response);
    }
    knowledge::check_choice(&app.db, org.id, knowledge_base).await?;
    let request_id = header(&path.0, "x-request-id").map(Vec::from);
    let request = SendRequest { request_id, knowledge_base, takes_hitl: structured, ..request };
    let watch = app.engine.send(access, request).await.map_err(|error| error.moved(hitl::FIELD, "response"))?;

    let accept = header(&path.0, "accept").map(String::from_utf8_lossy).unwrap_or_default();
    if accept.contains("text/event-stream") {
        return Ok(stream(watch));
    }
    Ok(HttpResponse::Ok().json(ChatReply::of(&watch.wait_for_turn_end().await?.task)))
}

/// Follow a chat's turn again
///
/// It streams the task's latest turn from its start, and goes on until that ends or pauses. It starts and charges nothing.
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, in_path::Slug, in_path::Task),
    responses((status = 200, content((ChatEvent = "text/event-stream"))), Problem),
)]
#[get("/api/v1/orgs/{org}/agents/{slug}/chat/{task}")]
async fn follow_chat(app: Data<App>, org: InOrg<Converse>, path: PathParams) -> Result<HttpResponse> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let access = app.gate.member(agent, org.principal.person()?).await?;
    let member = app.engine.authorize(&access).await?;
    Ok(stream(app.engine.follow_turn(&member, path.id("task", "task")?).await?))
}

/// The context id of one of the member's own conversations with this agent.
async fn own_context(app: &App, access: &Access, id: ConversationId) -> Result<String> {
    match conversations::own::find(&app.db, access.org_id(), access.caller_id, id).await? {
        Some(conversation) if conversation.agent_id == access.agent.id => Ok(conversation.context_id),
        _ => Err(Error::not_found("conversation")),
    }
}

fn stream(watch: Watch) -> HttpResponse {
    // The reply so far, which each `state` event repeats in full.
    let mut reply: Option<ChatReply> = None;
    let mut seq = 0;
    let mut translate = move |item: StreamResponse| match item {
        StreamResponse::Task(task) => Some(ChatEvent::State(reply.insert(ChatReply::of(&task)).clone())),
        StreamResponse::StatusUpdate(update)
            if update.status.state == TaskState::Working && update.status.message.is_some() =>
        {
            Some(ChatEvent::Step { parts: update.status.message?.parts })
        }
        StreamResponse::StatusUpdate(update) => {
            reply.as_mut()?.set_status(&update.status, &update.metadata);
            reply.clone().map(ChatEvent::State)
        }
        StreamResponse::ArtifactUpdate(update) if update.artifact.artifact_id == RESPONSE => {
            let delta = text_of(&update.artifact.parts);
            let append = update.append?;
            let text = &mut reply.as_mut()?.text;
            if !append {
                text.clear();
            }
            text.push_str(&delta);
            Some(ChatEvent::Text { delta, append })
        }
        StreamResponse::ArtifactUpdate(update) => {
            reply.as_mut()?.reports.push(update.artifact);
            None
        }
        StreamResponse::Message(_) => None,
    };
    sse::response(watch.updates(Some(0)).filter_map(move |update| {
        seq = update.as_ref().map_or(seq, |update| update.seq);
        let event = match update {
            Ok(update) => translate(update.item),
            Err(error) => Some(ChatEvent::Error { problem: Problem::from(&error) }),
        };
        std::future::ready(event.map(|event| sse::event(seq, &event)))
    }))
}
