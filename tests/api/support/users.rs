//! Users, and their logins.

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, Reply};
use super::server::{PASSWORD, Server};
use super::tenant::text;
use super::unique;

pub fn new_email() -> String {
    format!("{}@portico.test", unique())
}

pub async fn try_login(server: &Server, email: &str, password: &str) -> Reply {
    server.anonymous().post("/api/v1/auth/login", json!({"email": email, "password": password})).await
}

pub async fn log_in(server: &Server, email: &str) -> Client {
    server.anonymous().bearing(&text(&try_login(server, email, PASSWORD).await.expect(200)["token"]))
}

/// Takes a client with any base.
pub async fn me(server: &Server, user: &Client) -> Reply {
    user.at(&server.url).get("/api/v1/me").await
}

pub async fn user_id(server: &Server, user: &Client) -> String {
    text(&me(server, user).await.expect(200)["id"])
}

pub async fn email_of(server: &Server, user: &Client) -> String {
    text(&me(server, user).await.expect(200)["email"])
}

pub async fn accept(server: &Server, user: &Client, invitation: &Value) -> Reply {
    user.at(&server.url).post("/api/v1/invitations/accept", json!({"token": invitation["token"]})).await
}

pub async fn delete_account(server: &Server, user: &Client, body: &Value) -> Reply {
    Reply::to(user.at(&server.url).request(Method::DELETE, "/api/v1/me").json(body)).await
}
