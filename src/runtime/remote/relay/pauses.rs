//! Turns a remote task's pause into a question or an approval request for the caller or the owner.

use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{Relay, public_id};
use crate::base::error::Result;
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::model::agent::guardrails::Approver;
use crate::model::failure::{Failure, Reason};
use crate::model::ids::ApprovalId;
use crate::model::state::State;
use crate::protocol::hitl::{Question, Request, ToolCall};
use crate::protocol::{Message, Part, PartContent, Role, TaskStatus, text_of};
use crate::runtime::Ending;
use crate::runtime::pause::{self, ApprovalRequest, Pause};
use crate::runtime::remote::interrupts::{self, Interrupt, InterruptKind};
use crate::runtime::remote::reducer::{self, Paused};

const MAX_INTERRUPTS: usize = 64;
const NO_QUESTION: &str = "The agent needs more from you before it can go on.";

/// What the last pause asked, and who must answer it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Awaited {
    /// What a framework asked in a form of its own.
    pub(super) interrupts: Vec<Interrupt>,
    /// Our ids for the calls to confirm, in the order of the interrupts or of the extension's tools.
    pub(super) approval_ids: Vec<ApprovalId>,
    pub(super) by_owner: bool,
}

fn digest(message: Option<&Message>) -> Uuid {
    let (id, text) = message.map(|message| (message.message_id.as_str(), text_of(&message.parts))).unwrap_or_default();
    fingerprint(&[id.as_bytes(), text.as_bytes()])
}

