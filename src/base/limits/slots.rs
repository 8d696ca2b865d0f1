//! Shares a few slots between organizations. Each can hold only some of them, so one with a backlog leaves the rest
//! free, and those that wait take turns.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

use super::shed;
use crate::base::error::{Error, Result};

#[derive(Clone)]
pub struct Slots {
    per_org: usize,
    /// An organization's semaphore lives for as long as it holds or awaits a slot.
    orgs: Arc<Mutex<HashMap<Uuid, Weak<Semaphore>>>>,
    total: Arc<Semaphore>,
}

/// It is given back when it is dropped.
pub struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Slots {
    pub fn new(per_org: usize, total: usize) -> Self {
        Self { per_org, orgs: Arc::default(), total: Arc::new(Semaphore::new(total)) }
    }

    /// For slots that a slow client can keep, where a total would let it shut others out.
    pub fn per_org(per_org: usize) -> Self {
        Self::new(per_org, Semaphore::MAX_PERMITS)
    }

    /// Waits for as long as it takes.
    pub async fn take(&self, org_id: impl Into<Uuid>) -> Result<Slot> {
        let own = self.semaphore_of(org_id.into()).acquire_owned().await.map_err(Error::internal)?;
        let shared = self.total.clone().acquire_owned().await.map_err(Error::internal)?;
        Ok(Slot { _permits: [shared, own] })
    }

    /// For a request, which is shed once it has waited this long.
    pub async fn take_within(&self, org_id: impl Into<Uuid>, longest_wait: Duration) -> Result<Slot> {
        tokio::time::timeout(longest_wait, self.take(org_id)).await.map_err(|_| shed())?
    }

    fn semaphore_of(&self, org_id: Uuid) -> Arc<Semaphore> {
        let mut orgs = self.orgs.lock();
        if let Some(semaphore) = orgs.get(&org_id).and_then(Weak::upgrade) {
            return semaphore;
        }
        orgs.retain(|_, semaphore| semaphore.strong_count() > 0);
        let semaphore = Arc::new(Semaphore::new(self.per_org));
        orgs.insert(org_id, Arc::downgrade(&semaphore));
        semaphore
    }
}
