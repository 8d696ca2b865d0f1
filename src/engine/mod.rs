//! The one engine. Every door translates to its operations: send, get, list, subscribe and cancel.
//!
//! A call takes two commits. [`accept`] admits it and holds its funds; [`record`] logs what its run emits, and
//! finally settles it.

pub mod abandoned;
mod accept;
pub mod activity;
mod adoption;
pub mod decisions;
mod delegation;
pub mod erasure;
pub mod event_rows;
mod files;
mod hub;
mod journal;
mod leases;
mod ledger_commit;
pub mod outbox;
mod parked;
pub mod push;
pub mod queries;
mod rate_limits;
pub mod reconcile;
mod record;
mod recovery;
pub mod retention;
pub mod revocation;
mod row_locks;
mod runner;
mod send;
pub mod shape;
mod shutdown;
pub mod threads;
mod turn_config;
pub mod watch;

use std::sync::Arc;
use std::time::Duration;

use sea_orm::ActiveEnum;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use self::ledger_commit::{LedgerCommit, Op, OpResult};
use self::record::{Author, Recorded, TaskUpdate};
pub use self::send::SendRequest;
use crate::base::error::{Code, Error, Result};
use crate::base::jobs::BackgroundJobs;
use crate::base::limits::allowance::Allowance;
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::limits::{RateLimiter, SharedWindows};
use crate::base::memory::{Budget, Held};
use crate::base::telemetry::metrics::METRICS;
use crate::base::telemetry::request_trace;
use crate::features::access::Access;
use crate::features::access::gate::Gate;
use crate::model::event::Event;
use crate::model::ids::OrgId;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::runtime::Services;
use crate::store::batch::BatchWriter;
use crate::store::health::Health;
use crate::store::{Db, Pools};

const CHORE_COMMIT_WAIT: Duration = Duration::from_millis(400);

pub struct Engine {
    db: Db,
    health: Health,
    gate: Gate,
    services: Services,
    rate_limiter: RateLimiter,
    push_changes: KeyedSemaphore<OrgId>,
    ledger: BatchWriter<LedgerCommit>,
    /// Chunks have their own writer, so that they never queue behind an organization's lock.
    chunks: BatchWriter<record::Record>,
    hub: Arc<hub::Hub>,
    leases: leases::Leases,
    recovery: recovery::Recovery,
    /// Runs live here and not on a connection's thread.
    threads: Handle,
    runs: TaskTracker,
    /// Wakes the sweeper when a task has just become due.
    due: Arc<Notify>,
    /// Wakes whoever sends webhooks.
    outbox: Arc<Notify>,
    memory: Arc<Budget>,
    draining: CancellationToken,
    jobs: BackgroundJobs,
}

/// A caller whose access has just been checked against the database, and counted against its rate limit.
pub struct Authorized(Arc<Access>);

impl std::ops::Deref for Authorized {
    type Target = Arc<Access>;

    fn deref(&self) -> &Arc<Access> {
        &self.0
    }
}

impl Engine {
    pub fn start(
        pools: &Pools,
        gate: Gate,
        services: Services,
        shared: Option<SharedWindows>,
        outbox: Arc<Notify>,
        memory: Arc<Budget>,
        jobs: BackgroundJobs,
    ) -> Arc<Self> {
        let engine = Arc::new(Self {
            ledger: BatchWriter::start(pools, LedgerCommit::default()),
            chunks: BatchWriter::start(pools, record::Record),
            db: pools.engine.clone(),
            health: pools.health.clone(),
            gate,
            services,
            rate_limiter: RateLimiter::new(Duration::from_secs(60), shared),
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
        leases::start_loops(&engine);
        engine.jobs.every("end_unneeded_coding_agents", parked::CHECK_EVERY, engine.clone(), parked::release_closed);
        engine.jobs.every("delete_old_tasks", retention::SWEEP_EVERY, engine.db.clone(), retention::sweep);
        engine
    }

    pub fn ensure_running(&self) -> Result<()> {
        if self.draining.is_cancelled() { Err(shutting_down()) } else { Ok(()) }
    }

    /// Everything but a send starts here. A send is checked in its own commit.
    pub async fn authorize(&self, access: &Access) -> Result<Authorized> {
        request_trace::note_org(access.org_id());
        let access = self.gate.refresh(access).await?;
        self.count_request(&access).await?;
        Ok(Authorized(access))
    }

    pub async fn cancel(&self, caller: &Authorized, task_id: &str) -> Result<Snapshot> {
        let (before, log) = queries::load(&self.db, caller, task_id, &mut Held::default()).await?;
        // The task is not kept through the commit, which reads it again.
        let (id, state, log_bytes) = {
            let task = before.with(log);
            (task.id, task.state, task.log_bytes)
        };
        if !state.is_final() {
            let ending =
                TaskUpdate::outside(caller.org_id(), id, Author::Outsider, Event::status(State::Canceled, None));
            self.record(Arc::new(TaskUpdate { read_back_bytes: log_bytes, ..ending })).await?;
        }

        let after = self.get(caller, task_id).await?;
        after.state.check_cancelable()?;
        Ok(after)
    }

    async fn accept(&self, application: accept::AdmissionRequest) -> Result<accept::Accepted> {
        match self.ledger.submit(application.access.org_id(), Arc::new(Op::Accept(application))).await? {
            OpResult::Accepted(accepted) => accepted,
            OpResult::Recorded(_) => Err(Error::internal("an application got an amendment's outcome")),
        }
    }

    /// Commits an amendment, and only then tells the task's subscribers.
    async fn record(&self, amendment: Arc<TaskUpdate>) -> Result<Recorded> {
        let recorded = if amendment.moves_money() {
            match self.ledger.submit(amendment.org_id, Arc::new(Op::Record(amendment.clone()))).await? {
                OpResult::Recorded(recorded) => recorded?,
                OpResult::Accepted(_) => return Err(Error::internal("an amendment got an application's outcome")),
            }
        } else {
            self.chunks.submit(amendment.org_id, amendment.clone()).await??
        };
        self.hub.publish(amendment.task_id, recorded.log.clone());
        if let Some(epoch) = recorded.fenced_epoch {
            self.leases.stop(amendment.task_id, epoch);
        }
        if let Some((source, state, micros)) = recorded.settled {
            METRICS.turns.get_or_create(&[("source", source.to_value()), ("state", state.to_string())]).inc();
            METRICS.charged_micros.inc_by(micros.unsigned_abs());
        }
        if recorded.aftermath.freed_context {
            self.due.notify_one();
        }
        if recorded.aftermath.queued_webhooks {
            self.outbox.notify_one();
        }
        Ok(recorded)
    }

    /// For a chore, whose next round finds whatever failed. It does not wait out a locked organization, which the
    /// chore should then pass over while it is among the writer's `parked_orgs`.
    async fn record_all(self: &Arc<Self>, amendments: impl Iterator<Item = TaskUpdate>) {
        let commits = amendments.map(|amendment| {
            let engine = self.clone();
            tokio::spawn(async move { engine.record(Arc::new(amendment)).await.map(drop) })
        });
        tokio::time::timeout(CHORE_COMMIT_WAIT, futures_util::future::join_all(commits)).await.ok();
    }
}

fn shutting_down() -> Error {
    Error::unavailable("This server is shutting down. Running tasks go on: retry, or subscribe again.")
}

pub fn task_not_found() -> Error {
    Error::new(Code::TaskNotFound, "No such task. It never existed, belongs to another caller, or has aged out.")
}
