//! An organization's record of its tasks, as its members see it, whoever the caller was. It outlasts `task_ttl`.

mod cost_lines;
pub(crate) mod cost_tree;
pub(crate) mod search;

use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::base::error::{Error, Result};
use crate::features::conversations;
use crate::features::conversations::privacy::{Viewer, readable_sql};
use crate::model::enums::Source;
use crate::model::failure::Reason;
use crate::model::ids::{CallerId, ConversationId, OrgId, TaskId};
use crate::model::labels::{LabelMap, Labels};
use crate::model::state::State;
use crate::store::entity::caller;
use crate::store::{json_rows, sql};

const MAX_CHILDREN: usize = 1000;
const MESSAGE_CHARS: usize = 120;
/// 1 or 0, for a row of `usage`.
const UNPRICED_RUNS: &str = "unpriced_runs(model, 1, priced::integer, self_reported::integer)";

/// The start of the first text in the task `t`'s first message, as a JSON string. A message can be megabytes long and can
/// hold U+0000, so only its start is read, and not as JSON. The pattern ends on a whole character or escape.
const FIRST_TEXT: &str = r#"(
    SELECT '"' || substring(substr(head, nullif(strpos(head, '"text":"'), 0) + 8, 1000) FROM '^(?:[^"\\]|\\u....|\\[^u])*') || '"'
    FROM coalesce(
        (SELECT substr(request, 1, 65536) FROM turn WHERE task_id = t.id AND turn = 1),
        (SELECT substr(opening, 1, 65536) FROM open_task WHERE id = t.id)
    ) head
)"#;

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct TaskSummary {
    #[schema(value_type = Uuid)]
    pub(crate) id: TaskId,
    /// A slug.
    pub(crate) agent: String,
    agent_name: String,
    #[schema(value_type = Uuid)]
    conversation_id: ConversationId,
    /// What the caller knows the conversation by.
    context_id: String,
    /// Its conversation's.
    title: String,
    /// The start of its own first message. Null if that has no text, or has been erased.
    #[serde(deserialize_with = "first_line_of_json")]
    message: Option<String>,
    source: Source,
    #[schema(value_type = Uuid)]
    pub(crate) caller: CallerId,
    #[serde(flatten)]
    caller_details: caller::Details,
    pub(crate) state: State,
    /// Why it ended as it did: its `portico/reason`.
    reason: Option<String>,
    /// The task that delegated this one.
    #[schema(value_type = Option<Uuid>)]
    parent_id: Option<TaskId>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    /// Of the turns that have ended, without the pauses between them. Null until one has.
    duration_ms: Option<i64>,
    /// Of the turns that have ended. A sub-agent's task has its own.
    cost_micros: i64,
    /// What those turns' models cost at their providers.
    provider_cost_micros: i64,
    /// The turns that used a model with no known price.
    unpriced_runs: i64,
    held_micros: i64,
    /// Whether what was said in it has been erased.
    erased: bool,
}

fn first_line_of_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let json = Option::<String>::deserialize(deserializer)?;
    let text: Option<String> = json.and_then(|json| serde_json::from_str(&json).ok());
    Ok(conversations::first_line(text.as_deref(), MESSAGE_CHARS))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct TurnUsage {
    turn: i32,
    model: Option<String>,
    input_tokens: i64,
    /// Both are part of `input_tokens`.
    cached_input_tokens: i64,
    cache_write_tokens: i64,
    output_tokens: i64,
    /// Part of `output_tokens`.
    reasoning_tokens: i64,
    tool_calls: i64,
    estimated: bool,
    /// The tokens are a remote agent's own word.
    self_reported: bool,
    cost_micros: i64,
    /// What its models cost at their providers.
    provider_cost_micros: i64,
    /// It used a model with no known price, which that leaves out.
    unpriced: bool,
    /// Its `portico/user`.
    end_user: Option<String>,
    #[schema(value_type = LabelMap)]
    labels: Labels,
    created_at: DateTime<Utc>,
}

/// The request that opened a turn, and the turn's times.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct TurnRequest {
    turn: i32,
    state: State,
    message_id: Option<String>,
    /// Portico's `Request-Id`. A sub-agent's turn has none.
    request_id: Option<Uuid>,
    /// The caller's `X-Request-Id`.
    client_request_id: Option<String>,
    accepted_at: DateTime<Utc>,
    /// Later than that if it waited for an earlier task of its context.
    started_at: Option<DateTime<Utc>>,
    first_text_at: Option<DateTime<Utc>>,
    ended_at: Option<DateTime<Utc>>,
    /// How often a replica was lost while it ran the turn.
    crashes: i32,
    /// The agent's revision that it ran on. Null for a turn from before revisions were kept.
    revision: Option<i32>,
}

pub(crate) async fn find(db: &impl ConnectionTrait, viewer: Viewer, id: TaskId) -> Result<TaskSummary> {
    let values = [viewer.org_id.into(), viewer.only_author.into(), id.into()];
    let found = json_rows(db, sql(&select_summaries("ARRAY[$3]"), values)).await?.pop();
    found.ok_or_else(|| Error::not_found("task"))
}

