//! Two tenants with someone in every role, and real resources for a request to name.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::Operation;
use super::table::{ACTORS, Actor, LOG, OK, PRICES};
use crate::support::caller::{Caller, message};
use crate::support::channel::{CHANNEL, enabled};
use crate::support::client::{Client, Reply};
use crate::support::identity_provider::IdentityProvider;
use crate::support::issuer::{ISS, Issuer};
use crate::support::mcp::Mcp;
use crate::support::model::{Api, Model, Script};
use crate::support::oauth::{self, OAuthClient, Protected};
use crate::support::outbox::{add_push, start_with_push};
use crate::support::receiver::Receiver;
use crate::support::server::{PASSWORD, Server};
use crate::support::shop::asking;
use crate::support::tenant::{Key, Tenant, bearer, text};
use crate::support::upload::{FORM, FORM_TYPE};
use crate::support::users::{email_of, log_in, new_email, user_id};
use crate::support::{eventually, stripe, unique};

/// A tenant, and a key that is granted to each agent made for a request.
pub struct Side {
    pub tenant: Tenant,
    key: Key,
}

impl Side {
    async fn new(server: &Server, scopes: &[&str]) -> Self {
        let tenant = Tenant::new(server).await;
        let slug = tenant.echo_agent().await;
        tenant.owner.put("/coordination", json!({"default_agent": slug})).await.expect(200);
        let key = tenant
            .owner
            .post("/keys", json!({"name": "Partner", "agents": [slug], "scopes": scopes}))
            .await
            .expect(201);
        let (id, secret) = (text(&key["id"]), text(&key["key"]));
        Self { key: Key { id, caller: Caller { client: tenant.endpoint(&slug).bearing(&secret) }, secret }, tenant }
    }
}

pub struct Cast<'a> {
    server: &'a Server,
    pub ours: Side,
    pub theirs: Side,
    /// In the order of `ACTORS`.
    clients: [Client; ACTORS.len()],
    issuer: Issuer,
    identity_provider: IdentityProvider,
    model: Model,
    receiver: Receiver,
    tool_server: Mcp,
    remote_agent: Receiver,
    protected: Protected,
}

impl<'a> Cast<'a> {
    pub async fn new(server: &'a Server) -> Self {
        let (ours, theirs) = (Side::new(server, &["coordinate"]).await, Side::new(server, &[]).await);
        let (issuer, platform_admin) = (Issuer::start().await, server.platform_admin().await);
        let agent = ours.tenant.echo_agent().await;
        ours.tenant.configure(&agent, json!({"allow_jwt": true})).await;
        platform_admin.put(CHANNEL, enabled(issuer.config(json!({"agent": agent})))).await.expect(200);
        let clients = [
            server.anonymous(),
            ours.key.caller.client.clone(),
            theirs.key.caller.client.clone(),
            server.anonymous().bearing(&issuer.direct("alice")),
            ours.tenant.owner.clone(),
            ours.tenant.member(server, "admin").await,
            ours.tenant.member(server, "member").await,
            ours.tenant.member(server, "finance").await,
            theirs.tenant.owner.clone(),
            platform_admin.clone(),
            platform_admin.clone(),
            ours.tenant.token("admin").await,
            bearer(&platform_admin, "/api/platform/tokens", json!({"name": "Billing"})).await,
        ];
        let clients = clients.map(|client| client.at(&server.url));
        let model = Model::start().await;
        let receiver = Receiver::start().await;
        let tool_server = Mcp::start(&["find_order"]).await;
        let remote_agent = Receiver::start().await;
        remote_agent.answer_calls(|_| json!({"message": {"role": "ROLE_AGENT", "parts": [{"url": "/report.json"}]}}));
        remote_agent.answer(200, r#"{"name": "Its card and its file", "url": "/hook"}"#);
        let identity_provider = IdentityProvider::start().await;
        let protected = Protected::start().await;
        Self {
            server,
            ours,
            theirs,
            clients,
            issuer,
            identity_provider,
            model,
            receiver,
            tool_server,
            remote_agent,
            protected,
        }
    }

    pub fn client(&self, actor: Actor) -> &Client {
        &self.clients[actor as usize]
    }

    /// Someone whom the operation lets in.
    pub fn entitled_to(&self, operation: &Operation) -> &Client {
        self.client(*ACTORS.iter().find(|actor| matches!(operation.rule[**actor as usize], OK | LOG)).unwrap())
    }

    pub fn scene(&'a self, side: &'a Side, operation: &'a Operation) -> Scene<'a> {
        Scene { cast: self, side, operation, actor: None, made: HashMap::new() }
    }
}

/// The resources of one request. They are new each time, since the request may delete them.
pub struct Scene<'a> {
    cast: &'a Cast<'a>,
    side: &'a Side,
    operation: &'a Operation,
    /// Who will send it, if it matters that this is not the owner.
    actor: Option<Actor>,
    made: HashMap<String, String>,
}

impl Scene<'_> {
    pub fn sent_by(self, actor: Actor) -> Self {
        Self { actor: Some(actor), ..self }
    }

