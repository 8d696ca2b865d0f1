//! Puts a coding agent's permission requests through the guardrails.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
pub struct Asked {
    id: ApprovalId,
    approver: Approver,
}

impl Asked {
    pub async fn is_approved(&self, turn: &Turn, db: &Db) -> Result<bool> {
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

/// The protocol gives a call a title for people and a kind, and only sometimes a name.
pub fn name_of(call: &Value) -> String {
    ["name", "title", "kind"].into_iter().find_map(|field| call[field].as_str()).unwrap_or("tool").replace('\0', "")
}

pub fn arguments_of(call: &Value) -> Map<String, Value> {
    match &call["rawInput"] {
        Value::Object(arguments) => arguments.clone(),
        Value::Null => Map::new(),
        other => Map::from_iter([("input".to_owned(), other.clone())]),
    }
}

/// Whether the call is allowed, or the pause that waits to find out.
pub fn judge(call: &Value, command: &str, rules: &Rules, turn: &Turn) -> Result<bool, Box<Pause>> {
    let (name, arguments) = (name_of(call), arguments_of(call));
    // `other` is the protocol's default kind.
    let names = Vec::from_iter(call["name"].as_str().into_iter().chain([call["kind"].as_str().unwrap_or("other")]));
    let rule = rules.first_match(Some(command), &names, call["title"].as_str());
    let approver = match rule.map_or(Verdict::Allow, |rule| rule.verdict) {
        Verdict::Allow => return Ok(true),
        Verdict::Deny => return Ok(false),
        Verdict::Ask(approver) => {
            if turn.takes_hitl {
                approver
            } else {
                Approver::Owner
            }
        }
    };
    let id = ApprovalId::generate();
    let (message, approvals) = match approver {
        Approver::Owner => (
            pause::waiting_for_owner(),
            vec![ApprovalRequest { id, tool: name, connector: Some(command.to_owned()), arguments: arguments.into() }],
        ),
        Approver::Caller => {
            let call_id = call["toolCallId"].as_str().unwrap_or_default().to_owned();
            (
                Request::approval_message(vec![ToolCall { id: id.to_string(), call_id, name, args: arguments }]),
                Vec::new(),
            )
        }
    };
    Err(Box::new(Pause { message, checkpoint: json::text(&Asked { id, approver }), approvals }))
}
