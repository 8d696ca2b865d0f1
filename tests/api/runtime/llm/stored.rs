//! What a newer version has stored may have more fields than this one knows.

use super::refusing;
use crate::support::assertions::assert_state;
use crate::support::caller::message;
use crate::support::mcp::CALL;
use crate::support::rig::Rig;
use crate::support::shop::{REQUEST, Shop};

#[tokio::test]
async fn a_checkpoint_with_unknown_fields_is_resumed() {
    let shop = Shop::gated().await;
    let (task, request) = shop.pause().await;
    for path in ["{newer}", "{calls,0,newer}", "{calls,0,target,mcp,newer}", "{transcript,0,newer}"] {
        let add_field = format!("UPDATE open_task SET checkpoint = jsonb_set(checkpoint::jsonb, '{path}', '1')::text");
        shop.server.execute(&add_field).await;
    }
    shop.approve(&request).await;

    let resumed = shop.caller.send(message(REQUEST)).await;
    assert_eq!(resumed["id"], task["id"]);
    assert_state(&resumed, "COMPLETED");
    assert_eq!(shop.mcp.count(CALL), 1);
}

#[tokio::test]
async fn quirks_with_an_unknown_field_still_apply() {
    let rig = Rig::llm().await;
    rig.model.next(refusing(400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses."));
    assert_state(&rig.caller.send(message("Hi")).await, "COMPLETED");
    rig.server.execute(r#"UPDATE model_quirks SET quirks = quirks || '{"newer": 1}'"#).await;

    let replica = rig.server.replica().await;
    assert_state(&rig.caller.via(&replica.url).send(message("Hi")).await, "COMPLETED");
    assert_eq!(rig.model.last_call().path, "/v1/responses");
}
