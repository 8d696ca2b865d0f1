//! Reads JSON that comes from outside, within limits and with errors that name the field.

mod check;
mod diff;
mod lenient;
pub mod numbers;
mod raw;
mod scan;
mod sort;
mod strict;

use serde::de::{self, DeserializeOwned};
use serde_json::Value;

pub(crate) use self::diff::{Difference, differences};
pub(crate) use self::lenient::lenient;
pub use self::raw::{RawJson, RawObject};
pub use self::sort::sorted;
use super::error::{Error, Result};

pub(crate) const MAX_NESTING: usize = 64;
/// Of a list that is read into our own types, such as a message's parts.
pub(crate) const MAX_ITEMS: usize = 100_000;
/// Of JSON that is read into a tree.
const MAX_VALUES: usize = 500_000;
/// What a value in a tree takes, at worst.
const BYTES_PER_VALUE: usize = 256;
/// Reading this much takes about a millisecond.
const QUICK_BYTES: usize = 128 << 10;

/// As a tree. What is only passed on is better kept as a [`RawJson`].
pub fn parse(bytes: &[u8]) -> Result<Value> {
    parse_within(bytes, |_| Ok(()))
}

/// `reserve` is told how much memory the tree may take, before it is built.
pub(super) fn parse_within(bytes: &[u8], reserve: impl FnOnce(usize) -> Result<()>) -> Result<Value> {
    let check::Valid { text, values } = check::valid(bytes)?;
    if values > MAX_VALUES {
        return Err(check::unusable(format_args!("it has more values than the limit of {MAX_VALUES}")));
    }
    reserve(values * BYTES_PER_VALUE)?;
    serde_json::from_str(text).map_err(check::unusable)
}

/// Reads a value as `T`. `root` names the value when the fault is not in one of its fields.
pub fn typed<T: DeserializeOwned>(value: impl Into<RawJson>, root: &str) -> Result<T> {
    let read = serde_path_to_error::deserialize(strict::Strict(value.into().text()));
    read.map_err(|error| match error.path().to_string().as_str() {
        "." => Error::invalid(root, in_plain_words(error.inner())),
        path => Error::invalid(path, in_plain_words(error.inner())),
    })
}

/// `Value::deserialize_any` would do, but its arms for lists and objects compile each type that is read a second time.
fn visit_scalar<'de, V: de::Visitor<'de>>(scalar: Value, visitor: V) -> Result<V::Value, serde_json::Error> {
    match scalar {
        Value::Null => visitor.visit_unit(),
        Value::Bool(flag) => visitor.visit_bool(flag),
        Value::Number(number) => de::Deserializer::deserialize_any(number, visitor),
        Value::String(text) => visitor.visit_string(text),
        Value::Array(_) | Value::Object(_) => Err(de::Error::custom("is not a single value")),
    }
}

/// serde names the Rust type that it expected.
fn in_plain_words(error: &serde_json::Error) -> String {
    let problem = error.to_string();
    let Some((found, expected)) = problem.rsplit_once(", expected ") else { return problem };
    let expected = match expected {
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number of 0 or more",
        "i32" => "a whole number from -2147483648 to 2147483647",
        "i64" => "a whole number",
        "f64" => "a number",
        "a sequence" => "a list",
        "a map" => "an object",
        named if named.starts_with("struct ") || named.starts_with("internally tagged enum ") => "an object",
        plain => plain,
    };
    format!("{found}, expected {expected}")
}

/// Does work on `bytes` of JSON. If that is a lot, it moves to a thread that no other call is waiting for.
pub(crate) async fn off_thread<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes <= QUICK_BYTES {
        return work();
    }
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is stopping, and drops this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Serializes one of our own types, which have only string keys and so cannot fail.
pub fn text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our types serialize")
}

/// Go writes an empty list as null, and so does YAML when the entries are commented out.
pub(crate) fn empty_if_null<'de, T: Default + serde::Deserialize<'de>, D: de::Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// An array's items, or none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
