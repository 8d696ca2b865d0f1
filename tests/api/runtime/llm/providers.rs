//! A provider's address and headers, its own words, its connection test, and what is learned about it.

use portico::features::providers::base_url;
use portico::model::enums::ProviderKind::{Anthropic, OpenAi};
use serde_json::json;

use super::refusing;
use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::message;
use crate::support::model::{APIS, Api, Model, Script};
use crate::support::rig::{PROVIDER_KEY, Rig};
use crate::support::tenant::text;

const GATEWAY_TOKEN: &str = "gw-5b1e0c77aa";
const USE_RESPONSES: &str = "Function tools are not supported in /v1/chat/completions. Use /v1/responses.";

#[test]
fn a_base_url_is_taken_as_vendors_pages_show_it() {
    for (kind, given, stored) in [
        (OpenAi, "https://a.example/v1/", "https://a.example/v1"),
        (OpenAi, "https://a.example/v1/chat/completions", "https://a.example/v1"),
        (OpenAi, "https://a.example", "https://a.example"),
        (OpenAi, "https://r.openai.azure.com/", "https://r.openai.azure.com/openai/v1"),
        (OpenAi, "https://r.services.ai.azure.com/api/projects/p", "https://r.services.ai.azure.com/openai/v1"),
        (OpenAi, "https://r.openai.azure.com/?api-version=1", "https://r.openai.azure.com/openai?api-version=1"),
        (OpenAi, "https://a.example/openai/responses?api-version=1", "https://a.example/openai?api-version=1"),
        (Anthropic, "https://r.services.ai.azure.com", "https://r.services.ai.azure.com/anthropic"),
        (Anthropic, "https://a.example/anthropic/v1/messages", "https://a.example/anthropic"),
    ] {
        assert_eq!(base_url::normal_form(given.parse().unwrap(), kind).unwrap(), stored);
    }
}

#[tokio::test]
async fn headers_are_sent_sealed_and_dropped_with_the_origin() {
    let rig = Rig::llm().await;
    let path = rig.provider_path().await;
    let headers = json!({"X-Gateway-Token": GATEWAY_TOKEN, "Authorization": "Basic b3duOnNjaGVtZQ=="});
    let provider = rig.tenant.owner.patch(&path, json!({"headers": headers})).await.expect(200);
    assert_eq!(provider["header_names"], json!(["Authorization", "X-Gateway-Token"]));
    rig.caller.send(message("Hi")).await;
    let sent = &rig.model.last_call().headers;
    assert_eq!([&sent["x-gateway-token"], &sent["authorization"]], [GATEWAY_TOKEN, "Basic b3duOnNjaGVtZQ=="]);
    assert!(!format!("{provider}{}", rig.server.dump().await).contains(GATEWAY_TOKEN));

    let other = Model::start().await;
    rig.tenant.owner.patch(&path, json!({"base_url": other.url})).await.expect(200);
    rig.caller.send(message("Hi")).await;
    assert!(!other.last_call().headers.contains_key("x-gateway-token"));
}

#[tokio::test]
async fn only_owners_and_admins_read_a_providers_words_and_never_its_secrets() {
    let rig = Rig::llm().await;
    let headers = json!({"X-Gateway-Token": GATEWAY_TOKEN, "X-Team": "sales"});
    rig.tenant.owner.patch(&rig.provider_path().await, json!({"headers": headers})).await.expect(200);
    let words = format!("Quokka refuses sales with {PROVIDER_KEY} and {GATEWAY_TOKEN}");
    let (admin, member) =
        (rig.tenant.member(&rig.server, "admin").await, rig.tenant.member(&rig.server, "member").await);
    let in_json = json!({"error": {"message": words}}).to_string();
    for script in [
        refusing(400, &words),
        Script::refuses(400, &words),
        Script::refuses(200, &in_json),
        Script::says("So").emits(&in_json),
    ] {
        rig.model.next(script);
        let events = rig.caller.stream("SendStreamingMessage", json!({"message": message("Hi")})).await.rest().await;
        let task = rig.caller.get(&events[0].data["result"]["task"]).await;
        let path = format!("/tasks/{}", text(&task["id"]));
        let expected = "Quokka refuses sales with [redacted] and [redacted]";
        assert_eq!(rig.error_detail(&task).await, expected);
        assert_eq!(admin.get(&path).await.expect(200)["error_detail"], expected);

        let streamed: Vec<_> = events.iter().map(|event| &event.data).collect();
        let others = json!([task, streamed, member.get(&path).await.expect(200), rig.turns().await, rig.server.log()]);
        assert!(!others.to_string().contains("Quokka"), "{others}");
    }
    assert!(!rig.server.dump().await.contains(PROVIDER_KEY));
}

