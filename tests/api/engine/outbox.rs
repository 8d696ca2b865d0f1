//! The outbox: at least once, in order, with back-off, and through crashes.

use std::collections::BTreeMap;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::caller::{answer, message, message_in, state};
use crate::support::channel::Enterprise;
use crate::support::eventually;
use crate::support::model::Script;
use crate::support::outbox::{add_push, attempted, deliveries, hurry, settled, start_with_push};
use crate::support::receiver::Receiver;
use crate::support::rig::Rig;
use crate::support::tenant::{Tenant, text};

#[tokio::test]
async fn text_chunks_are_not_posted_one_by_one() {
    let (rig, receiver) = (Rig::llm().await, Receiver::start().await);
    rig.model.next(Script::says("One").waits().then(" two").waits().then(" three"));
    let task = start_with_push(&rig.caller, json!({"url": receiver.url})).await;
    for so_far in ["One", "One two"] {
        eventually("a chunk is stored", async || (answer(&rig.caller.get(&task).await) == so_far).then_some(())).await;
        rig.model.last_call().release();
    }
    rig.caller.at_rest(&task).await;
    assert_eq!((settled(&rig).await.len(), receiver.count()), (1, 1));
    assert_eq!(answer(&receiver.request(0).await.json()["task"]), "One two three");
}

#[tokio::test]
async fn failures_and_cancels_are_posted() {
    let (rig, receiver) = (Enterprise::busy().await.rig, Receiver::start().await);
    rig.model.next(Script::refuses(400, "{}"));
    start_with_push(&rig.caller, json!({"url": receiver.url})).await;
    assert_eq!(state(&receiver.request(0).await.json()["task"]), "FAILED");
    rig.caller.cancel(&start_with_push(&rig.caller, json!({"url": receiver.url})).await).await;
    assert_eq!(state(&receiver.request(1).await.json()["task"]), "CANCELED");
}

