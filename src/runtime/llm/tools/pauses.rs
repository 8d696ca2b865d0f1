//! Calls that wait for a person: what the pause says, and what its answer does. A pause asks for one kind of thing, and
//! the caller is asked before the owner.

use super::call::{Call, Stage};
use super::fan_out::is_delegating;
use crate::base::error::Result;
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::features::approvals;
use crate::model::enums::ApprovalStatus;
use crate::model::ids::ApprovalId;
use crate::protocol::hitl::{self, Nested, Question, Request, Response, ToolCall};
use crate::protocol::{self, Message, Part, Role, Task};
use crate::runtime::Turn;
use crate::runtime::llm::message::{ChatMessage, Content, Speaker};
use crate::runtime::llm::progress::Progress;
use crate::runtime::mcp::ToolResult;
use crate::runtime::pause::{self, ApprovalRequest, Pause};
use crate::store::Db;

/// The pause that the unfinished calls need, if any.
pub(crate) async fn next(progress: &mut Progress, turn: &Turn, db: &Db) -> Result<Option<Pause>> {
    let calls = &mut progress.calls;
    let mut approvals = Vec::new();
    let message = match calls.iter_mut().find_map(|call| ask_about(call, turn)).or_else(|| ask_caller_to_approve(calls))
    {
        Some(message) => message,
        None => {
            approvals =
                calls.iter().filter(|call| matches!(call.stage, Stage::NeedsOwner)).map(approval_request).collect();
            let child_waits = calls.iter().any(|call| matches!(call.stage, Stage::ChildPaused { .. }));
            // A child's request can be decided while its siblings still work, and then there is nothing to wait for.
            if approvals.is_empty() && !(child_waits && approvals::any_undecided(db, turn.root_task_id).await?) {
                return Ok(None);
            }
            pause::waiting_for_owner()
        }
    };
    Ok(Some(Pause { message, checkpoint: json::text(progress), transcript_entry: progress.take_entry(), approvals }))
}

fn ask_about(call: &mut Call, turn: &Turn) -> Option<Message> {
    match &mut call.stage {
        Stage::NeedsAnswer { questions, asked } => {
            *asked = true;
            let request = Request::Questions { id: call.key.to_string(), questions: questions.clone(), nested: None };
            let text = request.to_text();
            Some(if turn.takes_hitl {
                request.message(text)
            } else {
                Message::new(Role::Agent, vec![Part::text(text)])
            })
        }
        Stage::ChildPaused { request, asked, .. } if !pause::is_for_owner(request) => {
            *asked = true;
            Some(Message::clone(request))
        }
        _ => None,
    }
}

fn ask_caller_to_approve(calls: &mut [Call]) -> Option<Message> {
    let mut tools = Vec::new();
    for call in calls {
        if let Stage::NeedsCaller { asked } = &mut call.stage {
            *asked = true;
            let id = call.key.to_string();
            let call_id = call.id.clone();
            tools.push(ToolCall { id, call_id, name: call.name.clone(), args: call.arguments.to_map() });
        }
    }
    (!tools.is_empty()).then(|| Request::approval_message(tools))
}

fn approval_request(call: &Call) -> ApprovalRequest {
    let (connector, tool) = call.target.guarded_name();
    ApprovalRequest {
        id: ApprovalId::of_call(call.key),
        tool: tool.to_owned(),
        tool_is_content: false,
        connector: connector.map(String::from),
        arguments: call.arguments.clone(),
    }
}

/// A child's request as its parent's caller gets it.
pub(super) fn as_parents_request(request: &Message, child: &Task, slug: &str) -> Message {
    let Some(mut structured) = Request::of(request) else {
        return Message { metadata: request.metadata.clone(), ..Message::new(Role::Agent, request.parts.clone()) };
    };
    let (tools, nested) = match &mut structured {
        Request::Approval { tools, nested, .. } => (tools.clone(), nested),
        Request::Questions { nested, .. } => (Vec::new(), nested),
    };
    *nested = Some(Nested {
        subagent_name: slug.to_owned(),
        task_id: child.id.clone(),
        // Not its real context, which a caller who is also granted the child's agent could send to.
        context_id: fingerprint(&[child.context_id.as_bytes()]).to_string(),
        tools,
    });
    structured.message(protocol::text_of(&request.parts))
}

