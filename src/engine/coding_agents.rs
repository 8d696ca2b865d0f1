//! Ends the coding agents' processes that wait on this replica for a task which is no longer open.

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use crate::base::error::Result;
use crate::model::ids::TaskId;
use crate::store::{json_rows, sql};

pub(crate) const CHECK_EVERY: Duration = Duration::from_secs(1);

/// A paused task can be cancelled or expire on any replica, so only the database can tell.
pub(super) async fn release_closed(engine: Arc<Engine>) -> Result<()> {
    const OPEN: &str = "SELECT to_json(id)::text FROM open_task WHERE id = ANY($1)";
    let mut task_ids = engine.services.local_processes().paused_tasks;
    if task_ids.is_empty() {
        return Ok(());
    }
    let open: Vec<TaskId> = json_rows(&engine.services.db, sql(OPEN, [task_ids.clone().into()])).await?;
    task_ids.retain(|task_id| !open.contains(task_id));
    engine.services.end_parked_processes(&task_ids);
    Ok(())
}
