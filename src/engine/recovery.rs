//! Takes the tasks that no replica runs, counts their crashes, and ends those that keep crashing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::record::{Origin, TaskUpdate};
use super::{Engine, log, runner};
use crate::base::error::Result;
use crate::model::event::{Event, Logged};
use crate::model::failure::{Failure, Reason};
use crate::model::ids::{OrgId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::store::{LEASE, json_row, json_rows, retry_in_outage, sql};

const MAX_CRASHES: i32 = 3;
/// A crash counts against every run of its replica, guilty or not. So a task that one more crash would end is put on
/// probation, which a replica gives to one task at a time. That lasts until the task finishes, or has run for this long
/// and is let off one crash.
const PROBATION: Duration = Duration::from_secs(10);
/// A longer gap in the heartbeat means that Postgres was away. It is too short for a live replica's lease to lapse in.
const LONGEST_HEARTBEAT_GAP: Duration = Duration::from_secs(8);
pub(super) const HEARTBEAT_EVERY: Duration = Duration::from_secs(2);
const CLAIM_BATCH: usize = 200;
/// A larger request is not read to end its task, as it may be the cause of the crashes.
const MAX_REQUEST_BYTES: i32 = 256 << 10;

pub(super) const DUE: &str = "SELECT id FROM open_task WHERE due_at <= now() AND state IN ('submitted', 'working')";

pub(crate) struct Recovery {
    probation: Arc<Semaphore>,
    /// Requests that a commit may have accepted without this process hearing so, and that therefore have no run. Each is
    /// known by its `new_task_id`.
    in_doubt: Mutex<Vec<TaskId>>,
}

impl Default for Recovery {
    fn default() -> Self {
        Self { probation: Arc::new(Semaphore::new(1)), in_doubt: Mutex::default() }
    }
}

impl Recovery {
    pub(super) fn note_in_doubt(&self, new_task_id: TaskId) {
        self.in_doubt.lock().push(new_task_id);
    }
}

#[derive(serde::Deserialize)]
struct TakenTask {
    id: TaskId,
    org_id: OrgId,
    epoch: i32,
    last_seq: i32,
    crashes: i32,
}

/// Takes the tasks whose lease has lapsed, that were handed over, or whose context has become free.
///
/// While Postgres is away nobody can renew a lease. So after a gap in the heartbeat, lapsed leases are left alone
/// for the length of one, and their holders renew them.
pub(super) async fn claim_due(engine: Arc<Engine>) -> Result<()> {
    let due = format!("{DUE} AND id <> ALL($3) AND (NOT leased OR (SELECT steady FROM heartbeat))");
    // `leased::integer` counts a lapsed lease as a crash. A task that was handed over or was queued has no lease.
    // The second array is the task for probation: `$6` is 1 if that is free, and otherwise 0.
    // `ANY(ARRAY(...))` runs each limited, locking subquery once, and then updates by primary key.
    // The heartbeat is written once a second at most, however many replicas there are.
    let claim = format!(
        "WITH beat AS (
            UPDATE lease_heartbeat SET beat_at = now(),
                resumed_at = CASE WHEN beat_at < now() - make_interval(secs => $4) THEN now() ELSE resumed_at END
            WHERE beat_at IS NULL OR beat_at < now() - interval '1 s'
        ), heartbeat AS (
            SELECT (beat_at < now() - make_interval(secs => $4) OR resumed_at > now() - make_interval(secs => $2))
                IS NOT TRUE AS steady
            FROM lease_heartbeat
        )
        UPDATE open_task SET
            epoch = epoch + 1, crashes = crashes + leased::integer, leased = true, meter = meter - 'current',
            recovered = started_at IS NOT NULL,
            started_at = coalesce(started_at, greatest(accepted_at, now())), due_at = now() + make_interval(secs => $2)
        WHERE id = ANY(
            ARRAY({due} AND crashes + leased::integer <> $5 ORDER BY due_at LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED)
            || ARRAY({due} AND crashes + leased::integer = $5 ORDER BY due_at LIMIT $6 FOR NO KEY UPDATE SKIP LOCKED)
        )
        RETURNING json_build_object('id', id, 'org_id', org_id, 'epoch', epoch, 'last_seq', last_seq, 'crashes', crashes)::text"
    );
    engine.ensure_running()?;
    engine.health.check()?;
    let mut probation = engine.recovery.probation.clone().try_acquire_owned().ok();
    let values = [
        (CLAIM_BATCH as i64).into(),
        LEASE.as_secs_f64().into(),
        engine.leases.task_ids().into(),
        LONGEST_HEARTBEAT_GAP.as_secs_f64().into(),
        (MAX_CRASHES - 1).into(),
        i64::from(probation.is_some()).into(),
    ];
    let claimed: Vec<TakenTask> = engine.health.cut_if_silent(json_rows(&engine.db, sql(&claim, values))).await?;
    if claimed.len() >= CLAIM_BATCH {
        engine.due.notify_one();
    }
    for task in claimed {
        if task.crashes >= MAX_CRASHES {
            engine.runs.spawn(give_up(engine.clone(), task));
            continue;
        }
        let run = runner::take_over(&engine, task.id, task.epoch);
        if let Some(permit) = probation.take_if(|_| task.crashes == MAX_CRASHES - 1) {
            tokio::spawn(end_probation(engine.clone(), task.id, run, permit));
        }
    }
    Ok(())
}

