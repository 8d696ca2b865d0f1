//! Making, crediting and closing organizations.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::assertions::{column, invalid, refused};
use crate::support::client::Client;
use crate::support::server::Server;
use crate::support::tenant::{Tenant, text};
use crate::support::users::accept;

/// Makes an organization, and gives its balance.
async fn found(user: &Client) -> i64 {
    let org = user.post("/api/v1/orgs", json!({"name": "Acme"})).await.expect(201);
    let balance = user.get(&format!("/api/v1/orgs/{}/balance", text(&org["id"]))).await.expect(200);
    balance["balance_micros"].as_i64().unwrap()
}

#[tokio::test]
async fn the_starter_credit_goes_to_one_of_a_users_organizations() {
    let server = Server::start_with(&[("PORTICO_STARTER_CREDIT_MICROS", "1234")]).await;
    let user = server.sign_up("ada@portico.test").await;
    invalid(user.post("/api/v1/orgs", json!({"name": " "})).await, "name");
    let mut balances = join_all((0..5).map(|_| found(&user))).await;
    balances.sort_unstable();
    assert_eq!(balances, [0, 0, 0, 0, 1234]);
}

#[tokio::test]
async fn closing_does_not_renew_the_starter_credit_and_joining_does_not_use_it() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let member = tenant.member(&server, "owner").await;
    tenant.owner.delete("").await.expect(204);
    assert_eq!(found(&tenant.owner.at(&server.url)).await, 0);
    assert_eq!(found(&member.at(&server.url)).await, 5_000_000);
}

#[tokio::test]
async fn a_user_lists_their_own_organizations_with_their_role() {
    let server = Server::start().await;
    let (tenant, _other) = (Tenant::new(&server).await, Tenant::new(&server).await);
    let user = tenant.member(&server, "finance").await.at(&server.url);
    tenant.owner.patch("", json!({"name": " 株式会社 🦀 "})).await.expect(200);
    found(&user).await;
    let orgs = user.items("/api/v1/orgs").await;
    assert_eq!([column(&orgs, "name"), column(&orgs, "role")], [["Acme", "株式会社 🦀"], ["owner", "finance"]]);
}

#[tokio::test]
async fn closing_an_organization_ends_its_keys_cards_and_invitations() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let slug = tenant.echo_agent().await;
    let key = tenant.key(&slug).await;
    key.caller.result("ListTasks", json!({})).await;
    let invitation = json!({"email": "ada@portico.test", "role": "owner"});
    let invitation = tenant.owner.post("/invitations", invitation).await.expect(201);

    tenant.owner.delete("").await.expect(204);
    key.caller.rpc("ListTasks", json!({})).await.expect(401);
    tenant.endpoint(&slug).get("/.well-known/agent-card.json").await.expect(404);
    accept(&server, &server.sign_up("ada@portico.test").await, &invitation).await.expect(403);
    let admin = server.platform_admin().await;
    for user in [&tenant.owner, &admin.at(&tenant.owner.base)] {
        refused(user.get("").await, 404, "not_found");
    }
    assert!(admin.items("/api/platform/orgs").await.is_empty());
}
