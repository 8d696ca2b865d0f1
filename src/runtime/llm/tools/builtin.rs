//! The tools that an `llm` agent has unless its `builtin_tools` leaves them out. They are free, and a guardrail can only deny them.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::agent::spec::BuiltinTool;
use crate::protocol::hitl::Question;
use crate::protocol::{Artifact, Part};
use crate::runtime::mcp::Tool;

pub(super) const ASK_USER: &str = BuiltinTool::AskUser.name();
pub(super) const CREATE_REPORT: &str = BuiltinTool::CreateReport.name();
const MAX_QUESTIONS: usize = 10;

pub(crate) fn definitions() -> impl Iterator<Item = (BuiltinTool, Tool)> {
    static TOOLS: LazyLock<[Tool; 2]> = LazyLock::new(define);
    BuiltinTool::ALL.into_iter().zip(TOOLS.iter().cloned())
}

fn define() -> [Tool; 2] {
    let question = json!({
        "type": "object",
        "properties": {
            "question": {"type": "string"},
            "choices": {"type": "array", "items": {"type": "string"}},
            "multiple": {"type": "boolean"},
        },
        "required": ["question"],
    });
    let ask = json!({"type": "object", "properties": {"questions": {"type": "array", "items": question}}, "required": ["questions"]});
    let report = json!({
        "type": "object",
        "properties": {"title": {"type": "string"}, "content": {"type": "string"}},
        "required": ["title", "content"],
    });
    let tools = [
        (ASK_USER, "Ask the user for something that you cannot go on without, and wait for the answer.", ask),
        (CREATE_REPORT, "Deliver a report or another long document in Markdown, apart from your reply.", report),
    ];
    tools.map(|(name, description, input_schema)| Tool {
        name: name.into(),
        description: description.into(),
        input_schema: input_schema.into(),
        ..Tool::default()
    })
}

/// Models also pass one question bare, or several as strings.
pub(crate) fn questions(arguments: &Map<String, Value>) -> Result<Vec<Question>, String> {
    let given = arguments.get("questions").and_then(Value::as_array).cloned().unwrap_or_else(|| vec![json!(arguments)]);
    let read = |one: Value| Question::deserialize(if one.is_string() { json!({"question": one}) } else { one }).ok();
    let questions: Option<Vec<Question>> = given.into_iter().map(read).collect();
    let usable = |questions: &Vec<Question>| (1..=MAX_QUESTIONS).contains(&questions.len());
    questions
        .filter(usable)
        .ok_or_else(|| format!("`questions` must list 1 to {MAX_QUESTIONS} objects, each with a `question`."))
}

pub(crate) fn report(artifact_id: String, arguments: &Map<String, Value>) -> Result<Artifact, String> {
    let text = |field| arguments.get(field).and_then(Value::as_str);
    let content = text("content").ok_or("`content` must be the report's text.")?;
    // Callers find the answer by its artifact's name.
    let title = text("title").filter(|title| !title.trim().is_empty() && *title != "response").unwrap_or("Report");
    let parts = vec![Part { media_type: Some("text/markdown".into()), ..Part::text(content) }];
    Ok(Artifact {
        artifact_id,
        name: Some(title.to_owned()),
        description: None,
        parts,
        metadata: None,
        extensions: None,
    })
}
