//! A2A 1.0's messages and tasks. Their data and metadata stay as JSON text, which a clone shares.

pub mod envelope;
pub(crate) mod hitl;
pub mod incoming;
pub(crate) mod media;
pub(crate) mod protobuf;
pub mod results;
pub(crate) mod status;
pub(crate) mod steps;
pub mod v03;
pub mod version;
mod weight;

pub use a2a::{Role, TaskState, new_message_id};
use base64::Engine;
use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

pub(crate) use self::weight::{weight_of, weight_of_chunk};
use super::base::json::{RawJson, RawObject};

pub type Metadata = Option<RawObject>;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "StoredPart")]
pub struct Part {
    pub content: PartContent,
    pub filename: Option<String>,
    pub media_type: Option<String>,
    pub metadata: Metadata,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PartContent {
    Text(String),
    Raw(Bytes),
    Url(String),
    Data(RawJson),
}

impl Part {
    pub fn of(content: PartContent) -> Self {
        Self { content, filename: None, media_type: None, metadata: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::of(PartContent::Text(text.into()))
    }

    pub fn data(data: impl Into<RawJson>) -> Self {
        Self::of(PartContent::Data(data.into()))
    }

    pub fn as_text(&self) -> Option<&str> {
        if let PartContent::Text(text) = &self.content { Some(text) } else { None }
    }

    pub(crate) fn as_data(&self) -> Option<&RawJson> {
        if let PartContent::Data(data) = &self.content { Some(data) } else { None }
    }
}

/// Serializes bytes as base64.
pub(crate) struct Base64<'a>(pub(crate) &'a [u8]);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0, &BASE64_STANDARD))
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        match &self.content {
            PartContent::Text(text) => fields.serialize_entry("text", text)?,
            PartContent::Raw(bytes) => fields.serialize_entry("raw", &Base64(bytes))?,
            PartContent::Url(url) => fields.serialize_entry("url", url)?,
            PartContent::Data(data) => fields.serialize_entry("data", data)?,
        }
        if let Some(filename) = &self.filename {
            fields.serialize_entry("filename", filename)?;
        }
        if let Some(media_type) = &self.media_type {
            fields.serialize_entry("mediaType", media_type)?;
        }
        if let Some(metadata) = self.metadata.as_ref().filter(|metadata| !metadata.is_empty()) {
            fields.serialize_entry("metadata", metadata)?;
        }
        fields.end()
    }
}

/// As Portico wrote it. [`incoming`] reads what others write.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredPart {
    text: Option<String>,
    raw: Option<String>,
    url: Option<String>,
    #[serde(default)]
    data: RawJson,
    filename: Option<String>,
    media_type: Option<String>,
    metadata: Metadata,
}

impl TryFrom<StoredPart> for Part {
    type Error = base64::DecodeError;

    fn try_from(stored: StoredPart) -> Result<Self, Self::Error> {
        let content = match (stored.text, stored.raw, stored.url) {
            (Some(text), ..) => PartContent::Text(text),
            (_, Some(encoded), _) => PartContent::Raw(BASE64_STANDARD.decode(encoded)?.into()),
            (.., Some(url)) => PartContent::Url(url),
            _ => PartContent::Data(stored.data),
        };
        Ok(Self { content, filename: stored.filename, media_type: stored.media_type, metadata: stored.metadata })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub message_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    pub role: Role,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extensions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_task_ids: Option<Vec<String>>,
}

impl Message {
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self {
            message_id: new_message_id(),
            context_id: None,
            task_id: None,
            role,
            parts,
            metadata: None,
            extensions: None,
            reference_task_ids: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub artifact_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extensions: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TaskStatus {
    pub state: TaskState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) timestamp: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub context_id: String,
    pub status: TaskStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifacts: Option<Vec<Artifact>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<Vec<Message>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Metadata,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskStatusUpdateEvent {
    pub task_id: String,
    pub context_id: String,
    pub status: TaskStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Metadata,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskArtifactUpdateEvent {
    pub task_id: String,
    pub context_id: String,
    pub artifact: Artifact,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub append: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_chunk: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Metadata,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum StreamResponse {
    Task(Task),
    Message(Message),
    StatusUpdate(TaskStatusUpdateEvent),
    ArtifactUpdate(TaskArtifactUpdateEvent),
}

pub(crate) fn text_of(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
}
