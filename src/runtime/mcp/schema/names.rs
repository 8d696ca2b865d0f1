//! Gives arguments names that every model API takes.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::Reshaped;

const MAX_NAME_CHARS: usize = 64;

/// Anthropic refuses an argument whose name is long or has other characters, such as `$filter` or `ids[]`.
pub(super) fn rename_arguments(mut schema: Value) -> Reshaped {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
    let Value::Object(properties) = schema["properties"].take() else { unreachable!("the root has properties") };
    let mut aliases = HashMap::new();
    let mut renamed = HashMap::new();
    for (index, name) in properties.keys().enumerate() {
        if (1..=MAX_NAME_CHARS).contains(&name.len()) && name.chars().all(is_allowed) {
            continue;
        }
        let mut alias: String = name.replace(|character| !is_allowed(character), "_");
        alias.truncate(MAX_NAME_CHARS);
        let mut number = index;
        while alias.is_empty() || properties.contains_key(&alias) || renamed.contains_key(&alias) {
            alias = format!("{alias:.40}_{number}");
            number += properties.len();
        }
        aliases.insert(name.clone(), alias.clone());
        renamed.insert(alias, name.clone());
    }
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(alias) = name.as_str().and_then(|name| aliases.get(name)) {
            *name = alias.as_str().into();
        }
    }
    let rename = |(name, mut property): (String, Value)| {
        let Some(alias) = aliases.get(&name) else { return (name, property) };
        let description = format!("Stands for {name:?}. {}", property["description"].as_str().unwrap_or_default());
        property["description"] = description.trim_end().into();
        (alias.clone(), property)
    };
    schema["properties"] = properties.into_iter().map(rename).collect::<Map<_, _>>().into();
    Reshaped { schema, renamed }
}
