//! The human-in-the-loop extension, and what a caller gets without it.

use serde_json::{Value, json};

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{message, status_text};
use crate::support::mcp::CALL;
use crate::support::model::{APIS, Script};
use crate::support::shop::{
    HITL, REQUEST, Shop, approving, asking, calling, effect, gate, message_on, request_of, response_on,
};

async fn paused_by(shop: &Shop, script: Script) -> Value {
    shop.model.next(script);
    let task = shop.extended().send(message(REQUEST)).await;
    assert_state(&task, "INPUT_REQUIRED");
    task
}

async fn approved_by_callers() -> Shop {
    let shop = Shop::open().await;
    shop.guard(json!([gate("refund", "caller")])).await;
    shop
}

#[tokio::test]
async fn the_card_lists_the_extension_and_the_header_is_echoed_only_when_asked_for() {
    let shop = Shop::open().await;
    let card = shop.tenant.endpoint(&shop.slug).get("/.well-known/agent-card.json").await.expect(200);
    let listed = &card["capabilities"]["extensions"][0];
    assert!(listed["uri"] == HITL && listed["required"] != true && !card.to_string().contains("refund"), "{card}");
    for (asked, echoed) in [(HITL.to_owned(), HITL), (format!("urn:other, {HITL}"), HITL), ("urn:other".into(), "")] {
        let caller = shop.caller.with_header("a2a-extensions", &asked);
        for method in ["SendMessage", "SendStreamingMessage"] {
            assert_eq!(caller.rpc(method, json!({"message": message("Hi")})).await.header("a2a-extensions"), echoed);
        }
    }
}

#[tokio::test]
async fn a_caller_decides_each_of_its_own_approvals() {
    let shop = approved_by_callers().await;
    let task = paused_by(&shop, calling("refund").calls(&[("refund", json!({"order": 8}))])).await;
    let (request, tools) = (request_of(&task), &request_of(&task)["tools"]);
    assert_eq!(task["status"]["message"]["extensions"], json!([HITL]));
    assert_eq!(request["type"], "tool_approval_request");
    assert_eq!(tools[0], json!({"id": tools[0]["id"], "call_id": "call_0_0", "name": "refund", "args": {"order": 7}}));
    assert_eq!((shop.pending().await.len(), shop.mcp.count(CALL)), (0, 0));

    let approvals = json!([
        {"id": tools[1]["id"], "approved": false, "rejection_reason": "Wrong order"},
        {"id": tools[0]["id"], "approved": true},
    ]);
    let reply = response_on(&task, json!({"type": "tool_approval_response", "approvals": approvals}));
    for _ in 0..2 {
        assert_state(&shop.extended().send(reply.clone()).await, "COMPLETED");
    }
    assert_eq!(shop.mcp.effects(), [effect("refund")]);
    assert_has(&shop.results()[1], "Wrong order");
}

#[tokio::test]
async fn a_reply_that_does_not_fit_the_request_is_refused_and_leaves_the_task_paused() {
    let shop = approved_by_callers().await;
    let task = paused_by(&shop, calling("refund")).await;
    let id = &request_of(&task)["tools"][0]["id"];
    let deciding = |approvals| response_on(&task, json!({"type": "tool_approval_response", "approvals": approvals}));
    let mut unlisted = approving(&task, id);
    unlisted["extensions"] = json!([]);
    for reply in [
        approving(&task, &json!("call_0_0")),
        deciding(json!([])),
        deciding(json!([{"id": id, "approved": true}, {"id": id, "approved": false}])),
        deciding(json!([{"id": id, "approved": "yes"}])),
        response_on(&task, json!({"type": "ask_user_response", "id": id, "answers": []})),
        message_on(&task, "Yes"),
        unlisted,
    ] {
        assert_eq!(shop.extended().error("SendMessage", json!({"message": reply})).await["code"], -32602, "{reply}");
    }
    assert_eq!((shop.caller.get(&task).await, shop.mcp.count(CALL)), (task.clone(), 0));
    assert_state(&shop.extended().send(approving(&task, id)).await, "COMPLETED");
}

