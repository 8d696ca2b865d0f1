//! What a turn costs.

use serde_json::json;

use crate::support::caller::{message, state};
use crate::support::model::{APIS, Api, Script, USAGE};
use crate::support::rig::{RUN_FEE, Rig};

#[tokio::test]
async fn by_default_tokens_are_counted_and_only_the_run_fee_is_charged() {
    let rig = Rig::llm().await;
    assert_eq!(rig.funds().await, (5_000_000, 0));
    rig.caller.send(message("Hi")).await;

    assert_eq!(rig.funds().await, (5_000_000 - RUN_FEE, 0));
    let total = &rig.tenant.owner.items("/usage").await[0];
    assert_eq!(json!([total["input_tokens"], total["output_tokens"]]), json!(USAGE));
}

#[tokio::test]
async fn a_turn_costs_the_same_blocking_streamed_disconnected_or_in_chat() {
    let rig = Rig::llm().await;
    rig.price_tokens(2, 10).await;
    rig.caller.send(message("Hi")).await;
    rig.caller.stream("message/stream", json!({"message": message("Hi")})).await.rest().await;
    let (events, task, call) = rig.stream_halfway().await;
    drop(events);
    assert_eq!(state(&rig.caller.get(&task).await), "WORKING");
    call.release();
    assert_eq!(state(&rig.caller.at_rest(&task).await), "COMPLETED");
    rig.tenant.owner.post(&format!("/agents/{}/chat", rig.slug), json!({"text": "Hi"})).await.expect(200);

    assert_eq!(rig.tenant.charges().await, [RUN_FEE + 2 * USAGE.0 + 10 * USAGE.1; 4]);
}

#[tokio::test]
async fn a_model_has_its_own_price_or_the_default_and_a_turn_is_rounded_up_once() {
    let rig = Rig::llm().await;
    rig.configure(json!({"allowed_models": ["large"]})).await;
    let price = |micros: i64| json!({"input_micros_per_mtok": micros, "output_micros_per_mtok": micros});
    let prices = json!({"run_micros": 5, "tool_call_micros": 0, "default_model": price(1), "models": {"large": price(1_100_000)}});
    rig.server.platform_admin().await.put("/api/platform/prices", prices).await.expect(200);

    rig.caller.send(message("Hi")).await;
    let mut large = message("Hi");
    large["metadata"] = json!({"portico/model": "large"});
    rig.caller.send(large).await;
    // 12.1 for input and 7.7 for output make 20, where rounding each would make 21.
    assert_eq!(rig.tenant.charges().await, [5 + 1, 5 + 20]);
}

#[tokio::test]
async fn a_turn_keeps_the_prices_that_it_was_accepted_at() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    rig.price_tokens(1, 1).await;
    call.release();
    rig.caller.at_rest(&task).await;
    rig.caller.send(message("Hi")).await;
    assert_eq!(rig.tenant.charges().await, [RUN_FEE, RUN_FEE + USAGE.0 + USAGE.1]);
}

#[tokio::test]
async fn usage_that_is_missing_or_impossible_is_estimated_and_marked() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        rig.price_tokens(1, 1).await;
        let says = || Script::says(&"word ".repeat(80));
        for script in [says().without_usage(), says().usage(0, 0), says().usage(-5, -5)] {
            rig.model.next(script);
            let task = rig.caller.send(message("Hi")).await;
            let usage = &task["metadata"]["portico/usage"];
            let [input, output] = ["inputTokens", "outputTokens"].map(|field| usage[field].as_i64().unwrap());
            assert!((10..500).contains(&input) && (50..200).contains(&output), "{usage}");
            assert_eq!((state(&task), &usage["estimated"]), ("COMPLETED", &json!(true)));
            assert_eq!(rig.tenant.charges().await.pop(), Some(RUN_FEE + input + output));
        }
        assert_eq!(rig.tenant.owner.items("/usage").await[0]["estimated_runs"], 3);
    }
}

#[tokio::test]
async fn a_failed_or_canceled_turn_pays_for_what_it_used() {
    let rig = Rig::speaking(Api::Anthropic).await;
    rig.price_tokens(100, 1).await;
    rig.model.next(Script::refuses(400, "{}"));
    rig.caller.send(message("Hi")).await;
    rig.model.next(Script::says("First half.").drops());
    rig.caller.send(message("Hi")).await;
    rig.caller.cancel(&rig.start_halfway(message("Hi")).await.0).await;

    // The input was reported as the stream opened. Eleven bytes of output are taken for three tokens.
    let partial = RUN_FEE + 100 * USAGE.0 + 3;
    assert_eq!(rig.tenant.charges().await, [RUN_FEE, partial, partial]);
}

#[tokio::test]
async fn input_that_the_provider_reported_is_charged_when_the_turn_fails_before_any_text() {
    let rig = Rig::speaking(Api::Anthropic).await;
    rig.price_tokens(100, 1).await;
    rig.model.next(Script::opens().emits("not JSON"));
    assert_eq!(state(&rig.caller.send(message("Hi")).await), "FAILED");
    assert_eq!(rig.tenant.charges().await, [RUN_FEE + 100 * USAGE.0]);
}
