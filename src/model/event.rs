//! The event log. A task's history, status and artifacts are stored only here, as JSON.

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::failure::{Failure, Reason};
use super::prior::PriorMessages;
use super::state::State;
use crate::base::clock;
use crate::base::json::RawObject;
use crate::protocol::{Artifact, Message, Part, Role};

/// The name and the id of the artifact that holds the answer.
pub(crate) const RESPONSE: &str = "response";
pub(crate) const USAGE_KEY: &str = "portico/usage";
/// Marks a task whose agent answered with a message alone.
pub(crate) const REPLIED_KEY: &str = "portico/replied";
const REASON_KEY: &str = "portico/reason";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A message from the caller, which opens a turn.
    Received {
        at: DateTime<Utc>,
        state: State,
        message: Message,
        /// The metadata beside the message, which a remote agent is sent too.
        #[serde(default, skip_serializing_if = "RawObject::is_empty")]
        request_metadata: RawObject,
        /// Only a task's first message can have these.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        prior: Option<Box<PriorMessages>>,
    },
    Status {
        at: DateTime<Utc>,
        state: State,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<Message>,
        /// Merged into the task's metadata.
        #[serde(default, skip_serializing_if = "RawObject::is_empty")]
        metadata: RawObject,
        /// A failure's cause in the provider's or remote agent's words. It is no part of the task that a caller sees.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error_detail: Option<String>,
    },
    Artifact {
        artifact: Artifact,
        append: bool,
        last_chunk: bool,
    },
    /// A tool call or its result that the caller is not shown. Only the organization's record has it.
    Hidden {
        at: DateTime<Utc>,
        message: Message,
    },
}

/// An event with its number in its task's log. The first is 1.
#[derive(Debug, Clone)]
pub struct Logged {
    pub seq: i32,
    pub event: Event,
}

/// To the millisecond, which is what the protocol shows and so what callers filter by.
pub(crate) fn now() -> DateTime<Utc> {
    clock::now().trunc_subsecs(3)
}

/// The reason in a status message that [`Event::ended`] made.
pub(crate) fn reason_in(message: &Message) -> Option<Reason> {
    let name = message.metadata.as_ref()?.get(REASON_KEY).as_string()?;
    Some(Reason::named(&name))
}

impl Event {
    pub fn status(state: State, message: Option<Message>) -> Self {
        Self::Status { at: now(), state, message, metadata: RawObject::default(), error_detail: None }
    }

    /// An ending that the caller is told the reason for.
    pub fn ended(state: State, why: &Failure) -> Self {
        let mut message = Message::new(Role::Agent, vec![Part::text(format!("{} ({})", why.message, why.reason))]);
        message.metadata = Some(RawObject::from([(REASON_KEY, json!(why.reason.name()))]));
        let error_detail = why.detail.clone();
        Self::Status { at: now(), state, message: Some(message), metadata: RawObject::default(), error_detail }
    }

    pub fn answer(parts: Vec<Part>, append: bool, last_chunk: bool) -> Self {
        let artifact_id = RESPONSE.to_owned();
        let name = Some(RESPONSE.to_owned());
        let artifact = Artifact { artifact_id, name, description: None, parts, metadata: None, extensions: None };
        Self::Artifact { artifact, append, last_chunk }
    }

    /// The state that the event puts its task in, and when.
    pub(crate) fn transition(&self) -> Option<(State, DateTime<Utc>)> {
        match self {
            Self::Received { state, at, .. } | Self::Status { state, at, .. } => Some((*state, *at)),
            Self::Artifact { .. } | Self::Hidden { .. } => None,
        }
    }

    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::Received { message, .. } | Self::Hidden { message, .. } => Some(message),
            Self::Status { message, .. } => message.as_ref(),
            Self::Artifact { .. } => None,
        }
    }

    /// Of an ending that the caller is told the reason for.
    pub fn reason(&self) -> Option<Reason> {
        reason_in(self.message()?)
    }

    pub fn error_detail(&self) -> Option<&str> {
        if let Self::Status { error_detail, .. } = self { error_detail.as_deref() } else { None }
    }

    pub(crate) fn is_answer(&self) -> bool {
        matches!(self, Self::Artifact { artifact, .. } if artifact.artifact_id == RESPONSE)
    }

    /// Whether it gives the caller some of the answer to read.
    pub(crate) fn has_answer_content(&self) -> bool {
        let is_content = |part: &Part| part.as_text().is_none_or(|text| !text.trim().is_empty());
        matches!(self, Self::Artifact { artifact, .. } if self.is_answer() && artifact.parts.iter().any(is_content))
    }

    pub fn ends_turn(&self) -> bool {
        self.transition().is_some_and(|(state, _)| !state.is_running())
    }

    /// About how many bytes it takes, in memory or as JSON.
    pub fn weight(&self) -> usize {
        let content = match self {
            Self::Received { message, request_metadata, prior, .. } => {
                message.weight() + request_metadata.text().len() + prior.as_deref().map_or(0, PriorMessages::weight)
            }
            Self::Status { message, metadata, .. } => {
                message.as_ref().map_or(0, Message::weight) + metadata.text().len()
            }
            Self::Artifact { artifact, .. } => artifact.weight(),
            Self::Hidden { message, .. } => message.weight(),
        };
        size_of::<Self>() + content
    }
}
