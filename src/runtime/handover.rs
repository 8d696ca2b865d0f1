//! Says when a run may move to another replica, as at shutdown. It may not until its runtime allows it.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// At shutdown, a run that could move gets this long to finish where it is.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum HandoverState {
    Forbidden,
    Allowed,
    Requested,
}

pub(crate) struct Handover<'a> {
    draining: &'a CancellationToken,
    state: watch::Sender<HandoverState>,
}

impl<'a> Handover<'a> {
    pub(crate) fn new(draining: &'a CancellationToken) -> Self {
        Self { draining, state: watch::Sender::new(HandoverState::Forbidden) }
    }

    /// Whatever the run does from here can be done again, from its last checkpoint.
    pub(crate) fn allow(&self) {
        self.state.send_replace(HandoverState::Allowed);
    }

    pub(crate) fn forbid(&self) {
        self.state.send_replace(HandoverState::Forbidden);
    }

    /// Call it before work that cannot be repeated. A replica that is shutting down might not see that work's end, so
    /// there this never returns, and another replica resumes the run.
    pub(super) async fn begin_unrepeatable(&self) {
        if self.draining.is_cancelled() {
            self.request().await;
        }
        self.forbid();
    }

    /// Asks for the run to move now. It never returns, since the engine drops the run.
    pub(crate) async fn request(&self) {
        self.state.send_replace(HandoverState::Requested);
        std::future::pending().await
    }

    /// Returns when the run should be dropped, and its task left for any replica to resume.
    pub(crate) async fn due(&self) {
        let reached =
            async |wanted: HandoverState| drop(self.state.subscribe().wait_for(|state| *state == wanted).await);
        let at_shutdown = async {
            self.draining.cancelled().await;
            tokio::time::sleep(TIME_TO_FINISH).await;
            reached(HandoverState::Allowed).await;
        };
        tokio::select! {
            () = reached(HandoverState::Requested) => {}
            () = at_shutdown => {}
        }
    }
}
