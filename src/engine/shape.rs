//! The shapes in which a stream can carry a task's artifacts. The log and the stored task are the same for all.

use std::collections::HashSet;

use crate::model::event::{Event, Logged};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Every event as it was logged.
    Chunks,
    /// Chunks and no text in progress notes, for a client that joins all the text that it sees.
    ChunksAlone,
    /// Chunks, then each artifact whole in their place, for a client that does not join them.
    ChunksThenWhole,
    /// Each artifact once, as the turn ends, and no text in progress notes.
    Whole,
}

/// Rewrites one subscriber's events.
pub struct Shaper {
    shape: Shape,
    snapshot: Snapshot,
    /// The ids of the artifacts to send whole when the turn ends.
    owed: HashSet<String>,
    sent_seq: i32,
}

/// The artifacts that may have been held back from a stream which was cut after `seen`.
pub fn held_back(seen: &[Logged]) -> HashSet<String> {
    // A stream gives out an artifact event's id only with everything before it.
    if seen.last().is_some_and(|logged| logged.event.transition().is_none()) {
        return HashSet::new();
    }
    let this_turn = seen.iter().rev().take_while(|logged| !logged.event.ends_turn());
    let ids = this_turn.filter_map(|logged| match &logged.event {
        Event::Artifact { artifact, .. } => Some(artifact.artifact_id.clone()),
        _ => None,
    });
    ids.collect()
}

impl Shaper {
    pub fn new(shape: Shape, snapshot: Snapshot, held_back: HashSet<String>) -> Self {
        let owed = if shape == Shape::Whole { held_back } else { HashSet::new() };
        Self { shape, sent_seq: snapshot.seq, snapshot, owed }
    }

    /// What to send for the log's next event. Each has the place in the log to resume after.
    pub fn rewrite(&mut self, mut logged: Logged) -> Vec<Logged> {
        self.snapshot.apply(logged.clone());
        let mut events = Vec::new();
        if logged.event.ends_turn() {
            events = self.whole_artifacts(logged.seq - 1);
        }
        match &mut logged.event {
            Event::Artifact { artifact, last_chunk, .. } if self.shape != Shape::ChunksAlone => {
                self.owed.insert(artifact.artifact_id.clone());
                // Only the whole artifact is marked as the last chunk, since that is the one that a client may keep.
                if self.shape == Shape::Whole || *last_chunk {
                    return events;
                }
            }
            Event::Status { state: State::Working, message, .. } if self.shape != Shape::ChunksThenWhole => {
                if let Some(note) = message {
                    note.parts.retain(|part| part.as_text().is_none());
                }
                message.take_if(|note| note.parts.is_empty());
            }
            // The JWT channel repeats the answer here, and these clients would show it twice.
            Event::Status { state: State::Completed, message, .. } => {
                message.take_if(|message| message.parts == self.snapshot.answer());
            }
            _ => {}
        }
        self.sent_seq = logged.seq;
        events.push(logged);
        events
    }

    /// Only the last of them moves the stream's place to `seq`, so that resuming between two loses neither.
    fn whole_artifacts(&mut self, seq: i32) -> Vec<Logged> {
        let mut events = Vec::new();
        for artifact in self.snapshot.task.artifacts.iter().flatten() {
            if self.owed.remove(&artifact.artifact_id) {
                let event = Event::Artifact { artifact: artifact.clone(), append: false, last_chunk: true };
                events.push(Logged { seq: if self.owed.is_empty() { seq } else { self.sent_seq }, event });
            }
        }
        events
    }
}
