//! Reads stored JSON, skipping the fields that this release does not know.
//!
//! Settings have one type for requests and for rows. It has `deny_unknown_fields`, so that a request with a misspelt
//! field is refused. During a deploy, though, a newer replica may have stored a field that this one must pass over.

use serde::Deserialize;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::{Error, Value};

type Names = &'static [&'static str];

/// Reads `T` without its unknown fields, at any depth. It takes a [`Value`], and also suits `deserialize_with`.
///
/// It cannot see inside an enum's variants, since serde reads those from a buffer of its own. Read a variant's fields
/// as a struct instead.
pub(crate) fn lenient<'de, T: DeserializeOwned, D: Deserializer<'de>>(stored: D) -> Result<T, D::Error> {
    T::deserialize(Lenient(Value::deserialize(stored)?)).map_err(serde::de::Error::custom)
}

struct Lenient(Value);

impl<'de> Deserializer<'de> for Lenient {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor),
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| (name, Self(value)));
                MapDeserializer::new(fields).deserialize_any(visitor)
            }
            scalar => super::visit_scalar(scalar, visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(mut self, _: &str, known: Names, visitor: V) -> Result<V::Value, Error> {
        if let Value::Object(fields) = &mut self.0 {
            fields.retain(|name, _| known.contains(&name.as_str()));
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_enum(name, variants, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
