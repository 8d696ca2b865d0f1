//! Moves a coding agent's turn to the replica that has the agent's process. The replica that accepted the turn offers it
//! by a prefix on its checkpoint, and the one with the process takes it here.

use std::sync::Arc;

use super::{Engine, runner};
use crate::base::error::Result;
use crate::model::ids::TaskId;
use crate::runtime::LocalProcesses;
use crate::runtime::output::OFFERED;
use crate::store::{LEASE, json_rows, sql};

/// The new epoch fences the run that made the offer, so it cannot withdraw the offer and go on too.
pub(super) async fn take_offered(engine: Arc<Engine>) -> Result<()> {
    // `ANY(ARRAY(...))` runs the locking subquery once, and then updates by primary key.
    const TAKE: &str = "
        UPDATE open_task SET
            epoch = epoch + 1, due_at = now() + make_interval(secs => $4), checkpoint = substr(checkpoint, length($3) + 1)
        WHERE id = ANY(ARRAY(
            SELECT id FROM open_task
            WHERE leased AND (id = ANY($1) OR turn = 1 AND conversation_id = ANY($2)) AND starts_with(checkpoint, $3)
            FOR NO KEY UPDATE SKIP LOCKED
        ))
        RETURNING json_build_array(id, epoch)::text";
    let LocalProcesses { paused_tasks, mut conversations } = engine.services.local_processes();
    // A replica that is shutting down takes only the turns that would fail without it.
    if engine.ensure_running().is_err() {
        conversations.clear();
    }
    if paused_tasks.is_empty() && conversations.is_empty() {
        return Ok(());
    }
    let values = [paused_tasks.into(), conversations.into(), OFFERED.into(), LEASE.as_secs_f64().into()];
    let taken: Vec<(TaskId, i32)> = json_rows(&engine.db, sql(TAKE, values)).await?;
    for (task_id, epoch) in taken {
        runner::take_over(&engine, task_id, epoch);
    }
    Ok(())
}
