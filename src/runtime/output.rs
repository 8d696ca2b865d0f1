//! The channel on which a runtime gives the engine its answer, progress, usage and checkpoints.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::Ending;
use crate::base::json;
use crate::base::memory::{Held, RUN_COPIES};
use crate::base::outbound::HttpError;
use crate::model::failure::Failure;
use crate::model::provider_cost::PricedModel;
use crate::model::tariff::Usage;
use crate::protocol::{Artifact, Message, Part, weight_of_chunk};
use std::sync::Arc;

/// The prefix of a checkpoint whose turn another replica may take over.
pub(crate) const OFFERED: &str = "offered:";

/// How many tokens of output a hold covers.
#[derive(Clone, Copy)]
pub(crate) struct OutputCap {
    pub(crate) tokens: i64,
    pub(crate) lowered_by_task_cap: bool,
}

/// Each is sent by the method of [`Output`] that describes it.
pub(crate) enum Signal {
    Answer {
        parts: Vec<Part>,
        replace: bool,
    },
    KeepAnswer,
    CaughtUp,
    Artifact {
        artifact: Artifact,
        append: bool,
        last_chunk: bool,
    },
    QueueCheckpoint(String),
    Progress(Message),
    Hidden(Message),
    SetMetadata(&'static str, Value),
    Checkpoint {
        state: String,
        transcript_entry: Option<String>,
        committed: oneshot::Sender<()>,
    },
    /// From the engine: commit what has been emitted so far.
    Flush(oneshot::Sender<()>),
    Meter(Usage),
    MeterModel {
        charged: Usage,
        counted: Usage,
    },
    EndRequest {
        is_lost: bool,
    },
    SentNothing,
    Reserve {
        worst: Usage,
        model: Option<Arc<PricedModel>>,
        output_cap: oneshot::Sender<Result<OutputCap, Failure>>,
    },
    End(Result<Ending, Failure>),
}

impl Signal {
    /// About how many bytes it adds to the task.
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Answer { parts, .. } => weight_of_chunk(parts),
            Self::Artifact { artifact, .. } => artifact.weight(),
            Self::Progress(message) | Self::Hidden(message) => message.weight(),
            Self::End(Ok(Ending::InputRequired(pause))) => pause.message.weight(),
            _ => 0,
        }
    }
}

/// The queue is unbounded so that a commit never stalls a model's stream. What goes into it counts against the memory
/// budget, and a run that is over its share reads no more from its upstream.
pub(crate) struct Output {
    /// Boxed, since a channel makes room for 32 at once.
    signals: mpsc::UnboundedSender<Box<Signal>>,
    /// The requests that may have reached the turn's model or agent.
    requests: AtomicU32,
}

impl Output {
    pub(crate) fn channel() -> (Self, mpsc::UnboundedReceiver<Box<Signal>>) {
        let (sender, signals) = mpsc::unbounded_channel();
        (Self { signals: sender, requests: AtomicU32::new(0) }, signals)
    }

    /// For the engine's own signals.
    pub(crate) fn sender(&self) -> mpsc::UnboundedSender<Box<Signal>> {
        self.signals.clone()
    }

    /// Adds to the answer. A run's first parts replace whatever an earlier run wrote.
    pub(crate) fn answer(&self, parts: Vec<Part>) {
        self.send(Signal::Answer { parts, replace: false });
    }

    pub(super) fn replace_answer(&self, parts: Vec<Part>) {
        self.send(Signal::Answer { parts, replace: true });
    }

    /// Carries on from the stored answer, in place of replacing it.
    pub(super) fn keep_answer(&self) {
        self.send(Signal::KeepAnswer);
    }

    /// What has been emitted had already waited for a tick, so a stream must not wait for another.
    pub(super) fn caught_up(&self) {
        self.send(Signal::CaughtUp);
    }

    /// A whole artifact, apart from the answer.
    pub(crate) fn artifact(&self, artifact: Artifact) {
        self.artifact_chunk(artifact, false, true);
    }

    pub(super) fn artifact_chunk(&self, artifact: Artifact, append: bool, last_chunk: bool) {
        self.send(Signal::Artifact { artifact, append, last_chunk });
    }