#[tokio::test]
async fn what_was_learned_is_shared_by_replicas_for_one_model_until_an_edit_or_a_day() {
    let rig = Rig::llm().await;
    rig.configure(json!({"allowed_models": ["large"]})).await;
    let path_of_next_call = async |url: &str, model: &str| {
        let mut message = message("Hi");
        message["metadata"] = json!({"portico/model": model});
        assert_state(&rig.caller.via(url).send(message).await, "COMPLETED");
        rig.model.last_call().path.clone()
    };
    let learn = async || {
        rig.model.next(refusing(400, USE_RESPONSES));
        assert_eq!(path_of_next_call(&rig.server.url, "small").await, "/v1/responses");
    };
    learn().await;
    let replica = rig.server.replica().await;
    assert_eq!(path_of_next_call(&replica.url, "small").await, "/v1/responses");
    assert_eq!(path_of_next_call(&replica.url, "large").await, "/v1/chat/completions");

    rig.tenant.owner.patch(&rig.provider_path().await, json!({"name": "Edited"})).await.expect(200);
    assert_eq!(path_of_next_call(&replica.url, "small").await, "/v1/chat/completions");

    learn().await;
    rig.server.execute("UPDATE model_quirks SET learned_at = now() - interval '25 hours'").await;
    assert_eq!(path_of_next_call(&rig.server.replica().await.url, "small").await, "/v1/chat/completions");
}

#[tokio::test]
async fn a_mend_that_did_not_help_is_not_remembered_and_a_chosen_api_is_not_changed() {
    let rig = Rig::llm().await;
    rig.model.next(refusing(400, USE_RESPONSES));
    rig.model.next(refusing(400, "Quokka"));
    let detail = rig.error_detail(&rig.caller.send(message("Hi")).await).await;
    assert_eq!(detail, format!("{USE_RESPONSES}\nThen, on the Responses API: Quokka"));
    rig.caller.send(message("Hi")).await;
    assert_eq!(rig.model.last_call().path, "/v1/chat/completions");

    rig.tenant.owner.patch(&rig.provider_path().await, json!({"api": "chat"})).await.expect(200);
    rig.model.always(refusing(400, USE_RESPONSES));
    assert_state(&rig.caller.send(message("Hi")).await, "FAILED");
    assert_eq!(rig.model.last_call().path, "/v1/chat/completions");

    let mut anthropic = rig.model.provider(Api::Anthropic, PROVIDER_KEY);
    anthropic["api"] = json!("chat");
    rig.tenant.owner.post("/providers", anthropic).await.expect(400);
}

#[tokio::test]
async fn a_connection_test_asks_the_model_for_free_and_names_what_is_wrong() {
    for api in APIS {
        let rig = Rig::speaking(api).await;
        let path = format!("{}/connection-test", rig.provider_path().await);
        let test = async || rig.tenant.owner.post(&path, json!({"model": "tiny"})).await.expect(200);
        assert_eq!((&test().await["ok"], &rig.model.last_call().body["model"]), (&json!(true), &json!("tiny")));

        for (script, expected) in [
            (
                refusing(401, &format!("Wrong key {PROVIDER_KEY}")),
                "credentials (HTTP 401). It said: Wrong key [redacted]",
            ),
            (refusing(404, "The model `tiny` does not exist"), "no such model or path (HTTP 404). It said: The model"),
            (refusing(503, "Later"), "error of its own"),
        ] {
            rig.model.next(script);
            let outcome = test().await;
            assert_eq!(outcome["ok"], false);
            assert_has(&text(&outcome["detail"]), expected);
        }
        assert_eq!((rig.model.calls().len(), rig.tenant.charges().await.len()), (4, 0));
    }
}

#[tokio::test]
async fn an_agents_connection_test_asks_its_model_and_knows_what_the_agent_needs() {
    let rig = Rig::llm().await;
    let path = format!("/agents/{}/connection-test", rig.slug);
    let test = async |first: Script| {
        rig.model.next(first);
        rig.tenant.owner.post(&path, json!({})).await.expect(200)["ok"].take()
    };
    let no_tools = || refusing(400, "gemma does not support tools");
    assert_eq!([test(refusing(401, "No")).await, test(no_tools()).await], [false, true]);
    rig.change_runtime(json!({"builtin_tools": ["ask_user"]})).await;
    assert_eq!([test(Script::says("OK")).await, test(no_tools()).await], [true, false]);
}

#[tokio::test]
async fn a_providers_models_are_listed_with_its_key() {
    for (api, route, header) in
        [(Api::OpenAi, "/v1/models", "authorization"), (Api::Anthropic, "/v1/models?limit=1000", "x-api-key")]
    {
        let rig = Rig::speaking(api).await;
        let path = format!("{}/models", rig.provider_path().await);
        for (list, names) in [
            (json!({"data": [{"id": "b"}, {"id": "models/gemini-3"}, {"id": "a"}, {}]}), json!(["a", "b", "gemini-3"])),
            (json!([{"id": "models/a.gguf"}]), json!(["models/a.gguf"])),
            (json!({"data": null}), json!([])),
        ] {
            rig.model.next(Script::refuses(200, &list.to_string()));
            assert_eq!(rig.tenant.owner.get(&path).await.expect(200)["items"], names);
        }
        assert_eq!(rig.model.last_call().path, route);
        assert_has(&rig.model.last_call().headers[header], PROVIDER_KEY);

        for (script, cause) in
            [(refusing(401, PROVIDER_KEY), "It said: [redacted]"), (Script::refuses(200, "<html>"), "not a list")]
        {
            rig.model.next(script);
            assert_has(&text(&rig.tenant.owner.get(&path).await.expect(502)["detail"]), cause);
        }
    }
}
