//! A semaphore for each key, so that one tenant's flood cannot take everything, such as every database connection.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{MAX_WAIT, shed};
use crate::base::error::{OrInternal, Result};

#[derive(Clone)]
pub(crate) struct KeyedSemaphore<Key> {
    permits_per_key: usize,
    /// A key's semaphore lives only while a permit is held or awaited, so made-up keys do not pile up.
    semaphores: Arc<Mutex<HashMap<Key, Weak<Semaphore>>>>,
}

impl<Key: Hash + Eq> KeyedSemaphore<Key> {
    pub(crate) fn new(permits_per_key: usize) -> Self {
        Self { permits_per_key, semaphores: Arc::default() }
    }

    /// For a request, which is shed once it has waited [`MAX_WAIT`].
    pub(crate) async fn take(&self, key: Key) -> Result<OwnedSemaphorePermit> {
        tokio::time::timeout(MAX_WAIT, self.wait(key)).await.map_err(|_| shed())?
    }

    /// For work that has been accepted, and so is never shed.
    pub(crate) async fn wait(&self, key: Key) -> Result<OwnedSemaphorePermit> {
        self.semaphore_of(key).acquire_owned().await.or_internal()
    }

    fn semaphore_of(&self, key: Key) -> Arc<Semaphore> {
        let mut semaphores = self.semaphores.lock();
        if let Some(semaphore) = semaphores.get(&key).and_then(Weak::upgrade) {
            return semaphore;
        }
        // Sweeping only a full map, and leaving it half empty, keeps the cost for each key constant.
        if semaphores.len() == semaphores.capacity() {
            semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
            let live = semaphores.len();
            semaphores.reserve(live);
        }
        let semaphore = Arc::new(Semaphore::new(self.permits_per_key));
        semaphores.insert(key, Arc::downgrade(&semaphore));
        semaphore
    }
}
