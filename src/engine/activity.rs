//! An organization's tasks as its members see them, whoever the caller was.

use chrono::{DateTime, Utc};
use sea_orm::{ActiveEnum, ConnectionTrait};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::queries::Position;
use crate::base::error::{Error, Result};
use crate::base::http::listing::{Page, Paging};
use crate::features::conversations::privacy::{Viewer, readable_sql};
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, ConversationId, TaskId};
use crate::model::state::State;
use crate::store::entity::caller;
use crate::store::{json_rows, sql};

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct TaskSummary {
    #[schema(value_type = Uuid)]
    pub(crate) id: TaskId,
    /// A slug.
    pub(crate) agent: String,
    #[schema(value_type = Uuid)]
    conversation_id: ConversationId,
    /// Its conversation's.
    title: String,
    source: Source,
    #[schema(value_type = Uuid)]
    pub(crate) caller: CallerId,
    #[serde(flatten)]
    caller_details: caller::Details,
    pub(crate) state: State,
    /// The task that delegated this one.
    #[schema(value_type = Option<Uuid>)]
    parent_id: Option<TaskId>,
    updated_at: DateTime<Utc>,
    /// Of the turns that have ended. A sub-agent's task has its own.
    cost_micros: i64,
    held_micros: i64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct TurnUsage {
    turn: i32,
    model: Option<String>,
    input_tokens: i64,
    output_tokens: i64,
    tool_calls: i64,
    estimated: bool,
    cost_micros: i64,
    created_at: DateTime<Utc>,
}

pub(crate) struct ActivityFilter {
    pub(crate) agent_id: Option<AgentId>,
    pub(crate) source: Option<Source>,
    pub(crate) caller_id: Option<CallerId>,
    pub(crate) conversation_id: Option<ConversationId>,
    pub(crate) state: Option<State>,
    /// Where the previous page ended.
    pub(crate) before: Option<Position>,
}

/// The tasks that have not aged out, most recently changed first.
pub(crate) async fn list(
    db: &impl ConnectionTrait,
    viewer: Viewer,
    filter: ActivityFilter,
    paging: &Paging,
) -> Result<Page<TaskSummary>> {
    // Tasks are found through their agents, since an index by organization would cost every call.
    const MATCHING: &str = "
        agent_id = ANY(ARRAY(SELECT id FROM agent WHERE org_id = $1 AND ($3 IS NULL OR id = $3)))
        AND ($4 IS NULL OR terms ->> 'source' = $4) AND ($5 IS NULL OR caller_id = $5)
        AND ($6 IS NULL OR conversation_id = $6) AND ($7 IS NULL OR state = $7)
        AND ($8 IS NULL OR (status_at, id) < ($8, $9))
        ORDER BY status_at DESC, id DESC LIMIT $10";
    let values = [
        viewer.org_id.into(),
        viewer.only_author.into(),
        filter.agent_id.into(),
        filter.source.map(|source| source.to_value()).into(),
        filter.caller_id.into(),
        filter.conversation_id.into(),
        filter.state.map(|state| state.to_string()).into(),
        filter.before.map(|before| before.at).into(),
        filter.before.map(|before| before.id).into(),
        (paging.limit() as i64 + 1).into(),
    ];
    let tasks: Vec<TaskSummary> = json_rows(db, sql(&select_summaries(MATCHING), values)).await?;
    Ok(paging.cut(tasks, |last| Position { at: last.updated_at, id: last.id }.to_string()))
}

pub(crate) async fn find(db: &impl ConnectionTrait, viewer: Viewer, id: TaskId) -> Result<TaskSummary> {
    let values = [viewer.org_id.into(), viewer.only_author.into(), id.into()];
    let found = json_rows(db, sql(&select_summaries("id = $3"), values)).await?.pop();
    found.ok_or_else(|| Error::not_found("task"))
}

/// What each of the task's ended turns was charged for.
pub(crate) async fn usage_by_turn(db: &impl ConnectionTrait, task: &TaskSummary) -> Result<Vec<TurnUsage>> {
    const USAGE: &str = "SELECT to_json(usage)::text FROM usage WHERE task_id = $1 ORDER BY turn";
    json_rows(db, sql(USAGE, [task.id.into()])).await
}

/// `condition` picks among the tasks that a viewer may read. `$1` is its `org_id`, and `$2` its `only_author`.
fn select_summaries(condition: &str) -> String {
    let readable = readable_sql("terms ->> 'source'", "$2");
    format!(
        "SELECT json_build_object(
            'id', t.id, 'agent', a.slug, 'conversation_id', v.id, 'title', v.title, 'source', v.source, 'caller', c.id,
            'caller_kind', c.kind, 'caller_name', c.name, 'issuer', c.issuer, 'user', c.subject, 'actor', c.actor,
            'state', t.state, 'parent_id', t.parent_id, 'updated_at', t.status_at, 'held_micros', t.held_micros,
            'cost_micros', (SELECT coalesce(sum(cost_micros), 0) FROM usage WHERE task_id = t.id)
        )::text
        FROM (SELECT * FROM task WHERE org_id = $1 AND (open OR due_at > now()) AND {readable} AND {condition}) t
        JOIN agent a ON a.id = t.agent_id
        JOIN conversation v ON (v.org_id, v.id) = (t.org_id, t.conversation_id)
        JOIN caller c ON (c.org_id, c.id) = (t.org_id, t.caller_id)
        ORDER BY t.status_at DESC, t.id DESC"
    )
}
