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
use super::error::{Error, Result};
use super::telemetry::metrics::METRICS;
use crate::base::cache::sync::Cache;

/// How long a request waits behind its own organization's others before it is shed.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(5);

pub(crate) fn shed() -> Error {
    METRICS.shed.inc();
    Error::unavailable("Portico is overloaded. Try again shortly.")
}

/// The windows in Redis, with this replica's own beside them. Whatever stands in for a Redis that is lost starts
/// empty, and for its first minute the replica's own window still holds what it has admitted.
pub(crate) struct RedisWindows {
    period: Duration,
    shared: SharedWindows,
    own: Cache<Uuid, Arc<Mutex<Window>>>,
}

impl RedisWindows {
    pub(crate) fn new(shared: SharedWindows, period: Duration) -> Self {
        // No size bound: evicting a live window would lift its limit.
        Self { period, shared, own: Cache::builder().time_to_idle(period).build() }
    }

    /// The inner error is a refusal, with the time until a request would be admitted.
    pub(crate) async fn admit(
        &self,
        window: Uuid,
        limit: u32,
        stand_in: impl Future<Output = Result<Result<Allowance, Duration>>>,
    ) -> Result<Result<Allowance, Duration>> {
        let admit_here = || self.own.get_with(window, Arc::default).lock().admit(Instant::now(), limit, self.period);
        Ok(match self.shared.admit(window, limit, self.period).await {
            Some(outcome) => outcome.inspect(|_| _ = admit_here()),
            None => stand_in.await?.and_then(|counted| {
                let own = admit_here()?;
                Ok(if own.used > counted.used { own } else { counted })
            }),
        })
    }
}
