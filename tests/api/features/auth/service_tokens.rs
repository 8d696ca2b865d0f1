//! Service tokens. What each route lets one do is in `api/routes`.

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::support::assertions::{assert_hidden, column, invalid, refused};
use crate::support::receiver::Receiver;
use crate::support::server::Server;
use crate::support::tenant::{Tenant, bearer, text};
use crate::support::users::user_id;

#[tokio::test]
async fn a_token_is_hashed_shows_its_last_use_is_audited_by_name_and_expires() {
    let server = Server::start().await;
    let (tenant, other) = (Tenant::new(&server).await, Tenant::new(&server).await);
    let (owner, tomorrow) = (&tenant.owner, Utc::now() + TimeDelta::days(1));
    let until = |name: &str, expiry| json!({"name": name, "role": "admin", "expires_at": expiry});
    invalid(owner.post("/tokens", until("Old", Utc::now() - TimeDelta::days(1))).await, "expires_at");
    let made = owner.post("/tokens", until("Deploy", tomorrow)).await.expect(201);
    let secret = text(&made["token"]);
    assert!(secret.starts_with("pts_") && secret.ends_with(&text(&made["hint"])) && made["last_used_at"].is_null());
    let token = owner.bearing(&secret);
    token.post("/agents", json!({"name": "Desk", "runtime": {"kind": "echo"}})).await.expect(201);
    let (entry, listed) = (owner.items("/audit").await.remove(0), owner.items("/tokens").await.remove(0));
    assert_eq!(
        json!([entry["actor"], entry["actor_token_id"], entry["actor_id"]]),
        json!(["token:Deploy", made["id"], null])
    );
    assert!(listed["last_used_at"].is_string() && listed.get("token").is_none(), "{listed}");
    assert_hidden(&secret, &(server.dump().await + &server.log()));

    // It opens none of its maker's other organizations.
    let second = owner.at(&server.url).post("/api/v1/orgs", json!({"name": "Globex"})).await.expect(201);
    for id in [text(&second["id"]), other.id] {
        token.at(&server.url).get(&format!("/api/v1/orgs/{id}")).await.expect(404);
    }
    assert_eq!(column(&token.at(&server.url).items("/api/v1/orgs").await, "id"), [tenant.id.as_str()]);

    // What it makes has no higher role, and lasts no longer.
    token.post("/tokens", json!({"name": "Up", "role": "owner"})).await.expect(403);
    token.post("/invitations", json!({"email": "up@portico.test", "role": "owner"})).await.expect(403);
    invalid(token.post("/tokens", until("Later", tomorrow + TimeDelta::hours(1))).await, "expires_at");
    let child = bearer(&token, "/tokens", json!({"name": "Child", "role": "admin"})).await;
    assert_eq!(owner.items("/tokens").await[0]["expires_at"], listed["expires_at"]);
    let grandchild = bearer(&child, "/tokens", json!({"name": "Grandchild", "role": "finance"})).await;
    grandchild.get("/balance").await.expect(200);
    grandchild.get("/providers").await.expect(403);

    child.post("/invitations", json!({"email": "new@portico.test", "role": "admin"})).await.expect(201);
    let owners = owner.post("/tokens", json!({"name": "Owner's", "role": "owner"})).await.expect(201);
    token.delete(&format!("/tokens/{}", text(&owners["id"]))).await.expect(403);

    server.execute("UPDATE service_token SET expires_at = now() WHERE name = 'Deploy'").await;
    refused(token.get("").await, 401, "unauthenticated");
    owner.delete(&format!("/tokens/{}", text(&made["id"]))).await.expect(204);
    for ended in [child, grandchild] {
        ended.get("").await.expect(401);
    }
    let actions = column(&owner.items("/audit").await, "action");
    assert_eq!(actions.iter().filter(|action| *action == "token.revoked").count(), 3);
    assert!(owner.items("/invitations").await.is_empty());
}

#[tokio::test]
async fn a_token_ends_for_good_when_its_maker_can_no_longer_give_its_role() {
    let server = Server::start().await;
    let (tenant, admin) = (Tenant::new(&server).await, server.platform_admin().await);
    let owner = &tenant.owner;
    for fate in ["admin", "member", "removed", "disabled"] {
        let maker = tenant.member(&server, "owner").await;
        let id = user_id(&server, &maker).await;
        let high = bearer(&maker, "/tokens", json!({"name": "High", "role": "owner"})).await;
        let low = bearer(&maker, "/tokens", json!({"name": "Low", "role": "admin"})).await;
        let child = bearer(&high, "/tokens", json!({"name": "Child", "role": "member"})).await;
        let (member, user) = (format!("/members/{id}"), format!("/api/platform/users/{id}"));
        match fate {
            "removed" => drop(owner.delete(&member).await.expect(204)),
            "disabled" => {
                for disabled in [true, false] {
                    admin.patch(&user, json!({"disabled": disabled})).await.expect(200);
                }
            }
            role => {
                for role in [role, "owner"] {
                    owner.patch(&member, json!({"role": role})).await.expect(200);
                }
            }
        }
        let statuses = [high.get("").await.status, child.get("").await.status, low.get("").await.status];
        assert_eq!(statuses, [401, 401, if fate == "admin" { 200 } else { 401 }], "{fate}");
    }
}

#[tokio::test]
async fn neither_kind_of_token_has_both_the_operators_trust_and_its_makers_roles() {
    let server = Server::start_with(&[("PORTICO_EGRESS_ALLOW", "")]).await;
    let (admin, private) = (server.platform_admin().await, Receiver::start().await);
    let org = admin.post("/api/v1/orgs", json!({"name": "The operator's"})).await.expect(201);
    let operator = admin.at(&format!("{}/api/v1/orgs/{}", server.url, text(&org["id"])));
    let token = bearer(&operator, "/tokens", json!({"name": "CI", "role": "owner"})).await;
    let provider = json!({"name": "Local", "kind": "openai", "base_url": private.url});
    assert_eq!(token.post("/providers", provider.clone()).await.expect(400)["field"], "base_url");
    let item = json!({"ref": "local", "name": "Local", "kind": "openai", "base_url": private.url});
    assert_eq!(token.put("/config", json!({"providers": [item]})).await.expect(400)["field"], "providers[0].base_url");
    token.at(&server.url).get("/api/platform/orgs").await.expect(403);

    // What the operator set still applies unchanged, but cannot be moved.
    operator.post("/providers", provider).await.expect(201);
    let mut exported = token.get("/config").await.expect(200);
    assert_eq!(token.put("/config", exported.clone()).await.expect(200)["changes"], json!([]));
    exported["providers"][0]["base_url"] = format!("http://127.0.0.1:{}/v1", private.port).into();
    assert_eq!(token.put("/config", exported).await.expect(400)["field"], "providers[0].base_url");
    assert_eq!(private.count(), 0);

    let platform = bearer(&admin, "/api/platform/tokens", json!({"name": "Billing"})).await;
    platform.at(&operator.base).post("/keys", json!({"name": "Partner"})).await.expect(403);
    platform.post("/api/platform/invitations", json!({"email": "new@portico.test"})).await.expect(201);
    assert_eq!(admin.items("/api/platform/audit").await[0]["actor"], "token:Billing");
}
