//! The platform admin changes an organization only in the open, and reads none of its conversations.

use serde_json::json;

use crate::support::assertions::{assert_hidden, column, invalid, refused};
use crate::support::caller::message;
use crate::support::server::{ADMIN_EMAIL, Server};
use crate::support::tenant::Tenant;
use crate::support::users::accept;

#[tokio::test]
async fn its_changes_show_in_the_tenants_own_audit_log() {
    let server = Server::start().await;
    let (tenant, admin) = (Tenant::new(&server).await, server.platform_admin().await);
    let slug = tenant.echo_agent().await;
    assert_eq!(column(&admin.items("/api/platform/orgs").await, "id"), [tenant.id.as_str()]);
    tenant.support(&server).await.patch(&format!("/agents/{slug}/a2a"), json!({"enabled": false})).await.expect(200);

    let entry = &tenant.owner.items("/audit").await[0];
    assert_eq!([&entry["actor"], &entry["action"], &entry["target"]], [ADMIN_EMAIL, "agent.a2a_updated", &slug]);
    assert_eq!(entry["detail"], json!({"enabled": false, "changes": {"enabled": {"from": true, "to": false}}}));
    assert_eq!(tenant.owner.items("/members").await.len(), 1);
}

#[tokio::test]
async fn nothing_that_it_can_read_quotes_a_conversation() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let (admin, slug) = (server.platform_admin().await.at(&tenant.owner.base), tenant.echo_agent().await);
    tenant.key(&slug).await.caller.send(message("merger plans")).await;
    let conversation = &tenant.owner.items("/conversations").await[0];
    assert_eq!(conversation["title"], "A2A · merger plans");

    refused(admin.get("/conversations").await, 403, "forbidden");
    tenant.owner.delete(&format!("/conversations/{}", conversation["id"].as_str().unwrap())).await.expect(204);
    for path in ["/audit", "/ledger", "/usage?group_by=source,agent,caller,model,day"] {
        assert_hidden("merger", &admin.get(path).await.expect(200).to_string());
    }
    assert_hidden("merger", &server.log());
}

#[tokio::test]
async fn it_cannot_invite_itself_in_to_read_conversations() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let admin = tenant.support(&server).await;
    let invitation = admin.post("/invitations", json!({"email": ADMIN_EMAIL, "role": "member"})).await;
    // Refusing either step keeps the promise.
    accept(&server, &admin, &invitation.body).await;
    admin.get("/conversations").await.expect(403);
}

#[tokio::test]
async fn a_tenant_may_invite_it_as_an_ordinary_member() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let admin = server.platform_admin().await.at(&tenant.owner.base);
    let invitation = tenant.owner.post("/invitations", json!({"email": ADMIN_EMAIL, "role": "member"})).await;
    accept(&server, &admin, &invitation.expect(201)).await.expect(200);
    admin.get("/conversations").await.expect(200);
}

#[tokio::test]
async fn a_credits_reference_counts_once_for_each_organization() {
    let server = Server::start_with(&[("PORTICO_STARTER_CREDIT_MICROS", "0")]).await;
    let admin = server.platform_admin().await;
    for tenant in [Tenant::new(&server).await, Tenant::new(&server).await] {
        let path = format!("/api/platform/orgs/{}/credits", tenant.id);
        let credit = |amount: i64| admin.post(&path, json!({"amount_micros": amount, "reference": "INV-1"}));
        invalid(credit(-700).await, "amount_micros");
        assert_eq!(credit(700).await.expect(201), credit(700).await.expect(200));
        refused(credit(900).await, 409, "conflict");
        assert_eq!(tenant.owner.get("/balance").await.expect(200)["balance_micros"], 700);
    }
}
