//! During a deploy, a replica reads rows that another release wrote.

use serde_json::{Value, json};

use crate::support::assertions::{assert_mentions, assert_state, refused};
use crate::support::caller::message;
use crate::support::issuer::Issuer;
use crate::support::model::{Api, Model};
use crate::support::receiver::Receiver;
use crate::support::server::Server;
use crate::support::tenant::Tenant;

/// Gives the field `novel` to the object at each of `paths`, written like `headers,0`.
async fn add_fields(server: &Server, table: &str, column: &str, paths: &[&str]) {
    for path in paths {
        let field = if path.is_empty() { "novel".to_owned() } else { format!("{path},novel") };
        let update = format!(
            "UPDATE {table} SET {column} = jsonb_set({column}, '{{{field}}}', '[1]')
             WHERE jsonb_typeof({column} #> '{{{path}}}') = 'object'"
        );
        server.execute(&update).await;
        let changed = server.rows(&format!("SELECT 1 FROM {table} WHERE {column} #> '{{{field}}}' IS NOT NULL")).await;
        assert!(!changed.is_empty(), "no {table}.{column} has an object at {path:?}");
    }
}

#[tokio::test]
async fn an_agent_with_a_new_field_at_every_depth_is_shown_and_called_as_before() {
    let server = Server::start().await;
    let (tenant, model, remote) = (Tenant::new(&server).await, Model::start().await, Receiver::start().await);
    let provider = tenant.owner.post("/providers", model.provider(Api::OpenAi, "sk-scripted")).await.expect(201);
    let llm = json!({
        "kind": "llm", "provider": provider["id"], "model": "small",
        "fallbacks": [{"provider": provider["id"], "model": "large"}],
        "output_schema": {"type": "object", "properties": {"total": {"type": "number"}}},
    });
    let llm = tenant.agent(llm).await;
    let details = json!({
        "guardrails": [{"tool": "delete_*", "action": "deny"}],
        "skills": [{"id": "sums", "name": "Sums", "description": "Adds up."}],
    });
    tenant.owner.patch(&format!("/agents/{llm}"), details).await.expect(200);
    let remote = json!({
        "kind": "remote", "dialect": "task", "url": remote.url,
        "headers": [{"name": "X-Region", "value": "eu"}], "identity": {"user_id": "portico"},
    });
    tenant.agent(remote).await;
    // Neither of these can be saved by a tenant on this server.
    for runtime in
        [json!({"kind": "acp", "command": "coder"}), json!({"kind": "remote", "service": {"name": "sums", "port": 80}})]
    {
        let slug = tenant.echo_agent().await;
        server.execute(&format!("UPDATE agent SET runtime = '{runtime}' WHERE slug = '{slug}'")).await;
    }
    let echo = tenant.echo_agent().await;
    let key = tenant.key(&echo).await;
    let shown = async || {
        let mut agents = tenant.owner.items("/agents").await;
        for agent in &mut agents {
            agent["health"] = Value::Null;
        }
        (agents, tenant.owner.get(&format!("/agents/{echo}/a2a")).await.expect(200))
    };
    let before = shown().await;

    add_fields(&server, "agent", "runtime", &["", "fallbacks,0", "headers,0", "identity", "service"]).await;
    add_fields(&server, "agent", "guardrails", &["0"]).await;
    add_fields(&server, "agent", "skills", &["0"]).await;
    add_fields(&server, "agent", "exposure", &[""]).await;
    add_fields(&server, "price_list", "prices", &["", "default_model"]).await;

    assert_eq!(shown().await, before);
    assert_state(&key.caller.send(message("Hello")).await, "COMPLETED");
    tenant.owner.patch(&format!("/agents/{llm}"), json!({"name": "Renamed"})).await.expect(200);
}

#[tokio::test]
async fn a_channel_prices_and_coordination_with_new_fields_are_shown_as_before() {
    let server = Server::start().await;
    let (tenant, admin, issuer) = (Tenant::new(&server).await, server.platform_admin().await, Issuer::start().await);
    let channel = json!({"enabled": true, "config": issuer.config(json!({}))});
    let mut channel = tenant.owner.put("/channels/a2a", channel).await.expect(200);
    let issuer_name = channel["config"]["trusted_issuers"][0]["name"].clone();
    channel["config"]["allowed_agents"] = json!([{"name": "Bot", "actor_sub": "bot", "issuer": issuer_name}]);
    let channel = tenant.owner.put("/channels/a2a", channel).await.expect(200);
    let slug = tenant.echo_agent().await;
    let coordination = json!({"default_agent": slug, "roles": {"GATE": slug}});
    tenant.owner.put("/coordination", coordination.clone()).await.expect(200);
    let mut prices = admin.get("/api/platform/prices").await.expect(200);
    prices["models"] = json!({"small": prices["default_model"]});
    admin.put("/api/platform/prices", prices.clone()).await.expect(200);

    add_fields(&server, "channel", "saved", &["", "config", "config,trusted_issuers,0", "config,allowed_agents,0"])
        .await;
    add_fields(&server, "coordination", "settings", &[""]).await;
    add_fields(&server, "price_list", "prices", &["", "default_model", "models,small"]).await;

    assert_eq!(tenant.owner.get("/channels/a2a").await.expect(200), channel);
    assert_eq!(tenant.owner.get("/coordination").await.expect(200), coordination);
    assert_eq!(admin.get("/api/platform/prices").await.expect(200), prices);
}

#[tokio::test]
async fn a_request_with_a_new_field_at_any_depth_is_still_refused() {
    let server = Server::start().await;
    let owner = Tenant::new(&server).await.owner;
    let changes = [
        ("runtime", json!({"kind": "echo", "novel": 1})),
        ("runtime", json!({"kind": "acp", "command": "coder", "novel": 1})),
        ("runtime", json!({"kind": "remote", "backend": "shared", "identity": {"novel": 1}})),
        ("guardrails", json!([{"tool": "*", "action": "deny", "novel": 1}])),
        ("skills", json!([{"id": "sums", "name": "Sums", "description": "Adds up.", "novel": 1}])),
    ];
    for (field, value) in changes {
        let mut agent = json!({"name": "Analyst", "runtime": {"kind": "echo"}});
        agent[field] = value;
        let problem = refused(owner.post("/agents", agent).await, 400, "invalid_params");
        assert_mentions(&problem["detail"], "unknown field `novel`");
    }
}

#[tokio::test]
async fn an_audit_entry_with_an_action_of_another_release_is_shown() {
    let server = Server::start().await;
    let owner = Tenant::new(&server).await.owner;
    server.execute("UPDATE audit_entry SET action = 'org.founded' WHERE action = 'org.created'").await;
    assert_eq!(owner.items("/audit").await.last().unwrap()["action"], "org.founded");
}
