//! Sending the same request again, before and after the decision.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::assertions::assert_state;
use crate::support::caller::{Caller, last_state, message, message_in, streamed_answer};
use crate::support::mcp::CALL;
use crate::support::rig::RUN_FEE;
use crate::support::shop::{REQUEST, Shop, TOOL_FEE, asking, calling, message_on};
use crate::support::tenant::text;
use crate::support::unique;

const SHAPES: usize = 5;

fn resend(shape: usize, first: &Value, task: &Value) -> Value {
    match shape % SHAPES {
        0 => first.clone(),
        1 => first["contextId"].as_str().map_or_else(|| message(REQUEST), |context| message_in(context, REQUEST)),
        2 => message_in(task["contextId"].as_str().unwrap(), REQUEST),
        3 => message_on(task, REQUEST),
        _ => message_on(task, "Any news?"),
    }
}

async fn carries_on_only_after_the_decision(shop: &Shop, first: (&Caller, Value), caller: &Caller, shape: usize) {
    let effects = shop.mcp.count(CALL);
    let (task, request) = shop.pause_with(first.0, first.1.clone()).await;
    let early = caller.send(resend(shape, &first.1, &task)).await;
    assert_eq!((&early["id"], &early["status"]), (&task["id"], &task["status"]), "shape {shape}");
    assert_eq!((shop.pending().await.len(), shop.mcp.count(CALL)), (1, effects));

    shop.approve(&request).await;
    let done = caller.send(resend(shape, &first.1, &task)).await;
    assert_state(&done, "COMPLETED");
    assert_eq!((&done["id"], shop.mcp.count(CALL)), (&task["id"], effects + 1), "shape {shape}");
}

#[tokio::test]
async fn every_shape_of_resend_means_the_same_task_and_waiting_is_free() {
    let shop = Shop::gated().await;
    for shape in 0..SHAPES {
        for first in [message(REQUEST), message_in(&unique(), REQUEST)] {
            carries_on_only_after_the_decision(&shop, (&shop.caller, first), &shop.caller, shape).await;
        }
    }
    assert_eq!(shop.tenant.charges().await, [RUN_FEE, RUN_FEE + TOOL_FEE].repeat(2 * SHAPES));
}

#[tokio::test]
async fn a_message_that_is_no_resend_starts_its_own_task_and_fires_no_approved_call() {
    let shop = Shop::gated().await;
    let made_up = shop.caller.send(message("Hello")).await;
    let openings =
        [message(REQUEST), message_in("theirs", "Refund it"), message_in(&text(&made_up["contextId"]), "Undo")];
    for opening in openings {
        shop.model.next(asking());
        let asked = shop.caller.send(opening.clone()).await;
        let (waiting, request) = shop.pause_with(&shop.caller, message_on(&asked, "yes")).await;
        shop.approve(&request).await;

        let mut strays = vec![message("yes"), message_in(&text(&waiting["contextId"]), "yes")];
        if opening["contextId"].is_string() {
            strays.push(message(&text(&opening["parts"][0]["text"])));
        }
        for stray in strays {
            assert_ne!(shop.caller.send(stray.clone()).await["id"], waiting["id"], "{stray}");
        }
    }
    assert_eq!(shop.mcp.count(CALL), 0);
}

#[tokio::test]
async fn a_chat_carries_on_by_repeating_its_latest_message() {
    let shop = Shop::gated().await;
    let path = format!("/agents/{}/chat", shop.slug);
    shop.model.next(asking());
    let asked = shop.tenant.owner.post(&path, json!({"text": REQUEST})).await.expect(200);
    let said = json!({"text": "EU", "conversation_id": asked["conversation_id"]});
    shop.model.next(calling("refund"));
    shop.tenant.owner.post(&path, said.clone()).await.expect(200);
    shop.approve(&shop.pending().await[0]).await;

    let done = shop.tenant.owner.post(&path, said).await.expect(200);

    assert_eq!((&done["task_id"], &done["state"]), (&asked["task_id"], &json!("completed")));
    assert_eq!(shop.mcp.count(CALL), 1);
}

