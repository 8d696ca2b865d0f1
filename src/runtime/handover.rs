//! When a run can move to another replica without losing anything. It cannot until its runtime says so.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// At shutdown, a run that could move gets this long to finish where it is.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Forbidden,
    Allowed,
    Requested,
}

pub struct Handover<'a> {
    draining: &'a CancellationToken,
    stage: watch::Sender<Stage>,
}

impl<'a> Handover<'a> {
    pub fn new(draining: &'a CancellationToken) -> Self {
        Self { draining, stage: watch::Sender::new(Stage::Forbidden) }
    }

    /// Whatever the run does from here can be done again, from its last checkpoint.
    pub fn allow(&self) {
        self.stage.send_replace(Stage::Allowed);
    }

    pub fn forbid(&self) {
        self.stage.send_replace(Stage::Forbidden);
    }

    /// Comes before work that cannot be repeated. A replica that is shutting down might not see its end, so there
    /// this never returns, and the run moves on.
    pub async fn begin_unrepeatable(&self) {
        if self.draining.is_cancelled() {
            self.request().await;
        }
        self.forbid();
    }

    /// It never returns, since the run is dropped.
    pub async fn request(&self) {
        self.stage.send_replace(Stage::Requested);
        std::future::pending().await
    }

    /// Returns when the run should be dropped, and its task left for any replica to resume.
    pub async fn due(&self) {
        let reached = async |wanted: Stage| drop(self.stage.subscribe().wait_for(|stage| *stage == wanted).await);
        let at_shutdown = async {
            self.draining.cancelled().await;
            tokio::time::sleep(TIME_TO_FINISH).await;
            reached(Stage::Allowed).await;
        };
        tokio::select! {
            () = reached(Stage::Requested) => {}
            () = at_shutdown => {}
        }
    }
}
