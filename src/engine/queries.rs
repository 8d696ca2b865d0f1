//! Reading tasks. A caller finds only its own, and only until they age out.

use std::collections::HashMap;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use sea_orm::{ConnectionTrait, FromQueryResult, Value};
use uuid::Uuid;

use super::{Authorized, Engine, task_not_found};
use crate::base::error::{Error, Result};
use crate::base::memory::{Held, STORED_COPIES};
use crate::base::{json, validate};
use crate::features::access::Access;
use crate::model::event::Logged;
use crate::model::ids::{AgentId, CallerId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::store::{budgeted, json_row, json_rows, sql};

/// A page ends early once its tasks' events pass this.
const MAX_PAGE_BYTES: i64 = 16 << 20;

/// What follows `SELECT` to export the tasks of the organization `$1`. It is text and no function, because an export
/// is one statement over many tables, so that all of it is from one moment.
pub(crate) const EXPORTED_TASKS: &str = "
    id, agent_id, caller_id, conversation_id, parent_id, state, status_at,
    ARRAY(SELECT body::json FROM task_event WHERE task_id = t.id ORDER BY seq) AS events
    FROM task t WHERE agent_id IN (SELECT id FROM agent WHERE org_id = $1)";

#[derive(Default)]
pub struct TaskFilter {
    pub context_id: Option<String>,
    pub state: Option<State>,
    pub(crate) changed_since: Option<DateTime<Utc>>,
    pub(crate) page_size: usize,
    pub(crate) page_token: Option<String>,
    pub(crate) with_artifacts: bool,
    /// More agents, beside the caller's own, that it is known to have access to.
    pub(crate) also_agents: Vec<AgentId>,
}

#[derive(Default)]
pub(crate) struct TaskPage {
    pub(crate) tasks: Vec<Snapshot>,
    pub(crate) next_page_token: Option<String>,
    pub(crate) total: i64,
}

#[derive(FromQueryResult)]
struct StoredEvent {
    task_id: TaskId,
    seq: i32,
    body: String,
}

impl StoredEvent {
    fn read(self) -> Result<Logged> {
        Ok(Logged { seq: self.seq, event: serde_json::from_str(&self.body)? })
    }
}

/// The events after `seq`. `held` grows by the memory that they take.
pub(super) async fn log_after(
    db: &impl ConnectionTrait,
    task_id: TaskId,
    seq: i32,
    held: &mut Held,
) -> Result<Vec<Logged>> {
    const EVENTS: &str = "SELECT seq AS position, body FROM task_event WHERE task_id = $1 AND seq > $2";
    let rows = budgeted::rows(db, EVENTS, &[task_id.into(), seq.into()], held).await?;
    let bytes = rows.iter().map(|(_, body)| body.len()).sum();
    let read = move |(seq, body)| StoredEvent { task_id, seq: seq as i32, body }.read();
    json::off_thread(bytes, move || rows.into_iter().map(read).collect()).await
}

/// A task whose events are gone is being deleted, and so is not found.
pub(crate) async fn whole_log(db: &impl ConnectionTrait, task_id: TaskId, held: &mut Held) -> Result<Vec<Logged>> {
    let log = log_after(db, task_id, 0, held).await?;
    if log.is_empty() { Err(task_not_found()) } else { Ok(log) }
}

/// The event that opened the task's latest turn, unless it is larger than `max_bytes`.
pub(super) async fn last_request(db: &impl ConnectionTrait, task_id: TaskId, max_bytes: i32) -> Result<Option<Logged>> {
    const LAST: &str = r#"
        SELECT * FROM (
            SELECT * FROM task_event WHERE task_id = $1 AND NOT is_artifact AND starts_with(body, '{"received"')
            ORDER BY seq DESC LIMIT 1
        ) last WHERE octet_length(body) <= $2"#;
    let last = sql(LAST, [task_id.into(), max_bytes.into()]);
    StoredEvent::find_by_statement(last).one(db).await?.map(StoredEvent::read).transpose()
}

/// Checks that a task is the caller's. Gives an empty snapshot, into which its log can be folded.
pub(super) async fn find(db: &impl ConnectionTrait, access: &Access, task_id: &str) -> Result<Snapshot> {
    // By id alone, so that the plan is always the primary key's. `owns` then hides anybody else's task.
    const FIND: &str =
        "SELECT context_id, agent_id, caller_id, parent_id FROM task WHERE id = $1 AND (open OR due_at > now())";
    let task_id: TaskId = task_id.parse().map_err(|_| task_not_found())?;
    let row = db.query_one_raw(sql(FIND, [task_id.into()])).await?.ok_or_else(task_not_found)?;
    let (context_id, agent_id, caller_id, parent_id): (String, AgentId, CallerId, Option<TaskId>) =
        row.try_get_many_by_index()?;
    if !access.owns(agent_id, caller_id, parent_id) {
        return Err(task_not_found());
    }
    Ok(Snapshot::empty(task_id, context_id))
}

/// Any task that is still stored, as it was at one of its events.
pub(super) async fn as_of(db: &impl ConnectionTrait, task_id: TaskId, seq: i32) -> Result<Option<Snapshot>> {
    let context = sql("SELECT to_json(context_id)::text FROM task WHERE id = $1", [task_id.into()]);
    let Some(context_id) = json_rows(db, context).await?.pop() else { return Ok(None) };
    let mut held = Held::default();
    let log = log_after(db, task_id, 0, &mut held).await?.into_iter().take_while(|logged| logged.seq <= seq);
    held.keep();
    Ok(Some(Snapshot::empty(task_id, context_id).with(log)))
}

/// One of the caller's tasks: its snapshot before any event, and its log.
pub(super) async fn load(
    db: &impl ConnectionTrait,
    access: &Access,
    task_id: &str,
    held: &mut Held,
) -> Result<(Snapshot, Vec<Logged>)> {
    let empty = find(db, access, task_id).await?;
    let log = whole_log(db, empty.id, held).await?;
    Ok((empty, log))
}

#[derive(FromQueryResult)]
struct Listed {
    id: TaskId,
    context_id: String,
    status_at: DateTime<Utc>,
    last_seq: i32,
    bytes: i64,
}

impl Engine {
    pub(crate) async fn get(&self, caller: &Authorized, task_id: &str) -> Result<Snapshot> {
        let mut held = Held::default();
        let (empty, log) = load(&self.db, caller, task_id, &mut held).await?;
        held.keep();
        Ok(empty.with(log))
    }

    /// Which agent one of a caller's tasks is on, for a door that stands for several. It does not check that the
    /// caller still has access to that agent.
    pub(crate) async fn agent_of_task(&self, caller_id: CallerId, task_id: &str) -> Result<AgentId> {
        const AGENT: &str = "SELECT to_json(agent_id)::text FROM task WHERE id = $1 AND caller_id = $2";
        let task_id: TaskId = task_id.parse().map_err(|_| task_not_found())?;
        let found = json_rows(&self.services.db, sql(AGENT, [task_id.into(), caller_id.into()])).await?.pop();
        found.ok_or_else(task_not_found)
    }

    /// The caller's tasks, most recently changed first.
    pub(crate) async fn list(&self, caller: &Authorized, filter: TaskFilter) -> Result<TaskPage> {
        const MATCHING: &str = "
            FROM task t WHERE agent_id = ANY($1) AND caller_id = $2 AND parent_id IS NULL AND (open OR due_at > now())
            AND ($3 IS NULL OR context_id = $3) AND ($4 IS NULL OR state = $4) AND status_at >= coalesce($5, '-infinity')";
        validate::storable("contextId", filter.context_id.as_deref().unwrap_or_default())?;
        let since = filter.changed_since.map(|time| validate::time("statusTimestampAfter", time)).transpose()?;
        let before = filter.page_token.as_deref().map(str::parse::<Position>).transpose()?;
        let (before_at, before_id) = before.map(|before| (before.at, before.id)).unzip();
        let state = filter.state.map(|state| state.to_string());
        let agent_ids: Vec<AgentId> = filter.also_agents.into_iter().chain([caller.agent.id]).collect();
        let matching: [Value; 5] =
            [agent_ids.into(), caller.caller_id.into(), filter.context_id.into(), state.into(), since.into()];
        let paging =
            [before_at.into(), before_id.into(), (filter.page_size as i64 + 1).into(), filter.with_artifacts.into()];
        let page = format!(
            "SELECT id, context_id, status_at, last_seq, (
                SELECT coalesce(sum(octet_length(body)), 0) FROM task_event WHERE task_id = t.id AND ($9 OR NOT is_artifact)
             ) AS bytes
             {MATCHING} AND ($6 IS NULL OR (status_at, id) < ($6, $7)) ORDER BY status_at DESC, id DESC LIMIT $8"
        );
        let db = &self.services.db;
        let total = json_row(db, sql(&format!("SELECT count(*)::text {MATCHING}"), matching.clone())).await?;
        let mut listed = Listed::find_by_statement(sql(&page, matching.into_iter().chain(paging))).all(db).await?;

        let mut kept = 0;
        let mut bytes = 0;
        while kept < listed.len().min(filter.page_size) && bytes < MAX_PAGE_BYTES {
            bytes += listed[kept].bytes;
            kept += 1;
        }
        let mut held = Held::default();
        held.grow(bytes as usize * STORED_COPIES).await?;
        held.keep();
        let has_more = kept < listed.len();
        listed.truncate(kept);
        let next_page_token = match listed.last() {
            Some(last) if has_more => Some(Position { at: last.status_at, id: last.id }.to_string()),
            _ => None,
        };
        Ok(TaskPage { tasks: snapshots(&self.db, listed, filter.with_artifacts).await?, next_page_token, total })
    }
}

