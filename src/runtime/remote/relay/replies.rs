//! Turns the caller's reply or the owner's decision into the message that answers a remote task's pause.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::pauses::{Awaited, ids_to_repeat};
use super::{Relay, public_id};
use crate::base::error::Result;
use crate::features::approvals;
use crate::model::enums::ApprovalStatus;
use crate::protocol::hitl::{self, Request, Response, ToolCall};
use crate::protocol::{Part, text_of};
use crate::runtime::remote::interrupts::{self, InterruptAnswer};
use crate::store::Db;

/// The parts and the extension's payload of a message to the remote agent.
pub(crate) struct ReplyContent {
    pub(crate) parts: Vec<Part>,
    pub(crate) payload: Option<Value>,
}

impl Relay<'_> {
    /// What to send for this turn's message. When the owner has decided, nothing of the caller's goes with it.
    pub(crate) async fn reply(&self, db: &Db) -> Result<ReplyContent> {
        let message = &self.turn.message;
        let awaited = &self.checkpoint.awaited;
        let response = hitl::payload(message).and_then(|payload| Response::deserialize(payload).ok());
        if !awaited.approval_ids.is_empty() {
            let decisions = self.decisions(response, db).await?;
            return Ok(match &self.checkpoint.request {
                Some(Request::Approval { tools, .. }) => decided_by_extension(tools, decisions),
                _ => ReplyContent {
                    parts: interrupts::answer(awaited.interrupts.iter().zip(decisions).collect()),
                    payload: None,
                },
            });
        }
        let mut parts = self.turn.parts_to_pass_on();
        parts.retain(|part| !interrupts::is_a_decision(part));
        if awaited.interrupts.is_empty() {
            return Ok(ReplyContent { parts, payload: self.structured_reply() });
        }
        let answer_to = |index: usize| match &response {
            Some(Response::Answers { answers, .. }) if index < answers.len() => {
                InterruptAnswer::Text(answers[index].to_text())
            }
            _ => InterruptAnswer::of(&parts),
        };
        let answers = awaited.interrupts.iter().enumerate().map(|(index, interrupt)| (interrupt, answer_to(index)));
        Ok(ReplyContent { parts: interrupts::answer(answers.collect()), payload: None })
    }

    /// The owner's decisions come only from the approval queue, never from the message. A call that nobody approved is
    /// rejected.
    async fn decisions(&self, response: Option<Response>, db: &Db) -> Result<Vec<InterruptAnswer>> {
        let Awaited { approval_ids, by_owner, .. } = &self.checkpoint.awaited;
        let mut decided: HashMap<String, (bool, Option<String>)> = match response {
            _ if *by_owner => {
                let requests =
                    approvals::find_all(db, self.turn.agent.org_id, approval_ids.iter().copied()).await?.into_iter();
                requests.map(|one| (one.id.to_string(), (one.status == ApprovalStatus::Approved, one.reason))).collect()
            }
            Some(Response::Approval { approvals }) => {
                approvals.into_iter().map(|one| (one.id, (one.approved, one.rejection_reason))).collect()
            }
            _ => HashMap::new(),
        };
        let decisions = approval_ids.iter().map(|id| decided.remove(&id.to_string()).unwrap_or_default());
        Ok(decisions.map(|(approved, reason)| InterruptAnswer::Decision { approved, reason }).collect())
    }

    /// The caller's payload for a pause of the extension. Plain text can answer a question.
    fn structured_reply(&self) -> Option<Value> {
        let mut request = self.checkpoint.request.clone()?;
        let reply = &self.turn.message;
        let Some(mut payload) = hitl::payload(reply) else {
            let Request::Questions { id, questions, .. } = request else { return None };
            let answers = vec![json!({"answer": [text_of(&reply.parts)]}); questions.len()];
            return Some(json!({"type": "ask_user_response", "id": id, "answers": answers}));
        };
        let ids: HashMap<String, &mut String> =
            ids_to_repeat(&mut request).into_iter().map(|id| (public_id(id, self.turn), id)).collect();
        let restore = |holder: &mut Value| {
            if let Some(id) = holder["id"].as_str().and_then(|given| ids.get(given)) {
                holder["id"] = json!(id);
            }
        };
        restore(&mut payload);
        payload.get_mut("approvals").and_then(Value::as_array_mut).into_iter().flatten().for_each(restore);
        Some(payload)
    }
}

fn decided_by_extension(tools: &[ToolCall], decisions: Vec<InterruptAnswer>) -> ReplyContent {
    let approval = |(tool, decision): (&ToolCall, InterruptAnswer)| match decision {
        InterruptAnswer::Decision { approved: true, .. } => json!({"id": tool.id, "approved": true}),
        InterruptAnswer::Decision { reason: Some(reason), .. } => {
            json!({"id": tool.id, "approved": false, "rejection_reason": reason})
        }
        _ => json!({"id": tool.id, "approved": false}),
    };
    let approvals: Vec<Value> = tools.iter().zip(decisions).map(approval).collect();
    let payload = json!({"type": "tool_approval_response", "approvals": approvals});
    ReplyContent { parts: vec![Part::text("The decision is in.")], payload: Some(payload) }
}
