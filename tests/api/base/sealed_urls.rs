//! Credentials in URLs.

use portico::base::secrets::urls::shown;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::assertions::{assert_has, assert_state};
use crate::support::caller::message;
use crate::support::mcp::Answer;
use crate::support::receiver::Receiver;
use crate::support::shop::{Shop, calling};
use crate::support::tenant::text;

const KEYED: &str = "/s/k7Qw9zSecret01?k=Secret02";
const READ: [&str; 7] = ["/connectors", "/providers", "/agents", "/audit", "/approval-webhook", "/billing", "/export"];

fn origin(url: &str) -> String {
    url::Url::parse(url).unwrap().origin().ascii_serialization()
}

async fn assert_nothing_shows_a_secret(shop: &Shop) {
    for route in READ {
        let reply = shop.tenant.owner.request(Method::GET, route).send().await.unwrap().text().await.unwrap();
        assert!(!reply.contains("Secret0"), "{route}: {reply}");
    }
    assert!(!shop.server.dump().await.contains("Secret0") && !shop.server.log().contains("Secret0"));
}

/// The model, the connector, a remote agent and the approval webhook are each called at their whole URL.
async fn assert_all_are_reached(shop: &Shop, remote: &str, upstream: &Receiver, hook: &Receiver) {
    shop.mcp.next(Answer::Failure("Cannot POST /s/k7Qw9zSecret01".into()));
    assert_state(&shop.run(calling("lookup")).await, "COMPLETED");
    assert_has(&shop.mcp.text_of_call(), KEYED);
    assert_has(&shop.results()[0], "/s/[redacted]");
    assert_eq!(shop.model.last_call().path, "/Secret03/v1/chat/completions");
    shop.pause().await;
    assert_eq!(hook.request(0).await.path, KEYED);
    shop.tenant.key(remote).await.caller.send(message("Hi")).await;
    assert_eq!(upstream.requests().pop().unwrap().path, "/s/k7Qw9zSecret01/task?k=Secret02");
}

#[test]
fn a_url_is_shown_whole_only_if_no_credential_can_be_in_it() {
    for path in ["", "/", "/mcp", "/api/v1/a2a/", "/v1beta/openai", "/openai/deployments/gpt?api-version=2024-10-21"] {
        assert_eq!(shown(&format!("https://example.com{path}")), format!("https://example.com{path}"));
    }
    for path in ["/swordfish/mcp", "/mcp?k=1", "/mcp?swordfish", "/mcp#key", "/mcp;key=1", "/v12345678", "/projects/x"]
    {
        assert_eq!(shown(&format!("https://example.com:8443{path}")), "https://example.com:8443");
    }
}

