//! Emits what the reducer makes of a remote task's events, under Portico's own ids and with the agent's address and
//! credentials masked.

pub(super) mod checkpoint;
mod pauses;
mod replies;
mod scrubber;

use std::collections::{HashMap, HashSet};

use self::checkpoint::Checkpoint;
use self::scrubber::Scrubber;
use super::privacy::Privacy;
use super::reducer::{self, AnswerArtifact, Earlier, Effect, EventOrigin, Outcome, Reducer, Tokens};
use crate::base::error::Result;
use crate::base::redact::RedactBuffer;
use crate::base::secrets::fingerprint;
use crate::model::agent::remote::RemoteSpec;
use crate::model::event::RESPONSE;
use crate::model::failure::{Failure, Reason};
use crate::model::state::State;
use crate::model::tariff::Usage;
use crate::protocol::{Artifact, Message, Part, Role, StreamResponse};
use crate::runtime::output::Output;
use crate::runtime::{Ending, Turn};

pub(crate) struct Relay<'a> {
    pub(crate) checkpoint: Checkpoint,
    spec: &'a RemoteSpec,
    turn: &'a Turn,
    output: &'a Output,
    has_hitl: bool,
    scrubber: Scrubber,
    reducer: Reducer<'a>,
    /// What earlier runs made, by our ids.
    stored: HashMap<&'a str, &'a Artifact>,
    /// The end of each artifact's text, held back while it could be the start of a secret, and an empty chunk to emit
    /// it in. The key is the artifact's id, or `None` for the answer.
    held_back: HashMap<Option<String>, (RedactBuffer, Artifact)>,
}

/// The id that callers see in place of one of the remote task's.
fn public_id(id: &str, turn: &Turn) -> String {
    fingerprint(&[turn.task_id.as_bytes(), id.as_bytes()]).to_string()
}

impl<'a> Relay<'a> {
    pub(crate) fn new(
        spec: &'a RemoteSpec,
        turn: &'a Turn,
        output: &'a Output,
        privacy: Privacy,
        has_hitl: bool,
    ) -> Result<Self> {
        if turn.number > 1 {
            output.keep_answer();
        }
        let checkpoint = Checkpoint::read(turn.checkpoint.as_deref())?;
        let stored: HashMap<_, _> = turn.artifacts.iter().map(|one| (one.artifact_id.as_str(), one)).collect();
        let stored_ids: HashSet<&str> = stored.keys().copied().collect();
        let earlier = Earlier {
            answer: checkpoint.earlier_answer.clone(),
            artifacts: checkpoint.earlier_artifacts.clone(),
            stands_beside: Box::new(move |id| !stored_ids.is_empty() && stored_ids.contains(&*public_id(id, turn))),
            tokens: checkpoint.earlier_tokens,
        };
        let mut relay = Self {
            reducer: Reducer::new(earlier, checkpoint.task_id.is_some()),
            checkpoint,
            spec,
            turn,
            output,
            has_hitl,
            scrubber: Scrubber::new(privacy, turn.shows_tool_calls()),
            stored,
            held_back: HashMap::new(),
        };
        relay.hide_remote_ids();
        Ok(relay)
    }

    pub(super) fn scrub(&self, text: &str) -> String {
        self.scrubber.text(text)
    }

    /// Whether the ending is known, and [`Self::absorb_end_of_stream`] would give it.
    pub(super) fn is_closing(&self) -> bool {
        self.reducer.is_closing()
    }

    /// Gives the turn's ending, once there is one.
    pub(super) fn absorb(&mut self, mut item: StreamResponse, just_sent: bool) -> Option<Ending> {
        match &mut item {
            StreamResponse::Message(message) => {
                if self.checkpoint.task_id.is_none() && self.checkpoint.context_id.is_none() {
                    self.checkpoint.context_id.clone_from(&message.context_id);
                    self.hide_remote_ids();
                }
            }
            StreamResponse::Task(task) => {
                self.note_remote_ids(&task.id, &task.context_id);
                task.artifacts.iter_mut().for_each(|artifacts| artifacts.retain(|one| !self.is_as_stored(one)));
            }
            StreamResponse::StatusUpdate(update) => self.note_remote_ids(&update.task_id, &update.context_id),
            StreamResponse::ArtifactUpdate(update) => self.note_remote_ids(&update.task_id, &update.context_id),
        }
        let origin = match (just_sent, self.turn.number) {
            (false, _) => EventOrigin::Lookup,
            (true, 1) => EventOrigin::Send,
            (true, _) => EventOrigin::Resume,
        };
        let outcome = self.reducer.absorb(item, origin);
        self.emit_effects(outcome)
    }

    pub(super) fn absorb_end_of_stream(&mut self) -> Option<Ending> {
        let outcome = self.reducer.end_of_stream();
        self.emit_effects(outcome)
    }

    fn note_remote_ids(&mut self, task_id: &str, context_id: &str) {
        if self.checkpoint.task_id.is_none() {
            self.checkpoint.task_id = Some(task_id.to_owned());
            self.checkpoint.context_id = (!context_id.is_empty()).then(|| context_id.to_owned());
            self.hide_remote_ids();
            self.output.queue_checkpoint(&self.checkpoint);
        }
    }

    fn hide_remote_ids(&mut self) {
        let theirs = self.checkpoint.context_id.iter().filter(|id| id.parse() != Ok(self.turn.conversation_id));
        for id in self.checkpoint.task_id.iter().chain(theirs) {
            self.scrubber.hide_id(id);
        }
    }

