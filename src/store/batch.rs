//! Lets concurrent calls share a commit. A lane never waits to fill a batch: it takes what queued up while the
//! last commit was in flight, from each organization in turn.
//!
//! Nor does it wait long for a lock. An organization that is locked is parked: its requests wait for the lock on
//! another connection, in order, and it rejoins the lane after its first commit there. So is one
//! whose next request would take long to write.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use parking_lot::Mutex;
use sea_orm::{ConnectionTrait, DatabaseTransaction, TransactionTrait};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use uuid::Uuid;

use super::health::Health;
use super::{Db, Pools};
use crate::base::error::{Code, Error, Result};
use crate::base::limits::fair_queue::{FairQueue, Next};
use crate::base::limits::{MAX_WAIT, shed};
use crate::model::ids::OrgId;

/// An organization always uses the same lane, so lanes never wait for each other's locks.
const LANES: usize = 3;
const QUEUE_PER_LANE: usize = 16_384;
const MAX_BATCH_REQUESTS: usize = 256;
const MAX_BATCH_BYTES: usize = 8 << 20;
/// A request that writes more than this is committed away from its lane.
const LARGE_REQUEST_BYTES: usize = 1 << 20;
/// Each commit begins the next transaction in the same round trip. One that finds no work by then is given up,
/// because `now()` is the time at which it began.
const KEEP_BEGUN_FOR: Duration = Duration::from_millis(20);
/// While a lane finds out which of a batch's organizations are locked, each costs it only this.
const PROBE_LOCK: &str = "SET LOCAL lock_timeout = '10ms'";

/// One kind of write, done for many requests in one transaction.
pub trait Commit: Send + Sync + 'static {
    type Request: Send + Sync;
    type Outcome: Send;

    /// Gives one outcome for each request, in order. It must be safe to repeat after a commit whose reply was lost.
    fn write(
        &self,
        txn: &DatabaseTransaction,
        requests: &[&Self::Request],
    ) -> impl Future<Output = Result<Vec<Self::Outcome>>> + Send;

    /// Roughly how many bytes the request writes.
    fn weight(request: &Self::Request) -> usize;

    /// New work can be refused under overload. Work that has been accepted cannot.
    fn is_new_work(_: &Self::Request) -> bool {
        false
    }

    /// Whether it waits for a lock however long that takes. Any other request is refused after a few seconds.
    fn outlasts_locks(_: &Self::Request) -> bool {
        true
    }
}

struct Job<C: Commit> {
    org_id: OrgId,
    since: Instant,
    request: Arc<C::Request>,
    reply: oneshot::Sender<Result<C::Outcome>>,
}

/// Each organization's are in order.
type JobsByOrg<C> = HashMap<OrgId, Vec<Job<C>>>;

pub struct BatchWriter<C: Commit> {
    lanes: Vec<mpsc::Sender<Job<C>>>,
    parked_orgs: Arc<Mutex<HashSet<OrgId>>>,
}

impl<C: Commit> BatchWriter<C> {
    pub fn start(pools: &Pools, commit: C) -> Self {
        let commit = Arc::new(commit);
        let parked_orgs = Arc::<Mutex<HashSet<OrgId>>>::default();
        let start_lane = |_| {
            let (sender, arrivals) = mpsc::channel(QUEUE_PER_LANE);
            let lane = Lane {
                writer: Writer { db: pools.lane(), health: pools.health.clone(), begun: None, commit: commit.clone() },
                queue: FairQueue::default(),
                aside: pools.aside.clone(),
                retries: JoinSet::new(),
                parked: HashMap::new(),
                parked_orgs: parked_orgs.clone(),
            };
            tokio::spawn(lane.run(arrivals));
            sender
        };
        Self { lanes: (0..LANES).map(start_lane).collect(), parked_orgs }
    }

    /// The organizations whose requests are waiting for a lock.
    pub fn parked_orgs(&self) -> Vec<OrgId> {
        self.parked_orgs.lock().iter().copied().collect()
    }

