//! Puts what a tool gave back into text and images that a model can take.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use imagesize::ImageType;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cut;
use crate::base::json;
use crate::base::redact::Redactor;

const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_IMAGES: usize = 8;
/// Of a result's images together. They are stored with each checkpoint, and sent with each later step.
const MAX_IMAGE_MIB: usize = 2;
/// Anthropic refuses a request with an image that is wider or taller.
const MAX_IMAGE_PIXELS: usize = 8000;

/// What a tool gave back. A failure is a result too, since the model should hear of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolResult {
    pub text: String,
    pub failed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Image {
    /// PNG, JPEG, GIF or WebP, which are what the model APIs take.
    pub media_type: String,
    pub base64: String,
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
        let texts: Vec<String> = blocks.iter().map(|block| block_text(block, &mut images)).collect();
        let mut text = redactor.text(&texts.join("\n"));

        let structured = &result["structuredContent"];
        if !structured.is_null() && !repeats(structured, blocks, &texts) {
            let structured = redactor.value(structured.clone()).to_string();
            text = if text.is_empty() { structured } else { both(text, &structured) };
        }
        let read = if result["isError"] == true { Self::failure(text) } else { Self::success(text) };
        Self { images: images.kept, ..read }
    }
}

/// A long text is cut first, so that it does not crowd out the structured content.
fn both(text: String, structured: &str) -> String {
    let fits = text.len() + structured.len() < MAX_TEXT_BYTES;
    format!("{}\n{structured}", if fits { text } else { cut(text, MAX_TEXT_BYTES / 2, "the text") })
}

/// Whether the blocks already say what the structured content does.
fn repeats(structured: &Value, blocks: &[Value], texts: &[String]) -> bool {
    let says = |text: &String, value: &Value| {
        value.as_str() == Some(text) || json::parse(text.as_bytes()).is_ok_and(|parsed| parsed == *value)
    };
    // The official SDKs wrap what is not an object, and give a list's items a block each.
    let wrapped = match structured.as_object() {
        Some(fields) if fields.len() == 1 => fields.get("result").or(fields.get("content")),
        _ => None,
    };
    [Some(structured), wrapped].into_iter().flatten().any(|value| {
        let as_items = value.as_array().filter(|items| !items.is_empty() && items.len() == texts.len());
        texts.iter().any(|text| says(text, value))
            || as_items
                .is_some_and(|items| items == blocks || texts.iter().zip(items).all(|(text, item)| says(text, item)))
    })
}

fn block_text(block: &Value, images: &mut Images) -> String {
    let resource = &block["resource"];
    if let Some(text) = block.as_str().or(block["text"].as_str()).or(resource["text"].as_str()) {
        return text.to_owned();
    }
    let media_type = block["mimeType"].as_str().or(resource["mimeType"].as_str()).unwrap_or_default();
    let data = block["data"].as_str().or(resource["blob"].as_str());
    if block["type"] == "image" || (data.is_some() && media_type.starts_with("image/")) {
        return match images.add(data.and_then(decode).unwrap_or_default()) {
            Ok(()) => format!("[Image {}]", images.kept.len()),
            Err(cause) => format!("[An image was left out: {cause}.]"),
        };
    }
    if (media_type.starts_with("text/") || media_type.ends_with("json"))
        && let Some(bytes) = data.and_then(decode)
    {
        return String::from_utf8_lossy(&bytes).into_owned();
    }
    match block["type"].as_str() {
        Some("resource_link") => format!("[A link to {}]", block["uri"]),
        // A kind that is not known, but is no mass of bytes, may well make sense to the model.
        _ if data.is_none() => block.to_string(),
        _ => format!("[Content of the type {} was left out.]", block["type"]),
    }
}

/// Servers also wrap base64 in lines, leave off its padding, or write it as a `data:` URL.
fn decode(data: &str) -> Option<Vec<u8>> {
    let data = data.split_once(";base64,").map_or(data, |(_, data)| data);
    let digits: String = data.split_ascii_whitespace().collect();
    BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('=')).ok()
}

#[derive(Default)]
struct Images {
    kept: Vec<Image>,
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
