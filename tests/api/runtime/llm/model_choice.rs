//! Which model answers.

use serde_json::{Value, json};

use crate::support::caller::message;
use crate::support::rig::Rig;

fn naming(key: &str, model: Value) -> Value {
    let mut message = message("Hi");
    message["metadata"] = json!({key: model});
    message
}

#[tokio::test]
async fn a2a_calls_use_the_exposed_model_and_chat_uses_the_agents_own() {
    let rig = Rig::llm().await;
    rig.caller.send(message("Hi")).await;
    rig.configure(json!({"model": "public"})).await;
    rig.caller.send(message("Hi")).await;
    rig.tenant.owner.post(&format!("/agents/{}/chat", rig.slug), json!({"text": "Hi"})).await.expect(200);

    let models: Value = rig.model.calls().iter().map(|call| call.body["model"].clone()).collect();
    assert_eq!(models, json!(["small", "public", "small"]));
}

#[tokio::test]
async fn a_caller_names_an_allowed_model_or_the_default_under_either_key() {
    let rig = Rig::llm().await;
    rig.configure(json!({"allowed_models": ["large", "huge"]})).await;
    for (key, model) in [("portico/model", "large"), ("rival/model", "huge"), ("portico/model", "small")] {
        rig.caller.send(naming(key, json!(model))).await;
        assert_eq!(rig.model.last_call().body["model"], model);
    }
}

#[tokio::test]
async fn another_model_is_refused_with_the_list() {
    let rig = Rig::llm().await;
    rig.configure(json!({"allowed_models": ["large", "huge"]})).await;
    let error = rig.caller.error("SendMessage", json!({"message": naming("portico/model", json!("LARGE"))})).await;
    assert_eq!(error["code"], -32602);
    assert!(["small", "large", "huge"].iter().all(|name| error["message"].as_str().unwrap().contains(name)), "{error}");

    let unnamed = json!({"message": naming("portico/model", json!(["large"]))});
    assert_eq!(rig.caller.error("SendMessage", unnamed).await["code"], -32602);
    assert!(rig.model.calls().is_empty() && rig.tenant.charges().await.is_empty());
}

#[tokio::test]
async fn a_change_to_the_allowed_models_applies_to_the_next_call() {
    let rig = Rig::llm().await;
    let large = || json!({"message": naming("portico/model", json!("large"))});
    assert_eq!(rig.caller.error("SendMessage", large()).await["code"], -32602);
    rig.configure(json!({"allowed_models": ["large"]})).await;
    rig.caller.result("SendMessage", large()).await;
    rig.configure(json!({"allowed_models": []})).await;
    assert_eq!(rig.caller.error("SendMessage", large()).await["code"], -32602);
}
