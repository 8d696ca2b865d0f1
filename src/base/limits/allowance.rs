//! What is left of a caller's rate limit. The engine notes it, and the reply's headers tell it, at any door.

use std::cell::Cell;
use std::time::Duration;

pub(crate) const HEADERS: [&str; 3] = ["ratelimit-limit", "ratelimit-remaining", "ratelimit-reset"];

#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub limit: u32,
    /// The requests in the window, with this one.
    pub used: u32,
    /// The time until there is room for one more than now.
    pub reset: Duration,
}

tokio::task_local! {
    static NOTED: Cell<Option<Allowance>>;
}

impl Allowance {
    /// Outside a request, as when a run delegates, there is nobody to tell.
    pub fn note(self) {
        NOTED.try_with(|noted| noted.set(Some(self))).ok();
    }

    fn headers(self) -> impl Iterator<Item = (&'static str, u32)> {
        let reset_seconds = self.reset.as_secs_f64().ceil() as u32;
        HEADERS.into_iter().zip([self.limit, self.limit.saturating_sub(self.used), reset_seconds.max(1)])
    }
}

/// Answers a request. Gives the headers for its reply too, of which there are none if it has no limit.
pub(crate) async fn with_headers<T>(
    answering: impl Future<Output = T>,
) -> (T, impl Iterator<Item = (&'static str, u32)>) {
    let (answer, noted) = NOTED.scope(Cell::new(None), async { (answering.await, NOTED.with(Cell::get)) }).await;
    (answer, noted.into_iter().filter(|allowance| allowance.limit != 0).flat_map(Allowance::headers))
}
