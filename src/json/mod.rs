//! Reads JSON that comes from outside, within the nesting limit and with errors that name the field.

pub mod numbers;
mod strict;

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::error::{Code, Error, Result};

pub const MAX_NESTING: usize = 64;

/// serde_json parses the string under this key as a fresh document, which would escape the nesting limit.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

pub fn parse(bytes: &[u8]) -> Result<Value> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = str::from_utf8(bytes)
        .map_err(|error| Error::new(Code::InvalidJson, format!("The body must be UTF-8: {error}.")))?;
    let mut reader = serde_json::Deserializer::from_str(text);
    Bounded { depth: 0 }
        .deserialize(&mut reader)
        .and_then(|value| reader.end().map(|()| value))
        .map_err(|error| Error::new(Code::InvalidJson, format!("The body is not usable JSON: {}.", explain(&error))))
}

fn explain(error: &serde_json::Error) -> String {
    let text = error.to_string();
    // serde_json's words for half of a surrogate pair do not all mention it.
    if text.contains("hex escape") { format!("an unpaired Unicode surrogate ({text})") } else { text }
}

/// Reads a value as `T`. `root` names the value when the fault is not in one of its fields.
pub fn typed<T: DeserializeOwned>(value: Value, root: &str) -> Result<T> {
    serde_path_to_error::deserialize(strict::Strict(value)).map_err(|error| match error.path().to_string().as_str() {
        "." => Error::invalid(root, error.inner()),
        path => Error::invalid(path, error.inner()),
    })
}

/// Serializes one of our own types, which have only string keys and so cannot fail.
pub fn text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our types serialize")
}

/// Go writes an empty list as null, and so does YAML when the entries are commented out.
pub fn empty_if_null<'de, T: Default + serde::Deserialize<'de>, D: de::Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}

struct Bounded {
    depth: usize,
}

impl Bounded {
    fn inner<E: de::Error>(&self) -> Result<usize, E> {
        if self.depth == MAX_NESTING {
            return Err(E::custom(format_args!("nesting is deeper than the limit of {MAX_NESTING}")));
        }
        Ok(self.depth + 1)
    }
}

impl<'de> DeserializeSeed<'de> for Bounded {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($kind:ty)),*) => {
        $(fn $method<E>(self, scalar: $kind) -> Result<Value, E> { Ok(scalar.into()) })*
    };
}

impl<'de> Visitor<'de> for Bounded {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let (depth, mut items) = (self.inner()?, Vec::new());
        while let Some(item) = access.next_element_seed(Self { depth })? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let (depth, mut fields) = (self.inner()?, Map::new());
        while let Some(key) = access.next_key::<String>()? {
            if key == RESERVED_KEY {
                return Err(de::Error::custom(format_args!("the key {RESERVED_KEY} is reserved")));
            }
            fields.insert(key, access.next_value_seed(Self { depth })?);
        }
        Ok(Value::Object(fields))
    }
}

/// An array's items, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
