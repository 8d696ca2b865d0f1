//! The shapes in which a stream can carry a task's artifacts. The log and the stored task are the same for all.

use std::collections::HashSet;

use crate::model::event::{Event, Logged};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Every event as it was logged.
    Chunks,
    /// Chunks and no text in progress notes, for a client that joins all the text that it sees.
    ChunksAlone,
    /// Chunks, then each artifact whole to replace them, for a client that does not join them.
    ChunksThenWhole,
    /// Each artifact once, as the turn ends, and no text in progress notes.
    Whole,
}

/// Rewrites one subscriber's events.
pub(crate) struct Shaper {
    shape: Shape,
    snapshot: Snapshot,
    /// The ids of the artifacts to send whole when the turn ends.
    to_send_whole: HashSet<String>,
    /// The last of the log's events that has been sent.
    sent_seq: i32,
}

/// The artifacts that may have been held back from a stream which was cut after `seen`.
pub(crate) fn held_back(seen: &[Logged]) -> HashSet<String> {
    // A client that was given an artifact event's id has been sent every artifact up to it.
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
    pub(crate) fn new(shape: Shape, snapshot: Snapshot, held_back: HashSet<String>) -> Self {
        let to_send_whole = if shape == Shape::Whole { held_back } else { HashSet::new() };
        Self { shape, sent_seq: snapshot.seq, snapshot, to_send_whole }
    }

    /// What to send for the log's next event. Each has the seq that a client would resume after.
    pub(crate) fn rewrite(&mut self, mut logged: Logged) -> Vec<Logged> {
        self.snapshot.apply(logged.clone());
        let mut events = Vec::new();
        if logged.event.ends_turn() {
            events = self.whole_artifacts(logged.seq - 1);
        }
        match &mut logged.event {
            Event::Artifact { artifact, last_chunk, .. } if self.shape != Shape::ChunksAlone => {
                self.to_send_whole.insert(artifact.artifact_id.clone());
                // Only the whole artifact is marked as the last chunk, since that is the one that a client may keep.
                if self.shape == Shape::Whole || *last_chunk {
                    return events;
                }
            }
            Event::Hidden { .. } => return events,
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

    /// The artifacts that were held back. Only the last has `seq` as its id, so a client that is cut off between two
    /// of them resumes from before the first, and loses none.
    fn whole_artifacts(&mut self, seq: i32) -> Vec<Logged> {
        let mut events = Vec::new();
        for artifact in self.snapshot.task.artifacts.iter().flatten() {
            if self.to_send_whole.remove(&artifact.artifact_id) {
                let event = Event::Artifact { artifact: artifact.clone(), append: false, last_chunk: true };
                events.push(Logged { seq: if self.to_send_whole.is_empty() { seq } else { self.sent_seq }, event });
            }
        }
        events
    }
}
