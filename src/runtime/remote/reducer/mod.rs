//! Reduces whatever a remote agent sends to one answer that is whole and has no repeats. It is a pure function of the
//! events, and goes by their shapes alone: no framework is recognized by name.

mod artifacts;
mod buffer;
mod earlier;
mod message;
mod parts;
mod prose;
mod tokens;

use std::collections::HashSet;

use self::artifacts::Artifacts;
use self::buffer::{MessageBuffer, NotePolicy};
pub use self::earlier::{AnswerArtifact, Earlier, digest};
use self::parts::Sorted;
pub(crate) use self::parts::{of_pause, with_text};
use self::tokens::TokenCounter;
pub use self::tokens::Tokens;
use crate::base::json::RawJson;
use crate::model::state::State;
use crate::protocol::{Artifact, Message, Part, Role, StreamResponse, Task, TaskStatus, hitl, steps, weight_of};

/// Of what is kept. Repeats do not count, so a stream may be far longer.
pub(crate) const MAX_BYTES: usize = 32 << 20;
/// Of one event. Each takes far more memory than the ten bytes that it can be written in.
const MAX_PARTS: usize = MAX_BYTES / size_of::<Part>();
/// Past this many in a turn, progress notes are dropped, so that a task does not grow with its number of events.
const MAX_NOTES: usize = 100;

/// Something for the relay to emit.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Without `append`, it replaces the answer.
    Answer { parts: Vec<Part>, append: bool },
    /// An earlier turn's answer now stands beside this one's.
    EarlierAnswerAside(AnswerArtifact),
    /// An artifact that is not the answer.
    Beside { artifact: Artifact, append: bool, last_chunk: bool },
    /// A progress note.
    Note(Vec<Part>),
    /// Tool calls and their results.
    Tools(Vec<Part>),
    /// The turn's count so far.
    Tokens(Tokens),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Completed,
    /// The agent answered with messages, and made no task.
    Replied,
    Paused(Box<Paused>),
    /// Failed, rejected or cancelled.
    Ended {
        state: State,
        status_text: String,
    },
    /// It completed, but some of its answer came while we were not listening, and it keeps no history.
    Incomplete,
    TooLarge,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Paused {
    pub state: State,
    /// Less any thoughts.
    pub message: Option<Message>,
    /// Of an artifact that came just before the pause, and is its question.
    pub data: Vec<Part>,
    /// What was said before the pause, and is not in its message.
    pub(crate) lead: String,
}

impl Paused {
    /// The memory that its data takes once parsed. A pause is parsed, unlike an answer.
    fn tree_bytes(&self) -> usize {
        let parts = self.data.iter().chain(self.message.iter().flat_map(|message| &message.parts));
        let payload = self.message.as_ref().and_then(hitl::raw_payload);
        parts.filter_map(Part::as_data).chain(&payload).map(RawJson::tree_bytes).sum()
    }
}

/// How an event was obtained, which decides how far a task's snapshot can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventOrigin {
    /// In the reply to a task's first message.
    Send,
    /// In the reply to a message that answers a pause. It may start with the task still showing that pause.
    Resume,
    /// By looking the task up, so events may have been missed.
    Lookup,
}

pub struct Reducer<'a> {
    artifacts: Artifacts<'a>,
    messages: MessageBuffer,
    tokens: TokenCounter,
    out: Effects,
    /// The ids of messages that were thoughts or tool results. They are left out when the history is read, which may
    /// not mark them.
    hidden_message_ids: HashSet<String>,
    events: usize,
    has_task: bool,
    has_snapshot: bool,
    last_was_message: bool,
    may_have_missed_messages: bool,
    /// A final status that came with no task before it. Such an agent may send the task after it.
    closing: Option<TaskStatus>,
}

#[derive(Default)]
struct Effects {
    list: Vec<Effect>,
    notes: Vec<Vec<Part>>,
    bytes: usize,
}

impl Effects {
    fn push(&mut self, effect: Effect) {
        if let Effect::Tools(parts) | Effect::Note(parts) = &effect {
            self.bytes += weight_of(parts);
        }
        self.list.push(effect);
    }