#[tokio::test]
async fn a_later_state_waits_for_the_earlier_one_and_each_keeps_its_id() {
    let (rig, receiver) = (Rig::llm().await, Receiver::answering(503).await);
    // A task that queues for its context changes state twice.
    let (_, ahead) = rig.start_halfway(message_in("line", "First")).await;
    let task = rig.caller.start(message_in("line", "Second")).await;
    add_push(&rig.caller, &task, json!({"url": receiver.url})).await;
    ahead.release();
    rig.caller.at_rest(&task).await;
    let retried = async || {
        hurry(&rig.server).await;
        (receiver.count() >= 3).then_some(())
    };
    eventually("the first is retried", retried).await;
    receiver.answer(200, "");
    let drained = async || {
        hurry(&rig.server).await;
        Some(deliveries(&rig).await).filter(|all| all.iter().all(|delivery| delivery["status"] == "delivered"))
    };
    let all = eventually("both are delivered", drained).await;

    let mut posts: Vec<_> = receiver.requests().iter().map(|post| (json!(post.id()), post.json())).collect();
    posts.dedup();
    let posts: Vec<_> = posts.iter().map(|(id, body)| (id, state(&body["task"]))).collect();
    assert_eq!(posts, [(&all[0]["id"], "WORKING"), (&all[1]["id"], "COMPLETED")]);
    assert_eq!(all[1]["attempts"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn retries_back_off_from_five_seconds_and_end_after_about_a_day() {
    const RESTING: &str = "
        SELECT status, failures, extract(epoch FROM due_at - a.created_at)::float AS wait
        FROM webhook_delivery d JOIN webhook_attempt a ON (a.delivery_id, a.epoch) = (d.id, d.epoch)";
    let (rig, receiver) = (Rig::echo().await, Receiver::answering(500).await);
    start_with_push(&rig.caller, json!({"url": receiver.url})).await;
    let mut waits = BTreeMap::new();
    loop {
        let row = eventually("an attempt fails", async || rig.server.rows(RESTING).await.pop()).await;
        if row["status"] == "failed" {
            break;
        }
        let failures = row["failures"].as_i64().unwrap();
        assert!(failures < 20, "it never gives up");
        waits.entry(failures).or_insert(row["wait"].as_f64().unwrap());
        let end_wait =
            format!("UPDATE webhook_delivery SET due_at = now() WHERE epoch = {failures} AND status = 'pending'");
        rig.server.execute(&end_wait).await;
    }
    // On a busy machine the first wait can pass unseen.
    assert!(waits.get(&1).is_none_or(|wait| (5.0..6.0).contains(wait)), "{waits:?}");
    assert!(waits.values().is_sorted_by(|earlier, later| **earlier < **later * 1.2), "{waits:?}");
    assert!((20.0..30.0).contains(&(waits.values().sum::<f64>() / 3600.0)), "{waits:?}");
    let delivery = &deliveries(&rig).await[0];
    assert_eq!(delivery["attempts"].as_array().unwrap().len(), receiver.count());
    assert_eq!(delivery["next_attempt_at"], Value::Null);
}

/// Seventy deliveries to a receiver that never answers fall due just before one to a healthy receiver.
async fn assert_a_dead_receiver_delays_nobody(dead_url: impl Fn(&str, usize) -> String) {
    let (rig, dead, healthy) = (Rig::echo().await, Receiver::answering(410).await, Receiver::answering(410).await);
    // 410 parks each delivery, so that one statement can make them all due.
    for round in 0..7 {
        let task = rig.caller.send(message("Hi")).await;
        for id in round * 10..round * 10 + 10 {
            add_push(&rig.caller, &task, json!({"id": id.to_string(), "url": dead_url(&dead.url, id)})).await;
        }
    }
    add_push(&rig.caller, &rig.caller.send(message("Hi")).await, json!({"url": healthy.url})).await;
    assert_eq!(settled(&rig).await.len(), 71);
    dead.hold();
    healthy.answer(200, "");
    rig.server.execute("UPDATE webhook_delivery SET status = 'pending', due_at = created_at").await;

    healthy.request(1).await;
    dead.request(70).await;
    let timed_out = rig.server.rows("SELECT epoch FROM webhook_attempt WHERE error IS NOT NULL").await;
    assert_eq!(timed_out.len(), 0, "the healthy receiver waited for the dead one to time out");
}

#[tokio::test]
async fn a_dead_receiver_delays_nobody_else() {
    assert_a_dead_receiver_delays_nobody(|url, _| url.to_owned()).await;
}

#[tokio::test]
async fn a_dead_receiver_with_a_url_for_each_task_delays_nobody_else() {
    assert_a_dead_receiver_delays_nobody(|url, id| format!("{url}/{id}")).await;
}

#[tokio::test]
async fn a_delivery_that_failed_or_was_in_flight_arrives_after_kill_9() {
    let (mut rig, failing, silent) = (Rig::echo().await, Receiver::answering(503).await, Receiver::start().await);
    silent.hold();
    start_with_push(&rig.caller, json!({"url": failing.url, "token": "still-here"})).await;
    attempted(&rig).await;
    start_with_push(&rig.caller, json!({"url": silent.url, "token": "still-here"})).await;
    silent.request(0).await;

    rig.server.stop(Signal::SIGKILL).await;
    failing.answer(200, "");
    silent.release();
    rig.server.execute("UPDATE webhook_delivery SET due_at = now()").await;
    rig.server.restart().await;
    assert!(settled(&rig).await.iter().all(|delivery| delivery["status"] == "delivered"));
    for receiver in [failing, silent] {
        let (first, last) = (receiver.request(0).await, receiver.requests().split_off(1).pop().unwrap());
        assert_eq!((last.id(), &last.body), (first.id(), &first.body));
        assert_eq!(last.header("authorization"), "Bearer still-here");
    }
}

#[tokio::test]
async fn a_task_that_is_resumed_after_a_crash_keeps_its_webhook() {
    let (mut rig, receiver) = (Rig::llm().await, Receiver::start().await);
    let (task, _) = rig.start_halfway(message("Hi")).await;
    add_push(&rig.caller, &task, json!({"url": receiver.url})).await;
    rig.server.crash_and_restart().await;
    let finished = rig.caller.at_rest(&task).await;
    settled(&rig).await;
    assert_eq!(receiver.requests().pop().unwrap().json()["task"], finished);
}

#[tokio::test]
async fn retries_outlast_the_task() {
    let (rig, receiver) = (Rig::echo().await, Receiver::answering(503).await);
    rig.configure(json!({"task_ttl": "1s"})).await;
    let task = start_with_push(&rig.caller, json!({"url": receiver.url})).await;
    attempted(&rig).await;
    eventually("the task ages out", async || rig.server.rows("SELECT FROM task WHERE NOT fetchable").await.pop()).await;
    receiver.answer(200, "");
    let delivered = async || {
        hurry(&rig.server).await;
        (deliveries(&rig).await[0]["status"] == "delivered").then_some(())
    };
    eventually("it is delivered", delivered).await;
    let posted = receiver.requests().pop().unwrap().json();
    assert_eq!((&posted["task"]["id"], answer(&posted["task"]).as_str()), (&task["id"], "Hi"));
}

#[tokio::test]
async fn two_replicas_send_each_delivery_once() {
    let (rig, receiver) = (Rig::echo().await, Receiver::start().await);
    let replica = rig.server.replica().await;
    let callers = [rig.caller.clone(), rig.caller.via(&replica.url)];
    for caller in callers.iter().cycle().take(12) {
        caller.at_rest(&start_with_push(caller, json!({"url": receiver.url})).await).await;
    }
    assert_eq!((settled(&rig).await.len(), receiver.count()), (12, 12));
}

#[tokio::test]
async fn an_admin_lists_attempts_and_redelivers_with_the_same_id() {
    let (rig, receiver) = (Rig::echo().await, Receiver::answering(410).await);
    let owner = &rig.tenant.owner;
    let task = start_with_push(&rig.caller, json!({"url": format!("{}?key=in-the-query", receiver.url)})).await;
    let failed = settled(&rig).await.remove(0);
    assert_eq!((&failed["status"], &failed["task_id"]), (&json!("failed"), &task["id"]));
    assert!(!failed.to_string().contains("in-the-query"));
    for (filter, count) in [("status=failed", 1), ("status=pending", 0), (&format!("task_id={}", text(&task["id"])), 1)]
    {
        assert_eq!(owner.items(&format!("/webhook-deliveries?{filter}")).await.len(), count, "{filter}");
    }

    let path = format!("/webhook-deliveries/{}", text(&failed["id"]));
    let other = Tenant::new(&rig.server).await.owner;
    assert!(other.items("/webhook-deliveries").await.is_empty());
    other.get(&path).await.expect(404);
    other.post(&format!("{path}/redeliver"), json!({})).await.expect(404);

    receiver.answer(204, "");
    owner.post(&format!("{path}/redeliver"), json!({})).await.expect(200);
    assert_eq!(failed["id"], receiver.request(1).await.id());
    settled(&rig).await;
    let delivery = owner.get(&path).await.expect(200);
    let statuses: Vec<_> = delivery["attempts"].as_array().unwrap().iter().map(|one| &one["http_status"]).collect();
    assert_eq!((&delivery["status"], json!(statuses)), (&json!("delivered"), json!([410, 204])));
    assert!(owner.items("/audit").await.iter().any(|entry| entry["action"] == "webhook.redelivered"));
}

#[tokio::test]
async fn a_payload_that_cannot_be_written_fails_its_own_attempts_and_blocks_no_other() {
    let (mut rig, receiver) = (Rig::echo().await, Receiver::start().await);
    let damaged = rig.caller.send(message("Hi")).await;
    rig.server.execute("UPDATE turn SET artifacts = 'not JSON'").await;
    for id in 0..6 {
        add_push(&rig.caller, &damaged, json!({"id": id.to_string(), "url": receiver.url})).await;
    }
    let task = start_with_push(&rig.caller, json!({"url": receiver.url})).await;
    assert_eq!(receiver.request(0).await.json()["task"]["id"], task["id"]);
    assert!(text(&attempted(&rig).await["attempts"][0]["error"]).starts_with("it could not be prepared"));

    let all_tried = async || rig.server.rows("SELECT FROM webhook_attempt").await.get(6).cloned();
    eventually("each has been tried", all_tried).await;
    rig.server.execute("UPDATE webhook_delivery SET failures = 9, due_at = now()").await;
    assert_eq!(settled(&rig).await.iter().filter(|delivery| delivery["status"] == "failed").count(), 6);
    rig.server.stop(Signal::SIGKILL).await;
    rig.server.clear_log();
}

#[tokio::test]
async fn large_payloads_for_a_slow_receiver_wait_unread_and_delay_no_other_organization() {
    let (rig, slow, healthy) = (Rig::echo().await, Receiver::start().await, Receiver::start().await);
    let other = Tenant::new(&rig.server).await;
    let neighbour = other.key(&other.echo_agent().await).await.caller;
    slow.hold();
    // The request and its echo make 3 MB, so two fill what one URL may have in flight.
    let task = rig.caller.send(message(&"x".repeat(1_500_000))).await;
    for id in 0..6 {
        add_push(&rig.caller, &task, json!({"id": id.to_string(), "url": slow.url})).await;
    }
    slow.request(1).await;
    start_with_push(&neighbour, json!({"url": healthy.url})).await;
    healthy.request(0).await;
    assert_eq!(deliveries(&rig).await.len(), 6);
    assert_eq!(rig.server.rows("SELECT FROM webhook_delivery WHERE epoch = 0").await.len(), 4);

    slow.release();
    assert!(settled(&rig).await.iter().all(|delivery| delivery["status"] == "delivered"));
}
