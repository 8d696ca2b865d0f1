//! Lets concurrent calls share a commit. A lane never waits to fill a batch: it takes what queued up while the
//! last commit was in flight, from each organization in turn.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sea_orm::{ConnectionTrait, DatabaseTransaction, TransactionTrait};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::{Db, Pools};
use crate::error::{Code, Error, Result};
use crate::limits::fair_queue::{FairQueue, Next};
use crate::limits::shed;

/// An organization always uses the same lane, so lanes never wait for each other's locks.
const LANES: usize = 3;
const QUEUE_PER_LANE: usize = 16_384;
const MAX_BATCH_REQUESTS: usize = 256;
const MAX_BATCH_BYTES: usize = 8 << 20;
/// Each commit begins the next transaction in the same round trip. One that finds no work by then is given up,
/// because `now()` is the time at which it began.
const KEEP_BEGUN_FOR: Duration = Duration::from_millis(20);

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
}

struct Job<C: Commit> {
    org_id: Uuid,
    since: Instant,
    request: Arc<C::Request>,
    reply: oneshot::Sender<Result<C::Outcome>>,
}

pub struct BatchWriter<C: Commit> {
    lanes: Vec<mpsc::Sender<Job<C>>>,
}

impl<C: Commit> BatchWriter<C> {
    pub fn start(pools: &Pools, commit: C) -> Self {
        let commit = Arc::new(commit);
        let start_lane = |_| {
            let (sender, queue) = mpsc::channel(QUEUE_PER_LANE);
            tokio::spawn(Lane { db: pools.lane(), begun: None, commit: commit.clone() }.run(queue));
            sender
        };
        Self { lanes: (0..LANES).map(start_lane).collect() }
    }

    /// Returns once the request is committed.
    pub async fn submit(&self, org_id: Uuid, request: Arc<C::Request>) -> Result<C::Outcome> {
        let (reply, outcome) = oneshot::channel();
        let lane = &self.lanes[org_id.as_u64_pair().1 as usize % LANES];
        lane.try_send(Job { org_id, since: Instant::now(), request, reply }).map_err(|_| shed())?;
        outcome.await.map_err(|_| Error::unavailable("Portico is shutting down."))?
    }
}

struct Lane<C: Commit> {
    db: Db,
    begun: Option<DatabaseTransaction>,
    commit: Arc<C>,
}

impl<C: Commit> Lane<C> {
    async fn run(mut self, mut arrivals: mpsc::Receiver<Job<C>>) {
        let mut queue = FairQueue::default();
        loop {
            if queue.is_empty() {
                let Some(job) = self.next_arrival(&mut arrivals).await else { return };
                queue.push(job.org_id, job.since, job);
            }
            while let Ok(job) = arrivals.try_recv() {
                queue.push(job.org_id, job.since, job);
            }
            self.settle(Self::next_batch(&mut queue)).await;
            // The calls that were just answered run first, and many come straight back for more.
            tokio::task::yield_now().await;
        }
    }

    async fn next_arrival(&mut self, arrivals: &mut mpsc::Receiver<Job<C>>) -> Option<Job<C>> {
        if let Ok(job) = tokio::time::timeout(KEEP_BEGUN_FOR, arrivals.recv()).await {
            return job;
        }
        self.begun = None;
        arrivals.recv().await
    }

    /// Never empty, since an organization's last request is not shed.
    fn next_batch(queue: &mut FairQueue<Job<C>>) -> Vec<Job<C>> {
        let (mut jobs, mut bytes, now) = (Vec::new(), 0, Instant::now());
        while jobs.len() < MAX_BATCH_REQUESTS
            && bytes < MAX_BATCH_BYTES
            && let Some(Next { item: job, overloaded }) = queue.pop(now)
        {
            if overloaded && C::is_new_work(&job.request) {
                drop(job.reply.send(Err(shed())));
            } else {
                bytes += C::weight(&job.request);
                jobs.push(job);
            }
        }
        jobs
    }

    /// A batch that fails is split until the fault is alone: by organization for a lock that timed out, and then
    /// by halves for a bad row.
    async fn settle(&mut self, jobs: Vec<Job<C>>) {
        let mut batches = vec![jobs];
        while let Some(mut jobs) = batches.pop() {
            let error = match self.write(&jobs).await {
                Ok(outcomes) => {
                    jobs.into_iter().zip(outcomes).for_each(|(job, outcome)| drop(job.reply.send(Ok(outcome))));
                    continue;
                }
                Err(error) => error,
            };
            let first_org = jobs[0].org_id;
            if jobs.iter().any(|job| job.org_id != first_org) && self.db.ping().await.is_ok() {
                let (first, others) = jobs.into_iter().partition(|job| job.org_id == first_org);
                batches.extend([others, first]);
            } else if jobs.len() > 1 && error.code != Code::Unavailable {
                let later = jobs.split_off(jobs.len() / 2);
                batches.extend([later, jobs]);
            } else {
                jobs.into_iter().for_each(|job| drop(job.reply.send(Err(error.clone()))));
            }
        }
    }

    async fn write(&mut self, jobs: &[Job<C>]) -> Result<Vec<C::Outcome>> {
        let requests: Vec<&C::Request> = jobs.iter().map(|job| &*job.request).collect();
        let txn = match self.begun.take() {
            Some(txn) => txn,
            None => self.db.begin().await?,
        };
        let outcomes = self.commit.write(&txn, &requests).await?;
        // After a failed statement, COMMIT alone would roll back and report success. SELECT reports the failure.
        txn.execute_unprepared("SELECT; COMMIT AND CHAIN").await?;
        self.begun = Some(txn);
        Ok(outcomes)
    }
}
