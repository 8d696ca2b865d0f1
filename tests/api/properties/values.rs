//! Arbitrary text, JSON and A2A messages.

use portico::protocol::{Message, Metadata, Part, PartContent, Role};
use proptest::collection::{hash_map, vec};
use proptest::option;
use proptest::prelude::*;
use serde_json::Value;

/// Any characters. proptest favours the awkward ones: NUL, BOM, quotes and direction marks.
pub fn text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..12).prop_map(String::from_iter)
}

/// For fields in which the protocol reads an empty string as unset.
pub fn name() -> impl Strategy<Value = String> {
    vec(any::<char>(), 1..8).prop_map(String::from_iter)
}

pub fn json() -> BoxedStrategy<Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    let nest = |inner: BoxedStrategy<Value>| {
        let key = prop_oneof![text(), Just("value".to_owned())];
        prop_oneof![vec(inner.clone(), 0..3).prop_map(Value::from), vec((key, inner), 0..3).prop_map(Value::from_iter),]
    };
    scalar.prop_recursive(3, 12, 3, nest).boxed()
}

fn metadata() -> impl Strategy<Value = Metadata> {
    option::of(hash_map(text(), json(), 1..3).prop_map(FromIterator::from_iter))
}

pub fn part() -> BoxedStrategy<Part> {
    let content = prop_oneof![
        text().prop_map(PartContent::Text),
        vec(any::<u8>(), 0..24).prop_map(|bytes| PartContent::Raw(bytes.into())),
        name().prop_map(PartContent::Url),
        json().prop_map(|data| PartContent::Data(data.into())),
    ];
    (content, option::of(name()), option::of(name()), metadata())
        .prop_map(|(content, filename, media_type, metadata)| Part { content, filename, media_type, metadata })
        .boxed()
}

pub fn message() -> BoxedStrategy<Message> {
    let ids = (name(), option::of(name()), option::of(name()));
    let names = || option::of(vec(name(), 1..3));
    (ids, any::<bool>(), vec(part(), 1..4), metadata(), names(), names())
        .prop_map(|((message_id, context_id, task_id), from_user, parts, metadata, extensions, reference_task_ids)| {
            let role = if from_user { Role::User } else { Role::Agent };
            Message { message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids }
        })
        .boxed()
}
