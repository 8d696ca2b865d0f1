//! An organization's tasks as its members see them: who called, what happened, and what it cost.

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::awaited::Awaited;
use super::viewer_of;
use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path};
use crate::base::json::RawJson;
use crate::base::memory::Held;
use crate::engine::activity::cost_tree::{self, CostTree};
use crate::engine::activity::search::{self, ActivityFilter};
use crate::engine::activity::{TaskSummary, TurnRequest, TurnUsage};
use crate::engine::{activity, log, revocation};
use crate::features::agents;
use crate::features::auth::permission::{Converse, ManageConversations};
use crate::features::usage::period::Period;
use crate::model::audit::AuditAction;
use crate::model::enums::Source;
use crate::model::event::Event;
use crate::model::failure::Reason;
use crate::model::ids::{CallerId, ConversationId};
use crate::model::prior::PriorMessages;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::protocol::{Artifact, Part, Role};
use crate::runtime::llm::DOCUMENTS_KEY;
use crate::runtime::pause;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_tasks).service(get_task).service(cancel_task);
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct TaskFilter {
    /// A whole id: a task's, a context's, a `messageId`, the caller's `X-Request-Id` or Portico's `Request-Id`.
    q: Option<String>,
    /// When it last changed: an RFC 3339 time or a UTC date. It is included.
    from: Option<String>,
    /// An RFC 3339 time, which is not included, or a UTC date, which is.
    to: Option<String>,
    /// A `portico/reason`, such as `PROVIDER_ERROR`.
    reason: Option<String>,
    /// A slug.
    agent: Option<String>,
    #[param(inline)]
    source: Option<Source>,
    #[param(value_type = Option<Uuid>)]
    caller: Option<CallerId>,
    #[param(value_type = Option<Uuid>)]
    conversation: Option<ConversationId>,
    #[param(inline)]
    state: Option<State>,
}

/// The tasks, most recently changed first
///
/// They are kept whatever `task_ttl` is.
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, TaskFilter, Paging),
    responses((status = 200, body = Page<TaskSummary>), Problem),
)]
#[get("/api/v1/orgs/{org}/tasks")]
async fn list_tasks(app: Data<App>, org: InOrg<Converse>, query: Query) -> Result<Json<Page<TaskSummary>>> {
    let (paging, filter) = query.filtered::<TaskFilter>()?;
    let filter = ActivityFilter {
        before: paging.cursor()?,
        agent_id: agents::id_for_filter(&app.db, Some(org.id), filter.agent).await?,
        source: filter.source,
        caller_id: filter.caller,
        conversation_id: filter.conversation,
        state: filter.state,
        id: filter.q.map(|id| id.trim().to_owned()).filter(|id| !id.is_empty()),
        reason: filter.reason.as_deref().map(known_reason).transpose()?,
        period: Period::read(filter.from.as_deref(), filter.to.as_deref())?,
    };
    Ok(Json(search::list(&app.db, viewer_of(&org), &filter, &paging).await?))
}

/// A mistyped reason would otherwise look like one that no task has had.
fn known_reason(name: &str) -> Result<String> {
    match Reason::named(&name.trim().to_ascii_uppercase()) {
        Reason::Other(_) => {
            let known: Vec<&str> = Reason::KNOWN.iter().map(Reason::name).collect();
            Err(Error::invalid("reason", format!("must be one of: {}", known.join(", "))))
        }
        reason => Ok(reason.name().to_owned()),
    }
}

#[derive(Serialize, ToSchema)]
struct TaskDetail {
    #[serde(flatten)]
    summary: TaskSummary,
    #[serde(flatten)]
    awaited: Awaited,
    /// Why it failed, in the provider's or remote agent's own words, less any secret. Only for owners and admins.
    #[serde(skip_serializing_if = "Option::is_none")]
    error_detail: Option<String>,
    /// What each ended turn was charged for.
    turns: Vec<TurnUsage>,
    /// What it cost, by tool and by model, with its sub-agents below it.
    cost: CostTree,
    /// The ids and times of each turn.
    requests: Vec<TurnRequest>,
    /// The tasks that it delegated to sub-agents, up to 1,000.
    children: Vec<TaskSummary>,
    /// The conversation that the caller brought: its `instructions`, and `exchanges` with a `request` and a `reply` as parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    prior_messages: Option<Box<PriorMessages>>,
    /// Oldest first. It has the tool calls even if the caller was not shown them.
    timeline: Vec<Moment>,
    #[schema(value_type = Vec<Object>)]
    artifacts: Vec<Artifact>,
    /// The documents that the agent was given passages from, each with an `id` and a `name`.
    #[schema(value_type = Option<Vec<Object>>)]
    documents: Option<RawJson>,
}

