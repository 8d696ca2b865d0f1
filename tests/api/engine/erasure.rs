//! Erasing what was said, after a time or for one person. The books stay whole, which every test's audit checks.

use serde_json::{Value, json};

use crate::support::assertions::{assert_has, assert_hidden, assert_state, column, invalid};
use crate::support::caller::{Caller, answer, message, message_in};
use crate::support::channel::Enterprise;
use crate::support::eventually;
use crate::support::model::Script;
use crate::support::oauth::{CLIENT_NAME, OAuthClient};
use crate::support::outbox::{add_push, settled};
use crate::support::receiver::Receiver;
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::shop::Shop;
use crate::support::tenant::{Tenant, text};

const SAID: &str = "Zebulon-lives-at-14-Elm";

/// A task that has the words in its request, title, tool call, approval, rejection, answer and webhook.
async fn say_everywhere(shop: &Shop, caller: &Caller, receiver: &Receiver) -> Value {
    shop.model.next(Script::says(SAID).calls(&[("refund", json!({"address": SAID}))]));
    let task = caller.send(message(SAID)).await;
    add_push(caller, &task, json!({"url": receiver.url})).await;
    shop.decide(&shop.pending().await[0], json!({"approved": false, "reason": SAID})).await.expect(200);
    shop.model.next(Script::says(SAID));
    assert_state(&caller.send(message(SAID)).await, "COMPLETED");
    let events = column(&settled(shop).await, "event");
    assert_eq!([&events[0], events.last().unwrap()], ["task.input-required", "task.completed"]);
    assert_eq!(shop.tenant.owner.items(&format!("/approvals?task_id={}", text(&task["id"]))).await.len(), 1);
    task
}

async fn books(rig: &Rig) -> Value {
    let owner = &rig.tenant.owner;
    json!([owner.items("/usage").await, owner.items("/ledger").await, owner.items("/stats").await])
}

async fn is_erased(rig: &Rig, task: &Value) -> Option<Value> {
    let record = rig.tenant.owner.get(&format!("/tasks/{}", text(&task["id"]))).await.expect(200);
    Some(record).filter(|record| record["erased"] == true)
}

#[tokio::test]
async fn retention_erases_what_was_said_and_keeps_what_happened() {
    let (shop, receiver) = (Shop::gated().await, Receiver::start().await);
    let owner = &shop.tenant.owner;
    let task = say_everywhere(&shop, &shop.caller, &receiver).await;
    let other = Tenant::new(&shop.server).await;
    let others_caller = other.key(&other.echo_agent().await).await.caller;
    let others_task = others_caller.send(message("Kept")).await;
    let before = books(&shop).await;
    assert_eq!(owner.get("").await.expect(200)["content_retention"], Value::Null);
    assert_has(&shop.server.dump().await, SAID);

    invalid(owner.patch("", json!({"content_retention": "soon"})).await, "content_retention");
    let support = shop.tenant.support(&shop.server).await;
    support.patch("", json!({"content_retention": "1s"})).await.expect(403);
    assert_eq!(owner.patch("", json!({"content_retention": "1s"})).await.expect(200)["content_retention"], "1s");
    let record = eventually("it is erased", async || is_erased(&shop, &task).await).await;

    assert_hidden(SAID, &shop.server.dump().await);
    let states = column(record["timeline"].as_array().unwrap(), "state");
    assert_eq!(states, ["working", "input-required", "working", "completed"]);
    assert_eq!((&record["cost_micros"], &record["title"]), (&json!(2 * RUN_FEE), &json!("A2A · Erased")));
    assert!(owner.items("/approvals").await[0]["decided_by"].is_string());
    assert_eq!(books(&shop).await, before);
    assert_eq!(shop.caller.error("GetTask", json!({"id": task["id"]})).await["code"], -32001);
    assert_eq!(shop.caller.result("ListTasks", json!({})).await["totalSize"], 0);
    assert_eq!(answer(&others_caller.get(&others_task).await), "Kept");
}

#[tokio::test]
async fn retention_leaves_newer_and_open_tasks_and_a_retry_is_not_charged_again() {
    let rig = Rig::llm().await;
    let sent = message_in("c", SAID);
    let old = rig.caller.send(sent.clone()).await;
    let (running, call) = rig.start_halfway(message("Slow")).await;
    rig.server.execute("UPDATE turn SET status_at = status_at - interval '2 hours'").await;
    rig.caller.send(message_in("c", "Newer")).await;
    rig.tenant.owner.patch("", json!({"content_retention": "1h"})).await.expect(200);
    eventually("it is erased", async || is_erased(&rig, &old).await).await;

    assert_eq!(rig.caller.error("SendMessage", json!({"message": sent})).await["code"], -32001);
    rig.caller.send(message_in("c", "Last")).await;
    assert_eq!(rig.model.last_call().dialogue(), ["user: Newer", "assistant: Hello there.", "user: Last"]);
    call.release();
    assert_state(&rig.caller.at_rest(&running).await, "COMPLETED");
    assert_eq!(rig.tenant.charges().await.len(), 4);
    let lifted = rig.tenant.owner.patch("", json!({"content_retention": null})).await.expect(200);
    assert_eq!(lifted["content_retention"], Value::Null);
}

