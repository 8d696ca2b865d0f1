//! A server with no parser for a model's reasoning leaves it at the start of the text, in `<think>` tags.

use super::reply::Reply;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct ThinkTags {
    stage: Stage,
    /// Everything that has been kept out of the answer.
    held: String,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The text so far could still become an opening tag.
    #[default]
    Undecided,
    Thinking,
    /// In the white space after the closing tag.
    Closed,
    Answering,
}

impl ThinkTags {
    /// Takes any reasoning out of the text that follows the first `shown` bytes.
    pub fn filter(&mut self, shown: usize, reply: &mut Reply) {
        if self.stage != Stage::Answering {
            let piece = reply.text.split_off(shown);
            self.read(&piece, reply);
            if reply.text[shown..] != piece {
                reply.last_message_at = 0;
            }
        }
    }

    fn read(&mut self, piece: &str, reply: &mut Reply) {
        match self.stage {
            Stage::Answering => reply.text += piece,
            Stage::Undecided => {
                self.held += piece;
                // This keeps a long run of white space from being read again for each piece of it.
                if piece.trim().is_empty() {
                    return;
                }
                let start = self.held.trim_start();
                if start.starts_with(OPEN) || !OPEN.starts_with(start) {
                    self.stage = if start.starts_with(OPEN) { Stage::Thinking } else { Stage::Answering };
                    let text = std::mem::take(&mut self.held);
                    self.read(&text, reply);
                }
            }
            Stage::Thinking => {
                let from = self.held.floor_char_boundary(self.held.len().saturating_sub(CLOSE.len()));
                self.held += piece;
                reply.reasoning_bytes += piece.len();
                if let Some(found) = self.held[from..].find(CLOSE) {
                    let rest = self.held.split_off(from + found + CLOSE.len());
                    reply.reasoning_bytes -= rest.len();
                    self.stage = Stage::Closed;
                    self.read(&rest, reply);
                }
            }
            Stage::Closed => {
                let answer = piece.trim_start();
                self.held += &piece[..piece.len() - answer.len()];
                if !answer.is_empty() {
                    self.stage = Stage::Answering;
                    reply.text += answer;
                }
            }
        }
    }

    /// Gives the reasoning with its tags.
    pub fn finish(&mut self, reply: &mut Reply) -> String {
        if self.stage == Stage::Undecided {
            reply.text += &std::mem::take(&mut self.held);
        }
        std::mem::take(&mut self.held)
    }
}
