//! A turn that ends by waiting for someone.

use serde_json::json;

use crate::features::connectors::arguments::Arguments;
use crate::model::ids::ApprovalId;
use crate::protocol::{Message, Part, Role};

/// On a status message: `pending` or `decided`.
const APPROVAL_KEY: &str = "portico/approval";

pub(crate) struct Pause {
    pub(crate) message: Message,
    /// What the next turn starts from.
    pub(crate) checkpoint: String,
    pub(crate) transcript_entry: Option<String>,
    /// Calls that wait for the owner. It is empty when the wait is a sub-agent's.
    pub(crate) approvals: Vec<ApprovalRequest>,
}

pub(crate) struct ApprovalRequest {
    pub(crate) id: ApprovalId,
    pub(crate) tool: String,
    /// The name is another agent's free text, such as a command line, and is erased with the arguments.
    pub(crate) tool_is_content: bool,
    pub(crate) connector: Option<String>,
    pub(crate) arguments: Arguments,
}

/// Text alone, with nothing that a client could take as a request for its own approval.
fn owner_notice(text: &str, stage: &str) -> Message {
    let metadata = Some([(APPROVAL_KEY, json!(stage))].into());
    Message { metadata, ..Message::new(Role::Agent, vec![Part::text(text)]) }
}

pub(super) fn waiting_for_owner() -> Message {
    let text = "This needs the approval of the agent's owner, and has not been done. Once they have decided, send \
                the same request again.";
    owner_notice(text, "pending")
}

pub(crate) fn decision_is_in() -> Message {
    owner_notice("The agent's owner has decided. Send the same request again to carry on.", "decided")
}

pub(crate) fn is_decided(message: &Message) -> bool {
    message.metadata.as_ref().is_some_and(|metadata| metadata.get(APPROVAL_KEY) == "decided")
}

pub(crate) fn is_for_owner(message: &Message) -> bool {
    message.metadata.as_ref().is_some_and(|metadata| metadata.find(APPROVAL_KEY).is_some())
}
