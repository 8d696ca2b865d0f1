//! Reading tasks. A caller finds only its own, and only until they age out.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use uuid::Uuid;

use super::{Authorized, Engine, log, task_not_found};
use crate::base::error::{Error, Result};
use crate::base::memory::Held;
use crate::base::validate;
use crate::features::access::Access;
use crate::model::event::Logged;
use crate::model::ids::{AgentId, CallerId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::store::{json_rows, sql};

/// What follows `SELECT` to export the tasks of the organization `$1`. It is text and no function, because an export
/// is one statement over many tables, so that all of it is from one moment. The view `task` has no index by agent.
pub const EXPORTED_TASKS: &str = r"
    id, agent_id, caller_id, conversation_id, parent_id, state, reason, status_at, erased, ARRAY(
        SELECT line::json FROM log_piece, string_to_table(lines, E'\n') WITH ORDINALITY AS split (line, number)
        WHERE task_id = t.id AND line <> '' ORDER BY first_seq + number
    ) AS events
    FROM (
        SELECT id, agent_id, caller_id, conversation_id, parent_id, state, NULL AS reason, status_at, false AS erased FROM open_task
        UNION ALL
        SELECT task_id, agent_id, caller_id, conversation_id, parent_id, state, reason, status_at, erased FROM turn WHERE closes
    ) t WHERE agent_id = ANY(ARRAY(SELECT id FROM agent WHERE org_id = $1))";

/// Checks that a task is the caller's. Gives an empty snapshot, into which its log can be folded.
pub(super) async fn find(db: &impl ConnectionTrait, access: &Access, task_id: &str) -> Result<Snapshot> {
    // By id alone, so that the plan is always the primary key's. `owns` then hides anybody else's task.
    const FIND: &str = "SELECT context_id, agent_id, caller_id, parent_id FROM task WHERE id = $1 AND fetchable";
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
    let log = log::after(db, task_id, 0, &mut held).await?.into_iter().take_while(|logged| logged.seq <= seq);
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
    let log = log::whole(db, empty.id, held).await?;
    Ok((empty, log))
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
