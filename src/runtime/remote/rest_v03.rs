//! HTTP+JSON in 0.3 follows that version's proto file, whose messages and parts differ from its JSON-RPC's.

use serde_json::{Value, json};

/// The fields of a file in JSON-RPC, and in the proto file.
const FILE_FIELDS: [(&str, &str); 2] = [("uri", "fileWithUri"), ("bytes", "fileWithBytes")];

/// Rewrites the parameters of `message/send`.
pub fn write_send(mut params: Value) -> Value {
    let message = &mut params["message"];
    remove(message, "kind");
    message["role"] = json!("ROLE_USER");
    for part in message["parts"].as_array_mut().into_iter().flatten() {
        remove(part, "kind");
        if let Some(data) = part.get_mut("data") {
            *data = json!({"data": data.take()});
        }
        if let Some(file) = part.get_mut("file") {
            FILE_FIELDS.into_iter().for_each(|(rpc, proto)| rename(file, rpc, proto));
        }
    }
    rename(message, "parts", "content");
    remove(message, "referenceTaskIds");
    params
}

/// Rewrites a task, an event or anything inside one, so that it reads as the other bindings' do.
pub fn read(mut reply: Value) -> Value {
    mend(&mut reply);
    reply
}

fn mend(value: &mut Value) {
    // Some servers answer in JSON-RPC's shapes, which are tagged.
    if value.get("kind").is_some() {
        return;
    }
    rename(value, "content", "parts");
    if value["state"] == "TASK_STATE_CANCELLED" {
        value["state"] = json!("TASK_STATE_CANCELED");
    }
    if let Some(file) = value.get_mut("file") {
        FILE_FIELDS.into_iter().for_each(|(rpc, proto)| rename(file, proto, rpc));
    }
    if let Some(data) = value.get_mut("data") {
        *data = remove(data, "data").unwrap_or_else(|| json!({}));
    }
    for field in ["task", "statusUpdate", "artifactUpdate", "status", "message", "artifact"] {
        value.get_mut(field).into_iter().for_each(mend);
    }
    for field in ["artifacts", "history", "parts"] {
        value.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten().for_each(mend);
    }
}

fn remove(object: &mut Value, field: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(field)
}

fn rename(object: &mut Value, from: &str, to: &str) {
    if let Some(value) = remove(object, from) {
        object[to] = value;
    }
}
