//! Leases, and the loops that renew them and notice what other replicas have done.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::record::{Author, TaskUpdate};
use super::{Engine, recovery, row_locks};
use crate::base::error::{Error, Result};
use crate::base::telemetry::metrics::METRICS;
use crate::model::event::Event;
use crate::model::failure::{Failure, Reason};
use crate::model::ids::{OrgId, TaskId};
use crate::model::state::State;
use crate::store::{LEASE, json_param, json_rows, retry_in_outage, sql};

const RENEW_EVERY: Duration = Duration::from_secs(4);
/// Longer than the wait for a lock, and short enough for another try within the lease.
const TIME_TO_RENEW: Duration = Duration::from_secs(6);
const POLL_EVERY: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_millis(500);
const SWEEP_BATCH: i64 = 200;

/// The runs of this process, by task and epoch.
#[derive(Default)]
pub struct Leases(Mutex<HashMap<(TaskId, i32), CancellationToken>>);

/// The lease is renewed for as long as this lives.
pub struct Lease<'a> {
    pub stop: CancellationToken,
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
    pub fn hold(&self, task_id: TaskId, epoch: i32) -> Lease<'_> {
        let lease = Lease { stop: CancellationToken::new(), key: (task_id, epoch), leases: self };
        self.0.lock().insert(lease.key, lease.stop.clone());
        METRICS.runs_in_flight.inc();
        lease
    }

    pub fn stop(&self, task_id: TaskId, epoch: i32) {
        if let Some(stop) = self.0.lock().get(&(task_id, epoch)) {
            stop.cancel();
        }
    }

    pub fn task_ids(&self) -> Vec<TaskId> {
        self.0.lock().keys().map(|(task_id, _)| *task_id).collect()
    }

    fn held(&self) -> Vec<(TaskId, i32)> {
        self.0.lock().keys().copied().collect()
    }
}

pub fn start_loops(engine: &Arc<Engine>) {
    engine.jobs.every("renew_leases", RENEW_EVERY, engine.clone(), renew);
    engine.jobs.every("poll_tasks", POLL_EVERY, engine.clone(), poll);
    engine.jobs.every("cancel_orphans", POLL_EVERY, engine.clone(), super::delegation::cancel_orphans);
    engine.jobs.every("stop_abandoned_work", POLL_EVERY, engine.clone(), super::abandoned::tell_runtimes);
    engine.jobs.every("take_offered_turns", POLL_EVERY, engine.clone(), super::adoption::take_offered);
    engine.jobs.every("expire_pauses", SWEEP_EVERY, engine.clone(), expire_pauses);
    engine.jobs.when_woken("claim_due_tasks", engine.due.clone(), SWEEP_EVERY, engine.clone(), recovery::claim_due);
    engine.jobs.every("start_tasks_in_doubt", SWEEP_EVERY, engine.clone(), recovery::start_in_doubt);
}

/// After an outage it renews as soon as Postgres is back, and not at its next round.
async fn renew(engine: Arc<Engine>) -> Result<()> {
    retry_in_outage(|| async {
        let renewal = tokio::time::timeout(TIME_TO_RENEW, reschedule(&engine, engine.leases.held(), Some(LEASE)));
        renewal.await.map_err(|_| Error::database_unavailable())?
    })
    .await
}

/// Makes the task of a run that has stopped due at once. That does not count as a crash.
pub async fn hand_over(engine: &Engine, task_id: TaskId, epoch: i32) -> Result<()> {
    retry_in_outage(|| reschedule(engine, vec![(task_id, epoch)], None)).await
}

/// Stops this process's runs wherever they are, and hands them over.
pub async fn hand_over_all(engine: &Engine) -> Result<()> {
    let held = engine.leases.held();
    held.iter().for_each(|(task_id, epoch)| engine.leases.stop(*task_id, *epoch));
    retry_in_outage(|| reschedule(engine, held.clone(), None)).await
}

/// Extends leases by `extension`, or gives them up.
async fn reschedule(engine: &Engine, mut held: Vec<(TaskId, i32)>, extension: Option<Duration>) -> Result<()> {
    // Rows are locked in id order, as the batch writers lock them.
    const RESCHEDULE: &str = "
        UPDATE task SET leased = $3 IS NOT NULL, due_at = now() + make_interval(secs => coalesce($3, 0))
        WHERE id = ANY(ARRAY(
            SELECT id FROM task
            WHERE id = ANY($1) AND leased AND (SELECT $2::jsonb) -> id::text = to_jsonb(epoch)
            ORDER BY id FOR NO KEY UPDATE";
    if held.is_empty() {
        return Ok(());
    }
    // Of two runs of one task, the later epoch is the live one.
    held.sort_unstable();
    let epochs: HashMap<TaskId, i32> = held.into_iter().collect();
    let update = |ids: Vec<TaskId>, skipping: &str| {
        let values = [ids.into(), json_param(&epochs), extension.map(|extension| extension.as_secs_f64()).into()];
        sql(&format!("{RESCHEDULE} {skipping})) RETURNING to_json(id)::text"), values)
    };
    row_locks::update_each(&engine.db, epochs.keys().copied().collect(), update).await
}

async fn expire_pauses(engine: Arc<Engine>) -> Result<()> {
    const EXPIRED: &str = "
        SELECT json_build_array(org_id, id)::text FROM task
        WHERE open AND due_at <= now() AND state NOT IN ('submitted', 'working') AND org_id <> ALL($2)
        ORDER BY due_at LIMIT $1";
    let values = [SWEEP_BATCH.into(), engine.ledger.parked_orgs().into()];
    let expired: Vec<(OrgId, TaskId)> = json_rows(&engine.db, sql(EXPIRED, values)).await?;
    let why = Failure::new(Reason::PauseExpired, "The task was paused for longer than the agent allows.");
    let fail = |(org_id, id)| TaskUpdate::outside(org_id, id, Author::Clock, Event::ended(State::Failed, &why));
    engine.record_all(expired.into_iter().map(fail)).await;
    Ok(())
}

/// One query for every task that this process runs or watches: stops the runs that have lost their lease, and
/// tells subscribers of events that were written elsewhere. Unlike NOTIFY, polling costs a commit nothing.
async fn poll(engine: Arc<Engine>) -> Result<()> {
    const PROGRESS: &str =
        "SELECT json_build_array(id, json_build_array(epoch, last_seq))::text FROM task WHERE id = ANY($1)";
    let (held, watched) = (engine.leases.held(), engine.hub.watched());
    let ids: Vec<TaskId> = held.iter().map(|(task_id, _)| task_id).chain(&watched).copied().collect();
    if ids.is_empty() {
        return Ok(());
    }
    let rows: Vec<(TaskId, (i32, i32))> =
        engine.health.cut_if_silent(json_rows(&engine.db, sql(PROGRESS, [ids.into()]))).await?;
    let progress: HashMap<TaskId, (i32, i32)> = rows.into_iter().collect();
    for (task_id, epoch) in held {
        if progress.get(&task_id).is_none_or(|(current, _)| *current != epoch) {
            engine.leases.stop(task_id, epoch);
        }
    }
    for task_id in watched {
        engine.hub.report(task_id, progress.get(&task_id).map(|(_, last_seq)| *last_seq));
    }
    Ok(())
}
