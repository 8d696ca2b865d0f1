//! The human-in-the-loop extension: questions and approvals as structured messages.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Message, Part, Role};
use crate::base::error::{Error, Result};
use crate::base::json::{self, RawJson, numbers};

pub(crate) const URI: &str = "https://kagent.dev/extensions/hitl/v1";
/// Where a message has its payload, as an error names it.
pub(crate) const FIELD: &str = "message.metadata[https://kagent.dev/extensions/hitl/v1]";
/// About 30,000 values.
const MAX_REPLY_TREE_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type")]
pub(crate) enum Request {
    #[serde(rename = "tool_approval_request")]
    Approval {
        #[serde(skip_serializing_if = "Option::is_none")]
        hint: Option<String>,
        tools: Vec<ToolCall>,
        #[serde(skip_serializing_if = "Option::is_none")]
        nested: Option<Nested>,
    },
    #[serde(rename = "ask_user_request")]
    Questions {
        id: String,
        questions: Vec<Question>,
        #[serde(skip_serializing_if = "Option::is_none")]
        nested: Option<Nested>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    #[serde(default)]
    pub(crate) call_id: String,
    pub(crate) name: String,
    #[serde(default, deserialize_with = "json::empty_if_null")]
    pub(crate) args: Map<String, Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) question: String,
    #[serde(default, deserialize_with = "json::empty_if_null")]
    pub(crate) choices: Vec<String>,
    #[serde(default)]
    pub(crate) multiple: bool,
}

/// Says that the request is a sub-agent's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Nested {
    pub(crate) subagent_name: String,
    pub(crate) task_id: String,
    pub(crate) context_id: String,
    pub(crate) tools: Vec<ToolCall>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type")]
pub(crate) enum Response {
    #[serde(rename = "tool_approval_response")]
    Approval { approvals: Vec<Decision> },
    #[serde(rename = "ask_user_response")]
    Answers { id: String, answers: Vec<UserChoice> },
}

#[derive(Debug, Deserialize)]
pub(crate) struct Decision {
    pub(crate) id: String,
    pub(crate) approved: bool,
    pub(crate) rejection_reason: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct UserChoice {
    answer: Vec<String>,
}

impl UserChoice {
    pub(crate) fn to_text(&self) -> String {
        if self.answer.is_empty() { "None of these".to_owned() } else { self.answer.join(", ") }
    }
}

/// A message counts only if it both lists the extension and has its payload.
pub(crate) fn raw_payload(message: &Message) -> Option<RawJson> {
    message.extensions.as_ref()?.iter().find(|uri| *uri == URI)?;
    message.metadata.as_ref()?.find(URI)
}

pub(crate) fn payload(message: &Message) -> Option<Value> {
    raw_payload(message).as_ref().map(tree_of)
}

/// Parses a pause's JSON. It may hold a call to approve, so a long number in its arguments becomes a string and is not
/// rounded.
pub(crate) fn tree_of(pause: &RawJson) -> Value {
    json::parse(numbers::quote_long(pause.text(), &["args", "arguments", "reason"]).as_bytes()).unwrap_or_default()
}

/// The payload is parsed, unlike the rest of a caller's metadata, so its size as a tree is bounded.
pub(crate) fn check_size(reply: &Message) -> Result<()> {
    if raw_payload(reply).is_some_and(|payload| payload.tree_bytes() > MAX_REPLY_TREE_BYTES) {
        return Err(Error::invalid(FIELD, "has far more values than a reply can need"));
    }
    Ok(())
}

/// The message with `payload` as its metadata, under this extension.
pub(crate) fn carrying(message: Message, payload: impl Into<RawJson>) -> Message {
    Message { extensions: Some(vec![URI.to_owned()]), metadata: Some([(URI, payload)].into()), ..message }
}

fn approval_text(tools: &[ToolCall]) -> String {
    format!("Approve or reject: {}.", tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", "))
}

impl Question {
    pub(crate) fn to_text(&self) -> String {
        let Self { question, choices, multiple } = self;
        match choices.as_slice() {
            [] => question.clone(),
            choices => format!("{question} ({} of: {})", if *multiple { "any" } else { "one" }, choices.join(", ")),
        }
    }
}

impl Request {
    pub(crate) fn of(message: &Message) -> Option<Self> {
        Self::deserialize(payload(message)?).ok()
    }

    pub(crate) fn message(&self, text: String) -> Message {
        carrying(Message::new(Role::Agent, vec![Part::text(text)]), json!(self))
    }

    pub(crate) fn approval_message(tools: Vec<ToolCall>) -> Message {
        let hint = approval_text(&tools);
        Self::Approval { hint: Some(hint.clone()), tools, nested: None }.message(hint)
    }

    /// For a caller who reads only text.
    pub(crate) fn to_text(&self) -> String {
        match self {
            Self::Approval { tools, .. } => approval_text(tools),
            Self::Questions { questions, .. } => questions.iter().map(Question::to_text).collect::<Vec<_>>().join("\n"),
        }
    }

    /// Reads a reply, which must answer exactly what was asked. `None` is a plain answer to a question.
    pub(crate) fn read_reply(&self, reply: &Message) -> Result<Option<Response>> {
        let invalid = |problem: &dyn std::fmt::Display| Error::invalid(FIELD, problem);
        let response = payload(reply).map(Response::deserialize).transpose().map_err(|error| invalid(&error))?;
        match (self, &response) {
            (Self::Questions { .. }, None) => {}
            (Self::Questions { id, questions, .. }, Some(Response::Answers { id: answered, answers })) => {
                if id != answered || answers.len() != questions.len() {
                    return Err(invalid(&format_args!(
                        "must have the id {id:?}, and {} answers in order",
                        questions.len()
                    )));
                }
            }
            (Self::Approval { tools, .. }, Some(Response::Approval { approvals })) => {
                let decided_once =
                    |tool: &ToolCall| approvals.iter().filter(|decision| decision.id == tool.id).count() == 1;
                if approvals.len() != tools.len() || !tools.iter().all(decided_once) {
                    return Err(invalid(&"must decide each of the request's tool ids exactly once"));
                }
            }
            (Self::Questions { .. }, _) => return Err(invalid(&"must be an ask_user_response")),
            (Self::Approval { .. }, _) => {
                return Err(invalid(&"must be a tool_approval_response, with the extension listed in `extensions`"));
            }
        }
        Ok(response)
    }
}
