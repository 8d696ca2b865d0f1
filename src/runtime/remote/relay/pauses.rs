//! Puts a remote task's pause to the caller, and the caller's reply to the remote task.

use std::collections::HashMap;

use a2a::{Message, Part, Role, TaskStatus};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Relay;
use crate::conversations::text_of;
use crate::json;
use crate::runtime::hitl::{self, Request};
use crate::runtime::pause::Pause;
use crate::runtime::{Ending, Failure};
use crate::secrets::fingerprint;
use crate::tasks::state::State;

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

impl Relay<'_> {
    /// Whether the task still shows the pause that this turn answered.
    pub fn is_old_pause(&self, status: &TaskStatus) -> bool {
        State::of(&status.state).is_some_and(State::is_paused)
            && self.place.pause_digest == Some(digest(status.message.as_ref()))
    }

    /// The payload that answers a structured pause. Plain text can answer a question.
    pub fn structured_reply(&self, reply: &Message) -> Option<Value> {
        let mut request = self.place.request.clone()?;
        let Some(mut payload) = hitl::payload(reply).cloned() else {
            let Request::Questions { id, questions, .. } = request else { return None };
            let answers = vec![json!({"answer": [text_of(&reply.parts)]}); questions.len()];
            return Some(json!({"type": "ask_user_response", "id": id, "answers": answers}));
        };
        let ids: HashMap<String, &mut String> =
            ids_to_repeat(&mut request).into_iter().map(|id| (self.stand_in_for(id), id)).collect();
        let restore = |holder: &mut Value| {
            if let Some(id) = holder["id"].as_str().and_then(|given| ids.get(given)) {
                holder["id"] = json!(id);
            }
        };
        restore(&mut payload);
        payload.get_mut("approvals").and_then(Value::as_array_mut).into_iter().flatten().for_each(restore);
        Some(payload)
    }

    /// Only a question in words, or a request of the extension, can be put to a caller.
    pub(super) fn pause(&mut self, state: State, message: Option<Message>) -> Ending {
        self.place.pause_digest = Some(digest(message.as_ref()));
        let request = message.as_ref().filter(|_| self.has_hitl).and_then(Request::of);
        let parts = message.map(|message| message.parts).unwrap_or_default();
        let in_words = !parts.is_empty() && parts.iter().all(|part| part.as_text().is_some());
        let refusal = match &request {
            _ if state == State::AuthRequired => Some("asked for authentication, which a caller cannot give it here"),
            Some(Request::Approval { .. }) if self.spec.caller_approvals == Some(false) => {
                Some("asked for an approval, and its owner has switched caller approvals off")
            }
            Some(Request::Approval { .. }) => {
                (!self.turn.takes_hitl).then_some("asked for an approval, which needs the human-in-the-loop extension")
            }
            None if !in_words => Some("paused with something other than a question in words"),
            _ => (self.spec.questions == Some(false))
                .then_some("asked a question, and its owner has switched questions off"),
        };
        if let Some(refusal) = refusal {
            return Ending::Stopped {
                state: State::Canceled,
                why: Failure::new("UNUSABLE_PAUSE", format!("The remote agent {refusal}.")),
            };
        }
        let text = self.scrubber.text(&text_of(&parts));
        let message = match request.clone().map(|request| self.as_ours(request)) {
            Some(request) if self.turn.takes_hitl => {
                request.message(if text.is_empty() { request.in_words() } else { text })
            }
            Some(request) => Message::new(Role::Agent, vec![Part::text(request.in_words())]),
            None => Message::new(Role::Agent, vec![Part::text(text)]),
        };
        self.place.request = request;
        self.note_artifacts_for_next_turn();
        Ending::InputRequired(Box::new(Pause { message, checkpoint: json::text(&self.place), approvals: Vec::new() }))
    }

    fn as_ours(&self, mut request: Request) -> Request {
        // Masked ids could not be put back, and a wrong one leaves the remote task stuck.
        for id in ids_to_repeat(&mut request).into_iter().filter(|id| self.scrubber.text(id) != **id) {
            *id = self.stand_in_for(id);
        }
        let (Request::Approval { nested, .. } | Request::Questions { nested, .. }) = &mut request;
        if let Some(nested) = nested {
            (nested.task_id, nested.context_id) =
                (self.turn.task_id.to_string(), self.turn.conversation_id.to_string());
        }
        Request::deserialize(self.scrubber.value(json!(request))).unwrap_or(request)
    }
}
