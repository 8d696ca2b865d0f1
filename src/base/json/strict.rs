//! Reads our own types from compact JSON text. serde would read an array as a struct's fields in order, so `[]` would
//! pass for a struct of defaults. This refuses that, and lists that are far too long.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Unexpected, Visitor};
use serde_json::{Error, Value};

use super::check::RESERVED_KEY;
use super::{MAX_ITEMS, scan, visit_scalar};

pub(crate) struct Strict<'de>(pub(crate) &'de str);

type Names = &'static [&'static str];

/// These are not generic, so they are compiled once, and not for each type that is read.
impl<'de> Strict<'de> {
    /// By way of a value, whose errors give no column. The field's name says more.
    fn value(&self) -> Result<Value, Error> {
        match scan::string(self.0) {
            Some(text) => Ok(text.into()),
            None => serde_json::from_str(self.0),
        }
    }

    fn items(&self) -> Result<Vec<Self>, Error> {
        all(scan::items(self.0).map(Self))
    }

    /// The later of two fields with one name replaces the earlier.
    fn fields(&self) -> Result<IndexMap<Cow<'de, str>, Self>, Error> {
        Ok(all(scan::fields(self.0))?.into_iter().map(|(name, value)| (name, Self(value))).collect())
    }
}

fn all<T>(members: impl Iterator<Item = T>) -> Result<Vec<T>, Error> {
    let members: Vec<T> = members.take(MAX_ITEMS + 1).collect();
    if members.len() > MAX_ITEMS {
        return Err(Error::custom(format_args!("has more items than the limit of {MAX_ITEMS}")));
    }
    Ok(members)
}

impl<'de> Deserializer<'de> for Strict<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.starts_with('[') {
            return SeqDeserializer::new(self.items()?.into_iter()).deserialize_any(visitor);
        }
        if self.0.starts_with('{') {
            return MapDeserializer::new(self.fields()?.into_iter()).deserialize_any(visitor);
        }
        visit_scalar(self.value()?, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Result<V::Value, Error> {
        if self.0.starts_with('[') {
            return Err(Error::invalid_type(Unexpected::Other("array"), &"an object"));
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0 == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        // By this name, a raw value asks for its text.
        if name == RESERVED_KEY {
            return serde_json::Deserializer::from_str(self.0).deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.value()?.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier
    }
}

impl<'de> IntoDeserializer<'de, Error> for Strict<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
