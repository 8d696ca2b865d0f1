//! Support access: who grants it, what it allows, and that nothing made under it lets anyone in afterwards.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::assertions::{column, invalid, refused};
use crate::support::channel::{CHANNEL, enabled};
use crate::support::client::Client;
use crate::support::eventually;
use crate::support::issuer::Issuer;
use crate::support::server::{ADMIN_EMAIL, Server};
use crate::support::tenant::{Tenant, text};
use crate::support::users::{accept, email_of, new_email, try_login, user_id};

fn until(hours: i64) -> Value {
    json!({"support_access_until": Utc::now() + TimeDelta::hours(hours)})
}

/// A second account, let in by the client's invitation.
async fn invited(server: &Server, by: &Client, role: &str) -> Client {
    let email = new_email();
    let invitation = by.post("/invitations", json!({"email": email, "role": role})).await.expect(201);
    let user = server.sign_up(&email).await;
    accept(server, &user, &invitation).await.expect(200);
    user.at(&by.base)
}

#[tokio::test]
async fn only_an_owner_grants_it_and_the_audit_log_shows_it() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let (platform, admin) =
        (server.platform_admin().await.at(&tenant.owner.base), tenant.member(&server, "admin").await);
    let rename = async || platform.patch("", json!({"name": "Globex"})).await;
    assert!(text(&refused(rename().await, 403, "forbidden")["detail"]).contains("support_access_until"));
    for other in [&platform, &admin] {
        other.patch("", until(1)).await.expect(403);
    }

    let granted = tenant.owner.patch("", until(1)).await.expect(200)["support_access_until"].take();
    assert_eq!(rename().await.expect(200)["support_access_until"], granted);
    for other in [&platform, &admin, &invited(&server, &platform, "admin").await] {
        for change in [until(2), json!({"support_access_until": null})] {
            other.patch("", change).await.expect(403);
        }
    }
    let ended = tenant.owner.patch("", json!({"support_access_until": null})).await.expect(200);
    assert_eq!(ended["support_access_until"], Value::Null);
    rename().await.expect(403);
    let mut actions = column(&tenant.owner.items("/audit").await, "action");
    actions.retain(|action| action.starts_with("support_access"));
    assert_eq!(actions, ["support_access.revoked", "support_access.granted"]);
}

#[tokio::test]
async fn what_was_made_under_it_ends_with_it_and_a_new_grant_brings_nothing_back() {
    let server = Server::start().await;
    let run_out = "UPDATE org SET support_access_until = now() WHERE support_access_until IS NOT NULL";
    for by_expiry in [false, true] {
        let tenant = Tenant::new(&server).await;
        let (platform, slug) = (tenant.support(&server).await, tenant.echo_agent().await);
        let (own_key, own_member) = (tenant.key(&slug).await, tenant.member(&server, "member").await);
        let second = invited(&server, &platform, "admin").await;
        let third = invited(&server, &second, "member").await;
        let (late_email, mut callers) = (new_email(), Vec::new());
        let unused = platform.post("/invitations", json!({"email": late_email, "role": "admin"})).await.expect(201);
        for maker in [&platform, &second] {
            let key = maker.post("/keys", json!({"name": "Test", "agents": [slug]})).await.expect(201);
            assert_eq!(key["expires_at"], tenant.owner.get("").await.expect(200)["support_access_until"]);
            invalid(
                maker.patch(&format!("/keys/{}", text(&key["id"])), json!({"expires_at": null})).await,
                "expires_at",
            );
            let caller = tenant.endpoint(&slug).bearing(&text(&key["key"]));
            caller.get("/tasks").await.expect(200);
            callers.push(caller);
        }

        if by_expiry {
            server.execute(run_out).await;
            platform.patch("", json!({"name": "Globex"})).await.expect(403);
            second.get("/agents").await.expect(404);
        } else {
            tenant.owner.patch("", json!({"support_access_until": null})).await.expect(200);
        }
        tenant.owner.patch("", until(1)).await.expect(200);
        for member in [&second, &third] {
            member.get("/agents").await.expect(404);
        }
        for caller in callers {
            caller.get("/tasks").await.expect(401);
        }
        accept(&server, &server.sign_up(&late_email).await, &unused).await.expect(403);
        own_key.caller.client.get("/tasks").await.expect(200);
        own_member.get("/conversations").await.expect(200);
    }
}

#[tokio::test]
async fn it_runs_out_by_itself_and_takes_a_keys_expiry_with_it_when_shortened() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let platform = tenant.support(&server).await;
    let key = platform.post("/keys", json!({"name": "Test"})).await.expect(201);
    let soon = json!({"support_access_until": Utc::now() + TimeDelta::seconds(2)});
    let org = tenant.owner.patch("", soon).await.expect(200);
    let stored = server.rows(&format!("SELECT expires_at FROM api_key WHERE id = '{}'", text(&key["id"]))).await;
    let time = |value: &Value| text(value).parse::<chrono::DateTime<Utc>>().unwrap();
    assert_eq!(time(&stored[0]["expires_at"]), time(&org["support_access_until"]));
    let expired = async || (tenant.owner.items("/audit").await[0]["action"] == "support_access.expired").then_some(());
    eventually("support access runs out", expired).await;
    assert!(tenant.owner.items("/keys").await.is_empty());
}

