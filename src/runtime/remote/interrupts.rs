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

/// The reducer has checked that a pause's data is small enough to parse.
pub fn tree_of(part: &Part) -> Option<Value> {
    part.as_data().map(hitl::tree_of)
}

/// The interrupts in a pause's parts, and its other parts.
pub fn read(parts: Vec<Part>) -> (Vec<Interrupt>, Vec<Part>) {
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

pub fn is_valued(part: &Part) -> bool {
    part.as_data().is_some_and(|data| data.get("id").is_string() && data.find("value").is_some())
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
    Data(RawJson),
    Decision { approved: bool, reason: Option<String> },
}

impl Given {
    /// A reply with no words is its data.
    pub fn of(parts: &[Part]) -> Self {
        let words = text_of(parts);
        let data = parts.iter().find_map(Part::as_data);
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
    let mut decided = Map::new();
    let mut resumed: IndexMap<String, RawJson> = IndexMap::new();
    for (Interrupt { form, id, .. }, given) in answers {
        match form {
            Form::Call { name } => {
                let response = match given {
                    Given::Decision { approved, .. } => json!({"confirmed": approved}).into(),
                    Given::Data(fields) if fields.is_object() => fields,
                    Given::Data(other) => RawJson::object([("result", other)]),
                    Given::Words(words) => json!({"result": words}).into(),
                };
                let data =
                    RawJson::object([("id", RawJson::of(id)), ("name", RawJson::of(name)), ("response", response)]);
                parts.push(steps::marked(steps::RESPONSE, data));
            }
            Form::Listed => {
                let response = match given {
                    // Some hooks look for "y", and some go ahead on anything that is not false.
                    Given::Decision { approved: true, .. } => RawJson::of(&"y"),
                    Given::Decision { approved: false, .. } => RawJson::of(&false),
                    Given::Data(data) => data,
                    Given::Words(words) => RawJson::of(&words),
                };
                let response = RawJson::object([("interruptId", RawJson::of(id)), ("response", response)]);
                parts.push(Part::data(RawJson::object([("interruptResponse", response)])));
            }
            Form::Actions => {
                let kind = if matches!(given, Given::Decision { approved: true, .. }) { "accept" } else { "ignore" };
                let responses = decided.entry(id).or_insert_with(|| json!([])).as_array_mut();
                responses.into_iter().for_each(|responses| responses.push(json!({"type": kind, "args": null})));
            }
            Form::Value => match given {
                Given::Decision { approved, reason } => {
                    let mut decision = json!({"type": if approved { "approve" } else { "reject" }});
                    if let Some(reason) = reason.filter(|_| !approved) {
                        decision["message"] = reason.into();
                    }
                    let decisions = &mut decided.entry(id).or_insert_with(|| json!({"decisions": []}))["decisions"];
                    decisions.as_array_mut().into_iter().for_each(|decisions| decisions.push(decision.clone()));
                }
                Given::Data(data) if lists_decisions(&data) => {
                    drop(resumed.insert(id.clone(), RawJson::of(&data.text())))
                }
                Given::Data(data) => drop(resumed.insert(id.clone(), data)),
                Given::Words(words) => drop(resumed.insert(id.clone(), RawJson::of(&words))),
            },
        }
    }
    resumed.extend(decided.into_iter().map(|(id, decisions)| (id, decisions.into())));
    let mut values = resumed.values();
    match (values.next(), values.next()) {
        (None, _) => {}
        (Some(only), None) if let Some(words) = only.as_string() => parts.push(Part::text(words)),
        (Some(only), None) => parts.push(Part::data(RawJson::object([("resume", only.clone())]))),
        _ => parts.push(Part::data(RawJson::object([("resume", RawJson::object(resumed))]))),
    }
    parts
}

/// A caller's part that would decide a confirmation, which is not theirs to decide that way.
pub fn is_a_decision(part: &Part) -> bool {
    let Some(data) = part.as_data() else { return false };
    let [response, resume] = data.pick(["interruptResponse", "resume"]);
    steps::is_confirmation(part)
        || response.get("interruptId").as_string().is_some_and(|id| id.contains(BEFORE_A_TOOL))
        || lists_decisions(&resume)
}

/// In any wrapping, such as `resume` or an interrupt's id.
fn lists_decisions(data: &RawJson) -> bool {
    let is_a_decision = |item: RawJson| ["approve", "accept", "edit"].iter().any(|kind| item.get("type") == *kind);
    data.items().any(is_a_decision) || data.fields().any(|(_, field)| lists_decisions(&field))
}
