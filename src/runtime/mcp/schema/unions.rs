//! Combines schemas that have already been reshaped.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

/// Gemini wants a type everywhere, and an array must have `items`, so "anything" is spelled out.
fn any_value() -> Value {
    let mut kinds = ["string", "number", "boolean", "null"].map(|kind| json!({"type": kind})).to_vec();
    kinds.push(json!({"type": "object", "properties": {}, "additionalProperties": true}));
    kinds.push(json!({"type": "array", "items": {"anyOf": kinds}}));
    json!({"anyOf": kinds})
}

/// A schema that takes whatever one of these does.
pub(crate) fn any_of(schemas: impl IntoIterator<Item = Value>) -> Value {
    let mut branches = IndexMap::new();
    for schema in schemas {
        let is_bare_union = schema.as_object().is_some_and(|fields| fields.len() == 1);
        match schema["anyOf"].as_array().filter(|_| is_bare_union) {
            Some(inner) => branches.extend(inner.iter().map(|branch| (branch.to_string(), branch.clone()))),
            None => branches.extend([(schema.to_string(), schema)]),
        }
    }
    let mut branches: Vec<Value> = branches.into_values().collect();
    match branches.len() {
        0 => any_value(),
        1 => branches.remove(0),
        _ => json!({"anyOf": branches}),
    }
}

/// Gives `object` the properties of its branches, and requires those that all of them do. Each branch is left with
/// only what sets it apart, for the description.
pub(super) fn hoist(object: &mut Value, branches: &mut [Value]) {
    let mut objects = Vec::new();
    branches.iter_mut().for_each(|branch| objects_in(branch, &mut objects));
    let anything = any_value();

    let mut options: IndexMap<String, Vec<Value>> = IndexMap::new();
    let mut times_required: HashMap<String, usize> = HashMap::new();
    for branch in &objects {
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            options.entry(name.clone()).or_default().push(property.clone());
        }
        names_required(branch).for_each(|name| *times_required.entry(name).or_default() += 1);
    }
    let mut required: IndexSet<String> = names_required(object).collect();
    for (name, options) in options {
        if times_required.get(&name) == Some(&objects.len()) {
            required.insert(name.clone());
        }
        if object["properties"].get(&name).is_none_or(|own| *own == anything) {
            object["properties"][name] = any_of(options);
        }
    }
    if !required.is_empty() {
        object["required"] = required.into_iter().collect();
    }

    for properties in objects.into_iter().filter_map(|branch| branch["properties"].as_object_mut()) {
        for (name, property) in properties {
            if *property == anything || *property == object["properties"][name] {
                *property = json!({});
            }
        }
    }
}

fn objects_in<'a>(schema: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    if schema["type"] == "object" {
        found.push(schema);
    } else if let Some(branches) = schema.get_mut("anyOf").and_then(Value::as_array_mut) {
        branches.iter_mut().for_each(|branch| objects_in(branch, found));
    }
}

fn names_required(schema: &Value) -> impl Iterator<Item = String> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from)
}
