//! A report's `group_by`: names that are separated by commas.

use utoipa::openapi::ObjectBuilder;

use crate::base::error::{Error, Result};
use crate::base::schema::{self, SPACES};

/// Of the `known` groups, those that the list names, in its order. One that comes twice counts once.
pub(crate) fn named<'a, G>(list: &str, known: &'a [G], name_of: fn(&G) -> &str) -> Result<Vec<&'a G>> {
    let mut groups: Vec<&G> = Vec::new();
    for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let Some(group) = known.iter().find(|group| name_of(group) == name) else {
            let names: Vec<&str> = known.iter().map(name_of).collect();
            let (others, last) = names.split_at(names.len() - 1);
            return Err(Error::invalid("group_by", format!("{name:?} is not {} or {}", others.join(", "), last[0])));
        };
        if groups.iter().all(|earlier| name_of(earlier) != name) {
            groups.push(group);
        }
    }
    Ok(groups)
}

pub(crate) fn schema(names: &[&str]) -> ObjectBuilder {
    schema::string().pattern(Some(format!("^({}|[,{SPACES}])*$", names.join("|")))).examples(["agent,day"])
}
