//! When a run's output is read and committed. Waking up for a token costs far more than the token does, and a commit is
//! quicker than the gap between two. So all of a replica's runs work on the same ticks, and share wake-ups and commits.

use std::pin::Pin;
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use reqwest::Response;
use tokio::time::{Instant, Sleep, sleep, sleep_until};

use super::output::Output;
use crate::base::outbound::muting::ResponseSocket;

/// With the time to read and commit, a stream is then at most 100 ms behind its model.
const TICK: Duration = Duration::from_millis(80);
/// Models' streams are read from the start of a tick, and this much later all that was read is committed together.
const TIME_TO_READ: Duration = Duration::from_millis(4);
/// Reading on ticks can find an answer's end up to a tick late, which only a longer answer can afford.
const READ_FREELY_FOR: Duration = Duration::from_millis(250);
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
pub(super) struct PacedReader {
    socket: Option<ResponseSocket>,
    first_text_at: Option<Instant>,
    /// When it stops waiting for more. It is only ever put off, because setting an earlier timer wakes another thread.
    end_of_reading: Pin<Box<Sleep>>,
    /// What it is reading had waited for a tick.
    is_catching_up: bool,
    /// A fast model may never leave it time to catch up, so what it has read by then is committed anyway.
    catch_up_by: Option<Instant>,
}

impl PacedReader {
    pub(super) fn of(response: &Response) -> Self {
        Self {
            socket: ResponseSocket::of(response),
            first_text_at: None,
            end_of_reading: Box::pin(sleep(Duration::ZERO)),
            is_catching_up: false,
            catch_up_by: None,
        }
    }

    pub(super) fn note_text(&mut self) {
        self.first_text_at.get_or_insert_with(Instant::now);
    }

    pub(super) async fn next<S: Stream + Unpin>(&mut self, events: &mut S, output: &Output) -> Option<S::Item> {
        if self.first_text_at.is_none_or(|at| at.elapsed() < READ_FREELY_FOR) {
            return events.next().await;
        }
        let now = Instant::now();
        if self.catch_up_by.take_if(|by| *by <= now).is_some() {
            output.caught_up();
        }
        self.read_until(now + QUIET);
        tokio::select! {
            biased;
            event = events.next() => return event,
            () = &mut self.end_of_reading => {}
        }
        // This leaves the stream a waker that does nothing, so the next token does not wake the run before its tick.
        if let Some(event) = events.next().now_or_never() {
            return event;
        }
        if std::mem::take(&mut self.is_catching_up) {
            output.caught_up();
        }
        self.next_after_tick(events).await
    }

    async fn next_after_tick<S: Stream + Unpin>(&mut self, events: &mut S) -> Option<S::Item> {
        let tick = next_after(*FIRST_TICK, TICK);
        self.read_until(tick + TIME_TO_READ);
        let muted = self.socket.as_mut().and_then(ResponseSocket::mute);
        sleep_until(tick).await;
        let has_unread_bytes = muted.is_some_and(|muted| muted.has_unread_bytes());
        let ready = events.next().now_or_never();
        self.is_catching_up = has_unread_bytes || ready.is_some();
        self.catch_up_by = self.is_catching_up.then_some(tick + TIME_TO_READ * 2);
        if !self.is_catching_up
            && let Some(socket) = &mut self.socket
        {
            socket.release();
        }
        match ready {
            Some(event) => event,
            // A model that has gone silent costs no more wake-ups.
            None => events.next().await,
        }
    }

    fn read_until(&mut self, end: Instant) {
        if end > self.end_of_reading.deadline() {
            self.end_of_reading.as_mut().reset(end);
        }
    }
}
