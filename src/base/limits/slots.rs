//! Shares a few slots between organizations. Each can hold only some of them, so one with a backlog leaves the rest
//! free, and those that wait take turns.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

use super::keyed_semaphore::KeyedSemaphore;
use super::shed;
use crate::base::error::{OrInternal, Result};

#[derive(Clone)]
pub(crate) struct Slots {
    per_org: KeyedSemaphore<Uuid>,
    total: Arc<Semaphore>,
}

/// It is given back when it is dropped.
pub(crate) struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Slots {
    pub(crate) fn new(per_org: usize, total: usize) -> Self {
        Self { per_org: KeyedSemaphore::new(per_org), total: Arc::new(Semaphore::new(total)) }
    }

    /// For slots that a slow client can keep, where a total would let it shut others out.
    pub(crate) fn per_org(per_org: usize) -> Self {
        Self::new(per_org, Semaphore::MAX_PERMITS)
    }

    /// Waits for as long as it takes.
    pub(crate) async fn take(&self, org_id: impl Into<Uuid>) -> Result<Slot> {
        let own = self.per_org.wait(org_id.into()).await?;
        let shared = self.total.clone().acquire_owned().await.or_internal()?;
        Ok(Slot { _permits: [shared, own] })
    }

    /// For a request, which is shed once it has waited this long.
    pub(crate) async fn take_within(&self, org_id: impl Into<Uuid>, longest_wait: Duration) -> Result<Slot> {
        tokio::time::timeout(longest_wait, self.take(org_id)).await.map_err(|_| shed())?
    }
}
