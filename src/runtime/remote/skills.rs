//! The skills on a remote agent's card, for its owner to copy.

use serde_json::Value;

use super::backend::Backend;
use super::card;
use crate::base::error::{Code, Error, Result};
use crate::model::agent::remote::Dialect;
use crate::model::agent::skills::Skill;
use crate::model::agent::spec::RuntimeSpec;
use crate::runtime::Services;
use crate::store::entity::agent;

/// An agent with no remote card has none.
pub(crate) async fn read(agent: &agent::Model, services: &Services) -> Result<Vec<Skill>> {
    let RuntimeSpec::Remote(spec) = &agent.runtime else { return Ok(Vec::new()) };
    let backend = Backend::of(spec, &agent.into(), services)?;
    if backend.dialect != Dialect::A2a {
        return Ok(Vec::new());
    }
    let unread = |problem: &str| Error::new(Code::BackendUnavailable, format!("The card cannot be read: {problem}."));
    let connection = backend.connect(agent.id).await.ok_or_else(|| unread("its token cannot be read"))?;
    let card = card::fetch(&connection).await.map_err(|result| unread(result.problem().unwrap_or_default()))?;
    // They are bound for a public card.
    let skills = connection.privacy(&backend.url, None).redactor.current().value(card.skills);
    Ok(skills.as_array().into_iter().flatten().filter_map(skill).collect())
}

/// Frameworks leave fields out or empty, so the name and the id stand in for what is missing.
fn skill(written: &Value) -> Option<Skill> {
    let text = |value: &Value| value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(String::from);
    let texts = |field: &str| written[field].as_array().into_iter().flatten().filter_map(text).collect();
    let name = text(&written["name"]).or_else(|| text(&written["id"]))?;
    Some(Skill {
        id: text(&written["id"]).unwrap_or_else(|| name.clone()),
        description: text(&written["description"]).unwrap_or_else(|| name.clone()),
        name,
        tags: texts("tags"),
        examples: texts("examples"),
    })
}