    async fn make(&mut self, name: &str) -> String {
        let (server, tenant) = (self.cast.server, &self.side.tenant);
        match name {
            // It may be suspended, and would then refuse every later request unread.
            "org" if self.operation.id == "set_org_controls" => Tenant::new(server).await.id,
            "org" if self.operation.id == "record_refund" => self.deleted_org().await,
            "org" if self.operation.id.ends_with("_org_price_list") => self.org_with_own_prices().await,
            "org" => tenant.id.clone(),
            "top_up" => self.create("/top-ups", r#"{"amount_micros": 1000000}"#).await,
            "slug" if self.operation.id.ends_with("_agent_consent") => self.cast.protected.agent(tenant).await,
            "slug" => self.granted_agent().await,
            "own_key" => self.side.key.id.clone(),
            "client" => OAuthClient::bind(tenant, &self.side.key.id).await.id,
            "authorization" => oauth::authorization(&self.get("client").await),
            "consent" => self.owners_consent().await,
            "callback" => self.callback().await,
            "resource" => uuid::Uuid::new_v4().to_string(),
            "key" | "caller" => tenant.key(&self.get("slug").await).await.id,
            "user" => user_id(server, &tenant.member(server, "member").await).await,
            "login" => self.spare_login().await,
            "provider" => {
                self.create("/providers", r#"{"name": "M", "kind": "openai", "base_url": "$model_server/v1"}"#).await
            }
            "conversation" => text(&self.post("/agents/$slug/chat", r#"{"text": "Hello"}"#).await["conversation_id"]),
            "invitation" if self.operation.path.starts_with("/api/platform") => self.customer_invitation().await,
            "invitation" => self.create("/invitations", r#"{"email": "$new_email", "role": "member"}"#).await,
            "outsiders_invitation" => self.outsiders_invitation().await,
            "identity" => self.create("/identities", &json!({"issuer": ISS, "subject": unique()}).to_string()).await,
            "signing_key" => self.retired_signing_key().await,
            "delivery" => self.delivery().await,
            "connector" if self.operation.id.ends_with("_consent") => self.cast.protected.connector(tenant).await,
            "connector" => self.create("/connectors", r#"{"name": "$new_name", "url": "$tool_server"}"#).await,
            "approval" => self.pending_approval().await,
            "approval_webhook" => {
                let webhook = json!({"url": self.cast.receiver.url});
                text(&tenant.owner.put("/approval-webhook", webhook).await.expect(200)["url"])
            }
            "base" => self.create("/knowledge-bases", r#"{"name": "Policies"}"#).await,
            "document" => self.document().await,
            "token" => self.cast.issuer.direct("alice"),
            "receiver" => self.cast.receiver.url.clone(),
            "tool_server" => self.cast.tool_server.url.clone(),
            "new_name" => unique(),
            "number" => "1".into(),
            "service_token" if self.operation.path.starts_with("/api/platform") => {
                let admin = self.cast.client(Actor::PlatformAdmin);
                text(&admin.post("/api/platform/tokens", json!({"name": "Spare"})).await.expect(201)["id"])
            }
            "service_token" => self.create("/tokens", r#"{"name": "Spare", "role": "member"}"#).await,
            "reset_token" => self.reset_token().await,
            "sso" => {
                let settings = self.cast.identity_provider.settings(json!({}));
                text(&tenant.owner.put("/sso", settings).await.expect(200)["issuer"])
            }
            "sign_in" => {
                let person = json!({"sub": unique(), "email": new_email()});
                self.cast.identity_provider.authorize(tenant, None, person).await.to_string()
            }
            "month" => "2026-01".into(),
            "config" => self.push_config().await,
            "task" | "file" if self.operation.id == "get_task_file" => self.task_with_file(name).await,
            "task" if self.operation.id == "follow_chat" => {
                text(&self.post("/agents/$slug/chat", r#"{"text": "Hello"}"#).await["task_id"])
            }
            "task" if self.operation.id.starts_with("rest_") || self.operation.id == "cancel_task" => {
                self.paused_task().await
            }
            "task" => text(&self.side.key.caller.send(message("Hello")).await["id"]),
            "session" => text(&self.side.key.caller.send(message("Hello")).await["contextId"]),
            "email" => email_of(server, &tenant.owner).await,
            "new_email" => new_email(),
            "password" => PASSWORD.into(),
            "model_server" => self.cast.model.url.clone(),
            "server" => server.url.clone(),
            _ => panic!("{} needs a way to make ${name}", self.operation.id),
        }
    }

    pub async fn get(&mut self, name: &str) -> String {
        if !self.made.contains_key(name) {
            let value = Box::pin(self.make(name)).await;
            self.set(name, value);
        }
        self.made[name].clone()
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.made.insert(name.to_owned(), value);
    }

    /// The operation's path and body, filled in.
    pub async fn request(&mut self) -> (String, String) {
        // An organization has only one, so no parameter names it.
        if self.operation.path.ends_with("/approval-webhook") {
            self.get("approval_webhook").await;
        }
        if self.operation.path.contains("/sso") {
            self.get("sso").await;
        }
        if let Some(resource) = self.operation.path.strip_suffix("/consent")
            && self.made.is_empty()
        {
            let resource = self.fill(resource).await;
            oauth::connect(&self.side.tenant.owner.at(&self.cast.server.url), &resource).await;
        }
        // Every actor comes from one address, which may ask only so often.
        if self.operation.id == "request_password_reset" {
            self.cast.server.execute("DELETE FROM password_attempt").await;
        }
        (self.fill(&self.operation.path).await, self.fill(self.operation.body).await)
    }

    async fn fill(&mut self, template: &str) -> String {
        let mut pieces = template.split('$');
        let mut filled = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_lowercase() || letter == '_');
            filled += &(self.get(&piece[..piece.len() - rest.len()]).await + rest);
        }
        filled
    }

    /// As the owner, under the organization's routes.
    async fn post(&mut self, path: &str, body: &str) -> Value {
        let (path, body) = (self.fill(path).await, self.fill(body).await);
        let reply = self.side.tenant.owner.post(&path, body.parse().unwrap()).await;
        assert!(reply.status < 300, "{path}: {}", reply.body);
        reply.body
    }

    async fn create(&mut self, path: &str, body: &str) -> String {
        text(&self.post(path, body).await["id"])
    }

    /// One that can pause, if the request names one of its tasks.
    async fn granted_agent(&self) -> String {
        let Side { tenant, key } = self.side;
        let slug = if self.operation.path.contains("$file") {
            tenant.agent(json!({"kind": "remote", "url": self.cast.remote_agent.url})).await
        } else if self.operation.path.contains("$task") {
            let provider = tenant.owner.post("/providers", self.cast.model.provider(Api::OpenAi, "sk-scripted")).await;
            tenant.agent(json!({"kind": "llm", "provider": provider.expect(201)["id"], "model": "small"})).await
        } else {
            tenant.echo_agent().await
        };
        tenant.owner.put(&format!("/agents/{slug}/grants/{}", key.id), json!({})).await.expect(200);
        if self.operation.has_tag("mcp") || self.operation.has_tag("openai") {
            tenant.configure(&slug, json!({"mcp": true, "openai": true})).await;
        }
        slug
    }

    async fn owners_consent(&mut self) -> String {
        self.post("/oauth-consents", r#"{"query": "$authorization"}"#).await;
        text(&self.side.tenant.owner.items("/oauth-consents").await[0]["id"])
    }

    /// Only whoever started a consent can finish it. The owner starts it for an actor who may not.
    async fn callback(&mut self) -> String {
        let start = self.fill(&self.operation.path.replace("/finish", "/start")).await;
        let owner = self.side.tenant.owner.at(&self.cast.server.url);
        let entitled = self.actor.filter(|actor| self.operation.rule[*actor as usize] == LOG);
        let starter = entitled.map_or(&owner, |actor| self.cast.client(actor));
        oauth::callback(&starter.post(&start, json!({})).await.expect(200)).to_string()
    }

    async fn caller(&mut self) -> Caller {
        Caller { client: self.side.tenant.endpoint(&self.get("slug").await).bearing(&self.side.key.secret) }
    }

    async fn paused_task(&mut self) -> String {
        self.cast.model.next(asking());
        text(&self.caller().await.send(message("Hello")).await["id"])
    }

    /// Makes both the `task` and its `file`, and gives the one that is `wanted`.
    async fn task_with_file(&mut self, wanted: &str) -> String {
        let caller = self.caller().await;
        let reply = caller.client.post("/message:send", json!({"message": message("Hello")})).await.expect(200);
        let link = text(&reply["message"]["parts"][0]["url"]);
        let (task, file) = link.split_once("/tasks/").unwrap().1.split_once("/files/").unwrap();
        self.set("task", task.to_owned());
        self.set("file", file.to_owned());
        self.made[wanted].clone()
    }

    async fn push_config(&mut self) -> String {
        let task = json!({"id": self.get("task").await});
        text(&add_push(&self.caller().await, &task, json!({"url": self.cast.receiver.url})).await["id"])
    }

    async fn spare_login(&mut self) -> String {
        let user = log_in(self.cast.server, &self.get("email").await).await;
        text(&user.items("/api/v1/me/logins").await.iter().find(|login| login["current"] == true).unwrap()["id"])
    }

    /// For a new user, since a reset ends every login.
    async fn reset_token(&self) -> String {
        let (server, email, token) = (self.cast.server, new_email(), unique());
        server.sign_up(&email).await;
        let row = format!("gen_random_uuid(), '{email}', true, sha256('{token}')");
        server.execute(&format!("INSERT INTO password_reset (id, email, handled, token_hash) VALUES ({row})")).await;
        token
    }

    /// A third tenant, since a high price would leave ours no funds for a call.
    async fn org_with_own_prices(&self) -> String {
        let id = Tenant::new(self.cast.server).await.id;
        let admin = self.cast.client(Actor::PlatformAdmin);
        admin.put(&format!("/api/platform/orgs/{id}/prices"), PRICES.parse().unwrap()).await.expect(200);
        id
    }

    async fn deleted_org(&self) -> String {
        let tenant = Tenant::new(self.cast.server).await;
        tenant.owner.delete("").await.expect(204);
        tenant.id
    }

    async fn customer_invitation(&self) -> String {
        let admin = self.cast.client(Actor::PlatformAdmin);
        text(&admin.post("/api/platform/invitations", json!({"email": new_email()})).await.expect(201)["id"])
    }

    async fn retired_signing_key(&self) -> String {
        let admin = self.cast.client(Actor::PlatformAdmin);
        let rotate = async || admin.post("/api/platform/signing-keys", json!({"purpose": "card"})).await.expect(201);
        let retired = rotate().await;
        rotate().await;
        text(&retired["id"])
    }

    async fn delivery(&self) -> String {
        let Side { tenant, key } = self.side;
        let task = start_with_push(&key.caller, json!({"url": self.cast.receiver.url})).await;
        let path = format!("/webhook-deliveries?task_id={}", text(&task["id"]));
        text(&eventually("a delivery is queued", async || tenant.owner.items(&path).await.pop()).await["id"])
    }

    /// From a chat with an agent whose call of a sub-agent is guarded.
    async fn pending_approval(&self) -> String {
        let (tenant, model) = (&self.side.tenant, &self.cast.model);
        let (owner, sub_agent) = (&tenant.owner, tenant.echo_agent().await);
        let provider = owner.post("/providers", model.provider(Api::OpenAi, "sk-scripted")).await.expect(201);
        let agent = json!({
            "name": "Lead",
            "runtime": {"kind": "llm", "provider": provider["id"], "model": "small", "sub_agents": [sub_agent]},
            "guardrails": [{"tool": sub_agent, "action": "require_approval"}],
        });
        let slug = text(&owner.post("/agents", agent).await.expect(201)["slug"]);
        model.next(Script::opens().calls(&[(&sub_agent, json!({"message": "Refund the order"}))]));
        owner.post(&format!("/agents/{slug}/chat"), json!({"text": "Hello"})).await.expect(200);
        text(&owner.items(&format!("/approvals?status=pending&agent={slug}")).await[0]["id"])
    }

    async fn document(&mut self) -> String {
        let path = self.fill("/knowledge-bases/$base/documents").await;
        let upload = self.side.tenant.owner.request(Method::POST, &path).header("content-type", FORM_TYPE).body(FORM);
        text(&Reply::to(upload).await.expect(201)["id"])
    }

    /// To a third tenant, so that the outsider stays outside ours.
    async fn outsiders_invitation(&self) -> String {
        let server = self.cast.server;
        let invitation = json!({"email": email_of(server, self.cast.client(Actor::Outsider)).await, "role": "member"});
        text(&Tenant::new(server).await.owner.post("/invitations", invitation).await.expect(201)["token"])
    }
}

pub async fn send(client: &Client, operation: &Operation, path: &str, body: impl Into<Vec<u8>>) -> Reply {
    const URL_ENCODED: &str = "application/x-www-form-urlencoded";
    let content_type = if operation.takes("multipart/form-data") {
        FORM_TYPE
    } else if operation.takes(URL_ENCODED) {
        URL_ENCODED
    } else {
        "application/json"
    };
    let body: Vec<u8> = body.into();
    let mut request = client.request(operation.method.clone(), path).header("content-type", content_type);
    if operation.id == "receive_stripe_event" {
        request = request.header("stripe-signature", stripe::signature(&body));
    }
    let request = request.body(body);
    if operation.id == "follow_session" || operation.id.starts_with("rest_subscribe") {
        // Such a stream stays open, so only its head is read.
        let head = request.try_clone().unwrap().send().await.unwrap();
        if head.status().is_success() {
            return Reply { status: head.status().as_u16(), headers: head.headers().clone(), body: Value::Null };
        }
    }
    Reply::to(request).await
}
