//! Invitations to sign up, and to join an organization.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::assertions::{assert_hidden, column, refused};
use crate::support::client::{Client, Reply};
use crate::support::server::{ADMIN_EMAIL, PASSWORD, Server};
use crate::support::tenant::{Tenant, text};
use crate::support::users::{accept, user_id};

const EMAIL: &str = "ada@portico.test";

async fn invite_only() -> (Server, Client) {
    let server = Server::start_with(&[("PORTICO_SIGNUP", "invite")]).await;
    let admin = server.platform_admin().await;
    (server, admin)
}

async fn sign_up_with(server: &Server, email: &str, token: &Value) -> Reply {
    let body = json!({"email": email, "password": PASSWORD, "invitation": token});
    server.anonymous().post("/api/v1/auth/signup", body).await
}

async fn invite(tenant: &Tenant, role: &str) -> Value {
    tenant.owner.post("/invitations", json!({"email": EMAIL, "role": role})).await.expect(201)
}

#[tokio::test]
async fn closed_sign_up_does_not_tell_a_stranger_which_emails_have_accounts() {
    let (server, _) = invite_only().await;
    for (token, code) in [(json!(null), "invitation_required"), (json!("pti_made_up"), "invalid_invitation")] {
        let unknown = refused(sign_up_with(&server, EMAIL, &token).await, 403, code);
        assert_eq!(sign_up_with(&server, ADMIN_EMAIL, &token).await.expect(403), unknown);
    }
}

#[tokio::test]
async fn a_platform_invitation_signs_up_only_its_own_email() {
    let (server, admin) = invite_only().await;
    let invitation = admin.post("/api/platform/invitations", json!({"email": "Ada@Portico.test"})).await.expect(201);
    refused(sign_up_with(&server, "eve@portico.test", &invitation["token"]).await, 403, "invalid_invitation");
    assert_eq!(column(&admin.items("/api/platform/invitations").await, "email"), [EMAIL]);

    let login = sign_up_with(&server, EMAIL, &invitation["token"]).await.expect(201);
    server.anonymous().bearing(&text(&login["token"])).post("/api/v1/orgs", json!({"name": "Acme"})).await.expect(201);
    assert!(admin.items("/api/platform/invitations").await.is_empty());
}

#[tokio::test]
async fn an_organizations_invitation_both_signs_up_and_joins() {
    let (server, admin) = invite_only().await;
    let org = admin.post("/api/v1/orgs", json!({"name": "Acme"})).await.expect(201);
    let path = format!("/api/v1/orgs/{}/invitations", text(&org["id"]));
    let invitation = admin.post(&path, json!({"email": EMAIL, "role": "finance"})).await.expect(201);

    let login = sign_up_with(&server, EMAIL, &invitation["token"]).await.expect(201);
    let user = server.anonymous().bearing(&text(&login["token"]));
    assert_eq!(column(&user.items("/api/v1/orgs").await, "role"), ["finance"]);
    // A client that goes on to accept it is not punished.
    assert_eq!(accept(&server, &user, &invitation).await.expect(200), json!({"org_id": org["id"], "role": "finance"}));
}

#[tokio::test]
async fn an_invitation_is_accepted_once_and_only_by_its_email() {
    let server = Server::start().await;
    let (tenant, user) = (Tenant::new(&server).await, server.sign_up(EMAIL).await);
    let invitation = invite(&tenant, "admin").await;
    refused(accept(&server, &server.sign_up("eve@portico.test").await, &invitation).await, 403, "invalid_invitation");

    let replies = join_all((0..4).map(|_| accept(&server, &user, &invitation))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1, "{replies:?}");
    assert_eq!(column(&user.items("/api/v1/orgs").await, "role"), ["admin"]);

    tenant.owner.delete(&format!("/members/{}", user_id(&server, &user).await)).await.expect(204);
    refused(accept(&server, &user, &invitation).await, 403, "invalid_invitation");
}

#[tokio::test]
async fn a_withdrawn_or_expired_invitation_is_refused() {
    let server = Server::start().await;
    let (tenant, user) = (Tenant::new(&server).await, server.sign_up(EMAIL).await);
    let withdrawn = invite(&tenant, "member").await;
    tenant.owner.delete(&format!("/invitations/{}", text(&withdrawn["id"]))).await.expect(204);
    refused(accept(&server, &user, &withdrawn).await, 403, "invalid_invitation");

    let expired = invite(&tenant, "member").await;
    server.execute("UPDATE invitation SET expires_at = now() - interval '1 second'").await;
    refused(accept(&server, &user, &expired).await, 403, "invalid_invitation");
    assert!(tenant.owner.items("/invitations").await.is_empty());
}

#[tokio::test]
async fn an_invitations_token_is_shown_once() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let token = text(&invite(&tenant, "member").await["token"]);
    let listed = tenant.owner.items("/invitations").await;
    assert_eq!(column(&listed, "email"), [EMAIL]);
    assert_hidden(&token, &format!("{listed:?}{}{}", server.dump().await, server.log()));
}

#[tokio::test]
async fn an_invitation_says_what_it_is_for_until_it_is_used_and_a_member_gets_none() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let token = invite(&tenant, "finance").await["token"].clone();
    let preview = async || server.anonymous().post("/api/v1/invitations/preview", json!({"token": token})).await;
    assert_eq!(preview().await.expect(200), json!({"email": EMAIL, "role": "finance", "org_name": "Acme"}));

    sign_up_with(&server, EMAIL, &token).await.expect(201);
    refused(preview().await, 403, "invalid_invitation");
    let again = json!({"email": EMAIL.to_uppercase(), "role": "admin"});
    assert_eq!(refused(tenant.owner.post("/invitations", again).await, 409, "conflict")["field"], "email");
}

#[tokio::test]
async fn a_demotion_withdraws_only_the_invitations_that_the_new_role_cannot_make() {
    let server = Server::start().await;
    let tenant = Tenant::new(&server).await;
    let inviter = tenant.member(&server, "owner").await;
    for role in ["owner", "member"] {
        inviter.post("/invitations", json!({"email": format!("{role}@portico.test"), "role": role})).await.expect(201);
    }
    let path = format!("/members/{}", user_id(&server, &inviter).await);
    for (role, left) in [("admin", vec!["member"]), ("member", vec![])] {
        tenant.owner.patch(&path, json!({"role": role})).await.expect(200);
        assert_eq!(column(&tenant.owner.items("/invitations").await, "role"), left);
    }
}
