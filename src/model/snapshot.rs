//! A task as of some event, built by applying the events of its log in order.

use std::collections::HashMap;

use super::event::{Event, Logged, REPLIED_KEY, RESPONSE};
use super::exchange::ExchangeJson;
use super::prior::PriorMessages;
use super::state::State;
use crate::base::json::{self, RawObject};
use crate::model::ids::TaskId;
use crate::protocol::{
    Artifact, Message, Part, PartContent, Role, StreamResponse, Task, TaskArtifactUpdateEvent, TaskStatus,
    TaskStatusUpdateEvent,
};

#[derive(Debug, Clone)]
pub struct Snapshot {
    pub id: TaskId,
    pub state: State,
    /// The last event that was applied.
    pub seq: i32,
    pub task: Task,
    /// Of the request that opened the current turn.
    pub(crate) request_metadata: RawObject,
    /// What the task's first request brought with it.
    pub(crate) prior: Option<Box<PriorMessages>>,
    /// The weight of every event that was applied.
    pub(crate) log_bytes: usize,
    /// Where each artifact is in the task, by its id.
    artifact_indexes: HashMap<String, usize>,
}

impl Snapshot {
    pub fn empty(id: TaskId, context_id: String) -> Self {
        let status = TaskStatus { state: State::Submitted.into(), message: None, timestamp: None };
        let task = Task { id: id.to_string(), context_id, status, artifacts: None, history: None, metadata: None };
        Self {
            id,
            state: State::Submitted,
            seq: 0,
            task,
            request_metadata: RawObject::default(),
            prior: None,
            log_bytes: 0,
            artifact_indexes: HashMap::new(),
        }
    }

    pub fn with(mut self, log: impl IntoIterator<Item = Logged>) -> Self {
        for logged in log {
            self.apply(logged);
        }
        self
    }

    pub fn apply(&mut self, Logged { seq, event }: Logged) {
        self.seq = seq;
        self.log_bytes += event.weight();
        if let Some((state, at)) = event.transition() {
            self.state = state;
            self.task.status = TaskStatus { state: state.into(), message: None, timestamp: Some(at) };
        }
        match event {
            Event::Received { message, request_metadata, prior, .. } => {
                self.prior = self.prior.take().or(prior);
                self.request_metadata = request_metadata;
                self.add_to_history(message);
            }
            Event::Status { message, metadata, .. } => {
                if let Some(message) = message {
                    self.task.status.message = Some(self.with_task_ids(message.clone()));
                    self.add_to_history(message);
                }
                if !metadata.is_empty() {
                    self.task.metadata.get_or_insert_default().merge(&metadata);
                }
            }
            Event::Artifact { artifact, append, .. } => self.add_artifact(artifact, append),
            Event::Hidden { .. } => {}
        }
    }

    /// The event as a stream's subscriber gets it, unless it is hidden.
    pub fn announce(&self, event: Event) -> Option<StreamResponse> {
        let task_id = self.task.id.clone();
        let context_id = self.task.context_id.clone();
        let (at, state, message, metadata) = match event {
            Event::Artifact { artifact, append, last_chunk } => {
                return Some(StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
                    task_id,
                    context_id,
                    artifact,
                    append: Some(append),
                    last_chunk: Some(last_chunk),
                    metadata: None,
                }));
            }
            Event::Hidden { .. } => return None,
            Event::Received { at, state, .. } => (at, state, None, None),
            Event::Status { at, state, message, metadata, .. } => {
                (at, state, message, if metadata.is_empty() { None } else { Some(metadata) })
            }
        };
        let message = message.map(|message| self.with_task_ids(message));
        let status = TaskStatus { state: state.into(), message, timestamp: Some(at) };
        Some(StreamResponse::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata }))
    }

    /// The message that opened the current turn.
    pub fn request(&self) -> Option<&Message> {
        self.requests().next_back()
    }

    pub fn requests(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.task.history.iter().flatten().filter(|message| message.role == Role::User)
    }

    pub fn answer(&self) -> &[Part] {
        answer_of(&self.task)
    }

    /// The answer, then any question or reason for ending.
    pub(crate) fn reply(&self) -> impl Iterator<Item = &Part> {
        let last_words = self.task.status.message.iter().filter(|_| self.state != State::Completed);
        self.answer().iter().chain(last_words.flat_map(|message| &message.parts))
    }

    /// The turn as its conversation keeps it.
    pub(crate) fn exchange(&self) -> ExchangeJson {
        let request = self.request().map_or(&[][..], |message| &message.parts);
        ExchangeJson { request: json::text(&request), reply: json::text(&Vec::from_iter(self.reply())) }
    }

    /// What a blocking send answers: the task, or the message that its agent replied with in place of one.
    pub(crate) fn into_result(self, history_length: Option<usize>) -> StreamResponse {
        if self.task.metadata.as_ref().is_some_and(|metadata| metadata.find(REPLIED_KEY).is_some()) {
            let message_id = self.task.id.clone();
            return StreamResponse::Message(
                self.with_task_ids(Message { message_id, ..Message::new(Role::Agent, self.answer().to_vec()) }),
            );
        }
        StreamResponse::Task(self.into_task(history_length))
    }

    /// The task with at most the last `history_length` messages.
    pub(crate) fn into_task(mut self, history_length: Option<usize>) -> Task {
        if let Some(history) = &mut self.task.history
            && let Some(keep) = history_length
        {
            history.drain(..history.len().saturating_sub(keep));
        }
        self.task.history.take_if(|history| history.is_empty());
        self.task
    }

    fn with_task_ids(&self, message: Message) -> Message {
        Message { task_id: Some(self.task.id.clone()), context_id: Some(self.task.context_id.clone()), ..message }
    }

    fn add_to_history(&mut self, message: Message) {
        let message = self.with_task_ids(message);
        self.task.history.get_or_insert_default().push(message);
    }

    fn add_artifact(&mut self, artifact: Artifact, append: bool) {
        let artifacts = self.task.artifacts.get_or_insert_default();
        let index = *self.artifact_indexes.entry(artifact.artifact_id.clone()).or_insert(artifacts.len());
        match artifacts.get_mut(index) {
            Some(known) if append => append_parts(&mut known.parts, artifact.parts),
            Some(known) => *known = artifact,
            None => artifacts.push(artifact),
        }
    }
}

pub(crate) fn answer_of(task: &Task) -> &[Part] {
    let response = task.artifacts.iter().flatten().find(|artifact| artifact.artifact_id == RESPONSE);
    response.map_or(&[], |artifact| &artifact.parts)
}

/// Joins a chunk to what came before. Text that meets text of the same kind becomes one part.
pub fn append_parts(parts: &mut Vec<Part>, chunk: Vec<Part>) {
    let is_plain = |part: &Part| part.metadata.is_none() && part.media_type.is_none() && part.filename.is_none();
    let mut chunk = chunk.into_iter().peekable();
    // A chunk that only says that it is the last adds nothing.
    chunk.next_if(|next| !parts.is_empty() && is_plain(next) && next.as_text() == Some(""));
    if let Some(Part { content: PartContent::Text(text), metadata, media_type, filename }) = parts.last_mut()
        && let Some(next) = chunk.next_if(|next| {
            next.as_text().is_some()
                && (&next.metadata, &next.media_type, &next.filename) == (metadata, media_type, filename)
        })
    {
        text.push_str(next.as_text().unwrap_or_default());
    }
    parts.extend(chunk);
}
