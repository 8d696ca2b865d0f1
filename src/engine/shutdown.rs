//! Drains a replica before it stops, without failing its work.

use std::time::Duration;

use super::{Engine, leases, recovery};

const CHECK_EVERY: Duration = Duration::from_millis(250);
/// If Postgres is away for longer, the leases lapse instead.
const TIME_TO_HAND_OVER: Duration = Duration::from_secs(5);
const TIME_TO_STORE_COUNTS: Duration = Duration::from_secs(1);

impl Engine {
    /// Takes no more calls, and waits for each run to finish or to [hand itself over](crate::runtime::handover).
    /// What is left at `deadline` is stopped where it is.
    pub(crate) async fn shut_down(&self, deadline: impl Future<Output = ()>) {
        self.draining.cancel();
        self.runs.close();
        tracing::info!(runs = self.leases.task_ids().len(), "draining; a second signal stops at once");
        tokio::select! {
            biased;
            () = self.drained() => {}
            () = deadline => {
                tracing::warn!(runs = self.leases.task_ids().len(), "the drain was cut short");
                tokio::time::timeout(TIME_TO_HAND_OVER, leases::hand_over_all(self)).await.ok();
            }
        }
        tokio::time::timeout(TIME_TO_HAND_OVER, self.services.credentials.oauth.finish_renewals()).await.ok();
        tokio::time::timeout(TIME_TO_STORE_COUNTS, self.refusals.store()).await.ok();
        self.jobs.stop();
    }

    /// A coding agent that waits for an approval would be lost with this process. It is waited for as long as another
    /// replica is there to take the answer.
    async fn drained(&self) {
        loop {
            self.runs.wait().await;
            let any_paused = !self.services.local_processes().paused_tasks.is_empty();
            let must_wait = any_paused && recovery::any_replica_serves(self).await.unwrap_or(true);
            if !must_wait && self.runs.is_empty() {
                return;
            }
            tokio::time::sleep(CHECK_EVERY).await;
        }
    }
}
