//! When a run's output is read and committed. Waking up for a token costs far more than the token does, and a commit is
//! quicker than the gap between two. So all of a replica's runs work on the same ticks, and share wake-ups and commits.

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::output::Output;

/// With the time to read and commit, a stream is then at most 100 ms behind its model.
const TICK: Duration = Duration::from_millis(80);
/// Models' streams are read from the start of a tick, and this much later all that was read is committed together.
const TIME_TO_READ: Duration = Duration::from_millis(4);
/// Reading on ticks can find an answer's end up to a tick late, which only a longer answer can afford.
const READ_FREELY_FOR: Duration = Duration::from_millis(500);
/// A stream that gives nothing for this long has been read up to date.
const QUIET: Duration = Duration::from_millis(1);

static FIRST_TICK: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) fn next_commit(every_ticks: u32) -> Instant {
    next_after(*FIRST_TICK + TIME_TO_READ, TICK * every_ticks)
}

/// When to commit what was read on this tick and is `due` then or later. A reader that was late has missed the others.
pub(crate) fn commit_of_this_tick(due: Instant) -> Instant {
    let now = Instant::now();
    if due > now + TIME_TO_READ { now } else { due }
}

/// The next of the times that are whole periods after `first`.
fn next_after(first: Instant, period: Duration) -> Instant {
    let periods = first.elapsed().as_nanos() / period.as_nanos() + 1;
    first + Duration::from_nanos((periods * period.as_nanos()) as u64)
}

/// Reads a model's stream as it comes until its answer is well under way, and from then on at each tick.
#[derive(Default)]
pub(super) struct PacedReader {
    first_text_at: Option<Instant>,
    /// Set while it reads what had waited for a tick: when that tick's commit is.
    reads_until: Option<Instant>,
}

impl PacedReader {
    pub(super) fn note_text(&mut self) {
        self.first_text_at.get_or_insert_with(Instant::now);
    }

    pub(super) async fn next<S: Stream + Unpin>(&mut self, events: &mut S, output: &Output) -> Option<S::Item> {
        if self.first_text_at.is_none_or(|at| at.elapsed() < READ_FREELY_FOR) {
            return events.next().await;
        }
        let quiet_at = Instant::now() + QUIET;
        if let Ok(event) = timeout_at(self.reads_until.map_or(quiet_at, |end| end.max(quiet_at)), events.next()).await {
            return event;
        }
        // This leaves the stream a waker that does nothing, so the next token does not wake the run before its tick.
        if let Some(event) = events.next().now_or_never() {
            return event;
        }
        if self.reads_until.take().is_some() {
            output.caught_up();
        }
        let tick = next_after(*FIRST_TICK, TICK);
        sleep_until(tick).await;
        if let Some(event) = events.next().now_or_never() {
            self.reads_until = Some(tick + TIME_TO_READ);
            return event;
        }
        // A model that has gone silent costs no more wake-ups.
        events.next().await
    }
}
