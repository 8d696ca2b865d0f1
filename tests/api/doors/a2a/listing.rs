//! ListTasks.

use serde_json::{Value, json};

use crate::support::caller::{Caller, answer, message, message_in};
use crate::support::eventually;
use crate::support::rig::Rig;

async fn ids(caller: &Caller, params: Value) -> Value {
    let page = caller.result("ListTasks", params).await;
    page["tasks"].as_array().unwrap().iter().map(|task| task["id"].clone()).collect()
}

/// Timestamps are to the millisecond, and tasks that share one have no order to test.
async fn after(task: &Value) {
    let at: chrono::DateTime<chrono::Utc> = task["status"]["timestamp"].as_str().unwrap().parse().unwrap();
    eventually("the clock moves on", async || ((chrono::Utc::now() - at).num_milliseconds() > 1).then_some(())).await;
}

#[tokio::test]
async fn an_empty_list_has_every_field() {
    let rig = Rig::echo().await;
    let page = rig.caller.result("ListTasks", json!({})).await;
    let fields = ["tasks", "nextPageToken", "totalSize", "pageSize"].map(|field| page[field].clone());
    assert_eq!(fields, [json!([]), json!(""), json!(0), json!(50)]);
}

#[tokio::test]
async fn tasks_are_filtered_by_context_state_and_time_and_ordered_by_last_change() {
    let rig = Rig::llm().await;
    let (slow, call) = rig.start_halfway(message_in("a", "Slow")).await;
    let early = rig.caller.send(message_in("b", "Early")).await;
    after(&early).await;
    let late = rig.caller.send(message_in("b", "Late")).await;
    after(&late).await;

    for (filter, expected) in [
        (json!({}), vec![&late, &early, &slow]),
        (json!({"contextId": "b"}), vec![&late, &early]),
        (json!({"contextId": "unused"}), vec![]),
        (json!({"status": "TASK_STATE_WORKING"}), vec![&slow]),
        (json!({"status": "TASK_STATE_UNSPECIFIED", "contextId": ""}), vec![&late, &early, &slow]),
        (json!({"status": "TASK_STATE_COMPLETED", "contextId": "a"}), vec![]),
        (json!({"statusTimestampAfter": late["status"]["timestamp"]}), vec![&late]),
    ] {
        let expected: Value = expected.iter().map(|task| task["id"].clone()).collect();
        assert_eq!(ids(&rig.caller, filter.clone()).await, expected, "{filter}");
    }
    call.release();
    rig.caller.at_rest(&slow).await;
    assert_eq!(ids(&rig.caller, json!({})).await[0], slow["id"]);
}

#[tokio::test]
async fn the_cursor_gives_each_task_once_while_new_ones_arrive() {
    let rig = Rig::echo().await;
    for _ in 0..7 {
        rig.caller.send(message("Hi")).await;
    }
    let all = ids(&rig.caller, json!({})).await;

    let (mut seen, mut token) = (Vec::new(), json!(""));
    for (round, size) in [3, 3, 1].into_iter().enumerate() {
        let mut page = rig.caller.result("ListTasks", json!({"pageSize": 3, "pageToken": token})).await;
        let tasks = page["tasks"].as_array().unwrap();
        assert_eq!((tasks.len(), &page["totalSize"]), (size, &json!(7 + round)));
        seen.extend(tasks.iter().map(|task| task["id"].clone()));
        token = page["nextPageToken"].take();
        rig.caller.send(message("Newer")).await;
    }
    assert_eq!((json!(seen), token), (all, json!("")));
}

#[tokio::test]
async fn a_list_has_history_by_default_and_artifacts_on_request() {
    let rig = Rig::echo().await;
    let sent = message("Hi");
    rig.caller.send(sent.clone()).await;

    let plain = rig.caller.result("ListTasks", json!({})).await["tasks"][0].take();
    assert_eq!((&plain["history"][0]["messageId"], plain.get("artifacts")), (&sent["messageId"], None));
    assert_eq!(answer(&rig.caller.result("ListTasks", json!({"includeArtifacts": true})).await["tasks"][0]), "Hi");
}

#[tokio::test]
async fn a_bad_filter_is_refused_by_name() {
    let rig = Rig::echo().await;
    for (field, value) in [
        ("pageSize", json!(101)),
        ("pageSize", json!(-1)),
        ("pageSize", json!(1.5)),
        ("pageToken", json!("made-up")),
        ("pageToken", json!("f".repeat(32))),
        ("status", json!("SLEEPING")),
        ("statusTimestampAfter", json!("yesterday")),
        ("statusTimestampAfter", json!("-9999-01-01T00:00:00Z")),
        ("contextId", json!("a\0b")),
        ("includeArtifacts", json!("yes")),
    ] {
        let error = rig.caller.error("ListTasks", json!({field: value})).await;
        assert_eq!(error["code"], -32602, "{field}: {value}");
        assert!(error["message"].as_str().unwrap().contains(field), "{error}");
    }
}