/// Applies the message that resumed the task to the calls that the pause asked about. It never touches a call that
/// waits for the owner. Admission has checked that a structured reply fits its request.
pub(crate) fn take_reply(calls: &mut [Call], reply: &Message) {
    let response = hitl::payload(reply).and_then(|payload| serde::Deserialize::deserialize(payload).ok());
    for call in calls {
        call.stage = match (&call.stage, &response) {
            (Stage::NeedsAnswer { questions, asked: true }, response) => {
                Stage::Done(answer(questions, response.as_ref(), reply))
            }
            (Stage::NeedsCaller { asked: true }, Some(Response::Approval { approvals })) => {
                match approvals.iter().find(|decision| decision.id == call.key.to_string()) {
                    Some(decision) if decision.approved => Stage::CallerApproved,
                    Some(decision) => rejected("caller", decision.rejection_reason.as_deref()),
                    None => continue,
                }
            }
            (Stage::ChildPaused { task_id, request, asked: true }, _) => {
                let mut forwarded = follow_up(task_id, request, reply.parts.clone());
                if let Some(payload) = hitl::raw_payload(reply) {
                    forwarded = hitl::carrying(forwarded, payload);
                }
                Stage::Delegating { message: Box::new(forwarded) }
            }
            _ => continue,
        };
    }
}

/// Its id follows from the request that it answers, so a recovered run sends the same message.
fn follow_up(task_id: &str, request: &Message, parts: Vec<Part>) -> Message {
    let message_id = fingerprint(&[request.message_id.as_bytes()]).to_string();
    Message { message_id, task_id: Some(task_id.to_owned()), ..Message::new(Role::User, parts) }
}

fn answer(questions: &[Question], response: Option<&Response>, reply: &Message) -> ToolResult {
    let lines: Vec<String> = match response {
        Some(Response::Answers { answers, .. }) => questions
            .iter()
            .zip(answers)
            .map(|(asked, given)| format!("{}\n{}", asked.question, given.to_text()))
            .collect(),
        _ => {
            let content = ChatMessage::of(Speaker::User, &reply.parts)
                .ok()
                .flatten()
                .map(|message| message.content)
                .unwrap_or_default();
            content.iter().filter_map(Content::as_text).map(String::from).collect()
        }
    };
    ToolResult::success(if lines.is_empty() { "The user gave no answer in words.".into() } else { lines.join("\n\n") })
}

fn rejected(by: &str, reason: Option<&str>) -> Stage {
    let reason = reason.filter(|reason| !reason.trim().is_empty()).map(|reason| format!(" The reason: {reason}"));
    Stage::Refused(ToolResult::failure(format!(
        "The {by} rejected this call, and nothing was done.{}",
        reason.unwrap_or_default()
    )))
}

/// Reads what owners have decided. Only the queue's own rows can make a gated call ready.
pub(super) async fn take_decisions(calls: &mut [Call], turn: &Turn, db: &Db) -> Result<()> {
    let child_waits =
        |call: &Call| matches!(&call.stage, Stage::ChildPaused { request, .. } if pause::is_for_owner(request));
    if !calls.iter().any(|call| matches!(call.stage, Stage::NeedsOwner) || child_waits(call)) {
        return Ok(());
    }
    let requests =
        approvals::find_all(db, turn.agent.org_id, calls.iter().map(|call| ApprovalId::of_call(call.key))).await?;
    let all_decided = !approvals::any_undecided(db, turn.root_task_id).await?;
    // A recovered run first finds the children that were running. Paused ones are resumed after those, so that the
    // limit on children holds.
    let may_resume = all_decided && !(turn.recovered && calls.iter().any(is_delegating));
    for call in calls {
        let request = requests.iter().find(|request| request.id == ApprovalId::of_call(call.key));
        call.stage = match (&call.stage, request.map(|request| (request.status, request.reason.as_deref()))) {
            (Stage::NeedsOwner, None | Some((ApprovalStatus::Pending, _))) => continue,
            (Stage::NeedsOwner, Some((ApprovalStatus::Approved, _))) => Stage::Ready,
            (Stage::NeedsOwner, Some((_, reason))) => rejected("agent's owner", reason),
            (Stage::ChildPaused { task_id, request, .. }, _) if may_resume && pause::is_for_owner(request) => {
                Stage::Delegating { message: Box::new(follow_up(task_id, request, vec![Part::text("Carry on.")])) }
            }
            _ => continue,
        };
    }
    Ok(())
}
