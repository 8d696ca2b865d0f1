//! Rate limits, and each organization's fair share of a busy server.

pub(crate) mod allowance;
pub(crate) mod blocking;
pub(crate) mod bounded_queue;
pub mod fair_queue;
pub(crate) mod keyed_semaphore;
mod shared;
pub(crate) mod slots;
mod window;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uuid::Uuid;

use self::allowance::Allowance;
pub(crate) use self::shared::SharedWindows;
pub use self::window::Window;
use super::error::Error;
use super::telemetry::metrics::METRICS;
use crate::base::cache::sync::Cache;

/// How long a request waits behind its own organization's others before it is shed.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(5);

pub(crate) fn shed() -> Error {
    METRICS.shed.inc();
    Error::unavailable("Portico is overloaded. Try again shortly.")
}

pub(crate) struct RateLimiter {
    period: Duration,
    shared: Option<SharedWindows>,
    windows: Cache<Uuid, Arc<Mutex<Window>>>,
}

impl RateLimiter {
    pub(crate) fn new(period: Duration, shared: Option<SharedWindows>) -> Self {
        // No size bound: evicting a live window would lift its limit.
        Self { period, shared, windows: Cache::builder().time_to_idle(period).build() }
    }

    /// A limit of 0 is none. On a refusal, gives the time until a request would be admitted.
    pub(crate) async fn admit(&self, who: Uuid, limit: u32) -> Result<Allowance, Duration> {
        if limit == 0 {
            return Ok(Allowance { limit, used: 0, reset: Duration::ZERO });
        }
        let shared = match &self.shared {
            Some(shared) => shared.admit(who, limit, self.period).await.transpose()?,
            None => None,
        };
        // This replica's window is always kept, so that it is not empty when it has to stand in.
        let own = self.windows.get_with(who, Arc::default).lock().admit(Instant::now(), limit, self.period);
        shared.map_or(own, Ok)
    }
}
