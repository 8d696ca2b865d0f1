//! Folds a schema's `$ref` and `allOf` into one set of keywords.

use indexmap::{IndexMap, IndexSet};
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// How many schemas are folded into one. It also bounds a chain of references.
const MAX_PARTS: usize = 64;
/// A recursive definition is written out this many times inside itself.
const MAX_UNROLLING: usize = 2;
/// These tell the model nothing, or nothing more once references are resolved.
const SILENT: [&str; 7] = ["$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "discriminator"];

#[derive(Default)]
pub(crate) struct Merged<'a> {
    /// Of a keyword that several parts have, the first. The others are in `conflicts`.
    pub(super) keywords: IndexMap<&'a str, &'a Value>,
    pub(super) conflicts: Vec<(&'a str, &'a Value)>,
    /// Each with all the schemas that apply to it.
    pub(crate) properties: IndexMap<&'a str, Vec<&'a Value>>,
    pub(crate) required: IndexSet<&'a str>,
    /// Each `anyOf` or `oneOf`, with its branches.
    pub(super) unions: Vec<(&'a str, &'a [Value])>,
    /// The definitions that were folded in.
    pub(crate) targets: Vec<&'a Value>,
    /// Sentences on what could not be folded in.
    pub(crate) notes: Vec<String>,
    /// How many names and values were looked at.
    pub(crate) work: usize,
    parts: usize,
}

/// Where a schema stands in its document.
pub(crate) struct Scope<'a> {
    pub(crate) root: &'a Value,
    /// The definitions that it is inside of.
    pub(super) enclosing: Vec<&'a Value>,
}

impl<'a> Merged<'a> {
    pub(crate) fn of(schemas: &[&'a Value], scope: &Scope<'a>) -> Self {
        let mut merged = Self::default();
        schemas.iter().for_each(|schema| merged.add(schema, scope));
        merged
    }

    pub(crate) fn take(&mut self, keyword: &str) -> Option<&'a Value> {
        self.keywords.shift_remove(keyword)
    }

    /// A value of the wrong kind stays, and so ends up in the description.
    pub(crate) fn take_if(&mut self, keyword: &str, fits: impl Fn(&Value) -> bool) -> Option<&'a Value> {
        if fits(self.keywords.get(keyword)?) { self.take(keyword) } else { None }
    }

    fn add(&mut self, schema: &'a Value, scope: &Scope<'a>) {
        self.parts += 1;
        self.work += 1;
        if self.parts > MAX_PARTS {
            return;
        }
        // A common mistake is to write `"name": "string"` for `"name": {"type": "string"}`.
        if schema.is_string() {
            self.keywords.entry("type").or_insert(schema);
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            self.work += keyword.len();
            self.add_keyword(keyword, value);
        }
        if let Some(reference) = schema["$ref"].as_str() {
            self.add_reference(reference, scope);
        }
        schema["allOf"].as_array().into_iter().flatten().for_each(|part| self.add(part, scope));
    }

    fn add_keyword(&mut self, keyword: &'a str, value: &'a Value) {
        match (keyword, value) {
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    self.work += 1 + name.len();
                    self.properties.entry(name).or_default().push(property);
                    // As draft 3 has it.
                    if property["required"] == true {
                        self.required.insert(name);
                    }
                }
            }
            ("required", Value::Array(names)) => {
                self.work += names.iter().map(|name| 1 + name.as_str().map_or(0, str::len)).sum::<usize>();
                self.required.extend(names.iter().filter_map(Value::as_str));
            }
            ("anyOf" | "oneOf", Value::Array(branches)) if !branches.is_empty() => {
                self.unions.push((keyword, branches))
            }
            ("properties" | "required" | "anyOf" | "oneOf" | "allOf" | "$ref", _) => {}
            _ if SILENT.contains(&keyword) || keyword.starts_with("x-") => {}
            _ if !self.keywords.contains_key(keyword) => {
                self.keywords.insert(keyword, value);
            }
            ("type" | "title" | "description" | "default", _) => {}
            _ => self.conflicts.push((keyword, value)),
        }
    }

    fn add_reference(&mut self, reference: &str, scope: &Scope<'a>) {
        self.work += reference.len();
        let name = reference.rsplit('/').next().filter(|name| *name != "#").unwrap_or("the arguments");
        let pointer = reference.strip_prefix('#').map(|pointer| percent_decode_str(pointer).decode_utf8_lossy());
        let Some(target) = pointer.and_then(|pointer| scope.root.pointer(&pointer)) else {
            self.notes.push(format!("Has the form of {name:.100}, which the tool does not define."));
            return;
        };
        let times_in = |targets: &[&Value]| targets.iter().filter(|known| std::ptr::eq(**known, target)).count();
        if times_in(&scope.enclosing) >= MAX_UNROLLING {
            self.notes.push(format!("Recursive: has the same form as {name:.100}, which it is inside of."));
            if let Some(kind) = target.get("type") {
                self.keywords.entry("type").or_insert(kind);
            }
        } else if times_in(&self.targets) == 0 {
            self.targets.push(target);
            self.add(target, scope);
        }
    }
}
