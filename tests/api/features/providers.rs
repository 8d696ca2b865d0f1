//! Providers: their sealed keys, and where they may point. Every address here is the test's own model server.

use serde_json::{Value, json};

use crate::support::assertions::{assert_hidden, invalid, refused};
use crate::support::caller::{Caller, answer, message};
use crate::support::client::Client;
use crate::support::model::{Api, Model, Script};
use crate::support::server::Server;
use crate::support::tenant::{Tenant, text};

const API_KEY: &str = "sk-only-the-model-may-see-this";

/// A provider, and an agent that runs on it.
struct Provider {
    path: String,
    slug: String,
    caller: Caller,
}

impl Provider {
    async fn new(tenant: &Tenant, made_by: &Client, model: &Model) -> Self {
        let id = text(&made_by.post("/providers", model.provider(Api::OpenAi, API_KEY)).await.expect(201)["id"]);
        let slug = tenant.agent(json!({"kind": "llm", "provider": id, "model": "small"})).await;
        Self { path: format!("/providers/{id}"), caller: tenant.key(&slug).await.caller, slug }
    }

    /// The `Authorization` header that a run sends to the model.
    async fn credential_sent(&self, model: &Model) -> Option<String> {
        assert_eq!(answer(&self.caller.send(message("Hi")).await), "Hello there.");
        model.last_call().headers.get("authorization").cloned()
    }
}

fn at(base_url: &str) -> Value {
    json!({"name": "Models", "kind": "openai", "base_url": base_url})
}

#[tokio::test]
async fn a_key_reaches_the_model_and_no_response_log_row_or_audit_entry() {
    let (server, model) = (Server::start_with(&[("PORTICO_LOG", "debug")]).await, Model::start().await);
    let tenant = Tenant::new(&server).await;
    let provider = Provider::new(&tenant, &tenant.owner, &model).await;
    let pasted = tenant.owner.patch(&provider.path, json!({"api_key": format!("{API_KEY}\n")})).await.expect(200);
    assert_eq!(provider.credential_sent(&model).await, Some(format!("Bearer {API_KEY}")));

    // Providers quote a wrong key in their errors.
    model.next(Script::refuses(401, &json!({"error": {"message": format!("Wrong key: {API_KEY}")}}).to_string()));
    let failed = provider.caller.send(message("Hi")).await;
    assert_eq!(failed["status"]["state"], "TASK_STATE_FAILED");
    let mut seen = vec![pasted, failed, model.last_call().body.clone()];
    seen.push(tenant.owner.post("/providers", model.provider(Api::Anthropic, API_KEY)).await.expect(201));
    seen.push(invalid(tenant.owner.patch(&provider.path, json!({"api_key": format!("{API_KEY}é")})).await, "api_key"));
    for path in ["/providers", &provider.path, "/agents", "/audit"] {
        seen.push(tenant.owner.get(path).await.expect(200));
    }
    assert_hidden(API_KEY, &format!("{seen:?}{}{}", server.dump().await, server.log()));
}

#[tokio::test]
async fn another_origin_drops_the_key_and_another_path_keeps_it() {
    let (server, model, other) = (Server::start().await, Model::start().await, Model::start().await);
    let tenant = Tenant::new(&server).await;
    let provider = Provider::new(&tenant, &tenant.owner, &model).await;
    let change = async |patch| tenant.owner.patch(&provider.path, patch).await.expect(200)["has_api_key"].clone();

    assert_eq!(change(json!({"name": "Moved", "base_url": format!("{}/beta/v1/", model.url)})).await, true);
    assert_eq!(provider.credential_sent(&model).await, Some(format!("Bearer {API_KEY}")));
    assert_eq!(model.last_call().path, "/beta/v1/chat/completions");

    assert_eq!(change(json!({"base_url": format!("{}/v1", other.url)})).await, false);
    assert_eq!(provider.credential_sent(&other).await, None);

    assert_eq!(change(json!({"base_url": format!("{}/v1", model.url), "api_key": "sk-new"})).await, true);
    assert_eq!(provider.credential_sent(&model).await.unwrap(), "Bearer sk-new");

    assert_eq!(change(json!({"api_key": null})).await, false);
    assert_eq!(provider.credential_sent(&model).await, None);
}

