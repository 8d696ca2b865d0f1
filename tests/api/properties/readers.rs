//! Whatever a caller sends, the readers give a call or a protocol error.

use portico::base::error::Error;
use portico::doors::a2a::params::{ListParams, SendParams, TaskParams};
use portico::engine::queries::Position;
use portico::model::ids::TaskId;
use portico::protocol::envelope;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::{for_all, values};

/// Random input rarely gets past the first check, so cases are this request, damaged. It suits all three readers.
fn request() -> Value {
    json!({"jsonrpc": "2.0", "id": 7, "method": "SendMessage", "params": {
        "message": {"messageId": "m", "role": "ROLE_USER", "contextId": "c", "metadata": {}, "parts": [
            {"text": "hello", "mediaType": "text/plain"},
            {"kind": "file", "file": {"bytes": "aGk=", "name": "hi.txt"}},
            {"data": {"value": 1}, "metadata": {"data_part_compat": true}},
        ]},
        "configuration": {"contextId": "c", "historyLength": 2, "returnImmediately": true},
        "id": "t", "historyLength": "3", "pageSize": 5.0, "pageToken": "", "status": "TASK_STATE_WORKING",
        "statusTimestampAfter": "2026-01-31T12:00:00Z", "includeArtifacts": true,
    }})
}

fn pointers(at: String, value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(name, child)| pointers(format!("{at}/{name}"), child));
    below.chain([at.clone()]).collect()
}

/// Runs every reader, checks that each error is the protocol's, and gives the codes.
fn error_codes(body: &[u8]) -> Vec<i64> {
    let (id, call) = envelope::read(body);
    assert!(id.is_null() || id.is_string() || id.is_number(), "{id}");
    let errors: Vec<Option<Error>> = match call.map(|call| call.params) {
        Ok(params) => vec![
            SendParams::read(params.clone()).err(),
            TaskParams::read(params.clone()).err(),
            ListParams::read(params).err(),
        ],
        Err(error) => vec![Some(error)],
    };
    let code =
        |error: &Error| envelope::failure(&id, error, envelope::Refusals::Uniform)["error"]["code"].as_i64().unwrap();
    let codes: Vec<i64> = errors.iter().flatten().map(code).collect();
    assert!(codes.iter().all(|code| [-32700, -32600, -32601, -32602].contains(code)), "{errors:?}");
    codes
}

#[test]
fn any_value_in_any_place_is_read_or_refused() {
    assert!(error_codes(request().to_string().as_bytes()).is_empty());
    for_all(vec((select(pointers(String::new(), &request())), values::json()), 1..4), |damage| {
        let mut request = request();
        for (pointer, value) in damage {
            if let Some(place) = request.pointer_mut(&pointer) {
                *place = value;
            }
        }
        assert!(!error_codes(request.to_string().as_bytes()).contains(&-32700));
    });
}

#[test]
fn damaged_bytes_are_a_parse_error_exactly_when_they_are_not_json() {
    for_all((vec(any::<(Index, u8)>(), 0..4), any::<Option<Index>>()), |(damage, cut)| {
        let mut bytes = request().to_string().into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
        assert_eq!(error_codes(&bytes) == [-32700], serde_json::from_slice::<Value>(&bytes).is_err());
    });
}

#[test]
fn a_call_is_answered_with_its_own_id_even_when_the_method_is_unknown() {
    let id = prop_oneof![values::text().prop_map(Value::from), any::<i64>().prop_map(Value::from)];
    for_all((id, vec(any::<char>(), 90..120)), |(id, method)| {
        let body = json!({"jsonrpc": "2.0", "id": id, "method": String::from_iter(method)}).to_string();
        assert_eq!(envelope::read(body.as_bytes()).0, id);
        assert_eq!(error_codes(body.as_bytes()), [-32601]);
    });
}

#[test]
fn json_may_nest_64_deep_and_no_deeper() {
    for_all(vec(any::<bool>(), 55..75), |levels| {
        let wrap = |inner, is_array: &bool| if *is_array { json!([inner]) } else { json!({"a": inner}) };
        let document = levels.iter().fold(json!(1), wrap);
        let read = portico::base::json::parse(document.to_string().as_bytes()).ok();
        assert_eq!(read, (levels.len() <= 64).then_some(document));
    });
}

#[test]
fn a_cursor_reads_back_and_a_damaged_one_is_refused_or_names_a_time_that_postgres_holds() {
    let micros = 0..4_000_000_000_000_000i64;
    for_all(
        (micros, any::<u128>(), vec((any::<Index>(), select(vec!['A', '_', '-', 'g', '9', '=', 'é'])), 1..4)),
        |(micros, id, damage)| {
            let (at, id) = (
                chrono::DateTime::from_timestamp_micros(micros).unwrap(),
                TaskId::from_uuid(uuid::Uuid::from_u128(id)),
            );
            let cursor = Position { at, id }.to_string();
            assert!(cursor.parse::<Position>().is_ok_and(|read| (read.at, read.id) == (at, id)), "{cursor}");
            let mut letters: Vec<char> = cursor.chars().collect();
            damage.into_iter().for_each(|(place, letter)| *place.get_mut(&mut letters) = letter);
            if let Ok(read) = String::from_iter(letters).parse::<Position>() {
                assert!((-4712..=294_276).contains(&chrono::Datelike::year(&read.at)), "{}", read.at);
            }
        },
    );
}
