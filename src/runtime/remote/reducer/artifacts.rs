//! Decides which of a task's artifacts are its answer, and shows each once, however often it is sent.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::parts::{self, Sorted};
use super::prose::{self, PARAGRAPH_BREAK};
use super::{Effect, Effects, Tokens};
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::model::event::RESPONSE;
use crate::protocol::{Artifact, Part, weight_of};
use crate::runtime::remote::interrupts;

/// An artifact that is rewritten more often than this is next shown when the turn ends.
const MAX_LIVE_REWRITES: u32 = 3;
const MAX_HELD: usize = 64;

/// Which of the remote agent's artifacts holds the end of the answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerArtifact {
    pub id: String,
    pub name: Option<String>,
}

/// What a task's earlier turns and runs have left.
pub struct Earlier<'a> {
    pub answer: Option<AnswerArtifact>,
    /// The [`digest`] of each artifact, as of the last pause.
    pub artifacts: HashSet<Uuid>,
    /// Whether the artifact with this id has been shown beside the answer.
    pub stands_beside: Box<dyn Fn(&str) -> bool + Send + Sync + 'a>,
    pub tokens: Tokens,
}

impl Default for Earlier<'_> {
    fn default() -> Self {
        Self { answer: None, artifacts: HashSet::new(), stands_beside: Box::new(|_| false), tokens: Tokens::default() }
    }
}

pub fn digest(artifact: &Artifact) -> Uuid {
    let content =
        |part: &Part| part.as_text().map_or_else(|| json::text(&Part { metadata: None, ..part.clone() }), String::from);
    fingerprint(&[artifact.artifact_id.as_bytes(), artifact.parts.iter().map(content).collect::<String>().as_bytes()])
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Answer,
    Beside,
    /// It says nothing that the answer does not.
    Repeat,
}

struct Known {
    /// As much of it as this run has seen.
    artifact: Artifact,
    role: Role,
    /// What stands between it and the answer before it.
    lead: &'static str,
    is_whole: bool,
    rewrites: u32,
    is_out_of_date: bool,
    was_appended_to: bool,
}

#[derive(Default)]
pub struct Artifacts<'a> {
    earlier: Earlier<'a>,
    known: Vec<Known>,
    places: HashMap<String, usize>,
    /// The places of the artifacts that make up the answer, in order.
    answer: Vec<usize>,
    answer_text: String,
    answer_rewrites: u32,
    answer_is_out_of_date: bool,
    /// How many chunks have made it.
    answer_chunks: usize,
    /// Whether it starts with what an earlier turn left, which this run has not seen.
    continues_earlier: bool,
    /// The end of the answer, if that came outside any artifact.
    words: Vec<Part>,
    thoughts: HashSet<String>,
    /// New artifacts that are only data, and whether each is whole. If a pause comes next, they may be its questions.
    held: Vec<(Artifact, bool)>,
    /// The place of an artifact that has only repeated the answer so far, and how far into the answer it has got.
    repeating: Option<(usize, usize)>,
    /// The digests of artifacts that are not kept.
    let_go: Vec<Uuid>,
    bytes: usize,
}

