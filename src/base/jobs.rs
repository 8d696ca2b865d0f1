//! Background jobs. Each is a named loop of rounds, and a round that fails or panics is followed by the next.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::error::Result;
use super::telemetry::metrics::METRICS;

const SLOW_PERIOD: Duration = Duration::from_secs(5);
/// So that one long first round holds up no other job for longer.
const LONGEST_WAIT_TO_START: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct BackgroundJobs {
    stop: CancellationToken,
    /// Held for a slow job's first round. All at once, they would open every connection of a pool, which then stay open.
    starting: Arc<Mutex<()>>,
}

impl BackgroundJobs {
    /// Calls `round` with a clone of `state` at start-up, and again `period` after each call has ended.
    pub fn every<S, F>(&self, name: &'static str, period: Duration, state: S, round: impl Fn(S) -> F + Send + 'static)
    where
        S: Clone + Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.when_woken(name, Arc::default(), period, state, round);
    }

    /// A wake-up is only a hint. The period finds what other replicas have left to do.
    pub(crate) fn when_woken<S, F>(
        &self,
        name: &'static str,
        wake: Arc<Notify>,
        period: Duration,
        state: S,
        round: impl Fn(S) -> F + Send + 'static,
    ) where
        S: Clone + Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let job = Job { name, wake, period, round: Box::new(move || round(state.clone()).boxed()), last_error: None };
        // At this level no log filter drops it, so each line that a round writes names the job.
        let span = tracing::error_span!(parent: None, "job", job = name);
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(job.run(self.starting.clone()).instrument(span)));
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub(crate) async fn stopped(&self) {
        self.stop.cancelled().await;
    }
}

struct Job {
    name: &'static str,
    wake: Arc<Notify>,
    period: Duration,
    round: Box<dyn FnMut() -> BoxFuture<'static, Result<()>> + Send>,
    /// Some jobs run four times a second, so an error that repeats is logged once.
    last_error: Option<String>,
}

impl Job {
    async fn run(mut self, starting: Arc<Mutex<()>>) {
        let mut first_turn = None;
        if self.period >= SLOW_PERIOD {
            first_turn = tokio::time::timeout(LONGEST_WAIT_TO_START, starting.lock()).await.ok();
        }
        loop {
            let outcome = self.run_round().await;
            first_turn.take();
            METRICS.job_rounds.get_or_create(&[("name", self.name.into()), ("outcome", outcome.into())]).inc();
            tokio::time::timeout(self.period, self.wake.notified()).await.ok();
        }
    }

    async fn run_round(&mut self) -> &'static str {
        let round = &mut self.round;
        match AssertUnwindSafe(async move { round().await }).catch_unwind().await {
            Ok(Ok(())) => {
                self.note_success();
                "ok"
            }
            Ok(Err(error)) => {
                if self.last_error.as_ref() != Some(&error.message) {
                    tracing::warn!(%error, "a background job failed");
                    self.last_error = Some(error.message);
                }
                "error"
            }
            // The panic hook has written the message and its place.
            Err(_) => {
                tracing::error!("a background job panicked");
                "panic"
            }
        }
    }

    fn note_success(&mut self) {
        if self.last_error.take().is_some() {
            tracing::info!("a background job works again");
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        METRICS.job_last_success_seconds.get_or_create(&[("name", self.name.into())]).set(now.cast_signed());
    }
}
