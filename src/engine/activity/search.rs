//! Finds a page of an organization's tasks, by an id or by filters, without reading more as the record grows.

use sea_orm::ActiveEnum;
use uuid::Uuid;

use super::{TaskSummary, select_summaries};
use crate::base::error::Result;
use crate::base::http::listing::{Page, Paging};
use crate::base::json;
use crate::base::telemetry::request_trace;
use crate::engine::every_source;
use crate::engine::queries::Position;
use crate::features::conversations::privacy::{Viewer, readable_sql};
use crate::features::usage::period::Period;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, ConversationId};
use crate::model::state::State;
use crate::store::params::Params;
use crate::store::{Db, json_rows};

pub(crate) struct ActivityFilter {
    /// Any id that a task, its context or one of its requests has.
    pub(crate) id: Option<String>,
    pub(crate) agent_id: Option<AgentId>,
    pub(crate) source: Option<Source>,
    pub(crate) caller_id: Option<CallerId>,
    pub(crate) conversation_id: Option<ConversationId>,
    pub(crate) state: Option<State>,
    pub(crate) reason: Option<String>,
    /// When it last changed.
    pub(crate) period: Period,
    /// Where the previous page ended.
    pub(crate) before: Option<Position>,
}

/// Most recently changed first.
pub(crate) async fn list(
    db: &Db,
    viewer: Viewer,
    filter: &ActivityFilter,
    paging: &Paging,
) -> Result<Page<TaskSummary>> {
    let mut params = Params::default();
    params.add(viewer.org_id);
    params.add(viewer.only_author);
    let newest = format!("ORDER BY status_at DESC, id DESC LIMIT {}", paging.limit() + 1);
    let condition = condition(filter, &mut params);
    let candidates = match (&filter.id, filter.conversation_id) {
        (Some(id), _) => format!("SELECT * FROM task WHERE id = ANY({}) AND org_id = $1", with_id(id, &mut params)),
        // The condition names the conversation, which an index then finds.
        (None, Some(_)) => "SELECT * FROM task WHERE org_id = $1".to_owned(),
        (None, None) => newest_of_each_agent(filter, &condition, &newest, &mut params),
    };
    let is_filtered = filter.id.is_none() && filter.conversation_id.is_none();
    let condition = if is_filtered { "true" } else { &condition };
    let ids = format!("ARRAY(SELECT id FROM ({candidates}) candidates WHERE {condition} {newest})");
    let tasks: Vec<TaskSummary> = json_rows(db, params.statement(&select_summaries(&ids))).await?;
    Ok(paging.cut(tasks, |last| Position { at: last.updated_at, id: last.id }.to_string()))
}

/// What a row of `task` must meet, apart from the id that is looked for.
fn condition(filter: &ActivityFilter, params: &mut Params) -> String {
    let Period { from, to } = filter.period;
    let mut condition = format!("status_at >= {} AND status_at < {}", params.add(from), params.add(to));
    condition += &params.and_equals("agent_id", filter.agent_id);
    condition += &params.and_equals("source", filter.source.map(|source| source.to_value()));
    condition += &params.and_equals("caller_id", filter.caller_id);
    condition += &params.and_equals("conversation_id", filter.conversation_id);
    condition += &params.and_equals("reason", filter.reason.as_deref());
    if let Some(state) = filter.state {
        // A literal, so that the plan can use the partial index of unsuccessful tasks.
        condition += &format!(" AND state = '{state}'");
    }
    if let Some(before) = filter.before {
        condition += &format!(" AND (status_at, id) < ({}, {})", params.add(before.at), params.add(before.id));
    }
    format!("{condition} AND {}", readable_sql("source", "$2"))
}

/// The newest tasks that meet the condition, from each run of an index that is in the order of time. An index by
/// organization would cost every call another entry, and would not serve a filter by agent.
fn newest_of_each_agent(filter: &ActivityFilter, condition: &str, newest: &str, params: &mut Params) -> String {
    let open = format!(
        "(SELECT id, status_at FROM task
        WHERE open AND root_agent_id = ANY(ARRAY(SELECT id FROM agent WHERE org_id = $1)) AND {condition} {newest})"
    );
    if filter.state.is_some_and(|state| !state.is_final()) {
        return open;
    }
    let agents = format!("(SELECT id FROM agent WHERE org_id = $1{}) a", params.and_equals("id", filter.agent_id));
    let is_unsuccessful = filter.reason.is_some() || filter.state.is_some_and(|state| state != State::Completed);
    let (slices, in_slice) = if is_unsuccessful {
        (agents, "")
    } else {
        let sources = every_source();
        let slices = format!("{agents}, {sources} s (name), unnest(ARRAY[false, true]) e (value)");
        (slices, "AND source = s.name AND erased = e.value")
    };
    format!(
        "{open} UNION ALL SELECT found.* FROM {slices}, LATERAL (
            SELECT id, status_at FROM (SELECT task_id AS id, * FROM turn WHERE closes) ended
            WHERE agent_id = a.id {in_slice} AND {condition} {newest}
        ) found"
    )
}

/// An array of the tasks that the id may mean. Some may be another organization's.
fn with_id(id: &str, params: &mut Params) -> String {
    let uuid = params.add(id.parse::<Uuid>().ok());
    let context_id = params.add(id);
    let message_id = params.add(json::text(&id));
    let client_request_id = params.add(request_trace::client_id(id.as_bytes()));
    format!(
        "ARRAY(
            WITH days AS (
                SELECT 0 || ARRAY(
                    SELECT generate_series((SELECT min(key_day) FROM turn WHERE key_day > 0), (SELECT max(key_day) FROM turn))
                ) AS each
            )
            SELECT {uuid}
            UNION ALL SELECT id FROM task WHERE conversation_id = ANY({uuid} || ARRAY(
                SELECT id FROM conversation WHERE org_id = $1 AND context_id = {context_id} AND context_id <> id::text
            ))
            UNION ALL SELECT task_id FROM turn WHERE request_id = {uuid}
            UNION ALL SELECT task_id FROM turn
                WHERE key_day = ANY((SELECT each FROM days)::integer[]) AND message_key = id_key($1, {message_id})
            UNION ALL SELECT task_id FROM turn
                WHERE key_day = ANY((SELECT each FROM days)::integer[]) AND client_request_key = id_key($1, {client_request_id})
            UNION ALL SELECT task_id FROM retry_key
                WHERE key IN (id_key($1, {uuid}::text), id_key($1, {message_id}), id_key($1, {client_request_id}))
            UNION ALL SELECT id FROM open_task
                WHERE root_agent_id = ANY(ARRAY(SELECT id FROM agent WHERE org_id = $1))
                  AND (request_id = {uuid} OR message_id = {message_id} OR client_request_id = {client_request_id})
        )"
    )
}
