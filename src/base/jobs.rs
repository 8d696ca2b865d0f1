//! Background loops. A round's errors are logged where they arise, and the next round tries again.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::error::Result;

#[derive(Clone, Default)]
pub struct BackgroundJobs(CancellationToken);

impl BackgroundJobs {
    pub fn every<S, F>(&self, period: Duration, subject: S, round: impl Fn(S) -> F + Send + 'static)
    where
        S: Clone + Send + 'static,
        F: Future<Output = Result<()>> + Send,
    {
        self.when_woken(Arc::default(), period, subject, round);
    }

    /// A wake-up is only a hint. The period finds what other replicas have left to do.
    pub fn when_woken<S, F>(
        &self,
        wake: Arc<Notify>,
        period: Duration,
        subject: S,
        round: impl Fn(S) -> F + Send + 'static,
    ) where
        S: Clone + Send + 'static,
        F: Future<Output = Result<()>> + Send,
    {
        tokio::spawn(self.0.clone().run_until_cancelled_owned(async move {
            loop {
                round(subject.clone()).await.ok();
                tokio::time::timeout(period, wake.notified()).await.ok();
            }
        }));
    }

    pub fn stop(&self) {
        self.0.cancel();
    }

    pub async fn stopped(&self) {
        self.0.cancelled().await;
    }
}
