//! The shape of a stream, by the grant and by the client. The real clients are in tests/frameworks.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::caller::{Caller, answer, last_state, message, message_of, streamed_answer};
use crate::support::client::{Event, Events};
use crate::support::model::{Script, Stop};
use crate::support::rig::{HALF, Rig, WHOLE, halfway};
use crate::support::{eventually, unique};

/// Each artifact update's text, `append` and `lastChunk`, in any binding and version.
fn chunks(events: &[Event]) -> Vec<(String, bool, bool)> {
    let items = events.iter().map(|event| event.data.get("result").unwrap_or(&event.data));
    let updates =
        items.map(|item| item.get("artifactUpdate").unwrap_or(item)).filter(|item| item["artifact"].is_object());
    let text = |update: &Value| answer(&json!({"artifacts": [update["artifact"]]}));
    updates.map(|update| (text(update), update["append"] == true, update["lastChunk"] == true)).collect()
}

fn whole(text: &str) -> (String, bool, bool) {
    (text.into(), false, true)
}

async fn set_streaming(rig: &Rig, streaming: &str) {
    let grant = format!("/agents/{}/grants/{}", rig.slug, rig.key_id);
    rig.tenant.owner.put(&grant, json!({"streaming": streaming})).await.expect(200);
}

/// Waits until [`HALF`] of the newest task's answer is committed. Gives the task.
async fn half_done(rig: &Rig) -> Value {
    eventually("half of the answer is stored", async || {
        let mut listed = rig.caller.result("ListTasks", json!({"includeArtifacts": true})).await;
        Some(listed["tasks"][0].take()).filter(|task| answer(task) == HALF)
    })
    .await
}

/// The stream of an answer that is written in two commits.
async fn in_halves(rig: &Rig, opening: impl Future<Output = Events>) -> Vec<Event> {
    rig.model.next(halfway());
    let events = opening.await;
    half_done(rig).await;
    rig.model.last_call().release();
    events.rest().await
}

/// A stream as the Python SDK for 0.3 asks for it.
async fn python_0_3(caller: &Caller, id: &str, modes: Value) -> Events {
    let message =
        json!({"kind": "message", "messageId": id, "role": "user", "parts": [{"kind": "text", "text": "Hi"}]});
    let params = json!({"message": message, "configuration": {"acceptedOutputModes": modes, "blocking": true}});
    caller.with_header("user-agent", "python-httpx/0.28.1").stream("message/stream", params).await
}

async fn crewai(caller: &Caller) -> Events {
    python_0_3(caller, &unique(), json!(["text/plain"])).await
}

async fn plain(caller: &Caller) -> Events {
    caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await
}

#[track_caller]
fn assert_chunked(events: &[Event]) {
    let chunks = chunks(events);
    assert_eq!(chunks[0], (HALF.into(), false, false));
    assert_eq!(chunks.iter().map(|(text, ..)| text.as_str()).collect::<String>(), WHOLE);
}

#[tokio::test]
async fn each_known_client_gets_the_shape_that_it_reads_right() {
    let rig = Rig::llm().await;
    let caller = &rig.caller;
    assert_chunked(&in_halves(&rig, plain(caller)).await);
    assert_chunked(&in_halves(&rig, python_0_3(caller, "ac42dc8b-40f5-430c-9b72-e8d40cae06c7", json!([]))).await);
    assert_chunked(&in_halves(&rig, plain(&caller.with_header("user-agent", "litellm/1.115.1"))).await);
    assert_eq!(chunks(&in_halves(&rig, crewai(caller)).await), [whole(WHOLE)]);

    let from_adk = json!({"message": message_of(json!([{"text": "Hi", "metadata": {"is_user_input": true}}]))});
    let adk = in_halves(&rig, caller.stream("SendStreamingMessage", from_adk)).await;
    let strands = in_halves(&rig, python_0_3(caller, "61f051fddc614174a31d9645ae708991", json!([]))).await;
    for chunks in [chunks(&adk), chunks(&strands)] {
        assert_eq!(chunks[0], (HALF.into(), false, false));
        assert_eq!(chunks.last(), Some(&whole(WHOLE)));
        assert_eq!(chunks.iter().filter(|(.., last)| *last).count(), 1);
    }
    let finals: Vec<_> = strands.iter().filter(|event| event.data["result"]["final"] == true).collect();
    assert_eq!((finals.len(), &finals[0].id), (1, &strands.last().unwrap().id));
}

