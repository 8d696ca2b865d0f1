//! The skills that an owner puts on an agent's card.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::profile::{MAX_DESCRIPTION_CHARS, checked_tags};
use crate::base::error::{Error, Result};
use crate::base::schema::{self, field_type};
use crate::base::validate;
use crate::base::validate::Name;
use crate::model::agent::profile::Tags;

const MAX_SKILLS: usize = 64;
const MAX_EXAMPLES: usize = 16;
const MAX_EXAMPLE_CHARS: usize = 1000;

field_type!(pub(crate) SkillList = [Skill; MAX_SKILLS]);
field_type!(SkillDescription = schema::non_blank().max_length(Some(MAX_DESCRIPTION_CHARS)));
field_type!(SkillExample = schema::non_blank().max_length(Some(MAX_EXAMPLE_CHARS)));
field_type!(SkillExamples = [SkillExample; MAX_EXAMPLES]);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Skill {
    /// Unique among the agent's skills.
    #[schema(value_type = Name)]
    pub id: String,
    #[schema(value_type = Name)]
    pub name: String,
    #[schema(value_type = SkillDescription)]
    pub description: String,
    /// Without any, the card gives the skill the agent's tags.
    #[serde(default)]
    #[schema(value_type = Tags)]
    pub tags: Vec<String>,
    /// Things that a caller might ask.
    #[serde(default)]
    #[schema(value_type = SkillExamples)]
    pub(crate) examples: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Skills(pub Vec<Skill>);

impl Skills {
    pub fn checked(skills: Vec<Skill>) -> Result<Self> {
        validate::count("skills", skills.len(), MAX_SKILLS)?;
        let mut ids = HashSet::new();
        let mut checked = Vec::new();
        for (index, skill) in skills.into_iter().enumerate() {
            let skill = skill.checked(&format!("skills[{index}]"))?;
            if !ids.insert(skill.id.clone()) {
                return Err(Error::invalid(format!("skills[{index}].id"), "is a duplicate"));
            }
            checked.push(skill);
        }
        Ok(Self(checked))
    }
}

impl Skill {
    fn checked(self, root: &str) -> Result<Self> {
        let id = validate::name(&format!("{root}.id"), &self.id)?;
        let name = validate::name(&format!("{root}.name"), &self.name)?;
        check_text(&format!("{root}.description"), &self.description, MAX_DESCRIPTION_CHARS)?;
        let examples = format!("{root}.examples");
        validate::count(&examples, self.examples.len(), MAX_EXAMPLES)?;
        for example in &self.examples {
            check_text(&examples, example, MAX_EXAMPLE_CHARS)?;
        }
        Ok(Self { id, name, tags: checked_tags(&format!("{root}.tags"), self.tags)?, ..self })
    }
}

/// The SDKs drop an empty value before they verify a card, so a signed card must have none.
fn check_text(field: &str, text: &str, max_chars: usize) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(field, "must not be empty"));
    }
    validate::length(field, text, max_chars)
}
