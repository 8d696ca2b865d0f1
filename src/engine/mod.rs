//! The one engine. Every door translates to its operations: send, get, list, subscribe and cancel.
//!
//! A call takes two commits. [`accept`] admits it and holds its funds; [`record`] logs what its run emits, and
//! finally settles it.
//!
//! Only the engine reads or writes `open_task`, `task_event`, `request_claim` and its other tables. It never asks which
//! door called: what differs between doors is in [`DoorPolicy`](crate::model::door::DoorPolicy).

pub(crate) mod abandoned;
pub mod accept;
pub(crate) mod activity;
mod adoption;
pub(crate) mod agent_updates;
mod claims;
mod coding_agents;
pub(crate) mod configuration;
pub(crate) mod decisions;
mod delegation;
pub(crate) mod departures;
pub(crate) mod erasure;
mod event_rows;
mod files;
mod hub;
mod jobs;
mod journal;
mod leases;
mod ledger_commit;
pub mod listing;
pub(crate) mod log;
pub(crate) mod outbox;
mod pause_expiry;
mod poll;
pub mod push;
pub mod queries;
mod rate_limits;
pub(crate) mod reconcile;
mod record;
mod recovery;
pub(crate) mod revocation;
mod row_locks;
mod runner;
mod send;
pub(crate) mod shape;
mod shutdown;
mod task_costs;
mod task_counts;
pub(crate) mod threads;
pub mod turn_config;
pub(crate) mod watch;

use std::sync::Arc;
use std::time::Duration;