#[tokio::test]
async fn a_grant_overrides_the_client_at_once_on_every_binding_and_replica() {
    let rig = Rig::llm().await;
    let replica = rig.server.replica().await;
    let caller = rig.caller.via(&replica.url);
    assert_chunked(&in_halves(&rig, plain(&caller)).await);

    set_streaming(&rig, "whole").await;
    let rest = caller.client.request(Method::POST, "/message:stream").json(&json!({"message": message("Hi")}));
    assert_eq!(chunks(&in_halves(&rig, plain(&caller)).await), [whole(WHOLE)]);
    assert_eq!(chunks(&in_halves(&rig, Events::open(rest)).await), [whole(WHOLE)]);
    assert_eq!(chunks(&in_halves(&rig, python_0_3(&caller, "one", json!([]))).await), [whole(WHOLE)]);

    set_streaming(&rig, "chunks").await;
    assert_chunked(&in_halves(&rig, crewai(&caller)).await);
}

#[tokio::test]
async fn a_whole_answer_comes_once_wherever_its_stream_is_resumed() {
    let rig = Rig::llm().await;
    set_streaming(&rig, "whole").await;
    // The tool call puts statuses after text that is still held back.
    rig.model.next(Script::says("Let me see.").calls(&[("no_such_tool", json!({}))]));
    rig.model.next(Script::opens());
    let events = plain(&rig.caller).await.rest().await;
    let task = rig.caller.get(&events[0].data["result"]["task"]).await;
    assert!(events.len() > 3 && answer(&task).starts_with("Let me see."), "{task}");
    assert_eq!(chunks(&events), [whole(&answer(&task))]);

    for (index, event) in events.iter().enumerate().take(events.len() - 1) {
        let resuming = rig.caller.with_header("last-event-id", &event.id);
        let rest = resuming.subscribe(&task).await.rest().await;
        let data = |events: &[Event]| events.iter().map(|event| event.data.clone()).collect::<Vec<_>>();
        assert_eq!(data(&rest), data(&events[index + 1..]), "after {}", event.id);
    }
}

#[tokio::test]
async fn a_task_that_is_cancelled_or_fails_still_gives_what_there_was() {
    let rig = Rig::llm().await;
    set_streaming(&rig, "whole").await;
    rig.model.next(halfway());
    let events = plain(&rig.caller).await;
    rig.caller.cancel(&half_done(&rig).await).await;
    let events = events.rest().await;
    assert_eq!((chunks(&events), last_state(&events)), (vec![whole(HALF)], "CANCELED"));

    rig.model.next(Script::says("Cut o").stops(Stop::OutputLimit));
    let events = plain(&rig.caller).await.rest().await;
    assert_eq!((chunks(&events), last_state(&events)), (vec![whole("Cut o")], "FAILED"));
}

#[tokio::test]
async fn a_client_that_cannot_take_text_back_gets_a_replaced_answer_once() {
    let rig = Rig::llm().await;
    rig.change_runtime(json!({"output_schema": {"type": "object"}})).await;
    rig.model.next(Script::says(HALF).waits());
    rig.model.next(Script::says(r#"{"total": 3}"#));
    let events = plain(&rig.caller.with_header("user-agent", "litellm/1.115.1")).await;
    half_done(&rig).await;
    rig.model.last_call().release();
    let events = events.rest().await;
    assert_eq!((chunks(&events).len(), streamed_answer(&events).as_str()), (1, r#"{"total":3}"#));
}
