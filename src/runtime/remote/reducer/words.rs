//! What an agent says in status messages and messages. It is held until it is known to be a note or the answer.

use super::prose::{self, PARAGRAPH_BREAK};
use super::{Effects, parts};
use crate::protocol::{Part, PartContent, weight_of};

const MANY_PIECES: usize = 8;
/// A message that grows sends its files again each time. They are looked for among this many.
const RECENT_PARTS: usize = 16;
/// Some agents end the text so far with one.
const CURSOR: char = '▌';

#[derive(Default)]
pub struct Words {
    messages: Vec<Held>,
    /// What was said before the last tool call. It is the answer only if nothing else is.
    preamble: Vec<Part>,
    /// Whether an event with no words has come since the last one with some.
    after_gap: bool,
    bytes: usize,
}

/// What a last message is taken for, if it might be a note.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The agent ended its task with it, so it is the answer.
    None,
    /// There is nothing else to show.
    Answer,
    Note,
}

/// One message, which may have come in many events.
struct Held {
    id: String,
    text: String,
    /// As its first event had them, and any files that came later.
    parts: Vec<Part>,
    shape: Shape,
    /// Whether two pieces have met in white space, or there are many. Notes in lower case can pass for a few pieces.
    is_surely_streamed: bool,
    pieces: usize,
    /// How often it has grown by a longer prefix, while it may be growing.
    growths: usize,
}

enum Shape {
    /// Each event has started with all of the one before. These are their lengths. A few tokens can look the same.
    Growing(Vec<usize>),
    Pieces,
    /// It was streamed, and is known to be whole.
    Restated,
}

impl Held {
    fn was_streamed(&self) -> bool {
        matches!(self.shape, Shape::Pieces | Shape::Restated) || self.growths > 0
    }

