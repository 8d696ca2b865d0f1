//! Puts a remote task's pause to the caller or the owner, and their reply to the remote task.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Relay, stand_in_for};
use crate::base::error::Result;
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::features::approvals;
use crate::model::agent::guardrails::Approver;
use crate::model::enums::ApprovalStatus;
use crate::model::failure::{Failure, Reason};
use crate::model::ids::ApprovalId;
use crate::model::state::State;
use crate::protocol::hitl::{self, Question, Request, Response, ToolCall};
use crate::protocol::{Message, Part, PartContent, Role, TaskStatus, text_of};
use crate::runtime::Ending;
use crate::runtime::pause::{self, ApprovalRequest, Pause};
use crate::runtime::remote::interrupts::{self, Asks, Given, Interrupt};
use crate::runtime::remote::reducer::{self, Paused};
use crate::store::Db;

const MAX_INTERRUPTS: usize = 64;
const NO_QUESTION: &str = "The agent needs more from you before it can go on.";

/// Whose word the last pause waits for, and what it is to be made into.
#[derive(Default, Serialize, Deserialize)]
pub struct Awaited {
    /// What a framework asked in a form of its own.
    interrupts: Vec<Interrupt>,
    /// Our ids for the calls to confirm, in the order of the interrupts or of the extension's tools.
    approval_ids: Vec<ApprovalId>,
    by_owner: bool,
}

/// The parts and the extension's payload of a message to the remote agent.
pub struct Reply {
    pub parts: Vec<Part>,
    pub payload: Option<Value>,
}

fn digest(message: Option<&Message>) -> Uuid {
    let (id, text) = message.map(|message| (message.message_id.as_str(), text_of(&message.parts))).unwrap_or_default();
    fingerprint(&[id.as_bytes(), text.as_bytes()])
}

/// The ids that a reply gives back.
fn ids_to_repeat(request: &mut Request) -> Vec<&mut String> {
    match request {
        Request::Approval { tools, .. } => tools.iter_mut().map(|tool| &mut tool.id).collect(),
        Request::Questions { id, .. } => vec![id],
    }
}

fn unusable(what: &str) -> Ending {
    Ending::Stopped {
        state: State::Canceled,
        why: Failure::new(Reason::UnusablePause, format!("The remote agent {what}.")),
    }
}

fn paragraphs<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().filter(|text| !text.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
}

