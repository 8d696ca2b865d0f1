//! HTTP+JSON in 0.3 follows that version's proto file, whose messages and parts differ from its JSON-RPC's.

use crate::base::json::{RawJson, RawObject};

/// The fields of a file in JSON-RPC, and in the proto file.
const FILE_FIELDS: [(&str, &str); 2] = [("uri", "fileWithUri"), ("bytes", "fileWithBytes")];

/// Rewrites the parameters of `message/send`.
pub(super) fn write_send(mut params: RawObject) -> RawObject {
    let message = rewrite(&params.get("message"), |name, value| match name {
        "kind" | "referenceTaskIds" => None,
        "role" => Some((name, RawJson::of(&"ROLE_USER"))),
        "parts" => Some(("content", RawJson::array(value.items().map(|part| write_part(&part))))),
        _ => Some((name, value)),
    });
    params.insert("message", message);
    params
}

fn write_part(part: &RawJson) -> RawJson {
    rewrite(part, |name, value| match name {
        "kind" => None,
        "data" => Some((name, RawJson::object([("data", value)]))),
        "file" => Some((name, renamed(&value, FILE_FIELDS))),
        _ => Some((name, value)),
    })
}

/// Rewrites a task, an event or anything inside one, so that it reads as the other bindings' do.
pub(crate) fn read(reply: RawJson) -> RawJson {
    // Some servers answer in JSON-RPC's shapes, which are tagged.
    if reply.find("kind").is_some() {
        return reply;
    }
    rewrite(&reply, |name, value| {
        let name = if name == "content" { "parts" } else { name };
        let value = match name {
            "state" if value == "TASK_STATE_CANCELLED" => RawJson::of(&"TASK_STATE_CANCELED"),
            "file" => renamed(&value, FILE_FIELDS.map(|(rpc, proto)| (proto, rpc))),
            "data" => value.find("data").unwrap_or_else(|| RawObject::default().into()),
            "task" | "statusUpdate" | "artifactUpdate" | "status" | "message" | "artifact" => read(value),
            "artifacts" | "history" | "parts" if value.is_array() => RawJson::array(value.items().map(read)),
            _ => value,
        };
        Some((name, value))
    })
}

fn renamed(object: &RawJson, names: [(&'static str, &'static str); 2]) -> RawJson {
    rewrite(object, |name, value| {
        Some((names.iter().find(|(from, _)| *from == name).map_or(name, |(_, to)| to), value))
    })
}

/// Anything but an object stays as it is.
fn rewrite(object: &RawJson, field: impl Fn(&str, RawJson) -> Option<(&str, RawJson)>) -> RawJson {
    if !object.is_object() {
        return object.clone();
    }
    RawJson::object(
        object.fields().filter_map(|(name, value)| field(&name, value).map(|(name, value)| (name.to_owned(), value))),
    )
}
