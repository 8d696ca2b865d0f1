//! The agent card.

use serde_json::json;

use crate::support::rig::Rig;
use crate::support::server::Server;

const CARD: &str = "/.well-known/agent-card.json";

#[tokio::test]
async fn one_public_card_serves_clients_of_both_versions() {
    let rig = Rig::llm().await;
    let endpoint = rig.tenant.endpoint(&rig.slug);
    let card = endpoint.get(CARD).await.expect(200);

    assert_eq!(card["name"], "Sales analyst");
    assert_eq!(card["url"], endpoint.base);
    assert_eq!(card["preferredTransport"], "JSONRPC");
    assert!(card["protocolVersion"].as_str().unwrap().starts_with("0.3"));
    let interface = json!({"url": endpoint.base, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
    assert!(card["supportedInterfaces"].as_array().unwrap().contains(&interface), "{card}");
    assert_eq!(card["capabilities"]["streaming"], true);
    assert_eq!(card["skills"].as_array().unwrap().len(), 1);
    assert_ne!(card["description"].as_str().unwrap(), "");
    assert_eq!(endpoint.get("/.well-known/agent.json").await.expect(200)["url"], card["url"]);
}

#[tokio::test]
async fn the_public_card_tells_nothing_of_the_set_up() {
    let rig = Rig::llm().await;
    rig.configure(json!({"allowed_models": ["secret-model"]})).await;
    let card = rig.tenant.endpoint(&rig.slug).get(CARD).await.expect(200).to_string();
    for private in ["secret-model", "Answer about sales", &rig.tenant.id, &format!("{}/v1", rig.model.url)] {
        assert!(!card.contains(private), "{private} is in {card}");
    }
}

#[tokio::test]
async fn a_card_is_revalidated_by_its_tag_until_the_agent_changes() {
    let rig = Rig::echo().await;
    let endpoint = rig.tenant.endpoint(&rig.slug);
    let first = endpoint.get(CARD).await;
    let tag = first.header("etag");
    assert!(first.header("cache-control").contains("max-age="));

    let strong = tag.strip_prefix("W/").expect("a signature's bytes can differ, so the tag is weak");
    for known in [tag.to_owned(), strong.to_owned(), format!("\"other\", {tag}")] {
        let again = endpoint.with_header("if-none-match", &known).get(CARD).await;
        assert_eq!((again.status, again.header("etag"), &again.body), (304, tag, &json!("")));
    }
    rig.tenant.owner.patch(&format!("/agents/{}", rig.slug), json!({"name": "Café"})).await.expect(200);
    let changed = endpoint.with_header("if-none-match", tag).get(CARD).await;
    assert_ne!(changed.header("etag"), tag);
    assert_eq!(changed.expect(200)["name"], "Café");
}

#[tokio::test]
async fn the_card_of_an_agent_that_is_off_looks_like_that_of_no_agent() {
    let rig = Rig::echo().await;
    let endpoint = rig.tenant.endpoint(&rig.slug);
    let tag = endpoint.get(CARD).await.header("etag").to_owned();
    rig.configure(json!({"enabled": false})).await;

    let off = endpoint.with_header("if-none-match", &tag).get(CARD).await.expect(404);
    assert_eq!(off, rig.tenant.endpoint("nobody-k3f9").get(CARD).await.expect(404));
}

#[tokio::test]
async fn urls_come_from_the_base_url_and_never_from_the_request() {
    let server = Server::start_with(&[("PORTICO_BASE_URL", "https://gateway.test/agents/")]).await;
    let rig = Rig::on(server, None).await;
    let public = format!("https://gateway.test/agents/api/v1/a2a/agents/{}", rig.slug);
    let endpoint = rig.tenant.endpoint(&rig.slug).with_header("x-forwarded-host", "proxy.test");

    let card = endpoint.get(CARD).await.expect(200);
    assert_eq!([&card["url"], &card["supportedInterfaces"][0]["url"]], [&json!(public); 2]);
    let settings = rig.tenant.configure(&rig.slug, json!({})).await;
    assert_eq!(settings["endpoint_url"], public);
    assert_eq!(settings["card_url"], format!("{public}{CARD}"));
    assert!(settings["curl"].as_str().unwrap().contains(&public));
}

#[tokio::test]
async fn the_extended_card_needs_a_key_and_lists_the_models() {
    let rig = Rig::llm().await;
    rig.configure(json!({"allowed_models": ["large-model"]})).await;
    for method in ["GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"] {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method});
        rig.tenant.endpoint(&rig.slug).post("", call.clone()).await.expect(401);
        let card = rig.caller.client.post("", call).await.expect(200)["result"].take();
        assert_eq!(card["name"], "Sales analyst");
        assert!(card.to_string().contains("large-model"), "{card}");
    }
}
