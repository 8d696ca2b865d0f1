//! A task's question, or an approval that falls to its caller, as a form; and the filled form as the task's next turn.

use std::sync::Arc;

use rmcp::model::{ElicitationAction, ProtocolVersion};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::client::Client;
use super::result;
use crate::api::app::App;
use crate::base::error::{Error, Result};
use crate::base::json::{self, RawJson};
use crate::engine::watch::Watch;
use crate::engine::{Authorized, SendRequest};
use crate::model::ids::{CallerId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::protocol::hitl::{self, Question, Request, ToolCall};
use crate::protocol::{Message, Part, Role};
use crate::runtime::pause;

pub(super) const METHOD: &str = "elicitation/create";
/// Where a filled form is, as an error names it.
const FIELD: &str = "inputResponses";

/// One pause of one task. A client keeps it for us, sealed for its caller, and it is of no use once that pause is over.
#[derive(Serialize, Deserialize)]
pub(super) struct Asked {
    pub(super) task_id: TaskId,
    /// The event that paused the task.
    seq: i32,
    /// Of the request that waits for the answer, in a session.
    tag: Option<Uuid>,
}

impl Asked {
    /// `None` unless the task waits for its caller, and the client can ask. An owner's approval is never put to it.
    pub(super) fn of(task: &Snapshot, client: &Client, tag: Option<Uuid>) -> Option<Self> {
        (client.elicits && waits_for_caller(task)).then_some(Self { task_id: task.id, seq: task.seq, tag })
    }

    pub(super) fn seal(&self, app: &App, caller_id: CallerId) -> String {
        app.master_key.seal_as_text(caller_id, self)
    }

    pub(super) fn open(app: &App, caller_id: CallerId, field: &str, sealed: &RawJson) -> Result<Self> {
        let opened = sealed.as_string().and_then(|sealed| app.master_key.open_text(caller_id, &sealed));
        opened.ok_or_else(|| Error::invalid(field, "is not one that this caller was given"))
    }

    /// Its name in `inputRequests` and `inputResponses`. No other pause of the task has it.
    pub(super) fn key(&self) -> String {
        format!("input-{}", self.seq)
    }

    pub(super) fn input_requests(&self, task: &Snapshot, client: &Client) -> Value {
        json!({self.key(): {"method": METHOD, "params": form(task, client)}})
    }

    pub(super) fn is_open(&self, task: &Snapshot) -> bool {
        task.seq == self.seq && waits_for_caller(task)
    }

    /// The same for every attempt to answer, so that the engine knows a repeated answer as a retry.
    fn message_id(&self) -> String {
        format!("{}.{}", self.tag.unwrap_or(self.task_id.into()), self.key())
    }

    /// Gives the task the client's response, and follows what comes of it. A response that is missing, or that comes
    /// after the pause is over, changes nothing.
    pub(super) async fn answer(
        &self,
        app: &App,
        caller: &Authorized,
        task: &Snapshot,
        response: Option<RawJson>,
        request_of: impl FnOnce(Message) -> SendRequest,
    ) -> Result<Watch> {
        let reply = match response {
            Some(response) if self.is_open(task) => {
                let reply = reply_to(task, &response)?;
                if reply.is_none() {
                    app.engine.cancel(caller, &task.task.id).await?;
                }
                reply.map(|reply| Message {
                    message_id: self.message_id(),
                    task_id: Some(task.task.id.clone()),
                    context_id: Some(task.task.context_id.clone()),
                    ..reply
                })
            }
            // The engine is told of a retry, so that it does not cancel the turn for the attempt that was dropped.
            _ => task.request().filter(|sent| task.state.is_running() && sent.message_id == self.message_id()).cloned(),
        };
        match reply {
            Some(reply) => {
                app.engine.send(Arc::clone(caller), SendRequest { takes_hitl: true, ..request_of(reply) }).await
            }
            None => app.engine.follow_turn(caller, task.id).await,
        }
    }
}

fn waits_for_caller(task: &Snapshot) -> bool {
    task.state == State::InputRequired && !task.task.status.message.as_ref().is_some_and(pause::is_for_owner)
}

/// `None` for a question that is only text.
fn request_in(task: &Snapshot) -> Option<Request> {
    task.task.status.message.as_ref().and_then(Request::of)
}

/// `answer` if there is one, and otherwise `answer_1`, `answer_2` and so on.
fn field_name(stem: &str, index: usize, count: usize) -> String {
    if count == 1 { stem.to_owned() } else { format!("{stem}_{}", index + 1) }
}

/// The parameters of an `elicitation/create`.
pub(super) fn form(task: &Snapshot, client: &Client) -> Value {
    let mut message = result::status_text(task).unwrap_or_default();
    let (stem, fields): (&str, Vec<Value>) = match request_in(task) {
        None => ("answer", vec![json!({"type": "string", "title": "Answer"})]),
        Some(Request::Questions { questions, .. }) => {
            ("answer", questions.iter().map(|question| question_field(question, client)).collect())
        }
        Some(Request::Approval { tools, .. }) => {
            // The user must see what each call would do, and every client shows the message.
            message.extend(tools.iter().map(|tool| format!("\n\n{}", call_text(tool))));
            ("approve", tools.iter().map(approval_field).collect())
        }
    };
    let count = fields.len();
    let properties: Map<String, Value> =
        fields.into_iter().enumerate().map(|(index, field)| (field_name(stem, index, count), field)).collect();
    let required: Vec<&String> = properties.keys().collect();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    let mut form = json!({"message": message, "requestedSchema": schema});
    if client.is_since(&ProtocolVersion::V_2025_11_25) {
        form["mode"] = json!("form");
    }
    form
}

fn question_field(question: &Question, client: &Client) -> Value {
    let Question { question: title, choices, multiple } = question;
    match (choices.is_empty(), multiple) {
        (false, false) => json!({"type": "string", "title": title, "enum": choices}),
        (false, true) if client.is_since(&ProtocolVersion::V_2025_11_25) => {
            json!({"type": "array", "title": title, "items": {"type": "string", "enum": choices}})
        }
        _ => json!({"type": "string", "title": question.to_text()}),
    }
}

fn approval_field(tool: &ToolCall) -> Value {
    json!({"type": "boolean", "title": format!("Allow {}", tool.name), "description": call_text(tool), "default": false})
}

fn call_text(tool: &ToolCall) -> String {
    format!("{} {}", tool.name, json::text(&tool.args))
}

/// The message that an `ElicitResult` stands for. `None` if the user dismissed the form, which cancels the task.
fn reply_to(task: &Snapshot, response: &RawJson) -> Result<Option<Message>> {
    let [action, content] = response.pick(["action", "content"]);
    let action = json::typed(action, FIELD);
    let accepted = match action.map_err(|_| Error::invalid(FIELD, "`action` must be accept, decline or cancel"))? {
        ElicitationAction::Accept => true,
        ElicitationAction::Decline => false,
        _ => return Ok(None),
    };
    let said = |text: String| Message::new(Role::User, vec![Part::text(text)]);
    Ok(Some(match request_in(task) {
        Some(Request::Approval { tools, .. }) => {
            let mut lines = Vec::new();
            let mut approvals = Vec::new();
            for (index, tool) in tools.iter().enumerate() {
                let approved = accepted && read_approval(&content, &field_name("approve", index, tools.len()))?;
                lines.push(format!("{} {}.", if approved { "Approved" } else { "Rejected" }, tool.name));
                approvals.push(json!({"id": tool.id, "approved": approved}));
            }
            hitl::carrying(said(lines.join("\n")), json!({"type": "tool_approval_response", "approvals": approvals}))
        }
        _ if !accepted => said("The user declined to answer.".to_owned()),
        Some(Request::Questions { id, questions, .. }) => {
            let read = |index| read_answer(&content, &field_name("answer", index, questions.len()));
            let answers: Vec<Vec<String>> = (0..questions.len()).map(read).collect::<Result<_>>()?;
            let text = answers.iter().map(|answer| answer.join(", ")).collect::<Vec<_>>().join("\n");
            let answers: Vec<Value> = answers.iter().map(|answer| json!({"answer": answer})).collect();
            hitl::carrying(said(text), json!({"type": "ask_user_response", "id": id, "answers": answers}))
        }
        None => said(read_answer(&content, "answer")?.join(", ")),
    }))
}

fn read_approval(content: &RawJson, name: &str) -> Result<bool> {
    content.get(name).as_bool().ok_or_else(|| Error::invalid(FIELD, format!("`content.{name}` must be true or false")))
}

fn read_answer(content: &RawJson, name: &str) -> Result<Vec<String>> {
    const MAX_CHOICES: usize = 1000;
    let given = content.get(name);
    let texts = if given.is_array() && given.items().nth(MAX_CHOICES).is_none() {
        given.items().map(|item| item.as_string()).collect()
    } else {
        given.as_string().map(|text| vec![text])
    };
    texts.ok_or_else(|| Error::invalid(FIELD, format!("`content.{name}` must be a string, or a list of the choices")))
}
