//! Streams, subscriptions and `Last-Event-ID`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::caller::{answer, envelope, last_state, message, state, streamed_answer};
use crate::support::model::Script;
use crate::support::rig::{HALF, Rig, WHOLE, halfway};
use crate::support::{PATIENCE, eventually};

#[tokio::test]
async fn a_stream_is_the_task_then_its_chunks_as_they_come_then_its_end() {
    let rig = Rig::llm().await;
    rig.model.next(Script::says("One").waits().then(" two").waits().then(" three"));
    let mut stream = rig.caller.stream("SendStreamingMessage", json!({"message": message("Count")})).await;
    let mut events = vec![stream.next().await.unwrap()];
    for so_far in ["One", "One two"] {
        events.push(stream.next().await.unwrap());
        assert_eq!(streamed_answer(&events), so_far);
        rig.model.last_call().release();
    }
    events.extend(stream.rest().await);

    let task = &events[0].data["result"]["task"];
    assert_eq!((state(task), last_state(&events)), ("WORKING", "COMPLETED"));
    for event in &events[1..] {
        let update = event.data["result"].as_object().unwrap().values().next().unwrap();
        assert_eq!((&update["taskId"], &update["contextId"]), (&task["id"], &task["contextId"]));
    }
    let chunks: Vec<&Value> = events.iter().filter_map(|event| event.data["result"].get("artifactUpdate")).collect();
    for (index, chunk) in chunks.iter().enumerate() {
        assert_eq!((chunk["append"] == true, chunk["lastChunk"] == true), (index > 0, index == chunks.len() - 1));
    }
    assert!(events.iter().map(|event| event.id.parse::<u32>().unwrap()).is_sorted_by(|one, next| one < next));
    assert_eq!(streamed_answer(&events), "One two three");
    assert_eq!(rig.caller.get(task).await["artifacts"][0]["parts"], json!([{"text": "One two three"}]));
}

#[tokio::test]
async fn an_error_before_a_stream_opens_is_plain_json() {
    let rig = Rig::echo().await;
    let reply = rig.caller.rpc("SendStreamingMessage", json!({})).await;
    assert_eq!(reply.header("content-type"), "application/json");
    assert_eq!(reply.expect(200)["error"]["code"], -32602);
}

#[tokio::test]
async fn each_subscriber_starts_with_the_task_so_far_and_gets_the_same_rest() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    let (one, other) = (rig.caller.subscribe(&task).await, rig.caller.subscribe(&task).await);
    drop(rig.caller.subscribe(&task).await);
    call.release();

    let events = one.rest().await;
    assert_eq!(answer(&events[0].data["result"]["task"]), HALF);
    assert_eq!((streamed_answer(&events).as_str(), last_state(&events)), (WHOLE, "COMPLETED"));
    assert_eq!(other.rest().await, events);
}

#[tokio::test]
async fn a_finished_task_cannot_be_subscribed_to_afresh() {
    let rig = Rig::echo().await;
    let task = rig.caller.send(message("Hi")).await;
    assert_eq!(rig.caller.error("SubscribeToTask", json!({"id": task["id"]})).await["code"], -32004);
}

#[tokio::test]
async fn a_dropped_stream_resumes_after_its_last_event() {
    let rig = Rig::llm().await;
    rig.model.next(halfway());
    let mut stream = rig.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await;
    let mut events = vec![stream.next().await.unwrap(), stream.next().await.unwrap()];
    drop(stream);

    let resumed = rig.caller.with_header("last-event-id", &events[1].id);
    let resumed = resumed.subscribe(&events[0].data["result"]["task"]).await;
    rig.model.last_call().release();
    let rest = resumed.rest().await;
    assert_eq!(streamed_answer(&rest), WHOLE[HALF.len()..]);
    events.extend(rest);
    assert_eq!((streamed_answer(&events).as_str(), last_state(&events)), (WHOLE, "COMPLETED"));
}

#[tokio::test]
async fn last_event_id_replays_a_finished_task_from_any_event() {
    let rig = Rig::llm().await;
    rig.model.next(halfway());
    let mut stream = rig.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await;
    let mut events = vec![stream.next().await.unwrap(), stream.next().await.unwrap()];
    rig.model.last_call().release();
    events.extend(stream.rest().await);

    let task = &events[0].data["result"]["task"];
    for (index, event) in events.iter().enumerate() {
        let replayed = rig.caller.with_header("last-event-id", &event.id).subscribe(task).await.rest().await;
        assert_eq!(replayed, events[index + 1..]);
    }
    for never_given in ["999", "-1", "abc", "99999999999999999999"] {
        let caller = rig.caller.with_header("last-event-id", never_given);
        assert_eq!(caller.error("SubscribeToTask", json!({"id": task["id"]})).await["code"], -32602);
    }
}

#[tokio::test]
async fn an_error_in_a_resumed_stream_does_not_move_the_place_to_resume_from() {
    let rig = Rig::llm().await;
    let (task, _) = rig.start_halfway(message("Hi")).await;
    let seen = rig.caller.subscribe(&task).await.next().await.unwrap();
    let resumed = rig.caller.with_header("last-event-id", &seen.id).subscribe(&task).await;
    rig.tenant.owner.patch(&format!("/keys/{}", rig.key_id), json!({"active": false})).await.expect(200);

    let last = resumed.rest().await.pop().unwrap();
    assert_eq!((&last.data["error"]["code"], last.id), (&json!(-32000), seen.id));
}

#[tokio::test]
async fn a_subscriber_that_does_not_read_does_not_hold_up_the_run() {
    let rig = Rig::llm().await;
    // More than the sockets' buffers take, and just under the 8 MiB that a model's reply may be.
    let (chunk, chunks) = ("x".repeat(1 << 18), 31);
    rig.model.next((0..chunks).fold(Script::opens(), |script, _| script.then(&chunk)));
    let mut stream = rig.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await;
    let mut events = vec![stream.next().await.unwrap()];

    let charged = async || rig.tenant.charges().await.pop();
    eventually("the run is over", charged).await;
    events.extend(stream.rest().await);
    assert_eq!((streamed_answer(&events).len(), last_state(&events)), (chunk.len() * chunks, "COMPLETED"));
}

#[tokio::test]
async fn a_quiet_stream_is_kept_open_with_comments() {
    let rig = Rig::llm().await;
    rig.model.next(Script::opens().waits());
    let call = envelope("SendStreamingMessage", json!({"message": message("Hi")}));
    let mut response = rig.caller.client.request(Method::POST, "").json(&call).send().await.unwrap();
    let mut text = String::new();
    while !text.contains("\n\n:") {
        let chunk = tokio::time::timeout(PATIENCE, response.chunk()).await.expect("no comment came");
        text += str::from_utf8(&chunk.unwrap().expect("the stream was closed")).unwrap();
    }
}
