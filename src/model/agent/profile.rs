//! The rules for what an agent says about itself on its card.

use crate::base::error::Result;
use crate::base::schema::{self, field_type};
use crate::base::validate;

pub(super) const MAX_DESCRIPTION_CHARS: usize = 4000;
const MAX_TAGS: usize = 32;

field_type!(pub(crate) Description = schema::text(MAX_DESCRIPTION_CHARS));
field_type!(pub(crate) Tags = [validate::Name; MAX_TAGS]);
field_type!(pub(crate) Slug = schema::string().description(Some("An agent's slug.")));

pub(crate) fn checked_tags(field: &str, tags: Vec<String>) -> Result<Vec<String>> {
    validate::count(field, tags.len(), MAX_TAGS)?;
    tags.iter().map(|tag| validate::name(field, tag)).collect()
}

pub(crate) fn checked_description(description: Option<String>) -> Result<String> {
    let description = description.unwrap_or_default();
    validate::length("description", &description, MAX_DESCRIPTION_CHARS)?;
    Ok(description)
}