impl Relay<'_> {
    /// Whether the task still shows the pause that this turn answered.
    pub fn is_old_pause(&self, status: &TaskStatus) -> bool {
        let message = status.message.clone().map(reducer::of_pause);
        State::of(&status.state).is_some_and(State::is_paused)
            && self.place.pause_digest == Some(digest(message.as_ref()))
    }

    /// The remote context for the conversation's next task. One that takes nothing but the answer to its pause is left
    /// to the paused task, which may never be answered. Answering it brings the conversation back.
    pub fn context_for_next_task(&self, ending: &Ending) -> Option<String> {
        let is_blocked = !self.place.over
            && !matches!(ending, Ending::Completed)
            && self.place.awaited.interrupts.iter().any(Interrupt::blocks_its_context);
        if is_blocked { Some(Uuid::now_v7().to_string()) } else { self.place.context_id.clone() }
    }

    /// What to send for this turn's message. When the owner has decided, nothing of the caller's goes with it.
    pub async fn reply(&self, db: &Db) -> Result<Reply> {
        let (message, awaited) = (&self.turn.message, &self.place.awaited);
        let response = hitl::payload(message).and_then(|payload| Response::deserialize(payload).ok());
        if !awaited.approval_ids.is_empty() {
            let decisions = self.decisions(response, db).await?;
            return Ok(match &self.place.request {
                Some(Request::Approval { tools, .. }) => decided_by_extension(tools, decisions),
                _ => Reply {
                    parts: interrupts::answer(awaited.interrupts.iter().zip(decisions).collect()),
                    payload: None,
                },
            });
        }
        let parts: Vec<Part> = message.parts.iter().filter(|part| !interrupts::is_a_decision(part)).cloned().collect();
        if awaited.interrupts.is_empty() {
            return Ok(Reply { parts, payload: self.structured_reply() });
        }
        let answer_to = |index: usize| match &response {
            Some(Response::Answers { answers, .. }) if index < answers.len() => {
                Given::Words(answers[index].answer.join(", "))
            }
            _ => Given::of(&parts),
        };
        let answers = awaited.interrupts.iter().enumerate().map(|(index, interrupt)| (interrupt, answer_to(index)));
        Ok(Reply { parts: interrupts::answer(answers.collect()), payload: None })
    }

    /// Only the queue's own rows speak for the owner. A call that nobody approved is rejected.
    async fn decisions(&self, response: Option<Response>, db: &Db) -> Result<Vec<Given>> {
        let Awaited { approval_ids, by_owner, .. } = &self.place.awaited;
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
        Ok(decisions.map(|(approved, reason)| Given::Decision { approved, reason }).collect())
    }

    /// The caller's payload for a pause of the extension. Plain text can answer a question.
    fn structured_reply(&self) -> Option<Value> {
        let (mut request, reply) = (self.place.request.clone()?, &self.turn.message);
        let Some(mut payload) = hitl::payload(reply) else {
            let Request::Questions { id, questions, .. } = request else { return None };
            let answers = vec![json!({"answer": [text_of(&reply.parts)]}); questions.len()];
            return Some(json!({"type": "ask_user_response", "id": id, "answers": answers}));
        };
        let ids: HashMap<String, &mut String> =
            ids_to_repeat(&mut request).into_iter().map(|id| (stand_in_for(id, self.turn), id)).collect();
        let restore = |holder: &mut Value| {
            if let Some(id) = holder["id"].as_str().and_then(|given| ids.get(given)) {
                holder["id"] = json!(id);
            }
        };
        restore(&mut payload);
        payload.get_mut("approvals").and_then(Value::as_array_mut).into_iter().flatten().for_each(restore);
        Some(payload)
    }

    pub(super) fn pause(&mut self, Paused { state, message, data, lead }: Paused) -> Ending {
        self.place.pause_digest = Some(digest(message.as_ref()));
        self.place.request = message.as_ref().filter(|_| self.has_hitl).and_then(Request::of);
        let parts = message.into_iter().flat_map(|message| message.parts).chain(data).collect();
        let (mut interrupts, others) = interrupts::read(parts);
        if self.place.request.is_some() {
            interrupts.clear();
        }
        // A pause asks one kind of thing, and a call that waits must not be taken for answered.
        if interrupts.iter().any(|interrupt| matches!(interrupt.asks, Asks::Confirmation { .. })) {
            interrupts.retain(|interrupt| !matches!(interrupt.asks, Asks::Question { .. }));
        }
        let wants_credential =
            state == State::AuthRequired || interrupts.iter().any(|one| one.asks == Asks::Credential);
        let has_too_many = interrupts.len() > MAX_INTERRUPTS;
        self.place.awaited = Awaited { interrupts, ..Awaited::default() };
        if wants_credential {
            return unusable("asked for authentication, which a caller cannot give it here");
        } else if has_too_many {
            return unusable(&format!("asked more than {MAX_INTERRUPTS} things at once"));
        }

        let calls = self.calls_to_confirm();
        let asked =
            if calls.is_empty() { self.ask_questions(&lead, &others) } else { self.ask_approval(calls, &others) };
        let (message, approvals) = match asked {
            Ok(asked) => asked,
            Err(what) => return unusable(what),
        };
        let (answer, artifacts, tokens) = self.reducer.for_next_turn();
        self.place.earlier_answer = answer;
        self.place.earlier_artifacts.extend(artifacts);
        self.place.earlier_tokens = tokens;
        Ending::InputRequired(Box::new(Pause { message, checkpoint: json::text(&self.place), approvals }))
    }

    fn calls_to_confirm(&self) -> Vec<ApprovalRequest> {
        let calls: Vec<_> = match &self.place.request {
            Some(Request::Approval { tools, .. }) => tools.iter().map(|tool| (&tool.name, &tool.args)).collect(),
            _ => (self.place.awaited.interrupts.iter())
                .filter_map(|one| {
                    if let Asks::Confirmation { tool, arguments } = &one.asks { Some((tool, arguments)) } else { None }
                })
                .collect(),
        };
        let request = |(tool, arguments): (&String, _)| ApprovalRequest {
            id: ApprovalId::generate(),
            tool: format!("{:.200}", self.scrubber.text(tool).replace('\0', "")),
            connector: None,
            arguments: self.scrubber.value(json!(arguments)).as_object().cloned().unwrap_or_default().into(),
        };
        calls.into_iter().map(request).collect()
    }

    /// An approval of the extension is meant for the caller. A caller who cannot give one leaves it to the owner.
    fn ask_approval(
        &mut self,
        calls: Vec<ApprovalRequest>,
        others: &[Part],
    ) -> Result<(Message, Vec<ApprovalRequest>), &'static str> {
        let is_callers = self.place.request.is_some() || self.spec.approver == Some(Approver::Caller);
        if is_callers && self.spec.caller_approvals == Some(false) {
            return Err("asked for an approval, and its owner has switched caller approvals off");
        } else if calls.len() > MAX_INTERRUPTS {
            return Err("asked for too many approvals at once");
        }
        let by_owner = !(is_callers && self.turn.takes_hitl);
        if let Some(request) = self.place.request.clone().filter(|_| !by_owner) {
            return Ok((self.put_to_caller(self.as_ours(request), self.scrubber.text(&text_of(others))), Vec::new()));
        }
        self.place.awaited.approval_ids = calls.iter().map(|call| call.id).collect();
        self.place.awaited.by_owner = by_owner;
        if by_owner {
            return Ok((pause::waiting_for_owner(), calls));
        }
        let tool = |call: ApprovalRequest| ToolCall {
            id: call.id.to_string(),
            call_id: call.id.to_string(),
            name: call.tool,
            args: call.arguments.to_map(),
        };
        Ok((Request::approval_message(calls.into_iter().map(tool).collect()), Vec::new()))
    }

    /// Every question can be read as text alone, which is all that some clients show.
    fn ask_questions(&self, lead: &str, others: &[Part]) -> Result<(Message, Vec<ApprovalRequest>), &'static str> {
        if self.spec.questions == Some(false) {
            return Err("asked a question, and its owner has switched questions off");
        }
        let said = paragraphs([lead, &text_of(others)]);
        if let Some(request) = self.place.request.clone().map(|request| self.as_ours(request)) {
            let text = if self.turn.takes_hitl { self.scrubber.text(&said) } else { request.in_words() };
            return Ok((self.put_to_caller(request, text), Vec::new()));
        }
        let questions = self.place.awaited.interrupts.iter().filter_map(|interrupt| match &interrupt.asks {
            Asks::Question { text, choices } => {
                Some(Question { question: text.clone(), choices: choices.clone(), multiple: false })
            }
            _ => None,
        });
        let questions: Vec<Question> = questions.collect();
        let data = others.iter().filter_map(interrupts::tree_of);
        let unsaid = questions.iter().map(Question::in_words).chain(data.map(|data| interrupts::in_words(&data)));
        let unsaid: Vec<String> = unsaid.filter(|words| !said.contains(words)).collect();
        let text =
            self.scrubber.text(&paragraphs([said.as_str()].into_iter().chain(unsaid.iter().map(String::as_str))));
        let text = if text.is_empty() { NO_QUESTION.to_owned() } else { text };
        let mut message = if questions.is_empty() {
            Message::new(Role::Agent, vec![Part::text(text)])
        } else {
            self.put_to_caller(
                self.as_ours(Request::Questions { id: Uuid::now_v7().to_string(), questions, nested: None }),
                text,
            )
        };
        let files = others.iter().filter(|part| matches!(part.content, PartContent::Url(_) | PartContent::Raw(_)));
        message.parts.extend(self.scrubber.parts(files.cloned().collect()));
        Ok((message, Vec::new()))
    }

    fn put_to_caller(&self, request: Request, text: String) -> Message {
        let text = if text.is_empty() { request.in_words() } else { text };
        if self.turn.takes_hitl { request.message(text) } else { Message::new(Role::Agent, vec![Part::text(text)]) }
    }

    fn as_ours(&self, mut request: Request) -> Request {
        // Masked ids could not be put back, and a wrong one leaves the remote task stuck.
        for id in ids_to_repeat(&mut request).into_iter().filter(|id| self.scrubber.text(id) != **id) {
            *id = stand_in_for(id, self.turn);
        }
        let (Request::Approval { nested, .. } | Request::Questions { nested, .. }) = &mut request;
        if let Some(nested) = nested {
            (nested.task_id, nested.context_id) =
                (self.turn.task_id.to_string(), self.turn.conversation_id.to_string());
        }
        Request::deserialize(self.scrubber.value(json!(request))).unwrap_or(request)
    }
}

fn decided_by_extension(tools: &[ToolCall], decisions: Vec<Given>) -> Reply {
    let approval = |(tool, decision): (&ToolCall, Given)| match decision {
        Given::Decision { approved: true, .. } => json!({"id": tool.id, "approved": true}),
        Given::Decision { reason: Some(reason), .. } => {
            json!({"id": tool.id, "approved": false, "rejection_reason": reason})
        }
        _ => json!({"id": tool.id, "approved": false}),
    };
    let approvals: Vec<Value> = tools.iter().zip(decisions).map(approval).collect();
    let payload = json!({"type": "tool_approval_response", "approvals": approvals});
    Reply { parts: vec![Part::text("The decision is in.")], payload: Some(payload) }
}
