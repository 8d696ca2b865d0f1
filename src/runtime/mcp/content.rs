//! The content blocks of a tool's result, as text and images.
//!
//! They are not read into rmcp's `ContentBlock`, which refuses much that real servers send: a bare string, a block with
//! no `type` or `mimeType`, or a type that it does not know.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use imagesize::ImageType;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_IMAGES: usize = 8;
/// Of a result's images together. They are stored with each checkpoint, and sent with each later step.
const MAX_IMAGE_MIB: usize = 2;
/// Anthropic refuses a request with an image that is wider or taller.
const MAX_IMAGE_PIXELS: usize = 8000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Image {
    /// PNG, JPEG, GIF or WebP, which are what the model APIs take.
    pub media_type: String,
    pub base64: String,
}

/// A block by what it holds, which is not always what its `type` says.
pub(crate) enum Block<'a> {
    Text(Cow<'a, str>),
    /// The bytes are empty if they could not be decoded.
    Image(Vec<u8>),
    Link {
        uri: &'a Value,
    },
    /// Bytes that are neither text nor an image, such as audio.
    Binary {
        kind: &'a Value,
    },
    Unknown(&'a Value),
}

impl<'a> Block<'a> {
    pub(crate) fn read(block: &'a Value) -> Self {
        let resource = &block["resource"];
        if let Some(text) = block.as_str().or(block["text"].as_str()).or(resource["text"].as_str()) {
            return Self::Text(text.into());
        }
        let kind = &block["type"];
        let media_type = block["mimeType"].as_str().or(resource["mimeType"].as_str()).unwrap_or_default();
        let data = block["data"].as_str().or(resource["blob"].as_str());
        if kind == "image" || (data.is_some() && media_type.starts_with("image/")) {
            return Self::Image(data.and_then(decode).unwrap_or_default());
        }
        if (media_type.starts_with("text/") || media_type.ends_with("json"))
            && let Some(bytes) = data.and_then(decode)
        {
            return Self::Text(String::from_utf8_lossy(&bytes).into_owned().into());
        }
        if kind == "resource_link" {
            Self::Link { uri: &block["uri"] }
        } else if data.is_some() {
            Self::Binary { kind }
        } else {
            Self::Unknown(block)
        }
    }

    /// What the model reads. An image goes into `images`, and the text refers to it.
    pub(super) fn into_text(self, images: &mut Images) -> String {
        match self {
            Self::Text(text) => text.into_owned(),
            Self::Image(bytes) => match images.add(bytes) {
                Ok(()) => format!("[Image {}]", images.kept.len()),
                Err(cause) => format!("[An image was left out: {cause}.]"),
            },
            Self::Link { uri } => format!("[A link to {uri}]"),
            Self::Binary { kind } => format!("[Content of the type {kind} was left out.]"),
            // Its JSON may well make sense to the model.
            Self::Unknown(block) => block.to_string(),
        }
    }
}

/// Servers also wrap base64 in lines, leave off its padding, or write it as a `data:` URL.
fn decode(data: &str) -> Option<Vec<u8>> {
    let data = data.split_once(";base64,").map_or(data, |(_, data)| data);
    let digits: String = data.split_ascii_whitespace().collect();
    BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('=')).ok()
}

#[derive(Default)]
pub(crate) struct Images {
    pub(crate) kept: Vec<Image>,
    bytes: usize,
}

impl Images {
    /// The type is taken from the bytes, since a model API refuses the whole request over one that is mislabelled.
    fn add(&mut self, image: Vec<u8>) -> Result<(), String> {
        let media_type = match imagesize::image_type(&image) {
            Ok(ImageType::Png) => "image/png",
            Ok(ImageType::Jpeg) => "image/jpeg",
            Ok(ImageType::Gif) => "image/gif",
            Ok(ImageType::Webp) => "image/webp",
            _ => return Err("it is not a PNG, JPEG, GIF or WebP".into()),
        };
        if imagesize::blob_size(&image).is_ok_and(|size| size.width.max(size.height) > MAX_IMAGE_PIXELS) {
            return Err(format!("it is over the limit of {MAX_IMAGE_PIXELS} pixels a side"));
        }
        if self.kept.len() == MAX_IMAGES || self.bytes + image.len() > MAX_IMAGE_MIB << 20 {
            return Err(format!("a result may have {MAX_IMAGES} images, of {MAX_IMAGE_MIB} MiB in all"));
        }
        self.bytes += image.len();
        self.kept.push(Image { media_type: media_type.into(), base64: BASE64_STANDARD.encode(image) });
        Ok(())
    }
}
