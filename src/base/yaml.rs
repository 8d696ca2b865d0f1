//! Reads YAML as JSON, and remembers the line that each field was on.

use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::error::{Code, Error, OrInternal, Result};

pub(crate) struct Document {
    pub(crate) value: Value,
    pub(crate) lines: Lines,
}

/// By path, written as in [`Error::field`].
#[derive(Default)]
pub(crate) struct Lines(HashMap<String, u64>);

pub(crate) fn decode(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err(Error::new(Code::UnreadableFile, "it must be saved as UTF-8, or as UTF-16 with a byte order mark"));
    }
    Ok(text)
}

/// `max_bytes` also bounds the text that aliases repeat.
pub(crate) fn read(bytes: &[u8], max_bytes: usize) -> Result<Document> {
    // Only `true` and `false` are booleans, so that a name such as `no` or `on` stays text.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_total_scalar_bytes: 2 * max_bytes, max_recorded_anchor_bytes: 2 * max_bytes },
    };
    let text = decode(bytes)?;
    let root: Option<Node> =
        serde_saphyr::from_str_with_options(&text, options).map_err(|error| unreadable(&text, &error))?;
    let mut lines = Lines::default();
    let value = root.map_or(Value::Null, |root| root.into_value("", &mut lines));
    Ok(Document { value, lines })
}

fn unreadable(text: &str, error: &serde_saphyr::Error) -> Error {
    let mut message = error.to_string();
    // For a tab, the parser names the line of the value before it.
    if let Some(after) = error.location().filter(|_| message.contains("found a tab")) {
        let mut later = text.lines().zip(1..).skip(after.line() as usize);
        if let Some((_, line)) = later.find(|(line, _)| line.trim_start_matches(' ').starts_with('\t')) {
            message = format!("line {line}: it is indented with a tab, and YAML takes only spaces");
        }
    }
    Error::new(Code::UnreadableFile, message)
}

pub(crate) fn write(value: &Value) -> Result<String> {
    serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { compact_list_indent: false }).or_internal()
}

impl Lines {
    /// Puts the line of the field at fault before the message. A field that is missing has the line of what lacks it.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let mut path = error.field.as_deref().unwrap_or_default();
        while !path.is_empty() {
            if let Some(line) = self.0.get(path) {
                return Error { message: format!("line {line}: {}", error.message), ..error };
            }
            path = &path[..path.rfind(['.', '[']).unwrap_or(0)];
        }
        error
    }
}

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Self>>),
    Map(Vec<(Spanned<String>, Self)>),
}

impl Node {
    fn into_value(self, path: &str, lines: &mut Lines) -> Value {
        /// No field of ours has a longer path, and each is kept whole.
        const MAX_PATH_BYTES: usize = 256;
        let mut child = |path: String, line, node: Self| {
            if path.len() > MAX_PATH_BYTES {
                return node.into_value(&path[..path.floor_char_boundary(MAX_PATH_BYTES)], lines);
            }
            let value = node.into_value(&path, lines);
            lines.0.insert(path, line);
            value
        };
        match self {
            Self::Scalar(value) => value,
            Self::List(items) => {
                let numbered = items.into_iter().enumerate();
                numbered
                    .map(|(index, item)| child(format!("{path}[{index}]"), item.referenced.line(), item.value))
                    .collect()
            }
            Self::Map(fields) => {
                let dot = if path.is_empty() { "" } else { "." };
                let field = |(name, node): (Spanned<String>, Self)| {
                    let value = child(format!("{path}{dot}{}", name.value), name.referenced.line(), node);
                    (name.value, value)
                };
                fields.into_iter().map(field).collect()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($method:ident($kind:ty)),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Node, E> {
            Ok(Node::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, a number, a list or a map")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