#[derive(Serialize, ToSchema)]
struct Moment {
    at: DateTime<Utc>,
    state: State,
    /// `user` or `agent`, if something was said.
    role: Option<&'static str>,
    #[schema(value_type = Vec<Object>)]
    parts: Vec<Part>,
    /// It is a pause for an owner's decision, and no question to the caller.
    waits_for_owner: bool,
}

impl Moment {
    fn of(event: &Event) -> Option<Self> {
        let (state, at) = match event {
            Event::Hidden { at, .. } => (State::Working, *at),
            event => event.transition()?,
        };
        let message = event.message();
        let role = message.map(|message| if message.role == Role::User { "user" } else { "agent" });
        let parts = message.map(|message| message.parts.clone()).unwrap_or_default();
        Some(Self { at, state, role, parts, waits_for_owner: message.is_some_and(pause::is_for_owner) })
    }
}

async fn find_in_path(db: &impl ConnectionTrait, org: &InOrg<Converse>, path: &PathParams) -> Result<TaskSummary> {
    activity::find(db, viewer_of(org), path.id("task", "task")?).await
}

async fn describe(db: &impl ConnectionTrait, org: &InOrg<Converse>, summary: TaskSummary) -> Result<Json<TaskDetail>> {
    let mut held = Held::default();
    let log = log::whole(db, summary.id, &mut held).await?;
    held.keep();
    let timeline = log.iter().filter_map(|logged| Moment::of(&logged.event)).collect();
    let error_detail = match log.last() {
        Some(last) if org.rights.has::<ManageConversations>() => last.event.error_detail().map(String::from),
        _ => None,
    };
    let Snapshot { task, prior, .. } = Snapshot::empty(summary.id, String::new()).with(log);
    Ok(Json(TaskDetail {
        turns: activity::usage_by_turn(db, &summary).await?,
        cost: cost_tree::of(db, viewer_of(org), summary.id).await?,
        requests: activity::requests(db, &summary).await?,
        children: activity::children(db, viewer_of(org), &summary).await?,
        summary,
        awaited: Awaited::of(&task.status),
        error_detail,
        prior_messages: prior,
        timeline,
        documents: task.metadata.and_then(|metadata| metadata.find(DOCUMENTS_KEY)),
        artifacts: task.artifacts.unwrap_or_default(),
    }))
}

/// One task, with its timeline and charges
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, in_path::Task),
    responses((status = 200, body = TaskDetail), Problem),
)]
#[get("/api/v1/orgs/{org}/tasks/{task}")]
async fn get_task(app: Data<App>, org: InOrg<Converse>, path: PathParams) -> Result<Json<TaskDetail>> {
    describe(&app.db, &org, find_in_path(&app.db, &org, &path).await?).await
}

/// Cancel a task
///
/// An owner or admin can cancel any, and a member only those of their own chats.
#[utoipa::path(
    tag = "conversations",
    params(in_path::Org, in_path::Task),
    responses((status = 200, body = TaskDetail), Problem),
)]
#[post("/api/v1/orgs/{org}/tasks/{task}/cancel")]
async fn cancel_task(app: Data<App>, org: InOrg<Converse>, path: PathParams) -> Result<Json<TaskDetail>> {
    app.engine.flush(find_in_path(&app.db, &org, &path).await?.id).await;
    let change = org.change(&app.db).await?;
    let task = find_in_path(&change.txn, &org, &path).await?;
    if task.caller != org.principal.caller_id() {
        org.rights.require::<ManageConversations>()?;
    }
    if task.state != State::Canceled {
        task.state.check_cancelable()?;
        revocation::cancel_task(&change.txn, org.id, task.id).await?;
        change.record(AuditAction::TaskCanceled, task.id, json!({"agent": task.agent})).await?;
    }
    change.commit().await?;
    describe(&app.db, &org, find_in_path(&app.db, &org, &path).await?).await
}