    /// Returns once the request is committed.
    pub async fn submit(&self, org_id: OrgId, request: Arc<C::Request>) -> Result<C::Outcome> {
        let (reply, outcome) = oneshot::channel();
        let lane = &self.lanes[Uuid::from(org_id).as_u64_pair().1 as usize % LANES];
        lane.try_send(Job { org_id, since: Instant::now(), request, reply }).map_err(|_| shed())?;
        outcome.await.map_err(|_| Error::unavailable("Portico is shutting down."))?
    }
}

struct Lane<C: Commit> {
    writer: Writer<C>,
    queue: FairQueue<Job<C>>,
    aside: Db,
    /// One for each parked organization. It gives back the jobs that are still locked out.
    retries: JoinSet<(OrgId, Vec<Job<C>>)>,
    /// The jobs behind each organization's retry.
    parked: JobsByOrg<C>,
    parked_orgs: Arc<Mutex<HashSet<OrgId>>>,
}

impl<C: Commit> Lane<C> {
    async fn run(mut self, mut arrivals: mpsc::Receiver<Job<C>>) {
        loop {
            let begun_until = tokio::time::Instant::now() + KEEP_BEGUN_FOR;
            while self.queue.is_empty() {
                tokio::select! {
                    job = arrivals.recv() => match job {
                        Some(job) => self.enqueue(job),
                        None => return,
                    },
                    Some(Ok((org_id, locked_out))) = self.retries.join_next() => self.after_retry(org_id, locked_out),
                    () = tokio::time::sleep_until(begun_until), if self.writer.begun.is_some() => {
                        self.writer.begun = None;
                    }
                }
            }
            while let Some(Ok((org_id, locked_out))) = self.retries.try_join_next() {
                self.after_retry(org_id, locked_out);
            }
            while let Ok(job) = arrivals.try_recv() {
                self.enqueue(job);
            }
            let (batch, mut large) = self.next_batch();
            for (org_id, mut jobs) in self.writer.settle(batch).await {
                jobs.extend(large.remove(&org_id).unwrap_or_default());
                jobs.extend(self.queue.remove(org_id));
                self.park(org_id, jobs);
            }
            for (org_id, jobs) in large {
                self.commit_aside(org_id, jobs);
            }
            // The calls that were just answered run first, and many come straight back for more.
            tokio::task::yield_now().await;
        }
    }

    fn enqueue(&mut self, job: Job<C>) {
        match self.parked.get_mut(&job.org_id) {
            Some(parked) => parked.push(job),
            None => self.queue.push(job.org_id, job.since, job),
        }
    }

    /// Also takes out each large job that it meets, with its organization's later ones.
    fn next_batch(&mut self) -> (Vec<Job<C>>, JobsByOrg<C>) {
        let mut large = HashMap::new();
        let (mut batch, now) = (Batch::default(), Instant::now());
        while batch.has_room()
            && let Some(Next { item: job, overloaded }) = self.queue.pop(now)
        {
            if overloaded && C::is_new_work(&job.request) {
                drop(job.reply.send(Err(shed())));
            } else if C::weight(&job.request) > LARGE_REQUEST_BYTES {
                let org_id = job.org_id;
                large.insert(org_id, std::iter::once(job).chain(self.queue.remove(org_id)).collect());
            } else {
                batch.add(job);
            }
        }
        (batch.jobs, large)
    }

    /// For an organization that is locked.
    fn park(&mut self, org_id: OrgId, jobs: Vec<Job<C>>) {
        let (expired, waiting): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|job| job.since.elapsed() > MAX_WAIT && !C::outlasts_locks(&job.request));
        for job in expired {
            drop(job.reply.send(Err(Error::lock_timeout())));
        }
        if waiting.is_empty() {
            self.parked_orgs.lock().remove(&org_id);
            return;
        }
        if self.parked_orgs.lock().insert(org_id) {
            tracing::warn!(%org_id, "an organization's commits are waiting for a lock");
        }
        self.commit_aside(org_id, waiting);
    }

    /// Tries the first of the jobs on another connection, and keeps the rest behind them.
    fn commit_aside(&mut self, org_id: OrgId, jobs: Vec<Job<C>>) {
        let (mut batch, mut behind) = (Batch::default(), Vec::new());
        for job in jobs {
            if batch.has_room() { batch.add(job) } else { behind.push(job) }
        }
        self.parked.insert(org_id, behind);
        let mut writer = Writer {
            db: self.aside.clone(),
            health: self.writer.health.clone(),
            begun: None,
            commit: self.writer.commit.clone(),
        };
        self.retries
            .spawn(async move { (org_id, writer.settle(batch.jobs).await.remove(&org_id).unwrap_or_default()) });
    }

    fn after_retry(&mut self, org_id: OrgId, mut locked_out: Vec<Job<C>>) {
        let behind = self.parked.remove(&org_id).unwrap_or_default();
        if locked_out.is_empty() {
            self.parked_orgs.lock().remove(&org_id);
            behind.into_iter().for_each(|job| self.enqueue(job));
        } else {
            locked_out.extend(behind);
            self.park(org_id, locked_out);
        }
    }
}

