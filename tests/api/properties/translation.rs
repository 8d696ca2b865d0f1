//! A message means the same in 1.0 and 0.3.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD};
use portico::base::json::RawJson;
use portico::model::event::{Event, Logged};
use portico::model::ids::TaskId;
use portico::model::snapshot::Snapshot;
use portico::protocol::incoming::{AnyMessage, AnyPart};
use portico::protocol::{Message, Part, PartContent, v03};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{for_all, states, values};

/// By way of bytes, as a request arrives.
fn read<T: DeserializeOwned>(wire: &Value) -> T {
    portico::base::json::typed(RawJson::parse(wire.to_string().as_bytes()).unwrap(), "message").unwrap()
}

/// In 0.3 only a file has a name and a media type.
fn as_0_3_holds_it(part: Part) -> Part {
    match part.content {
        PartContent::Raw(_) | PartContent::Url(_) => part,
        PartContent::Text(_) | PartContent::Data(_) => Part { filename: None, media_type: None, ..part },
    }
}

#[test]
fn a_message_written_by_the_official_1_0_types_is_read_exactly() {
    for_all(values::message(), |message| {
        let official: a2a::Message = serde_json::from_value(json!(message)).unwrap();
        assert_eq!(json!(official), json!(message));
        assert_eq!(Message::from(read::<AnyMessage>(&json!(official))), message);
        // Releases have stored what the official types wrote.
        assert_eq!(serde_json::from_str::<Message>(&json!(official).to_string()).unwrap(), message);
    });
}

#[test]
fn a_message_survives_a_round_trip_through_0_3() {
    for_all(values::message(), |message| {
        let back = Message::from(read::<AnyMessage>(&json!(v03::message(&message))));
        assert_eq!(back, Message { parts: message.parts.into_iter().map(as_0_3_holds_it).collect(), ..message });
    });
}

#[test]
fn a_0_3_part_has_its_kind_and_only_that_content() {
    for_all(values::part(), |part| {
        let wire = json!(v03::part(&part));
        let (kind, well_formed) = match &part.content {
            PartContent::Text(text) => ("text", wire["text"] == *text),
            PartContent::Raw(bytes) => ("file", wire["file"]["bytes"] == BASE64_STANDARD.encode(bytes)),
            PartContent::Url(url) => ("file", wire["file"]["uri"] == *url),
            PartContent::Data(_) => ("data", wire["data"].is_object()),
        };
        assert!(well_formed && wire["kind"] == kind, "{wire}");
        for (field, value) in wire.as_object().unwrap() {
            assert!(["kind", kind, "metadata"].contains(&field.as_str()) && !value.is_null(), "{wire}");
        }
    });
}

#[test]
fn a_part_may_be_tagged_type_instead_of_kind() {
    for_all(values::part(), |part| {
        let mut wire = json!(v03::part(&part));
        wire["type"] = wire.as_object_mut().unwrap().remove("kind").unwrap();
        assert_eq!(read::<AnyPart>(&wire).0, as_0_3_holds_it(part));
    });
}

#[test]
fn bytes_are_read_in_either_alphabet_with_or_without_padding() {
    for_all(vec(any::<u8>(), 0..64), |bytes| {
        for encoding in [BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD] {
            let part = read::<AnyPart>(&json!({"raw": encoding.encode(&bytes)})).0;
            assert_eq!(part.content, PartContent::Raw(bytes.clone().into()));
        }
    });
}

#[test]
fn a_task_and_its_updates_keep_their_state_and_parts_in_0_3() {
    for_all(
        (select(states::names()), vec(values::part(), 1..3), any::<[bool; 2]>()),
        |(name, parts, [append, last])| {
            let (chunk, status) =
                (Event::answer(parts.clone(), append, last), Event::status(states::state(name), None));
            let log = [Logged { seq: 1, event: chunk.clone() }, Logged { seq: 2, event: status.clone() }];
            let snapshot = Snapshot::empty(TaskId::from_uuid(Uuid::nil()), "context".into()).with(log);
            let task = json!(v03::task(&snapshot.task));
            let [chunk, status] =
                [chunk, status].map(|event| json!(v03::stream_item(&snapshot.announce(event).unwrap(), last)));

            assert_eq!([&task["kind"], &chunk["kind"], &status["kind"]], ["task", "artifact-update", "status-update"]);
            assert_eq!([&task["status"]["state"], &status["status"]["state"]], [name; 2]);
            assert_eq!([&chunk["append"], &chunk["lastChunk"], &status["final"]], [append, last, last]);
            let expected: Vec<Part> = parts.into_iter().map(as_0_3_holds_it).collect();
            for artifact in [&task["artifacts"][0], &chunk["artifact"]] {
                let back: Vec<Part> = read::<Vec<AnyPart>>(&artifact["parts"]).into_iter().map(|part| part.0).collect();
                assert_eq!(back, expected);
            }
        },
    );
}
