//! A tool call's arguments. They are kept as text, because parsing rounds long numbers, and the same text is
//! approved and sent.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::base::json::{self, numbers};

/// A JSON object in which no key is repeated, since readers disagree about which would count.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Arguments(Box<RawValue>);

impl Arguments {
    /// `None` if the text is not a usable JSON object. No text at all is an empty one.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self::default());
        }
        // This also bounds the nesting.
        json::parse(text.as_bytes()).ok()?.as_object()?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).and_then(normal_form).ok().map(Self)
    }

    pub(crate) fn text(&self) -> &str {
        self.0.get()
    }

    /// For where only parsed JSON can go. A number that would be rounded becomes a string of its digits.
    pub(crate) fn to_map(&self) -> Map<String, Value> {
        serde_json::from_str(&numbers::quote_long(self.text(), &[])).unwrap_or_default()
    }

    pub(crate) fn renamed(self, new_names: &HashMap<String, String>) -> Self {
        if new_names.is_empty() {
            return self;
        }
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(self.text()).unwrap_or_default();
        let rename = |(name, value): (String, _)| (new_names.get(&name).cloned().unwrap_or(name), value);
        Self::of(&fields.into_iter().map(rename).collect::<IndexMap<_, _>>())
    }

    fn of(object: &impl Serialize) -> Self {
        Self(to_raw_value(object).expect("its keys are strings"))
    }
}

impl Default for Arguments {
    fn default() -> Self {
        Map::new().into()
    }
}

impl From<Map<String, Value>> for Arguments {
    fn from(arguments: Map<String, Value>) -> Self {
        Self::of(&arguments)
    }
}

/// The value without white space or repeated keys, and with each number exactly as it was written.
fn normal_form(value: &RawValue) -> serde_json::Result<Box<RawValue>> {
    let text = value.get();
    match text.as_bytes().first() {
        Some(b'{') => {
            let mut fields = IndexMap::new();
            for (name, field) in serde_json::from_str::<IndexMap<String, &RawValue>>(text)? {
                fields.insert(name, normal_form(field)?);
            }
            to_raw_value(&fields)
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            to_raw_value(&items.into_iter().map(normal_form).collect::<serde_json::Result<Vec<_>>>()?)
        }
        Some(b'"') => to_raw_value(&serde_json::from_str::<String>(text)?),
        _ => Ok(value.to_owned()),
    }
}
