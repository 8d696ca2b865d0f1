//! Turns what a runtime emits into commits. The first of its output, checkpoints and the ending go at once, and
//! the rest is [paced](pace).

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::Engine;
use super::hub::Audience;
use super::record::{Hold, Origin, OwnerWait, TaskUpdate};
use super::runner::StoredTurn;
use super::send::parts_digest;
use super::turn_config::{Meter, TurnConfig};
use crate::base::error::Result;
use crate::base::json::{RawJson, RawObject};
use crate::base::telemetry::traces;
use crate::model::caps::{Costs, WantedHold};
use crate::model::event::{self, Event, Logged, REPLIED_KEY, RESPONSE};
use crate::model::failure::{Failure, Reason};
use crate::model::ids::OrgId;
use crate::model::provider_cost::PricedModel;
use crate::model::snapshot::{Snapshot, append_parts};
use crate::model::state::State;
use crate::model::tariff::Usage;
use crate::protocol::{Message, Part, Role};
use crate::runtime::output::{OutputCap, Signal};
use crate::runtime::pause::{self, Pause};
use crate::runtime::{Ending, pace};
use crate::store::retry_in_outage;

/// Of all of a task's turns. Whoever reads or resumes the task loads this much.
const MAX_LOG_BYTES: usize = 64 << 20;
/// How long a queued checkpoint, or the first usage of a step, waits for more to commit with it.
const CHECKPOINT_LAG: Duration = Duration::from_millis(10);
/// More than this is not kept for the next tick, so that one run cannot make a shared commit slow.
const MAX_PACED_BYTES: usize = 64 << 10;

/// The run cannot go on here. If its task is still open, the lease lapses and it is recovered.
pub(crate) struct RunStopped;

pub(crate) struct Journal<'a> {
    engine: &'a Engine,
    org_id: OrgId,
    epoch: i32,
    config: &'a TurnConfig,
    held: Hold,
    /// Where the latest request went.
    model: Option<Arc<PricedModel>>,
    meter: Meter,
    stored_meter: Meter,
    /// When to commit what is pending, even if no more comes.
    due: Option<Instant>,
    /// A checkpoint that the runtime does not wait for, and when it is due. Events are held back until then, so that a
    /// quick remote task takes one commit.
    queued_checkpoint: Option<(String, Instant)>,
    transcript_len: i32,
    snapshot: Snapshot,
    /// The events for the next commit.
    pending: Vec<Event>,
    pending_bytes: usize,
    /// For the task's metadata, when the turn ends.
    task_metadata: RawObject,
    /// Whether this run has written any of the answer.
    has_begun_answer: bool,
    /// Whether this run has committed any event, and any of the answer's content.
    has_committed_event: bool,
    has_committed_content: bool,
    first_text_at: Option<DateTime<Utc>>,
}

/// What a commit carries beside events.
#[derive(Default)]
struct CommitOptions {
    hold: Option<WantedHold>,
    checkpoint: Option<String>,
    transcript_entry: Option<String>,
    owner_wait: Option<OwnerWait>,
}

impl<'a> Journal<'a> {
    pub(crate) fn new(
        engine: &'a Engine,
        org_id: OrgId,
        turn: &'a StoredTurn,
        snapshot: Snapshot,
        transcript_len: usize,
    ) -> Self {
        let held = Costs { charge_micros: turn.held_micros, provider_micros: turn.provider_held_micros };
        let mut meter = turn.meter.clone();
        meter.provider.lose_request(held.provider_micros);
        Self {
            engine,
            org_id,
            epoch: turn.epoch,
            config: &turn.config,
            held: held.into(),
            model: None,
            meter,
            stored_meter: turn.meter.clone(),
            due: None,
            transcript_len: transcript_len as i32,
            queued_checkpoint: None,
            snapshot,
            pending: Vec::new(),
            pending_bytes: 0,
            task_metadata: RawObject::default(),
            has_begun_answer: false,
            has_committed_event: false,
            has_committed_content: false,
            first_text_at: None,
        }
    }

    pub(super) async fn announce_start(&mut self) -> Result<(), RunStopped> {
        self.pending.push(Event::status(State::Working, None));
        self.commit(CommitOptions::default()).await.map(drop)
    }