#[tokio::test]
async fn a_question_takes_answers_by_position() {
    let shop = Shop::open().await;
    let questions = json!([
        {"question": "Regions?", "choices": ["EU", "US"], "multiple": true},
        {"question": "Year?", "choices": [], "multiple": false},
    ]);
    let task = paused_by(&shop, Script::opens().calls(&[("ask_user", json!({"questions": questions}))])).await;
    let id = &request_of(&task)["id"];
    assert_eq!(request_of(&task), &json!({"type": "ask_user_request", "id": id, "questions": questions}));

    let answering = |id: &Value, answers: &[Value]| {
        response_on(&task, json!({"type": "ask_user_response", "id": id, "answers": answers}))
    };
    let answers = [json!({"answer": ["EU", "US"]}), json!({"answer": ["2026"]})];
    for reply in [answering(&json!("other"), &answers), answering(id, &answers[..1]), approving(&task, id)] {
        assert_eq!(shop.extended().error("SendMessage", json!({"message": reply})).await["code"], -32602);
    }
    let mut reply = answering(id, &answers);
    reply["parts"] = json!([]);
    assert_state(&shop.extended().send(reply).await, "COMPLETED");
    assert_eq!(shop.results(), ["Regions?\nEU, US\n\nYear?\n2026"]);
}

#[tokio::test]
async fn without_the_extension_a_question_is_plain_text_and_takes_a_plain_answer() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        let task = shop.run(asking()).await;
        assert_state(&task, "INPUT_REQUIRED");
        assert_eq!(task["status"]["message"]["parts"], json!([{"text": "Which region? (one of: EU, US)"}]));
        assert!(!task.to_string().contains(HITL));
        assert_state(&shop.caller.send(message_on(&task, "EU")).await, "COMPLETED");
        assert_eq!(shop.results(), ["EU"]);
    }
}

#[tokio::test]
async fn without_the_extension_a_callers_approval_falls_to_the_owner() {
    let shop = approved_by_callers().await;
    let (task, request) = shop.pause().await;
    assert!(!task.to_string().contains(HITL));
    assert_state(&shop.extended().send(approving(&task, &request["id"])).await, "INPUT_REQUIRED");
    assert_eq!(shop.mcp.count(CALL), 0);
    shop.approve(&request).await;
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_eq!(shop.mcp.count(CALL), 1);
}

#[tokio::test]
async fn a_caller_can_neither_give_nor_overturn_an_owners_decision() {
    let shop = Shop::gated().await;
    let (task, request) = shop.pause_with(&shop.extended(), message(REQUEST)).await;
    assert!(request_of(&task).is_null());
    for id in [&request["id"], &json!("call_0_0")] {
        assert_state(&shop.extended().send(approving(&task, id)).await, "INPUT_REQUIRED");
    }
    shop.decide(&request, json!({"approved": false})).await.expect(200);
    assert_state(&shop.extended().send(approving(&task, &request["id"])).await, "COMPLETED");
    assert_eq!(shop.mcp.count(CALL), 0);
}

#[tokio::test]
async fn a_step_that_needs_several_people_asks_each_in_turn() {
    let shop = Shop::open().await;
    shop.guard(json!([gate("refund", "owner"), gate("lookup", "caller")])).await;
    let task =
        paused_by(&shop, asking().calls(&[("refund", json!({"order": 7})), ("lookup", json!({"order": 7}))])).await;
    let task = shop.extended().send(message_on(&task, "EU")).await;
    let task = shop.extended().send(approving(&task, &request_of(&task)["tools"][0]["id"])).await;
    assert_has(status_text(&task), "owner");
    assert_eq!(shop.mcp.effects(), [effect("lookup")]);
    shop.approve(&shop.pending().await[0]).await;
    assert_eq!(shop.extended().send(message(REQUEST)).await["id"], task["id"]);
    assert_eq!(shop.results(), ["EU", "refund done", "lookup done"]);
}

#[tokio::test]
async fn a_call_that_became_the_owners_during_the_pause_is_no_longer_the_callers() {
    let shop = approved_by_callers().await;
    let task = paused_by(&shop, calling("refund")).await;
    shop.guard(json!([gate("refund", "owner")])).await;
    shop.extended().send(approving(&task, &request_of(&task)["tools"][0]["id"])).await;
    assert_eq!((shop.mcp.count(CALL), shop.pending().await.len()), (0, 1));
}
