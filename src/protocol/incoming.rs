//! Reads messages and parts in any spelling that real clients use, 1.0 or 0.3, into the 1.0 types.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::Deserialize;

use super::v03::WRAPPED_DATA;
use super::{Message, Metadata, Part, PartContent, Role};
use crate::base::http::present;
use crate::base::json::RawJson;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AnyMessage {
    #[serde(alias = "message_id")]
    message_id: Option<String>,
    #[serde(alias = "context_id")]
    context_id: Option<String>,
    #[serde(alias = "task_id")]
    task_id: Option<String>,
    role: AnyRole,
    parts: Vec<AnyPart>,
    metadata: Metadata,
    extensions: Option<Vec<String>>,
    #[serde(alias = "reference_task_ids")]
    reference_task_ids: Option<Vec<String>>,
}

impl From<AnyMessage> for Message {
    fn from(message: AnyMessage) -> Self {
        Self {
            message_id: message.message_id.unwrap_or_default(),
            context_id: given(message.context_id),
            task_id: given(message.task_id),
            role: message.role.0,
            parts: message.parts.into_iter().map(|part| part.0).collect(),
            metadata: message.metadata,
            extensions: message.extensions,
            reference_task_ids: message.reference_task_ids,
        }
    }
}

/// Protobuf writes an unset string as an empty one.
pub(crate) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

#[derive(Deserialize)]
#[serde(try_from = "RawJson")]
struct AnyRole(Role);

impl TryFrom<RawJson> for AnyRole {
    type Error = &'static str;

    fn try_from(role: RawJson) -> Result<Self, Self::Error> {
        match (role.as_string().as_deref(), role.as_i64()) {
            (Some("ROLE_USER" | "user"), _) | (_, Some(1)) => Ok(Self(Role::User)),
            (Some("ROLE_AGENT" | "agent"), _) | (_, Some(2)) => Ok(Self(Role::Agent)),
            _ => Err("must be ROLE_USER, or user in 0.3"),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "PartFields")]
pub struct AnyPart(pub Part);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a part")]
struct PartFields {
    kind: Option<String>,
    r#type: Option<String>,
    text: Option<String>,
    raw: Option<String>,
    url: Option<String>,
    #[serde(default, deserialize_with = "present")]
    data: Option<RawJson>,
    file: Option<FileFields>,
    filename: Option<String>,
    #[serde(alias = "media_type")]
    media_type: Option<String>,
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a file")]
struct FileFields {
    bytes: Option<String>,
    uri: Option<String>,
    name: Option<String>,
    #[serde(alias = "mime_type")]
    mime_type: Option<String>,
}

impl TryFrom<PartFields> for AnyPart {
    type Error = String;

    fn try_from(fields: PartFields) -> Result<Self, String> {
        let file = fields.file.unwrap_or_default();
        let mut metadata = fields.metadata;
        let mut contents: Vec<(&str, PartContent)> = Vec::new();
        contents.extend(fields.text.map(|text| ("text", PartContent::Text(text))));
        for encoded in fields.raw.into_iter().chain(file.bytes) {
            contents.push(("file", PartContent::Raw(decode_base64(&encoded)?.into())));
        }
        contents.extend(fields.url.into_iter().chain(file.uri).map(|url| ("file", PartContent::Url(url))));
        // A null is the part's data only when it has nothing else; some clients write every unset field so.
        if let Some(data) = fields.data.filter(|data| !data.is_null() || contents.is_empty()) {
            contents.push(("data", PartContent::Data(unwrap_data(data, &mut metadata))));
        }
        let (Some((kind, content)), None) = (contents.pop(), contents.pop()) else {
            return Err("a part must have exactly one of text, data, raw and url, or a file with bytes or uri".into());
        };
        if let Some(tag) = fields.kind.or(fields.r#type).filter(|tag| tag != kind) {
            return Err(format!("the part is tagged {tag:.20}, but holds {kind}"));
        }
        let filename = given(fields.filename.or(file.name));
        let media_type = given(fields.media_type.or(file.mime_type));
        Ok(Self(Part { content, filename, media_type, metadata: metadata.filter(|metadata| !metadata.is_empty()) }))
    }
}

fn unwrap_data(data: RawJson, metadata: &mut Metadata) -> RawJson {
    let Some(metadata) = metadata.as_mut().filter(|metadata| metadata.get(WRAPPED_DATA) == true) else { return data };
    let Some(value) = data.find("value").filter(|_| data.fields().count() == 1) else { return data };
    metadata.remove(WRAPPED_DATA);
    value
}

/// ProtoJSON allows either alphabet, with or without padding, and the `base64` command wraps its lines.
pub(crate) fn decode_base64(encoded: &str) -> Result<Vec<u8>, String> {
    const ANY_PADDING: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    const DECODER: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, ANY_PADDING);
    let standard = encoded.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    });
    DECODER.decode(standard.collect::<Vec<u8>>()).map_err(|error| format!("the file's bytes are not base64 ({error})"))
}
