//! Rewrites a tool's input schema in the part of JSON Schema that every model API takes. One schema that an API
//! refuses fails the whole request, for all of the agent's tools.
//!
//! The root is an object. Every other node is an `anyOf` or has one `type`, and no node has a reference. What cannot be
//! said so is said in the node's description. The server still checks the arguments against its own schema.

mod keywords;
mod merged;
mod names;
mod unions;

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use self::keywords::{add_choices, add_range, as_list, kinds_of};
use self::merged::{Merged, Scope};
use self::names::rename_arguments;
use self::unions::any_of;
use super::cut;
use crate::base::json;

pub const MAX_SCHEMA_BYTES: usize = 128 << 10;
const MAX_TEXT_BYTES: usize = 8 << 10;
/// Writing out references can multiply a schema's size. One that grows too large is tried again with fewer levels.
const DEPTHS: [usize; 6] = [12, 8, 5, 3, 2, 1];
/// Each try may read and write this much, beside a multiple of the schema's own size.
const BASE_WORK_BYTES: usize = MAX_SCHEMA_BYTES;
const NODE_WORK_BYTES: usize = 32;
/// Each try may make this many nodes, which is more than fit in a schema. A node takes far more memory than text.
const MAX_NODES: usize = 20_000;
/// How many nodes the schema for "any value" has.
const ANY_VALUE_NODES: usize = 14;

pub struct Reshaped {
    pub schema: Value,
    /// The original name of each argument that was given another.
    pub(crate) renamed: HashMap<String, String>,
}

/// Takes any JSON at all. Its time is linear in the schema's size.
pub fn reshape(schema: &Value) -> Reshaped {
    let budget = BASE_WORK_BYTES + 8 * json::text(schema).len();
    let attempt = |max_depth| {
        let scope = Scope { root: schema, enclosing: vec![schema] };
        let mut reshaper = Reshaper { scope, max_depth, budget, nodes_left: MAX_NODES };
        let reshaped = rename_arguments(reshaper.node(&[schema], 0)?);
        (json::text(&reshaped.schema).len() <= MAX_SCHEMA_BYTES).then_some(reshaped)
    };
    DEPTHS.into_iter().find_map(attempt).unwrap_or_else(too_large)
}

/// Leaves the tool callable, with any arguments.
pub(crate) fn too_large() -> Reshaped {
    let description = "This tool's arguments are too many to list.";
    let schema = json!({"type": "object", "properties": {}, "additionalProperties": true, "description": description});
    Reshaped { schema, renamed: HashMap::new() }
}

/// Its methods give `None` once the budget is spent.
struct Reshaper<'a> {
    scope: Scope<'a>,
    max_depth: usize,
    budget: usize,
    nodes_left: usize,
}