#[tokio::test]
async fn a_second_account_reads_no_conversation_until_the_organization_makes_it_its_own() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let platform = tenant.support(&server).await;
    platform.post("/invitations", json!({"email": new_email(), "role": "owner"})).await.expect(403);
    let second = invited(&server, &platform, "admin").await;
    let path = format!("/members/{}", user_id(&server, &second).await);
    for support in [&platform, &second] {
        support.get("/conversations").await.expect(403);
        support.patch(&path, json!({"role": "admin"})).await.expect(403);
    }
    assert_eq!(tenant.owner.items("/members").await[0]["by_support"], true);

    tenant.owner.patch(&path, json!({"role": "admin"})).await.expect(200);
    tenant.owner.patch("", json!({"support_access_until": null})).await.expect(200);
    second.get("/conversations").await.expect(200);
}

#[tokio::test]
async fn it_opens_no_agent_to_tokens_and_touches_no_webhook() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let (platform, slug) = (tenant.support(&server).await, tenant.echo_agent().await);
    platform.patch(&format!("/agents/{slug}/a2a"), json!({"allow_jwt": true})).await.expect(403);
    let webhook = json!({"webhook_url": format!("{}/hook", server.url)});
    platform.patch("/billing", webhook.clone()).await.expect(403);
    assert!(tenant.owner.patch("/billing", webhook).await.expect(200)["webhook_secret"].is_string());
    assert_eq!(platform.get("/billing").await.expect(200)["webhook_secret"], Value::Null);
}

#[tokio::test]
async fn a_platform_admin_who_is_a_member_has_only_that_role() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let platform = server.platform_admin().await.at(&tenant.owner.base);
    let invitation = tenant.owner.post("/invitations", json!({"email": ADMIN_EMAIL, "role": "finance"})).await;
    accept(&server, &platform, &invitation.expect(201)).await.expect(200);
    platform.post("/keys", json!({"name": "Test"})).await.expect(403);

    tenant.owner.patch("", until(1)).await.expect(200);
    let own = format!("/members/{}", user_id(&server, &platform).await);
    platform.patch(&own, json!({"role": "admin"})).await.expect(403);
    assert_eq!(platform.post("/keys", json!({"name": "Test"})).await.expect(201)["by_support"], true);
}

#[tokio::test]
async fn the_platforms_channel_cannot_be_turned_on_an_agent_that_is_meant_for_its_own_issuers() {
    let (server, issuer) = (Server::start().await, Issuer::start().await);
    let (tenant, platform) = (Tenant::new(&server).await, server.platform_admin().await);
    let slug = tenant.echo_agent().await;
    tenant.configure(&slug, json!({"allow_jwt": true})).await;
    tenant.owner.put("/channels/a2a", enabled(issuer.config(json!({})))).await.expect(200);
    for choice in [json!({}), json!({"agent": slug})] {
        refused(platform.put(CHANNEL, enabled(issuer.config(choice))).await, 403, "forbidden");
    }
    assert_eq!(platform.get(CHANNEL).await.expect(200)["enabled"], false);

    tenant.support(&server).await;
    platform.put(CHANNEL, enabled(issuer.config(json!({})))).await.expect(200);
    let entry = &tenant.owner.items("/audit").await[0];
    assert_eq!([&entry["action"], &entry["actor"], &entry["target"]], ["platform_channel.changed", ADMIN_EMAIL, &slug]);
}

#[tokio::test]
async fn recover_org_makes_an_owner_of_a_member_or_of_a_new_account() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let member = tenant.member(&server, "finance").await;
    assert!(server.command(&["recover-org", &tenant.id, &email_of(&server, &member).await]).status.success());
    assert_eq!(member.get("").await.expect(200)["role"], "owner");

    let printed = String::from_utf8(server.command(&["recover-org", &tenant.id, "Heir@portico.test"]).stdout).unwrap();
    let login = try_login(&server, "heir@portico.test", printed.split_whitespace().last().unwrap()).await.expect(200);
    let heir = tenant.owner.bearing(&text(&login["token"]));
    let entry = &heir.items("/audit").await[0];
    assert_eq!([&entry["actor"], &entry["action"]], ["operator", "org.recovered"]);
    heir.delete(&format!("/members/{}", user_id(&server, &tenant.owner).await)).await.expect(204);

    assert!(server.command(&["reset-password", "heir@portico.test"]).status.success());
    assert_eq!(member.items("/audit").await[0]["action"], "member.password_reset");
    heir.delete("").await.expect(401);
    member.delete("").await.expect(204);
    let gone = server.command(&["recover-org", &tenant.id, "heir@portico.test"]);
    assert!(String::from_utf8_lossy(&gone.stderr).contains("no organization has the id"));
}