use sea_orm::{ActiveEnum, Iterable};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::ledger_commit::{LedgerCommit, Op, OpResult};
use self::record::appends::AppendCommit;
use self::record::{Origin, Recorded, TaskUpdate};
pub use self::send::SendRequest;
use crate::base::error::{Code, Error, Result};
use crate::base::jobs::BackgroundJobs;
use crate::base::limits::SharedWindows;
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::memory::{Budget, Held};
use crate::base::telemetry::metrics::METRICS;
use crate::base::telemetry::request_trace;
use crate::features::access::Access;
use crate::features::access::gate::Gate;
use crate::features::billing::budgets;
use crate::features::stats::refusals::Refusals;
use crate::model::enums::Source;
use crate::model::event::Event;
use crate::model::ids::{OrgId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::runtime::Services;
use crate::store::batch::BatchWriter;
use crate::store::health::Health;
use crate::store::{Db, Pools};

const BACKGROUND_COMMIT_WAIT: Duration = Duration::from_millis(400);
const FLUSH_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Engine {
    db: Db,
    health: Health,
    gate: Gate,
    services: Services,
    rate_limiter: rate_limits::RateLimiter,
    pub(crate) refusals: Arc<Refusals>,
    /// Bounds each organization's changes to push configs, which can wait for a lock.
    push_changes: KeyedSemaphore<OrgId>,
    /// Commits whatever holds or charges funds, under the organization's lock.
    ledger: BatchWriter<LedgerCommit>,
    /// These have their own writer, so that chunks never queue behind an organization's lock.
    appends: BatchWriter<AppendCommit>,
    hub: Arc<hub::Hub>,
    leases: leases::Leases,
    recovery: recovery::Recovery,
    /// Runs are spawned here and not on a web worker's thread, so that they outlive their connections.
    threads: Handle,
    runs: TaskTracker,
    /// Wakes the sweeper when a task has just become due.
    due: Arc<Notify>,
    /// Wakes whoever sends webhooks.
    outbox: Arc<Notify>,
    memory: Arc<Budget>,
    /// Cancelled when this replica starts to shut down.
    draining: CancellationToken,
    jobs: BackgroundJobs,
}

/// A caller whose access has just been checked against the database, and counted against its rate limit.
pub(crate) struct Authorized(Arc<Access>);

impl std::ops::Deref for Authorized {
    type Target = Arc<Access>;

    fn deref(&self) -> &Arc<Access> {
        &self.0
    }
}

impl Engine {
    pub(crate) fn start(
        pools: &Pools,
        gate: Gate,
        services: Services,
        shared_windows: Option<SharedWindows>,
        outbox: Arc<Notify>,
        memory: Arc<Budget>,
        jobs: BackgroundJobs,
    ) -> Arc<Self> {
        let engine = Arc::new(Self {
            ledger: BatchWriter::start(pools, LedgerCommit::new(budgets::alerts::watch(&jobs, pools.general.clone()))),
            appends: BatchWriter::start(pools, AppendCommit),
            db: pools.engine.clone(),
            health: pools.health.clone(),
            gate,
            services,
            rate_limiter: rate_limits::RateLimiter::new(pools.engine.clone(), shared_windows),
            refusals: Refusals::start(&jobs, pools.general.clone()),
            push_changes: KeyedSemaphore::new(push::CHANGES_AT_ONCE_PER_ORG),
            hub: Arc::default(),
            leases: leases::Leases::default(),
            recovery: recovery::Recovery::default(),
            threads: Handle::current(),
            runs: TaskTracker::new(),
            due: Arc::default(),
            outbox,
            memory,
            draining: CancellationToken::new(),
            jobs,
        });
        jobs::start(&engine, pools);
        engine
    }

    pub(crate) fn ensure_running(&self) -> Result<()> {
        if self.draining.is_cancelled() { Err(shutting_down()) } else { Ok(()) }
    }

    /// Every operation but a send starts here. A send is authorized in the commit that admits it.
    pub(crate) async fn authorize(&self, access: &Access) -> Result<Authorized> {
        note_in_trace(access);
        let access = self.gate.refresh(access).await?;
        self.count_request(&access).await.inspect_err(|error| self.refusals.note(&access, error))?;
        Ok(Authorized(access))
    }

    pub(crate) async fn cancel(&self, caller: &Authorized, task_id: &str) -> Result<Snapshot> {
        let (before, log) = queries::load(&self.db, caller, task_id, &mut Held::default()).await?;
        // The commit reads the task again, so this copy is dropped first to save memory.
        let (id, state, log_bytes) = {
            let task = before.with(log);
            (task.id, task.state, task.log_bytes)
        };
        if !state.is_final() {
            self.flush(id).await;
            let ending =
                TaskUpdate::of_status(caller.org_id(), id, Origin::Cancel, Event::status(State::Canceled, None));
            self.record(Arc::new(TaskUpdate { stored_bytes: log_bytes, ..ending })).await?;
        }

        let after = self.get(caller, task_id).await?;
        after.state.check_cancelable()?;
        Ok(after)
    }

    /// Call it before a cancel, which charges only for what is stored. If this replica runs the task, it has the run
    /// commit what it is keeping for the next tick.
    pub(crate) async fn flush(&self, task_id: TaskId) {
        if let Some(flushed) = self.leases.ask_to_flush(task_id) {
            tokio::time::timeout(FLUSH_WAIT, flushed).await.ok();
        }
    }

    async fn accept(&self, admission: accept::AdmissionRequest) -> Result<accept::Accepted> {
        match self.ledger.submit(admission.access.org_id(), Arc::new(Op::Accept(admission))).await? {
            OpResult::Accepted(accepted) => accepted,
            OpResult::Recorded(_) => Err(Error::internal("an admission got a task update's result")),
        }
    }

    /// Commits an update, and only then tells the task's subscribers.
    async fn record(&self, update: Arc<TaskUpdate>) -> Result<Recorded> {
        let mut appended = None;
        if AppendCommit::takes(&update) {
            appended = self.appends.submit(update.org_id, update.clone()).await?;
        }
        let recorded = match appended {
            Some(recorded) => recorded,
            None => match self.ledger.submit(update.org_id, Arc::new(Op::Record(update.clone()))).await? {
                OpResult::Recorded(recorded) => recorded?,
                OpResult::Accepted(_) => return Err(Error::internal("a task update got an admission's result")),
            },
        };
        self.hub.publish(update.task_id, recorded.log.clone());
        if let Some(epoch) = recorded.fenced_epoch {
            self.leases.stop(update.task_id, epoch);
        }
        if let Some((source, state, micros)) = recorded.settled {
            METRICS.turns.get_or_create(&[("source", source.to_value()), ("state", state.to_string())]).inc();
            METRICS.charged_micros.inc_by(micros.unsigned_abs());
        }
        if recorded.wakeups.freed_context {
            self.due.notify_one();
        }
        if recorded.wakeups.queued_webhooks {
            self.outbox.notify_one();
        }
        Ok(recorded)
    }

    /// Commits a background job's updates, and ignores failures, since the job's next round finds the same tasks.
    /// It waits only briefly, so that one locked organization cannot stall the job. The job should skip such an
    /// organization for as long as it is among the ledger writer's `parked_orgs`.
    async fn record_all(self: &Arc<Self>, updates: impl Iterator<Item = TaskUpdate>) {
        let commits = updates.map(|update| {
            let engine = self.clone();
            tokio::spawn(async move { engine.record(Arc::new(update)).await.map(drop) })
        });
        tokio::time::timeout(BACKGROUND_COMMIT_WAIT, futures_util::future::join_all(commits)).await.ok();
    }
}

/// SQL for a row of each source. Indexes of `turn` are in the order of time only within one.
fn every_source() -> String {
    let names: Vec<String> = Source::iter().map(|source| source.to_value()).collect();
    format!("unnest('{{{}}}'::text[])", names.join(","))
}

fn note_in_trace(access: &Access) {
    request_trace::note_org(access.org_id());
    request_trace::note_agent(&access.agent.slug);
}

fn shutting_down() -> Error {
    Error::unavailable("This server is shutting down. Running tasks go on: retry, or subscribe again.")
}

pub(crate) fn task_not_found() -> Error {
    Error::new(Code::TaskNotFound, "No such task. It never existed, belongs to another caller, or has aged out.")
}
