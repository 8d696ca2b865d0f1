//! A queue that sheds a request at once when it is full, and later if it has waited too long.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{MAX_WAIT, shed};
use crate::base::error::Result;

pub(crate) struct BoundedQueue {
    running: Arc<Semaphore>,
    waiting: Semaphore,
}

impl BoundedQueue {
    pub(crate) fn new(at_once: usize, max_waiting: usize) -> Self {
        Self { running: Arc::new(Semaphore::new(at_once)), waiting: Semaphore::new(max_waiting) }
    }

    pub(crate) async fn enter(&self) -> Result<OwnedSemaphorePermit> {
        let _queued = self.waiting.try_acquire().map_err(|_| shed())?;
        let permit = tokio::time::timeout(MAX_WAIT, self.running.clone().acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or_else(shed)
    }
}
