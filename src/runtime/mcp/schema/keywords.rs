//! A node's type, and the constraints on plain values that every model API takes.

use indexmap::IndexSet;
use serde_json::Value;

use super::merged::Merged;
use crate::base::json;

const MAX_CHOICES_BYTES: usize = 32 << 10;

/// The types that a schema names or, failing that, implies.
pub(super) fn kinds_of(merged: &mut Merged) -> Vec<&'static str> {
    let named = merged.keywords.get("type").map_or(&[][..], |kinds| as_list(kinds));
    let known: Option<IndexSet<&str>> = named.iter().map(|kind| known_kind(kind.as_str().unwrap_or("null"))).collect();
    if let Some(known) = known.filter(|known| !known.is_empty() && !merged.keywords["type"].is_null()) {
        merged.take("type");
        return known.into_iter().collect();
    }
    let has = |keyword: &str| merged.keywords.contains_key(keyword);
    if !merged.properties.is_empty() {
        vec!["object"]
    } else if !merged.unions.is_empty() {
        Vec::new()
    } else if !merged.required.is_empty() || has("additionalProperties") || has("patternProperties") {
        vec!["object"]
    } else if has("items") || has("prefixItems") {
        vec!["array"]
    } else {
        choices(merged).iter().map(kind_of_value).collect::<IndexSet<_>>().into_iter().collect()
    }
}

/// Schemas that are written by hand also have Python's names, and Gemini's in upper case.
fn known_kind(name: &str) -> Option<&'static str> {
    match name.to_ascii_lowercase().as_str() {
        "object" | "dict" => Some("object"),
        "array" | "list" => Some("array"),
        "string" | "str" => Some("string"),
        "integer" | "int" => Some("integer"),
        "number" | "float" => Some("number"),
        "boolean" | "bool" => Some("boolean"),
        "null" => Some("null"),
        _ => None,
    }
}

fn kind_of_value(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

pub(super) fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn choices<'a>(merged: &Merged<'a>) -> &'a [Value] {
    match (merged.keywords.get("const"), merged.keywords.get("enum")) {
        (Some(only), _) => std::slice::from_ref(*only),
        (None, Some(Value::Array(choices))) => choices,
        _ => &[],
    }
}

/// Gemini takes only strings that are not empty as choices, and xAI none with a slash.
pub(super) fn add_choices(node: &mut Value, merged: &mut Merged) {
    let usable = |choice: &'_ Value| choice.as_str().is_some_and(|text| !text.is_empty() && !text.contains('/'));
    let given: Vec<&Value> = choices(merged).iter().filter(|choice| !choice.is_null()).collect();
    if !given.is_empty() && given.iter().copied().all(usable) && json::text(&given).len() <= MAX_CHOICES_BYTES {
        node["enum"] = given.into_iter().filter_map(Value::as_str).collect::<IndexSet<_>>().into_iter().collect();
        merged.take("const").or_else(|| merged.take("enum"));
    }
}

/// llama.cpp builds a grammar from an integer's bounds, so they must be whole, in order and of a sane size.
pub(super) fn add_range(node: &mut Value, merged: &mut Merged) {
    let is_integer = node["type"] == "integer";
    let mut lowest = f64::MIN;
    for keyword in ["minimum", "maximum"] {
        let fits = |bound: &Value| {
            bound
                .as_f64()
                .is_some_and(|number| number >= lowest && number.abs() < 1e16 && (bound.is_i64() || !is_integer))
        };
        if let Some(bound) = merged.take_if(keyword, fits) {
            lowest = bound.as_f64().unwrap_or(lowest);
            node[keyword] = bound.clone();
        }
    }
}
