//! Turns what a runtime emits into commits. The first of its output, checkpoints and the ending go at once, and
//! the rest is [paced](pace).

mod ending;
mod holds;

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::Engine;
use super::hub::Audience;
use super::record::{Hold, Origin, OwnerWait, TaskUpdate};
use super::runner::StoredTurn;
use super::turn_config::{Meter, TurnConfig};
use crate::base::error::Result;
use crate::base::json::RawObject;
use crate::model::caps::{Costs, WantedHold};
use crate::model::event::{self, Event, Logged, RESPONSE};
use crate::model::failure::{Failure, Reason};
use crate::model::ids::OrgId;
use crate::model::provider_cost::PricedModel;
use crate::model::snapshot::{Snapshot, append_parts};
use crate::model::state::State;
use crate::model::tariff::Usage;
use crate::protocol::Part;
use crate::runtime::output::Signal;
use crate::runtime::pace;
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
    is_paced: bool,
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
                    self.commit(CommitOptions { is_paced: true, ..CommitOptions::default() }).await?.ok();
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
                    if self.audience() == Audience::Stream {
                        self.due = self.due.map(pace::commit_of_this_tick);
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
                self.due = Some(pace::next_commit(self.ticks_between_commits()));
            }
            if signals.is_empty() && self.must_commit_now() {
                self.commit(CommitOptions::default()).await?.ok();
            }
        }
    }

    fn audience(&self) -> Audience {
        self.engine.hub.audience(self.snapshot.id)
    }

    fn ticks_between_commits(&self) -> u32 {
        match self.audience() {
            Audience::Stream => 1,
            // About as often as other replicas look, so a stream or a cancel there loses little.
            Audience::Unknown | Audience::Progress => 3,
            Audience::Blocked => 12,
        }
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

    /// Commits what is pending, and waits out an outage to do so. The inner error is a hold that is not affordable.
    async fn commit(&mut self, options: CommitOptions) -> Result<Result<()>, RunStopped> {
        let update = Arc::new(self.take_update(options));
        match retry_in_outage(|| self.engine.record(update.clone())).await {
            Ok(recorded) if recorded.applied => Ok(recorded.held.map(|held| self.held = held.unwrap_or(self.held))),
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
        let mut exchange = None;
        if !self.snapshot.state.is_running() {
            // Nothing reads the task after this, and it can be large.
            let empty = Snapshot::empty(self.snapshot.id, String::new());
            exchange = Some(std::mem::replace(&mut self.snapshot, empty).exchange());
        }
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
            is_paced: options.is_paced,
            stored_bytes: if exchange.is_some() { stored_bytes } else { 0 },
            exchange,
        }
    }
}
