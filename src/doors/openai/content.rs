//! Reads a message's `content` as parts.

use serde::Deserialize;

use super::error::ApiError;
use crate::base::error::{Error, Result};
use crate::base::json::{self, RawJson};
use crate::base::outbound;
use crate::protocol::incoming::{decode_base64, given};
use crate::protocol::{Part, PartContent, media};

#[derive(Deserialize)]
struct ContentPart {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    refusal: Option<String>,
    /// An object with a `url`. Some clients send the URL alone.
    image_url: Option<RawJson>,
    file: Option<File>,
    input_audio: Option<Audio>,
}

#[derive(Deserialize)]
struct File {
    file_data: Option<String>,
    file_id: Option<String>,
    filename: Option<String>,
}

#[derive(Deserialize)]
struct Audio {
    data: String,
    format: String,
}

/// `field` is the content's path in the request. Blank text is left out.
pub(super) fn read(content: &RawJson, field: &str) -> Result<Vec<Part>, ApiError> {
    let mut parts = Vec::new();
    if let Some(text) = content.as_string() {
        parts.push(Part::text(text));
    } else if content.is_array() {
        let given: Vec<ContentPart> = json::typed(content.clone(), "body").map_err(|error| error.under(field))?;
        for (index, part) in given.into_iter().enumerate() {
            parts.push(read_part(part, &format!("{field}[{index}]"))?);
        }
    } else if !content.is_null() {
        return Err(Error::invalid(field, "must be a string or a list of parts").into());
    }
    parts.retain(|part| part.as_text().is_none_or(|text| !text.trim().is_empty()));
    Ok(parts)
}

fn read_part(part: ContentPart, field: &str) -> Result<Part, ApiError> {
    let missing = |name: &str| Error::invalid(format!("{field}.{name}"), "is required");
    Ok(match part.kind.as_str() {
        "text" => Part::text(part.text.ok_or_else(|| missing("text"))?),
        "refusal" => Part::text(part.refusal.ok_or_else(|| missing("refusal"))?),
        "image_url" => {
            let image = part.image_url.unwrap_or_default();
            let url = image.as_string().or_else(|| image.get("url").as_string());
            read_image(url.ok_or_else(|| missing("image_url.url"))?, &format!("{field}.image_url.url"))?
        }
        "file" => {
            let file = part.file.ok_or_else(|| missing("file"))?;
            if file.file_id.is_some() {
                let why = "is not supported: Portico keeps no uploads. Send the bytes in `file_data`.";
                return Err(ApiError::unsupported(format!("{field}.file.file_id"), why));
            }
            let data = file.file_data.ok_or_else(|| missing("file.file_data"))?;
            Part { filename: given(file.filename), ..read_bytes(&data, &format!("{field}.file.file_data"))? }
        }
        "input_audio" => {
            let Audio { data, format } = part.input_audio.ok_or_else(|| missing("input_audio"))?;
            let media_type = match format.as_str() {
                "wav" => "audio/wav",
                "mp3" => "audio/mpeg",
                _ => return Err(Error::invalid(format!("{field}.input_audio.format"), "must be wav or mp3").into()),
            };
            Part { media_type: Some(media_type.into()), ..read_bytes(&data, &format!("{field}.input_audio.data"))? }
        }
        _ => {
            return Err(ApiError::unsupported(format!("{field}.type"), "must be text, image_url, file or input_audio"));
        }
    })
}

fn read_image(url: String, field: &str) -> Result<Part> {
    if url.starts_with("data:") {
        return read_bytes(&url, field);
    }
    outbound::parse_url(field, &url)?;
    let mut link = Part::of(PartContent::Url(url));
    let by_name = media::type_of(&link);
    // Many links have no extension, and whoever fetches one learns its real type.
    link.media_type = Some(if by_name.starts_with("image/") { by_name } else { "image/jpeg".into() });
    Ok(link)
}

/// Base64, alone or in a `data:` URL.
fn read_bytes(data: &str, field: &str) -> Result<Part> {
    let (media_type, encoded) = match data.strip_prefix("data:") {
        Some(url) => url.split_once(";base64,").ok_or_else(|| Error::invalid(field, "a data URL must be in base64"))?,
        None => ("", data),
    };
    let bytes = decode_base64(encoded).map_err(|problem| Error::invalid(field, problem))?;
    Ok(Part { media_type: given(Some(media_type.to_owned())), ..Part::of(PartContent::Raw(bytes.into())) })
}
