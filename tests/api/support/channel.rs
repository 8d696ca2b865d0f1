//! A rig whose agent answers on the platform's JWT channel.

use serde_json::{Value, json};

use super::caller::{Caller, message};
use super::client::{Client, Reply};
use super::issuer::Issuer;
use super::model::Script;
use super::rig::Rig;
use super::server::Server;

pub const CHANNEL: &str = "/api/platform/channels/a2a";

pub struct Enterprise {
    pub rig: Rig,
    pub issuer: Issuer,
    pub admin: Client,
}

impl Enterprise {
    pub async fn echo() -> Self {
        Self::on(Rig::echo().await).await
    }

    pub async fn llm() -> Self {
        Self::on(Rig::llm().await).await
    }

    /// Its tasks run until they are released or cancelled.
    pub async fn busy() -> Self {
        let enterprise = Self::llm().await;
        enterprise.rig.model.always(Script::opens().waits().then("Done."));
        enterprise
    }

    pub async fn on(rig: Rig) -> Self {
        rig.configure(json!({"allow_jwt": true})).await;
        let enterprise = Self { admin: rig.server.platform_admin().await, issuer: Issuer::start().await, rig };
        enterprise.save(json!({})).await;
        enterprise
    }

    /// Saves the platform's channel, with changes to [`Issuer::config`].
    pub async fn save(&self, changes: Value) -> Value {
        self.admin.put(CHANNEL, enabled(self.issuer.config(changes))).await.expect(200)
    }

    /// The same for the organization's own.
    pub async fn save_own(&self, changes: Value) -> Value {
        self.rig.tenant.owner.put("/channels/a2a", enabled(self.issuer.config(changes))).await.expect(200)
    }

    pub async fn save_issuer(&self, changes: Value) {
        self.save(json!({"trusted_issuers": [self.issuer.entry(changes)]})).await;
    }

    pub fn bearing(&self, token: &str) -> Caller {
        at_channel(&self.rig.server, token)
    }

    pub fn at_endpoint(&self, token: &str) -> Caller {
        Caller { client: self.rig.tenant.endpoint(&self.rig.slug).bearing(token) }
    }

    pub fn user(&self, user: &str) -> Caller {
        self.bearing(&self.issuer.direct(user))
    }

    pub fn actor(&self, actor: &str, user: &str) -> Caller {
        self.bearing(&self.issuer.delegated(actor, user))
    }

    /// A key at the agent's endpoint, and a token at the channel.
    pub fn doors(&self) -> [Caller; 2] {
        [self.rig.caller.clone(), self.user("alice")]
    }

    /// The check route's report.
    pub async fn check(&self, token: &str) -> Value {
        self.admin.post(&format!("{CHANNEL}/check"), json!({"token": token})).await.expect(200)
    }
}

pub fn at_channel(server: &Server, token: &str) -> Caller {
    Caller { client: Client::new(&format!("{}/api/a2a", server.url)).bearing(token) }
}

pub fn enabled(config: Value) -> Value {
    json!({"enabled": true, "config": config})
}

/// An object with some fields replaced. A null removes one.
pub fn with(mut object: Value, changes: Value) -> Value {
    let fields = object.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    object
}

/// The HTTP status and the JSON-RPC error code, which is 0 for a result.
pub fn codes(reply: Reply) -> (u16, i64) {
    (reply.status, reply.body["error"]["code"].as_i64().unwrap_or(0))
}

pub const SERVED: (u16, i64) = (200, 0);
pub const UNAUTHENTICATED: (u16, i64) = (401, -32002);
pub const FORBIDDEN: (u16, i64) = (403, -32004);
pub const LIMITED: (u16, i64) = (429, -32003);

/// The [`codes`] of a send that returns at once.
pub async fn knock(caller: &Caller) -> (u16, i64) {
    codes(caller.try_start(message("Hi")).await)
}
