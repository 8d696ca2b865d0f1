//! Chooses what goes into each batch. A lane takes what queued up while the last commit was in flight, from each
//! organization in turn. It waits to fill a batch only for requests that are paced.
//!
//! Nothing that one organization does may hold the lane up. So one that is locked, or whose next request is large,
//! commits aside, on another connection. Its later requests wait behind that commit, in order, and rejoin the lane
//! after it. While it is aside because of a lock, it is "parked".

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::committer::Committer;
use super::{Commit, Pending, PendingByOrg};
use crate::base::error::Error;
use crate::base::limits::fair_queue::{FairQueue, Next};
use crate::base::limits::{MAX_WAIT, shed};
use crate::model::ids::OrgId;
use crate::store::{Db, Pools};

const MAX_BATCH_REQUESTS: usize = 256;
const MAX_BATCH_BYTES: usize = 8 << 20;
/// A request that writes more than this is committed aside.
const LARGE_REQUEST_BYTES: usize = 1 << 20;
const WAIT_FOR_PACED: Duration = Duration::from_millis(1);

pub(crate) struct Lane<C: Commit> {
    committer: Committer<C>,
    queue: FairQueue<Pending<C>>,
    aside_pool: Db,
    /// At most one for each organization. It gives back the requests that met a lock.
    aside_commits: JoinSet<(OrgId, Vec<Pending<C>>)>,
    /// The requests that wait behind each of those commits.
    behind_aside: PendingByOrg<C>,
    parked_orgs: Arc<Mutex<HashSet<OrgId>>>,
}

impl<C: Commit> Lane<C> {
    pub(crate) fn new(pools: &Pools, commit: Arc<C>, parked_orgs: Arc<Mutex<HashSet<OrgId>>>) -> Self {
        Self {
            committer: Committer::new(pools.lane(), pools.health.clone(), commit),
            queue: FairQueue::default(),
            aside_pool: pools.aside.clone(),
            aside_commits: JoinSet::new(),
            behind_aside: HashMap::new(),
            parked_orgs,
        }
    }

    /// Ends when the writer is dropped.
    pub(crate) async fn run(mut self, mut arrivals: mpsc::Receiver<Pending<C>>) {
        loop {
            while self.queue.is_empty() {
                let time_to_release = self.committer.time_to_release();
                tokio::select! {
                    arrival = arrivals.recv() => match arrival {
                        Some(pending) => {
                            if C::is_paced(&pending.request) {
                                tokio::time::sleep(WAIT_FOR_PACED).await;
                            }
                            self.enqueue(pending);
                        }
                        None => return,
                    },
                    Some(Ok((org_id, blocked))) = self.aside_commits.join_next() => self.after_aside(org_id, blocked),
                    () = tokio::time::sleep(time_to_release.unwrap_or_default()), if time_to_release.is_some() => {
                        self.committer.release().await;
                    }
                }
            }
            // Calls that were just answered submit again at once. They go first, and fill the batch.
            tokio::task::yield_now().await;
            while let Some(Ok((org_id, blocked))) = self.aside_commits.try_join_next() {
                self.after_aside(org_id, blocked);
            }
            while let Ok(pending) = arrivals.try_recv() {
                self.enqueue(pending);
            }
            self.commit_next_batch().await;
        }
    }

    fn enqueue(&mut self, pending: Pending<C>) {
        match self.behind_aside.get_mut(&pending.org_id) {
            Some(behind) => behind.push(pending),
            None => self.queue.push(pending.org_id, pending.since, pending),
        }
    }

    async fn commit_next_batch(&mut self) {
        let (batch, mut large) = self.next_batch();
        for (org_id, mut blocked) in self.committer.commit(batch).await {
            blocked.extend(large.remove(&org_id).unwrap_or_default());
            blocked.extend(self.queue.remove(org_id));
            self.park(org_id, blocked);
        }
        for (org_id, requests) in large {
            self.commit_aside(org_id, requests);
        }
    }

    /// Also takes out each large request that it meets, with its organization's later ones.
    fn next_batch(&mut self) -> (Vec<Pending<C>>, PendingByOrg<C>) {
        let mut batch = Batch::new();
        let mut large = HashMap::new();
        let now = Instant::now();
        while batch.has_room()
            && let Some(Next { item: pending, overloaded }) = self.queue.pop(now)
        {
            if overloaded && C::is_new_work(&pending.request) {
                pending.answer(Err(shed()));
            } else if pending.weight > LARGE_REQUEST_BYTES {
                let org_id = pending.org_id;
                let mut requests = vec![pending];
                requests.extend(self.queue.remove(org_id));
                large.insert(org_id, requests);
            } else {
                batch.add(pending);
            }
        }
        (batch.requests, large)
    }

    /// Refuses the requests that have waited too long for their organization's lock, and tries the others again.
    fn park(&mut self, org_id: OrgId, blocked: Vec<Pending<C>>) {
        let mut waiting = Vec::new();
        for pending in blocked {
            if pending.since.elapsed() > MAX_WAIT && !C::outlasts_locks(&pending.request) {
                pending.answer(Err(Error::lock_timeout()));
            } else {
                waiting.push(pending);
            }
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

    /// Starts one batch of the requests on another connection, and keeps the rest behind it.
    fn commit_aside(&mut self, org_id: OrgId, requests: Vec<Pending<C>>) {
        let mut batch = Batch::new();
        let mut behind = Vec::new();
        for pending in requests {
            if batch.has_room() { batch.add(pending) } else { behind.push(pending) }
        }
        self.behind_aside.insert(org_id, behind);
        let mut committer = self.committer.on_pool(self.aside_pool.clone());
        self.aside_commits.spawn(async move {
            let mut blocked = committer.commit(batch.requests).await;
            committer.release().await;
            (org_id, blocked.remove(&org_id).unwrap_or_default())
        });
    }

    fn after_aside(&mut self, org_id: OrgId, mut blocked: Vec<Pending<C>>) {
        let behind = self.behind_aside.remove(&org_id).unwrap_or_default();
        if blocked.is_empty() {
            self.parked_orgs.lock().remove(&org_id);
            for pending in behind {
                self.enqueue(pending);
            }
        } else {
            blocked.extend(behind);
            self.park(org_id, blocked);
        }
    }
}

struct Batch<C: Commit> {
    requests: Vec<Pending<C>>,
    bytes: usize,
}

impl<C: Commit> Batch<C> {
    fn new() -> Self {
        Self { requests: Vec::new(), bytes: 0 }
    }

    fn has_room(&self) -> bool {
        self.requests.len() < MAX_BATCH_REQUESTS && self.bytes < MAX_BATCH_BYTES
    }

    fn add(&mut self, pending: Pending<C>) {
        self.bytes += pending.weight;
        self.requests.push(pending);
    }
}