/// Each task as it was when it was listed, so that it matches the filter and the order.
async fn snapshots(db: &impl ConnectionTrait, listed: Vec<Listed>, with_artifacts: bool) -> Result<Vec<Snapshot>> {
    const EVENTS: &str =
        "SELECT * FROM task_event WHERE task_id = ANY($1) AND ($2 OR NOT is_artifact) ORDER BY task_id, seq";
    let ids: Vec<TaskId> = listed.iter().map(|task| task.id).collect();
    let mut logs: HashMap<TaskId, Vec<Logged>> = HashMap::new();
    for stored in StoredEvent::find_by_statement(sql(EVENTS, [ids.into(), with_artifacts.into()])).all(db).await? {
        logs.entry(stored.task_id).or_default().push(stored.read()?);
    }
    let fold = |task: Listed| {
        let log = logs.remove(&task.id)?.into_iter().take_while(|logged| logged.seq <= task.last_seq);
        let mut snapshot = Snapshot::empty(task.id, task.context_id).with(log);
        snapshot.task.artifacts = with_artifacts.then(|| snapshot.task.artifacts.take().unwrap_or_default());
        Some(snapshot)
    };
    Ok(listed.into_iter().filter_map(fold).collect())
}

/// Where a page of tasks ended. As text, it is a page token.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Position {
    pub at: DateTime<Utc>,
    pub id: TaskId,
}

impl std::fmt::Display for Position {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let bytes = [&self.at.timestamp_micros().to_be_bytes()[..], self.id.as_bytes()].concat();
        formatter.write_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl std::str::FromStr for Position {
    type Err = Error;

    fn from_str(token: &str) -> Result<Self> {
        let read = || {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
            let (micros, id) = bytes.split_first_chunk()?;
            let at = DateTime::from_timestamp_micros(i64::from_be_bytes(*micros))?;
            Some(Self { at: validate::time("pageToken", at).ok()?, id: TaskId::from_uuid(Uuid::from_slice(id).ok()?) })
        };
        read().ok_or_else(|| Error::invalid("pageToken", "is not one that we gave"))
    }
}
