//! The conversation that a request brings with it, at a door whose callers keep their own.

use serde::{Deserialize, Serialize};

use super::exchange::Exchange;
use crate::protocol::{Part, text_of, weight_of};

/// What came before a task's first message, by its caller's account. None of it is more trusted than that message.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PriorMessages {
    /// The caller's system messages.
    pub(crate) instructions: Vec<String>,
    /// Oldest first. Each reply is text.
    pub(crate) exchanges: Vec<Exchange>,
}

impl PriorMessages {
    pub(crate) fn is_empty(&self) -> bool {
        self.instructions.is_empty() && self.exchanges.is_empty()
    }

    pub(crate) fn weight(&self) -> usize {
        let instructions: usize = self.instructions.iter().map(|text| size_of::<String>() + text.len()).sum();
        let exchanges = self.exchanges.iter().map(|exchange| weight_of(&exchange.request) + weight_of(&exchange.reply));
        instructions + exchanges.sum::<usize>()
    }

    /// The parts of each of the caller's earlier requests.
    pub(crate) fn requests(&self) -> impl Iterator<Item = &[Part]> {
        self.exchanges.iter().map(|exchange| exchange.request.as_slice())
    }

    /// The instructions, introduced as the caller's.
    pub(crate) fn instructions_notice(&self) -> Option<String> {
        if self.instructions.is_empty() {
            return None;
        }
        Some(format!("The user asks this of you for the whole conversation:\n{}", self.instructions.join("\n\n")))
    }

    /// For an agent that takes one message at a time: a transcript to put before the new message, with each file
    /// where it was sent.
    pub(crate) fn as_preface(&self) -> Vec<Part> {
        let mut parts = Vec::new();
        let mut paragraphs = Vec::from_iter(self.instructions_notice());
        if !self.exchanges.is_empty() {
            paragraphs.push("The conversation so far:".to_owned());
        }
        for Exchange { request, reply } in &self.exchanges {
            paragraphs.push(format!("User: {}", text_of(request)));
            let mut files = request.iter().filter(|part| part.as_text().is_none()).peekable();
            if files.peek().is_some() {
                parts.push(Part::text(std::mem::take(&mut paragraphs).join("\n\n")));
                parts.extend(files.cloned());
            }
            paragraphs.push(format!("Assistant: {}", text_of(reply)));
        }
        paragraphs.push("The user's new message:".to_owned());
        parts.push(Part::text(paragraphs.join("\n\n")));
        parts
    }
}
