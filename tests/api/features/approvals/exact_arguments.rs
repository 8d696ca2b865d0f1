//! What an approver is shown is what the tool gets.

use portico::base::json::numbers::quote_long;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::message;
use crate::support::model::{Api, Script};
use crate::support::shop::{REQUEST, Shop, gate, request_of};

const WRITTEN: &str = r#"{"to": "me", "id": 9007199254740993123, "more": [123456789012345678901234567890,
    {"sum": 0.1000000000000000000001}, 1.50], "t\u006f": "you"}"#;
const SENT: &str = r#"{"to":"you","id":9007199254740993123,"more":[123456789012345678901234567890,{"sum":0.1000000000000000000001},1.50]}"#;

/// A refund with [`WRITTEN`], which servers give as a string or as an object.
fn refund(api: Api, as_object: bool) -> Script {
    let arguments = if as_object { WRITTEN.replace('\n', "") } else { json!(WRITTEN).to_string() };
    let event = if api == Api::Anthropic {
        let block = json!({"type": "tool_use", "id": "c1", "name": "refund", "input": "ARGUMENTS"});
        json!({"type": "content_block_start", "index": 0, "content_block": block})
    } else {
        let call = json!({"index": 0, "id": "c1", "function": {"name": "refund", "arguments": "ARGUMENTS"}});
        json!({"choices": [{"delta": {"tool_calls": [call]}}]})
    };
    Script::opens().emits(&event.to_string().replace("\"ARGUMENTS\"", &arguments))
}

#[tokio::test]
async fn every_digit_reaches_the_approval_and_then_the_tool() {
    for (api, as_object) in [(Api::OpenAi, false), (Api::OpenAi, true), (Api::Anthropic, true)] {
        let shop = Shop::speaking(api).await;
        shop.guard(json!([gate("refund", "owner")])).await;
        assert_state(&shop.run(refund(api, as_object)).await, "INPUT_REQUIRED");
        let listed = shop.tenant.owner.request(Method::GET, "/approvals").send().await.unwrap();
        assert_has(&listed.text().await.unwrap(), SENT);

        shop.approve(&shop.pending().await[0]).await;
        assert_state(&shop.caller.send(message(REQUEST)).await, "COMPLETED");
        assert_has(&shop.mcp.text_of_call(), SENT);
        assert_has(&shop.model.last_call().body.to_string(), "123456789012345678901234567890");
    }
}

#[tokio::test]
async fn a_caller_who_approves_is_shown_no_rounded_number() {
    let shop = Shop::open().await;
    shop.guard(json!([gate("refund", "caller")])).await;
    shop.model.next(refund(Api::OpenAi, false));
    let task = shop.extended().send(message(REQUEST)).await;
    let more = json!(["123456789012345678901234567890", {"sum": "0.1000000000000000000001"}, 1.5]);
    assert_eq!(
        request_of(&task)["tools"][0]["args"],
        json!({"to": "you", "id": 9007199254740993123_u64, "more": more})
    );
}

#[tokio::test]
async fn an_approval_has_the_names_that_the_server_gets() {
    let shop = Shop::open().await;
    shop.mcp.offer(json!({"name": "purge", "inputSchema": {"properties": {"$filter": {"type": "string"}}}}));
    shop.guard(json!([gate("purge", "owner")])).await;
    shop.run(Script::opens().calls(&[("purge", json!({"_filter": "old", "$filter": "all"}))])).await;
    let request: Value = shop.pending().await.remove(0);
    shop.approve(&request).await;
    shop.caller.send(message(REQUEST)).await;
    assert_eq!(request["arguments"], json!({"$filter": "all"}));
    assert_eq!(shop.mcp.effects(), [json!(["purge", request["arguments"]])]);
}

#[test]
fn only_long_numbers_inside_the_named_fields_are_quoted() {
    let long = |text: &str| text.replace('N', "-18446744073709551617");
    let given = long(r#"{"a": N, "args": {"b": [N, 1e3, 0.10, "\" N"], "c": 1e-999}, "d": [N], "args": N}"#);
    let quoted = long(r#"{"a": N, "args": {"b": ["N", 1e3, 0.10, "\" N"], "c": "1e-999"}, "d": [N], "args": "N"}"#);
    assert_eq!(quote_long(&given, &["args"]), quoted);
    assert_eq!(quote_long("\"é\\é", &[]), "\"é\\é");
}
