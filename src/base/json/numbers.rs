//! Numbers that a `Value` would round: integers past 64 bits, and decimals with more digits than a double has.

use std::borrow::Cow;

use super::scan;

/// Writes each such number as a string, so that its digits survive being parsed. With `within`, only those inside a
/// field that has one of these names. Text that is not JSON stays so.
pub fn quote_long<'a>(text: &'a str, within: &[&str]) -> Cow<'a, str> {
    let mut quoted = String::new();
    let mut copied = 0;
    let mut at = 0;
    let mut depth = 0;
    let mut last_string = "";
    // The depth of the object whose named field is being read.
    let mut inside = None;
    for token in scan::tokens(text) {
        let start = at;
        at += token.len();
        match token.as_bytes()[0] {
            b'"' => last_string = token.trim_matches('"'),
            b':' if inside.is_none() && within.contains(&last_string) => inside = Some(depth),
            b'{' | b'[' => depth += 1,
            b',' | b'}' | b']' => {
                inside.take_if(|inside| *inside == depth);
                depth -= i64::from(token != ",");
            }
            b'-' | b'0'..=b'9' if (within.is_empty() || inside.is_some()) && would_be_rounded(token) => {
                quoted.extend([&text[copied..start], "\"", token, "\""]);
                copied = at;
            }
            _ => {}
        }
    }
    if copied == 0 { text.into() } else { (quoted + &text[copied..]).into() }
}

fn would_be_rounded(number: &str) -> bool {
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    number.parse::<serde_json::Number>().is_ok_and(|parsed| digits(&parsed.to_string()) != digits(number))
}
