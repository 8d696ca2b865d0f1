//! Puts one message together from the events that carried it: as tokens, as ever longer prefixes, or all at once.

use super::{parts, prose};
use crate::protocol::{Part, PartContent};

const MANY_PIECES: usize = 8;

/// One message, which may have come in many events.
pub(crate) struct BufferedMessage {
    pub(crate) id: String,
    pub(crate) text: String,
    /// As its first event had them, and any files that came later.
    pub(crate) parts: Vec<Part>,
    pub(crate) shape: Shape,
    /// Whether two pieces joined at white space, or there are many. Without that, a few notes in lower case could look
    /// like pieces of one text.
    pub(super) is_surely_streamed: bool,
    pub(crate) pieces: usize,
    /// How often it has grown by a longer prefix, while it may be growing.
    pub(super) growths: usize,
}

impl BufferedMessage {
    pub(super) fn was_streamed(&self) -> bool {
        matches!(self.shape, Shape::Pieces | Shape::Restated) || self.growths > 0
    }

    /// Gives false if `next` starts another message.
    pub(crate) fn extend(&mut self, id: &str, next: &str, after_gap: bool) -> bool {
        if self.text.is_empty() {
            return false;
        }
        let is_same_message = !id.is_empty() && id == self.id;
        let is_set_apart = after_gap || !is_same_message && prose::is_whole(next);
        let is_new_sentence = is_set_apart && prose::is_new_sentence(&self.text, next);
        let is_sure_of_growth = self.growths > 1 || self.growths == 1 && self.text.trim().contains(' ');
        let may_be_another = !is_same_message || prose::may_be_a_note(&self.text) && prose::is_whole(next);
        match &mut self.shape {
            Shape::Growing(lengths) if next.starts_with(&self.text) => {
                lengths.push(next.len());
                self.growths += usize::from(next.len() > self.text.len());
                self.text += &next[self.text.len()..];
            }
            Shape::Growing(_) if is_sure_of_growth && next == self.text.trim_end() => {}
            // The pieces, once more and whole.
            Shape::Pieces if prose::is_distinctive(&self.text) && next.starts_with(self.text.trim_end()) => {
                next.clone_into(&mut self.text);
                self.shape = Shape::Restated;
            }
            Shape::Restated if next.starts_with(&self.text) => next.clone_into(&mut self.text),
            Shape::Restated => return false,
            _ if is_new_sentence => return false,
            Shape::Growing(_) if is_sure_of_growth => return false,
            Shape::Growing(_) if may_be_another && prose::starts_anew(&self.text, next) => return false,
            Shape::Growing(_) | Shape::Pieces => {
                self.read_as_pieces();
                self.is_surely_streamed |= prose::meet_in_a_space(&self.text, next);
                self.text += next;
            }
        }
        self.pieces += 1;
        self.is_surely_streamed |= is_sure_of_growth || self.pieces >= MANY_PIECES;
        true
    }

    fn read_as_pieces(&mut self) {
        self.growths = 0;
        if let Shape::Growing(lengths) = std::mem::replace(&mut self.shape, Shape::Pieces) {
            self.text = lengths.iter().map(|length| &self.text[..*length]).collect();
        }
    }

    /// Decides, now that no more is coming, whether the events were prefixes or tokens: "ha" and "ha" were tokens, and
    /// "Hel" and "Hello" were prefixes.
    pub(crate) fn settle(&mut self) {
        let starts_with_repeat = matches!(&self.shape, Shape::Growing(lengths) if lengths.get(1) == lengths.first());
        if starts_with_repeat && self.growths < 2 && !prose::is_whole(&self.text) {
            self.read_as_pieces();
        }
    }

    pub(super) fn is_only_data(&self) -> bool {
        self.parts.iter().all(|part| matches!(part.content, PartContent::Data(_)))
    }

    /// Whether it is one text that came at once, and passes `test`.
    pub(super) fn is_plain_and(&self, test: fn(&str) -> bool) -> bool {
        !self.was_streamed() && self.parts.len() == 1 && !self.text.is_empty() && test(&self.text)
    }

    pub(super) fn has_something_to_say(&self) -> bool {
        !self.is_only_data() && !self.is_plain_and(prose::may_be_a_note)
    }

    pub(crate) fn into_parts(self) -> Vec<Part> {
        parts::with_all_text(self.parts, &self.text)
    }
}

pub(crate) enum Shape {
    /// Each event has repeated all of the one before, and these are their lengths. They are kept because a few tokens
    /// can look the same, and must then be joined after all.
    Growing(Vec<usize>),
    /// Each event has been the next piece.
    Pieces,
    /// It was streamed, and is known to be whole.
    Restated,
}
