//! The forms in which frameworks pause outside the human-in-the-loop extension, and the form that each wants its answer in.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::base::json::RawJson;
use crate::protocol::{Part, hitl, steps, text_of};

const QUESTION_FIELDS: [&str; 6] = ["question", "message", "prompt", "text", "reason", "description"];
const CHOICE_FIELDS: [&str; 2] = ["choices", "options"];
const CREDENTIAL_REQUEST: &str = "adk_request_credential";
/// In the id of an interrupt that a hook raised before a tool could run.
const BEFORE_A_TOOL: &str = ":before_tool_call:";

/// One thing that a paused agent asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Interrupt {
    form: Form,
    id: String,
    #[serde(rename = "asks")]
    pub(crate) kind: InterruptKind,
}

/// How the framework wrote the interrupt, which decides how it must be answered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    /// A tool call that is left open, and is answered with its result.
    Call { name: String },
    /// An item of a list named `interrupts`. Its context takes nothing else until it is answered.
    Listed,
    /// An `id` and a `value`, answered with `resume`.
    Value,
    /// The same, where the value lists actions and is answered with a list.
    Actions,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InterruptKind {
    Question { text: String, choices: Vec<String> },
    Confirmation { tool: String, arguments: Map<String, Value> },
    Credential,
}

/// The reducer has checked that a pause's data is small enough to parse.
pub(crate) fn tree_of(part: &Part) -> Option<Value> {
    part.as_data().map(hitl::tree_of)
}

/// The interrupts in a pause's parts, and its other parts.
pub(crate) fn read(parts: Vec<Part>) -> (Vec<Interrupt>, Vec<Part>) {
    let mut interrupts = Vec::new();
    let mut others = Vec::new();
    for part in parts {
        let Some(data) = &tree_of(&part) else {
            others.push(part);
            continue;
        };
        let listed = data["interrupts"].as_array().into_iter().flatten().filter(|item| item["interruptId"].is_string());
        match steps::marker_of(&part) {
            Some(steps::CALL) => interrupts.push(open_call(data)),
            Some(_) => {}
            None if listed.clone().next().is_some() => interrupts.extend(listed.map(listed_interrupt)),
            None if is_valued(&part) => interrupts.extend(valued(data)),
            None => others.push(part),
        }
    }
    (interrupts, others)
}

fn open_call(call: &Value) -> Interrupt {
    let name = string(&call["name"]);
    let arguments = &call["args"];
    let kind = match name.as_str() {
        steps::CONFIRMATION => confirmation(&arguments["originalFunctionCall"]),
        CREDENTIAL_REQUEST => InterruptKind::Credential,
        _ if question_text(arguments).is_none() => question(&json!(format!("{name} {arguments}"))),
        _ => question(arguments),
    };
    Interrupt { form: Form::Call { name }, id: string(&call["id"]), kind }
}

fn listed_interrupt(item: &Value) -> Interrupt {
    let id = string(&item["interruptId"]);
    let kind = if id.contains(BEFORE_A_TOOL) {
        confirmation(&json!({"name": item["name"], "args": {"reason": item["reason"]}}))
    } else {
        question(if item["reason"].is_null() { &item["name"] } else { &item["reason"] })
    };
    Interrupt { form: Form::Listed, id, kind }
}

pub(super) fn is_valued(part: &Part) -> bool {
    part.as_data().is_some_and(|data| data.get("id").is_string() && data.find("value").is_some())
}

fn valued(data: &Value) -> Vec<Interrupt> {
    let value = &data["value"];
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let (form, kinds): (Form, Vec<InterruptKind>) = match value["action_requests"].as_array() {
        Some(actions) if !actions.is_empty() => (Form::Value, actions.iter().map(confirmation).collect()),
        _ if !listed.is_empty() && listed.iter().all(|item| item["action_request"].is_object()) => {
            (Form::Actions, listed.iter().map(|item| confirmation(&item["action_request"])).collect())
        }
        _ => (Form::Value, vec![question(value)]),
    };
    kinds.into_iter().map(|kind| Interrupt { form: form.clone(), id: string(&data["id"]), kind }).collect()
}

fn confirmation(call: &Value) -> InterruptKind {
    let arguments = call.get("args").unwrap_or(&call["arguments"]).as_object().cloned().unwrap_or_default();
    InterruptKind::Confirmation { tool: string(call.get("name").unwrap_or(&call["action"])), arguments }
}

fn question(asked: &Value) -> InterruptKind {
    let choices = CHOICE_FIELDS.iter().find_map(|field| Vec::deserialize(&asked[field]).ok()).unwrap_or_default();
    InterruptKind::Question { text: to_text(asked), choices }
}

/// A question's text, and then whatever else came with it, which the answer may depend on.
pub(crate) fn to_text(asked: &Value) -> String {
    let Some(text) = question_text(asked) else { return asked.to_string() };
    let mut rest = asked.as_object().cloned().unwrap_or_default();
    rest.retain(|name, value| {
        let is_choices = CHOICE_FIELDS.contains(&name.as_str()) && Vec::<String>::deserialize(&*value).is_ok();
        value != text && !is_choices
    });
    if rest.is_empty() { text.to_owned() } else { format!("{text}\n{}", Value::Object(rest)) }
}

