//! An organization's tasks as its members see them: who called, what happened, and what it cost.

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use chrono::{DateTime, Utc};
use sea_orm::{ActiveEnum, ConnectionTrait};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::awaited::Awaited;
use super::privacy;
use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::PathParams;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::memory::Held;
use crate::engine::queries::{self, Position};
use crate::engine::revocation;
use crate::features::agents;
use crate::features::auth::permission::{Converse, ManageConversations};
use crate::model::audit::AuditAction;
use crate::model::enums::Source;
use crate::model::event::Event;
use crate::model::ids::{CallerId, ConversationId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::protocol::{Artifact, Part, Role};
use crate::store::entity::caller;
use crate::store::{json_rows, sql};

pub fn configure(config: &mut ServiceConfig) {
    config.service(list_tasks).service(get_task).service(cancel_task);
}

#[derive(Serialize, Deserialize, ToSchema)]
struct TaskSummary {
    #[schema(value_type = Uuid)]
    id: TaskId,
    /// A slug.
    agent: String,
    #[schema(value_type = Uuid)]
    conversation_id: ConversationId,
    /// Its conversation's.
    title: String,
    source: Source,
    #[schema(value_type = Uuid)]
    caller: CallerId,
    #[serde(flatten)]
    caller_details: caller::Details,
    state: State,
    /// The task that delegated this one.
    #[schema(value_type = Option<Uuid>)]
    parent_id: Option<TaskId>,
    updated_at: DateTime<Utc>,
    /// Of the turns that have ended. A sub-agent's task has its own.
    cost_micros: i64,
    held_micros: i64,
}

/// `narrowed` picks among the organization's tasks that have not aged out. `$2` is the [`privacy::only_author`].
fn summaries(narrowed: &str) -> String {
    format!(
        "SELECT json_build_object(
            'id', t.id, 'agent', a.slug, 'conversation_id', v.id, 'title', v.title, 'source', v.source, 'caller', c.id,
            'caller_kind', c.kind, 'caller_name', c.name, 'issuer', c.issuer, 'user', c.subject, 'actor', c.actor,
            'state', t.state, 'parent_id', t.parent_id, 'updated_at', t.status_at, 'held_micros', t.held_micros,
            'cost_micros', (SELECT coalesce(sum(cost_micros), 0) FROM usage WHERE task_id = t.id)
        )::text
        FROM (
            SELECT * FROM task WHERE org_id = $1 AND (open OR due_at > now())
                AND ($2 IS NULL OR terms ->> 'source' <> 'chat' OR caller_id = $2) AND {narrowed}
        ) t
        JOIN agent a ON a.id = t.agent_id
        JOIN conversation v ON (v.org_id, v.id) = (t.org_id, t.conversation_id)
        JOIN caller c ON (c.org_id, c.id) = (t.org_id, t.caller_id)
        ORDER BY t.status_at DESC, t.id DESC"
    )
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct TaskFilter {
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

/// The tasks that have not aged out, most recently changed first
#[utoipa::path(tag = "conversations", params(TaskFilter, Paging), responses((status = 200, body = Page<TaskSummary>)))]
#[get("/api/v1/orgs/{org}/tasks")]
async fn list_tasks(app: Data<App>, org: InOrg<Converse>, query: Query) -> Result<Json<Page<TaskSummary>>> {
    // Tasks are found through their agents, since an index by organization would cost every call.
    const MATCHING: &str = "
        agent_id = ANY(ARRAY(SELECT id FROM agent WHERE org_id = $1 AND ($3 IS NULL OR id = $3)))
        AND ($4 IS NULL OR terms ->> 'source' = $4) AND ($5 IS NULL OR caller_id = $5)
        AND ($6 IS NULL OR conversation_id = $6) AND ($7 IS NULL OR state = $7) AND ($8 IS NULL OR (status_at, id) < ($8, $9))
        ORDER BY status_at DESC, id DESC LIMIT $10";
    let (paging, filter) = query.filtered::<TaskFilter>()?;
    let before = paging.cursor::<Position>()?;
    let values = [
        org.id.into(),
        privacy::only_author(&org).into(),
        agents::id_for_filter(&app.db, Some(org.id), filter.agent).await?.into(),
        filter.source.map(|source| source.to_value()).into(),
        filter.caller.into(),
        filter.conversation.into(),
        filter.state.map(|state| state.to_string()).into(),
        before.map(|before| before.at).into(),
        before.map(|before| before.id).into(),
        (paging.limit() as i64 + 1).into(),
    ];
    let tasks: Vec<TaskSummary> = json_rows(&app.db, sql(&summaries(MATCHING), values)).await?;
    Ok(Json(paging.cut(tasks, |last| Position { at: last.updated_at, id: last.id }.to_string())))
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
    /// Oldest first.
    timeline: Vec<Moment>,
    #[schema(value_type = Vec<Object>)]
    artifacts: Vec<Artifact>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct TurnUsage {
    turn: i32,
    model: Option<String>,
    input_tokens: i64,
    output_tokens: i64,
    tool_calls: i64,
    estimated: bool,
    cost_micros: i64,
    created_at: DateTime<Utc>,
}

#[derive(Serialize, ToSchema)]
struct Moment {
    at: DateTime<Utc>,
    state: State,
    /// `user` or `agent`, if something was said.
    role: Option<&'static str>,
    #[schema(value_type = Vec<Object>)]
    parts: Vec<Part>,
}

impl Moment {
    fn of(event: &Event) -> Option<Self> {
        let ((state, at), message) = (event.transition()?, event.message());
        let role = message.map(|message| if message.role == Role::User { "user" } else { "agent" });
        Some(Self { at, state, role, parts: message.map(|message| message.parts.clone()).unwrap_or_default() })
    }
}

async fn named(db: &impl ConnectionTrait, org: &InOrg<Converse>, path: &PathParams) -> Result<TaskSummary> {
    let one = sql(
        &summaries("id = $3"),
        [org.id.into(), privacy::only_author(org).into(), path.id::<TaskId>("task", "task")?.into()],
    );
    json_rows(db, one).await?.pop().ok_or_else(|| Error::not_found("task"))
}

async fn describe(db: &impl ConnectionTrait, org: &InOrg<Converse>, summary: TaskSummary) -> Result<Json<TaskDetail>> {
    let turns = sql("SELECT to_json(usage)::text FROM usage WHERE task_id = $1 ORDER BY turn", [summary.id.into()]);
    let mut held = Held::default();
    let log = queries::whole_log(db, summary.id, &mut held).await?;
    held.keep();
    let timeline = log.iter().filter_map(|logged| Moment::of(&logged.event)).collect();
    let last = log.last().filter(|_| org.rights.has::<ManageConversations>());
    let error_detail = last.and_then(|last| last.event.error_detail()).map(String::from);
    let task = Snapshot::empty(summary.id, String::new()).with(log).task;
    let (awaited, artifacts) = (Awaited::of(&task.status), task.artifacts.unwrap_or_default());
    Ok(Json(TaskDetail { summary, awaited, error_detail, turns: json_rows(db, turns).await?, timeline, artifacts }))
}

/// One task, with its timeline and charges
#[utoipa::path(tag = "conversations", responses((status = 200, body = TaskDetail)))]
#[get("/api/v1/orgs/{org}/tasks/{task}")]
async fn get_task(app: Data<App>, org: InOrg<Converse>, path: PathParams) -> Result<Json<TaskDetail>> {
    describe(&app.db, &org, named(&app.db, &org, &path).await?).await
}

/// Cancel a task
///
/// An owner or admin can cancel any, and a member only those of their own chats.
#[utoipa::path(tag = "conversations", responses((status = 200, body = TaskDetail)))]
#[post("/api/v1/orgs/{org}/tasks/{task}/cancel")]
async fn cancel_task(app: Data<App>, org: InOrg<Converse>, path: PathParams) -> Result<Json<TaskDetail>> {
    let change = org.change(&app.db).await?;
    let task = named(&change.txn, &org, &path).await?;
    if task.caller != CallerId::of_member(org.login.user.id) {
        org.rights.require::<ManageConversations>()?;
    }
    if task.state != State::Canceled {
        task.state.check_cancelable()?;
        revocation::cancel_task(&change.txn, org.id, task.id).await?;
        change.record(AuditAction::TaskCanceled, task.id, json!({"agent": task.agent})).await?;
    }
    change.commit().await?;
    describe(&app.db, &org, named(&app.db, &org, &path).await?).await
}
