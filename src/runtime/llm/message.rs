//! A message to or from a model, as a checkpoint stores it, and how a caller's parts become one.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::reply::Reasoning;
use crate::base::error::{Error, Result};
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{self, Outbound, UrlTrust};
use crate::base::secrets::fingerprint;
use crate::features::connectors::arguments::Arguments;
use crate::protocol::{Part, PartContent, media};
use crate::runtime::mcp::ToolResult;

pub(crate) const PDF: &str = "application/pdf";
const TYPICAL_MEDIA_TOKENS: usize = 1000;
pub(super) const TYPICAL_BYTES_PER_TOKEN: usize = 4;
const MAX_LINKED_IMAGES: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChatMessage {
    pub(super) speaker: Speaker,
    pub(crate) content: Vec<Content>,
    /// The model whose step this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) author: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reasoning: Option<Reasoning>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Speaker {
    User,
    Assistant,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Content {
    Text(String),
    /// An image or a PDF.
    Media {
        media_type: String,
        name: String,
        base64: String,
    },
    ImageLink(String),
    ToolCall {
        id: String,
        name: String,
        arguments: Arguments,
    },
    ToolResult {
        id: String,
        result: ToolResult,
    },
}

impl Content {
    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn call_id(&self) -> Option<String> {
        if let Self::ToolCall { id, .. } = self { Some(id.clone()) } else { None }
    }

    /// How many images and documents it holds.
    pub(crate) fn media(&self) -> usize {
        match self {
            Self::Media { .. } | Self::ImageLink(_) => 1,
            Self::ToolResult { result, .. } => result.images.len(),
            Self::Text(_) | Self::ToolCall { .. } => 0,
        }
    }

    /// A PDF is left out, since its text and pages do grow with its size.
    pub(super) fn image_bytes(&self) -> usize {
        match self {
            Self::Media { media_type, base64, .. } if media_type != PDF => base64.len(),
            Self::ToolResult { result, .. } => result.images.iter().map(|image| image.base64.len()).sum(),
            _ => 0,
        }
    }

    pub(super) fn likely_tokens(&self) -> usize {
        let bytes = match self {
            Self::Text(text) => text.len(),
            Self::ToolCall { name, arguments, .. } => name.len() + arguments.text().len(),
            Self::ToolResult { result, .. } => result.text.len(),
            Self::Media { .. } | Self::ImageLink(_) => 0,
        };
        bytes.div_ceil(TYPICAL_BYTES_PER_TOKEN) + self.media() * TYPICAL_MEDIA_TOKENS
    }
}

impl ChatMessage {
    pub(crate) fn new(speaker: Speaker, content: Vec<Content>) -> Self {
        Self { speaker, content, author: None, reasoning: None }
    }

    pub(super) fn has_tool_images(&self) -> bool {
        self.content.iter().any(|content| matches!(content, Content::ToolResult { .. }) && content.media() > 0)
    }

    pub(super) fn likely_tokens(&self) -> usize {
        self.content.iter().map(Content::likely_tokens).sum()
    }

    /// Blank parts are left out, because Anthropic refuses them. `None` if there are no others.
    pub(crate) fn of(speaker: Speaker, parts: &[Part]) -> Result<Option<Self>> {
        let mut content = Vec::new();
        for (index, part) in parts.iter().enumerate().filter(|(_, part)| !part.as_text().is_some_and(is_blank)) {
            content.push(read_part(part, || format!("message.parts[{index}]"))?);
        }
        if content.iter().filter(|content| matches!(content, Content::ImageLink(_))).count() > MAX_LINKED_IMAGES {
            return Err(Error::invalid("message.parts", format!("can link to at most {MAX_LINKED_IMAGES} images")));
        }
        Ok((!content.is_empty()).then(|| Self::new(speaker, content)))
    }
}

/// Nine letters and digits, which is all that Mistral takes, and which every other server takes too.
pub(super) fn portable_call_id(seed: &[u8]) -> String {
    format!("{:.9}", fingerprint(&[seed]).simple().to_string())
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn read_part(part: &Part, field: impl Fn() -> String) -> Result<Content> {
    let media_type = media::type_of(part);
    let name = part.filename.as_deref().unwrap_or("file");
    let is_image = media_type.starts_with("image/");
    Ok(match &part.content {
        PartContent::Text(text) => Content::Text(text.clone()),
        PartContent::Data(data) => Content::Text(data.to_string()),
        PartContent::Raw(bytes) if is_image || media_type == PDF => {
            Content::Media { media_type, name: name.to_owned(), base64: BASE64_STANDARD.encode(bytes) }
        }
        PartContent::Raw(bytes) => Content::Text(media::text_file(part, bytes, &field())?),
        PartContent::Url(url) if is_image => Content::ImageLink(outbound::parse_url(&field(), url)?.into()),
        PartContent::Url(url) => {
            Content::Text(format!("A link to the file {name:?} ({media_type}), which has not been opened: {url}"))
        }
    })
}

/// The provider fetches a linked image, and it may sit inside the operator's network.
pub(super) async fn check_links(parts: &[&Part], outbound: &Outbound) -> Result<()> {
    let checks = parts.iter().filter_map(|part| match &part.content {
        PartContent::Url(url) if media::type_of(part).starts_with("image/") => {
            Some(outbound.check("The linked image", url, UrlTrust::Tenant(Purpose::File)))
        }
        _ => None,
    });
    futures_util::future::try_join_all(checks).await.map(drop)
}