    /// A checkpoint that the run need not wait for. It is committed no later than what follows it.
    pub(super) fn queue_checkpoint(&self, state: &impl Serialize) {
        self.send(Signal::QueueCheckpoint(json::text(state)));
    }

    /// A `working` status message. It stays in the task's history.
    pub(crate) fn progress(&self, message: Message) {
        self.send(Signal::Progress(message));
    }

    /// A tool call or its result. If the caller is not shown those, only the organization's record gets it.
    pub(super) fn tool_step(&self, message: Message, is_shown: bool) {
        self.send(if is_shown { Signal::Progress(message) } else { Signal::Hidden(message) });
    }

    /// Sets a key of the task's metadata as the turn ends.
    pub(super) fn set_metadata(&self, key: &'static str, value: Value) {
        self.send(Signal::SetMetadata(key, value));
    }

    /// Ends a step, and returns once that is committed with everything emitted before it. The step's usage is then
    /// owed, and a recovered run starts from `state`. It never returns to a run that has lost its lease.
    pub(crate) async fn checkpoint(&self, state: &impl Serialize) {
        self.checkpoint_adding(json::text(state), None).await;
    }

    /// As [`Self::checkpoint`], and adds to the task's transcript in the same commit. Where the state is replaced, a later
    /// run gets every entry of that.
    pub(super) async fn checkpoint_adding(&self, state: String, transcript_entry: Option<String>) {
        self.ask(|committed| Signal::Checkpoint { state, transcript_entry, committed }).await;
    }

    /// Lets a replica that holds the turn's process take the turn, from `state`. It returns only if none has done so
    /// within `wait`, and then none can.
    pub(super) async fn offer_turn(&self, state: &impl Serialize, wait: Duration) {
        self.checkpoint_adding(format!("{OFFERED}{}", json::text(state)), None).await;
        tokio::time::sleep(wait).await;
        self.checkpoint(state).await;
    }

    /// What the current step has used so far. It is charged if the turn ends here, and forgotten after a crash.
    pub(crate) fn meter(&self, usage: Usage) {
        self.send(Signal::Meter(usage));
    }

    /// The same for the request that was last reserved. `counted` is what its provider bills for, which can be more than
    /// was held and so more than is `charged`.
    pub(super) fn meter_model(&self, charged: Usage, counted: Usage) {
        self.send(Signal::MeterModel { charged, counted });
    }

    /// That request is over. It is lost if the model may have done work that its provider never counted to us.
    pub(super) fn end_request(&self, is_lost: bool) {
        self.send(Signal::EndRequest { is_lost });
    }

    /// Holds funds for tool calls, or for one request to a model.
    pub(crate) async fn reserve(&self, worst: Usage, model: Option<Arc<PricedModel>>) -> Result<OutputCap, Failure> {
        self.ask(|output_cap| Signal::Reserve { worst, model, output_cap }).await
    }

    /// Call it just before a request goes to the turn's model or agent. A turn that fails without one pays no run fee.
    pub(super) fn note_request(&self) {
        self.requests.fetch_add(1, Ordering::Relaxed);
    }

    /// The request that was last noted has failed. It does not count if it never left.
    pub(super) fn note_request_failed(&self, error: &HttpError) {
        if matches!(error, HttpError::AddressRefused | HttpError::Unreachable | HttpError::NoCredentials(_)) {
            self.requests.fetch_sub(1, Ordering::Relaxed);
        }
    }

    pub(crate) fn end(self, ending: Result<Ending, Failure>) {
        if ending.is_err() && self.requests.load(Ordering::Relaxed) == 0 {
            self.send(Signal::SentNothing);
        }
        self.send(Signal::End(ending));
    }

    fn send(&self, signal: Signal) {
        let mut held = Held::default();
        held.add(signal.weight() * RUN_COPIES);
        held.keep();
        // The engine stops listening only as it drops the run.
        self.signals.send(Box::new(signal)).ok();
    }

    async fn ask<T>(&self, signal: impl FnOnce(oneshot::Sender<T>) -> Signal) -> T {
        let (reply, answer) = oneshot::channel();
        self.send(signal(reply));
        match answer.await {
            Ok(answer) => answer,
            Err(_) => std::future::pending().await,
        }
    }
}
