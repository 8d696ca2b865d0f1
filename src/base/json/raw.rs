//! JSON that is kept as text. A parsed tree can take 60 times the memory, and most of what callers and agents send each
//! other is only passed on.

use std::borrow::Cow;
use std::fmt;

use bytestring::ByteString;
use indexmap::IndexMap;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{check, scan, sorted};
use crate::base::error::Result;

/// One valid value, as compact text. Its clones and its members share that text. Each lookup reads it through.
#[derive(Clone)]
pub struct RawJson(ByteString);

impl RawJson {
    pub(crate) const NULL: Self = Self(ByteString::from_static("null"));

    /// Reads JSON from outside, within the nesting limit.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Ok(Self(scan::compact(check::valid(bytes)?.text).into()))
    }

    pub fn of(value: &impl Serialize) -> Self {
        Self(super::text(value).into())
    }

    pub(crate) fn array(items: impl IntoIterator<Item = Self>) -> Self {
        let mut text = String::from("[");
        for (index, item) in items.into_iter().enumerate() {
            text.extend([if index == 0 { "" } else { "," }, item.text()]);
        }
        Self((text + "]").into())
    }

    pub fn object<K: AsRef<str>>(fields: impl IntoIterator<Item = (K, Self)>) -> Self {
        let mut text = String::from("{");
        for (index, (name, value)) in fields.into_iter().enumerate() {
            // With room for what follows, a large value is not moved again to add one bracket.
            text.reserve(value.text().len() + 256);
            text.extend([if index == 0 { "" } else { "," }, &super::text(&name.as_ref()), ":", value.text()]);
        }
        Self((text + "}").into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// A copy that does not keep alive the rest of the text that it is a member of.
    pub(crate) fn detached(&self) -> Self {
        Self(self.text().into())
    }

    /// It fails for JSON that has too many values to hold as a tree.
    pub fn to_value(&self) -> Result<Value> {
        super::parse(self.text().as_bytes())
    }

    /// The most that it would take as a tree.
    pub(crate) fn tree_bytes(&self) -> usize {
        let values = scan::tokens(self.text()).filter(|token| matches!(*token, "[" | "{" | ",")).count() + 1;
        values * super::BYTES_PER_VALUE
    }

    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }

    pub fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(&self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(&self) -> bool {
        self.0.starts_with('"')
    }

    pub fn as_string(&self) -> Option<String> {
        scan::string(self.text()).map(Cow::into_owned)
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        self.text().parse().ok()
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.text().parse().ok()
    }

    pub(crate) fn as_f64(&self) -> Option<f64> {
        self.text().parse().ok()
    }

    pub fn as_object(&self) -> Option<RawObject> {
        self.is_object().then(|| RawObject(self.clone()))
    }

    /// An array's items, or none.
    pub fn items(&self) -> impl Iterator<Item = Self> + Clone {
        scan::items(self.text()).map(|item| self.member(item))
    }

    /// An object's fields, or none.
    pub fn fields(&self) -> impl Iterator<Item = (Cow<'_, str>, Self)> {
        scan::fields(self.text()).map(|(name, value)| (name, self.member(value)))
    }

    /// Of two fields with one name, the later counts, as it does for other parsers.
    pub fn find(&self, name: &str) -> Option<Self> {
        scan::fields(self.text()).filter(|(given, _)| given == name).last().map(|(_, value)| self.member(value))
    }

    /// A field, or null.
    pub fn get(&self, name: &str) -> Self {
        self.find(name).unwrap_or_default()
    }

    /// Several fields, in one reading.
    pub(crate) fn pick<const N: usize>(&self, names: [&str; N]) -> [Self; N] {
        let mut picked = [Self::NULL; N];
        for (name, value) in scan::fields(self.text()) {
            if let Some(place) = names.iter().position(|wanted| *wanted == name) {
                picked[place] = self.member(value);
            }
        }
        picked
    }

    /// Every key and string, at any depth.
    pub(crate) fn strings(&self) -> impl Iterator<Item = Cow<'_, str>> {
        scan::tokens(self.text()).filter_map(scan::string)
    }

    /// Rewrites every key and string. A number becomes a string where `number` gives one.
    pub fn rewritten(&self, string: impl Fn(&str) -> String, number: impl Fn(&str) -> Option<String>) -> Self {
        let mut text = String::with_capacity(self.text().len());
        for token in scan::tokens(self.text()) {
            let replacement = match token.as_bytes()[0] {
                b'"' => scan::string(token).map(|given| string(&given)),
                b'-' | b'0'..=b'9' => number(token),
                _ => None,
            };
            match replacement {
                Some(replacement) => text.push_str(&super::text(&replacement)),
                None => text.push_str(token),
            }
        }
        Self(text.into())
    }

    fn member(&self, text: &str) -> Self {
        Self(self.0.slice_ref(text))
    }
}

