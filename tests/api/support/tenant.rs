//! An organization, set up through the management API.

use serde_json::{Value, json};

use super::caller::Caller;
use super::client::Client;
use super::server::Server;
use super::unique;

pub struct Tenant {
    pub id: String,
    pub server_url: String,
    /// The owner. Its base is the organization's routes, so paths read like `/agents`.
    pub owner: Client,
}

pub struct Key {
    pub id: String,
    pub caller: Caller,
    pub secret: String,
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

/// Makes a service token, and gives `maker`'s client with that token in place of its own.
pub async fn bearer(maker: &Client, path: &str, token: Value) -> Client {
    maker.bearing(&text(&maker.post(path, token).await.expect(201)["token"]))
}

impl Tenant {
    pub async fn new(server: &Server) -> Self {
        let user = server.sign_up(&format!("{}@portico.test", unique())).await;
        let id = text(&user.post("/api/v1/orgs", json!({"name": "Acme"})).await.expect(201)["id"]);
        Self { owner: user.at(&format!("{}/api/v1/orgs/{id}", server.url)), id, server_url: server.url.clone() }
    }

    /// A new user with this role. Like the owner's, the client's base is the organization's routes.
    pub async fn member(&self, server: &Server, role: &str) -> Client {
        let email = format!("{role}-{}@portico.test", unique());
        let invitation = self.owner.post("/invitations", json!({"email": email, "role": role})).await.expect(201);
        let user = server.sign_up(&email).await;
        user.post("/api/v1/invitations/accept", json!({"token": invitation["token"]})).await.expect(200);
        user.at(&self.owner.base)
    }

    /// A new service token named `CI`. Like the owner's, the client's base is the organization's routes.
    pub async fn token(&self, role: &str) -> Client {
        bearer(&self.owner, "/tokens", json!({"name": "CI", "role": role})).await
    }

    /// Grants support access for a day, and gives the platform admin at the organization's routes.
    pub async fn support(&self, server: &Server) -> Client {
        let until = chrono::Utc::now() + chrono::TimeDelta::days(1);
        self.owner.patch("", json!({"support_access_until": until})).await.expect(200);
        server.platform_admin().await.at(&self.owner.base)
    }

    /// Makes an agent and exposes it with no rate limit, since tests poll. Gives its slug.
    pub async fn agent(&self, runtime: Value) -> String {
        let agent = self.owner.post("/agents", json!({"name": "Sales analyst", "runtime": runtime})).await.expect(201);
        let slug = text(&agent["slug"]);
        self.configure(&slug, json!({"enabled": true, "rate_limit": 0})).await;
        slug
    }

    pub async fn echo_agent(&self) -> String {
        self.agent(json!({"kind": "echo"})).await
    }

    /// Changes an agent's A2A settings.
    pub async fn configure(&self, slug: &str, settings: Value) -> Value {
        self.owner.patch(&format!("/agents/{slug}/a2a"), settings).await.expect(200)
    }

    /// A new key, granted to the agent.
    pub async fn key(&self, slug: &str) -> Key {
        let key = self.owner.post("/keys", json!({"name": "Partner", "agents": [slug]})).await.expect(201);
        let (id, secret) = (text(&key["id"]), text(&key["key"]));
        Key { id, caller: Caller { client: self.endpoint(slug).bearing(&secret) }, secret }
    }

    /// A client without credentials, whose base is the agent's endpoint.
    pub fn endpoint(&self, slug: &str) -> Client {
        Client::new(&format!("{}/api/v1/a2a/agents/{slug}", self.server_url))
    }

    /// The amounts charged, as positive numbers, oldest first.
    pub async fn charges(&self) -> Vec<i64> {
        let entries = self.owner.items("/ledger?limit=1000").await.into_iter().rev();
        entries
            .filter(|entry| entry["kind"] == "charge")
            .map(|entry| -entry["amount_micros"].as_i64().unwrap())
            .collect()
    }
}
