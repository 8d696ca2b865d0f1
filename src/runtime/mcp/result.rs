//! Puts what a tool gave back into text and images that a model can take.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::{Block, Image, Images};
use super::cut;
use crate::base::json;
use crate::base::redact::Redactor;

const MAX_TEXT_BYTES: usize = 64 << 10;

/// What a tool gave back. A failure is a result too, since the model should hear of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolResult {
    pub text: String,
    pub failed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl ToolResult {
    pub fn success(text: impl Into<String>) -> Self {
        Self { text: cut(text.into(), MAX_TEXT_BYTES, "the result"), failed: false, images: Vec::new() }
    }

    pub fn failure(text: impl Into<String>) -> Self {
        let text: String = text.into();
        Self { failed: true, ..Self::success(if text.trim().is_empty() { "The tool failed.".into() } else { text }) }
    }

    /// Reads the JSON text of an MCP result. It redacts before it cuts, so that a cut cannot leave half a credential.
    pub fn read(result: &str, redactor: &Redactor) -> Self {
        let result = match json::parse(result.as_bytes()) {
            Ok(result) => result,
            Err(error) => {
                return Self::failure(format!("The call was made, but its result is lost. {}", error.message));
            }
        };
        if result["resultType"].as_str().is_some_and(|kind| kind != "complete") {
            return Self::failure("The tool asked for a kind of interaction that is not supported.");
        }
        let blocks = match result.get("content") {
            Some(Value::Array(blocks)) => blocks.as_slice(),
            Some(Value::Null) | None if result.is_object() => &[],
            content => std::slice::from_ref(content.unwrap_or(&result)),
        };
        let mut images = Images::default();
        let texts: Vec<String> = blocks.iter().map(|block| Block::read(block).into_text(&mut images)).collect();
        let mut text = redactor.text(&texts.join("\n"));

        let structured = &result["structuredContent"];
        if !structured.is_null() && !repeats(structured, blocks, &texts) {
            let structured = redactor.value(structured.clone()).to_string();
            text = if text.is_empty() { structured } else { join_with_structured(text, &structured) };
        }
        let read = if result["isError"] == true { Self::failure(text) } else { Self::success(text) };
        Self { images: images.kept, ..read }
    }
}

/// A long text is cut first, so that it does not crowd out the structured content.
fn join_with_structured(text: String, structured: &str) -> String {
    let fits = text.len() + structured.len() < MAX_TEXT_BYTES;
    format!("{}\n{structured}", if fits { text } else { cut(text, MAX_TEXT_BYTES / 2, "the text") })
}

/// Whether the blocks already say what the structured content does.
fn repeats(structured: &Value, blocks: &[Value], texts: &[String]) -> bool {
    let is_same = |text: &String, value: &Value| {
        value.as_str() == Some(text) || json::parse(text.as_bytes()).is_ok_and(|parsed| parsed == *value)
    };
    // The official SDKs wrap what is not an object, and give a list's items a block each.
    let wrapped = match structured.as_object() {
        Some(fields) if fields.len() == 1 => fields.get("result").or(fields.get("content")),
        _ => None,
    };
    [Some(structured), wrapped].into_iter().flatten().any(|value| {
        let as_items = value.as_array().filter(|items| !items.is_empty() && items.len() == texts.len());
        texts.iter().any(|text| is_same(text, value))
            || as_items
                .is_some_and(|items| items == blocks || texts.iter().zip(items).all(|(text, item)| is_same(text, item)))
    })
}
