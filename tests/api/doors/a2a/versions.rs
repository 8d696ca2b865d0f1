//! A2A 0.3, version headers, and the spellings that real clients use.

use serde_json::{Value, json};

use crate::support::caller::{answer, message, message_in, message_of, state};
use crate::support::rig::{Rig, WHOLE, halfway};
use crate::support::unique;

fn old_message(text: &str) -> Value {
    json!({"kind": "message", "messageId": unique(), "role": "user", "parts": [{"kind": "text", "text": text}]})
}

#[tokio::test]
async fn a_0_3_caller_sends_gets_and_lists_in_0_3() {
    let rig = Rig::echo().await;
    let task = rig.caller.result("message/send", json!({"message": old_message("Hello")})).await;

    assert_eq!((&task["kind"], &task["status"]["state"]), (&json!("task"), &json!("completed")));
    assert_eq!(task["artifacts"][0]["name"], "response");
    assert_eq!(task["artifacts"][0]["parts"], json!([{"kind": "text", "text": "Hello"}]));
    assert_eq!((&task["history"][0]["kind"], &task["history"][0]["role"]), (&json!("message"), &json!("user")));
    assert_eq!(rig.caller.result("tasks/get", json!({"id": task["id"]})).await, task);
    let listed = rig.caller.result("tasks/list", json!({"status": "completed", "includeArtifacts": true})).await;
    assert_eq!(listed["tasks"], json!([task]));
    assert_eq!(state(&rig.caller.get(&task).await), "COMPLETED");
}

#[tokio::test]
async fn only_the_last_event_of_a_0_3_stream_is_final() {
    let rig = Rig::llm().await;
    let (first, call) = rig.start_halfway(message_in("shared", "First")).await;
    // Waiting for its context gives this task a status update that is not its last.
    let params = json!({"message": old_message("Second"), "configuration": {"contextId": first["contextId"]}});
    let events = rig.caller.stream("message/stream", params).await;
    call.release();

    let results: Vec<Value> = events.rest().await.into_iter().map(|mut event| event.data["result"].take()).collect();
    assert_eq!((&results[0]["kind"], &results[0]["status"]["state"]), (&json!("task"), &json!("submitted")));
    let updates = results.iter().filter(|result| result["kind"] == "status-update");
    let updates: Value = updates.map(|update| json!([update["status"]["state"], update["final"]])).collect();
    assert_eq!(updates, json!([["working", false], ["completed", true]]));
    assert_eq!(results.last().unwrap()["final"], true);
    let chunks = results.iter().filter(|result| result["kind"] == "artifact-update");
    let text: String = chunks.map(|chunk| chunk["artifact"]["parts"][0]["text"].as_str().unwrap()).collect();
    assert_eq!(text, "Hello there.");
}

#[tokio::test]
async fn a_0_3_caller_resubscribes_and_cancels() {
    let rig = Rig::llm().await;
    let (task, _) = rig.start_halfway(message("Hi")).await;
    let events = rig.caller.stream("tasks/resubscribe", json!({"id": task["id"]})).await;
    let canceled = rig.caller.result("tasks/cancel", json!({"id": task["id"]})).await;
    assert_eq!((&canceled["kind"], &canceled["status"]["state"]), (&json!("task"), &json!("canceled")));

    let events = events.rest().await;
    let last = &events.last().unwrap().data["result"];
    assert_eq!(events[0].data["result"]["kind"], "task");
    assert_eq!((&last["status"]["state"], &last["final"]), (&json!("canceled"), &json!(true)));
}

#[tokio::test]
async fn either_spelling_makes_a_send_return_at_once_in_either_version() {
    let rig = Rig::llm().await;
    rig.model.always(halfway());
    for configuration in [json!({"blocking": false}), json!({"returnImmediately": true})] {
        let params = json!({"message": old_message("Hi"), "configuration": configuration});
        assert_eq!(rig.caller.result("message/send", params).await["status"]["state"], "working");
        let params = json!({"message": message("Hi"), "configuration": configuration});
        assert_eq!(state(&rig.caller.result("SendMessage", params).await["task"]), "WORKING");
    }
}

#[tokio::test]
async fn the_methods_name_picks_the_version_whatever_the_header_says() {
    let rig = Rig::echo().await;
    for version in ["1.0", "0.3", "0.3.0", ""] {
        let caller = rig.caller.with_header("a2a-version", version);
        assert_eq!(state(&caller.send(old_message("Hi")).await), "COMPLETED");
        let old = caller.result("message/send", json!({"message": message("Hi")})).await;
        assert_eq!(old["status"]["state"], "completed");
    }
}

#[tokio::test]
async fn a_version_that_is_not_served_is_refused_and_free() {
    let rig = Rig::echo().await;
    for version in ["2.0", "0.2", "1.1", "latest"] {
        let caller = rig.caller.with_header("a2a-version", version);
        for method in ["SendMessage", "message/stream", "ListTasks"] {
            assert_eq!(caller.error(method, json!({"message": message("Hi")})).await["code"], -32009, "{version}");
        }
    }
    assert!(rig.tenant.charges().await.is_empty());
}

#[tokio::test]
async fn lenient_spellings_are_read_and_answered_in_the_specifications() {
    let rig = Rig::echo().await;
    let params = || {
        let message = message_of(json!([{"type": "text", "text": "Hi"}]));
        json!({"message": message, "configuration": {"contextId": "mine"}, "futureField": 1})
    };
    let new = rig.caller.result("SendMessage", params()).await["task"].take();
    assert_eq!((&new["contextId"], &new["history"][0]["parts"]), (&json!("mine"), &json!([{"text": "Hi"}])));
    let old = rig.caller.result("message/send", params()).await;
    assert_eq!(old["contextId"], "mine");
    assert_eq!(old["history"][0]["parts"], json!([{"kind": "text", "text": "Hi"}]));

    let torn = json!({"message": message_in("one", "Hi"), "configuration": {"contextId": "other"}});
    assert_eq!(rig.caller.error("SendMessage", torn).await["code"], -32602);
}

#[tokio::test]
async fn task_id_stands_for_id() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    let params = json!({"taskId": task["id"]});
    let events = rig.caller.stream("SubscribeToTask", params.clone()).await;
    call.release();
    events.rest().await;

    for method in ["GetTask", "tasks/get"] {
        assert_eq!(answer(&rig.caller.result(method, params.clone()).await), WHOLE);
    }
    assert_eq!(rig.caller.error("tasks/cancel", params).await["code"], -32002);
}