#[tokio::test]
async fn a_url_with_a_credential_is_used_and_never_shown_and_survives_being_sent_back() {
    let (shop, upstream, hook) = (Shop::gated().await, Receiver::start().await, Receiver::start().await);
    let owner = &shop.tenant.owner;
    upstream.answer(200, r#"{"result": "Done"}"#);
    let connector = format!("/connectors/{}", shop.connector);
    let saved = owner.patch(&connector, json!({"url": origin(&shop.mcp.url) + KEYED})).await.expect(200);
    assert_eq!((&saved["url"], &saved["url_sealed"]), (&json!(origin(&shop.mcp.url)), &json!(true)));
    owner.patch(&connector, json!({"url": saved["url"]})).await.expect(200);

    let provider = format!("/providers/{}", text(&owner.items("/providers").await[0]["id"]));
    let saved =
        owner.patch(&provider, json!({"base_url": format!("{}/Secret03/v1", shop.model.url)})).await.expect(200);
    owner.patch(&provider, json!({"base_url": saved["base_url"]})).await.expect(200);

    let saved = owner.put("/approval-webhook", json!({"url": origin(&hook.url) + KEYED})).await.expect(200);
    owner.put("/approval-webhook", json!({"url": saved["url"], "token": "new"})).await.expect(200);
    owner.patch("/billing", json!({"webhook_url": origin(&hook.url) + KEYED})).await.expect(200);

    let remote =
        shop.tenant.agent(json!({"kind": "remote", "dialect": "task", "url": origin(&upstream.url) + KEYED})).await;
    let agent = format!("/agents/{remote}");
    let runtime = owner.get(&agent).await.expect(200)["runtime"].take();
    assert_eq!(owner.patch(&agent, json!({"runtime": runtime})).await.expect(200)["runtime"], runtime);
    let copy = owner.post("/agents", json!({"name": "Copy", "runtime": runtime})).await.expect(400);
    assert_has(&copy.to_string(), "only the origin of a sealed URL");

    assert_all_are_reached(&shop, &remote, &upstream, &hook).await;
    assert_nothing_shows_a_secret(&shop).await;
    let plain = owner.patch(&connector, json!({"url": shop.mcp.url})).await.expect(200);
    assert_eq!((&plain["url"], &plain["url_sealed"]), (&json!(shop.mcp.url), &json!(false)));
}

#[tokio::test]
async fn a_sealed_card_url_is_kept_and_goes_to_no_other_origin() {
    let (shop, upstream, other) = (Shop::open().await, Receiver::answering(503).await, Receiver::answering(503).await);
    let slug = shop.tenant.agent(json!({"kind": "remote", "url": upstream.url, "card_url": KEYED})).await;
    let (owner, agent) = (&shop.tenant.owner, format!("/agents/{slug}"));
    let mut runtime: Value = owner.get(&agent).await.expect(200)["runtime"].take();
    assert_eq!(runtime["card_url"], "[sealed]");
    let asked = upstream.count();
    owner.patch(&agent, json!({"runtime": runtime})).await.expect(200);
    assert_eq!(upstream.request(asked).await.path, KEYED);
    runtime["url"] = json!(other.url);
    owner.patch(&agent, json!({"runtime": runtime})).await.expect(400);
    assert_eq!(other.count(), 0);
    assert_nothing_shows_a_secret(&shop).await;
}

#[tokio::test]
async fn urls_that_were_stored_in_the_clear_are_sealed_at_the_start() {
    let (mut shop, upstream, hook) = (Shop::gated().await, Receiver::start().await, Receiver::start().await);
    upstream.answer(200, r#"{"result": "Done"}"#);
    let remote = shop.tenant.agent(json!({"kind": "remote", "dialect": "task", "url": upstream.url})).await;
    shop.tenant.owner.put("/approval-webhook", json!({"url": hook.url, "token": "hook-token"})).await.expect(200);
    let as_released = format!(
        "UPDATE connector SET url = replace(url, '/mcp', '{KEYED}');
        UPDATE provider SET base_url = replace(base_url, '/v1', '/Secret03/v1');
        UPDATE webhook_endpoint SET url = replace(url, '/hook', '{KEYED}');
        UPDATE agent SET runtime = replace(runtime::text, '/hook', '{KEYED}')::jsonb;
        UPDATE audit_entry SET detail = replace(replace(detail::text, '/mcp', '/Secret01'), '/v1', '/Secret03')::jsonb;
        DELETE FROM platform_setting WHERE name = 'audit_urls_hidden'"
    );
    shop.server.execute(&as_released).await;
    shop.rig.server.crash_and_restart().await;
    assert_nothing_shows_a_secret(&shop).await;
    assert_all_are_reached(&shop, &remote, &upstream, &hook).await;
    assert_eq!(hook.request(0).await.header("authorization"), "Bearer hook-token");
}

#[tokio::test]
async fn names_in_a_url_mask_no_tool_or_result() {
    let shop = Shop::open().await;
    let url = format!("{}/text2sqlagent/lookup?keyspace=refund", origin(&shop.mcp.url));
    shop.tenant.owner.patch(&format!("/connectors/{}", shop.connector), json!({"url": url})).await.expect(200);
    shop.mcp.next(Answer::Text("text2sqlagent made the refund".into()));
    shop.run(calling("refund")).await;
    assert_eq!(shop.results(), ["text2sqlagent made the refund"]);
}