    fn note(&mut self, parts: Vec<Part>) {
        if !parts.is_empty() && self.notes.len() < MAX_NOTES && !self.notes.contains(&parts) {
            self.notes.push(parts.clone());
            self.push(Effect::Note(parts));
        }
    }
}

impl<'a> Reducer<'a> {
    /// `has_task` is whether an earlier turn or run has found that the agent makes tasks.
    pub fn new(earlier: Earlier<'a>, has_task: bool) -> Self {
        Self {
            tokens: TokenCounter::after(earlier.tokens),
            artifacts: Artifacts::new(earlier),
            messages: MessageBuffer::default(),
            out: Effects::default(),
            hidden_message_ids: HashSet::new(),
            events: 0,
            has_task,
            has_snapshot: has_task,
            last_was_message: false,
            may_have_missed_messages: false,
            closing: None,
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.out.list)
    }

    /// Whether the outcome is known unless more comes at once: a task after its final status, or more messages after one
    /// that was whole.
    pub(super) fn is_closing(&self) -> bool {
        self.closing.is_some() || !self.has_task && self.events == 1 && self.messages.is_one_whole_message()
    }

    /// The answer's artifact, the digests of all artifacts, and the task's tokens: the next turn's [`Earlier`].
    pub(super) fn for_next_turn(&self) -> (Option<AnswerArtifact>, Vec<uuid::Uuid>, Tokens) {
        (self.artifacts.answer_artifact(), self.artifacts.digests(), self.tokens.of_task())
    }

    /// Gives the turn's outcome, once there is one.
    pub fn absorb(&mut self, event: StreamResponse, origin: EventOrigin) -> Option<Outcome> {
        if parts_in(&event) > MAX_PARTS {
            return Some(Outcome::TooLarge);
        }
        let before = self.tokens.of_turn();
        self.events += 1;
        self.last_was_message = matches!(event, StreamResponse::Message(_));
        self.has_task |= !self.last_was_message;
        let outcome = match event {
            StreamResponse::Message(message) => {
                self.tokens.add_step(message.metadata.as_ref(), &message.message_id);
                self.read_message(message);
                None
            }
            StreamResponse::ArtifactUpdate(mut update) => {
                self.tokens.note_total(update.metadata.as_ref());
                self.tokens.note_total(update.artifact.metadata.as_ref());
                let append = update.append == Some(true);
                let last_chunk = update.last_chunk == Some(true);
                parts::inherit_kind(&update.metadata, &mut update.artifact.metadata);
                let tools = self.artifacts.add(update.artifact, append, last_chunk, &mut self.out);
                self.emit_tools(tools);
                None
            }
            StreamResponse::StatusUpdate(mut update) => {
                let message = update.status.message.as_ref();
                for metadata in [update.metadata.as_ref(), message.and_then(|message| message.metadata.as_ref())] {
                    if state_of(&update.status).is_running() {
                        self.tokens.add_step(metadata, message.map_or("", |message| &message.message_id));
                    } else {
                        self.tokens.note_total(metadata);
                    }
                }
                if let Some(message) = &mut update.status.message {
                    parts::inherit_kind(&update.metadata, &mut message.metadata);
                }
                self.absorb_status(update.status)
            }
            StreamResponse::Task(task) => self.absorb_task(task, origin),
        };
        if self.tokens.of_turn() != before {
            self.out.push(Effect::Tokens(self.tokens.of_turn()));
        }
        let is_too_large = self.artifacts.bytes() + self.messages.bytes() + self.out.bytes > MAX_BYTES;
        let pause_is_too_large = matches!(&outcome, Some(Outcome::Paused(pause)) if pause.tree_bytes() > MAX_BYTES);
        if is_too_large || pause_is_too_large { Some(Outcome::TooLarge) } else { outcome }
    }