    /// Gives false if `next` starts another message.
    fn extend(&mut self, id: &str, next: &str, after_gap: bool) -> bool {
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
            Shape::Pieces if prose::is_telling(&self.text) && next.starts_with(self.text.trim_end()) => {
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

    /// No more is coming. "ha" and "ha" were tokens, and "Hel" and "Hello" were not.
    fn settle(&mut self) {
        let starts_with_repeat = matches!(&self.shape, Shape::Growing(lengths) if lengths.get(1) == lengths.first());
        if starts_with_repeat && self.growths < 2 && !prose::is_whole(&self.text) {
            self.read_as_pieces();
        }
    }

    fn is_only_data(&self) -> bool {
        self.parts.iter().all(|part| matches!(part.content, PartContent::Data(_)))
    }

    /// Whether it is one text that came at once, and passes `test`.
    fn is_plain_and(&self, test: fn(&str) -> bool) -> bool {
        !self.was_streamed() && self.parts.len() == 1 && !self.text.is_empty() && test(&self.text)
    }

    fn has_something_to_say(&self) -> bool {
        !self.is_only_data() && !self.is_plain_and(prose::may_be_a_note)
    }

    fn into_parts(self) -> Vec<Part> {
        parts::with_all_text(self.parts, &self.text)
    }
}

impl Words {
    pub fn bytes(&self) -> usize {
        self.bytes + self.messages.last().map_or(0, |last| last.text.len())
    }

    pub fn was_streamed(&self) -> bool {
        self.messages.iter().any(Held::was_streamed)
    }

    pub fn is_in_pieces(&self) -> bool {
        self.messages.iter().any(|held| matches!(held.shape, Shape::Pieces))
    }

    pub fn is_one_whole_message(&self) -> bool {
        matches!(self.messages.as_slice(), [only] if only.text.is_empty() || prose::is_telling(&only.text))
    }

    pub fn note_gap(&mut self) {
        self.after_gap = true;
    }

    pub fn push(&mut self, id: &str, parts: Vec<Part>, out: &mut Effects) {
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
        self.messages.push(Held {
            id: id.to_owned(),
            shape: Shape::Growing(vec![text.len()]),
            text,
            parts,
            is_surely_streamed: false,
            pieces: 1,
            growths: 0,
        });
    }

    /// The words of the status that completes the task. They are the whole answer, unless they end one that was streamed or
    /// only say that the task is over. Gives whether the answer ends with them.
    pub fn push_closing(&mut self, id: &str, parts: Vec<Part>, has_artifact: bool, out: &mut Effects) -> bool {
        let text = parts::text(&parts);
        let is_only_text = parts.iter().all(|part| part.as_text().is_some());
        let last = self.messages.last();
        let is_last_piece = last.is_some_and(|last| {
            let is_a_token = !prose::is_whole(&text) && !text.starts_with(char::is_uppercase);
            let carries_on = prose::meet_in_a_space(&last.text, &text) && !prose::is_whole(&text);
            !text.starts_with(last.text.trim()) && (carries_on || matches!(last.shape, Shape::Pieces) && is_a_token)
        });
        let has_other = has_artifact || !self.preamble.is_empty() || last.is_some_and(Held::has_something_to_say);
        let said = last.map_or("", |last| last.text.trim());
        let is_restated =
            !said.is_empty() && (text.contains(said) || prose::is_telling(&text) && said.ends_with(text.trim()));
        if is_only_text && text.is_empty() {
            return false;
        }
        if is_only_text && has_other && !is_last_piece && !is_restated && prose::is_a_sign_off(&text) {
            out.note(parts);
            return false;
        }
        if !is_last_piece {
            let streamed = self.messages.pop_if(|last| last.is_surely_streamed && !is_restated);
            self.tell(&text, out);
            self.messages.extend(streamed.map(|mut streamed| {
                streamed.settle();
                Held { shape: Shape::Restated, ..streamed }
            }));
        }
        self.push(id, parts, out);
        true
    }

    /// A note that cannot be anything else is not kept waiting.
    pub fn release_sure_note(&mut self, out: &mut Effects) {
        if let Some(last) = self.messages.last().filter(|last| last.is_plain_and(prose::is_surely_a_note)) {
            out.note(last.parts.clone());
        }
    }

    /// A tool is called, so what was said before it is not the answer.
    pub fn end_step(&mut self, out: &mut Effects) {
        self.messages.iter_mut().for_each(Held::settle);
        if let Some(last) = self.messages.last().filter(|last| last.has_something_to_say()) {
            self.preamble = parts::with_all_text(last.parts.clone(), &last.text);
        }
        self.tell("", out);
    }

    /// Takes what a task's history says in place of what was heard, if that is more. `is_later` is whether things may
    /// have been said since the last that was heard.
    pub fn catch_up(&mut self, reread: Self, is_later: bool) {
        let size = |words: &Self| words.messages.iter().map(|held| held.text.len() + held.parts.len()).sum::<usize>();
        let has_anything = !reread.messages.is_empty() || !reread.preamble.is_empty();
        if size(&reread) > size(self) || is_later && has_anything && !self.was_streamed() {
            *self = reread;
        }
    }

    /// Takes out what is said elsewhere.
    pub fn forget(&mut self, elsewhere: &str) {
        let elsewhere = elsewhere.trim();
        if elsewhere.is_empty() {
            return;
        }
        self.preamble.clear();
        for held in &mut self.messages {
            // Before it is settled, since "Yes" and "Yes" are not tokens if the answer is "Yes".
            if !elsewhere.contains(held.text.trim()) {
                held.settle();
            }
            let said = held.text.trim();
            // Tokens may run from a preamble straight into the answer.
            let rest = if elsewhere.contains(said) { "" } else { said.strip_suffix(elsewhere).unwrap_or(&held.text) };
            held.shape = if held.was_streamed() { Shape::Restated } else { Shape::Growing(vec![rest.len()]) };
            held.text = rest.to_owned();
        }
    }

    /// It is all notes, except what `answer` says too.
    pub fn tell(&mut self, answer: &str, out: &mut Effects) {
        self.forget(answer);
        for held in std::mem::take(&mut self.messages) {
            tell_one(held, out);
        }
        self.bytes = 0;
    }

    pub fn take_answer(&mut self, doubt: Doubt, out: &mut Effects) -> Vec<Part> {
        self.messages.iter_mut().for_each(Held::settle);
        let has_several = self.messages.len() > 1;
        let is_note = |last: &mut Held| match doubt {
            Doubt::None => false,
            Doubt::Answer => {
                last.is_plain_and(prose::is_surely_a_note) || has_several && last.is_plain_and(prose::is_a_sign_off)
            }
            Doubt::Note => !last.has_something_to_say() || last.is_plain_and(prose::is_a_sign_off),
        };
        if let Some(last) = self.messages.pop_if(is_note) {
            tell_one(last, out);
        }
        let mut answer: Vec<Part> = Vec::new();
        for held in std::mem::take(&mut self.messages) {
            let follows_text = answer.last().is_some_and(|last| last.as_text().is_some());
            let mut parts = held.into_parts();
            if follows_text && parts.first().is_some_and(|first| first.as_text().is_some()) {
                parts.insert(0, Part::text(PARAGRAPH_BREAK));
            }
            parts::join(&mut answer, parts);
        }
        let preamble = std::mem::take(&mut self.preamble);
        self.bytes = 0;
        if answer.is_empty() && doubt == Doubt::Answer { preamble } else { answer }
    }

    /// Another message starts, which may show that the last one was a note.
    fn end_message(&mut self, next_says_nothing: bool, out: &mut Effects) {
        let Some(mut last) = self.messages.pop() else { return };
        last.settle();
        if !last.has_something_to_say() || !next_says_nothing && last.is_plain_and(prose::is_a_note_before_more) {
            self.bytes = self.bytes.saturating_sub(weight_of(&last.parts));
            tell_one(last, out);
        } else {
            self.bytes += last.text.len() + size_of::<Held>();
            self.messages.push(last);
        }
    }
}

fn tell_one(mut held: Held, out: &mut Effects) {
    held.settle();
    if held.text.trim().is_empty() {
        held.text.clear();
    }
    out.note(held.into_parts());
}