#[tokio::test]
async fn erasing_a_key_takes_its_name_and_content_and_nobody_elses() {
    let (shop, receiver) = (Shop::gated().await, Receiver::start().await);
    let owner = &shop.tenant.owner;
    let person = shop.tenant.key(&shop.slug).await;
    owner.patch(&format!("/keys/{}", person.id), json!({"name": "Zebulon Pike"})).await.expect(200);
    say_everywhere(&shop, &person.caller, &receiver).await;
    shop.model.next(Script::opens().calls(&[("refund", json!({"address": SAID}))]));
    let paused = person.caller.send(message(&format!("Again: {SAID}"))).await;
    let kept = shop.caller.send(message("Kept")).await;
    let before = owner.items("/ledger").await;

    let path = format!("/callers/{}/erase", person.id);
    Tenant::new(&shop.server).await.owner.post(&path, json!({})).await.expect(404);
    owner.post(&path, json!({})).await.expect(204);
    assert_hidden("Zebulon", &shop.server.dump().await);
    assert_eq!(is_erased(&shop, &paused).await.unwrap()["state"], "canceled");
    assert_eq!(owner.items("/ledger").await, before);
    assert_eq!(owner.items(&format!("/usage?group_by=caller&caller={}", person.id)).await[0]["caller_name"], "Erased");
    assert_eq!(answer(&shop.caller.get(&kept).await), "Hello there.");

    owner.post(&path, json!({})).await.expect(204);
    assert_state(&person.caller.send(message("Later")).await, "COMPLETED");
}

#[tokio::test]
async fn erasing_a_tokens_user_takes_their_subject_and_identity() {
    let enterprise = Enterprise::echo().await;
    let owner = &enterprise.rig.tenant.owner;
    enterprise.user("zebulon@example.com").send(message(SAID)).await;
    let task = owner.items("/tasks").await.remove(0);
    owner.post("/identities", json!({"issuer": task["issuer"], "subject": task["user"]})).await.expect(201);

    // Through the organization's own channel they have another id.
    enterprise.save_own(json!({})).await;
    enterprise.at_endpoint(&enterprise.issuer.direct("zebulon@example.com")).send(message(SAID)).await;
    assert_eq!(owner.items("/usage?group_by=caller").await.len(), 2);

    owner.post(&format!("/callers/{}/erase", text(&task["caller"])), json!({})).await.expect(204);
    assert_hidden("zebulon", &enterprise.rig.server.dump().await.to_lowercase());
    assert_eq!(owner.items("/usage").await[0]["cost_micros"], 2 * RUN_FEE);

    enterprise.user("zebulon@example.com").send(message("Back")).await;
    assert_eq!(owner.items("/tasks").await[0]["user"], "zebulon@example.com");
}

#[tokio::test]
async fn erasing_a_member_takes_what_they_said_through_each_oauth_client() {
    let rig = Rig::echo().await;
    let (owner, member) = (&rig.tenant.owner, rig.tenant.member(&rig.server, "member").await);
    for _ in 0..2 {
        let tokens = OAuthClient::bind(&rig.tenant, &rig.key_id).await.authorize(&member).await;
        Caller { client: rig.caller.client.bearing(&text(&tokens["access_token"])) }.send(message(SAID)).await;
    }
    let name = format!("{CLIENT_NAME} for member-");
    assert_has(&rig.server.dump().await, &name);

    let consent = owner.items("/oauth-consents").await.remove(0);
    owner.post(&format!("/callers/{}/erase", text(&consent["caller"])), json!({})).await.expect(204);

    let dump = rig.server.dump().await;
    assert_hidden(SAID, &dump);
    assert_hidden(&name, &dump);
    assert!(rig.server.rows("SELECT id FROM caller WHERE subject LIKE 'member-%'").await.is_empty());
    assert!(owner.items("/oauth-consents").await.is_empty());
}

#[tokio::test]
async fn erasing_a_caller_ends_its_open_stream() {
    let rig = Rig::llm().await;
    let (events, task, _call) = rig.stream_halfway().await;
    rig.tenant.owner.post(&format!("/callers/{}/erase", rig.key_id), json!({})).await.expect(204);

    let last = events.rest().await.pop().unwrap().data;
    // It may hear of the cancel just before the erasure.
    assert!(last["error"]["code"] == -32001 || last.to_string().contains("TASK_STATE_CANCELED"), "{last}");
    assert_eq!(is_erased(&rig, &task).await.unwrap()["state"], "canceled");
}

#[tokio::test]
async fn an_erasure_that_was_cut_short_is_finished_in_the_background() {
    let rig = Rig::echo().await;
    let task = rig.caller.send(message(SAID)).await;
    rig.server.execute("UPDATE caller SET erase_until = now()").await;
    eventually("it is erased", async || is_erased(&rig, &task).await).await;
    assert_hidden(SAID, &rig.server.dump().await);
}
