//! Gathers a server's tools page by page. Each is parsed by itself, and not as rmcp's strict `Tool`, so that a
//! malformed one costs no other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::arguments::{self, ArgumentRules};
use super::error::McpError;
use super::session::Protocol;
use super::{cut, schema};
use crate::base::json;
use crate::base::outbound::HttpError;
use crate::runtime::masking::LiveRedactor;

pub(crate) const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_LIST_MIB: usize = 32;
/// Keeping a tool takes about this much beside its text, which also bounds their number.
const TOOL_OVERHEAD_BYTES: usize = 2 << 10;
/// A server that gives this many pages in a row with no new tool is going in circles.
const MAX_IDLE_PAGES: usize = 100;
/// For a field other than a string. Parsed JSON takes many times the memory of its text.
const MAX_FIELD_BYTES: usize = 4 << 20;
/// For one field once it is parsed, and for all the schemas that are kept. References can make a short one large.
const MAX_PARSED_BYTES: usize = 48 << 20;
const MAX_NAME_BYTES: usize = 256;
const MAX_DESCRIPTION_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    #[schema(value_type = Object)]
    pub(crate) input_schema: Arc<Value>,
    /// Only if its server says so.
    #[serde(skip)]
    pub(crate) is_destructive: bool,
    /// The server's name for each argument that the schema has under another.
    #[serde(skip)]
    pub(crate) renamed: HashMap<String, String>,
    /// Roughly what keeping it takes.
    #[serde(skip)]
    pub(crate) bytes: usize,
}

impl Tool {
    pub(crate) fn total_bytes(tools: &[Self]) -> usize {
        tools.iter().map(|tool| tool.bytes).sum()
    }
}

/// What the lists of one agent's connectors take together.
#[derive(Default)]
pub(crate) struct ToolMemory(AtomicUsize);

impl ToolMemory {
    /// Whether there is room for this list too.
    pub(crate) fn admit(&self, tools: &[Tool]) -> bool {
        let grown = |used: usize| Some(used + Tool::total_bytes(tools)).filter(|total| *total <= 2 * MAX_PARSED_BYTES);
        self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, grown).is_ok()
    }
}

pub(crate) struct Listing {
    pub(crate) tools: Vec<Tool>,
    /// By tool.
    pub(crate) rules: HashMap<String, ArgumentRules>,
    /// Where the next page starts. `None` after the last.
    pub(crate) cursor: Option<String>,
    redactor: Arc<LiveRedactor>,
    deadline: Instant,
    names: HashSet<String>,
    cursors: HashSet<String>,
    idle_pages: usize,
    bytes: usize,
    parsed_bytes: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow, deserialize_with = "json::empty_if_null")]
    tools: Vec<&'a RawValue>,
    #[serde(borrow)]
    next_cursor: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed<'a> {
    name: String,
    #[serde(borrow)]
    title: Option<&'a RawValue>,
    #[serde(borrow)]
    description: Option<&'a RawValue>,
    #[serde(borrow)]
    input_schema: Option<&'a RawValue>,
    #[serde(borrow)]
    annotations: Option<&'a RawValue>,
}

impl Listing {
    pub(crate) fn new(redactor: Arc<LiveRedactor>) -> Self {
        Self {
            tools: Vec::new(),
            rules: HashMap::new(),
            cursor: None,
            redactor,
            deadline: Instant::now() + LIST_TIMEOUT,
            names: HashSet::new(),
            cursors: HashSet::new(),
            idle_pages: 0,
            bytes: 0,
            parsed_bytes: 0,
        }
    }

