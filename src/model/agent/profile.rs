//! Checks what an agent says about itself on its card.

use crate::base::error::Result;
use crate::base::validate;

pub const MAX_DESCRIPTION_CHARS: usize = 4000;
const MAX_TAGS: usize = 32;
pub fn checked_tags(field: &str, tags: Vec<String>) -> Result<Vec<String>> {
    validate::count(field, tags.len(), MAX_TAGS)?;
    tags.iter().map(|tag| validate::name(field, tag)).collect()
}

pub fn checked_description(description: Option<String>) -> Result<String> {
    let description = description.unwrap_or_default();
    validate::length("description", &description, MAX_DESCRIPTION_CHARS)?;
    Ok(description)
}