struct Batch<C: Commit> {
    jobs: Vec<Job<C>>,
    bytes: usize,
}

impl<C: Commit> Default for Batch<C> {
    fn default() -> Self {
        Self { jobs: Vec::new(), bytes: 0 }
    }
}

impl<C: Commit> Batch<C> {
    fn has_room(&self) -> bool {
        self.jobs.len() < MAX_BATCH_REQUESTS && self.bytes < MAX_BATCH_BYTES
    }

    fn add(&mut self, job: Job<C>) {
        self.bytes += C::weight(&job.request);
        self.jobs.push(job);
    }
}

struct Writer<C: Commit> {
    db: Db,
    health: Health,
    begun: Option<DatabaseTransaction>,
    commit: Arc<C>,
}

impl<C: Commit> Writer<C> {
    /// A batch that fails is split until the fault is alone: by organization, and then by halves for a bad row.
    /// Answers every job but those that met a lock, which it gives back by organization and in order.
    async fn settle(&mut self, jobs: Vec<Job<C>>) -> JobsByOrg<C> {
        let mut locked_out: JobsByOrg<C> = HashMap::new();
        let mut has_met_lock = false;
        let mut batches = if jobs.is_empty() { Vec::new() } else { vec![jobs] };
        while let Some(mut jobs) = batches.pop() {
            let first_org = jobs[0].org_id;
            if let Some(earlier) = locked_out.get_mut(&first_org) {
                earlier.extend(jobs);
                continue;
            }
            let error = match self.health.clone().cut_if_silent(self.write(&jobs, has_met_lock)).await {
                Ok(outcomes) => {
                    jobs.into_iter().zip(outcomes).for_each(|(job, outcome)| drop(job.reply.send(Ok(outcome))));
                    continue;
                }
                Err(error) => error,
            };
            has_met_lock |= error.is_lock_timeout;
            let is_mixed = jobs.iter().any(|job| job.org_id != first_org);
            if is_mixed && (error.is_lock_timeout || self.db.ping().await.is_ok()) {
                batches.extend(by_org(jobs).into_values().rev());
            } else if error.is_lock_timeout {
                locked_out.insert(first_org, jobs);
            } else if !is_mixed && jobs.len() > 1 && error.code != Code::Unavailable {
                let later = jobs.split_off(jobs.len() / 2);
                batches.extend([later, jobs]);
            } else {
                jobs.into_iter().for_each(|job| drop(job.reply.send(Err(error.clone()))));
            }
        }
        locked_out
    }

    async fn write(&mut self, jobs: &[Job<C>], is_probe: bool) -> Result<Vec<C::Outcome>> {
        let requests: Vec<&C::Request> = jobs.iter().map(|job| &*job.request).collect();
        let txn = match self.begun.take() {
            Some(txn) => txn,
            None => self.db.begin().await?,
        };
        if is_probe {
            txn.execute_unprepared(PROBE_LOCK).await?;
        }
        let outcomes = self.commit.write(&txn, &requests).await?;
        // After a failed statement, COMMIT alone would roll back and report success. SELECT reports the failure.
        txn.execute_unprepared("SELECT; COMMIT AND CHAIN").await?;
        self.begun = Some(txn);
        Ok(outcomes)
    }
}

fn by_org<C: Commit>(jobs: Vec<Job<C>>) -> IndexMap<OrgId, Vec<Job<C>>> {
    let mut groups: IndexMap<OrgId, Vec<Job<C>>> = IndexMap::new();
    for job in jobs {
        groups.entry(job.org_id).or_default().push(job);
    }
    groups
}
