//! What tool calls cost, and when it is held.

use serde_json::json;

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{message, refusal, status_text};
use crate::support::mcp::{Answer, CALL};
use crate::support::model::{Api, USAGE};
use crate::support::rig::RUN_FEE;
use crate::support::server::Server;
use crate::support::shop::{REQUEST, Shop, TOOL_FEE, calling};

#[tokio::test]
async fn a_turn_pays_for_every_step_and_for_the_calls_that_went_out() {
    let shop = Shop::open().await;
    shop.price_tokens(2, 3).await;
    shop.mcp.next(Answer::Failure("No".into()));
    let report = json!({"title": "Free", "content": "Free"});
    let task = shop
        .run(calling("lookup").calls(&[("refund", json!({})), ("nothing", json!({})), ("create_report", report)]))
        .await;
    assert_eq!(task["metadata"]["portico/usage"]["toolCalls"], 2);
    assert_eq!(shop.tenant.charges().await, [RUN_FEE + 2 * TOOL_FEE + 2 * (2 * USAGE.0 + 3 * USAGE.1)]);
    assert_eq!(shop.funds().await.1, 0);
}

#[tokio::test]
async fn a_call_in_flight_is_held_and_is_paid_for_if_the_task_is_cancelled() {
    let shop = Shop::open().await;
    shop.mcp.hold(CALL);
    shop.model.next(calling("lookup"));
    let task = shop.caller.start(message("Hi")).await;
    shop.mcp.has_had(1, CALL).await;
    assert_eq!(shop.funds().await.1, RUN_FEE + TOOL_FEE);
    assert_state(&shop.caller.cancel(&task).await, "CANCELED");
    assert_eq!((shop.tenant.charges().await, shop.funds().await.1), (vec![RUN_FEE + TOOL_FEE], 0));
}

#[tokio::test]
async fn a_call_that_the_funds_do_not_cover_is_not_made() {
    let funds = (RUN_FEE + TOOL_FEE - 1).to_string();
    let shop = Shop::on(Server::start_with(&[("PORTICO_STARTER_CREDIT_MICROS", &funds)]).await, Api::OpenAi).await;
    assert_has(status_text(&shop.run(calling("refund")).await), "INSUFFICIENT_FUNDS");
    assert_eq!((shop.mcp.count(CALL), shop.funds().await), (0, (TOOL_FEE - 1, 0)));
}

#[tokio::test]
async fn a_call_to_a_server_that_has_gone_down_is_free() {
    let shop = Shop::gated().await;
    let (_, request) = shop.pause().await;
    shop.approve(&request).await;
    shop.mcp.refuse(503, "");
    assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
    assert_has(&shop.results()[0], "Nothing was done");
    assert_eq!(shop.tenant.charges().await, [RUN_FEE, RUN_FEE]);
}

#[tokio::test]
async fn a_pause_holds_nothing_and_a_resend_that_cannot_be_funded_leaves_it_paused() {
    let shop = Shop::gated().await;
    let (task, request) = shop.pause().await;
    assert_eq!((shop.tenant.charges().await, shop.funds().await.1), (vec![RUN_FEE], 0));
    shop.approve(&request).await;
    let grant = format!("/agents/{}/grants/{}", shop.slug, shop.key_id);
    shop.tenant.owner.put(&grant, json!({"monthly_budget_micros": RUN_FEE})).await.expect(200);
    refusal(shop.caller.try_send(message(REQUEST)).await, 400);

    shop.tenant.owner.put(&grant, json!({"monthly_budget_micros": null})).await.expect(200);
    assert_eq!(shop.caller.send(message(REQUEST)).await["id"], task["id"]);
    assert_eq!(shop.tenant.charges().await, [RUN_FEE, RUN_FEE + TOOL_FEE]);
}
