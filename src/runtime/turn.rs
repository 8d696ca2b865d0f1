//! What a runtime is given for one turn, and how it says that the turn has ended.

use std::sync::Arc;

use super::pause::Pause;
use crate::base::json::RawObject;
use crate::model::door::DoorPolicy;
use crate::model::failure::Failure;
use crate::model::ids::{CallerId, ConversationId, KnowledgeBaseId, TaskId};
use crate::model::prior::PriorMessages;
use crate::model::state::State;
use crate::protocol::{Artifact, Message, Part, hitl};
use crate::store::entity::agent;

/// One message to a task, and the work on it until the task finishes or pauses.
pub(crate) struct Turn {
    pub(crate) task_id: TaskId,
    /// The task that the caller sees. It differs under delegation.
    pub(crate) root_task_id: TaskId,
    /// From 1. It rises when a pause is answered, and not when a run is recovered.
    pub(crate) number: i32,
    /// Whether another run of this turn came before this one.
    pub(crate) recovered: bool,
    pub(crate) agent: Arc<agent::Model>,
    /// Under delegation, whoever began the chain.
    pub(crate) caller_id: CallerId,
    pub(crate) conversation_id: ConversationId,
    /// Whether this is the conversation's first task, so that there is no history to load.
    pub(crate) opens_conversation: bool,
    pub(crate) policy: DoorPolicy,
    pub(crate) model: Option<String>,
    /// Whether a cap counts what its models cost, so that one with no price cannot be used.
    pub(crate) is_capped: bool,
    pub(crate) knowledge_base: Option<KnowledgeBaseId>,
    /// Whether the caller asked for the human-in-the-loop extension.
    pub(crate) takes_hitl: bool,
    pub(crate) message: Message,
    pub(crate) request_metadata: RawObject,
    /// The conversation that came with the task's first message.
    pub(crate) prior: Option<Box<PriorMessages>>,
    /// What the task's earlier runs made.
    pub(crate) artifacts: Vec<Artifact>,
    pub(crate) checkpoint: Option<String>,
    /// The entries that the task's checkpoints have added, in order.
    pub(crate) transcript: Vec<String>,
}

impl Turn {
    /// The message's parts for an agent that takes one message at a time. A task's first message has the conversation
    /// that came with it in front.
    pub(super) fn parts_to_pass_on(&self) -> Vec<Part> {
        let mut parts = match &self.prior {
            Some(prior) if self.number == 1 => prior.as_preface(),
            _ => Vec::new(),
        };
        parts.extend_from_slice(&self.message.parts);
        parts
    }

    /// The message's metadata, without what was meant for Portico.
    pub(super) fn metadata_to_pass_on(&self) -> RawObject {
        without_own_keys(self.message.metadata.clone().unwrap_or_default())
    }

    /// The same for the metadata of the request that brought the message.
    pub(super) fn request_metadata_to_pass_on(&self) -> RawObject {
        without_own_keys(self.request_metadata.clone())
    }

    pub(super) fn shows_tool_calls(&self) -> bool {
        self.policy.always_shows_tool_calls || self.agent.exposure.show_tool_calls
    }
}

fn without_own_keys(mut metadata: RawObject) -> RawObject {
    metadata.retain(|key| !(key == hitl::URI || key.starts_with("portico/") || key.starts_with("rival/")));
    metadata
}

/// How a turn ended, unless it was with a [`Failure`] in running it.
pub(crate) enum Ending {
    Completed,
    /// Completed, by an agent that answers with a message and no task. A blocking caller gets a message too.
    Replied,
    InputRequired(Box<Pause>),
    /// Failed, cancelled or rejected, by the agent's own doing.
    Stopped {
        state: State,
        why: Failure,
    },
}

/// A task that was cancelled or failed while its work may still be running elsewhere.
pub(crate) struct AbandonedTask {
    pub(crate) agent: agent::Model,
    pub(crate) task_id: TaskId,
    pub(crate) conversation_id: ConversationId,
    pub(crate) turn: i32,
    pub(crate) checkpoint: Option<String>,
}
