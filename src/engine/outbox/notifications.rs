//! The payload of a push notification. The commit that changes a task only notes the event in the outbox; this turns
//! the note into the task as it then was, in the version of A2A that the receiver registered with.

use crate::base::error::Result;
use crate::base::json;
use crate::engine::{queries, task_not_found};
use crate::model::ids::TaskId;
use crate::protocol::version::Version;
use crate::protocol::{StreamResponse, v03};
use crate::store::Db;

pub(crate) async fn payload(db: &Db, task_id: TaskId, seq: i32, version: Version) -> Result<String> {
    let snapshot = queries::as_of(db, task_id, seq).await?.ok_or_else(task_not_found)?;
    let log_bytes = snapshot.log_bytes;
    let write = move || match version {
        Version::V1 => json::text(&StreamResponse::Task(snapshot.task)),
        Version::V03 => v03::task(&snapshot.task).to_string(),
    };
    Ok(json::off_thread(log_bytes, write).await)
}
