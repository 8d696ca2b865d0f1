//! Turns what a runtime emits into commits. Whatever arrives while one commit is in flight goes into the next.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::Engine;
use super::record::{Author, OwnerWait, TaskUpdate};
use super::runner::TurnRecord;
use super::send::parts_digest;
use super::turn_config::{Meter, TurnConfig};
use crate::base::error::{Code, Result};
use crate::base::json::{RawJson, RawObject};
use crate::base::telemetry::traces;
use crate::model::event::{Event, Logged, REPLIED_KEY, RESPONSE};
use crate::model::failure::{Failure, Reason};
use crate::model::ids::OrgId;
use crate::model::snapshot::{Snapshot, append_parts};
use crate::model::state::State;
use crate::model::tariff::{Need, Usage};
use crate::protocol::{Message, Part, Role};
use crate::runtime::Ending;
use crate::runtime::output::Signal;
use crate::runtime::pause::{self, Pause};

/// Of all of a task's turns. Whoever reads or resumes the task loads this much.
const MAX_LOG_BYTES: usize = 64 << 20;
const CHECKPOINT_LAG: Duration = Duration::from_millis(10);
const METER_LAG: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// The run cannot go on here. If its task is still open, the lease lapses and it is recovered.
pub struct Lost;

pub struct Journal<'a> {
    engine: &'a Engine,
    org_id: OrgId,
    epoch: i32,
    terms: TurnConfig,
    held_micros: i64,
    meter: Meter,
    stored_meter: Meter,
    /// When usage that no event has carried is stored alone, since a cancel charges what is stored.
    meter_due: Option<Instant>,
    /// A checkpoint, and when it is due. Events wait for it, so that a quick remote task takes one commit.
    remembered: Option<(String, Instant)>,
    snapshot: Snapshot,
    pending: Vec<Event>,
    pending_bytes: usize,
    /// For the task's metadata, when the turn ends.
    description: RawObject,
    /// Whether this run has written any of the answer.
    answering: bool,
}

/// What a commit carries beside events.
#[derive(Default)]
struct Extras {
    need: Option<Need>,
    checkpoint: Option<String>,
    owner_wait: Option<OwnerWait>,
}

impl<'a> Journal<'a> {
    pub fn new(engine: &'a Engine, org_id: OrgId, record: &TurnRecord, snapshot: Snapshot) -> Self {
        Self {
            engine,
            org_id,
            epoch: record.epoch,
            terms: record.terms.clone(),
            held_micros: record.held_micros,
            meter: record.meter,
            stored_meter: record.meter,
            meter_due: None,
            remembered: None,
            snapshot,
            pending: Vec::new(),
            pending_bytes: 0,
            description: RawObject::default(),
            answering: false,
        }
    }

    pub async fn announce_start(&mut self) -> Result<(), Lost> {
        self.pending.push(Event::status(State::Working, None));
        self.commit(Extras::default()).await.map(drop)
    }

