//! Buffers the text of an agent's messages and status messages, until it is known to be a progress note or the answer.

use super::message::{BufferedMessage, Shape};
use super::prose::{self, PARAGRAPH_BREAK};
use super::{Effects, parts};
use crate::protocol::{Part, weight_of};

/// A message that grows sends its files again each time. They are looked for among this many.
const RECENT_PARTS: usize = 16;
/// Some agents end the text so far with this character.
const CURSOR: char = '▌';

#[derive(Default)]
pub(crate) struct MessageBuffer {
    messages: Vec<BufferedMessage>,
    /// What was said before the last tool call. It is the answer only if nothing else is.
    preamble: Vec<Part>,
    /// Whether an event with no text has come since the last one with some.
    after_gap: bool,
    bytes: usize,
}

/// When the last message counts as a progress note, and not as the answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NotePolicy {
    /// The agent ended its task with it, so it is the answer.
    Never,
    /// There is nothing else to show, so only an obvious note is one.
    IfCertain,
    /// There is another answer, so anything that looks like a note is one.
    IfLikely,
}

impl MessageBuffer {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes + self.messages.last().map_or(0, |last| last.text.len())
    }

    pub(super) fn was_streamed(&self) -> bool {
        self.messages.iter().any(BufferedMessage::was_streamed)
    }

    pub(super) fn is_in_pieces(&self) -> bool {
        self.messages.iter().any(|message| matches!(message.shape, Shape::Pieces))
    }

    pub(super) fn is_one_whole_message(&self) -> bool {
        matches!(self.messages.as_slice(), [only] if only.text.is_empty() || prose::is_distinctive(&only.text))
    }

    pub(super) fn note_gap(&mut self) {
        self.after_gap = true;
    }

    pub(crate) fn push(&mut self, id: &str, parts: Vec<Part>, out: &mut Effects) {
        let text = parts::text(&parts).trim_end_matches(CURSOR).to_owned();
        let mut others: Vec<Part> = parts.iter().filter(|part| part.as_text().is_none()).cloned().collect();
        if text.is_empty() && others.is_empty() {
            return;
        }
        let after_gap = std::mem::take(&mut self.after_gap);
        if let Some(last) = self.messages.last_mut()
            && if text.is_empty() { id == last.id && !last.is_only_data() } else { last.extend(id, &text, after_gap) }
        {
            others.retain(|part| !last.parts.iter().rev().take(RECENT_PARTS).any(|known| known == part));
            self.bytes += weight_of(&others);
            last.parts.extend(others);
            return;
        }
        self.end_message(text.is_empty() || prose::is_a_sign_off(&text), out);
        self.bytes += weight_of(&others);
        self.messages.push(BufferedMessage {
            id: id.to_owned(),
            shape: Shape::Growing(vec![text.len()]),
            text,
            parts,
            is_surely_streamed: false,
            pieces: 1,
            growths: 0,
        });
    }

    /// Takes the message of the status that completes the task. It is the whole answer, unless it is the last piece of
    /// a streamed one or only says that the task is over. Gives whether the answer ends with it.
    pub(super) fn push_closing(&mut self, id: &str, parts: Vec<Part>, has_artifact: bool, out: &mut Effects) -> bool {
        let text = parts::text(&parts);
        let is_only_text = parts.iter().all(|part| part.as_text().is_some());
        let last = self.messages.last();
        let is_last_piece = last.is_some_and(|last| {
            let is_a_token = !prose::is_whole(&text) && !text.starts_with(char::is_uppercase);
            let carries_on = prose::meet_in_a_space(&last.text, &text) && !prose::is_whole(&text);
            !text.starts_with(last.text.trim()) && (carries_on || matches!(last.shape, Shape::Pieces) && is_a_token)
        });
        let has_other =
            has_artifact || !self.preamble.is_empty() || last.is_some_and(BufferedMessage::has_something_to_say);
        let so_far = last.map_or("", |last| last.text.trim());
        let is_restated = !so_far.is_empty()
            && (text.contains(so_far) || prose::is_distinctive(&text) && so_far.ends_with(text.trim()));
        if is_only_text && text.is_empty() {
            return false;
        }
        if is_only_text && has_other && !is_last_piece && !is_restated && prose::is_a_sign_off(&text) {
            out.note(parts);
            return false;
        }
        if !is_last_piece {
            let streamed = self.messages.pop_if(|last| last.is_surely_streamed && !is_restated);
            self.emit_as_notes(&text, out);
            if let Some(mut streamed) = streamed {
                streamed.settle();
                self.messages.push(BufferedMessage { shape: Shape::Restated, ..streamed });
            }
        }
        self.push(id, parts, out);
        true
    }

    /// Emits the last message now if it is certainly a note, so that the caller sees progress as it happens.
    pub(super) fn release_sure_note(&mut self, out: &mut Effects) {
        if let Some(last) = self.messages.last().filter(|last| last.is_plain_and(prose::is_surely_a_note)) {
            out.note(last.parts.clone());
        }
    }

    /// A tool is called, so what was said before it is not the answer.
    pub(super) fn end_step(&mut self, out: &mut Effects) {
        self.messages.iter_mut().for_each(BufferedMessage::settle);
        if let Some(last) = self.messages.last().filter(|last| last.has_something_to_say()) {
            self.preamble = parts::with_all_text(last.parts.clone(), &last.text);
        }
        self.emit_as_notes("", out);
    }

    /// Replaces the buffer with one that was read from the task's history, if that has more. `is_later` is whether the
    /// history may have messages that the stream missed.
    pub(super) fn catch_up(&mut self, reread: Self, is_later: bool) {
        let size = |buffer: &Self| {
            buffer.messages.iter().map(|message| message.text.len() + message.parts.len()).sum::<usize>()
        };
        let has_anything = !reread.messages.is_empty() || !reread.preamble.is_empty();
        if size(&reread) > size(self) || is_later && has_anything && !self.was_streamed() {
            *self = reread;
        }
    }

    /// Removes text that `elsewhere` has too, so that it is not shown twice.
    pub(super) fn remove_repeats_of(&mut self, elsewhere: &str) {
        let elsewhere = elsewhere.trim();
        if elsewhere.is_empty() {
            return;
        }
        self.preamble.clear();
        for message in &mut self.messages {
            // Before it is settled, since "Yes" and "Yes" are not tokens if the answer is "Yes".
            if !elsewhere.contains(message.text.trim()) {
                message.settle();
            }
            let so_far = message.text.trim();
            // Tokens may run from a preamble straight into the answer.
            let rest =
                if elsewhere.contains(so_far) { "" } else { so_far.strip_suffix(elsewhere).unwrap_or(&message.text) };
            message.shape = if message.was_streamed() { Shape::Restated } else { Shape::Growing(vec![rest.len()]) };
            message.text = rest.to_owned();
        }
    }

    /// Emits every buffered message as a note, less the text that `answer` has too.
    pub(super) fn emit_as_notes(&mut self, answer: &str, out: &mut Effects) {
        self.remove_repeats_of(answer);
        for message in std::mem::take(&mut self.messages) {
            emit_note(message, out);
        }
        self.bytes = 0;
    }

    pub(super) fn take_answer(&mut self, policy: NotePolicy, out: &mut Effects) -> Vec<Part> {
        self.messages.iter_mut().for_each(BufferedMessage::settle);
        let has_several = self.messages.len() > 1;
        let is_note = |last: &mut BufferedMessage| match policy {
            NotePolicy::Never => false,
            NotePolicy::IfCertain => {
                last.is_plain_and(prose::is_surely_a_note) || has_several && last.is_plain_and(prose::is_a_sign_off)
            }
            NotePolicy::IfLikely => !last.has_something_to_say() || last.is_plain_and(prose::is_a_sign_off),
        };
        if let Some(last) = self.messages.pop_if(is_note) {
            emit_note(last, out);
        }
        let mut answer: Vec<Part> = Vec::new();
        for message in std::mem::take(&mut self.messages) {
            let follows_text = answer.last().is_some_and(|last| last.as_text().is_some());
            let mut parts = message.into_parts();
            if follows_text && parts.first().is_some_and(|first| first.as_text().is_some()) {
                parts.insert(0, Part::text(PARAGRAPH_BREAK));
            }
            parts::join(&mut answer, parts);
        }
        let preamble = std::mem::take(&mut self.preamble);
        self.bytes = 0;
        if answer.is_empty() && policy == NotePolicy::IfCertain { preamble } else { answer }
    }

    /// Another message starts, which may show that the last one was a note.
    fn end_message(&mut self, next_says_nothing: bool, out: &mut Effects) {
        let Some(mut last) = self.messages.pop() else { return };
        last.settle();
        if !last.has_something_to_say() || !next_says_nothing && last.is_plain_and(prose::is_a_note_before_more) {
            self.bytes = self.bytes.saturating_sub(weight_of(&last.parts));
            emit_note(last, out);
        } else {
            self.bytes += last.text.len() + size_of::<BufferedMessage>();
            self.messages.push(last);
        }
    }
}

fn emit_note(mut message: BufferedMessage, out: &mut Effects) {
    message.settle();
    if message.text.trim().is_empty() {
        message.text.clear();
    }
    out.note(message.into_parts());
}
