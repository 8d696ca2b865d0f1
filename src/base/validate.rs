//! Checks on short fields, shared by every feature, and how the OpenAPI document states them.

use chrono::{DateTime, Datelike, Utc};
use email_address::EmailAddress;
use serde_json::Value;
use utoipa::openapi::ObjectBuilder;

use super::error::{Error, Result};
use crate::base::clock;
use crate::base::schema::{self, SPACES, field_type};

const MAX_NAME_CHARS: usize = 200;
const MAX_HEADER_CHARS: usize = 8192;
/// A billion dollars: the most for any one amount or balance. Sums stay exact in `i64`, and in JavaScript.
pub const MAX_AMOUNT_MICROS: i64 = 1_000_000_000_000_000;

field_type!(pub Name = name_schema());
field_type!(pub NonBlank = schema::non_blank());
field_type!(pub Email = schema::string().pattern(Some("@")).examples(["ada@example.com"]));
field_type!(pub HeaderText = header_schema());
field_type!(pub HeaderSecret = schema::secret(header_schema()));
field_type!(pub Micros = schema::int64(0, MAX_AMOUNT_MICROS).description(Some("Millionths of a dollar.")));

/// A display name: trimmed, not empty, one line.
pub(crate) fn name(field: &str, text: &str) -> Result<String> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Error::invalid(field, "must not be empty"));
    }
    if let Some(control) = text.chars().find(|character| character.is_control()) {
        return Err(Error::invalid(field, format!("must not contain the control character U+{:04X}", control as u32)));
    }
    length(field, text, MAX_NAME_CHARS)?;
    Ok(text.to_owned())
}

/// A name is measured after it is trimmed, so its limit is in a pattern, where `maxLength` would be too strict.
fn name_schema() -> ObjectBuilder {
    const CONTROLS: &str = r"\x00-\x1f\x7f-\x9f";
    let edge = format!("[^{CONTROLS}{SPACES}]");
    let max_between_edges = MAX_NAME_CHARS - 2;
    schema::trimmed(&format!("{edge}([^{CONTROLS}]{{0,{max_between_edges}}}{edge})?"))
        .min_length(Some(1))
        .description(Some(format!("One line of 1 to {MAX_NAME_CHARS} characters, once it is trimmed.")))
        .examples(["Analyst"])
}

pub(crate) fn length(field: &str, text: &str, max_chars: usize) -> Result<()> {
    if text.chars().nth(max_chars).is_some() {
        return Err(Error::invalid(field, format!("is longer than the limit of {max_chars} characters")));
    }
    Ok(())
}

pub(crate) fn range<T: PartialOrd + std::fmt::Display>(field: &str, value: T, min: T, max: T) -> Result<T> {
    if value < min || value > max {
        return Err(Error::invalid(field, format!("must be from {min} to {max}")));
    }
    Ok(value)
}

/// The form in which emails are stored and compared.
pub(crate) fn normal_email(text: &str) -> String {
    text.trim().to_lowercase()
}

pub(crate) fn email(field: &str, text: &str) -> Result<String> {
    let email = normal_email(text);
    EmailAddress::parse_with_options(&email, email_address::Options::default().without_display_text())
        .map_err(|error| Error::invalid(field, format!("is not an email address ({error})")))?;
    Ok(email)
}

/// Postgres text cannot hold U+0000.
pub(crate) fn storable(field: &str, text: &str) -> Result<()> {
    if text.contains('\0') {
        return Err(Error::invalid(field, "must not contain the NUL character (U+0000)"));
    }
    Ok(())
}

/// Applies [`storable`] to every key and string of a document.
pub(super) fn storable_json(path: &str, value: &Value) -> Result<()> {
    match value {
        Value::String(text) => storable(path, text),
        Value::Array(items) => items.iter().try_for_each(|item| storable_json(path, item)),
        Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
            storable("a field's name", key)?;
            storable_json(key, field)
        }),
        _ => Ok(()),
    }
}

/// A secret that will be sent as an HTTP header. People paste these with a trailing newline.
pub(crate) fn header_secret(field: &str, text: &str) -> Result<String> {
    let text = text.trim();
    length(field, text, MAX_HEADER_CHARS)?;
    if !text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        return Err(Error::invalid(field, "must be printable ASCII, because it is sent in an HTTP header"));
    }
    Ok(text.to_owned())
}

/// The length is only described, since some dialects of regular expression cannot count past 1000.
fn header_schema() -> ObjectBuilder {
    schema::trimmed("[ -~]*")
        .description(Some(format!("Up to {MAX_HEADER_CHARS} printable ASCII characters, once it is trimmed.")))
        .examples(["abc123"])
}

/// chrono reads years that RFC 3339 and Postgres do not have.
pub(crate) fn time(field: &str, time: DateTime<Utc>) -> Result<DateTime<Utc>> {
    if (1..=9999).contains(&time.year()) {
        Ok(time)
    } else {
        Err(Error::invalid(field, "must be in the years 1 to 9999"))
    }
}

pub(crate) fn expiry(field: &str, expires_at: Option<DateTime<Utc>>) -> Result<Option<DateTime<Utc>>> {
    if expires_at.is_some_and(|expiry| expiry <= clock::now()) {
        return Err(Error::invalid(field, "must be in the future"));
    }
    expires_at.map(|expiry| time(field, expiry)).transpose()
}

pub(crate) fn count(field: &str, entries: usize, max: usize) -> Result<()> {
    if entries > max { Err(Error::invalid(field, format!("can have at most {max} entries"))) } else { Ok(()) }
}
