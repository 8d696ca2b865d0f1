//! Other models, for when the agent's own fails.

use serde_json::{Value, json};

use super::{refusing, tokens};
use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::{answer, message};
use crate::support::model::{APIS, Api, Model, Script, Stop, USAGE};
use crate::support::rig::{HALF, RUN_FEE, Rig};
use crate::support::shop::{Shop, calling, effect};
use crate::support::tenant::{Tenant, text};

const SPARE_KEY: &str = "sk-spare-9876543210";

async fn add_fallback(rig: &Rig, api: Api) -> (Model, Value) {
    let spare = Model::start().await;
    let id = rig.tenant.owner.post("/providers", spare.provider(api, SPARE_KEY)).await.expect(201)["id"].take();
    rig.change_runtime(json!({"fallbacks": [{"provider": id, "model": "spare"}]})).await;
    (spare, id)
}

#[tokio::test]
async fn a_fallback_answers_when_the_provider_fails_before_any_text_and_the_turn_is_charged_once() {
    let rig = Rig::llm().await;
    let (spare, _) = add_fallback(&rig, Api::Anthropic).await;
    let busy = refusing(429, "Slow down").header("retry-after", "30");
    for failure in [refusing(401, "No"), refusing(500, "Oops"), busy, Script::opens().thinks("Hmm").drops()] {
        rig.model.always(failure);
        let task = rig.caller.send(message("Hi")).await;
        assert_eq!((answer(&task).as_str(), tokens(&task)), ("Hello there.", [USAGE.0, USAGE.1]));
    }
    // A passing failure is retried once, unless that means a long wait.
    assert_eq!((rig.model.calls().len(), spare.calls().len()), (1 + 2 + 1 + 2, 4));
    let call = spare.last_call();
    assert_eq!((&call.body["model"], call.headers["x-api-key"].as_str()), (&json!("spare"), SPARE_KEY));
    assert_eq!(rig.tenant.charges().await, [RUN_FEE; 4]);
}

#[tokio::test]
async fn there_is_no_fallback_after_text_or_around_a_filter() {
    let rig = Rig::llm().await;
    let (spare, _) = add_fallback(&rig, Api::OpenAi).await;
    for script in [Script::says(HALF).drops(), Script::opens().stops(Stop::Filtered), refusing(400, "content_filter")] {
        rig.model.next(script);
        assert_state(&rig.caller.send(message("Hi")).await, "FAILED");
    }
    assert!(spare.calls().is_empty());
}

#[tokio::test]
async fn a_fallback_carries_on_from_another_models_step_without_its_reasoning() {
    for api in APIS {
        let shop = Shop::speaking(Api::Anthropic).await;
        let (spare, _) = add_fallback(&shop, api).await;
        shop.model.always(refusing(400, "Gone"));
        spare.next(calling("refund"));
        let task = shop.run(Script::opens().thinks("Quokkas").calls(&[("lookup", json!({"order": 7}))])).await;

        assert_state(&task, "COMPLETED");
        assert_eq!(shop.mcp.effects(), [effect("lookup"), effect("refund")]);
        assert_eq!(spare.last_call().tool_results(), ["lookup done", "refund done"]);
        let sent = spare.calls()[0].body.to_string();
        assert!(!sent.contains("Quokkas") && !sent.contains("call_0_0"), "{sent}");
        // The run stayed with the model that worked.
        assert_eq!(shop.model.calls().len(), 2);
    }
}

#[tokio::test]
async fn when_all_fail_the_owner_reads_each_ones_words() {
    let rig = Rig::llm().await;
    let (spare, _) = add_fallback(&rig, Api::Responses).await;
    rig.model.next(refusing(400, "Quokka is paused"));
    spare.next(refusing(401, &format!("Wrong key {SPARE_KEY}")));
    let detail = rig.error_detail(&rig.caller.send(message("Hi")).await).await;
    assert_has(&detail, "small: it rejected the request (HTTP 400). Quokka is paused");
    assert_has(&detail, "spare: it refused the agent's credentials (HTTP 401). Wrong key [redacted]");
}

#[tokio::test]
async fn a_fallbacks_provider_is_the_tenants_own_and_is_in_use() {
    let rig = Rig::llm().await;
    let (spare, id) = add_fallback(&rig, Api::OpenAi).await;
    let path = format!("/providers/{}", text(&id));
    rig.tenant.owner.delete(&path).await.expect(409);

    rig.model.always(refusing(401, "No"));
    rig.caller.send(message("Hi")).await;
    rig.tenant.owner.patch(&path, json!({"api_key": "sk-rotated"})).await.expect(200);
    rig.caller.send(message("Hi")).await;
    assert_eq!(spare.last_call().headers["authorization"], "Bearer sk-rotated");

    let other = Tenant::new(&rig.server).await;
    let theirs = other.owner.post("/providers", spare.provider(Api::OpenAi, "sk-other")).await.expect(201);
    let fallbacks = json!([{"provider": id, "model": "spare"}]);
    let runtime = json!({"kind": "llm", "provider": theirs["id"], "model": "small", "fallbacks": fallbacks});
    let problem = other.owner.post("/agents", json!({"name": "Free ride", "runtime": runtime})).await.expect(400);
    assert_has(&problem.to_string(), "runtime.fallbacks[0].provider");
}
