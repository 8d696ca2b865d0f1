//! The forms in which frameworks pause outside the human-in-the-loop extension, and the form that each wants its answer in.

use std::borrow::Cow;

use a2a::{Part, PartContent};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::reducer::data_of;
use crate::conversations::text_of;
use crate::json::numbers;
use crate::runtime::steps;

const QUESTION_FIELDS: [&str; 6] = ["question", "message", "prompt", "text", "reason", "description"];
const CHOICE_FIELDS: [&str; 2] = ["choices", "options"];
const CREDENTIAL_REQUEST: &str = "adk_request_credential";
/// In the id of an interrupt that a hook raised before a tool could run.
const BEFORE_A_TOOL: &str = ":before_tool_call:";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Interrupt {
    form: Form,
    id: String,
    pub asks: Asks,
}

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
pub enum Asks {
    Question { text: String, choices: Vec<String> },
    Confirmation { tool: String, arguments: Map<String, Value> },
    Credential,
}

/// The interrupts in a pause's parts, and its other parts.
pub fn read(parts: Vec<Part>) -> (Vec<Interrupt>, Vec<Part>) {
    let mut interrupts = Vec::new();
    let mut others = Vec::new();
    for part in parts {
        let PartContent::Data(data) = &part.content else {
            others.push(part);
            continue;
        };
        let listed = data["interrupts"].as_array().into_iter().flatten().filter(|item| item["interruptId"].is_string());
        match steps::marker_of(&part) {
            Some(steps::CALL) => interrupts.push(open_call(data)),
            Some(_) => {}
            None if listed.clone().next().is_some() => interrupts.extend(listed.map(listed_interrupt)),
            None if is_valued(data) => interrupts.extend(valued(data)),
            None => others.push(part),
        }
    }
    (interrupts, others)
}

fn open_call(call: &Value) -> Interrupt {
    let (name, arguments) = (string(&call["name"]), &call["args"]);
    let asks = match name.as_str() {
        steps::CONFIRMATION => confirmation(&arguments["originalFunctionCall"]),
        CREDENTIAL_REQUEST => Asks::Credential,
        _ if words_in(arguments).is_none() => question(&json!(format!("{name} {arguments}"))),
        _ => question(arguments),
    };
    Interrupt { form: Form::Call { name }, id: string(&call["id"]), asks }
}

fn listed_interrupt(item: &Value) -> Interrupt {
    let id = string(&item["interruptId"]);
    let asks = if id.contains(BEFORE_A_TOOL) {
        confirmation(&json!({"name": item["name"], "args": {"reason": item["reason"]}}))
    } else {
        question(if item["reason"].is_null() { &item["name"] } else { &item["reason"] })
    };
    Interrupt { form: Form::Listed, id, asks }
}

pub fn is_valued(data: &Value) -> bool {
    data["id"].is_string() && data.get("value").is_some()
}

fn valued(data: &Value) -> Vec<Interrupt> {
    let value = &data["value"];
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let (form, asks): (Form, Vec<Asks>) = match value["action_requests"].as_array() {
        Some(actions) if !actions.is_empty() => (Form::Value, actions.iter().map(confirmation).collect()),
        _ if !listed.is_empty() && listed.iter().all(|item| item["action_request"].is_object()) => {
            (Form::Actions, listed.iter().map(|item| confirmation(&item["action_request"])).collect())
        }
        _ => (Form::Value, vec![question(value)]),
    };
    asks.into_iter().map(|asks| Interrupt { form: form.clone(), id: string(&data["id"]), asks }).collect()
}

fn confirmation(call: &Value) -> Asks {
    let arguments = call.get("args").unwrap_or(&call["arguments"]).as_object().cloned().unwrap_or_default();
    Asks::Confirmation { tool: string(call.get("name").unwrap_or(&call["action"])), arguments }
}

fn question(asked: &Value) -> Asks {
    let choices = CHOICE_FIELDS.iter().find_map(|field| Vec::deserialize(&asked[field]).ok()).unwrap_or_default();
    Asks::Question { text: in_words(asked), choices }
}

/// A question's own words, and then whatever else came with it, which the answer may depend on.
pub fn in_words(asked: &Value) -> String {
    let Some(words) = words_in(asked) else { return asked.to_string() };
    let mut rest = asked.as_object().cloned().unwrap_or_default();
    rest.retain(|name, value| {
        let is_choices = CHOICE_FIELDS.contains(&name.as_str()) && Vec::<String>::deserialize(&*value).is_ok();
        value != words && !is_choices
    });
    if rest.is_empty() { words.to_owned() } else { format!("{words}\n{}", Value::Object(rest)) }
}