    /// Commits what the runtime signals. Returns when the turn's end is committed. Taken by value, the journal would be
    /// in each open run's future three times.
    pub(crate) async fn run(&mut self, mut signals: UnboundedReceiver<Box<Signal>>) -> Result<(), RunStopped> {
        // One timer for the whole run, which is set again only when the time changes, and not for each token.
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let due = self.next_commit_due();
            if let Some(due) = due
                && due != timer.deadline()
            {
                timer.as_mut().reset(due);
            }
            let signal = tokio::select! {
                biased;
                signal = signals.recv() => *signal.ok_or(RunStopped)?,
                () = &mut timer, if due.is_some() => {
                    self.commit(CommitOptions::default()).await?.ok();
                    continue;
                }
            };
            let weight = signal.weight();
            self.pending_bytes += weight;
            if weight > 0 && self.snapshot.log_bytes + self.pending_bytes > MAX_LOG_BYTES {
                let message =
                    format!("The task's messages and artifacts passed the limit of {} MiB.", MAX_LOG_BYTES >> 20);
                return self.finish(Err(Failure::new(Reason::TaskTooLarge, message))).await;
            }
            match signal {
                Signal::Answer { parts, replace } => {
                    if replace {
                        self.pending.retain(|event| !event.is_answer());
                        self.has_begun_answer = false;
                    }
                    self.add_to_answer(parts, false);
                }
                Signal::CaughtUp => {
                    if self.due.is_some() && self.audience() == Audience::Stream {
                        self.due = Some(Instant::now());
                    }
                }
                Signal::KeepAnswer => self.has_begun_answer = !self.snapshot.answer().is_empty(),
                Signal::Artifact { artifact, append, last_chunk } => {
                    self.pending.push(Event::Artifact { artifact, append, last_chunk })
                }
                Signal::QueueCheckpoint(state) => {
                    self.queued_checkpoint = Some((state, Instant::now() + CHECKPOINT_LAG))
                }
                Signal::Progress(message) => self.pending.push(Event::status(State::Working, Some(message))),
                Signal::Hidden(message) => self.pending.push(Event::Hidden { at: event::now(), message }),
                Signal::SetMetadata(key, value) => self.task_metadata.insert(key, value),
                Signal::Meter(usage) => self.note_usage(usage),
                Signal::MeterModel { charged, counted } => {
                    self.note_usage(charged);
                    if let Some(model) = &self.model {
                        self.meter.provider.count(model, counted);
                    }
                }
                Signal::EndRequest { is_lost: true } => {
                    self.meter.provider.lose_request(self.held.costs.provider_micros)
                }
                Signal::EndRequest { is_lost: false } => self.meter.provider.end_request(),
                Signal::SentNothing => self.meter.sent_nothing = true,
                Signal::Reserve { worst, model, output_cap } => {
                    output_cap.send(self.reserve(worst, model).await?).ok();
                }
                Signal::Checkpoint { state, transcript_entry, committed } => {
                    self.meter.recorded = self.meter.turn();
                    self.meter.current = Usage::default();
                    let options =
                        CommitOptions { checkpoint: Some(state), transcript_entry, ..CommitOptions::default() };
                    self.commit(options).await?.ok();
                    committed.send(()).ok();
                }
                Signal::Flush(committed) => {
                    if self.next_commit_due().is_some() {
                        self.commit(CommitOptions::default()).await?.ok();
                    }
                    committed.send(()).ok();
                }
                Signal::End(ending) => return self.finish(ending).await,
            }
            if self.first_text_at.is_none() && self.pending.last().is_some_and(Event::has_answer_content) {
                self.first_text_at = Some(event::now());
            }
            if self.due.is_none() && (!self.pending.is_empty() || self.meter != self.stored_meter) {
                self.due = Some(pace::next_tick(self.audience() == Audience::Stream));
            }
            if signals.is_empty() && self.must_commit_now() {
                self.commit(CommitOptions::default()).await?.ok();
            }
        }
    }

    fn audience(&self) -> Audience {
        self.engine.hub.audience(self.snapshot.id)
    }

    /// A caller may wait for the first sign of life and for the first text, so those are not paced.
    fn must_commit_now(&self) -> bool {
        if self.queued_checkpoint.as_ref().is_some_and(|(_, due)| Instant::now() < *due) {
            return false;
        }
        let is_first_event = !self.has_committed_event && !self.pending.is_empty();
        let is_first_content = !self.has_committed_content && self.pending.iter().any(Event::has_answer_content);
        (is_first_event || is_first_content) && self.audience() != Audience::Blocked
            || self.pending_bytes > MAX_PACED_BYTES
    }

    /// When a commit must be made even if no signal comes.
    fn next_commit_due(&self) -> Option<Instant> {
        match &self.queued_checkpoint {
            Some((_, due)) => Some(*due),
            None => self.due,
        }
    }

    /// A step's first usage is its whole prompt, so that is stored sooner. A cancel charges only for what is stored.
    fn note_usage(&mut self, usage: Usage) {
        if self.meter.current == Usage::default() && usage != Usage::default() {
            self.due = Some(Instant::now() + CHECKPOINT_LAG);
        }
        self.meter.current = usage;
    }

    fn add_to_answer(&mut self, parts: Vec<Part>, is_last: bool) {
        match self.pending.last_mut() {
            Some(Event::Artifact { artifact, last_chunk, .. }) if artifact.artifact_id == RESPONSE => {
                append_parts(&mut artifact.parts, parts);
                *last_chunk = is_last;
            }
            // An artifact must have a part, even when the chunk only says that it is the last.
            _ if parts.is_empty() => {
                self.pending.push(Event::answer(vec![Part::text("")], self.has_begun_answer, is_last))
            }
            _ => self.pending.push(Event::answer(parts, self.has_begun_answer, is_last)),
        }
        self.has_begun_answer = true;
    }

    /// Holds funds for tool calls, or for one request to a model. Gives how many output tokens they cover.
    async fn reserve(
        &mut self,
        worst: Usage,
        model: Option<Arc<PricedModel>>,
    ) -> Result<Result<OutputCap, Failure>, RunStopped> {
        let caps = self.config.caps(self.snapshot.id);
        if model.is_some() {
            // Portico charges for a step's last request only.
            self.meter.current = Usage::default();
        }
        let wanted = match self.config.wanted_hold(&caps, &self.meter, worst, model.as_deref()) {
            Ok(wanted) => wanted,
            Err(refusal) => return Ok(Err(refusal.into())),
        };
        if let Some(model) = &model {
            self.meter.provider.begin_request(model);
        }
        let must_raise = wanted.charge.max_micros > self.held.costs.charge_micros;
        // Before tool calls, what the model step did not use is released: a sub-agent may need it.
        let must_lower = worst.tool_calls > 0 && wanted.charge.max_micros < self.held.costs.charge_micros;
        // Under a cap, a request is on record before it goes out, so that a crash cannot hide it.
        if (must_raise || must_lower || !caps.is_empty())
            && let Err(refusal) = self.commit(CommitOptions { hold: Some(wanted), ..CommitOptions::default() }).await?
        {
            return Ok(Err(refusal.into()));
        }
        let mut output_cap = self.config.tariff.output_cap(self.meter.turn(), worst, self.held.costs.charge_micros);
        if !caps.is_empty()
            && let Some(tiers) = model.as_ref().and_then(|model| model.tiers.as_ref())
        {
            output_cap = output_cap.min(self.meter.provider.output_cap(tiers, worst, self.held.costs.provider_micros));
        }
        self.model = model;
        Ok(Ok(OutputCap { tokens: output_cap, lowered_by_task_cap: self.held.lowered_by_task_cap }))
    }

    async fn finish(&mut self, ending: Result<Ending, Failure>) -> Result<(), RunStopped> {
        let mut options = CommitOptions::default();
        let mut last = match ending {
            Ok(Ending::Stopped { state, why }) => Event::ended(state, &why),
            Ok(Ending::Completed | Ending::Replied) if self.has_nothing_to_show() => {
                self.add_to_answer(Vec::new(), true);
                Event::ended(
                    State::Completed,
                    &Failure::new(Reason::EmptyAnswer, "The agent finished without an answer."),
                )
            }
            Ok(ending @ (Ending::Completed | Ending::Replied)) => {
                if matches!(ending, Ending::Replied) {
                    self.task_metadata.insert(REPLIED_KEY, RawJson::of(&true));
                }
                self.add_to_answer(Vec::new(), true);
                let message = if self.config.answer_in_status { Some(self.whole_answer()) } else { None };
                Event::status(State::Completed, message)
            }
            Ok(Ending::InputRequired(pause)) => {
                let Pause { message, checkpoint, transcript_entry, approvals } = *pause;
                if pause::is_for_owner(&message) {
                    let resend_digests = self.snapshot.requests().map(|request| parts_digest(&request.parts)).collect();
                    options.owner_wait = Some(OwnerWait { approvals, resend_digests });
                }
                options.checkpoint = Some(checkpoint);
                options.transcript_entry = transcript_entry;
                Event::status(State::InputRequired, Some(message))
            }
            Err(failure) => {
                tracing::info!(reason = failure.reason.name(), "task failed");
                traces::note_failure(&opentelemetry::Context::current(), failure.reason.name());
                Event::ended(State::Failed, &failure)
            }
        };
        if let Event::Status { metadata, .. } = &mut last {
            *metadata = std::mem::take(&mut self.task_metadata);
        }
        self.pending.push(last);
        self.commit(options).await.map(drop)
    }

    fn has_nothing_to_show(&self) -> bool {
        let pending = self.pending.iter().filter_map(|event| match event {
            Event::Artifact { artifact, .. } => Some(artifact),
            _ => None,
        });
        // A run that has written no answer is about to replace whatever an earlier one wrote.
        let stored = self.snapshot.task.artifacts.iter().flatten();
        let kept = stored.filter(|artifact| self.has_begun_answer || artifact.artifact_id != RESPONSE);
        let is_blank = |part: &Part| part.as_text().is_some_and(|text| text.trim().is_empty());
        pending.chain(kept).flat_map(|artifact| &artifact.parts).all(is_blank)
    }

    fn whole_answer(&self) -> Message {
        let pending = self.pending.iter().map(|event| Logged { seq: 0, event: event.clone() });
        Message::new(Role::Agent, self.snapshot.clone().with(pending).answer().to_vec())
    }

    /// Commits what is pending, and waits out an outage to do so. The inner error is a hold that is not affordable.
    async fn commit(&mut self, options: CommitOptions) -> Result<Result<()>, RunStopped> {
        let update = Arc::new(self.take_update(options));
        match retry_in_outage(|| self.engine.record(update.clone())).await {
            Ok(recorded) if recorded.applied => Ok(recorded.held.map(|held| self.held = held)),
            _ => Err(RunStopped),
        }
    }

    fn take_update(&mut self, options: CommitOptions) -> TaskUpdate {
        self.stored_meter.clone_from(&self.meter);
        self.due = None;
        self.pending_bytes = 0;
        let events = std::mem::take(&mut self.pending);
        self.has_committed_event |= !events.is_empty();
        self.has_committed_content = self.has_committed_content || events.iter().any(Event::has_answer_content);
        let transcript_entry = options.transcript_entry.map(|entry| (self.transcript_len, entry));
        self.transcript_len += i32::from(transcript_entry.is_some());
        let stored_bytes = self.snapshot.log_bytes;
        let after_seq = self.snapshot.seq;
        for (seq, event) in (after_seq + 1..).zip(&events) {
            self.snapshot.apply(Logged { seq, event: event.clone() });
        }
        let queued_checkpoint = self.queued_checkpoint.take().map(|(checkpoint, _)| checkpoint);
        TaskUpdate {
            org_id: self.org_id,
            task_id: self.snapshot.id,
            origin: Origin::Runner { epoch: self.epoch, after_seq },
            events,
            first_text_at: self.first_text_at,
            meter: Some(self.meter.clone()),
            checkpoint: options.checkpoint.or(queued_checkpoint),
            transcript_entry,
            hold: options.hold,
            owner_wait: options.owner_wait,
            exchange: if self.snapshot.state.is_running() { None } else { Some(self.snapshot.exchange()) },
            stored_bytes: if self.snapshot.state.is_running() { 0 } else { stored_bytes },
        }
    }
}