fn question_text(asked: &Value) -> Option<&str> {
    asked.as_str().or_else(|| QUESTION_FIELDS.iter().find_map(|field| asked[field].as_str()))
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// What a person answered to one interrupt.
pub(crate) enum InterruptAnswer {
    Text(String),
    Data(RawJson),
    Decision { approved: bool, reason: Option<String> },
}

impl InterruptAnswer {
    /// A reply's text, or its data if it has no text.
    pub(crate) fn of(parts: &[Part]) -> Self {
        let text = text_of(parts);
        let data = parts.iter().find_map(Part::as_data);
        match data {
            Some(data) if text.trim().is_empty() => Self::Data(data.clone()),
            _ => Self::Text(text),
        }
    }
}

impl Interrupt {
    /// Whether no other task may use the remote context until this is answered. A `resume` goes to whatever its context
    /// last paused for, so a decision could otherwise reach another task's call.
    pub(super) fn blocks_its_context(&self) -> bool {
        let is_confirmation = matches!(self.kind, InterruptKind::Confirmation { .. });
        self.form == Form::Listed || is_confirmation && !matches!(self.form, Form::Call { .. })
    }
}

/// The parts that answer each interrupt with what was given for it.
pub(crate) fn answer(answers: Vec<(&Interrupt, InterruptAnswer)>) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut decided = Map::new();
    let mut resumed: IndexMap<String, RawJson> = IndexMap::new();
    for (Interrupt { form, id, .. }, given) in answers {
        match form {
            Form::Call { name } => {
                let response = match given {
                    InterruptAnswer::Decision { approved, .. } => json!({"confirmed": approved}).into(),
                    InterruptAnswer::Data(fields) if fields.is_object() => fields,
                    InterruptAnswer::Data(other) => RawJson::object([("result", other)]),
                    InterruptAnswer::Text(text) => json!({"result": text}).into(),
                };
                let data =
                    RawJson::object([("id", RawJson::of(id)), ("name", RawJson::of(name)), ("response", response)]);
                parts.push(steps::marked(steps::RESPONSE, data));
            }
            Form::Listed => {
                let response = match given {
                    // Some hooks look for "y", and some go ahead on anything that is not false.
                    InterruptAnswer::Decision { approved: true, .. } => RawJson::of(&"y"),
                    InterruptAnswer::Decision { approved: false, .. } => RawJson::of(&false),
                    InterruptAnswer::Data(data) => data,
                    InterruptAnswer::Text(text) => RawJson::of(&text),
                };
                let response = RawJson::object([("interruptId", RawJson::of(id)), ("response", response)]);
                parts.push(Part::data(RawJson::object([("interruptResponse", response)])));
            }
            Form::Actions => {
                let kind =
                    if matches!(given, InterruptAnswer::Decision { approved: true, .. }) { "accept" } else { "ignore" };
                let responses = decided.entry(id).or_insert_with(|| json!([])).as_array_mut();
                if let Some(responses) = responses {
                    responses.push(json!({"type": kind, "args": null}));
                }
            }
            Form::Value => match given {
                InterruptAnswer::Decision { approved, reason } => {
                    let mut decision = json!({"type": if approved { "approve" } else { "reject" }});
                    if let Some(reason) = reason.filter(|_| !approved) {
                        decision["message"] = reason.into();
                    }
                    let decisions = &mut decided.entry(id).or_insert_with(|| json!({"decisions": []}))["decisions"];
                    if let Some(decisions) = decisions.as_array_mut() {
                        decisions.push(decision);
                    }
                }
                // Data that could pass for a decision goes as text, so that a question's answer cannot approve a call.
                InterruptAnswer::Data(data) if lists_decisions(&data) => {
                    resumed.insert(id.clone(), RawJson::of(&data.text()));
                }
                InterruptAnswer::Data(data) => {
                    resumed.insert(id.clone(), data);
                }
                InterruptAnswer::Text(text) => {
                    resumed.insert(id.clone(), RawJson::of(&text));
                }
            },
        }
    }
    resumed.extend(decided.into_iter().map(|(id, decisions)| (id, decisions.into())));
    let mut values = resumed.values();
    match (values.next(), values.next()) {
        (None, _) => {}
        (Some(only), None) if let Some(text) = only.as_string() => parts.push(Part::text(text)),
        (Some(only), None) => parts.push(Part::data(RawJson::object([("resume", only.clone())]))),
        _ => parts.push(Part::data(RawJson::object([("resume", RawJson::object(resumed))]))),
    }
    parts
}

/// Whether a caller's part would decide a confirmation in a framework's own form. Such a part is never passed on, since
/// it would get around the approval.
pub(super) fn is_a_decision(part: &Part) -> bool {
    let Some(data) = part.as_data() else { return false };
    let [response, resume] = data.pick(["interruptResponse", "resume"]);
    steps::is_confirmation(part)
        || response.get("interruptId").as_string().is_some_and(|id| id.contains(BEFORE_A_TOOL))
        || lists_decisions(&resume)
}

/// Whether the data has a list of approvals at any depth, as under `resume` or an interrupt's id.
fn lists_decisions(data: &RawJson) -> bool {
    let is_a_decision = |item: RawJson| ["approve", "accept", "edit"].iter().any(|kind| item.get("type") == *kind);
    data.items().any(is_a_decision) || data.fields().any(|(_, field)| lists_decisions(&field))
}
