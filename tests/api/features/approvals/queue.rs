//! The owner's queue.

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{message, status_text};
use crate::support::mcp::CALL;
use crate::support::model::{APIS, Script};
use crate::support::receiver::Receiver;
use crate::support::shop::{REQUEST, Shop, asking, calling, effect, gate};
use crate::support::tenant::{Tenant, text};

#[tokio::test]
async fn a_gated_call_does_nothing_until_approved_and_then_runs_with_exactly_its_arguments() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        shop.guard(json!([gate("refund", "owner")])).await;
        let arguments =
            json!({"order": 9_007_199_254_740_993_u64, "sum": 0.1, "note": "é\0\"\n", "lines": [{"a": null}]});
        let task = shop.run(Script::opens().calls(&[("refund", arguments.clone())])).await;
        assert_state(&task, "INPUT_REQUIRED");
        assert_has(status_text(&task), "approval");
        let request = shop.pending().await.remove(0);
        let shown = json!(["tool", "arguments", "source", "caller", "agent", "task_id"].map(|field| &request[field]));
        assert_eq!(shown, json!(["refund", arguments, "a2a", shop.key_id, shop.slug, task["id"]]));

        shop.approve(&request).await;
        assert_state(&shop.caller.get(&task).await, "INPUT_REQUIRED");
        assert_eq!(shop.mcp.count(CALL), 0);
        assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
        assert_eq!(shop.mcp.effects(), [json!(["refund", arguments])]);
        assert_eq!((shop.model.calls().len(), shop.results()), (2, vec!["refund done".to_owned()]));
    }
}

#[tokio::test]
async fn a_rejection_and_its_reason_go_to_the_model() {
    let shop = Shop::gated().await;
    let (_, request) = shop.pause().await;
    for reason in ["x".repeat(2001), "a\0b".into()] {
        shop.decide(&request, json!({"approved": false, "reason": reason})).await.expect(400);
    }
    shop.decide(&request, json!({"approved": false, "reason": "Too late"})).await.expect(200);
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_has(&shop.results()[0], "Error: The agent's owner rejected");
    assert_has(&shop.results()[0], "Too late");
    assert_eq!(shop.mcp.count(CALL), 0);
}

#[tokio::test]
async fn of_decisions_made_at_once_one_stands_and_is_audited() {
    let shop = Shop::gated().await;
    let (_, request) = shop.pause().await;
    let replies = join_all((0..8).map(|index| shop.decide(&request, json!({"approved": index % 2 == 0})))).await;
    let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
    assert_eq!(lost.iter().map(|reply| reply.status).collect::<Vec<_>>(), [409; 7]);
    let status = shop.status_of(&request).await;
    assert_eq!(won[0].body["status"], status);

    let mut entries = shop.tenant.owner.items("/audit").await;
    entries.retain(|entry| text(&entry["action"]).starts_with("approval."));
    assert_eq!(entries.iter().map(|entry| text(&entry["action"])).collect::<Vec<_>>(), [format!("approval.{status}")]);
    assert_has(&entries[0].to_string(), &text(&request["id"]));
    assert_has(&entries[0].to_string(), &text(&won[0].body["decided_by"]));
}

#[tokio::test]
async fn only_the_organizations_owner_or_admin_decides() {
    let shop = Shop::gated().await;
    let path = format!("/approvals/{}/decision", text(&shop.pause().await.1["id"]));
    let stranger = Tenant::new(&shop.server).await.owner;
    assert!(stranger.items("/approvals").await.is_empty());
    for (client, status) in [
        (stranger, 404),
        (shop.tenant.owner.bearing(&shop.secret), 401),
        (shop.tenant.member(&shop.server, "member").await, 403),
        (shop.tenant.member(&shop.server, "admin").await, 200),
    ] {
        client.post(&path, json!({"approved": true})).await.expect(status);
    }
}

#[tokio::test]
async fn an_approval_covers_one_call() {
    let shop = Shop::gated().await;
    let (task, first) = shop.pause().await;
    shop.approve(&first).await;
    let (again, second) = shop.pause().await;
    assert_eq!((&again["id"], shop.mcp.count(CALL)), (&task["id"], 1));
    assert_ne!(second["id"], first["id"]);
    assert_state(&shop.caller.send(message(REQUEST)).await, "INPUT_REQUIRED");
    assert_eq!(shop.mcp.count(CALL), 1);
}

