//! The bytes that requests and runs may hold, and each organization's share of them.

use std::collections::HashMap;

use parking_lot::Mutex;
use uuid::Uuid;

use crate::base::telemetry::metrics::METRICS;

/// An organization, or the platform admin. `None` is everybody else together.
pub(super) type Owner = Option<Uuid>;

/// Work that holds no more than this is an ordinary call.
pub(super) const SMALL_BYTES: usize = 256 << 10;

/// An organization may always hold this much in ordinary calls, however little the others have left.
const FLOOR_BYTES: usize = 1 << 20;

pub struct Budget {
    limit: usize,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    total: usize,
    by_owner: HashMap<Owner, usize>,
    overdrawn: bool,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, usage: Mutex::default() }
    }

    /// Takes `most` bytes, or as many as the owner's share has room for if that is at least `least`.
    ///
    /// An owner may hold a multiple of what stays free. Alone it gets most of the budget, and each one that comes after it
    /// gets most of the rest. Small work may go further, so an owner's large calls do not shut out its ordinary ones.
    pub fn take(&self, owner: Owner, is_small: bool, least: usize, most: usize) -> usize {
        let (held_parts, free_parts) = match (owner, is_small) {
            (None, _) => (1, 7),
            (Some(_), false) => (3, 1),
            (Some(_), true) => (7, 1),
        };
        let mut usage = self.usage.lock();
        let held = usage.by_owner.get(&owner).copied().unwrap_or(0);
        let mut share = self.limit.saturating_sub(usage.total - held) / (held_parts + free_parts) * held_parts;
        if owner.is_some() && is_small {
            share = share.max(FLOOR_BYTES);
        }
        let taken = share.saturating_sub(held).min(most);
        if taken < least || taken == 0 {
            return 0;
        }
        usage.total += taken;
        usage.by_owner.insert(owner, held + taken);
        METRICS.memory_held_bytes.set(usage.total as i64);
        taken
    }

    pub(crate) fn give_back(&self, owner: Owner, bytes: usize) {
        let mut usage = self.usage.lock();
        usage.total -= bytes;
        match usage.by_owner.get_mut(&owner) {
            Some(held) if *held > bytes => *held -= bytes,
            _ => drop(usage.by_owner.remove(&owner)),
        }
        METRICS.memory_held_bytes.set(usage.total as i64);
    }

    /// Whether the owner holds so much that a new request of its own should be refused before it goes past its share.
    pub(super) fn is_heavy(&self, owner: Owner) -> bool {
        self.usage.lock().by_owner.get(&owner).is_some_and(|held| *held > self.limit / 2)
    }

    /// One piece of work at a time may go past its share. So work that is larger than any share can finish, and so can
    /// runs that would each wait for another's memory. Gives false if another has the overdraft.
    pub(super) fn begin_overdraft(&self) -> bool {
        !std::mem::replace(&mut self.usage.lock().overdrawn, true)
    }

    pub(super) fn end_overdraft(&self) {
        self.usage.lock().overdrawn = false;
    }
}
