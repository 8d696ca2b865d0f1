//! Tests that visit every operation of the served OpenAPI document.
//!
//! A new route needs a row in `table.rs`, and a new path parameter a line in `Scene::make`.

mod access;
mod bad_input;
mod repeats;
mod scene;
mod stated_rules;
mod table;

use reqwest::Method;
use serde_json::Value;

use self::table::{Rule, TABLE};
use crate::support::mail::{Mailpit, SENDER};
use crate::support::server::Server;
use crate::support::stripe;
use crate::support::tenant::text;

struct Operation {
    id: String,
    method: Method,
    /// With `$name` for each parameter, like `body`.
    path: String,
    /// Empty if it takes none.
    body: &'static str,
    rule: Rule,
    /// Its entry in the document.
    spec: Value,
}

impl Operation {
    /// JSON-RPC has its own errors, and ignores unknown fields.
    fn gives_problems(&self) -> bool {
        self.spec["responses"]["default"]["content"].get("application/problem+json").is_some()
    }

    /// The task and coordination dialects and Stripe's events are other people's protocols, and ignore what they do not know.
    fn is_strict(&self) -> bool {
        self.gives_problems()
            && !["run_simple_task", "receive_stripe_event"].contains(&self.id.as_str())
            && self.rule != table::rules::SCOPED_KEY
    }

    fn is_success(&self, status: u16) -> bool {
        status < 400 && self.spec["responses"].get(status.to_string()).is_some()
    }

    fn has_tag(&self, tag: &str) -> bool {
        self.spec["tags"][0] == tag
    }

    fn takes(&self, media_type: &str) -> bool {
        self.spec["requestBody"]["content"].get(media_type).is_some()
    }

    /// The path parameters that name a resource.
    fn ids(&self) -> Vec<String> {
        self.parameters("path").into_iter().filter(|name| name != "month" && name != "number").collect()
    }

    fn parameters(&self, place: &str) -> Vec<String> {
        let all = self.spec["parameters"].as_array().into_iter().flatten();
        all.filter(|parameter| parameter["in"] == place).map(|parameter| text(&parameter["name"])).collect()
    }
}

/// A server that takes payments, so that those routes can succeed.
async fn start() -> Server {
    stripe::server_with(&[]).await
}

async fn start_with_mail() -> (Server, Mailpit) {
    let mut mail = Mailpit::down();
    mail.start().await;
    (stripe::server_with(&[("PORTICO_SMTP_URL", &mail.url()), SENDER]).await, mail)
}

async fn document(server: &Server) -> Value {
    server.anonymous().get("/api/openapi.json").await.expect(200)
}

/// Fails unless the table and the document name the same operations.
async fn operations(server: &Server) -> Vec<Operation> {
    let mut operations = Vec::new();
    for (path, item) in document(server).await["paths"].as_object().unwrap() {
        for (method, spec) in item.as_object().unwrap() {
            let id = text(&spec["operationId"]);
            let row = TABLE.iter().find(|(name, ..)| *name == id);
            let &(_, rule, body) = row.unwrap_or_else(|| panic!("{id} has no row in the access table"));
            assert_eq!(spec.get("requestBody").is_some(), !body.is_empty(), "the body of {id}");
            let (method, path) = (method.to_uppercase().parse().unwrap(), path.replace('{', "$").replace('}', ""));
            let path = match id.as_str() {
                "follow_session" => format!("{path}?sessionId=$session"),
                "authorize" => format!("{path}?$authorization"),
                _ => path,
            };
            operations.push(Operation { id, method, path, body, rule, spec: spec.clone() });
        }
    }
    for (id, ..) in TABLE {
        assert_eq!(operations.iter().filter(|operation| operation.id == *id).count(), 1, "operations named {id}");
    }
    operations
}
