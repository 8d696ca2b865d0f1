//! Divides a request's `messages` into the new message and the conversation before it.

use serde::Deserialize;
use utoipa::ToSchema;

use super::content;
use super::error::ApiError;
use crate::base::error::Error;
use crate::base::json::RawJson;
use crate::model::exchange::Exchange;
use crate::model::prior::PriorMessages;
use crate::protocol::{Part, text_of};

const MAX_MESSAGES: usize = 4096;
/// Stands before an assistant's greeting, since some models take only a conversation that the user begins.
const OPENING: &str = "(The conversation begins.)";

/// Its other fields are ignored, since clients send back whatever a reply had.
#[derive(Deserialize, ToSchema)]
pub(super) struct RequestMessage {
    /// `system`, `developer`, `user` or `assistant`.
    role: String,
    /// A string, or a list of `text`, `image_url`, `file` and `input_audio` parts.
    #[schema(value_type = Option<Value>)]
    content: Option<RawJson>,
    #[schema(ignore, value_type = Option<Value>)]
    tool_calls: Option<RawJson>,
    #[schema(ignore, value_type = Option<Value>)]
    function_call: Option<RawJson>,
    /// Of an assistant's message that paused a task.
    portico_resume: Option<String>,
    /// Where LiteLLM moves the fields of a reply that it does not know.
    #[schema(ignore, value_type = Option<Value>)]
    provider_specific_fields: Option<RawJson>,
}

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) prior: PriorMessages,
    /// All that the user has said since the assistant last spoke.
    pub(super) new_parts: Vec<Part>,
    /// The last assistant message's. An earlier one's pause has been answered.
    pub(super) resume_id: Option<String>,
}

impl Conversation {
    pub(super) fn read(messages: Vec<RequestMessage>) -> Result<Self, ApiError> {
        if messages.len() > MAX_MESSAGES {
            return Err(Error::invalid("messages", format!("has more than the limit of {MAX_MESSAGES}")).into());
        }
        let mut conversation = Self::default();
        for (index, message) in messages.into_iter().enumerate() {
            conversation.add(message, &format!("messages[{index}]"))?;
        }
        Ok(conversation)
    }

    fn add(&mut self, message: RequestMessage, field: &str) -> Result<(), ApiError> {
        for (name, calls) in [("tool_calls", &message.tool_calls), ("function_call", &message.function_call)] {
            if calls.as_ref().is_some_and(|calls| calls.text() != "[]") {
                return Err(ApiError::unsupported(
                    format!("{field}.{name}"),
                    "is not supported: an agent runs its own tools",
                ));
            }
        }
        let content_field = format!("{field}.content");
        let parts = content::read(&message.content.unwrap_or_default(), &content_field)?;
        let text_alone = || {
            if parts.iter().any(|part| part.as_text().is_none()) {
                return Err(Error::invalid(&content_field, "must be text: only a user's message can have files"));
            }
            Ok(if parts.is_empty() { None } else { Some(text_of(&parts)) })
        };
        match message.role.as_str() {
            "user" => self.new_parts.extend(parts),
            "system" | "developer" => self.prior.instructions.extend(text_alone()?),
            "assistant" => {
                let moved = message.provider_specific_fields.unwrap_or_default();
                self.resume_id = message.portico_resume.or_else(|| moved.get("portico_resume").as_string());
                if let Some(text) = text_alone()? {
                    self.add_reply(Part::text(text));
                }
            }
            _ => {
                return Err(ApiError::unsupported(
                    format!("{field}.role"),
                    "must be system, developer, user or assistant",
                ));
            }
        }
        Ok(())
    }

    /// Messages in a row from one side are joined, so that the sides take turns.
    fn add_reply(&mut self, reply: Part) {
        let mut request = std::mem::take(&mut self.new_parts);
        if request.is_empty() {
            if let Some(last) = self.prior.exchanges.last_mut() {
                last.reply.push(reply);
                return;
            }
            request.push(Part::text(OPENING));
        }
        self.prior.exchanges.push(Exchange { request, reply: vec![reply] });
    }
}
