//! Keeps track of a remote task's artifacts, and emits each once, however often it is sent.

mod answer;

use std::collections::{HashMap, HashSet};

use uuid::Uuid;

use self::answer::Answer;
use super::earlier::{Earlier, digest};
use super::parts::{self, Sorted};
use super::{Effect, Effects};
use crate::protocol::{Artifact, Part, weight_of};
use crate::runtime::remote::interrupts;

/// An artifact that is rewritten more often than this is next shown when the turn ends.
const MAX_LIVE_REWRITES: u32 = 3;
const MAX_HELD: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ArtifactRole {
    Answer,
    /// It is shown as an artifact of its own, beside the answer.
    Beside,
    /// It says nothing that the answer does not.
    Repeat,
}

struct TrackedArtifact {
    /// As much of it as this run has seen.
    artifact: Artifact,
    role: ArtifactRole,
    /// What joins it to the part of the answer before it.
    separator: &'static str,
    is_whole: bool,
    rewrites: u32,
    is_out_of_date: bool,
    was_appended_to: bool,
}

#[derive(Default)]
pub(crate) struct Artifacts<'a> {
    earlier: Earlier<'a>,
    known: Vec<TrackedArtifact>,
    index_by_id: HashMap<String, usize>,
    answer: Answer,
    /// The ids of artifacts that are the agent's reasoning, which is never shown.
    thoughts: HashSet<String>,
    /// New artifacts that are only data, and whether each is whole. If a pause comes next, they may be its questions.
    held: Vec<(Artifact, bool)>,
    /// The index of an artifact that has only repeated the answer so far, and how far into the answer it has got.
    repeating: Option<(usize, usize)>,
    /// The digests of artifacts that are not kept.
    dropped_digests: Vec<Uuid>,
    bytes: usize,
}

