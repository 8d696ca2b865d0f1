//! API keys and their grants.

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::assertions::{assert_hidden, column, invalid, refused};
use crate::support::caller::{Caller, message};
use crate::support::client::Reply;
use crate::support::server::Server;
use crate::support::tenant::{Key, Tenant, text};

struct Granted {
    server: Server,
    tenant: Tenant,
    slug: String,
    key: Key,
}

impl Granted {
    async fn new() -> Self {
        let server = Server::start().await;
        let tenant = Tenant::new(&server).await;
        let slug = tenant.echo_agent().await;
        Self { key: tenant.key(&slug).await, server, tenant, slug }
    }

    fn key_path(&self) -> String {
        format!("/keys/{}", self.key.id)
    }

    fn grant_path(&self, slug: &str) -> String {
        format!("/agents/{slug}/grants/{}", self.key.id)
    }

    async fn grants(&self) -> Vec<Value> {
        self.tenant.owner.items(&format!("/agents/{}/grants", self.slug)).await
    }

    /// The HTTP status of a call with the key.
    async fn call(&self, slug: &str) -> u16 {
        let caller = Caller { client: self.tenant.endpoint(slug).bearing(&self.key.secret) };
        caller.rpc("SendMessage", json!({"message": message("Hi")})).await.status
    }

    /// What the grant shows, and what a call gets.
    async fn assert_status(&self, status: &str, http_status: u16) {
        assert_eq!(column(&self.grants().await, "status"), [status]);
        assert_eq!(self.call(&self.slug).await, http_status);
    }
}

#[tokio::test]
async fn a_key_is_shown_once_and_stored_as_its_sha_256() {
    let granted = Granted::new().await;
    let Granted { server, tenant, key, .. } = &granted;
    assert!(key.secret.starts_with("ptk_") && key.secret.len() >= 4 + 43, "256 bits take 43 characters");
    granted.assert_status("active", 200).await;
    let matching = format!("SELECT id FROM api_key WHERE key_hash = sha256('{}')", key.secret);
    assert_eq!(column(&server.rows(&matching).await, "id"), [key.id.as_str()]);
    for path in ["/keys", &granted.key_path(), "/audit"] {
        assert_hidden(&key.secret, &tenant.owner.get(path).await.expect(200).to_string());
    }
    assert_hidden(&key.secret, &(server.dump().await + &server.log()));
}

#[tokio::test]
async fn creating_and_granting_is_one_step_or_none() {
    let Granted { server, tenant, slug, .. } = &Granted::new().await;
    let foreign = Tenant::new(server).await.echo_agent().await;
    let entries = tenant.owner.items("/audit").await;
    for unknown in [foreign.as_str(), "nobody-0000"] {
        invalid(tenant.owner.post("/keys", json!({"name": "Half", "agents": [slug, unknown]})).await, "agents");
    }
    invalid(tenant.owner.post("/keys", json!({"name": "Half", "scopes": ["root"]})).await, "scopes");
    assert_eq!(column(&tenant.owner.items("/keys").await, "name"), ["Partner"]);
    assert_eq!(tenant.owner.items("/audit").await, entries);

    let second = tenant.echo_agent().await;
    let key = tenant.owner.post("/keys", json!({"name": "Both", "agents": [slug, second, slug]})).await.expect(201);
    for slug in [slug, &second] {
        Caller { client: tenant.endpoint(slug).bearing(&text(&key["key"])) }.send(message("Hi")).await;
    }
}

#[tokio::test]
async fn a_deactivated_key_is_refused_until_it_is_reactivated() {
    let granted = Granted::new().await;
    granted.assert_status("active", 200).await;
    granted.tenant.owner.patch(&granted.key_path(), json!({"active": false})).await.expect(200);
    granted.assert_status("inactive", 401).await;
    granted.tenant.owner.patch(&granted.key_path(), json!({"name": "Renamed"})).await.expect(200);
    granted.assert_status("inactive", 401).await;
    granted.tenant.owner.patch(&granted.key_path(), json!({"active": true})).await.expect(200);
    granted.assert_status("active", 200).await;
}

#[tokio::test]
async fn an_expired_key_is_refused_until_its_expiry_is_lifted() {
    let granted = Granted::new().await;
    let (owner, path) = (&granted.tenant.owner, granted.key_path());
    invalid(owner.post("/keys", json!({"name": "Old", "expires_at": "2020-01-01T00:00:00Z"})).await, "expires_at");
    let key = owner.patch(&path, json!({"expires_at": "2999-01-01T02:00:00+02:00"})).await.expect(200);
    assert_eq!(key["expires_at"], "2999-01-01T00:00:00Z");
    granted.assert_status("active", 200).await;

    granted.server.execute("UPDATE api_key SET expires_at = now() - interval '1 second'").await;
    granted.assert_status("expired", 401).await;
    owner.patch(&path, json!({"expires_at": null})).await.expect(200);
    granted.assert_status("active", 200).await;
}

#[tokio::test]
async fn a_revoked_key_cannot_be_brought_back() {
    let granted = Granted::new().await;
    let owner = &granted.tenant.owner;
    granted.assert_status("active", 200).await;
    owner.delete(&granted.key_path()).await.expect(204);
    refused(owner.patch(&granted.key_path(), json!({"active": true})).await, 404, "not_found");
    refused(owner.put(&granted.grant_path(&granted.slug), json!({})).await, 404, "not_found");
    assert_eq!(granted.call(&granted.slug).await, 401);
    assert!(granted.grants().await.is_empty() && owner.items("/keys").await.is_empty());
}

#[tokio::test]
async fn a_key_reaches_only_the_agents_that_it_is_granted() {
    let granted = Granted::new().await;
    let (owner, second) = (&granted.tenant.owner, granted.tenant.echo_agent().await);
    assert_eq!(granted.call(&second).await, 404);
    Reply::to(owner.request(Method::PUT, &granted.grant_path(&second))).await.expect(200);
    assert_eq!(granted.call(&second).await, 200);

    owner.delete(&granted.grant_path(&second)).await.expect(204);
    assert_eq!([granted.call(&second).await, granted.call(&granted.slug).await], [404, 200]);
    refused(owner.delete(&granted.grant_path(&second)).await, 404, "not_found");
}

#[tokio::test]
async fn a_grant_shows_when_it_was_last_used_and_keeps_that_through_a_new_budget() {
    let granted = Granted::new().await;
    let Granted { server, tenant, slug, key } = &granted;
    let elsewhere = tenant.echo_agent().await;
    tenant.owner.put(&granted.grant_path(&elsewhere), json!({})).await.expect(200);
    assert_eq!(granted.call(&elsewhere).await, 200);
    let unused = granted.grants().await.remove(0);
    assert_eq!([&unused["key_id"], &unused["name"]], [&key.id, "Partner"]);
    assert!(unused["last_used_at"].is_null());

    for _ in 0..2 {
        let before = Utc::now() - TimeDelta::milliseconds(1);
        key.caller.result("ListTasks", json!({})).await;
        let grant = tenant.owner.put(&granted.grant_path(slug), json!({"monthly_budget_micros": 5})).await.expect(200);
        let used: DateTime<Utc> = text(&grant["last_used_at"]).parse().unwrap();
        assert!((before..=Utc::now()).contains(&used), "{grant}");
        assert_eq!((&grant["monthly_budget_micros"], granted.grants().await.len()), (&json!(5), 1));
        server.execute("UPDATE key_grant SET last_used_at = now() - interval '1 hour'").await;
    }
}
