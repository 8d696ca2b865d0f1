//! A server with no parser for a model's reasoning leaves it at the start of the text, in `<think>` tags.
//! Some chat templates put the opening tag in the prompt, so that only the closing one comes.

use super::reply::{Reply, StopReason};

const OPEN: &str = "<think>";
pub(crate) const CLOSE: &str = "</think>";

#[derive(Default)]
pub(crate) struct ThinkTags {
    state: ParseState,
    /// Everything that has been kept out of the answer.
    held: String,
    /// Whether the text is taken for reasoning from its start, with no opening tag.
    template_opens: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum ParseState {
    /// The text so far could still become an opening tag.
    #[default]
    Undecided,
    Thinking,
    /// In the white space after the closing tag.
    Closed,
    Answering,
}

impl ThinkTags {
    pub(crate) fn new(template_opens: bool) -> Self {
        Self { template_opens, ..Self::default() }
    }

    pub(super) fn template_opens(&self) -> bool {
        self.template_opens
    }

    /// Takes any reasoning out of the text that follows the first `shown` bytes.
    pub(crate) fn filter(&mut self, shown: usize, reply: &mut Reply) {
        if self.state != ParseState::Answering {
            let piece = reply.text.split_off(shown);
            self.read(&piece, reply);
            if reply.text[shown..] != piece {
                reply.last_message_at = 0;
            }
        }
    }

    fn read(&mut self, piece: &str, reply: &mut Reply) {
        match self.state {
            ParseState::Answering => reply.text += piece,
            ParseState::Undecided => {
                self.held += piece;
                // This keeps a long run of white space from being read again for each piece of it.
                if piece.trim().is_empty() {
                    return;
                }
                let start = self.held.trim_start();
                if start.starts_with(OPEN) || !OPEN.starts_with(start) {
                    self.template_opens &= !start.starts_with(OPEN);
                    let is_thinking = self.template_opens || start.starts_with(OPEN);
                    self.state = if is_thinking { ParseState::Thinking } else { ParseState::Answering };
                    let text = std::mem::take(&mut self.held);
                    self.read(&text, reply);
                }
            }
            ParseState::Thinking => {
                let from = self.held.floor_char_boundary(self.held.len().saturating_sub(CLOSE.len()));
                self.held += piece;
                reply.reasoning_bytes += piece.len();
                if let Some(found) = self.held[from..].find(CLOSE) {
                    let rest = self.held.split_off(from + found + CLOSE.len());
                    reply.reasoning_bytes -= rest.len();
                    self.state = ParseState::Closed;
                    self.read(&rest, reply);
                }
            }
            ParseState::Closed => {
                let answer = piece.trim_start();
                self.held += &piece[..piece.len() - answer.len()];
                if !answer.is_empty() {
                    self.state = ParseState::Answering;
                    reply.text += answer;
                }
            }
        }
    }

    /// Whether the text has a closing tag with no opening one, so that all before it was reasoning. A tag inside code
    /// or a sentence is only being mentioned, and does not count.
    pub(super) fn ends_unopened_reasoning(&self, reply: &Reply) -> bool {
        let Some((before, _)) = reply.text.split_once(CLOSE) else { return false };
        let is_named = before.matches('`').count() % 2 == 1 || before.ends_with([' ', '"', '\'']);
        self.held.is_empty() && reply.reasoning_bytes == 0 && !before.contains(OPEN) && !is_named
    }

    /// Reads the whole text again, as reasoning from its start.
    pub(super) fn reread_as_opened(&mut self, reply: &mut Reply) {
        *self = Self::new(true);
        self.filter(0, reply);
    }

    /// Gives the reasoning with its tags.
    pub(crate) fn finish(&mut self, reply: &mut Reply) -> String {
        if self.template_opens && self.state == ParseState::Thinking && reply.stop == Some(StopReason::Natural) {
            // It came to its end with no closing tag, so it was the answer after all.
            self.template_opens = false;
            reply.reasoning_bytes -= self.held.len();
            reply.text += &std::mem::take(&mut self.held);
        } else if self.state == ParseState::Undecided {
            reply.text += &std::mem::take(&mut self.held);
        }
        std::mem::take(&mut self.held)
    }
}