#[tokio::test]
async fn each_gated_call_of_a_step_has_its_own_decision_and_the_free_ones_run_once() {
    let shop = Shop::gated().await;
    shop.run(calling("refund").calls(&[("refund", json!({"order": 8})), ("lookup", json!({"order": 7}))])).await;
    let pending = shop.pending().await;
    let request = |order| pending.iter().find(|request| request["arguments"]["order"] == json!(order)).unwrap();
    shop.approve(request(7)).await;
    assert_state(&shop.caller.send(message(REQUEST)).await, "INPUT_REQUIRED");
    assert_eq!(shop.mcp.effects(), [effect("lookup")]);

    shop.decide(request(8), json!({"approved": false})).await.expect(200);
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_eq!(shop.mcp.effects(), [effect("lookup"), effect("refund")]);
    assert_has(&shop.results()[1], "rejected");
}

#[tokio::test]
async fn a_webhook_tells_the_caller_that_the_decision_is_in() {
    let (shop, receiver) = (Shop::gated().await, Receiver::start().await);
    let (task, request) = shop.pause().await;
    shop.caller.result("CreateTaskPushNotificationConfig", json!({"taskId": task["id"], "url": receiver.url})).await;
    assert_has(&receiver.request(0).await.body, "\"portico/approval\":\"pending\"");
    shop.approve(&request).await;
    let news = receiver.request(1).await.body;
    assert_has(&news, "\"portico/approval\":\"decided\"");
    assert_has(&news, "TASK_STATE_INPUT_REQUIRED");
    assert_has(&news, &text(&task["id"]));
}

#[tokio::test]
async fn the_organizations_webhook_hears_of_each_new_request_once() {
    let (mut shop, receiver) = (Shop::gated().await, Receiver::start().await);
    let owner = shop.tenant.owner.clone();
    owner.get("/approval-webhook").await.expect(404);
    let set = owner.put("/approval-webhook", json!({"url": receiver.url, "token": "hook-token"})).await.expect(200);
    assert!(!set.to_string().contains("hook-token"));
    let (_, request) = shop.pause().await;
    let delivery = receiver.request(0).await;
    let event = delivery.json();
    assert_eq!(json!([event["type"], event["data"]["id"]]), json!(["approval.requested", request["id"]]));
    assert_eq!(delivery.header("authorization"), "Bearer hook-token");
    assert!(delivery.header("webhook-signature").starts_with("v1,") && !delivery.body.contains("order"));

    shop.caller.send(message(REQUEST)).await;
    let (_, second) = shop.pause_with(&shop.caller, message("Another")).await;
    assert_eq!(receiver.request(1).await.json()["data"]["id"], second["id"]);
    owner.delete("/approval-webhook").await.expect(204);
    shop.pause_with(&shop.caller, message("A third")).await;
    shop.rig.server.stop(Signal::SIGTERM).await;
    assert_eq!((receiver.count(), shop.server.rows("SELECT FROM webhook_delivery").await.len()), (2, 0));
}

#[tokio::test]
async fn a_chat_waits_for_approval_and_for_answers_as_any_caller_does() {
    let shop = Shop::gated().await;
    let chat = async |text: &str, conversation_id: &Value| {
        let body = json!({"text": text, "conversation_id": conversation_id});
        shop.tenant.owner.post(&format!("/agents/{}/chat", shop.slug), body).await.expect(200)
    };
    shop.model.next(calling("refund"));
    let paused = chat(REQUEST, &Value::Null).await;
    let (conversation, request) = (&paused["conversation_id"], shop.pending().await.remove(0));
    assert_eq!(json!([paused["state"], request["source"]]), json!(["input-required", "chat"]));
    assert_eq!(chat(REQUEST, conversation).await["task_id"], paused["task_id"]);

    shop.approve(&request).await;
    shop.model.next(asking());
    assert_has(&text(&chat(REQUEST, conversation).await["message"]), "Which region?");
    let done = chat("EU", conversation).await;
    assert_eq!(json!([done["state"], done["task_id"]]), json!(["completed", paused["task_id"]]));
    assert_eq!(shop.results(), ["refund done", "EU"]);
    assert_eq!(shop.mcp.count(CALL), 1);
}
