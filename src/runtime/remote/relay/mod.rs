//! Turns a remote task's events into our own, under our ids and without anything that tells where they came from.

mod artifacts;
mod pauses;
mod scrubber;

use std::collections::{HashMap, HashSet};

use a2a::{Artifact, Message, Part, Role, StreamResponse, TaskStatus};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use self::artifacts::{Answer, Known};
use self::scrubber::Scrubber;
use crate::agents::remote::RemoteSpec;
use crate::conversations::text_of;
use crate::error::Result;
use crate::runtime::hitl::Request;
use crate::runtime::output::Output;
use crate::runtime::{Ending, Failure, Turn};
use crate::secrets::fingerprint;
use crate::tasks::state::State;

/// The checkpoint: where the task is upstream.
#[derive(Default, Serialize, Deserialize)]
pub struct Place {
    pub task_id: Option<String>,
    pub context_id: Option<String>,
    /// The remote task has ended, so there is nothing to cancel.
    pub over: bool,
    /// What the last pause asked, and the digests of its message and artifacts.
    request: Option<Request>,
    pause_digest: Option<Uuid>,
    earlier_artifacts: HashSet<Uuid>,
    /// The answer as of that pause, until another artifact takes over.
    earlier_answer: Option<Answer>,
}

impl Place {
    pub fn read(checkpoint: Option<&str>) -> Result<Self> {
        Ok(checkpoint.map(serde_json::from_str).transpose()?.unwrap_or_default())
    }
}

pub struct Relay<'a> {
    pub place: Place,
    spec: &'a RemoteSpec,
    turn: &'a Turn,
    output: &'a Output,
    has_hitl: bool,
    scrubber: Scrubber,
    /// What earlier runs made, by our ids.
    stored: HashMap<&'a str, &'a Artifact>,
    /// By the remote agent's ids.
    known: HashMap<String, Known>,
    answer: Option<Answer>,
    /// The latest message that came among the task's events, and whether nothing has come since.
    aside: Option<(Vec<Part>, bool)>,
}

impl<'a> Relay<'a> {
    pub fn new(
        spec: &'a RemoteSpec,
        turn: &'a Turn,
        output: &'a Output,
        private_words: Vec<String>,
        has_hitl: bool,
    ) -> Result<Self> {
        if turn.number > 1 {
            output.keep_answer();
        }
        let mut relay = Self {
            place: Place::read(turn.checkpoint.as_deref())?,
            spec,
            turn,
            output,
            has_hitl,
            scrubber: Scrubber::new(private_words, turn.shows_tool_calls()),
            stored: turn.artifacts.iter().map(|artifact| (artifact.artifact_id.as_str(), artifact)).collect(),
            known: HashMap::new(),
            answer: None,
            aside: None,
        };
        relay.hide_place();
        Ok(relay)
    }

    pub fn scrub(&self, text: &str) -> String {
        self.scrubber.text(text)
    }

    /// Gives the turn's ending, once there is one.
    pub fn absorb(&mut self, item: StreamResponse, just_sent: bool) -> Option<Ending> {
        self.aside.iter_mut().for_each(|(_, is_latest)| *is_latest = false);
        match item {
            StreamResponse::Message(message) if self.place.task_id.is_none() => {
                self.place.context_id = message.context_id;
                self.hide_place();
                self.output.answer(self.scrubber.parts(message.parts));
                Some(Ending::Replied)
            }
            StreamResponse::Message(message) => {
                if message.role == Role::Agent {
                    let parts = self.scrubber.parts(message.parts);
                    self.tell_progress(parts.clone());
                    self.aside = Some((parts, true));
                }
                None
            }
            StreamResponse::Task(task) => {
                // The stream of an answer opens with the task as it was, which may still be the pause.
                let stale =
                    just_sent && self.turn.number > 1 && State::of(&task.status.state).is_some_and(State::is_paused);
                self.locate(task.id, task.context_id);
                task.artifacts.into_iter().flatten().for_each(|artifact| self.catch_up(artifact));
                let running = State::of(&task.status.state).is_none_or(State::is_running);
                if stale || running { None } else { self.note_status(task.status) }
            }
            StreamResponse::StatusUpdate(update) => {
                self.locate(update.task_id, update.context_id);
                self.note_status(update.status)
            }
            StreamResponse::ArtifactUpdate(update) => {
                self.locate(update.task_id, update.context_id);
                self.add(update.artifact, update.append == Some(true), update.last_chunk == Some(true));
                None
            }
        }
    }

    /// The JavaScript SDK and Python's 0.3 close a stream at any message, so one that it closes on is the answer.
    pub fn absorb_end_of_stream(&mut self) -> Option<Ending> {
        let (parts, _) = self.aside.take_if(|(_, is_latest)| *is_latest)?;
        self.answer_in_words(parts);
        Some(Ending::Completed)
    }

    fn locate(&mut self, task_id: String, context_id: String) {
        if self.place.task_id.is_none() {
            (self.place.task_id, self.place.context_id) = (Some(task_id), Some(context_id).filter(|id| !id.is_empty()));
            self.hide_place();
            self.output.remember(&self.place);
        }
    }

    fn hide_place(&mut self) {
        let theirs = self.place.context_id.iter().filter(|id| id.parse() != Ok(self.turn.conversation_id));
        self.place.task_id.iter().chain(theirs).for_each(|id| self.scrubber.hide_id(id));
    }

    /// Our name for one of the remote task's ids.
    fn stand_in_for(&self, id: &str) -> String {
        fingerprint(&[self.turn.task_id.as_bytes(), id.as_bytes()]).to_string()
    }

    fn tell_progress(&self, parts: Vec<Part>) {
        if !parts.is_empty() {
            self.output.progress(Message::new(Role::Agent, parts));
        }
    }

    fn note_status(&mut self, status: TaskStatus) -> Option<Ending> {
        let state = State::of(&status.state).unwrap_or(State::Working);
        let message = status.message.filter(|message| message.role == Role::Agent);
        if state.is_paused() {
            return Some(self.pause(state, message));
        }
        let parts = self.scrubber.parts(message.map(|message| message.parts).unwrap_or_default());
        if state.is_running() {
            self.tell_progress(parts);
            return None;
        }
        self.place.over = true;
        self.output.remember(&self.place);
        if state != State::Completed {
            let words = text_of(&parts);
            let message = format!("The remote agent ended the task as {state}. {words}");
            let why = Failure::new("REMOTE_ENDED", message.trim()).with_detail(&words);
            return Some(Ending::Stopped { state, why });
        }
        let aside = self.aside.take().filter(|_| self.place.earlier_answer.is_none());
        let words = if parts.is_empty() { aside.unwrap_or_default().0 } else { parts };
        if self.answer.is_none() && !words.is_empty() {
            self.answer_in_words(words);
        }
        Some(Ending::Completed)
    }
}

/// However the run ends, a timeout included, what the agent said is kept.
impl Drop for Relay<'_> {
    fn drop(&mut self) {
        self.release_held_text();
    }
}