    /// The stream has ended, and did not break. Some SDKs close one at any message, which is then the answer.
    pub fn end_of_stream(&mut self) -> Option<Outcome> {
        if let Some(status) = self.closing.take() {
            return Some(self.close(status));
        }
        if !std::mem::take(&mut self.last_was_message) {
            return None;
        }
        let outcome = self.complete(None, true);
        Some(if self.has_task { outcome } else { Outcome::Replied })
    }

    /// The run is ending without an outcome, or with a bad one. What the agent had said is kept.
    pub(super) fn cut_short(&mut self) {
        self.artifacts.flush(&mut self.out);
        if self.artifacts.has_text() || !self.messages.was_streamed() {
            self.messages.emit_as_notes(self.artifacts.text(), &mut self.out);
        } else {
            let answer = self.messages.take_answer(NotePolicy::IfLikely, &mut self.out);
            self.artifacts.answer_from_messages(answer, &mut self.out);
        }
    }

    fn absorb_status(&mut self, status: TaskStatus) -> Option<Outcome> {
        let state = state_of(&status);
        if state.is_running() {
            self.artifacts.release_held(&mut self.out);
            match status.message {
                Some(message) => self.read_message(message),
                None => self.messages.note_gap(),
            }
            None
        } else if state.is_final() && !self.has_snapshot {
            self.closing = Some(status);
            None
        } else {
            Some(self.close(status))
        }
    }

    fn absorb_task(&mut self, task: Task, origin: EventOrigin) -> Option<Outcome> {
        self.has_snapshot = true;
        let closing = self.closing.take().filter(|closing| closing.message.is_some() || task.status.message.is_none());
        let status = closing.unwrap_or(task.status);
        let state = state_of(&status);
        for artifact in task.artifacts.into_iter().flatten() {
            self.artifacts.catch_up(artifact, &mut self.out);
        }
        if origin == EventOrigin::Resume && state.is_paused() {
            return None;
        }
        let history = task.history.unwrap_or_default();
        if origin == EventOrigin::Lookup {
            self.may_have_missed_messages = history.is_empty();
        }
        let turn_start = history.iter().rposition(|message| message.role == Role::User).map_or(0, |index| index + 1);
        let of_turn = &history[turn_start..];
        if !state.is_running() {
            let messages = of_turn.iter().chain(&status.message);
            for metadata in messages.map(|message| &message.metadata).chain([&task.metadata]) {
                self.tokens.note_total(metadata.as_ref());
            }
        }
        // The reply to an answer may open with a history that does not have the answer yet.
        if origin != EventOrigin::Resume || !state.is_running() {
            self.read_history(of_turn, &status, origin);
        }
        if state.is_running() {
            self.artifacts.release_held(&mut self.out);
            self.messages.release_sure_note(&mut self.out);
            return None;
        }
        Some(self.close(status))
    }

    /// A history has the status messages that were missed, if the agent keeps one.
    fn read_history(&mut self, of_turn: &[Message], status: &TaskStatus, origin: EventOrigin) {
        let earlier = of_turn.iter().filter(|message| Some(*message) != status.message.as_ref());
        let latest = status.message.iter().filter(|_| state_of(status).is_running());
        let mut reread = MessageBuffer::default();
        let mut discarded = Effects::default();
        for message in earlier
            .chain(latest)
            .filter(|message| message.role == Role::Agent && !self.hidden_message_ids.contains(&message.message_id))
        {
            let Sorted { content, tools } = parts::sort_message(message.clone());
            reread.push(&message.message_id, content, &mut discarded);
            if !tools.is_empty() {
                reread.end_step(&mut discarded);
            }
        }
        self.messages.catch_up(reread, origin == EventOrigin::Lookup);
    }

    fn read_message(&mut self, message: Message) {
        if message.role == Role::Agent {
            let id = message.message_id.clone();
            if parts::is_thought(&message.metadata) || parts::is_tools(&message.metadata) {
                self.out.bytes += id.len();
                self.hidden_message_ids.insert(id.clone());
            }
            let Sorted { content, tools } = parts::sort_message(message);
            self.messages.push(&id, content, &mut self.out);
            if self.has_task {
                self.messages.release_sure_note(&mut self.out);
            }
            self.emit_tools(tools);
        }
    }