/// The tasks that it delegated, most recently changed first.
pub(crate) async fn children(
    db: &impl ConnectionTrait,
    viewer: Viewer,
    task: &TaskSummary,
) -> Result<Vec<TaskSummary>> {
    let ids = format!("ARRAY(SELECT id FROM task WHERE parent_id = $3 ORDER BY id LIMIT {MAX_CHILDREN})");
    json_rows(db, sql(&select_summaries(&ids), [viewer.org_id.into(), viewer.only_author.into(), task.id.into()])).await
}

/// What each of the task's ended turns was charged for.
pub(crate) async fn usage_by_turn(db: &impl ConnectionTrait, task: &TaskSummary) -> Result<Vec<TurnUsage>> {
    let usage = format!(
        "SELECT to_json(u)::text FROM (
            SELECT *, {UNPRICED_RUNS} > 0 AS unpriced,
                coalesce((SELECT labels FROM label_set s WHERE (s.org_id, s.id) = (usage.org_id, label_set_id)), '{{}}') AS labels
            FROM usage WHERE task_id = $1
        ) u ORDER BY turn"
    );
    json_rows(db, sql(&usage, [task.id.into()])).await
}

pub(crate) async fn requests(db: &impl ConnectionTrait, task: &TaskSummary) -> Result<Vec<TurnRequest>> {
    const COLUMNS: &str = "turn, state, message_id::json, request_id, client_request_id, accepted_at, started_at, first_text_at, crashes, revision";
    let requests = format!(
        "SELECT to_json(request)::text FROM (
            SELECT {COLUMNS}, ended_at FROM turn WHERE task_id = $1
            UNION ALL SELECT {COLUMNS}, NULL FROM open_task WHERE id = $1 AND opening IS NOT NULL
        ) request ORDER BY turn"
    );
    json_rows(db, sql(&requests, [task.id.into()])).await
}

/// When one of the organization's tasks last ended for this reason, if that was after `since`.
pub(crate) async fn last_ended_for(
    db: &impl ConnectionTrait,
    org_id: OrgId,
    reason: &Reason,
    since: DateTime<Utc>,
) -> Result<Option<DateTime<Utc>>> {
    // `turn` is indexed by agent, so each agent's latest is looked up.
    const LAST: &str = "
        SELECT to_json(status_at)::text FROM agent a, LATERAL (
            SELECT status_at FROM turn WHERE closes AND agent_id = a.id AND reason = $2 AND status_at > $3
            ORDER BY status_at DESC LIMIT 1
        ) latest WHERE a.org_id = $1 ORDER BY status_at DESC LIMIT 1";
    Ok(json_rows(db, sql(LAST, [org_id.into(), reason.name().into(), since.into()])).await?.pop())
}

/// Of the tasks in the array `ids`, those that a viewer may read. `$1` is its `org_id`, and `$2` its `only_author`.
///
/// Each `OFFSET 0` keeps its subquery a lookup by key, whatever the planner guesses of the array's length.
fn select_summaries(ids: &str) -> String {
    let readable = readable_sql("source", "$2");
    format!(
        "SELECT json_build_object(
            'id', t.id, 'agent', a.slug, 'agent_name', a.name, 'conversation_id', t.conversation_id,
            'context_id', t.context_id, 'source', t.source, 'message', {FIRST_TEXT},
            'title', (SELECT title FROM conversation WHERE (org_id, id) = ($1, t.conversation_id)),
            'caller', c.id, 'caller_kind', c.kind, 'caller_name', c.name, 'issuer', c.issuer, 'user', c.subject,
            'actor', c.actor, 'state', t.state, 'reason', t.reason, 'parent_id', t.parent_id, 'erased', t.erased,
            'created_at', coalesce(turns.accepted_at, (SELECT accepted_at FROM open_task WHERE id = t.id)),
            'updated_at', t.status_at, 'duration_ms', (extract(epoch FROM turns.duration) * 1000)::bigint,
            'held_micros', t.held_micros,
            'cost_micros', used.cost, 'provider_cost_micros', used.provider_cost, 'unpriced_runs', used.unpriced
        )::text
        FROM (SELECT * FROM task WHERE id = ANY({ids}) OFFSET 0) t,
        LATERAL (SELECT slug, name FROM agent WHERE id = t.agent_id OFFSET 0) a,
        LATERAL (SELECT * FROM caller WHERE (org_id, id) = ($1, t.caller_id) OFFSET 0) c,
        LATERAL (
            SELECT min(accepted_at) AS accepted_at, sum(ended_at - accepted_at) AS duration FROM turn WHERE task_id = t.id
        ) turns,
        LATERAL (
            SELECT total(cost_micros) AS cost, total(provider_cost_micros) AS provider_cost, total({UNPRICED_RUNS}) AS unpriced
            FROM usage WHERE task_id = t.id
        ) used
        WHERE t.org_id = $1 AND {readable}
        ORDER BY t.status_at DESC, t.id DESC"
    )
}