fn words_in(asked: &Value) -> Option<&str> {
    asked.as_str().or_else(|| QUESTION_FIELDS.iter().find_map(|field| asked[field].as_str()))
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub enum Given {
    Words(String),
    Data(Value),
    Decision { approved: bool, reason: Option<String> },
}

impl Given {
    /// A reply with no words is its data.
    pub fn of(parts: &[Part]) -> Self {
        let words = text_of(parts);
        let data = parts.iter().find_map(data_of);
        match data {
            Some(data) if words.trim().is_empty() => Self::Data(data.clone()),
            _ => Self::Words(words),
        }
    }
}

impl Interrupt {
    /// A `resume` goes to whatever its context last paused for, so nothing else may pause there before a decision.
    pub fn blocks_its_context(&self) -> bool {
        let is_confirmation = matches!(self.asks, Asks::Confirmation { .. });
        self.form == Form::Listed || is_confirmation && !matches!(self.form, Form::Call { .. })
    }
}

/// The parts that answer each interrupt with what was given for it.
pub fn answer(answers: Vec<(&Interrupt, Given)>) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut resumed = Map::new();
    for (Interrupt { form, id, .. }, given) in answers {
        match form {
            Form::Call { name } => {
                let response = match given {
                    Given::Decision { approved, .. } => json!({"confirmed": approved}),
                    Given::Data(fields @ Value::Object(_)) => fields,
                    Given::Data(other) => json!({"result": other}),
                    Given::Words(words) => json!({"result": words}),
                };
                parts.push(steps::marked(steps::RESPONSE, json!({"id": id, "name": name, "response": response})));
            }
            Form::Listed => {
                let response = match given {
                    // Some hooks look for "y", and some go ahead on anything that is not false.
                    Given::Decision { approved: true, .. } => json!("y"),
                    Given::Decision { approved: false, .. } => json!(false),
                    Given::Data(data) => data,
                    Given::Words(words) => words.into(),
                };
                parts.push(Part::data(json!({"interruptResponse": {"interruptId": id, "response": response}})));
            }
            Form::Actions => {
                let kind = if matches!(given, Given::Decision { approved: true, .. }) { "accept" } else { "ignore" };
                let responses = resumed.entry(id).or_insert_with(|| json!([])).as_array_mut();
                responses.into_iter().for_each(|responses| responses.push(json!({"type": kind, "args": null})));
            }
            Form::Value => match given {
                Given::Decision { approved, reason } => {
                    let mut decision = json!({"type": if approved { "approve" } else { "reject" }});
                    if let Some(reason) = reason.filter(|_| !approved) {
                        decision["message"] = reason.into();
                    }
                    let decisions = &mut resumed.entry(id).or_insert_with(|| json!({"decisions": []}))["decisions"];
                    decisions.as_array_mut().into_iter().for_each(|decisions| decisions.push(decision.clone()));
                }
                Given::Data(data) if lists_decisions(&data) => {
                    drop(resumed.insert(id.clone(), data.to_string().into()))
                }
                Given::Data(data) => drop(resumed.insert(id.clone(), data)),
                Given::Words(words) => drop(resumed.insert(id.clone(), words.into())),
            },
        }
    }
    let mut values = resumed.values();
    match (values.next(), values.next()) {
        (None, _) => {}
        (Some(Value::String(words)), None) => parts.push(Part::text(words)),
        (Some(only), None) => parts.push(Part::data(json!({"resume": only}))),
        _ => parts.push(Part::data(json!({"resume": resumed}))),
    }
    parts
}

/// A caller's part that would decide a confirmation, which is not theirs to decide that way.
pub fn is_a_decision(part: &Part) -> bool {
    let PartContent::Data(data) = &part.content else { return false };
    steps::is_confirmation(part)
        || data["interruptResponse"]["interruptId"].as_str().is_some_and(|id| id.contains(BEFORE_A_TOOL))
        || lists_decisions(&data["resume"])
}

/// In any wrapping, such as `resume` or an interrupt's id.
fn lists_decisions(data: &Value) -> bool {
    let is_a_decision = |item: &Value| ["approve", "accept", "edit"].iter().any(|kind| item["type"] == *kind);
    match data {
        Value::Array(items) => items.iter().any(is_a_decision),
        Value::Object(fields) => fields.values().any(lists_decisions),
        _ => false,
    }
}

/// A reply that pauses may have a call to approve, whose numbers must not be rounded as it is parsed.
pub fn with_exact_arguments(reply: &[u8]) -> Cow<'_, [u8]> {
    let may_pause = |text: &&str| text.contains("input-required") || text.contains("INPUT_REQUIRED");
    match str::from_utf8(reply).ok().filter(may_pause).map(|text| numbers::quote_long(text, &["args", "arguments"])) {
        Some(Cow::Owned(quoted)) => quoted.into_bytes().into(),
        _ => reply.into(),
    }
}