#[tokio::test]
async fn a_resend_may_keep_change_or_drop_its_request_id() {
    let shop = Shop::gated().await;
    let with_new_id = || shop.caller.with_header("x-request-id", &unique());
    // The last shape has other parts, so it cannot keep the id.
    for shape in 0..SHAPES - 1 {
        let same = with_new_id();
        for (first, again) in
            [(same.clone(), same), (with_new_id(), with_new_id()), (with_new_id(), shop.caller.clone())]
        {
            carries_on_only_after_the_decision(&shop, (&first, message(REQUEST)), &again, shape).await;
        }
    }
}

#[tokio::test]
async fn a_resend_whose_reply_was_lost_can_be_retried_after_the_task_has_finished() {
    let shop = Shop::gated().await;
    let caller = shop.caller.with_header("x-request-id", "refund-7");
    let (task, request) = shop.pause_with(&caller, message(REQUEST)).await;
    shop.approve(&request).await;
    let again = message_in(task["contextId"].as_str().unwrap(), REQUEST);
    let done = caller.send(again.clone()).await;
    for (caller, retry) in [(&caller, again.clone()), (&shop.caller, again), (&caller, message(REQUEST))] {
        assert_eq!(caller.send(retry).await, done);
    }
    assert_eq!((shop.mcp.count(CALL), shop.model.calls().len()), (1, 2));
}

#[tokio::test]
async fn other_parts_another_context_or_another_caller_do_not_use_the_approval() {
    let shop = Shop::gated().await;
    let (task, request) = shop.pause().await;
    shop.approve(&request).await;
    let other = shop.tenant.key(&shop.slug).await.caller;
    assert_eq!(other.error("SendMessage", json!({"message": message_on(&task, REQUEST)})).await["code"], -32001);
    shop.model.always(calling("refund"));
    for (caller, message) in [
        (&other, message(REQUEST)),
        (&shop.caller, message("Refund order 8")),
        (&shop.caller, message_in("else", REQUEST)),
    ] {
        assert_ne!(caller.send(message).await["id"], task["id"]);
    }
    assert_eq!((shop.pending().await.len(), shop.mcp.count(CALL)), (3, 0));
}

#[tokio::test]
async fn a_resend_may_be_a_stream_or_in_the_other_version() {
    let shop = Shop::gated().await;
    let (task, request) = shop.pause().await;
    let stream =
        async || shop.caller.stream("SendStreamingMessage", json!({"message": message(REQUEST)})).await.rest().await;
    assert_eq!(last_state(&stream().await), "INPUT_REQUIRED");
    let old = json!({"messageId": unique(), "role": "user", "parts": [{"kind": "text", "text": REQUEST}]});
    assert_eq!(shop.caller.result("message/send", json!({"message": old})).await["id"], task["id"]);

    shop.approve(&request).await;
    let events = stream().await;
    assert_eq!(events[0].data["result"]["task"]["id"], task["id"]);
    assert_eq!((last_state(&events), streamed_answer(&events).as_str()), ("COMPLETED", "Hello there."));
}

#[tokio::test]
async fn resends_at_once_over_two_replicas_have_one_effect_and_one_charge() {
    let (shop, first) = (Shop::gated().await, message(REQUEST));
    let replica = shop.server.replica().await;
    let callers = [shop.caller.clone(), shop.caller.via(&replica.url)];
    let (task, request) = shop.pause_with(&shop.caller, first.clone()).await;
    shop.approve(&request).await;
    // Once the task has finished, the same parts would be a new request.
    shop.mcp.hold(CALL);
    let replies = join_all((0..20).map(|index| callers[index % 2].start(resend(index, &first, &task)))).await;
    assert!(replies.iter().all(|reply| reply["id"] == task["id"]));
    shop.mcp.release();
    assert_state(&callers[1].at_rest(&task).await, "COMPLETED");
    assert_eq!((shop.mcp.count(CALL), shop.model.calls().len()), (1, 2));
    assert_eq!(shop.tenant.charges().await, [RUN_FEE, RUN_FEE + TOOL_FEE]);
}
