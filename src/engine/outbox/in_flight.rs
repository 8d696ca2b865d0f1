//! Bounds a replica's attempts in flight, in number and in bytes, so that no receiver or tenant can crowd out another.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

/// What an attempt counts against: its caller at one URL, at one origin and anywhere; its organization; and [`ALL`].
pub(crate) type Shares = [Uuid; 5];

/// The share that every attempt counts against.
pub(crate) const ALL: Uuid = Uuid::nil();

const MIB: u64 = 1 << 20;
/// For each of the [`Shares`]. The attempt that fills one may take it past its bytes, so any payload can be sent.
const LIMITS: [Load; 5] = [
    Load { attempts: 8, bytes: 4 * MIB },
    Load { attempts: 32, bytes: 8 * MIB },
    Load { attempts: 128, bytes: 12 * MIB },
    Load { attempts: 256, bytes: 16 * MIB },
    Load { attempts: 1024, bytes: 64 * MIB },
];
/// No payload counts for more, so that one organization never fills [`ALL`].
const MAX_COUNTED_BYTES: u64 = 40 * MIB;

#[derive(Clone, Copy, Default)]
struct Load {
    attempts: usize,
    bytes: u64,
}

struct Share {
    load: Load,
    limit: Load,
}

impl Share {
    fn is_full(&self) -> bool {
        self.load.attempts >= self.limit.attempts || self.load.bytes >= self.limit.bytes
    }
}

#[derive(Clone, Default)]
pub(crate) struct InFlight(Arc<Mutex<HashMap<Uuid, Share>>>);

/// Counts one attempt against its shares, until it is dropped.
pub(crate) struct Permit {
    in_flight: InFlight,
    shares: Shares,
    bytes: u64,
}

impl InFlight {
    pub(super) fn full_shares(&self) -> Vec<Uuid> {
        self.0.lock().iter().filter(|(_, share)| share.is_full()).map(|(id, _)| *id).collect()
    }

    pub(crate) fn admit(&self, shares: Shares, bytes: u64) -> Option<Permit> {
        let mut all = self.0.lock();
        if shares.iter().any(|id| all.get(id).is_some_and(Share::is_full)) {
            return None;
        }
        let bytes = bytes.min(MAX_COUNTED_BYTES);
        for (id, limit) in shares.into_iter().zip(LIMITS) {
            let share = all.entry(id).or_insert(Share { load: Load::default(), limit });
            share.load.attempts += 1;
            share.load.bytes += bytes;
        }
        Some(Permit { in_flight: self.clone(), shares, bytes })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut all = self.in_flight.0.lock();
        for id in self.shares {
            let Some(share) = all.get_mut(&id) else { continue };
            share.load.attempts -= 1;
            share.load.bytes -= self.bytes;
            if share.load.attempts == 0 {
                all.remove(&id);
            }
        }
    }
}
