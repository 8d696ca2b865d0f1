//! Parts' media types.

use super::{Part, PartContent};
use crate::base::error::{Code, Error, Result};

/// Some clients compare modes letter for letter, so the usual two are spelled out.
pub(crate) const ANYTHING: &[&str] = &["text/plain", "application/json", "*/*"];

/// In lower case and without parameters. A file that states none is known by its name.
pub(crate) fn type_of(part: &Part) -> String {
    let stated = part.media_type.as_deref().and_then(|text| text.split(';').next()).map(str::trim);
    if let Some(stated) = stated.filter(|stated| !stated.is_empty()) {
        return stated.to_ascii_lowercase();
    }
    let name = match &part.content {
        PartContent::Text(_) => return "text/plain".into(),
        PartContent::Data(_) => return "application/json".into(),
        PartContent::Raw(_) => part.filename.as_deref(),
        PartContent::Url(url) => part.filename.as_deref().or(url.split(['?', '#']).next()),
    };
    name.and_then(|name| mime_guess::from_path(name).first_raw()).unwrap_or("application/octet-stream").into()
}

pub(crate) fn check_accepted(parts: &[Part], modes: &[&str]) -> Result<()> {
    let accepts = |media_type: &str| {
        modes.iter().any(|mode| match mode.strip_suffix('*') {
            Some(family) => family == "*/" || media_type.starts_with(family),
            None => *mode == media_type,
        })
    };
    match parts.iter().map(type_of).enumerate().find(|(_, media_type)| !accepts(media_type)) {
        None => Ok(()),
        Some((index, media_type)) => {
            let problem = format!("this agent does not take {media_type:.100}. It takes: {}", modes.join(", "));
            Err(Error::invalid(format!("message.parts[{index}]"), problem).with_code(Code::ContentTypeNotSupported))
        }
    }
}

/// A text file, introduced so that a model can tell it from the message.
pub(crate) fn text_file(part: &Part, bytes: &[u8], field: &str) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err(Error::invalid(field, "a text file must be UTF-8, or UTF-16 with a byte order mark"));
    }
    Ok(format!("The attached file {:?} ({}):\n{text}", part.filename.as_deref().unwrap_or("file"), type_of(part)))
}
