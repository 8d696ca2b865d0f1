//! The management API and the commands.

mod agents;
mod audit_log;
mod commands;
mod demo;
mod invitations;
mod keys;
mod lists;
mod login_throttle;
mod logins;
mod members;
mod operations;
mod orgs;
mod platform_admin;
mod process;
mod providers;
pub mod routes;
mod support_access;

use serde_json::{Value, json};

use crate::support::client::{Client, Reply};
use crate::support::server::{PASSWORD, Server};
use crate::support::tenant::text;
use crate::support::unique;

fn new_email() -> String {
    format!("{}@portico.test", unique())
}

async fn try_login(server: &Server, email: &str, password: &str) -> Reply {
    server.anonymous().post("/api/v1/auth/login", json!({"email": email, "password": password})).await
}

async fn log_in(server: &Server, email: &str) -> Client {
    server.anonymous().bearing(&text(&try_login(server, email, PASSWORD).await.expect(200)["token"]))
}

/// Takes a client with any base.
async fn me(server: &Server, user: &Client) -> Reply {
    user.at(&server.url).get("/api/v1/me").await
}

async fn user_id(server: &Server, user: &Client) -> String {
    text(&me(server, user).await.expect(200)["id"])
}

async fn email_of(server: &Server, user: &Client) -> String {
    text(&me(server, user).await.expect(200)["email"])
}

async fn accept(server: &Server, user: &Client, invitation: &Value) -> Reply {
    user.at(&server.url).post("/api/v1/invitations/accept", json!({"token": invitation["token"]})).await
}

/// Whether the reply is an RFC 9457 problem document.
fn is_problem(reply: &Reply) -> bool {
    reply.header("content-type") == "application/problem+json"
        && reply.body["status"] == reply.status
        && ["type", "title", "code", "detail"].iter().all(|field| reply.body[field].is_string())
}

#[track_caller]
pub fn refused(reply: Reply, status: u16, code: &str) -> Value {
    assert!(is_problem(&reply) && reply.body["code"] == code, "expected {code}: {} {}", reply.status, reply.body);
    reply.expect(status)
}

#[track_caller]
pub fn invalid(reply: Reply, field: &str) -> Value {
    let problem = refused(reply, 400, "invalid_params");
    assert_eq!(problem["field"], field, "{problem}");
    problem
}

/// One string field of each item.
fn column(items: &[Value], field: &str) -> Vec<String> {
    items.iter().map(|item| text(&item[field])).collect()
}

/// Looks for the hex too, which is how Postgres shows bytes.
#[track_caller]
fn assert_hidden(secret: &str, place: &str) {
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    assert!(!place.contains(secret) && !place.contains(&hex), "{secret} is in {place}");
}
