//! Chooses the shape of a caller's stream: by its grant, or else by the marks that its client leaves on a request.
//!
//! Most of these clients send no name, so the marks come from their source. `tests/run frameworks` checks them. A
//! client that is mistaken for another still gets a stream that the specification allows.

use super::headers::Headers;
use crate::engine::shape::Shape;
use crate::engine::watch::Watch;
use crate::model::enums::Streaming;
use crate::protocol::envelope::{Call, Method};
use crate::protocol::version::Version;
use crate::protocol::{Message, Part};

/// ADK puts this before what it relays from another of its agents.
const ADK_PREAMBLE: &str = "For context: below is a transcript of what another agent did";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Client {
    /// Keeps only the chunk that is marked as the last.
    Adk,
    /// Ends each part with a newline.
    Strands,
    /// Joins every text that it sees with spaces.
    CrewAi,
    /// LiteLLM and Agent Framework, which pass on each text as it comes and cannot take one back.
    Appending,
    Other,
}

impl Client {
    pub(crate) fn of(headers: &Headers, call: &Call) -> Self {
        if !matches!(call.method, Method::Stream | Method::Subscribe) {
            return Self::Other;
        }
        if ["litellm/", "agent-framework"].iter().any(|name| headers.user_agent.starts_with(name)) {
            return Self::Appending;
        }
        // The Python SDK for 0.3 asks even a stream to block.
        let configuration = call.params.get("configuration");
        if call.version != Version::V03
            || configuration.get("blocking") != true
            || !headers.user_agent.starts_with("python-httpx/")
        {
            return Self::Other;
        }
        // Left to itself, that SDK names no output modes, and writes ids with hyphens.
        let is_bare_uuid = |id: &str| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let modes = configuration.get("acceptedOutputModes");
        let message_id = || call.params.get("message").get("messageId").as_string();
        match modes.items().next() {
            Some(_) => Self::CrewAi,
            None if modes.is_array() && message_id().as_deref().is_some_and(is_bare_uuid) => Self::Strands,
            _ => Self::Other,
        }
    }

    /// ADK marks a message's parts, but not those that answer a pause, so the task's earlier messages count too.
    pub(super) fn or_author_of<'a>(self, requests: impl Iterator<Item = &'a Message>) -> Self {
        let mut parts = requests.flat_map(|message| &message.parts);
        if self != Self::CrewAi && parts.any(is_from_adk) { Self::Adk } else { self }
    }

    pub(super) fn shape_of(self, watch: &Watch) -> Shape {
        let access = watch.access();
        let may_replace_answer = access.agent.runtime.may_replace_answer();
        match (access.streaming, self) {
            (Streaming::Chunks, _) | (Streaming::Auto, Self::Other) => Shape::Chunks,
            (Streaming::Whole, _) | (Streaming::Auto, Self::CrewAi) => Shape::Whole,
            (Streaming::Auto, Self::Adk | Self::Strands) => Shape::ChunksThenWhole,
            (Streaming::Auto, Self::Appending) if may_replace_answer => Shape::Whole,
            (Streaming::Auto, Self::Appending) => Shape::ChunksAlone,
        }
    }
}

fn is_from_adk(part: &Part) -> bool {
    let is_user_input = part.metadata.as_ref().is_some_and(|metadata| metadata.get("is_user_input") == true);
    is_user_input || part.as_text().is_some_and(|text| text.starts_with(ADK_PREAMBLE))
}
