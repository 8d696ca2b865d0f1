//! Assertions that many tests share.

use serde_json::Value;

use super::caller::state;
use super::client::Reply;
use super::tenant::text;

#[track_caller]
pub fn assert_has(text: &str, piece: &str) {
    assert!(text.contains(piece), "{piece:?} is not in {text:.2000}");
}

#[track_caller]
pub fn assert_state(task: &Value, expected: &str) {
    assert_eq!(state(task), expected, "{task}");
}

#[track_caller]
pub fn assert_mentions(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{text} does not mention {part}");
}

/// Whether the reply is an RFC 9457 problem document.
pub fn is_problem(reply: &Reply) -> bool {
    reply.header("content-type") == "application/problem+json"
        && reply.body["status"] == reply.status
        && ["type", "title", "code", "detail"].iter().all(|field| reply.body[field].is_string())
}

#[track_caller]
pub fn refused(reply: Reply, status: u16, code: &str) -> Value {
    assert!(is_problem(&reply) && reply.body["code"] == code, "expected {code}: {} {}", reply.status, reply.body);
    reply.expect(status)
}

#[track_caller]
pub fn invalid(reply: Reply, field: &str) -> Value {
    let problem = refused(reply, 400, "invalid_params");
    assert_eq!(problem["field"], field, "{problem}");
    problem
}

/// One string field of each item.
pub fn column(items: &[Value], field: &str) -> Vec<String> {
    items.iter().map(|item| text(&item[field])).collect()
}

/// Looks for the hex too, which is how Postgres shows bytes.
#[track_caller]
pub fn assert_hidden(secret: &str, place: &str) {
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    assert!(!place.contains(secret) && !place.contains(&hex), "{secret} is in {place}");
}
