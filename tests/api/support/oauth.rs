//! OAuth both ways: a client that calls as a member, and a server that Portico needs an admin's consent for.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use super::client::{Client, Reply};
use super::issuer::encode;
use super::receiver::Receiver;
use super::tenant::{Tenant, text};
use super::unique;

pub const CLIENT_NAME: &str = "Concierge";
pub const UPSTREAM_SECRET: &str = "upstream-client-secret-0123";
pub const UPSTREAM_TOKEN: &str = "upstream-access-token-0123";
const VERIFIER: &str = "a-verifier-that-is-at-least-forty-three-characters-long";

fn parameter(url: &Value, name: &str) -> String {
    let query: HashMap<_, _> = Url::parse(&text(url)).unwrap().query_pairs().into_owned().collect();
    query[name].clone()
}

/// One with a secret, which the owner has bound to a key.
pub struct OAuthClient {
    pub id: String,
    pub secret: String,
    server_url: String,
}

/// The query of a client's authorization request.
pub fn authorization(client_id: &str) -> String {
    let challenge = encode(digest(&SHA256, VERIFIER.as_bytes()));
    format!("response_type=code&client_id={client_id}&code_challenge={challenge}&code_challenge_method=S256")
}

impl OAuthClient {
    pub async fn bind(tenant: &Tenant, key_id: &str) -> Self {
        let client = json!({"name": CLIENT_NAME, "key_id": key_id, "redirect_uris": ["https://app.acme.test/back"]});
        let made = tenant.owner.post("/oauth-clients", client).await.expect(201);
        Self { id: text(&made["id"]), secret: text(&made["client_secret"]), server_url: tenant.server_url.clone() }
    }

    /// The member consents. It gives the token endpoint's answer.
    pub async fn authorize(&self, member: &Client) -> Value {
        let given = member.post("/oauth-consents", json!({"query": authorization(&self.id)})).await.expect(200);
        let code = parameter(&given["url"], "code");
        self.ask(&format!("grant_type=authorization_code&code={code}&code_verifier={VERIFIER}")).await.expect(200)
    }

    pub async fn refresh(&self, tokens: &Value) -> Reply {
        self.ask(&format!("grant_type=refresh_token&refresh_token={}", text(&tokens["refresh_token"]))).await
    }

    async fn ask(&self, form: &str) -> Reply {
        let request = Client::new(&self.server_url).request(Method::POST, "/api/v1/oauth/token");
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        Reply::to(request.basic_auth(&self.id, Some(&self.secret)).body(form.to_owned())).await
    }
}

/// A resource that is its own authorization server, and gives a token for any code.
pub struct Protected(Receiver);

impl Protected {
    pub async fn start() -> Self {
        let server = Receiver::start().await;
        let origin = format!("http://127.0.0.1:{}", server.port);
        // One document serves as the resource's metadata, the server's, and the token endpoint's answer.
        let document = json!({
            "resource": origin, "authorization_servers": [origin], "issuer": origin,
            "authorization_endpoint": server.url, "token_endpoint": server.url,
            "code_challenge_methods_supported": ["S256"], "access_token": UPSTREAM_TOKEN, "token_type": "Bearer",
        });
        server.answer(200, &document.to_string());
        Self(server)
    }

    fn settings() -> Value {
        json!({"grant": "authorization_code", "client_id": "portico", "client_secret": UPSTREAM_SECRET})
    }

    /// Gives the id of a new connector to it.
    pub async fn connector(&self, tenant: &Tenant) -> String {
        let connector = json!({"name": unique(), "url": self.0.url, "oauth": Self::settings()});
        text(&tenant.owner.post("/connectors", connector).await.expect(201)["id"])
    }

    /// Gives the slug of a new agent that fronts it.
    pub async fn agent(&self, tenant: &Tenant) -> String {
        let identity = json!({"oauth": Self::settings()});
        tenant.agent(json!({"kind": "remote", "dialect": "task", "url": self.0.url, "identity": identity})).await
    }
}

/// The body that finishes a consent, given the reply that started it.
pub fn callback(started: &Value) -> Value {
    json!({"flow": started["flow"], "state": parameter(&started["url"], "state"), "code": "any"})
}

/// `resource` is the path of a connector or an agent.
pub async fn connect(admin: &Client, resource: &str) {
    let started = admin.post(&format!("{resource}/consent/start"), json!({})).await.expect(200);
    admin.post(&format!("{resource}/consent/finish"), callback(&started)).await.expect(200);
}