impl<'a> Reshaper<'a> {
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(bytes)?;
        Some(())
    }

    fn count_nodes(&mut self, count: usize) -> Option<()> {
        self.nodes_left = self.nodes_left.checked_sub(count)?;
        Some(())
    }

    /// One node for the values that fit all of `schemas`.
    fn node(&mut self, schemas: &[&'a Value], depth: usize) -> Option<Value> {
        let mut merged = Merged::of(schemas, &self.scope);
        self.spend(NODE_WORK_BYTES + merged.work)?;
        for (keyword, value) in merged.keywords.iter().map(|(keyword, value)| (*keyword, *value)) {
            // `items` and `additionalProperties` count against the budget later, when they become nodes.
            if !(matches!(keyword, "items" | "additionalProperties") && value.is_object()) {
                self.spend(json::text(value).len())?;
            }
        }
        let outside = self.scope.enclosing.len();
        self.scope.enclosing.extend(&merged.targets);

        let kinds = if depth == 0 { vec!["object"] } else { kinds_of(&mut merged) };
        merged.take_if("type", |kind| *kind == "object");
        if depth >= self.max_depth {
            drop_children(&mut merged);
        }
        let mut variants: Vec<Value> =
            kinds.iter().map(|kind| self.typed(kind, &mut merged, depth)).collect::<Option<_>>()?;
        for (keyword, branches) in std::mem::take(&mut merged.unions) {
            let mut branches = self.nodes(branches, depth)?;
            if variants.is_empty() {
                variants = branches;
                continue;
            }
            // OpenAI and Anthropic refuse a union at the root, and Gemini one beside a type.
            if let Some(object) = variants.iter_mut().find(|variant| variant["type"] == "object") {
                unions::hoist(object, &mut branches);
            }
            let how_many = if keyword == "oneOf" { "exactly" } else { "at least" };
            merged.notes.push(format!("Must match {how_many} one of: {}", json::text(&branches)));
        }
        if merged.take("nullable").is_some_and(|nullable| *nullable == true) && depth > 0 && !variants.is_empty() {
            variants.push(json!({"type": "null"}));
        }
        self.scope.enclosing.truncate(outside);
        if variants.is_empty() {
            self.spend(10 * NODE_WORK_BYTES)?;
            self.count_nodes(ANY_VALUE_NODES)?;
        }
        self.described(any_of(variants), merged, depth)
    }

    /// The schema `false` allows nothing, so it has no node.
    fn nodes(&mut self, schemas: &'a [Value], depth: usize) -> Option<Vec<Value>> {
        self.spend(schemas.len())?;
        schemas.iter().filter(|schema| **schema != false).map(|schema| self.node(&[schema], depth + 1)).collect()
    }

    fn typed(&mut self, kind: &str, merged: &mut Merged<'a>, depth: usize) -> Option<Value> {
        self.count_nodes(1)?;
        let mut node = json!({"type": kind});
        match kind {
            "object" => self.add_properties(&mut node, merged, depth)?,
            "array" => node["items"] = self.items(merged, depth)?,
            "string" => add_choices(&mut node, merged),
            "integer" | "number" => add_range(&mut node, merged),
            _ => {}
        }
        Some(node)
    }

    fn add_properties(&mut self, node: &mut Value, merged: &mut Merged<'a>, depth: usize) -> Option<()> {
        let mut declared = std::mem::take(&mut merged.properties);
        let required = std::mem::take(&mut merged.required);
        // Gemini refuses a required name that is no property's.
        for name in &required {
            declared.entry(name).or_default();
        }
        let mut properties = Map::new();
        for (name, schemas) in declared {
            if schemas.iter().all(|schema| **schema != false) {
                properties.insert(name.to_owned(), self.node(&schemas, depth + 1)?);
            }
        }
        let required: Vec<&str> = required.into_iter().filter(|name| properties.contains_key(*name)).collect();
        // llama.cpp allows no other properties unless it is told to.
        let is_free_form = properties.is_empty() && merged.unions.is_empty() && (depth > 0 || !merged.notes.is_empty());
        node["properties"] = properties.into();
        if !required.is_empty() {
            node["required"] = required.into();
        }
        let others = if merged.keywords.contains_key("patternProperties") {
            Some(true.into())
        } else {
            match merged.take("additionalProperties") {
                Some(Value::Bool(allowed)) => Some((*allowed).into()),
                Some(Value::Object(fields)) if fields.is_empty() => Some(true.into()),
                Some(schema @ Value::Object(_)) => Some(self.node(&[schema], depth + 1)?),
                _ => is_free_form.then_some(true.into()),
            }
        };
        if let Some(others) = others {
            node["additionalProperties"] = others;
        }
        Some(())
    }

    /// A tuple, in either draft's form, becomes a list of any of its members.
    fn items(&mut self, merged: &mut Merged<'a>, depth: usize) -> Option<Value> {
        let tuple = merged.take("prefixItems").or_else(|| merged.take_if("items", Value::is_array));
        let mut members = self.nodes(tuple.and_then(Value::as_array).map_or(&[], Vec::as_slice), depth)?;
        if !members.is_empty() {
            merged.notes.push(format!("Its first items are, in order: {}", json::text(&members)));
        }
        if let Some(rest) = merged.take("items").or_else(|| merged.take("additionalItems")) {
            members.extend(self.nodes(std::slice::from_ref(rest), depth)?);
        }
        if members.is_empty() {
            self.count_nodes(ANY_VALUE_NODES)?;
        }
        Some(any_of(members))
    }

    /// Adds the annotations, and puts every keyword that is left into the description.
    fn described(&mut self, mut node: Value, mut merged: Merged<'a>, depth: usize) -> Option<Value> {
        if let Some(title) = merged.take_if("title", is_short_text) {
            node["title"] = title.clone();
        }
        if let Some(default) = merged.take_if("default", |default| depth > 0 && is_plain(default)) {
            node["default"] = default.clone();
        }
        let own = merged.take("description").and_then(Value::as_str);
        // A union of one branch is that branch, which may have a description already.
        let mut lines: Vec<String> =
            [own, node["description"].as_str()].into_iter().flatten().map(String::from).collect();
        let mut rules: Vec<String> = Vec::new();
        for (keyword, value) in merged.keywords.into_iter().chain(merged.conflicts) {
            let rule = format!("{keyword}: {value}");
            self.spend(rule.len())?;
            if !value.is_null() || keyword == "const" {
                rules.push(rule);
            }
        }
        if !rules.is_empty() {
            lines.push(format!("({})", rules.join("; ")));
        }
        self.spend(merged.notes.iter().map(String::len).sum())?;
        lines.extend(merged.notes);
        if !lines.is_empty() {
            let lines: Vec<String> = lines.into_iter().map(|line| cut(line, MAX_TEXT_BYTES, "this")).collect();
            node["description"] = lines.join("\n").into();
        }
        Some(node)
    }
}

fn drop_children(merged: &mut Merged) {
    let mut had_children = !merged.properties.is_empty() || !merged.unions.is_empty();
    for keyword in ["items", "prefixItems", "additionalItems", "additionalProperties"] {
        had_children |= merged.take(keyword).is_some();
    }
    merged.properties.clear();
    merged.required.clear();
    merged.unions.clear();
    if had_children {
        merged.notes.push("Its parts are nested too deeply to list.".into());
    }
}

fn is_short_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.len() <= MAX_TEXT_BYTES)
}

/// An object could be mistaken for a schema by a server that looks for keywords everywhere.
fn is_plain(value: &Value) -> bool {
    as_list(value).iter().all(|item| !item.is_object() && !item.is_array()) && json::text(value).len() <= MAX_TEXT_BYTES
}