    fn emit_tools(&mut self, mut tools: Vec<Part>) {
        if tools.is_empty() {
            return;
        }
        self.messages.end_step(&mut self.out);
        // A request for confirmation is not shown as a step, since whoever knew its id could confirm it.
        tools.retain(|part| !steps::is_confirmation(part));
        if !tools.is_empty() {
            self.out.push(Effect::Tools(tools));
        }
    }

    fn close(&mut self, status: TaskStatus) -> Outcome {
        let state = state_of(&status);
        let message = status.message.filter(|message| message.role == Role::Agent);
        if state.is_paused() {
            return Outcome::Paused(Box::new(self.pause(state, message.map(parts::of_pause))));
        }
        if state == State::Completed {
            return self.complete(message, false);
        }
        self.cut_short();
        let status_text = message.map(|message| parts::text(&parts::sort_message(message).content)).unwrap_or_default();
        Outcome::Ended { state, status_text }
    }

    fn pause(&mut self, state: State, message: Option<Message>) -> Paused {
        let asked = message.as_ref().map(|message| parts::text(&message.parts)).unwrap_or_default();
        let data = self.artifacts.take_question(asked.trim().is_empty());
        self.artifacts.flush(&mut self.out);
        self.messages.remove_repeats_of(&asked);
        self.messages.remove_repeats_of(self.artifacts.text());
        let has_question = !data.is_empty() || message.as_ref().is_some_and(|message| !message.parts.is_empty());
        let buffered = self
            .messages
            .take_answer(if has_question { NotePolicy::IfLikely } else { NotePolicy::IfCertain }, &mut self.out);
        let (texts, others): (Vec<Part>, Vec<Part>) = buffered.into_iter().partition(|part| part.as_text().is_some());
        self.out.note(others);
        let mut lead = parts::text(&texts);
        if lead.is_empty() && !has_question {
            lead = prose::closing_question(self.artifacts.text()).unwrap_or_default().to_owned();
        }
        Paused { state, message, data, lead }
    }

    fn complete(&mut self, closing: Option<Message>, closed_on_message: bool) -> Outcome {
        self.artifacts.flush(&mut self.out);
        let mut ends_in_message = closed_on_message;
        if let Some(message) = closing {
            let id = message.message_id.clone();
            let Sorted { content, tools } = parts::sort_message(message);
            self.emit_tools(tools);
            ends_in_message = self.messages.push_closing(&id, content, self.artifacts.has_answer(), &mut self.out);
        }
        if self.artifacts.has_text() && !closed_on_message {
            self.messages.emit_as_notes(self.artifacts.text(), &mut self.out);
            return Outcome::Completed;
        }
        let has_hole = self.may_have_missed_messages && self.messages.is_in_pieces();
        self.messages.remove_repeats_of(self.artifacts.text());
        let policy = if ends_in_message {
            NotePolicy::Never
        } else if self.artifacts.has_answer() || self.artifacts.has_earlier_answer() {
            NotePolicy::IfLikely
        } else {
            NotePolicy::IfCertain
        };
        let answer = self.messages.take_answer(policy, &mut self.out);
        self.artifacts.answer_from_messages(answer, &mut self.out);
        if has_hole { Outcome::Incomplete } else { Outcome::Completed }
    }
}

/// A message has a limit of its own, which is lower.
fn parts_in(event: &StreamResponse) -> usize {
    match event {
        StreamResponse::Task(task) => {
            let of_artifacts = task.artifacts.iter().flatten().map(|artifact| artifact.parts.len());
            of_artifacts.chain(task.history.iter().flatten().map(|message| message.parts.len())).sum()
        }
        StreamResponse::ArtifactUpdate(update) => update.artifact.parts.len(),
        StreamResponse::Message(_) | StreamResponse::StatusUpdate(_) => 0,
    }
}

fn state_of(status: &TaskStatus) -> State {
    State::of(&status.state).unwrap_or(State::Working)
}