    /// A large page takes a while, so call this where blocking is allowed.
    pub(super) fn with_page(mut self, text: &str, protocol: Protocol) -> Result<Self, McpError> {
        let page: Page = serde_json::from_str(text).map_err(|_| McpError::NotMcp)?;
        let tools_before = self.tools.len();
        for listed in page.tools {
            if let Ok(listed) = serde_json::from_str(listed.get()) {
                self.add(listed, protocol);
            }
            self.check_limits()?;
        }
        self.idle_pages = if self.tools.len() == tools_before { self.idle_pages + 1 } else { 0 };
        let cursor = match value_of(page.next_cursor) {
            Value::String(cursor) => Some(cursor),
            Value::Number(cursor) => Some(cursor.to_string()),
            _ => None,
        };
        self.bytes += cursor.as_ref().map_or(0, String::len);
        self.cursor = cursor.filter(|cursor| self.idle_pages < MAX_IDLE_PAGES && self.cursors.insert(cursor.clone()));
        self.check_limits()?;
        Ok(self)
    }

    fn check_limits(&self) -> Result<(), McpError> {
        if self.bytes > MAX_LIST_MIB << 20 {
            return Err(McpError::ListTooLarge(MAX_LIST_MIB));
        }
        if Instant::now() > self.deadline { Err(HttpError::TimedOut.into()) } else { Ok(()) }
    }

    /// Leaves out only a tool that cannot be called. Of two with one name, the first is kept.
    fn add(&mut self, listed: Listed, protocol: Protocol) {
        let redactor = self.redactor.current();
        let name = listed.name;
        let is_callable = (1..=MAX_NAME_BYTES).contains(&name.len())
            && !name.contains(char::is_control)
            && redactor.text(&name) == name;
        if !is_callable || self.names.contains(&name) {
            return;
        }
        let own_schema = redactor.value(value_of(listed.input_schema));
        let mirrored =
            if protocol == Protocol::Stateless { arguments::mirrored(&own_schema) } else { Some(Vec::new()) };
        let Some(mirrored) = mirrored else {
            tracing::warn!(tool = name, "left out a tool whose x-mcp-header is invalid");
            return;
        };
        let has_room = self.parsed_bytes < MAX_PARSED_BYTES;
        let reshaped = if has_room { schema::reshape(&own_schema) } else { schema::too_large() };
        let rules = ArgumentRules { renamed: reshaped.renamed.clone(), mirrored };
        let texts = [value_of(listed.description), value_of(listed.title)];
        let description = redactor.text(texts.iter().find_map(Value::as_str).unwrap_or_default());
        let description = cut(description, MAX_DESCRIPTION_BYTES, "the description");

        let schema_text = json::text(&reshaped.schema);
        let schema_bytes = parsed_size(&schema_text);
        let bytes = description.len() + schema_bytes;
        self.parsed_bytes += schema_bytes;
        self.bytes += TOOL_OVERHEAD_BYTES + description.len() + schema_text.len();
        if !rules.is_empty() {
            self.bytes += rules.bytes();
            self.rules.insert(name.clone(), rules);
        }
        self.names.insert(name.clone());
        // By the specification, the hint means nothing on a tool that only reads.
        let hints = value_of(listed.annotations);
        let is_destructive = hints["destructiveHint"] == true && hints["readOnlyHint"] != true;
        self.tools.push(Tool {
            name,
            description,
            input_schema: reshaped.schema.into(),
            is_destructive,
            renamed: reshaped.renamed,
            bytes,
        });
    }
}

/// Null for a field that is missing, nested too deeply or too large.
fn value_of(field: Option<&RawValue>) -> Value {
    let is_small = |text: &str| text.len() <= MAX_FIELD_BYTES && parsed_size(text) <= MAX_PARSED_BYTES;
    let text = field.map(RawValue::get).filter(|text| text.starts_with('"') || is_small(text));
    text.and_then(|text| json::parse(text.as_bytes()).ok()).unwrap_or_default()
}

/// Roughly the memory that this JSON takes as a `Value`.
fn parsed_size(text: &str) -> usize {
    let size_of_byte = |byte| match byte {
        b'{' | b'[' => 350,
        b',' => 100,
        _ => 1,
    };
    text.bytes().map(size_of_byte).sum()
}
