//! Leases, and the loops that renew them, recover lapsed ones, and notice what other replicas have done.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::event::Event;
use super::record::{Amendment, Author};
use super::state::State;
use super::{Engine, row_locks, runner};
use crate::db::{LEASE, json_param, json_rows, sql};
use crate::error::Result;
use crate::runtime::Failure;
use crate::telemetry::metrics::METRICS;

const RENEW_EVERY: Duration = Duration::from_secs(4);
const POLL_EVERY: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_millis(500);
const SWEEP_BATCH: i64 = 200;

/// The runs of this process, by task and epoch.
#[derive(Default)]
pub struct Leases(Mutex<HashMap<(Uuid, i32), CancellationToken>>);

/// The lease is renewed for as long as this lives.
pub struct Lease<'a> {
    pub stop: CancellationToken,
    key: (Uuid, i32),
    leases: &'a Leases,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.leases.0.lock().remove(&self.key);
        METRICS.runs_in_flight.dec();
    }
}

impl Leases {
    pub fn hold(&self, task_id: Uuid, epoch: i32) -> Lease<'_> {
        let lease = Lease { stop: CancellationToken::new(), key: (task_id, epoch), leases: self };
        self.0.lock().insert(lease.key, lease.stop.clone());
        METRICS.runs_in_flight.inc();
        lease
    }

    pub fn stop(&self, task_id: Uuid, epoch: i32) {
        if let Some(stop) = self.0.lock().get(&(task_id, epoch)) {
            stop.cancel();
        }
    }

    fn held(&self) -> Vec<(Uuid, i32)> {
        self.0.lock().keys().copied().collect()
    }
}

pub fn start_loops(engine: &Arc<Engine>) {
    let renew = |engine: Arc<Engine>| async move { reschedule(&engine, engine.leases.held(), Some(LEASE)).await };
    engine.chores.every(RENEW_EVERY, engine.clone(), renew);
    engine.chores.every(POLL_EVERY, engine.clone(), poll);
    engine.chores.every(POLL_EVERY, engine.clone(), super::delegation::cancel_orphans);
    engine.chores.every(POLL_EVERY, engine.clone(), super::abandoned::tell_runtimes);
    engine.chores.every(POLL_EVERY, engine.clone(), super::adoption::take_offered);
    engine.chores.every(SWEEP_EVERY, engine.clone(), expire_pauses);
    engine.chores.when_woken(engine.due.clone(), SWEEP_EVERY, engine.clone(), claim_due);
}

/// Stops this process's runs and makes their tasks due at once. That does not count as a crash.
pub async fn hand_over(engine: &Engine) -> Result<()> {
    let held = engine.leases.held();
    held.iter().for_each(|(task_id, epoch)| engine.leases.stop(*task_id, *epoch));
    reschedule(engine, held, None).await
}

/// Extends leases by `extension`, or gives them up.
async fn reschedule(engine: &Engine, mut held: Vec<(Uuid, i32)>, extension: Option<Duration>) -> Result<()> {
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
    let epochs: HashMap<Uuid, i32> = held.into_iter().collect();
    let update = |ids: Vec<Uuid>, skipping: &str| {
        let values = [ids.into(), json_param(&epochs), extension.map(|extension| extension.as_secs_f64()).into()];
        sql(&format!("{RESCHEDULE} {skipping})) RETURNING to_json(id)::text"), values)
    };
    row_locks::update_each(&engine.db, epochs.keys().copied().collect(), update).await
}

/// Takes the tasks whose lease has lapsed, that were handed over, or whose context has become free.
async fn claim_due(engine: Arc<Engine>) -> Result<()> {
    const CLAIM: &str = "
        UPDATE task SET
            epoch = epoch + 1, crashes = crashes + leased::integer, leased = true, meter = meter - 'current',
            recovered = started_at IS NOT NULL,
            started_at = coalesce(started_at, now()), due_at = now() + make_interval(secs => $2)
        WHERE id = ANY(ARRAY(
            SELECT id FROM task WHERE open AND due_at <= now() AND state IN ('submitted', 'working') AND id <> ALL($3)
            ORDER BY due_at LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
        ))
        RETURNING json_build_array(id, epoch)::text";
    engine.ensure_running()?;
    // After an outage of the database our own leases look lapsed, though their runs are alive.
    let own: Vec<Uuid> = engine.leases.held().into_iter().map(|(task_id, _)| task_id).collect();
    let claimed: Vec<(Uuid, i32)> =
        json_rows(&engine.db, sql(CLAIM, [SWEEP_BATCH.into(), LEASE.as_secs_f64().into(), own.into()])).await?;
    claimed.iter().for_each(|(task_id, epoch)| runner::take_over(&engine, *task_id, *epoch));
    if claimed.len() as i64 == SWEEP_BATCH {
        engine.due.notify_one();
    }
    Ok(())
}

async fn expire_pauses(engine: Arc<Engine>) -> Result<()> {
    const EXPIRED: &str = "
        SELECT json_build_array(org_id, id)::text FROM task
        WHERE open AND due_at <= now() AND state NOT IN ('submitted', 'working') AND org_id <> ALL($2)
        ORDER BY due_at LIMIT $1";
    let values = [SWEEP_BATCH.into(), engine.turnover.parked_orgs().into()];
    let expired: Vec<(Uuid, Uuid)> = json_rows(&engine.db, sql(EXPIRED, values)).await?;
    let why = Failure::new("PAUSE_EXPIRED", "The task was paused for longer than the agent allows.");
    let fail = |(org_id, id)| Amendment::outside(org_id, id, Author::Clock, Event::ended(State::Failed, &why));
    engine.record_all(expired.into_iter().map(fail)).await;
    Ok(())
}

/// One query for every task that this process runs or watches: stops the runs that have lost their lease, and
/// tells subscribers of events that were written elsewhere. Unlike NOTIFY, polling costs a commit nothing.
async fn poll(engine: Arc<Engine>) -> Result<()> {
    const PROGRESS: &str =
        "SELECT json_build_array(id, json_build_array(epoch, last_seq))::text FROM task WHERE id = ANY($1)";
    let (held, watched) = (engine.leases.held(), engine.hub.watched());
    let ids: Vec<Uuid> = held.iter().map(|(task_id, _)| task_id).chain(&watched).copied().collect();
    if ids.is_empty() {
        return Ok(());
    }
    let rows: Vec<(Uuid, (i32, i32))> = json_rows(&engine.db, sql(PROGRESS, [ids.into()])).await?;
    let progress: HashMap<Uuid, (i32, i32)> = rows.into_iter().collect();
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