impl Default for RawJson {
    fn default() -> Self {
        Self::NULL
    }
}

impl From<Value> for RawJson {
    fn from(value: Value) -> Self {
        Self::of(&value)
    }
}

/// The order of an object's fields does not count, since protobuf does not keep it.
impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        let may_be_reordered = self.0.len() == other.0.len() && (self.is_object() || self.is_array());
        self.0 == other.0 || may_be_reordered && sorted(self.text()) == sorted(other.text())
    }
}

impl PartialEq<&str> for RawJson {
    fn eq(&self, other: &&str) -> bool {
        scan::string(self.text()).is_some_and(|text| text == *other)
    }
}

impl PartialEq<bool> for RawJson {
    fn eq(&self, other: &bool) -> bool {
        self.as_bool() == Some(*other)
    }
}

impl fmt::Display for RawJson {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.text())
    }
}

impl fmt::Debug for RawJson {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.text())
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(self.text()).map_err(S::Error::custom)?.serialize(serializer)
    }
}

/// serde cannot read one inside a flattened field, or an untagged or internally tagged enum.
impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(scan::compact(Box::<RawValue>::deserialize(deserializer)?.get()).into()))
    }
}

/// A [`RawJson`] that is an object. Each change writes it anew.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct RawObject(RawJson);

impl RawObject {
    pub fn is_empty(&self) -> bool {
        self.text() == "{}"
    }

    pub fn insert(&mut self, name: &str, value: impl Into<RawJson>) {
        let others = self.fields().filter(|(given, _)| given != name);
        *self = others.chain([(name.into(), value.into())]).collect();
    }

    pub fn remove(&mut self, name: &str) -> Option<RawJson> {
        let removed = self.find(name)?;
        self.retain(|given| given != name);
        Some(removed)
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        if !self.fields().all(|(name, _)| keep(&name)) {
            *self = self.fields().filter(|(name, _)| keep(name)).collect();
        }
    }

    /// The fields of all the objects among `values`. A later one replaces an earlier one of the same name.
    pub fn merged<'a>(values: impl IntoIterator<Item = &'a RawJson>) -> Self {
        let objects: Vec<&RawJson> =
            values.into_iter().filter(|value| value.is_object() && value.text() != "{}").collect();
        match objects[..] {
            [only] => Self(only.clone()),
            _ => objects.iter().flat_map(|object| object.fields()).collect::<IndexMap<_, _>>().into_iter().collect(),
        }
    }

    /// Lays the fields of `other` over its own.
    pub fn merge(&mut self, other: &Self) {
        *self = Self::merged([&self.0, &other.0]);
    }
}

impl Default for RawObject {
    fn default() -> Self {
        Self(RawJson(ByteString::from_static("{}")))
    }
}

impl std::ops::Deref for RawObject {
    type Target = RawJson;

    fn deref(&self) -> &RawJson {
        &self.0
    }
}

impl From<RawObject> for RawJson {
    fn from(object: RawObject) -> Self {
        object.0
    }
}

impl<K: AsRef<str>, V: Into<RawJson>> FromIterator<(K, V)> for RawObject {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(fields: I) -> Self {
        Self(RawJson::object(fields.into_iter().map(|(name, value)| (name, value.into()))))
    }
}

impl<K: AsRef<str>, V: Into<RawJson>, const N: usize> From<[(K, V); N]> for RawObject {
    fn from(fields: [(K, V); N]) -> Self {
        fields.into_iter().collect()
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        RawJson::deserialize(deserializer)?.as_object().ok_or_else(|| D::Error::custom("must be an object"))
    }
}
