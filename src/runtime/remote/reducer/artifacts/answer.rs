//! Decides which artifacts make up the answer, and emits the answer as they grow.

use super::{ArtifactRole, Artifacts};
use crate::model::event::RESPONSE;
use crate::protocol::{Artifact, Part, weight_of};
use crate::runtime::remote::reducer::earlier::{AnswerArtifact, digest};
use crate::runtime::remote::reducer::prose::{self, PARAGRAPH_BREAK};
use crate::runtime::remote::reducer::{Effect, Effects, parts};

#[derive(Default)]
pub(super) struct Answer {
    /// The artifacts that make it up, in order, as indexes into `Artifacts::known`.
    pub(crate) indexes: Vec<usize>,
    pub(crate) text: String,
    pub(super) rewrites: u32,
    /// It has changed, and will be emitted again as the turn ends.
    pub(super) is_out_of_date: bool,
    chunks: usize,
    /// Whether it starts with what an earlier turn left, which this run has not seen.
    pub(super) continues_earlier: bool,
    /// Its end, if that came in messages and not in an artifact.
    from_messages: Vec<Part>,
}

impl Artifacts<'_> {
    /// This turn's answer.
    pub(crate) fn text(&self) -> &str {
        &self.answer.text
    }

    pub(crate) fn has_text(&self) -> bool {
        !self.answer.text.trim().is_empty()
    }

    /// Whether this turn's artifacts have given an answer that is not blank.
    pub(crate) fn has_answer(&self) -> bool {
        self.answer.indexes.iter().any(|index| !is_blank(&self.known[*index].artifact.parts))
    }

    pub(crate) fn has_earlier_answer(&self) -> bool {
        self.earlier.answer.is_some()
    }

    pub(crate) fn answer_artifact(&self) -> Option<AnswerArtifact> {
        let Some(last) = self.answer.indexes.last().map(|index| &self.known[*index].artifact) else {
            return self.earlier.answer.clone();
        };
        let name = last.name.clone().or_else(|| self.earlier.answer.as_ref()?.name.clone());
        Some(AnswerArtifact { id: last.artifact_id.clone(), name })
    }

    /// Answers with text that came in messages. It follows this turn's artifacts, or replaces an earlier turn's answer.
    pub(crate) fn answer_from_messages(&mut self, mut ending: Vec<Part>, out: &mut Effects) {
        // A finished task may be read again, to fill in what its stream missed.
        if ending.is_empty()
            || !self.answer.from_messages.is_empty()
                && parts::text(&ending).len() <= parts::text(&self.answer.from_messages).len()
        {
            return;
        }
        if self.answer.indexes.is_empty() {
            self.set_earlier_aside(out);
        }
        let previous = std::mem::replace(&mut self.answer.from_messages, ending.clone());
        if !previous.is_empty() && !self.answer.indexes.is_empty() {
            // This takes the shorter ending out again.
            self.show_answer_again(out);
        }
        if self.has_text() && !self.answer.text.ends_with(char::is_whitespace) {
            ending.insert(0, Part::text(PARAGRAPH_BREAK));
        }
        let parts = self.in_answers_form(ending);
        out.push(Effect::Answer { parts, append: !self.answer.indexes.is_empty() });
    }

    /// If a new artifact's text only repeats the answer, the offset at which it does: the answer's start, or the start
    /// of its last artifact.
    pub(super) fn start_of_repeat(&self, artifact: &Artifact) -> Option<usize> {
        let latest = self.known[*self.answer.indexes.last()?].artifact.parts.last()?.as_text()?;
        let text = parts::text(&artifact.parts);
        let starts = [0, self.answer.text.len().saturating_sub(latest.len())];
        let repeats = |from: &usize| self.answer.text.get(*from..).is_some_and(|so_far| so_far.starts_with(&text));
        starts.into_iter().find(repeats).filter(|_| is_only_text(artifact) && !self.answer.is_out_of_date)
    }

    /// Gives a new artifact its role. It may carry on an earlier turn's answer, start the answer, restate it with more,
    /// repeat it, extend it, replace it or stand beside it.
    pub(super) fn add_new(&mut self, artifact: Artifact, append: bool, is_whole: bool, out: &mut Effects) {
        let id = artifact.artifact_id.as_str();
        let text = parts::text(&artifact.parts);
        let earlier = self.earlier.answer.as_ref().filter(|_| self.answer.indexes.is_empty());
        if earlier.is_some_and(|earlier| earlier.id == id) {
            out.push(Effect::Answer { parts: artifact.parts.clone(), append });
            self.answer.text = text;
            self.answer.continues_earlier = append;
            let index = self.track(artifact, ArtifactRole::Answer, "", is_whole);
            self.answer.indexes.push(index);
            return;
        }
        let outranks_earlier =
            earlier.is_none_or(|earlier| is_named_answer(&artifact.name) || !is_named_answer(&earlier.name));
        if (self.earlier.stands_beside)(id) || !outranks_earlier {
            let append = append && (self.earlier.stands_beside)(id);
            return self.stand_beside(artifact, append, is_whole, out);
        }
        let Some(latest) = self.answer.indexes.last().map(|index| &self.known[*index].artifact) else {
            self.set_earlier_aside(out);
            return self.start_answer(artifact, is_whole, out);
        };

        let is_only_text = is_only_text(&artifact);
        let is_final = artifact.name.as_ref().is_some_and(|name| name.to_lowercase().starts_with("final"));
        let is_alike = is_only_text && (artifact.name == latest.name || is_final && !is_named_answer(&latest.name));
        let so_far = self.answer.text.as_str();
        let is_named = is_named_answer(&latest.name);
        if is_alike && self.has_text() && text.len() > so_far.len() && text.starts_with(so_far) {
            let parts = self.in_answers_form(vec![Part::text(&text[so_far.len()..])]);
            out.push(Effect::Answer { parts, append: true });
            self.supersede(artifact, text, is_whole);
        } else if is_only_text && !append && self.repeats_answer(&text, artifact.name == latest.name) {
            self.track(artifact, ArtifactRole::Repeat, "", is_whole);
        } else if is_alike && self.has_text() {
            let before = parts::text(&latest.parts);
            // The last artifact was a whole message if it came in chunks. If it came at once it may have been one
            // token, and no paragraph break belongs after a token.
            let was_a_message = self.answer.indexes.last().is_some_and(|index| self.known[*index].was_appended_to);
            let is_apart =
                was_a_message && !prose::meet_in_a_space(&before, &text) || prose::starts_anew(&before, &text);
            let separator = if is_apart { PARAGRAPH_BREAK } else { "" };
            self.extend_answer(vec![Part::text(format!("{separator}{text}"))], out);
            let index = self.track(artifact, ArtifactRole::Answer, separator, is_whole);
            self.answer.indexes.push(index);
        } else if !is_named && (is_named_answer(&artifact.name) || !self.has_text() && !text.trim().is_empty()) {
            self.set_answer_aside(out);
            self.start_answer(artifact, is_whole, out);
        } else {
            self.stand_beside(artifact, false, is_whole, out);
        }
    }

    /// Whether a new artifact only says the answer again. The same token twice in a row does not count, and nor does
    /// text that starts or ends with a space, which is a chunk of something longer.
    fn repeats_answer(&self, text: &str, has_same_name: bool) -> bool {
        let so_far = self.answer.text.trim();
        let is_surely_all = text.trim() == so_far && (self.answer.chunks > 1 || !has_same_name);
        let is_its_end = prose::is_distinctive(text) && so_far.ends_with(text.trim_end());
        let leads_on = text.ends_with(' ') || text.starts_with(' ');
        self.has_text() && (is_surely_all || is_its_end && !leads_on)
    }

    fn start_answer(&mut self, artifact: Artifact, is_whole: bool, out: &mut Effects) {
        out.push(Effect::Answer { parts: artifact.parts.clone(), append: false });
        self.answer.text = parts::text(&artifact.parts);
        self.answer.chunks = 1;
        self.answer.is_out_of_date = false;
        self.answer.indexes = vec![self.track(artifact, ArtifactRole::Answer, "", is_whole)];
    }

    pub(super) fn extend_answer(&mut self, more: Vec<Part>, out: &mut Effects) {
        self.answer.text += &parts::text(&more);
        self.answer.chunks += 1;
        if !self.answer.is_out_of_date {
            let parts = self.in_answers_form(more);
            out.push(Effect::Answer { parts, append: true });
        }
    }

    /// Makes `artifact` the whole answer. It starts with all of the answer so far, so the older artifacts' copies are
    /// dropped.
    fn supersede(&mut self, artifact: Artifact, text: String, is_whole: bool) {
        for index in std::mem::take(&mut self.answer.indexes) {
            let known = &mut self.known[index];
            self.dropped_digests.push(digest(&known.artifact));
            self.bytes = self.bytes.saturating_sub(weight_of(&std::mem::take(&mut known.artifact.parts)));
            known.role = ArtifactRole::Repeat;
        }
        self.answer.text = text;
        self.answer.chunks += 1;
        self.answer.indexes = vec![self.track(artifact, ArtifactRole::Answer, "", is_whole)];
    }

    /// Gives new text the media type and metadata of the answer's text, since it is joined to that only if they are the
    /// same.
    fn in_answers_form(&self, more: Vec<Part>) -> Vec<Part> {
        let first = self.answer.indexes.first().and_then(|index| self.known[*index].artifact.parts.last());
        let mut parts = Vec::new();
        if let (Some(first), Some(next)) = (first, more.first())
            && parts::continues(first, next)
        {
            parts.push(parts::with_text(first, ""));
        }
        parts::join(&mut parts, more);
        parts
    }

    fn whole_answer(&self) -> Vec<Part> {
        let mut whole = Vec::new();
        for known in self.answer.indexes.iter().map(|index| &self.known[*index]) {
            if !known.separator.is_empty() {
                parts::join(&mut whole, vec![Part::text(known.separator)]);
            }
            parts::join(&mut whole, known.artifact.parts.clone());
        }
        whole
    }

    pub(super) fn show_answer_again(&mut self, out: &mut Effects) {
        let parts = self.whole_answer();
        self.answer.text = parts::text(&parts);
        out.push(Effect::Answer { parts, append: false });
    }

    fn set_answer_aside(&mut self, out: &mut Effects) {
        for index in std::mem::take(&mut self.answer.indexes) {
            let known = &mut self.known[index];
            known.role = ArtifactRole::Beside;
            let earlier = self.earlier.answer.take_if(|earlier| earlier.id == known.artifact.artifact_id);
            let name = known.artifact.name.clone().or_else(|| earlier.as_ref()?.name.clone());
            let append = earlier.is_some() && self.answer.continues_earlier;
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

fn is_blank(parts: &[Part]) -> bool {
    parts.iter().all(|part| part.as_text().is_some_and(|text| text.trim().is_empty()))
}
