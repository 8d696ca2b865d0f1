//! Notices what other replicas have done to the tasks that this process runs or watches. It polls, because NOTIFY
//! would slow every commit.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

use super::Engine;
use crate::base::error::Result;
use crate::model::ids::TaskId;
use crate::store::{json_rows, sql};

#[derive(Deserialize)]
struct Progress {
    epoch: i32,
    last_seq: i32,
}

/// Stops the runs that have lost their lease, and tells subscribers of events that were written elsewhere.
pub(super) async fn poll_tasks(engine: Arc<Engine>) -> Result<()> {
    // An erased task has lost the events that its subscribers wait for, so to them it is gone.
    const PROGRESS: &str = "
        SELECT json_build_array(id, json_build_array(epoch, last_seq))::text FROM task WHERE id = ANY($1) AND NOT erased";
    let held = engine.leases.held();
    let watched = engine.hub.watched();
    let ids: Vec<TaskId> = held.iter().map(|(task_id, _)| task_id).chain(&watched).copied().collect();
    if ids.is_empty() {
        return Ok(());
    }
    let rows = engine.health.cut_if_silent(json_rows(&engine.db, sql(PROGRESS, [ids.into()]))).await?;
    let progress: HashMap<TaskId, Progress> = rows.into_iter().collect();
    for (task_id, epoch) in held {
        if progress.get(&task_id).is_none_or(|stored| stored.epoch != epoch) {
            engine.leases.stop(task_id, epoch);
        }
    }
    for task_id in watched {
        engine.hub.report(task_id, progress.get(&task_id).map(|stored| stored.last_seq));
    }
    Ok(())
}
