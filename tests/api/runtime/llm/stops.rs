//! Only a natural stop is `completed`.

use serde_json::json;

use super::{reason, refusing};
use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{answer, message, status_text};
use crate::support::model::{APIS, Api, Script, Stop};
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::shop::{Shop, calling};

#[tokio::test]
async fn a_cut_off_answer_fails_and_keeps_its_text_and_none_of_its_calls_runs() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        let task = shop.run(Script::says("The dose is 1").stops(Stop::OutputLimit)).await;
        assert_state(&task, "FAILED");
        assert_eq!((reason(&task), answer(&task).as_str()), ("OUTPUT_LIMIT", "The dose is 1"));
        assert_has(status_text(&task), "32000 tokens");

        // The call itself is whole.
        assert_eq!(reason(&shop.run(calling("refund").stops(Stop::OutputLimit)).await), "OUTPUT_LIMIT");
        // So is this answer, by the schema.
        shop.change_runtime(json!({"output_schema": {"type": "number"}})).await;
        assert_eq!(reason(&shop.run(Script::says("1").stops(Stop::OutputLimit)).await), "OUTPUT_LIMIT");
        assert_eq!((shop.mcp.effects().len(), shop.model.calls().len()), (0, 3));
    }
}

#[tokio::test]
async fn a_filtered_answer_or_an_unknown_stop_fails_and_runs_no_call() {
    for api in APIS {
        let shop = Shop::speaking(api).await;
        for stop in [Stop::Filtered, Stop::Unknown] {
            let task = shop.run(Script::says("So").calls(&[("refund", json!({}))]).stops(stop)).await;
            assert_state(&task, "FAILED");
            assert_eq!((answer(&task).as_str(), shop.mcp.effects().len()), ("So", 0));
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_with_no_stop_reason_is_not_completed() {
    for (api, last) in [(Api::OpenAi, "[DONE]"), (Api::Anthropic, r#"{"type": "message_stop"}"#)] {
        let rig = Rig::speaking(api).await;
        rig.model.next(Script::says("The dose is 1").emits(last));
        let task = rig.caller.send(message("Hi")).await;
        assert_state(&task, "FAILED");
        assert_has(status_text(&task), "ended before the answer did");
    }
}

#[tokio::test]
async fn a_call_that_used_the_whole_cap_and_is_not_whole_was_cut_off_whatever_the_server_says() {
    let shop = Shop::open().await;
    shop.change_runtime(json!({"max_output_tokens": 20})).await;
    let call = json!({"index": 0, "id": "a", "function": {"name": "refund", "arguments": ""}});
    let event = json!({"choices": [{"delta": {"tool_calls": [call]}}]}).to_string();
    assert_eq!(reason(&shop.run(Script::opens().emits(&event).usage(11, 20)).await), "OUTPUT_LIMIT");
    assert!(shop.mcp.effects().is_empty());
}

#[tokio::test]
async fn a_cut_off_that_comes_as_a_refusal_is_one_too() {
    let rig = Rig::llm().await;
    rig.model.next(refusing(400, "Could not finish the message because max_tokens or model output limit was reached."));
    assert_eq!(reason(&rig.caller.send(message("Hi")).await), "OUTPUT_LIMIT");
}

#[tokio::test]
async fn an_answer_that_short_funds_cut_off_says_so() {
    let rig = Rig::funded_with(RUN_FEE + 1050).await;
    rig.price_tokens(0, 100).await;
    rig.model.next(Script::says("The dose is 1").usage(11, 10).stops(Stop::OutputLimit));
    assert_has(status_text(&rig.caller.send(message("Hi")).await), "10 tokens, which is what the funds covered");
}
