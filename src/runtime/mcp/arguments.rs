//! Turns the arguments that a model wrote into those that the server expects.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::features::connectors::arguments::Arguments;

const ANNOTATION: &str = "x-mcp-header";
const MAX_HEADERS: usize = 100;

/// What a tool's own schema says about its calls. Most tools need none.
#[derive(Default)]
pub(crate) struct ArgumentRules {
    /// The server's name for each argument that the model knows by another.
    pub(crate) renamed: HashMap<String, String>,
    pub(super) mirrored: Vec<Mirrored>,
}

/// An argument that revision 2026-07-28 repeats in a header, for gateways to route by.
pub(crate) struct Mirrored {
    path: Vec<String>,
    header: HeaderName,
}

impl ArgumentRules {
    pub(crate) fn is_empty(&self) -> bool {
        self.renamed.is_empty() && self.mirrored.is_empty()
    }

    /// Roughly what keeping them takes.
    pub(crate) fn bytes(&self) -> usize {
        let paths = self.mirrored.iter().flat_map(|mirrored| &mirrored.path);
        self.renamed.values().chain(paths).map(|name| name.len() + 128).sum()
    }

    pub(crate) fn headers(&self, arguments: &Arguments) -> HeaderMap {
        if self.mirrored.is_empty() {
            return HeaderMap::new();
        }
        let arguments = arguments.to_map();
        let header = |Mirrored { path, header }: &Mirrored| {
            let (first, rest) = path.split_first()?;
            let value = rest.iter().try_fold(arguments.get(first)?, |value, name| value.get(name))?;
            Some((header.clone(), header_value(value)?))
        };
        self.mirrored.iter().filter_map(header).collect()
    }
}

/// `None` if an annotation is invalid, for which the specification has a client leave the tool out.
pub(super) fn mirrored(schema: &Value) -> Option<Vec<Mirrored>> {
    let annotations = count_annotations(schema);
    if annotations > MAX_HEADERS {
        return None;
    }
    let mut found = Vec::new();
    collect(schema, &mut Vec::new(), &mut found);
    let distinct: HashSet<&HeaderName> = found.iter().map(|mirrored| &mirrored.header).collect();
    (distinct.len() == annotations).then_some(found)
}

/// Finds the valid annotations: those that name a header, on a plain value that only `properties` lead to.
fn collect<'a>(schema: &'a Value, path: &mut Vec<&'a str>, found: &mut Vec<Mirrored>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        path.push(name);
        if let Some(suffix) = property[ANNOTATION].as_str().filter(|suffix| !suffix.is_empty())
            && let Ok(header) = HeaderName::try_from(format!("mcp-param-{suffix}"))
            && matches!(property["type"].as_str(), Some("string" | "integer" | "boolean"))
        {
            found.push(Mirrored { path: path.iter().copied().map(String::from).collect(), header });
        }
        collect(property, path, found);
        path.pop();
    }
}

fn count_annotations(value: &Value) -> usize {
    match value {
        Value::Object(fields) => {
            usize::from(value[ANNOTATION].is_string()) + fields.values().map(count_annotations).sum::<usize>()
        }
        Value::Array(items) => items.iter().map(count_annotations).sum(),
        _ => 0,
    }
}

fn header_value(value: &Value) -> Option<HeaderValue> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return None,
    };
    let is_plain = text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
        && text.trim() == text
        && !text.starts_with("=?base64?");
    HeaderValue::try_from(if is_plain { text } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }).ok()
}
