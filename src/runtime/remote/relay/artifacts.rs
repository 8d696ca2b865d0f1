//! Makes one of a remote task's artifacts the answer, and lets the others stand beside it.

use a2a::{Artifact, Part, PartContent};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Relay;
use crate::connectors::redact::Seam;
use crate::json;
use crate::secrets::fingerprint;
use crate::tasks::event::RESPONSE;
use crate::tasks::snapshot::append_parts;

/// An artifact that this run has seen, as the remote agent has it.
pub struct Known {
    artifact: Artifact,
    is_whole: bool,
    seam: Seam,
}

/// Which of the remote agent's artifacts is the answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    id: String,
    name: Option<String>,
}

impl Answer {
    fn is_named_so(&self) -> bool {
        self.name.as_deref() == Some(RESPONSE)
    }
}

/// What a snapshot adds to an artifact of text that we have the start of.
fn remainder(known: &Artifact, whole: &Artifact) -> Option<Part> {
    let text = |artifact: &Artifact| artifact.parts.iter().map(Part::as_text).collect::<Option<String>>();
    Some(with_text(whole.parts.last()?, text(whole)?.strip_prefix(&text(known)?)?))
}

fn with_text(part: &Part, text: &str) -> Part {
    Part { content: PartContent::Text(text.to_owned()), ..part.clone() }
}

fn digest(artifact: &Artifact) -> Uuid {
    let contents = artifact
        .parts
        .iter()
        .map(|part| part.as_text().map_or_else(|| json::text(&Part { metadata: None, ..part.clone() }), String::from));
    fingerprint(&[artifact.artifact_id.as_bytes(), contents.collect::<String>().as_bytes()])
}

impl Relay<'_> {
    /// Takes a whole artifact from a snapshot, unless we have it already.
    pub(super) fn catch_up(&mut self, artifact: Artifact) {
        let (fresh, known) = (digest(&artifact), self.known.get(&artifact.artifact_id).map(|known| &known.artifact));
        if self.place.earlier_artifacts.contains(&fresh)
            || known.map_or_else(|| self.is_as_stored(&artifact), |known| digest(known) == fresh)
        {
            return;
        }
        match known.and_then(|known| remainder(known, &artifact)) {
            Some(rest) => self.add(Artifact { parts: vec![rest], ..artifact }, true, false),
            None => self.add(artifact, false, false),
        }
    }

    pub(super) fn add(&mut self, chunk: Artifact, append: bool, last_chunk: bool) {
        if chunk.parts.is_empty() {
            return;
        }
        let id = chunk.artifact_id.clone();
        let before = self.known.remove(&id).or_else(|| {
            let stored = self.stored_as(&id);
            self.choose_answer(Answer { id: id.clone(), name: chunk.name.clone() });
            stored
        });
        let before = before.filter(|_| append);
        let append = before.is_some();
        let mut known = match before {
            Some(mut known) => {
                append_parts(&mut known.artifact.parts, chunk.parts.clone());
                Known { is_whole: last_chunk, ..known }
            }
            None => Known { artifact: chunk.clone(), is_whole: last_chunk, seam: Seam::default() },
        };
        self.emit(chunk, &mut known.seam, append, last_chunk);
        self.known.insert(id, known);
    }

    /// For an agent that has answered in a message. Its words follow this turn's artifact, if there is one.
    pub(super) fn answer_in_words(&mut self, parts: Vec<Part>) {
        self.release_held_text();
        if self.answer.is_some() {
            self.output.answer(parts);
        } else {
            self.set_answer_aside();
            self.output.replace_answer(parts);
        }
    }

    /// So that the next turn knows what this one has made.
    pub(super) fn note_artifacts_for_next_turn(&mut self) {
        self.place.earlier_artifacts.extend(self.known.values().map(|known| digest(&known.artifact)));
        self.place.earlier_answer = self.answer.clone().or(self.place.earlier_answer.take());
    }

    /// Lets out the ends of texts that looked like the start of a secret, and were not.
    pub(super) fn release_held_text(&mut self) {
        let mut known = std::mem::take(&mut self.known);
        for Known { artifact, seam, .. } in known.values_mut().filter(|known| known.seam.holds_text()) {
            let parts = Vec::from_iter(artifact.parts.last().map(|last| with_text(last, "")));
            self.emit(Artifact { parts, ..artifact.clone() }, seam, true, true);
        }
        self.known = known;
    }

    /// The answer is the artifact named `response`, or else the first of the latest turn.
    fn choose_answer(&mut self, new: Answer) {
        let earlier = self.place.earlier_answer.as_ref();
        if self.answer.is_none() && earlier.is_some_and(|earlier| earlier.id == new.id) {
            self.answer = earlier.cloned();
            return;
        }
        let takes_over = match (&self.answer, earlier) {
            (Some(answer), _) => new.is_named_so() && !answer.is_named_so(),
            (None, Some(earlier)) => new.is_named_so() || !earlier.is_named_so(),
            (None, None) => true,
        };
        if takes_over && !self.stored.contains_key(self.stand_in_for(&new.id).as_str()) {
            self.set_answer_aside();
            self.answer = Some(new);
        }
    }

    fn set_answer_aside(&mut self) {
        let Some(Answer { id, name }) = self.answer.take().or(self.place.earlier_answer.clone()) else { return };
        if let Some(mut known) = self.known.remove(&id).or_else(|| self.stored_as(&id)) {
            known.seam = Seam::default();
            self.emit(Artifact { name, ..known.artifact.clone() }, &mut known.seam, false, known.is_whole);
            self.known.insert(id, known);
        }
        if self.place.earlier_answer.take().is_some() {
            self.output.remember(&self.place);
        }
    }

    /// What an earlier run made of the artifact with this id.
    fn stored_as(&self, id: &str) -> Option<Known> {
        let was_answer = self.place.earlier_answer.as_ref().is_some_and(|earlier| earlier.id == id);
        let stored = *self.stored.get(if was_answer { RESPONSE.to_owned() } else { self.stand_in_for(id) }.as_str())?;
        let artifact = Artifact { artifact_id: id.to_owned(), ..stored.clone() };
        Some(Known { artifact, is_whole: true, seam: Seam::default() })
    }

    /// A recovered run takes everything afresh, since the lost one may have stopped in the middle of a secret.
    fn is_as_stored(&self, artifact: &Artifact) -> bool {
        let scrubbed = || Artifact { parts: self.scrubber.parts(artifact.parts.clone()), ..artifact.clone() };
        !self.turn.recovered
            && self
                .stored_as(&artifact.artifact_id)
                .is_some_and(|stored| digest(&stored.artifact) == digest(&scrubbed()))
    }

    fn emit(&self, chunk: Artifact, seam: &mut Seam, append: bool, last_chunk: bool) {
        let parts = self.scrubber.chunk(seam, chunk.parts, last_chunk);
        if self.answer.as_ref().is_some_and(|answer| answer.id == chunk.artifact_id) {
            if append { self.output.answer(parts) } else { self.output.replace_answer(parts) }
        } else if !parts.is_empty() {
            let artifact = Artifact {
                artifact_id: self.stand_in_for(&chunk.artifact_id),
                name: chunk.name.filter(|name| name != RESPONSE).map(|name| self.scrubber.text(&name)),
                description: chunk.description.map(|description| self.scrubber.text(&description)),
                parts,
                ..chunk
            };
            self.output.artifact_chunk(artifact, append, last_chunk);
        }
    }
}
