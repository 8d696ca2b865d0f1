//! When a run's output is read and committed. Waking up for a token costs far more than the token does, and a commit is
//! quicker than the gap between two. So all of a replica's runs work on the same ticks, and share wake-ups and commits.

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use tokio::time::{Instant, sleep_until, timeout};

use super::output::Output;

/// With the time to read and commit, a stream is then at most 100 ms behind its model.
const TICK: Duration = Duration::from_millis(75);
/// For a run that no stream on this replica follows. It is about how often other replicas look, so their streams lose
/// little, and a cancel that they make misses little of what was used.
const TICKS_UNWATCHED: u32 = 3;
/// Reading on ticks can find an answer's end up to a tick late, which only a longer answer can afford.
const READ_FREELY_FOR: Duration = Duration::from_millis(500);
/// A stream that gives nothing for this long has been read up to date.
const QUIET: Duration = Duration::from_millis(1);

static FIRST_TICK: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) fn next_tick(is_streamed: bool) -> Instant {
    let period = if is_streamed { TICK } else { TICK * TICKS_UNWATCHED };
    let ticks = FIRST_TICK.elapsed().as_nanos() / period.as_nanos() + 1;
    *FIRST_TICK + Duration::from_nanos((ticks * period.as_nanos()) as u64)
}

/// Reads a model's stream as it comes until its answer is well under way, and from then on at each tick.
#[derive(Default)]
pub(super) struct PacedReader {
    first_text_at: Option<Instant>,
    /// What has been read since the last tick had waited for it.
    has_backlog: bool,
}

impl PacedReader {
    pub(super) fn note_text(&mut self) {
        self.first_text_at.get_or_insert_with(Instant::now);
    }

    pub(super) async fn next<S: Stream + Unpin>(&mut self, events: &mut S, output: &Output) -> Option<S::Item> {
        if self.first_text_at.is_none_or(|at| at.elapsed() < READ_FREELY_FOR) {
            return events.next().await;
        }
        if let Ok(event) = timeout(QUIET, events.next()).await {
            return event;
        }
        if std::mem::take(&mut self.has_backlog) {
            output.caught_up();
        }
        sleep_until(next_tick(true)).await;
        if let Some(event) = events.next().now_or_never() {
            self.has_backlog = true;
            return event;
        }
        // A model that has gone silent costs no more wake-ups.
        events.next().await
    }
}
