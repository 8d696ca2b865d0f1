//! JSON that is kept as text reads the same as a parsed tree.

use portico::base::json::{RawJson, RawObject, sorted};
use proptest::collection::vec;
use serde_json::{Value, json};

use super::{for_all, values};

fn raw(text: &str) -> RawJson {
    RawJson::parse(text.as_bytes()).unwrap()
}

/// Indented, and with every character past ASCII escaped, as Python writes it.
fn spelt_out(value: &Value) -> String {
    let escape = |letter: char| match letter {
        '/' => "\\/".to_owned(),
        ascii if ascii.is_ascii() => ascii.to_string(),
        other => other.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
    };
    format!("\r\n{value:#}\t").chars().map(escape).collect()
}

fn rebuilt(json: &RawJson) -> Value {
    if json.is_array() {
        json.items().map(|item| rebuilt(&item)).collect()
    } else if json.is_object() {
        json.fields().map(|(name, _)| (name.to_string(), rebuilt(&json.get(&name)))).collect()
    } else {
        json.as_string().map_or_else(|| json.to_value().unwrap(), Value::from)
    }
}

#[test]
fn any_spelling_is_kept_as_the_compact_one() {
    for_all(values::json(), |value| assert_eq!(raw(&spelt_out(&value)).text(), value.to_string()));
}

#[test]
fn its_members_are_those_of_the_tree() {
    for_all(values::json(), |value| assert_eq!(rebuilt(&value.clone().into()), value));
}

#[test]
fn its_sorted_form_is_the_one_that_stored_digests_were_made_from() {
    let fields = vec((values::text(), values::json()), 0..6);
    for_all(fields, |fields| {
        // Names may repeat.
        let text = RawObject::from_iter(fields).to_string();
        let mut tree: Value = serde_json::from_str(&text).unwrap();
        tree.sort_all_objects();
        assert_eq!(sorted(&text), tree.to_string());
    });
    assert_eq!(sorted(r#"{"b":1e3,"a":[{"z":1.50,"y":-0}]}"#), r#"{"a":[{"y":-0.0,"z":1.5}],"b":1000.0}"#);
}

#[test]
fn the_order_of_fields_does_not_make_two_values_differ() {
    assert_eq!(raw(r#"{"a":[{"x":1,"y":2}],"b":2}"#), raw(r#"{"b":2,"a":[{"y":2,"x":1}]}"#));
    assert_ne!(raw(r#"{"a":[1,2]}"#), raw(r#"{"a":[2,1]}"#));
}

#[test]
fn numbers_keep_every_digit() {
    let numbers = "[123456789012345678901234567890,0.10000000000000000001,1E5]";
    assert_eq!(portico::base::json::text(&raw(numbers)), numbers);
}

#[test]
fn every_key_string_and_number_can_be_rewritten() {
    let rewritten = raw(r#"{"a\n":["b",12,true,{"c":3}]}"#)
        .rewritten(str::to_uppercase, |number| (number == "12").then(|| "twelve".into()));
    assert_eq!(json!(rewritten), json!({"A\n": ["B", "twelve", true, {"C": 3}]}));
}
