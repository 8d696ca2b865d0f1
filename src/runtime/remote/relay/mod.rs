//! Carries out what the reducer makes of a remote task's events, under our ids and without anything that tells where
//! they came from.

mod pauses;
mod scrubber;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use self::pauses::Awaited;
use self::scrubber::Scrubber;
use super::backend::Privacy;
use super::reducer::{self, AnswerArtifact, Earlier, Effect, Outcome, Reducer, Tokens, Via};
use crate::base::error::Result;
use crate::base::redact::RedactBuffer;
use crate::base::secrets::fingerprint;
use crate::model::agent::remote::RemoteSpec;
use crate::model::event::RESPONSE;
use crate::model::failure::{Failure, Reason};
use crate::model::state::State;
use crate::model::tariff::Usage;
use crate::protocol::hitl::Request;
use crate::protocol::{Artifact, Message, Part, Role, StreamResponse};
use crate::runtime::output::Output;
use crate::runtime::{Ending, Turn};

/// The checkpoint: where the task is upstream.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub task_id: Option<String>,
    pub context_id: Option<String>,
    pub backend_id: Option<Uuid>,
    /// The remote task has ended, so there is nothing to cancel.
    pub over: bool,
    /// What the last pause asked by the extension, and the digests of its message and artifacts.
    request: Option<Request>,
    pause_digest: Option<Uuid>,
    earlier_artifacts: HashSet<Uuid>,
    /// The answer as of that pause, until another artifact takes over.
    earlier_answer: Option<AnswerArtifact>,
    #[serde(default)]
    awaited: Awaited,
    #[serde(default)]
    earlier_tokens: Tokens,
}

impl Checkpoint {
    pub fn read(checkpoint: Option<&str>) -> Result<Self> {
        Ok(checkpoint.map(serde_json::from_str).transpose()?.unwrap_or_default())
    }
}

pub struct Relay<'a> {
    pub place: Checkpoint,
    spec: &'a RemoteSpec,
    turn: &'a Turn,
    output: &'a Output,
    has_hitl: bool,
    scrubber: Scrubber,
    reducer: Reducer<'a>,
    /// What earlier runs made, by our ids.
    stored: HashMap<&'a str, &'a Artifact>,
    /// Texts whose ends are held back, by the id of their artifact. The answer has none.
    seams: HashMap<Option<String>, (RedactBuffer, Artifact)>,
}

/// Our name for one of the remote task's ids.
fn stand_in_for(id: &str, turn: &Turn) -> String {
    fingerprint(&[turn.task_id.as_bytes(), id.as_bytes()]).to_string()
}

impl<'a> Relay<'a> {
    pub fn new(
        spec: &'a RemoteSpec,
        turn: &'a Turn,
        output: &'a Output,
        privacy: Privacy,
        has_hitl: bool,
    ) -> Result<Self> {
        if turn.number > 1 {
            output.keep_answer();
        }
        let place = Checkpoint::read(turn.checkpoint.as_deref())?;
        let stored: HashMap<_, _> = turn.artifacts.iter().map(|one| (one.artifact_id.as_str(), one)).collect();
        let stored_ids: HashSet<&str> = stored.keys().copied().collect();
        let earlier = Earlier {
            answer: place.earlier_answer.clone(),
            artifacts: place.earlier_artifacts.clone(),
            stands_beside: Box::new(move |id| !stored_ids.is_empty() && stored_ids.contains(&*stand_in_for(id, turn))),
            tokens: place.earlier_tokens,
        };
        let mut relay = Self {
            reducer: Reducer::new(earlier, place.task_id.is_some()),
            place,
            spec,
            turn,
            output,
            has_hitl,
            scrubber: Scrubber::new(privacy, turn.shows_tool_calls()),
            stored,
            seams: HashMap::new(),
        };
        relay.hide_place();
        Ok(relay)
    }

    pub fn scrub(&self, text: &str) -> String {
        self.scrubber.text(text)
    }

    /// Whether the ending is known, and [`Self::absorb_end_of_stream`] would give it.
    pub fn is_closing(&self) -> bool {
        self.reducer.is_closing()
    }

    /// Gives the turn's ending, once there is one.
    pub fn absorb(&mut self, mut item: StreamResponse, just_sent: bool) -> Option<Ending> {
        match &mut item {
            StreamResponse::Message(message) => {
                if self.place.task_id.is_none() && self.place.context_id.is_none() {
                    self.place.context_id.clone_from(&message.context_id);
                    self.hide_place();
                }
            }
            StreamResponse::Task(task) => {
                self.locate(&task.id, &task.context_id);
                task.artifacts.iter_mut().for_each(|artifacts| artifacts.retain(|one| !self.is_as_stored(one)));
            }
            StreamResponse::StatusUpdate(update) => self.locate(&update.task_id, &update.context_id),
            StreamResponse::ArtifactUpdate(update) => self.locate(&update.task_id, &update.context_id),
        }
        let via = match (just_sent, self.turn.number) {
            (false, _) => Via::Lookup,
            (true, 1) => Via::Send,
            (true, _) => Via::Resume,
        };
        let outcome = self.reducer.absorb(item, via);
        self.carry_out(outcome)
    }

