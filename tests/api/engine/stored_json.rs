//! During an upgrade, a replica reads rows that a newer release has written.

use portico::engine::turn_config::{Meter, TurnConfig};
use portico::model::event::Event;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

/// Adds a field to each of the objects at `pointers`, which must change nothing that is read.
fn assert_ignores_new_fields<T: DeserializeOwned + PartialEq + std::fmt::Debug>(stored: Value, pointers: &[&str]) {
    let read = |value: &Value| serde_json::from_str::<T>(&value.to_string()).unwrap();
    let mut newer = stored.clone();
    for pointer in pointers {
        newer.pointer_mut(pointer).unwrap()["added_later"] = json!({"any": [1]});
    }
    assert_eq!(read(&newer), read(&stored));
}

#[test]
fn a_tasks_row_is_read_with_fields_that_this_release_does_not_know() {
    let id = Uuid::now_v7();
    let config = json!({
        "source": "a2a", "model": "small", "run_timeout": "30m", "pause_timeout": "7d", "task_ttl": "30m",
        "tariff": {"run_micros": 1, "tool_call_micros": 2, "input_micros_per_mtok": 3, "output_micros_per_mtok": 4},
        "lineage": {"parent_task_id": id, "root_task_id": id, "agent_ids": [id]},
    });
    assert_ignores_new_fields::<TurnConfig>(config, &["", "/tariff", "/lineage"]);

    let meter = json!({"current": {"input_tokens": 1, "output_tokens": 2, "tool_calls": 3, "estimated": true}});
    assert_ignores_new_fields::<Meter>(meter, &["", "/current"]);
}

#[test]
fn an_event_is_read_with_fields_that_this_release_does_not_know() {
    let at = "2026-01-02T03:04:05.678Z";
    let message = json!({"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Hi"}]});
    let received = json!({"received": {"at": at, "state": "working", "message": message}});
    assert_ignores_new_fields::<Event>(received, &["/received", "/received/message", "/received/message/parts/0"]);

    assert_ignores_new_fields::<Event>(json!({"status": {"at": at, "state": "completed"}}), &["/status"]);

    let artifact = json!({"artifactId": "response", "parts": [{"text": "Hello"}]});
    let chunk = json!({"artifact": {"artifact": artifact, "append": false, "last_chunk": true}});
    assert_ignores_new_fields::<Event>(chunk, &["/artifact", "/artifact/artifact"]);
}