/// A task is let off only once, since one that crashes late would otherwise do so for ever. The second time, the
/// next task for probation waits until this one has ended.
async fn end_probation(engine: Arc<Engine>, task_id: TaskId, run: impl Future, permit: OwnedSemaphorePermit) {
    const REPRIEVE: &str = "
        UPDATE open_task SET crashes = crashes - 1, reprieved = true WHERE id = $1 AND crashes = $2 AND NOT reprieved
        RETURNING 'true'";
    let mut run = std::pin::pin!(run);
    if tokio::time::timeout(PROBATION, &mut run).await.is_err() {
        let reprieve = || json_rows::<bool>(&engine.db, sql(REPRIEVE, [task_id.into(), (MAX_CRASHES - 1).into()]));
        if retry_in_outage(reprieve).await.unwrap_or_default().is_empty() {
            run.await;
        }
    }
    drop(permit);
    engine.due.notify_one();
}

/// It reads neither the log nor the checkpoint, either of which may be what crashes a replica.
async fn give_up(engine: Arc<Engine>, task: TakenTask) -> Result<()> {
    let _lease = engine.leases.hold(task.id, task.epoch);
    let why =
        Failure::new(Reason::Interrupted, format!("The run was interrupted {MAX_CRASHES} times, and was given up."));
    let ending = Event::ended(State::Failed, &why);
    let request = retry_in_outage(|| log::opening(&engine.db, task.id, MAX_REQUEST_BYTES)).await?;
    let turn = Snapshot::empty(task.id, String::new())
        .with(request)
        .with([Logged { seq: task.last_seq + 1, event: ending.clone() }]);
    let origin = Origin::Runner { epoch: task.epoch, after_seq: task.last_seq };
    let update = Arc::new(TaskUpdate {
        exchange: Some(turn.exchange()),
        ..TaskUpdate::of_status(task.org_id, task.id, origin, ending)
    });
    retry_in_outage(|| engine.record(update.clone())).await?;
    tracing::warn!(org_id = %task.org_id, task_id = %task.id, "a task was given up after {MAX_CRASHES} crashes");
    Ok(())
}

/// Starts the turns whose admission was committed though the reply to that commit was lost.
///
/// Only this replica knows that such a turn never ran. If its lease were left to lapse, it would count as interrupted,
/// and a remote or coding agent would fail it.
pub(super) async fn start_in_doubt(engine: Arc<Engine>) -> Result<()> {
    // `ANY(ARRAY(...))` locks the rows in id order, as the batch writers do, and then updates by primary key.
    const TAKE: &str = "
        UPDATE open_task SET epoch = epoch + 1, due_at = now() + make_interval(secs => $2)
        WHERE id = ANY(ARRAY(
            SELECT id FROM open_task WHERE leased AND NOT recovered
                AND (id = ANY($1) AND epoch = 1 OR (terms ->> 'resumed_by')::uuid = ANY($1))
            ORDER BY id FOR NO KEY UPDATE
        ))
        RETURNING json_build_array(id, epoch)::text";
    engine.health.check()?;
    let task_ids = engine.recovery.in_doubt.lock().clone();
    if task_ids.is_empty() {
        return Ok(());
    }
    let asked = task_ids.len();
    let taken: Vec<(TaskId, i32)> =
        json_rows(&engine.db, sql(TAKE, [task_ids.into(), LEASE.as_secs_f64().into()])).await?;
    // More may have been noted meanwhile.
    engine.recovery.in_doubt.lock().drain(..asked);
    for (task_id, epoch) in taken {
        runner::take_over(&engine, task_id, epoch);
    }
    Ok(())
}

/// A replica that is shutting down does not write the heartbeat, so for it this is about the others.
pub(super) async fn any_replica_serves(engine: &Engine) -> Result<bool> {
    const SERVED: &str = "SELECT ((beat_at > now() - make_interval(secs => $1)) IS TRUE)::text FROM lease_heartbeat";
    json_row(&engine.db, sql(SERVED, [LONGEST_HEARTBEAT_GAP.as_secs_f64().into()])).await
}