    /// Returns when the turn's end is committed.
    pub async fn keep(mut self, mut signals: UnboundedReceiver<Signal>) -> Result<(), Lost> {
        loop {
            let meter_due = self.meter_due.filter(|_| self.meter != self.stored_meter);
            let due = self.remembered.as_ref().map(|(_, due)| *due).or(meter_due);
            let signal = tokio::select! {
                biased;
                signal = signals.recv() => signal.ok_or(Lost)?,
                () = async { tokio::time::sleep_until(due.unwrap_or_else(Instant::now)).await }, if due.is_some() => {
                    self.commit(Extras::default()).await?.ok();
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
                        self.answering = false;
                    }
                    self.add_to_answer(parts, false);
                }
                Signal::KeepAnswer => self.answering = !self.snapshot.answer().is_empty(),
                Signal::Artifact { artifact, append, last_chunk } => {
                    self.pending.push(Event::Artifact { artifact, append, last_chunk })
                }
                Signal::QueueCheckpoint(state) => self.remembered = Some((state, Instant::now() + CHECKPOINT_LAG)),
                Signal::Progress(message) => self.pending.push(Event::status(State::Working, Some(message))),
                Signal::SetMetadata(key, value) => self.description.insert(key, value),
                Signal::Meter(usage) => self.note_usage(usage),
                Signal::SentNothing => self.meter.sent_nothing = true,
                Signal::Reserve { worst, output_cap } => drop(output_cap.send(self.reserve(worst).await?)),
                Signal::Checkpoint { state, committed } => {
                    self.meter = Meter { recorded: self.meter.turn(), current: Usage::default(), ..self.meter };
                    self.commit(Extras { checkpoint: Some(state), ..Extras::default() }).await?.ok();
                    committed.send(()).ok();
                }
                Signal::End(ending) => return self.finish(ending).await,
            }
            let lingering = self.remembered.as_ref().is_some_and(|(_, due)| Instant::now() < *due);
            if signals.is_empty() && !self.pending.is_empty() && !lingering {
                self.commit(Extras::default()).await?.ok();
            }
        }
    }

    /// A step's first usage is its whole prompt, so that is stored sooner.
    fn note_usage(&mut self, usage: Usage) {
        let lag = if self.stored_meter.current == Usage::default() { CHECKPOINT_LAG } else { METER_LAG };
        self.meter.current = usage;
        self.meter_due.get_or_insert_with(|| Instant::now() + lag);
    }

    fn add_to_answer(&mut self, parts: Vec<Part>, is_last: bool) {
        match self.pending.last_mut() {
            Some(Event::Artifact { artifact, last_chunk, .. }) if artifact.artifact_id == RESPONSE => {
                append_parts(&mut artifact.parts, parts);
                *last_chunk = is_last;
            }
            // An artifact must have a part, even when the chunk only says that it is the last.
            _ if parts.is_empty() => self.pending.push(Event::answer(vec![Part::text("")], self.answering, is_last)),
            _ => self.pending.push(Event::answer(parts, self.answering, is_last)),
        }
        self.answering = true;
    }

    async fn reserve(&mut self, worst: Usage) -> Result<Result<i64, Failure>, Lost> {
        let need = self.terms.tariff.need(self.meter.turn(), worst);
        // Before tool calls, what the model step did not use is let go: a sub-agent may need it.
        let must_move =
            need.most_micros > self.held_micros || worst.tool_calls > 0 && need.most_micros < self.held_micros;
        if must_move && let Err(refusal) = self.commit(Extras { need: Some(need), ..Extras::default() }).await? {
            return Ok(Err(refusal.into()));
        }
        Ok(Ok(self.terms.tariff.output_cap(self.meter.turn(), worst, self.held_micros)))
    }

    async fn finish(&mut self, ending: Result<Ending, Failure>) -> Result<(), Lost> {
        let mut extras = Extras::default();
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
                    self.description.insert(REPLIED_KEY, RawJson::of(&true));
                }
                self.add_to_answer(Vec::new(), true);
                Event::status(State::Completed, self.terms.answer_in_status.then(|| self.whole_answer()))
            }
            Ok(Ending::InputRequired(pause)) => {
                let Pause { message, checkpoint, approvals } = *pause;
                let resend_digests = self.snapshot.requests().map(|request| parts_digest(&request.parts)).collect();
                extras.owner_wait = pause::is_for_owner(&message).then_some(OwnerWait { approvals, resend_digests });
                extras.checkpoint = Some(checkpoint);
                Event::status(State::InputRequired, Some(message))
            }
            Err(failure) => {
                tracing::info!(reason = failure.reason.name(), "task failed");
                traces::note_failure(failure.reason.name());
                Event::ended(State::Failed, &failure)
            }
        };
        if let Event::Status { metadata, .. } = &mut last {
            *metadata = std::mem::take(&mut self.description);
        }
        self.pending.push(last);
        self.commit(extras).await.map(drop)
    }

    fn has_nothing_to_show(&self) -> bool {
        let pending = self
            .pending
            .iter()
            .filter_map(|event| if let Event::Artifact { artifact, .. } = event { Some(artifact) } else { None });
        // A run that has written no answer is about to replace whatever an earlier one wrote.
        let stored =
            self.snapshot.task.artifacts.iter().flatten().filter(|one| self.answering || one.artifact_id != RESPONSE);
        pending
            .chain(stored)
            .flat_map(|artifact| &artifact.parts)
            .all(|part| part.as_text().is_some_and(|text| text.trim().is_empty()))
    }

    fn whole_answer(&self) -> Message {
        let pending = self.pending.iter().map(|event| Logged { seq: 0, event: event.clone() });
        Message::new(Role::Agent, self.snapshot.clone().with(pending).answer().to_vec())
    }

    /// Commits what is pending. The inner error is a need that could not be met.
    async fn commit(&mut self, Extras { need, checkpoint, owner_wait }: Extras) -> Result<Result<()>, Lost> {
        self.stored_meter = self.meter;
        self.meter_due = None;
        self.pending_bytes = 0;
        let (events, after_seq) = (std::mem::take(&mut self.pending), self.snapshot.seq);
        for (seq, event) in (after_seq + 1..).zip(&events) {
            self.snapshot.apply(Logged { seq, event: event.clone() });
        }
        let amendment = Arc::new(TaskUpdate {
            org_id: self.org_id,
            task_id: self.snapshot.id,
            author: Author::Runner { epoch: self.epoch, after_seq },
            events,
            meter: Some(self.meter),
            checkpoint: checkpoint.or(self.remembered.take().map(|(state, _)| state)),
            need,
            owner_wait,
            exchange: (!self.snapshot.state.is_running()).then(|| self.snapshot.exchange()),
            read_back_bytes: 0,
        });
        loop {
            match self.engine.record(amendment.clone()).await {
                Ok(recorded) if recorded.applied => {
                    return Ok(recorded.held_micros.map(|held| self.held_micros = held));
                }
                Err(error) if error.code == Code::Unavailable => tokio::time::sleep(RETRY_AFTER).await,
                _ => return Err(Lost),
            }
        }
    }
}
