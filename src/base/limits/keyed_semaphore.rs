//! Keeps one tenant's flood from taking every database connection.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use moka::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{MAX_WAIT, shed};
use crate::base::error::{Error, Result};

/// Anyone can make up a login token. Forgetting a share only lets a few more of its requests in.
const MAX_SHARES: u64 = 50_000;

/// Each `Who`, such as an organization, has its own few turns.
#[derive(Clone)]
pub struct KeyedSemaphore<Who> {
    at_once: usize,
    shares: Cache<Who, Arc<Semaphore>>,
}

impl<Who: Hash + Eq + Send + Sync + 'static> KeyedSemaphore<Who> {
    pub fn new(at_once: usize) -> Self {
        Self {
            at_once,
            shares: Cache::builder().max_capacity(MAX_SHARES).time_to_idle(Duration::from_secs(60)).build(),
        }
    }

    pub async fn take(&self, who: Who) -> Result<OwnedSemaphorePermit> {
        tokio::time::timeout(MAX_WAIT, self.wait(who)).await.map_err(|_| shed())?
    }

    /// For work that has been accepted, and so is never shed.
    pub async fn wait(&self, who: Who) -> Result<OwnedSemaphorePermit> {
        let turns = self.shares.get_with(who, || Arc::new(Semaphore::new(self.at_once)));
        turns.acquire_owned().await.map_err(Error::internal)
    }
}
