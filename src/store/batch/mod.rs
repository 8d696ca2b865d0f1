//! Lets concurrent calls share a commit, and so a flush to disk.
//!
//! A [`BatchWriter`] has a few lanes, each with one connection. [`lane`] chooses what goes into each batch, and
//! [`committer`] commits it.

mod committer;
mod lane;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use self::lane::Lane;
use super::Pools;
use super::transaction::Transaction;
use crate::base::error::{Error, Result};
use crate::base::limits::shed;
use crate::model::ids::OrgId;

/// An organization always uses the same lane, so lanes never wait for each other's locks.
const LANES: usize = 3;
const QUEUE_PER_LANE: usize = 16_384;

/// One kind of write, done for many requests in one transaction.
pub trait Commit: Send + Sync + 'static {
    type Request: Send + Sync;
    type Outcome: Send;

    /// Gives one outcome for each request, in order. It must be safe to repeat after a commit whose reply was lost.
    fn write(
        &self,
        txn: &Transaction,
        requests: &[&Self::Request],
    ) -> impl Future<Output = Result<Vec<Self::Outcome>>> + Send;

    /// False if a batch of such requests is written by one statement, which may then commit by itself.
    fn needs_block(_: &Self::Request) -> bool {
        true
    }

    /// Roughly how many bytes the request writes.
    fn weight(request: &Self::Request) -> usize;

    /// Whether others come at the same moment, and nobody waits for it. The lane then gives them time to arrive.
    fn is_paced(_: &Self::Request) -> bool {
        false
    }

    /// New work can be refused under overload. Work that has been accepted cannot.
    fn is_new_work(_: &Self::Request) -> bool {
        false
    }

    /// Whether it waits for a lock however long that takes. Any other request is refused after a few seconds.
    fn outlasts_locks(_: &Self::Request) -> bool {
        true
    }
}

/// A request that waits for its commit.
struct Pending<C: Commit> {
    org_id: OrgId,
    since: Instant,
    /// Weighing reads all of a request's text, so it is done once, and not on the lane.
    weight: usize,
    request: Arc<C::Request>,
    reply: oneshot::Sender<Result<C::Outcome>>,
}

impl<C: Commit> Pending<C> {
    fn answer(self, outcome: Result<C::Outcome>) {
        // Whoever submitted it may have stopped waiting.
        self.reply.send(outcome).ok();
    }
}

/// Each organization's requests, in the order of their arrival.
type PendingByOrg<C> = HashMap<OrgId, Vec<Pending<C>>>;

pub struct BatchWriter<C: Commit> {
    lanes: Vec<mpsc::Sender<Pending<C>>>,
    parked_orgs: Arc<Mutex<HashSet<OrgId>>>,
}

impl<C: Commit> BatchWriter<C> {
    pub fn start(pools: &Pools, commit: C) -> Self {
        let commit = Arc::new(commit);
        let parked_orgs = Arc::<Mutex<HashSet<OrgId>>>::default();
        let mut lanes = Vec::new();
        for _ in 0..LANES {
            let (sender, arrivals) = mpsc::channel(QUEUE_PER_LANE);
            tokio::spawn(Lane::new(pools, commit.clone(), parked_orgs.clone()).run(arrivals));
            lanes.push(sender);
        }
        Self { lanes, parked_orgs }
    }

    /// The organizations whose requests are waiting for a lock.
    pub fn parked_orgs(&self) -> Vec<OrgId> {
        self.parked_orgs.lock().iter().copied().collect()
    }

    /// Returns once the request is committed.
    pub async fn submit(&self, org_id: OrgId, request: Arc<C::Request>) -> Result<C::Outcome> {
        let (reply, outcome) = oneshot::channel();
        let pending = Pending { org_id, since: Instant::now(), weight: C::weight(&request), request, reply };
        // The first half of an id is a time, and the second is random.
        let (_, random_half) = Uuid::from(org_id).as_u64_pair();
        self.lanes[random_half as usize % LANES].try_send(pending).map_err(|_| shed())?;
        outcome.await.map_err(|_| Error::unavailable("Portico is shutting down."))?
    }
}
