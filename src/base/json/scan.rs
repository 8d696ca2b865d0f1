//! Walks the text of JSON that is known to be valid, and builds nothing.

use std::borrow::Cow;

/// The length of the string, quotes included, that `text` starts with.
fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if text[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    text.len()
}

/// The length of the value that compact `text` starts with.
fn value_length(text: &[u8]) -> usize {
    let mut depth = 0;
    let mut at = 0;
    while at < text.len() {
        match text[at] {
            b'"' => at += string_length(&text[at..]) - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' | b',' | b':' if depth == 0 => break,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    at
}

/// What stands between the brackets of compact `text`, if it opens with `bracket`. An object's keys count too.
fn members(text: &str, bracket: char) -> impl Iterator<Item = &str> + Clone {
    let mut rest = text.strip_prefix(bracket).unwrap_or_default();
    std::iter::from_fn(move || {
        let (member, after) = rest.split_at(value_length(rest.as_bytes()));
        rest = after.get(1..)?;
        (!member.is_empty()).then_some(member)
    })
}

pub(crate) fn items(text: &str) -> impl Iterator<Item = &str> + Clone {
    members(text, '[')
}

pub(crate) fn fields(text: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let mut members = members(text, '{');
    std::iter::from_fn(move || Some((string(members.next()?)?, members.next()?)))
}

/// `None` if `text` is not a string.
pub(crate) fn string(text: &str) -> Option<Cow<'_, str>> {
    let inside = text.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') { serde_json::from_str(text).ok() } else { Some(inside.into()) }
}

/// Strings, other scalars, and single characters of punctuation or white space. This one takes any text.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |byte: &u8| matches!(byte, b'[' | b']' | b'{' | b'}' | b',' | b':' | ..=b' ');
    let mut rest = text;
    std::iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let length = match bytes.first()? {
            b'"' => string_length(bytes),
            first if is_separator(first) => 1,
            _ => bytes.iter().position(is_separator).unwrap_or(bytes.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

/// Without white space, and with only the escapes that a string needs. Numbers keep every digit.
pub(crate) fn compact(text: &str) -> String {
    let bytes = text.as_bytes();
    let mut compact = String::with_capacity(text.len());
    let mut copied = 0;
    let mut at = 0;
    while at < bytes.len() {
        let start = at;
        let replacement = match bytes[at] {
            b'"' => {
                at += string_length(&bytes[at..]);
                with_plain_escapes(&text[start..at])
            }
            byte => {
                at += 1;
                (byte <= b' ').then(String::new)
            }
        };
        if let Some(replacement) = replacement {
            compact.extend([&text[copied..start], &replacement]);
            copied = at;
        }
    }
    compact + &text[copied..]
}

/// `None` if the string has no other.
fn with_plain_escapes(quoted: &str) -> Option<String> {
    let bytes = quoted.as_bytes();
    let has_others = memchr::memchr_iter(b'\\', bytes).any(|at| matches!(bytes.get(at + 1), Some(b'u' | b'/')));
    if has_others { string(quoted).map(|text| super::text(&text)) } else { None }
}
