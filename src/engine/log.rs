//! Reads a task's log, whether its events are still in `task_event` or have been folded into their turns.

use std::collections::HashMap;

use sea_orm::ConnectionTrait;

use super::task_not_found;
use crate::base::error::Result;
use crate::base::json;
use crate::base::memory::Held;
use crate::model::event::Logged;
use crate::model::ids::TaskId;
use crate::store::{budgeted, json_rows, sql};

/// SQL for the size of a task's log. It reads none of it.
pub(super) fn bytes_sql(task_id: &str) -> String {
    format!("(SELECT coalesce(sum(octet_length(lines)), 0) FROM log_piece WHERE task_id = {task_id})")
}

/// The events after `seq`. `held` grows by the memory that they take.
pub(super) async fn after(
    db: &impl ConnectionTrait,
    task_id: TaskId,
    seq: i32,
    held: &mut Held,
) -> Result<Vec<Logged>> {
    const PIECES: &str =
        "SELECT first_seq AS position, lines AS body FROM log_piece WHERE task_id = $1 AND last_seq > $2";
    let pieces = budgeted::rows(db, PIECES, &[task_id.into(), seq.into()], held).await?;
    let bytes = pieces.iter().map(|(_, lines)| lines.len()).sum();
    json::off_thread(bytes, move || read(pieces, seq)).await
}

/// A task that has no events has just been deleted.
pub(crate) async fn whole(db: &impl ConnectionTrait, task_id: TaskId, held: &mut Held) -> Result<Vec<Logged>> {
    let log = after(db, task_id, 0, held).await?;
    if log.is_empty() { Err(task_not_found()) } else { Ok(log) }
}

/// The logs of several tasks. The memory for them must have been reserved.
pub(super) async fn of_each(
    db: &impl ConnectionTrait,
    task_ids: Vec<TaskId>,
    with_artifacts: bool,
) -> Result<HashMap<TaskId, Vec<Logged>>> {
    const PIECES: &str =
        "SELECT task_id, first_seq::bigint, lines FROM log_piece WHERE task_id = ANY($1) AND ($2 OR NOT is_artifact)";
    let mut pieces: HashMap<TaskId, Vec<(i64, String)>> = HashMap::new();
    for row in db.query_all_raw(sql(PIECES, [task_ids.into(), with_artifacts.into()])).await? {
        let (task_id, first_seq, lines) = row.try_get_many_by_index()?;
        pieces.entry(task_id).or_default().push((first_seq, lines));
    }
    pieces.into_iter().map(|(task_id, pieces)| Ok((task_id, read(pieces, 0)?))).collect()
}

/// The event that opened the task's running turn, unless it is larger than `max_bytes`.
pub(super) async fn opening(db: &impl ConnectionTrait, task_id: TaskId, max_bytes: i32) -> Result<Option<Logged>> {
    const OPENING: &str =
        "SELECT '[' || first_seq || ',' || opening || ']' FROM open_task WHERE id = $1 AND octet_length(opening) <= $2";
    let found = json_rows(db, sql(OPENING, [task_id.into(), max_bytes.into()])).await?.pop();
    Ok(found.map(|(seq, event)| Logged { seq, event }))
}

/// Each piece is the number of its first line's event, and its lines. An empty line is an event of another piece.
fn read(pieces: Vec<(i64, String)>, after_seq: i32) -> Result<Vec<Logged>> {
    let mut log = Vec::new();
    for (first_seq, lines) in pieces {
        for (seq, line) in (first_seq as i32..).zip(lines.split('\n')) {
            if seq > after_seq && !line.is_empty() {
                log.push(Logged { seq, event: serde_json::from_str(line)? });
            }
        }
    }
    log.sort_by_key(|logged| logged.seq);
    Ok(log)
}