#[tokio::test]
async fn a_private_address_is_refused_in_any_spelling_naming_the_setting() {
    let (server, model) = (Server::start_with(&[("PORTICO_EGRESS_ALLOW", "")]).await, Model::start().await);
    let tenant = Tenant::new(&server).await;
    for host in ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f000001", "[::ffff:127.0.0.1]"] {
        let reply = tenant.owner.post("/providers", at(&format!("{}/v1", model.url.replace("127.0.0.1", host)))).await;
        let problem = refused(reply, 400, "address_refused");
        assert!(text(&problem["detail"]).contains("PORTICO_EGRESS_ALLOW"), "{problem}");
    }
    assert!(tenant.owner.items("/providers").await.is_empty());
}

#[tokio::test]
async fn a_platform_admins_address_needs_no_listing_until_a_tenant_changes_it() {
    let (server, model) = (Server::start_with(&[("PORTICO_EGRESS_ALLOW", "")]).await, Model::start().await);
    let tenant = Tenant::new(&server).await;
    let provider = Provider::new(&tenant, &tenant.support(&server).await, &model).await;

    // A form sends the unchanged URL back.
    let renamed = json!({"name": "Ours", "base_url": format!("{}/v1", model.url)});
    tenant.owner.patch(&provider.path, renamed).await.expect(200);
    let moved = json!({"base_url": format!("{}/internal/v1", model.url)});
    refused(tenant.owner.patch(&provider.path, moved).await, 400, "address_refused");
    assert!(provider.credential_sent(&model).await.is_some());
}

#[tokio::test]
async fn the_address_is_checked_again_when_a_run_connects() {
    let (server, model) = (Server::start_with(&[("PORTICO_EGRESS_ALLOW", "")]).await, Model::start().await);
    let tenant = Tenant::new(&server).await;
    let provider = Provider::new(&tenant, &tenant.support(&server).await, &model).await;
    for host in ["127.0.0.1", "localhost"] {
        // As if a tenant had saved it while it was listed, or while its name led elsewhere.
        let url = model.url.replace("127.0.0.1", host);
        server.execute(&format!("UPDATE provider SET set_by_operator = false, base_url = '{url}/v1'")).await;
        let status = &provider.caller.send(message("Hi")).await["status"];
        assert_eq!(status["state"], "TASK_STATE_FAILED");
        assert!(status["message"].to_string().contains("PORTICO_EGRESS_ALLOW"), "{status}");
    }
    assert!(model.calls().is_empty());
}

#[tokio::test]
async fn a_base_url_cannot_carry_a_secret_or_another_scheme() {
    let (server, model) = (Server::start().await, Model::start().await);
    let tenant = Tenant::new(&server).await;
    let address = model.url.trim_start_matches("http://");
    for url in ["http://user:sk-1@HOST/v1", "http://HOST/v1?key=sk-1", "http://HOST/v1#sk-1", "ftp://HOST/v1", "HOST"] {
        let problem = invalid(tenant.owner.post("/providers", at(&url.replace("HOST", address))).await, "base_url");
        assert_hidden("sk-1", &problem.to_string());
    }
}

#[tokio::test]
async fn a_provider_cannot_be_deleted_while_an_agent_uses_it() {
    let (server, model) = (Server::start().await, Model::start().await);
    let tenant = Tenant::new(&server).await;
    let provider = Provider::new(&tenant, &tenant.owner, &model).await;
    let problem = refused(tenant.owner.delete(&provider.path).await, 409, "conflict");
    assert!(text(&problem["detail"]).contains("“Sales analyst”"), "{problem}");
    tenant.owner.delete(&format!("/agents/{}", provider.slug)).await.expect(204);
    tenant.owner.delete(&provider.path).await.expect(204);
    tenant.owner.get(&provider.path).await.expect(404);
}

#[tokio::test]
async fn an_agent_cannot_use_another_tenants_provider() {
    let (server, model) = (Server::start().await, Model::start().await);
    let (tenant, other) = (Tenant::new(&server).await, Tenant::new(&server).await);
    let theirs = other.owner.post("/providers", model.provider(Api::OpenAi, API_KEY)).await.expect(201);
    let agent = json!({"name": "Free ride", "runtime": {"kind": "llm", "provider": theirs["id"], "model": "small"}});
    invalid(tenant.owner.post("/agents", agent.clone()).await, "runtime.provider");
    invalid(tenant.owner.patch(&format!("/agents/{}", tenant.echo_agent().await), agent).await, "runtime.provider");
}
