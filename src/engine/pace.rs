//! When a run's output is committed. A commit is quicker than the gap between two tokens, so unpaced, each token would
//! be one. All of a replica's runs commit on the same ticks, and so share their commits.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::Instant;

/// With the commit's own time, a stream is then at most 100 ms behind its model.
const TICK: Duration = Duration::from_millis(80);
/// For a run that no stream on this replica follows. It is how often other replicas look, so their streams lose little,
/// and a cancel that they make misses little of what was used.
const TICKS_UNWATCHED: u32 = 3;

static FIRST_TICK: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(super) fn next_tick(is_streamed: bool) -> Instant {
    let period = if is_streamed { TICK } else { TICK * TICKS_UNWATCHED };
    let ticks = FIRST_TICK.elapsed().as_nanos() / period.as_nanos() + 1;
    *FIRST_TICK + Duration::from_nanos((ticks * period.as_nanos()) as u64)
}