/// The ids in a request that its reply must repeat.
pub(super) fn ids_to_repeat(request: &mut Request) -> Vec<&mut String> {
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
    pub(crate) fn is_old_pause(&self, status: &TaskStatus) -> bool {
        let message = status.message.clone().map(reducer::of_pause);
        State::of(&status.state).is_some_and(State::is_paused)
            && self.checkpoint.pause_digest == Some(digest(message.as_ref()))
    }

    /// The remote context for the conversation's next task. If this one is blocked until its pause is answered, which
    /// may never happen, the next task gets a new context. Answering the pause moves the conversation back.
    pub(crate) fn context_for_next_task(&self, ending: &Ending) -> Option<String> {
        let is_blocked = !self.checkpoint.over
            && !matches!(ending, Ending::Completed)
            && self.checkpoint.awaited.interrupts.iter().any(Interrupt::blocks_its_context);
        if is_blocked { Some(Uuid::now_v7().to_string()) } else { self.checkpoint.context_id.clone() }
    }

    pub(super) fn pause(&mut self, Paused { state, message, data, lead }: Paused) -> Ending {
        self.checkpoint.pause_digest = Some(digest(message.as_ref()));
        self.checkpoint.request = message.as_ref().filter(|_| self.has_hitl).and_then(Request::of);
        let parts = message.into_iter().flat_map(|message| message.parts).chain(data).collect();
        let (mut interrupts, others) = interrupts::read(parts);
        if self.checkpoint.request.is_some() {
            interrupts.clear();
        }
        // A pause asks for one kind of thing. Confirmations come first, so that no call can be taken for decided by the
        // answer to a question.
        if interrupts.iter().any(|interrupt| matches!(interrupt.kind, InterruptKind::Confirmation { .. })) {
            interrupts.retain(|interrupt| !matches!(interrupt.kind, InterruptKind::Question { .. }));
        }
        let wants_credential =
            state == State::AuthRequired || interrupts.iter().any(|one| one.kind == InterruptKind::Credential);
        let has_too_many = interrupts.len() > MAX_INTERRUPTS;
        self.checkpoint.awaited = Awaited { interrupts, ..Awaited::default() };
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
        self.checkpoint.earlier_answer = answer;
        self.checkpoint.earlier_artifacts.extend(artifacts);
        self.checkpoint.earlier_tokens = tokens;
        Ending::InputRequired(Box::new(Pause {
            message,
            checkpoint: json::text(&self.checkpoint),
            transcript_entry: None,
            approvals,
        }))
    }

    fn calls_to_confirm(&self) -> Vec<ApprovalRequest> {
        let calls: Vec<_> = match &self.checkpoint.request {
            Some(Request::Approval { tools, .. }) => tools.iter().map(|tool| (&tool.name, &tool.args)).collect(),
            _ => (self.checkpoint.awaited.interrupts.iter())
                .filter_map(|one| {
                    if let InterruptKind::Confirmation { tool, arguments } = &one.kind {
                        Some((tool, arguments))
                    } else {
                        None
                    }
                })
                .collect(),
        };
        let request = |(tool, arguments): (&String, _)| ApprovalRequest {
            id: ApprovalId::generate(),
            tool: format!("{:.200}", self.scrubber.text(tool).replace('\0', "")),
            tool_is_content: true,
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
        let is_callers = self.checkpoint.request.is_some() || self.spec.approver == Some(Approver::Caller);
        if is_callers && self.spec.caller_approvals == Some(false) {
            return Err("asked for an approval, and its owner has switched caller approvals off");
        } else if calls.len() > MAX_INTERRUPTS {
            return Err("asked for too many approvals at once");
        }
        let by_owner = !(is_callers && self.turn.takes_hitl);
        if !by_owner && let Some(request) = self.checkpoint.request.clone() {
            return Ok((
                self.put_to_caller(self.for_caller(request), self.scrubber.text(&text_of(others))),
                Vec::new(),
            ));
        }
        self.checkpoint.awaited.approval_ids = calls.iter().map(|call| call.id).collect();
        self.checkpoint.awaited.by_owner = by_owner;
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
        let shown = paragraphs([lead, &text_of(others)]);
        if let Some(request) = self.checkpoint.request.clone().map(|request| self.for_caller(request)) {
            let text = if self.turn.takes_hitl { self.scrubber.text(&shown) } else { request.to_text() };
            return Ok((self.put_to_caller(request, text), Vec::new()));
        }
        let questions = self.checkpoint.awaited.interrupts.iter().filter_map(|interrupt| match &interrupt.kind {
            InterruptKind::Question { text, choices } => {
                Some(Question { question: text.clone(), choices: choices.clone(), multiple: false })
            }
            _ => None,
        });
        let questions: Vec<Question> = questions.collect();
        let data = others.iter().filter_map(interrupts::tree_of);
        let missing = questions.iter().map(Question::to_text).chain(data.map(|data| interrupts::to_text(&data)));
        let missing: Vec<String> = missing.filter(|text| !shown.contains(text)).collect();
        let text =
            self.scrubber.text(&paragraphs([shown.as_str()].into_iter().chain(missing.iter().map(String::as_str))));
        let text = if text.is_empty() { NO_QUESTION.to_owned() } else { text };
        let mut message = if questions.is_empty() {
            Message::new(Role::Agent, vec![Part::text(text)])
        } else {
            self.put_to_caller(
                self.for_caller(Request::Questions { id: Uuid::now_v7().to_string(), questions, nested: None }),
                text,
            )
        };
        let files = others.iter().filter(|part| matches!(part.content, PartContent::Url(_) | PartContent::Raw(_)));
        message.parts.extend(self.scrubber.parts(files.cloned().collect()));
        Ok((message, Vec::new()))
    }

    fn put_to_caller(&self, request: Request, text: String) -> Message {
        let text = if text.is_empty() { request.to_text() } else { text };
        if self.turn.takes_hitl { request.message(text) } else { Message::new(Role::Agent, vec![Part::text(text)]) }
    }

    fn for_caller(&self, mut request: Request) -> Request {
        // An id that the scrubber would mask could not be restored in the reply, which would leave the remote task
        // stuck. It gets a stand-in that can be mapped back.
        for id in ids_to_repeat(&mut request).into_iter().filter(|id| self.scrubber.text(id) != **id) {
            *id = public_id(id, self.turn);
        }
        let (Request::Approval { nested, .. } | Request::Questions { nested, .. }) = &mut request;
        if let Some(nested) = nested {
            nested.task_id = self.turn.task_id.to_string();
            nested.context_id = self.turn.conversation_id.to_string();
        }
        Request::deserialize(self.scrubber.value(json!(request))).unwrap_or(request)
    }
}
