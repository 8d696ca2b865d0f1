//! Checks JSON from outside, and builds nothing.

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::MAX_NESTING;
use crate::base::error::{Code, Error, Result};

/// serde_json parses the string under this key as a fresh document, which would escape the nesting limit.
pub(super) const RESERVED_KEY: &str = "$serde_json::private::RawValue";

pub(crate) struct Valid<'a> {
    /// Without a byte order mark.
    pub(crate) text: &'a str,
    pub(crate) values: usize,
}

pub(crate) fn valid(bytes: &[u8]) -> Result<Valid<'_>> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = str::from_utf8(bytes)
        .map_err(|error| Error::new(Code::InvalidJson, format!("The body must be UTF-8: {error}.")))?;
    let mut reader = serde_json::Deserializer::from_str(text);
    let counted = Count { depth: 0 }.deserialize(&mut reader);
    counted.and_then(|values| reader.end().map(|()| Valid { text, values })).map_err(|error| unusable(explain(&error)))
}

pub(crate) fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidJson, format!("The body is not usable JSON: {cause}."))
}

fn explain(error: &serde_json::Error) -> String {
    let text = error.to_string();
    // serde_json's words for half of a surrogate pair do not all mention it.
    if text.contains("hex escape") { format!("an unpaired Unicode surrogate ({text})") } else { text }
}

/// Counts a value and those inside it.
#[derive(Clone, Copy)]
struct Count {
    depth: usize,
}

impl Count {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_NESTING {
            return Err(E::custom(format_args!("nesting is deeper than the limit of {MAX_NESTING}")));
        }
        Ok(Self { depth: self.depth + 1 })
    }
}

impl<'de> DeserializeSeed<'de> for Count {
    type Value = usize;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($kind:ty)),*) => {
        $(fn $method<E>(self, _: $kind) -> Result<usize, E> { Ok(1) })*
    };
}

impl<'de> Visitor<'de> for Count {
    type Value = usize;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<usize, E> {
        Ok(1)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<usize, A::Error> {
        let inner = self.inner()?;
        let mut values = 1;
        while let Some(more) = access.next_element_seed(inner)? {
            values += more;
        }
        Ok(values)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<usize, A::Error> {
        let inner = self.inner()?;
        let mut values = 1;
        while let Some(key) = access.next_key::<String>()? {
            if key == RESERVED_KEY {
                return Err(de::Error::custom(format_args!("the key {RESERVED_KEY} is reserved")));
            }
            values += access.next_value_seed(inner)?;
        }
        Ok(values)
    }
}
