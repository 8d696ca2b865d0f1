//! The leases of this process's runs. A lease is a task's epoch and a `due_at` that its holder keeps moving ahead.
//! If that time passes, any replica may take the task under the next epoch, and the old run's commits no longer apply.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Engine, row_locks};
use crate::base::error::{Error, Result};
use crate::base::telemetry::metrics::METRICS;
use crate::model::ids::TaskId;
use crate::runtime::output::Signal;
use crate::store::{LEASE, json_param, retry_in_outage, sql};

pub(super) const RENEW_EVERY: Duration = Duration::from_secs(4);
/// Longer than the wait for a lock, and short enough for another try within the lease.
const TIME_TO_RENEW: Duration = Duration::from_secs(6);

/// The runs of this process, by task and epoch.
#[derive(Default)]
pub(crate) struct Leases(Mutex<HashMap<(TaskId, i32), RunHandle>>);

struct RunHandle {
    stop: CancellationToken,
    /// To its journal, once it has one.
    signals: Option<UnboundedSender<Box<Signal>>>,
}

/// The lease is renewed for as long as this lives.
pub(crate) struct Lease<'a> {
    pub(crate) stop: CancellationToken,
    key: (TaskId, i32),
    leases: &'a Leases,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.leases.0.lock().remove(&self.key);
        METRICS.runs_in_flight.dec();
    }
}

impl Leases {
    pub(crate) fn hold(&self, task_id: TaskId, epoch: i32) -> Lease<'_> {
        let lease = Lease { stop: CancellationToken::new(), key: (task_id, epoch), leases: self };
        self.0.lock().insert(lease.key, RunHandle { stop: lease.stop.clone(), signals: None });
        METRICS.runs_in_flight.inc();
        lease
    }

    pub(crate) fn stop(&self, task_id: TaskId, epoch: i32) {
        if let Some(run) = self.0.lock().get(&(task_id, epoch)) {
            run.stop.cancel();
        }
    }

    pub(super) fn note_journal(&self, task_id: TaskId, epoch: i32, signals: UnboundedSender<Box<Signal>>) {
        if let Some(run) = self.0.lock().get_mut(&(task_id, epoch)) {
            run.signals = Some(signals);
        }
    }

    /// If the task runs here, gives what says that all of its output so far has been committed.
    pub(super) fn ask_to_flush(&self, task_id: TaskId) -> Option<oneshot::Receiver<()>> {
        let runs = self.0.lock();
        let (_, latest) = runs.iter().filter(|((id, _), _)| *id == task_id).max_by_key(|(key, _)| *key)?;
        let (done, flushed) = oneshot::channel();
        latest.signals.as_ref()?.send(Box::new(Signal::Flush(done))).ok()?;
        Some(flushed)
    }

    pub(crate) fn task_ids(&self) -> Vec<TaskId> {
        self.0.lock().keys().map(|(task_id, _)| *task_id).collect()
    }

    /// Each by task and epoch.
    pub(crate) fn held(&self) -> Vec<(TaskId, i32)> {
        self.0.lock().keys().copied().collect()
    }
}

/// After an outage it renews as soon as Postgres is back, and not at its next round.
pub(super) async fn renew(engine: Arc<Engine>) -> Result<()> {
    retry_in_outage(|| async {
        let renewal = tokio::time::timeout(TIME_TO_RENEW, reschedule(&engine, engine.leases.held(), Some(LEASE)));
        renewal.await.map_err(|_| Error::database_unavailable())?
    })
    .await
}

/// Makes the task of a run that has stopped due at once. That does not count as a crash.
pub(super) async fn hand_over(engine: &Engine, task_id: TaskId, epoch: i32) -> Result<()> {
    retry_in_outage(|| reschedule(engine, vec![(task_id, epoch)], None)).await
}

/// Stops this process's runs wherever they are, and hands them over.
pub(super) async fn hand_over_all(engine: &Engine) -> Result<()> {
    let held = engine.leases.held();
    for (task_id, epoch) in &held {
        engine.leases.stop(*task_id, *epoch);
    }
    retry_in_outage(|| reschedule(engine, held.clone(), None)).await
}

/// Extends leases by `extension`, or gives them up.
async fn reschedule(engine: &Engine, mut held: Vec<(TaskId, i32)>, extension: Option<Duration>) -> Result<()> {
    // Rows are locked in id order, as the batch writers lock them. `ANY(ARRAY(...))` locks them first, and then updates
    // by primary key. `$2` maps ids to epochs, and `(SELECT $2::jsonb)` parses it once and not for each row.
    const RESCHEDULE: &str = "
        UPDATE open_task SET leased = $3 IS NOT NULL, due_at = now() + make_interval(secs => coalesce($3, 0))
        WHERE id = ANY(ARRAY(
            SELECT id FROM open_task
            WHERE id = ANY($1) AND leased AND (SELECT $2::jsonb) -> id::text = to_jsonb(epoch)
            ORDER BY id FOR NO KEY UPDATE";
    if held.is_empty() {
        return Ok(());
    }
    // Of two runs of one task, the later epoch is the live one. Sorted, it is the one that the map keeps.
    held.sort_unstable();
    let epochs: HashMap<TaskId, i32> = held.into_iter().collect();
    let update = |ids: Vec<TaskId>, lock_option: &str| {
        let values = [ids.into(), json_param(&epochs), extension.map(|extension| extension.as_secs_f64()).into()];
        sql(&format!("{RESCHEDULE} {lock_option})) RETURNING to_json(id)::text"), values)
    };
    row_locks::update_each(&engine.db, epochs.keys().copied().collect(), update).await
}
