//! A caller's own name for the person whom it calls for.

use crate::base::error::{Error, Result};
use crate::base::json::RawJson;
use crate::base::schema::{self, field_type};
use crate::base::validate;

/// In a message's metadata, an MCP call's `_meta` and FOCUS's `Tags`.
pub(crate) const KEY: &str = "portico/user";
const MAX_CHARS: usize = 256;

field_type!(pub(crate) EndUser = schema::text(MAX_CHARS).min_length(Some(1)));

/// Null names nobody.
pub(crate) fn read(field: &str, value: &RawJson) -> Result<Option<String>> {
    if value.is_null() {
        return Ok(None);
    }
    let name = value.as_string().ok_or_else(|| Error::invalid(field, "must be a string"))?;
    check(field, &name)?;
    Ok(Some(name))
}

/// It is the caller's own id, so it is kept exactly as it was given.
pub(crate) fn check(field: &str, name: &str) -> Result<()> {
    validate::length(field, name, MAX_CHARS)?;
    if name.is_empty() || name.chars().any(char::is_control) {
        return Err(Error::invalid(field, "must not be empty, or contain a control character"));
    }
    Ok(())
}
