//! How a pause ends without an answer, and what it leaves free meanwhile.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{message, message_in, refusal, state, status_text};
use crate::support::eventually;
use crate::support::mcp::CALL;
use crate::support::model::Script;
use crate::support::rig::Rig;
use crate::support::shop::{REQUEST, Shop, asking, calling, message_on};

#[tokio::test]
async fn an_undecided_request_expires_with_its_pause() {
    let shop = Shop::gated().await;
    shop.configure(json!({"pause_timeout": "1s"})).await;
    let task = shop.run(calling("refund")).await;
    let failed = async || Some(shop.caller.get(&task).await).filter(|task| state(task) == "FAILED");
    assert_has(status_text(&eventually("the pause expires", failed).await), "PAUSE_EXPIRED");
    let request = shop.tenant.owner.items("/approvals").await.remove(0);
    assert_eq!(request["status"], "expired");
    shop.decide(&request, json!({"approved": true})).await.expect(409);
    assert_ne!(shop.caller.send(message(REQUEST)).await["id"], task["id"]);
    assert_eq!(shop.mcp.count(CALL), 0);
}

#[tokio::test]
async fn a_cancel_withdraws_the_request_and_voids_an_approval_that_is_unused() {
    let shop = Shop::gated().await;
    let (task, request) = shop.pause().await;
    assert_state(&shop.caller.cancel(&task).await, "CANCELED");
    assert_eq!(shop.status_of(&request).await, "withdrawn");
    shop.decide(&request, json!({"approved": true})).await.expect(409);

    let (task, request) = shop.pause().await;
    shop.approve(&request).await;
    shop.caller.cancel(&task).await;
    assert_eq!(shop.caller.error("SendMessage", json!({"message": message_on(&task, REQUEST)})).await["code"], -32004);
    assert_ne!(shop.pause().await.0["id"], task["id"]);
    assert_eq!(shop.mcp.count(CALL), 0);
}

#[tokio::test]
async fn revoking_a_key_or_its_grant_withdraws_its_requests_and_no_others() {
    let shop = Shop::gated().await;
    let (_, kept) = shop.pause().await;
    for route in ["/keys".to_owned(), format!("/agents/{}/grants", shop.slug)] {
        let key = shop.tenant.key(&shop.slug).await;
        let (_, request) = shop.pause_with(&key.caller, message(REQUEST)).await;
        shop.tenant.owner.delete(&format!("{route}/{}", key.id)).await.expect(204);
        assert_eq!(shop.status_of(&request).await, "withdrawn");
    }
    assert_eq!(shop.pending().await, [kept]);
}

#[tokio::test]
async fn a_paused_task_is_not_in_flight_and_does_not_block_its_context() {
    let shop = Shop::gated().await;
    shop.configure(json!({"max_tasks": 1})).await;
    let (task, request) = shop.pause_with(&shop.caller, message_in("c", REQUEST)).await;
    shop.approve(&request).await;
    let (other, call) = shop.start_halfway(message_in("c", "Meanwhile")).await;
    refusal(shop.caller.try_send(message_in("c", REQUEST)).await, 429);

    // Resumed, it takes its place in the context's line.
    shop.configure(json!({"max_tasks": 2})).await;
    assert_eq!(shop.caller.start(message_in("c", REQUEST)).await["id"], task["id"]);
    assert_eq!(shop.mcp.count(CALL), 0);
    call.release();
    assert_state(&shop.caller.at_rest(&other).await, "COMPLETED");
    assert_state(&shop.caller.at_rest(&task).await, "COMPLETED");
    assert_eq!(shop.mcp.count(CALL), 1);
}

#[tokio::test]
async fn a_caller_can_have_a_hundred_paused_tasks_and_can_still_answer_them() {
    let rig = Rig::llm().await;
    rig.configure(json!({"max_tasks": 0})).await;
    rig.model.always(asking());
    let tasks = join_all((0..100).map(|_| rig.caller.send(message("Hi")))).await;
    let refused = rig.caller.try_send(message("Hi")).await;
    assert_has(&refused.body.to_string(), "100");
    refusal(refused, 429);
    assert_state(&rig.tenant.key(&rig.slug).await.caller.send(message("Hi")).await, "INPUT_REQUIRED");

    rig.model.next(Script::says("Thanks."));
    assert_state(&rig.caller.send(message_on(&tasks[0], "EU")).await, "COMPLETED");
    assert_state(&rig.caller.send(message("Hi")).await, "INPUT_REQUIRED");
}
