//! Notices what other replicas, and the passing of time, have done: to the tasks that this process runs or watches, and
//! to the queues that jobs work on. It polls, because NOTIFY would slow every commit, and one statement asks for all.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use tokio::sync::Mutex;

use super::Engine;
use crate::base::error::Result;
use crate::model::ids::TaskId;
use crate::store::kept_connection::KeptConnection;
use crate::store::queues::Queues;
use crate::store::{Db, Pools, json_row, sql};

/// An erased task has lost the events that its subscribers wait for, so to them it is gone.
const TASKS: &str = "'tasks', ARRAY(
    SELECT json_build_array(id, json_build_array(epoch, last_seq)) FROM task WHERE id = ANY($1) AND NOT erased
)";

#[derive(Deserialize)]
struct Found {
    have_work: Option<Vec<bool>>,
    tasks: Vec<(TaskId, Progress)>,
}

#[derive(Deserialize)]
struct Progress {
    epoch: i32,
    last_seq: i32,
}

pub(super) struct Poll {
    engine: Arc<Engine>,
    queues: Queues,
    /// It waits only briefly for a lock.
    db: Db,
    connection: Mutex<Option<KeptConnection>>,
}

impl Poll {
    pub(super) fn new(engine: Arc<Engine>, queues: Queues, pools: &Pools) -> Self {
        Self { engine, queues, db: pools.lane(), connection: Mutex::default() }
    }

    /// Stops the runs that have lost their lease, tells subscribers of events that were written elsewhere, and wakes
    /// the jobs that have work.
    pub(super) async fn round(self: Arc<Self>) -> Result<()> {
        let engine = &self.engine;
        let held = engine.leases.held();
        let watched = engine.hub.watched();
        let mut ids: Vec<TaskId> = held.iter().map(|(task_id, _)| task_id).chain(&watched).copied().collect();
        ids.sort_unstable();
        ids.dedup();
        let mut found = self.ask(&format!("{TASKS}, 'have_work', {}", self.queues.have_work_sql()), &ids).await;
        self.queues.wake(found.as_ref().ok().and_then(|found| found.have_work.as_deref()));
        // A queue's table may be locked, which must hold up no stream or cancel.
        if found.is_err() && !ids.is_empty() {
            found = self.ask(TASKS, &ids).await;
        }
        let progress: HashMap<TaskId, Progress> = found?.tasks.into_iter().collect();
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

    async fn ask(&self, fields: &str, ids: &[TaskId]) -> Result<Found> {
        let mut kept = self.connection.lock().await;
        let connection = match kept.take() {
            Some(connection) => connection,
            None => KeptConnection::acquire(&self.db).await?,
        };
        let query = sql(&format!("SELECT json_build_object({fields})::text"), [ids.to_vec().into()]);
        let found = self.engine.health.cut_if_silent(json_row(&connection.txn, query)).await?;
        *kept = Some(connection);
        Ok(found)
    }
}
