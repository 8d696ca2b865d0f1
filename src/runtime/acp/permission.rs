//! Puts a coding agent's permission requests through the guardrails.

use serde::{Deserialize, Serialize};

use super::tool_calls;
use crate::base::error::Result;
use crate::base::json;
use crate::features::approvals;
use crate::model::agent::guardrails::{Approver, Rules, Verdict};
use crate::model::enums::ApprovalStatus;
use crate::model::ids::ApprovalId;
use crate::protocol::hitl::{self, Request, Response, ToolCall};
use crate::runtime::Turn;
use crate::runtime::pause::{self, ApprovalRequest, Pause};
use crate::store::Db;

/// The checkpoint: which request the task is paused for, and whose it is to decide.
#[derive(Serialize, Deserialize)]
pub(crate) struct PendingPermission {
    id: ApprovalId,
    approver: Approver,
}

impl PendingPermission {
    pub(super) async fn is_approved(&self, turn: &Turn, db: &Db) -> Result<bool> {
        Ok(match (self.approver, hitl::payload(&turn.message).map(Response::deserialize)) {
            (Approver::Owner, _) => approvals::find_all(db, turn.agent.org_id, [self.id])
                .await?
                .iter()
                .any(|request| request.status == ApprovalStatus::Approved),
            (Approver::Caller, Some(Ok(Response::Approval { approvals }))) => {
                approvals.iter().any(|decision| decision.approved && decision.id == self.id.to_string())
            }
            (Approver::Caller, _) => false,
        })
    }
}

/// Whether the call is allowed, or the pause that waits to find out.
pub(crate) fn decide(
    call: &tool_calls::ToolCall,
    command: &str,
    rules: &Rules,
    turn: &Turn,
) -> Result<bool, Box<Pause>> {
    let kind = call.kind_name();
    let names = match &call.name {
        Some(name) => vec![name.as_str(), kind.as_str()],
        None => vec![kind.as_str()],
    };
    let rule = rules.first_match(Some(command), &names, call.title.as_deref());
    let approver = match rule.map_or(Verdict::Allow, |rule| rule.verdict) {
        Verdict::Allow => return Ok(true),
        Verdict::Deny => return Ok(false),
        Verdict::Ask(approver) if turn.takes_hitl => approver,
        // A caller without the extension has no way to approve.
        Verdict::Ask(_) => Approver::Owner,
    };
    let id = ApprovalId::generate();
    let name = call.display_name();
    let arguments = call.arguments();
    let (message, approvals) = match approver {
        Approver::Owner => (
            pause::waiting_for_owner(),
            vec![ApprovalRequest {
                id,
                tool: name,
                tool_is_content: true,
                connector: Some(command.to_owned()),
                arguments: arguments.into(),
            }],
        ),
        Approver::Caller => {
            let call_id = call.id.clone();
            (
                Request::approval_message(vec![ToolCall { id: id.to_string(), call_id, name, args: arguments }]),
                Vec::new(),
            )
        }
    };
    Err(Box::new(Pause {
        message,
        checkpoint: json::text(&PendingPermission { id, approver }),
        transcript_entry: None,
        approvals,
    }))
}
