//! A queue that serves organizations in turn, and each organization's items in order.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use uuid::Uuid;

use super::MAX_WAIT;

/// With more than this behind it, a late item is late because of its own organization's flood.
const FLOOD: usize = 256;
const MAX_PER_ORG: usize = 8192;

pub struct FairQueue<T> {
    rotation: VecDeque<Uuid>,
    waiting: HashMap<Uuid, VecDeque<(Instant, T)>>,
}

pub struct Next<T> {
    pub item: T,
    /// Its organization sends more than can be served, so it is better refused.
    pub overloaded: bool,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { rotation: VecDeque::new(), waiting: HashMap::new() }
    }
}

impl<T> FairQueue<T> {
    pub fn is_empty(&self) -> bool {
        self.rotation.is_empty()
    }

    pub fn push(&mut self, org_id: impl Into<Uuid>, since: Instant, item: T) {
        let org_id = org_id.into();
        let own = self.waiting.entry(org_id).or_default();
        if own.is_empty() {
            self.rotation.push_back(org_id);
        }
        own.push_back((since, item));
    }

    /// Takes out all of an organization's items, in order.
    pub fn remove(&mut self, org_id: impl Into<Uuid>) -> Vec<T> {
        let org_id = org_id.into();
        self.rotation.retain(|other| *other != org_id);
        self.waiting.remove(&org_id).into_iter().flatten().map(|(_, item)| item).collect()
    }

    pub fn pop(&mut self, now: Instant) -> Option<Next<T>> {
        let org_id = self.rotation.pop_front()?;
        let own = self.waiting.get_mut(&org_id)?;
        let (since, item) = own.pop_front()?;
        let overloaded = own.len() >= if now - since > MAX_WAIT { FLOOD } else { MAX_PER_ORG };
        if own.is_empty() {
            self.waiting.remove(&org_id);
        } else {
            self.rotation.push_back(org_id);
        }
        Some(Next { item, overloaded })
    }
}
