//! Masks a remote agent's address, credentials and ids in its output.

use std::sync::Arc;

use serde_json::Value;

use crate::base::redact::{Kind, RedactBuffer, Redactor};
use crate::protocol::{Part, PartContent, steps};
use crate::runtime::remote::privacy::Privacy;

const MAX_ID_BYTES: usize = 256;
const SHORTEST_MIXED_ID: usize = 12;
const SHORTEST_PLAIN_ID: usize = 20;

pub(crate) struct Scrubber {
    privacy: Privacy,
    shows_tool_calls: bool,
}

impl Scrubber {
    pub(crate) fn new(privacy: Privacy, shows_tool_calls: bool) -> Self {
        Self { privacy, shows_tool_calls }
    }

    pub(super) fn hide_id(&mut self, id: &str) {
        if looks_generated(id) {
            self.privacy.redactor.hide(id, Kind::Id);
        }
    }

    fn redactor(&self) -> Arc<Redactor> {
        self.privacy.redactor.current()
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.redactor().text(text)
    }

    pub(crate) fn value(&self, value: Value) -> Value {
        self.redactor().value(value)
    }

    pub(crate) fn parts(&self, parts: Vec<Part>) -> Vec<Part> {
        self.chunk(&mut RedactBuffer::default(), parts, true)
    }

    /// A secret may lie across text parts that follow each other, in one chunk or in several.
    pub(crate) fn chunk(&self, buffer: &mut RedactBuffer, parts: Vec<Part>, is_last: bool) -> Vec<Part> {
        let text_has_ended = buffer.holds_text() && parts.first().is_none_or(|first| first.as_text().is_none());
        let mut clean = Vec::new();
        if text_has_ended {
            clean.push(Part::text(self.redactor().rest(buffer)));
        }
        let mut parts = parts.into_iter().peekable();
        while let Some(part) = parts.next() {
            clean.extend(self.part(part, |text| {
                let start = self.redactor().chunk(buffer, text);
                if parts.peek().map_or(is_last, |next| next.as_text().is_none()) {
                    start + &self.redactor().rest(buffer)
                } else {
                    start
                }
            }));
        }
        clean
    }

    fn file_url(&self, url: &str) -> String {
        self.privacy.files.as_ref().and_then(|files| files.link_to(url)).unwrap_or_else(|| self.text(url))
    }

    /// `None` for a tool call that is not to be shown.
    fn part(&self, part: Part, scrub_text: impl FnOnce(&str) -> String) -> Option<Part> {
        Some(self.masked(steps::in_our_spelling(part, self.shows_tool_calls)?, scrub_text))
    }

    /// Keeps the tool calls, whether the caller is shown them or not.
    pub(super) fn tool_parts(&self, parts: Vec<Part>) -> Vec<Part> {
        let ours = parts.into_iter().filter_map(|part| steps::in_our_spelling(part, true));
        ours.map(|part| self.masked(part, |text| self.text(text))).collect()
    }

    fn masked(&self, part: Part, scrub_text: impl FnOnce(&str) -> String) -> Part {
        let content = match part.content {
            PartContent::Text(text) => PartContent::Text(scrub_text(&text)),
            PartContent::Url(url) => PartContent::Url(self.file_url(&url)),
            PartContent::Data(data) => PartContent::Data(self.redactor().json(&data)),
            raw @ PartContent::Raw(_) => raw,
        };
        let metadata = part.metadata.and_then(|metadata| self.redactor().json(&metadata).as_object());
        Part { content, metadata, filename: part.filename.map(|name| self.text(&name)), ..part }
    }
}

/// Only an id that looks generated is masked. One like `10000042`, `ticket-42` or `conversation` could be an ordinary
/// part of an answer.
fn looks_generated(id: &str) -> bool {
    let is_mixed = id.bytes().any(|byte| byte.is_ascii_digit()) && id.bytes().any(|byte| byte.is_ascii_alphabetic());
    let shortest = if is_mixed { SHORTEST_MIXED_ID } else { SHORTEST_PLAIN_ID };
    (shortest..=MAX_ID_BYTES).contains(&id.len())
}