    pub fn absorb_end_of_stream(&mut self) -> Option<Ending> {
        let outcome = self.reducer.end_of_stream();
        self.carry_out(outcome)
    }

    fn locate(&mut self, task_id: &str, context_id: &str) {
        if self.place.task_id.is_none() {
            self.place.task_id = Some(task_id.to_owned());
            self.place.context_id = (!context_id.is_empty()).then(|| context_id.to_owned());
            self.hide_place();
            self.output.queue_checkpoint(&self.place);
        }
    }

    fn hide_place(&mut self) {
        let theirs = self.place.context_id.iter().filter(|id| id.parse() != Ok(self.turn.conversation_id));
        self.place.task_id.iter().chain(theirs).for_each(|id| self.scrubber.hide_id(id));
    }

    /// What an earlier run made of the artifact with this id.
    fn stored_as(&self, id: &str) -> Option<&'a Artifact> {
        let was_answer = self.place.earlier_answer.as_ref().is_some_and(|earlier| earlier.id == id);
        self.stored.get(if was_answer { RESPONSE.to_owned() } else { stand_in_for(id, self.turn) }.as_str()).copied()
    }

    /// A recovered run takes everything afresh, since the lost one may have stopped in the middle of a secret.
    fn is_as_stored(&self, artifact: &Artifact) -> bool {
        let digest = |parts: Vec<Part>| reducer::digest(&Artifact { parts, ..without_parts(artifact) });
        let is_same =
            |stored: &Artifact| digest(stored.parts.clone()) == digest(self.scrubber.parts(artifact.parts.clone()));
        !self.turn.recovered && !self.stored.is_empty() && self.stored_as(&artifact.artifact_id).is_some_and(is_same)
    }

    fn carry_out(&mut self, outcome: Option<Outcome>) -> Option<Ending> {
        self.reducer.take_effects().into_iter().for_each(|effect| self.apply(effect));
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
            Outcome::Ended { state, words } => {
                let words = self.scrubber.text(&words);
                let message = format!("The remote agent ended the task as {state}. {words}");
                Ending::Stopped { state, why: Failure::new(Reason::RemoteEnded, message.trim()).with_detail(&words) }
            }
        };
        self.place.over = true;
        self.output.queue_checkpoint(&self.place);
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
                self.place.earlier_answer = None;
                self.output.queue_checkpoint(&self.place);
            }
            Effect::Tools(_) if !self.turn.shows_tool_calls() => {}
            Effect::Note(parts) | Effect::Tools(parts) => {
                self.output.progress(Message::new(Role::Agent, self.scrubber.parts(parts)));
            }
            Effect::Tokens(Tokens { input, output }) => {
                self.output.meter(Usage { input_tokens: input, output_tokens: output, ..Usage::default() });
            }
        }
    }

    /// `beside` is the artifact's id, unless it is the answer.
    fn emit(&mut self, beside: Option<String>, mut chunk: Artifact, append: bool, last_chunk: bool) {
        let mut seam = self.seams.remove(&beside).filter(|_| append).map(|(seam, _)| seam).unwrap_or_default();
        let empty_text = chunk.parts.last().map(|last| reducer::with_text(last, ""));
        chunk.parts = self.scrubber.chunk(&mut seam, chunk.parts, last_chunk);
        let rest = Artifact { parts: Vec::from_iter(empty_text), ..without_parts(&chunk) };
        match (&beside, append) {
            (None, true) => self.output.answer(chunk.parts),
            (None, false) => self.output.replace_answer(chunk.parts),
            (Some(_), _) => self.show_beside(chunk, append, last_chunk),
        }
        if !last_chunk {
            self.seams.insert(beside, (seam, rest));
        }
    }

    fn show_beside(&self, chunk: Artifact, append: bool, last_chunk: bool) {
        let artifact = Artifact {
            artifact_id: stand_in_for(&chunk.artifact_id, self.turn),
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
    let (name, description) = (artifact.name.clone(), artifact.description.clone());
    Artifact { artifact_id: artifact.artifact_id.clone(), name, description, ..answer_of(Vec::new()) }
}

/// However the run ends, a timeout included, what the agent said is kept. That includes the ends of texts that looked
/// like the start of a secret, and were not.
impl Drop for Relay<'_> {
    fn drop(&mut self) {
        self.reducer.cut_short();
        self.carry_out(None);
        let holding = self.seams.iter().filter(|(_, (seam, _))| seam.holds_text());
        for (beside, rest) in holding.map(|(beside, (_, rest))| (beside.clone(), rest.clone())).collect::<Vec<_>>() {
            self.emit(beside, rest, true, true);
        }
    }
}