impl<'a> Artifacts<'a> {
    pub(crate) fn new(earlier: Earlier<'a>) -> Self {
        Self { earlier, ..Self::default() }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn digests(&self) -> Vec<Uuid> {
        self.known.iter().map(|known| digest(&known.artifact)).chain(self.dropped_digests.iter().copied()).collect()
    }

    /// Takes a whole artifact from a snapshot.
    pub(super) fn catch_up(&mut self, mut artifact: Artifact, out: &mut Effects) {
        if self.thoughts.contains(&artifact.artifact_id) {
            return;
        }
        let Some(Sorted { content, .. }) = parts::sort_artifact(&mut artifact) else { return };
        artifact.parts = content;
        if self.earlier.artifacts.is_empty() || !self.earlier.artifacts.contains(&digest(&artifact)) {
            self.add_content(artifact, false, false, out);
        }
    }

    /// Gives the chunk's tool calls and results.
    pub(crate) fn add(&mut self, mut chunk: Artifact, append: bool, last_chunk: bool, out: &mut Effects) -> Vec<Part> {
        // A thought's later chunks may not say what they are.
        if append && !parts::names_a_kind(&chunk.metadata) && self.thoughts.contains(&chunk.artifact_id) {
            return Vec::new();
        }
        let Some(Sorted { content, tools }) = parts::sort_artifact(&mut chunk) else {
            self.bytes += chunk.artifact_id.len();
            self.thoughts.insert(chunk.artifact_id);
            return Vec::new();
        };
        self.thoughts.remove(&chunk.artifact_id);
        self.add_content(Artifact { parts: content, ..chunk }, append, last_chunk, out);
        tools
    }

    pub(super) fn release_held(&mut self, out: &mut Effects) {
        for (artifact, is_whole) in std::mem::take(&mut self.held) {
            self.add_new(artifact, false, is_whole, out);
        }
    }

    /// Takes the held data that is a pause's question: what has the form of an interrupt, or all of it if the pause
    /// asks nothing else.
    pub(super) fn take_question(&mut self, has_no_other: bool) -> Vec<Part> {
        let asked = self.held.extract_if(.., |(artifact, _)| has_no_other || is_an_interrupt(artifact));
        let asked: Vec<Artifact> = asked.map(|(artifact, _)| artifact).collect();
        self.dropped_digests.extend(asked.iter().map(digest));
        asked.into_iter().flat_map(|artifact| artifact.parts).collect()
    }

    /// Emits everything that was held back or is out of date.
    pub(crate) fn flush(&mut self, out: &mut Effects) {
        self.release_held(out);
        self.end_repeating(out);
        if std::mem::take(&mut self.answer.is_out_of_date) {
            self.show_answer_again(out);
        }
        for known in self.known.iter_mut().filter(|known| known.is_out_of_date && known.role == ArtifactRole::Beside) {
            known.is_out_of_date = false;
            out.push(Effect::Beside { artifact: known.artifact.clone(), append: false, last_chunk: known.is_whole });
        }
    }

    fn add_content(&mut self, chunk: Artifact, append: bool, last_chunk: bool, out: &mut Effects) {
        let is_empty = chunk.parts.iter().all(|part| part.as_text() == Some(""));
        let is_known = |artifacts: &Self| artifacts.index_by_id.contains_key(&chunk.artifact_id);
        if is_empty && !(append && is_known(self)) {
            return;
        }
        let is_another_question =
            |(held, _): &(Artifact, bool)| is_an_interrupt(held) && held.artifact_id != chunk.artifact_id;
        if !(is_an_interrupt(&chunk) && self.held.len() < MAX_HELD && self.held.iter().all(is_another_question)) {
            self.release_held(out);
        }
        if !is_known(self) {
            self.end_repeating(out);
        }
        match self.index_by_id.get(&chunk.artifact_id).copied() {
            Some(index) => self.update(index, chunk, append, last_chunk, out),
            None if !append && chunk.parts.iter().all(|part| part.as_data().is_some()) => {
                self.held.push((chunk, last_chunk));
            }
            None if !append && let Some(from) = self.start_of_repeat(&chunk) => {
                let to = from + parts::text(&chunk.parts).len();
                self.repeating = Some((self.track(chunk, ArtifactRole::Repeat, "", last_chunk), to));
            }
            None => self.add_new(chunk, append, last_chunk, out),
        }
    }

    /// The artifact that was repeating the answer has ended, or has turned out to say something else.
    fn end_repeating(&mut self, out: &mut Effects) {
        if let Some((index, _)) = self.repeating.take() {
            self.reassign_role(index, out);
        }
    }

    fn reassign_role(&mut self, index: usize, out: &mut Effects) {
        let known = &mut self.known[index];
        let parts = std::mem::take(&mut known.artifact.parts);
        self.bytes = self.bytes.saturating_sub(weight_of(&parts));
        let artifact = Artifact { parts, ..known.artifact.clone() };
        let is_whole = known.is_whole;
        self.add_new(artifact, false, is_whole, out);
    }

    fn update(&mut self, index: usize, chunk: Artifact, append: bool, last_chunk: bool, out: &mut Effects) {
        let known = &mut self.known[index];
        if known.role == ArtifactRole::Repeat && known.artifact.parts.is_empty() {
            return;
        }
        let was_whole = known.is_whole;
        known.is_whole = last_chunk;
        known.artifact.name = chunk.name.clone().or(known.artifact.name.take());
        let more = if append { Some(chunk.parts.clone()) } else { remainder(&known.artifact.parts, &chunk.parts) };
        let Some(mut more) = more else {
            self.bytes = (self.bytes + weight_of(&chunk.parts)).saturating_sub(weight_of(&known.artifact.parts));
            known.artifact.parts = chunk.parts;
            return self.rewrite(index, out);
        };
        more.retain(|part| part.as_text() != Some(""));
        if let (Some(last), Some(first)) = (known.artifact.parts.last(), more.first_mut())
            && parts::continues(last, first)
        {
            *first = parts::with_text(last, first.as_text().unwrap_or_default());
        }
        self.bytes += more.iter().map(|part| part.as_text().map_or_else(|| part.weight(), str::len)).sum::<usize>();
        parts::join(&mut known.artifact.parts, more.clone());
        known.was_appended_to |= !more.is_empty();
        match known.role {
            ArtifactRole::Repeat if !more.is_empty() => {
                let text = parts::text(&more);
                let repeats = |at: usize| {
                    self.answer.text.get(at..).is_some_and(|so_far| !text.is_empty() && so_far.starts_with(&text))
                };
                match self.repeating.take_if(|(repeating, _)| *repeating == index) {
                    Some((_, at)) if repeats(at) => self.repeating = Some((index, at + text.len())),
                    _ => self.reassign_role(index, out),
                }
            }
            ArtifactRole::Beside if !known.is_out_of_date && (!more.is_empty() || last_chunk && !was_whole) => {
                let parts = if more.is_empty() { vec![Part::text("")] } else { more };
                out.push(Effect::Beside { artifact: Artifact { parts, ..chunk }, append: true, last_chunk });
            }
            ArtifactRole::Answer if !more.is_empty() && self.answer.indexes.last() == Some(&index) => {
                self.extend_answer(more, out)
            }
            ArtifactRole::Answer if !more.is_empty() => self.answer.is_out_of_date = true,
            _ => {}
        }
    }

    /// An artifact's content was replaced. Only the first few rewrites are emitted at once, because storing every one
    /// would take quadratic space.
    fn rewrite(&mut self, index: usize, out: &mut Effects) {
        let known = &mut self.known[index];
        match known.role {
            ArtifactRole::Answer => {
                self.answer.rewrites += 1;
                self.answer.continues_earlier = false;
                self.answer.is_out_of_date = self.answer.rewrites > MAX_LIVE_REWRITES;
                if !self.answer.is_out_of_date {
                    self.show_answer_again(out);
                }
            }
            ArtifactRole::Beside | ArtifactRole::Repeat => {
                self.repeating.take_if(|(repeating, _)| *repeating == index);
                known.role = ArtifactRole::Beside;
                known.rewrites += 1;
                known.is_out_of_date = known.rewrites > MAX_LIVE_REWRITES;
                if !known.is_out_of_date {
                    out.push(Effect::Beside {
                        artifact: known.artifact.clone(),
                        append: false,
                        last_chunk: known.is_whole,
                    });
                }
            }
        }
    }

    fn track(&mut self, artifact: Artifact, role: ArtifactRole, separator: &'static str, is_whole: bool) -> usize {
        self.bytes += weight_of(&artifact.parts) + artifact.artifact_id.len() + size_of::<TrackedArtifact>();
        self.index_by_id.insert(artifact.artifact_id.clone(), self.known.len());
        self.known.push(TrackedArtifact {
            artifact,
            role,
            separator,
            is_whole,
            rewrites: 0,
            is_out_of_date: false,
            was_appended_to: false,
        });
        self.known.len() - 1
    }

    fn stand_beside(&mut self, artifact: Artifact, append: bool, is_whole: bool, out: &mut Effects) {
        out.push(Effect::Beside { artifact: artifact.clone(), append, last_chunk: is_whole });
        self.track(artifact, ArtifactRole::Beside, "", is_whole);
    }
}

fn is_an_interrupt(artifact: &Artifact) -> bool {
    artifact.parts.iter().all(interrupts::is_valued)
}

/// What `whole` adds to `known`, if it starts with all of it.
fn remainder(known: &[Part], whole: &[Part]) -> Option<Vec<Part>> {
    let (last, before) = known.split_last()?;
    let (same_place, rest) = whole.get(before.len()..)?.split_first()?;
    if before.iter().zip(whole).any(|(one, other)| one.content != other.content) {
        return None;
    }
    let more = match (last.as_text(), same_place.as_text()) {
        (Some(text), Some(longer)) => Some(parts::with_text(last, longer.strip_prefix(text)?)),
        _ if last.content == same_place.content => None,
        _ => return None,
    };
    Some(more.into_iter().chain(rest.iter().cloned()).collect())
}
