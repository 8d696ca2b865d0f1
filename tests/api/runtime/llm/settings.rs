//! An agent's settings, as each API gets them.

use serde_json::{Value, json};

use super::refusing;
use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{message, message_in, message_of, status_text};
use crate::support::mcp::Answer;
use crate::support::model::{APIS, Api, Script};
use crate::support::rig::Rig;
use crate::support::shop::{Shop, asking, calling};

#[tokio::test]
async fn effort_and_temperature_are_sent_only_when_they_are_set() {
    for (api, effort) in [
        (Api::OpenAi, "/reasoning_effort"),
        (Api::Responses, "/reasoning/effort"),
        (Api::Anthropic, "/output_config/effort"),
    ] {
        let rig = Rig::speaking(api).await;
        let sent = async || {
            rig.caller.send(message("Hi")).await;
            let body = &rig.model.last_call().body;
            json!([body.pointer(effort), body.get("temperature")])
        };
        assert_eq!(sent().await, json!([null, null]));
        rig.change_runtime(json!({"reasoning_effort": "high", "temperature": 0.3})).await;
        assert_eq!(sent().await, json!(["high", 0.3]));
    }
}

#[tokio::test]
async fn a_setting_that_is_out_of_range_is_refused_by_name() {
    let rig = Rig::llm().await;
    let path = format!("/agents/{}", rig.slug);
    let runtime = rig.tenant.owner.get(&path).await.expect(200)["runtime"].take();
    let fallbacks = vec![json!({"provider": runtime["provider"], "model": "m"}); 5];
    for (field, value, named) in [
        ("temperature", json!(2.1), "runtime.temperature"),
        ("reasoning_effort", json!("lots"), "`xhigh`"),
        ("builtin_tools", json!(["web_search"]), "`create_report`"),
        ("fallbacks", fallbacks.into(), "runtime.fallbacks"),
    ] {
        let mut changed = runtime.clone();
        changed[field] = value;
        assert_has(&rig.tenant.owner.patch(&path, json!({"runtime": changed})).await.expect(400).to_string(), named);
    }
}

#[tokio::test]
async fn builtin_tools_chooses_which_are_offered_and_makes_them_needed() {
    let rig = Rig::llm().await;
    rig.change_runtime(json!({"builtin_tools": []})).await;
    rig.model.next(asking());
    assert_state(&rig.caller.send(message("Hi")).await, "COMPLETED");
    assert_eq!(rig.model.last_call().body.get("tools"), None);

    rig.change_runtime(json!({"builtin_tools": ["create_report"]})).await;
    rig.model.next(refusing(400, "gemma does not support tools"));
    assert_has(status_text(&rig.caller.send(message("Hi")).await), "the model takes none");
    assert_eq!(rig.model.last_call().tool_names(), ["create_report"]);
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_the_instructions_and_then_the_conversation() {
    let rig = Rig::speaking(Api::Anthropic).await;
    let mark = json!({"type": "ephemeral"});
    for last_message_mark in [&Value::Null, &mark] {
        rig.caller.send(message_in("c", "Hi")).await;
        let call = rig.model.last_call();
        assert_eq!(call.body["system"][0]["cache_control"], mark);
        assert_eq!(&call.messages().last().unwrap()["content"][0]["cache_control"], last_message_mark);
    }
}

#[tokio::test]
async fn an_agent_with_tools_of_its_own_is_held_to_the_format_only_once_it_has_answered() {
    let shop = Shop::open().await;
    shop.change_runtime(json!({"output_schema": {"type": "object"}})).await;
    shop.model.next(calling("lookup"));
    shop.model.next(Script::says("It is 7."));
    assert_state(&shop.run(Script::says("{}")).await, "COMPLETED");
    let formats: Vec<bool> = shop.model.calls().iter().map(|call| call.body["response_format"].is_object()).collect();
    assert_eq!(formats, [false, false, true]);
}

#[tokio::test]
async fn a_tools_image_reaches_a_model_that_takes_it_and_a_callers_is_never_left_out() {
    const PNG: &str =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
    let chart = || Answer::Result(json!({"content": [{"type": "image", "mimeType": "image/png", "data": PNG}]}));
    let blind = || refusing(500, "image input is not supported");
    for api in APIS {
        let shop = Shop::speaking(api).await;
        shop.mcp.next(chart());
        shop.run(calling("lookup")).await;
        assert_has(&shop.model.last_call().body.to_string(), PNG);

        shop.mcp.next(chart());
        shop.model.next(calling("lookup"));
        assert_state(&shop.run(blind()).await, "COMPLETED");
        assert!(!shop.model.last_call().body.to_string().contains(PNG));
        assert_has(&shop.results()[0], "which this model cannot be shown");

        shop.model.next(blind());
        assert_state(&shop.caller.send(message_of(json!([{"raw": PNG, "mediaType": "image/png"}]))).await, "FAILED");
    }
}