    /// What an earlier run made of the artifact with this id.
    fn stored_as(&self, id: &str) -> Option<&'a Artifact> {
        let was_answer = self.checkpoint.earlier_answer.as_ref().is_some_and(|earlier| earlier.id == id);
        let stored_id = if was_answer { RESPONSE.to_owned() } else { public_id(id, self.turn) };
        self.stored.get(stored_id.as_str()).copied()
    }

    /// Whether an earlier turn stored this very artifact, so that it need not be emitted again. A recovered run emits
    /// everything again, since the lost one may have stopped while it held text back.
    fn is_as_stored(&self, artifact: &Artifact) -> bool {
        let digest = |parts: Vec<Part>| reducer::digest(&Artifact { parts, ..without_parts(artifact) });
        let is_same =
            |stored: &Artifact| digest(stored.parts.clone()) == digest(self.scrubber.parts(artifact.parts.clone()));
        !self.turn.recovered && !self.stored.is_empty() && self.stored_as(&artifact.artifact_id).is_some_and(is_same)
    }

    fn emit_effects(&mut self, outcome: Option<Outcome>) -> Option<Ending> {
        for effect in self.reducer.take_effects() {
            self.apply(effect);
        }
        let failed =
            |reason, message: &str| Ending::Stopped { state: State::Failed, why: Failure::new(reason, message) };
        let ending = match outcome? {
            Outcome::Paused(paused) => return Some(self.pause(*paused)),
            Outcome::TooLarge => {
                return Some(failed(Reason::RemoteError, "The remote agent's answer is over the limit of 32 MiB."));
            }
            Outcome::Replied => return Some(Ending::Replied),
            Outcome::Completed => Ending::Completed,
            Outcome::Incomplete => failed(
                Reason::RemoteError,
                "Part of the remote agent's answer was lost with its stream, and it keeps no copy.",
            ),
            Outcome::Ended { state, status_text } => {
                let status_text = self.scrubber.text(&status_text);
                let message = format!("The remote agent ended the task as {state}. {status_text}");
                Ending::Stopped {
                    state,
                    why: Failure::new(Reason::RemoteEnded, message.trim()).with_detail(&status_text),
                }
            }
        };
        self.checkpoint.over = true;
        self.output.queue_checkpoint(&self.checkpoint);
        Some(ending)
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Answer { parts, append } => self.emit(None, answer_of(parts), append, false),
            Effect::Beside { artifact, append, last_chunk } => {
                self.emit(Some(artifact.artifact_id.clone()), artifact, append, last_chunk);
            }
            Effect::EarlierAnswerAside(AnswerArtifact { id, name }) => {
                if let Some(stored) = self.stored.get(RESPONSE) {
                    let artifact = Artifact { artifact_id: id, name, ..Artifact::clone(stored) };
                    self.show_beside(artifact, false, true);
                }
                self.checkpoint.earlier_answer = None;
                self.output.queue_checkpoint(&self.checkpoint);
            }
            Effect::Tools(parts) => {
                let step = Message::new(Role::Agent, self.scrubber.tool_parts(parts));
                self.output.tool_step(step, self.turn.shows_tool_calls());
            }
            Effect::Note(parts) => self.output.progress(Message::new(Role::Agent, self.scrubber.parts(parts))),
            Effect::Tokens(Tokens { input, output }) => {
                self.output.meter(Usage { input_tokens: input, output_tokens: output, ..Usage::default() });
            }
        }
    }

    /// `beside` is the artifact's id, unless it is the answer.
    fn emit(&mut self, beside: Option<String>, mut chunk: Artifact, append: bool, last_chunk: bool) {
        let mut buffer =
            self.held_back.remove(&beside).filter(|_| append).map(|(buffer, _)| buffer).unwrap_or_default();
        let empty_text = chunk.parts.last().map(|last| reducer::with_text(last, ""));
        chunk.parts = self.scrubber.chunk(&mut buffer, chunk.parts, last_chunk);
        let rest = Artifact { parts: Vec::from_iter(empty_text), ..without_parts(&chunk) };
        match (&beside, append) {
            (None, true) => self.output.answer(chunk.parts),
            (None, false) => self.output.replace_answer(chunk.parts),
            (Some(_), _) => self.show_beside(chunk, append, last_chunk),
        }
        if !last_chunk {
            self.held_back.insert(beside, (buffer, rest));
        }
    }

    fn show_beside(&self, chunk: Artifact, append: bool, last_chunk: bool) {
        let artifact = Artifact {
            artifact_id: public_id(&chunk.artifact_id, self.turn),
            name: chunk.name.filter(|name| name != RESPONSE).map(|name| self.scrubber.text(&name)),
            description: chunk.description.map(|description| self.scrubber.text(&description)),
            ..chunk
        };
        self.output.artifact_chunk(artifact, append, last_chunk);
    }
}

fn answer_of(parts: Vec<Part>) -> Artifact {
    Artifact { artifact_id: RESPONSE.into(), name: None, description: None, parts, metadata: None, extensions: None }
}

fn without_parts(artifact: &Artifact) -> Artifact {
    let name = artifact.name.clone();
    let description = artifact.description.clone();
    Artifact { artifact_id: artifact.artifact_id.clone(), name, description, ..answer_of(Vec::new()) }
}

/// However the run ends, even by a timeout, the agent's output so far is kept. That includes text that was held back
/// because it looked like the start of a secret.
impl Drop for Relay<'_> {
    fn drop(&mut self) {
        self.reducer.cut_short();
        self.emit_effects(None);
        let holding = self.held_back.iter().filter(|(_, (buffer, _))| buffer.holds_text());
        for (beside, rest) in holding.map(|(beside, (_, rest))| (beside.clone(), rest.clone())).collect::<Vec<_>>() {
            self.emit(beside, rest, true, true);
        }
    }
}
