//! The channel's own request shapes and error codes.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::caller::{Caller, answer, message, status_text};
use crate::support::channel::{CHANNEL, Enterprise, SERVED, codes, knock};
use crate::support::client::Reply;
use crate::support::eventually;

/// No `messageId`, and a part tagged `type`.
fn terse(text: &str) -> Value {
    json!({"role": "user", "parts": [{"type": "text", "text": text}]})
}

#[tokio::test]
async fn a_terse_send_is_answered_in_the_status_message_and_keeps_its_context() {
    let enterprise = Enterprise::llm().await;
    let (alice, params) =
        (enterprise.user("alice"), json!({"message": terse("Stock?"), "configuration": {"contextId": "depot-7"}}));
    let task = alice.result("message/send", params.clone()).await;
    assert_eq!((&task["status"]["state"], &task["contextId"]), (&json!("completed"), &json!("depot-7")));
    assert_eq!((status_text(&task), answer(&task).as_str()), ("Hello there.", "Hello there."));
    assert_eq!(task["status"]["message"]["role"], "agent");
    assert_eq!(status_text(&alice.result("tasks/get", json!({"taskId": task["id"]})).await), "Hello there.");

    assert_ne!(alice.result("message/send", params).await["id"], task["id"], "no id means no retry");
    assert_eq!(
        enterprise.rig.model.last_call().dialogue(),
        ["user: Stock?", "assistant: Hello there.", "user: Stock?"]
    );
}

#[tokio::test]
async fn a_task_can_be_started_polled_and_cancelled_by_task_id() {
    let enterprise = Enterprise::busy().await;
    let alice = enterprise.user("alice");
    let params = json!({"message": terse("Count everything"), "configuration": {"returnImmediately": true}});
    let task = alice.result("message/send", params).await;
    let named = json!({"taskId": task["id"]});
    assert_eq!(task["status"]["state"], "working");
    assert_eq!(alice.result("tasks/get", named.clone()).await["status"]["state"], "working");
    assert_eq!(alice.result("tasks/cancel", named).await["status"]["state"], "canceled");
}

#[tokio::test]
async fn both_routes_take_streams_and_plain_calls() {
    let enterprise = Enterprise::llm().await;
    let alice = enterprise.user("alice");
    for path in ["", "/stream"] {
        let caller = Caller { client: alice.client.at(&format!("{}{path}", alice.client.base)) };
        let events = caller.stream("message/stream", json!({"message": terse("Stock?")})).await.rest().await;
        let last = &events.last().unwrap().data["result"];
        assert_eq!((&last["status"]["state"], &last["final"]), (&json!("completed"), &json!(true)));
        assert_eq!(status_text(last), "Hello there.");
        assert_eq!(answer(&caller.get(&events[0].data["result"]).await), "Hello there.");
    }
}

#[tokio::test]
async fn protocol_errors_keep_their_codes_under_http_200() {
    let enterprise = Enterprise::echo().await;
    let alice = enterprise.user("alice");
    let raw = async |body: &'static str| codes(Reply::to(alice.client.request(Method::POST, "").body(body)).await);
    assert_eq!(raw("{").await, (200, -32700));
    assert_eq!(raw(r#"{"id": 1, "method": "tasks/get"}"#).await, (200, -32600));
    assert_eq!(codes(alice.rpc("tasks/paint", json!({})).await), (200, -32601));
    assert_eq!(codes(alice.rpc("message/send", json!({"message": 7})).await), (200, -32602));
    assert_eq!(codes(alice.rpc("tasks/get", json!({"taskId": "unheard-of"})).await), (200, -32001));

    // These share their numbers with refusals, and are told apart by status and reason.
    let finished = json!({"id": alice.send(message("Hi")).await["id"]});
    for (method, code, reason) in
        [("tasks/cancel", -32002, "TASK_NOT_CANCELABLE"), ("tasks/resubscribe", -32004, "UNSUPPORTED_OPERATION")]
    {
        let error = alice.error(method, finished.clone()).await;
        assert_eq!((&error["code"], &error["data"][0]["reason"]), (&json!(code), &json!(reason)));
    }
}

#[tokio::test]
async fn the_channel_is_404_unless_it_and_its_agent_are_open() {
    let enterprise = Enterprise::echo().await;
    let (alice, anonymous) = (enterprise.user("alice"), enterprise.rig.server.anonymous());
    let assert_closed = async || {
        assert_eq!(knock(&alice).await.0, 404);
        assert_eq!(alice.rpc("ListTasks", json!({})).await.status, 404);
        assert_eq!(anonymous.post("/api/a2a/stream", json!({})).await.status, 404);
        for path in ["/.well-known/agent-card.json", "/api/a2a/.well-known/agent-card.json"] {
            assert_eq!(anonymous.get(path).await.status, 404);
        }
    };
    for setting in ["enabled", "allow_jwt"] {
        assert_eq!(knock(&alice).await, SERVED);
        enterprise.rig.configure(json!({setting: false})).await;
        assert_closed().await;
        enterprise.rig.configure(json!({setting: true})).await;
    }
    assert_eq!(knock(&alice).await, SERVED);
    let off = json!({"enabled": false, "config": enterprise.issuer.config(json!({}))});
    enterprise.admin.put(CHANNEL, off).await.expect(200);
    assert_closed().await;
}

#[tokio::test]
async fn finished_tasks_are_kept_for_the_channels_ttl_and_not_the_agents() {
    let enterprise = Enterprise::echo().await;
    let alice = enterprise.user("alice");
    let kept = alice.send(message("Hi")).await;
    let hours = "SELECT round(extract(epoch FROM expires_at - status_at) / 3600)::int AS hours FROM turn";
    assert_eq!(enterprise.rig.server.rows(hours).await, [json!({"hours": 72})]);
    enterprise.save(json!({"task_ttl": "1s"})).await;
    let brief = json!({"id": alice.start(message("Hi")).await["id"]});
    let gone = async || (codes(alice.rpc("GetTask", brief.clone()).await) == (200, -32001)).then_some(());
    eventually("the task ages out", gone).await;
    assert_eq!(answer(&alice.get(&kept).await), "Hi");
}