impl<'a> Artifacts<'a> {
    pub fn new(earlier: Earlier<'a>) -> Self {
        Self { earlier, ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// This turn's answer.
    pub fn text(&self) -> &str {
        &self.answer_text
    }

    pub fn has_text(&self) -> bool {
        !self.answer_text.trim().is_empty()
    }

    /// Whether this turn has made one.
    pub fn has_answer(&self) -> bool {
        self.answer.iter().any(|place| !is_blank(&self.known[*place].artifact.parts))
    }

    pub fn has_earlier_answer(&self) -> bool {
        self.earlier.answer.is_some()
    }

    pub fn answer_artifact(&self) -> Option<AnswerArtifact> {
        let Some(last) = self.answer.last().map(|place| &self.known[*place].artifact) else {
            return self.earlier.answer.clone();
        };
        let name = last.name.clone().or_else(|| self.earlier.answer.as_ref()?.name.clone());
        Some(AnswerArtifact { id: last.artifact_id.clone(), name })
    }

    pub fn digests(&self) -> Vec<Uuid> {
        self.known.iter().map(|known| digest(&known.artifact)).chain(self.let_go.iter().copied()).collect()
    }

    /// Takes a whole artifact from a snapshot.
    pub fn catch_up(&mut self, mut artifact: Artifact, out: &mut Effects) {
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
    pub fn add(&mut self, mut chunk: Artifact, append: bool, last_chunk: bool, out: &mut Effects) -> Vec<Part> {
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

    pub fn release_held(&mut self, out: &mut Effects) {
        for (artifact, is_whole) in std::mem::take(&mut self.held) {
            self.add_new(artifact, false, is_whole, out);
        }
    }

    /// The held data, if it has the form of a question or the pause has no other.
    pub fn take_question(&mut self, has_no_other: bool) -> Vec<Part> {
        let asked = self.held.extract_if(.., |(artifact, _)| has_no_other || is_an_interrupt(artifact));
        let asked: Vec<Artifact> = asked.map(|(artifact, _)| artifact).collect();
        self.let_go.extend(asked.iter().map(digest));
        asked.into_iter().flat_map(|artifact| artifact.parts).collect()
    }

    /// Shows whatever has been put off.
    pub fn flush(&mut self, out: &mut Effects) {
        self.release_held(out);
        self.end_repeating(out);
        if std::mem::take(&mut self.answer_is_out_of_date) {
            self.show_answer_again(out);
        }
        for known in self.known.iter_mut().filter(|known| known.is_out_of_date && known.role == Role::Beside) {
            known.is_out_of_date = false;
            out.push(Effect::Beside { artifact: known.artifact.clone(), append: false, last_chunk: known.is_whole });
        }
    }

    /// For what the agent said outside any artifact. It follows this turn's artifacts, and takes an earlier turn's place.
    pub fn answer_in_words(&mut self, mut words: Vec<Part>, out: &mut Effects) {
        // A finished task may be read again, to fill in what its stream missed.
        if words.is_empty() || !self.words.is_empty() && parts::text(&words).len() <= parts::text(&self.words).len() {
            return;
        }
        if self.answer.is_empty() {
            self.set_earlier_aside(out);
        }
        if !std::mem::replace(&mut self.words, words.clone()).is_empty() && !self.answer.is_empty() {
            self.show_answer_again(out);
        }
        if self.has_text() && !self.answer_text.ends_with(char::is_whitespace) {
            words.insert(0, Part::text(PARAGRAPH_BREAK));
        }
        let parts = self.in_answers_form(words);
        out.push(Effect::Answer { parts, append: !self.answer.is_empty() });
    }

    fn add_content(&mut self, chunk: Artifact, append: bool, last_chunk: bool, out: &mut Effects) {
        let is_empty = chunk.parts.iter().all(|part| part.as_text() == Some(""));
        let is_known = |artifacts: &Self| artifacts.places.contains_key(&chunk.artifact_id);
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
        match self.places.get(&chunk.artifact_id).copied() {
            Some(place) => self.update(place, chunk, append, last_chunk, out),
            None if !append && chunk.parts.iter().all(|part| part.as_data().is_some()) => {
                self.held.push((chunk, last_chunk));
            }
            None if !append && let Some(from) = self.start_of_repeat(&chunk) => {
                let to = from + parts::text(&chunk.parts).len();
                self.repeating = Some((self.remember(chunk, Role::Repeat, "", last_chunk), to));
            }
            None => self.add_new(chunk, append, last_chunk, out),
        }
    }

    /// Where in the answer a new artifact's text stands already: at its start, or at that of its last artifact.
    fn start_of_repeat(&self, artifact: &Artifact) -> Option<usize> {
        let latest = self.known[*self.answer.last()?].artifact.parts.last()?.as_text()?;
        let text = parts::text(&artifact.parts);
        let starts = [0, self.answer_text.len().saturating_sub(latest.len())];
        let repeats = |from: &usize| self.answer_text.get(*from..).is_some_and(|said| said.starts_with(&text));
        starts.into_iter().find(repeats).filter(|_| is_only_text(artifact) && !self.answer_is_out_of_date)
    }

    /// The artifact that was repeating the answer has ended, or has turned out to say something else.
    fn end_repeating(&mut self, out: &mut Effects) {
        if let Some((place, _)) = self.repeating.take() {
            self.place_anew(place, out);
        }
    }

    fn place_anew(&mut self, place: usize, out: &mut Effects) {
        let known = &mut self.known[place];
        let parts = std::mem::take(&mut known.artifact.parts);
        self.bytes = self.bytes.saturating_sub(weight_of(&parts));
        let (artifact, is_whole) = (Artifact { parts, ..known.artifact.clone() }, known.is_whole);
        self.add_new(artifact, false, is_whole, out);
    }

    fn add_new(&mut self, artifact: Artifact, append: bool, is_whole: bool, out: &mut Effects) {
        let id = artifact.artifact_id.as_str();
        let text = parts::text(&artifact.parts);
        let earlier = self.earlier.answer.as_ref().filter(|_| self.answer.is_empty());
        if earlier.is_some_and(|earlier| earlier.id == id) {
            out.push(Effect::Answer { parts: artifact.parts.clone(), append });
            self.answer_text = text;
            self.continues_earlier = append;
            let place = self.remember(artifact, Role::Answer, "", is_whole);
            return self.answer.push(place);
        }
        let outranks_earlier =
            earlier.is_none_or(|earlier| is_named_answer(&artifact.name) || !is_named_answer(&earlier.name));
        if (self.earlier.stands_beside)(id) || !outranks_earlier {
            let append = append && (self.earlier.stands_beside)(id);
            return self.stand_beside(artifact, append, is_whole, out);
        }
        let Some(latest) = self.answer.last().map(|place| &self.known[*place].artifact) else {
            self.set_earlier_aside(out);
            return self.start_answer(artifact, is_whole, out);
        };

        let is_only_text = is_only_text(&artifact);
        let is_final = artifact.name.as_ref().is_some_and(|name| name.to_lowercase().starts_with("final"));
        let is_alike = is_only_text && (artifact.name == latest.name || is_final && !is_named_answer(&latest.name));
        let (said, is_named) = (self.answer_text.as_str(), is_named_answer(&latest.name));
        if is_alike && self.has_text() && text.len() > said.len() && text.starts_with(said) {
            let parts = self.in_answers_form(vec![Part::text(&text[said.len()..])]);
            out.push(Effect::Answer { parts, append: true });
            self.supersede(artifact, text, is_whole);
        } else if is_only_text && !append && self.repeats_answer(&text, artifact.name == latest.name) {
            self.remember(artifact, Role::Repeat, "", is_whole);
        } else if is_alike && self.has_text() {
            let before = parts::text(&latest.parts);
            // An artifact that came in chunks was a message, where one that came at once may have been a token.
            let was_a_message = self.answer.last().is_some_and(|place| self.known[*place].was_appended_to);
            let is_apart =
                was_a_message && !prose::meet_in_a_space(&before, &text) || prose::starts_anew(&before, &text);
            let lead = if is_apart { PARAGRAPH_BREAK } else { "" };
            self.extend_answer(vec![Part::text(format!("{lead}{text}"))], out);
            let place = self.remember(artifact, Role::Answer, lead, is_whole);
            self.answer.push(place);
        } else if !is_named && (is_named_answer(&artifact.name) || !self.has_text() && !text.trim().is_empty()) {
            self.set_answer_aside(out);
            self.start_answer(artifact, is_whole, out);
        } else {
            self.stand_beside(artifact, false, is_whole, out);
        }
    }

    /// A token that comes twice is no repeat, and nor is a chunk that leads on to another.
    fn repeats_answer(&self, text: &str, has_same_name: bool) -> bool {
        let said = self.answer_text.trim();
        let is_surely_all = text.trim() == said && (self.answer_chunks > 1 || !has_same_name);
        let is_its_end = prose::is_telling(text) && said.ends_with(text.trim_end());
        let leads_on = text.ends_with(' ') || text.starts_with(' ');
        self.has_text() && (is_surely_all || is_its_end && !leads_on)
    }

    fn update(&mut self, place: usize, chunk: Artifact, append: bool, last_chunk: bool, out: &mut Effects) {
        let known = &mut self.known[place];
        if known.role == Role::Repeat && known.artifact.parts.is_empty() {
            return;
        }
        let was_whole = known.is_whole;
        known.is_whole = last_chunk;
        known.artifact.name = chunk.name.clone().or(known.artifact.name.take());
        let more = if append { Some(chunk.parts.clone()) } else { remainder(&known.artifact.parts, &chunk.parts) };
        let Some(mut more) = more else {
            self.bytes = (self.bytes + weight_of(&chunk.parts)).saturating_sub(weight_of(&known.artifact.parts));
            known.artifact.parts = chunk.parts;
            return self.rewrite(place, out);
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
            Role::Repeat if !more.is_empty() => {
                let text = parts::text(&more);
                let repeats = |at: usize| {
                    self.answer_text.get(at..).is_some_and(|said| !text.is_empty() && said.starts_with(&text))
                };
                match self.repeating.take_if(|(repeating, _)| *repeating == place) {
                    Some((_, at)) if repeats(at) => self.repeating = Some((place, at + text.len())),
                    _ => self.place_anew(place, out),
                }
            }
            Role::Beside if !known.is_out_of_date && (!more.is_empty() || last_chunk && !was_whole) => {
                let parts = if more.is_empty() { vec![Part::text("")] } else { more };
                out.push(Effect::Beside { artifact: Artifact { parts, ..chunk }, append: true, last_chunk });
            }
            Role::Answer if !more.is_empty() && self.answer.last() == Some(&place) => self.extend_answer(more, out),
            Role::Answer if !more.is_empty() => self.answer_is_out_of_date = true,
            _ => {}
        }
    }

    /// Storing each of many rewrites would take room by the square of their number.
    fn rewrite(&mut self, place: usize, out: &mut Effects) {
        let known = &mut self.known[place];
        match known.role {
            Role::Answer => {
                self.answer_rewrites += 1;
                self.continues_earlier = false;
                self.answer_is_out_of_date = self.answer_rewrites > MAX_LIVE_REWRITES;
                if !self.answer_is_out_of_date {
                    self.show_answer_again(out);
                }
            }
            Role::Beside | Role::Repeat => {
                self.repeating.take_if(|(repeating, _)| *repeating == place);
                known.role = Role::Beside;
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

    fn remember(&mut self, artifact: Artifact, role: Role, lead: &'static str, is_whole: bool) -> usize {
        self.bytes += weight_of(&artifact.parts) + artifact.artifact_id.len() + size_of::<Known>();
        self.places.insert(artifact.artifact_id.clone(), self.known.len());
        self.known.push(Known {
            artifact,
            role,
            lead,
            is_whole,
            rewrites: 0,
            is_out_of_date: false,
            was_appended_to: false,
        });
        self.known.len() - 1
    }

    fn stand_beside(&mut self, artifact: Artifact, append: bool, is_whole: bool, out: &mut Effects) {
        out.push(Effect::Beside { artifact: artifact.clone(), append, last_chunk: is_whole });
        self.remember(artifact, Role::Beside, "", is_whole);
    }

    fn start_answer(&mut self, artifact: Artifact, is_whole: bool, out: &mut Effects) {
        out.push(Effect::Answer { parts: artifact.parts.clone(), append: false });
        self.answer_text = parts::text(&artifact.parts);
        self.answer_chunks = 1;
        self.answer_is_out_of_date = false;
        self.answer = vec![self.remember(artifact, Role::Answer, "", is_whole)];
    }

    fn extend_answer(&mut self, more: Vec<Part>, out: &mut Effects) {
        self.answer_text += &parts::text(&more);
        self.answer_chunks += 1;
        if !self.answer_is_out_of_date {
            let parts = self.in_answers_form(more);
            out.push(Effect::Answer { parts, append: true });
        }
    }

    /// The new artifact has all of the answer so far, so the old ones' copies of it are let go.
    fn supersede(&mut self, artifact: Artifact, text: String, is_whole: bool) {
        for place in std::mem::take(&mut self.answer) {
            let known = &mut self.known[place];
            self.let_go.push(digest(&known.artifact));
            self.bytes = self.bytes.saturating_sub(weight_of(&std::mem::take(&mut known.artifact.parts)));
            known.role = Role::Repeat;
        }
        self.answer_text = text;
        self.answer_chunks += 1;
        self.answer = vec![self.remember(artifact, Role::Answer, "", is_whole)];
    }

    /// Text joins the answer's text only if it has the same type and metadata.
    fn in_answers_form(&self, more: Vec<Part>) -> Vec<Part> {
        let first = self.answer.first().and_then(|place| self.known[*place].artifact.parts.last());
        let mut parts = Vec::from_iter(
            first
                .filter(|first| more.first().is_some_and(|next| parts::continues(first, next)))
                .map(|first| parts::with_text(first, "")),
        );
        parts::join(&mut parts, more);
        parts
    }

    fn whole_answer(&self) -> Vec<Part> {
        let mut whole = Vec::new();
        for known in self.answer.iter().map(|place| &self.known[*place]) {
            parts::join(&mut whole, Vec::from_iter((!known.lead.is_empty()).then(|| Part::text(known.lead))));
            parts::join(&mut whole, known.artifact.parts.clone());
        }
        whole
    }

    fn show_answer_again(&mut self, out: &mut Effects) {
        let parts = self.whole_answer();
        self.answer_text = parts::text(&parts);
        out.push(Effect::Answer { parts, append: false });
    }

    fn set_answer_aside(&mut self, out: &mut Effects) {
        for place in std::mem::take(&mut self.answer) {
            let known = &mut self.known[place];
            known.role = Role::Beside;
            let earlier = self.earlier.answer.take_if(|earlier| earlier.id == known.artifact.artifact_id);
            let name = known.artifact.name.clone().or_else(|| earlier.as_ref()?.name.clone());
            let append = earlier.is_some() && self.continues_earlier;
            if let Some(earlier) = earlier {
                out.push(Effect::EarlierAnswerAside(earlier));
            }
            if !is_blank(&known.artifact.parts) {
                let artifact = Artifact { name, ..known.artifact.clone() };
                out.push(Effect::Beside { artifact, append, last_chunk: known.is_whole });
            }
        }
    }

    fn set_earlier_aside(&mut self, out: &mut Effects) {
        if let Some(earlier) = self.earlier.answer.take() {
            let id = earlier.id.clone();
            let stood_beside = std::mem::replace(&mut self.earlier.stands_beside, Box::new(|_| false));
            self.earlier.stands_beside = Box::new(move |other| other == id || stood_beside(other));
            out.push(Effect::EarlierAnswerAside(earlier));
        }
    }
}

fn is_named_answer(name: &Option<String>) -> bool {
    name.as_deref() == Some(RESPONSE)
}

fn is_only_text(artifact: &Artifact) -> bool {
    artifact.parts.iter().all(|part| part.as_text().is_some() && part.filename.is_none())
}

fn is_an_interrupt(artifact: &Artifact) -> bool {
    artifact.parts.iter().all(interrupts::is_valued)
}

fn is_blank(parts: &[Part]) -> bool {
    parts.iter().all(|part| part.as_text().is_some_and(|text| text.trim().is_empty()))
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
