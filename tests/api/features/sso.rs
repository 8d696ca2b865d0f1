//! Single sign-on, against a stand-in provider. tests/browser uses a real one.

use serde_json::{Value, json};

use crate::support::assertions::{assert_hidden, assert_mentions, column, invalid, refused};
use crate::support::channel::with;
use crate::support::client::{Client, Reply};
use crate::support::identity_provider::{CLIENT_SECRET, IdentityProvider, finish};
use crate::support::issuer::{ISS, Key, now};
use crate::support::server::{ADMIN_EMAIL, PASSWORD, Server};
use crate::support::tenant::{Tenant, text};
use crate::support::users::{accept, delete_account, email_of, log_in, me, try_login, user_id};

async fn set_up() -> (Server, Tenant, IdentityProvider) {
    let (server, provider) = (Server::start().await, IdentityProvider::start().await);
    let tenant = Tenant::new(&server).await;
    tenant.owner.put("/sso", provider.settings(json!({}))).await.expect(200);
    (server, tenant, provider)
}

fn person(name: &str) -> Value {
    json!({"sub": name, "email": format!("{name}@portico.test")})
}

/// At the organization's routes.
#[track_caller]
fn signed_in(tenant: &Tenant, reply: Reply) -> Client {
    tenant.owner.bearing(&text(&reply.expect(200)["token"]))
}

#[tokio::test]
async fn a_sign_in_with_anything_wrong_lets_nobody_in() {
    let (server, tenant, provider) = set_up().await;
    let owner = &tenant.owner;
    invalid(owner.put("/sso", provider.settings(json!({"default_role": "owner"}))).await, "default_role");
    invalid(
        owner.put("/sso", provider.settings(json!({"client_id": "other", "client_secret": null}))).await,
        "client_secret",
    );
    for (wrong, cause) in [
        (json!({"nonce": "another"}), "another sign-in"),
        (json!({"nonce": null}), "another sign-in"),
        (json!({"aud": "other"}), "another client"),
        (json!({"aud": ["portico", "other"], "azp": "other"}), "another client"),
        (json!({"iss": ISS}), "another issuer"),
        (json!({"exp": now() - 3600}), "expired"),
        (json!({"sub": ""}), "sub"),
    ] {
        let reply = provider.sign_in(&tenant, None, wrong).await;
        assert_mentions(&refused(reply, 400, "sso_failed")["detail"], cause);
    }
    let forged = provider.authorize_signed(&Key::new("ES256"), &tenant, None, person("ann")).await;
    assert_mentions(&refused(finish(&tenant, forged).await, 400, "sso_failed")["detail"], "signature");

    let (good, other) = (
        provider.authorize(&tenant, None, person("ann")).await,
        provider.authorize(&tenant, None, person("bob")).await,
    );
    for wrong in [json!({"state": other["state"]}), json!({"flow": other["flow"]}), json!({"flow": "AAAA"})] {
        invalid(finish(&tenant, with(good.clone(), wrong)).await, "state");
    }
    // PKCE ties a code to the browser that asked for it.
    refused(finish(&tenant, with(good.clone(), json!({"code": other["code"]}))).await, 400, "sso_failed");
    let elsewhere = Tenant::new(&server).await;
    elsewhere.owner.put("/sso", provider.settings(json!({"allowed_domains": ["@Acme.test"]}))).await.expect(200);
    invalid(finish(&elsewhere, good.clone()).await, "state");
    for claims in [person("ann"), json!({"email": "ann@acme.test", "email_verified": false})] {
        provider.sign_in(&elsewhere, None, claims).await.expect(403);
    }
    provider.sign_in(&elsewhere, Some(&elsewhere.owner), person("private")).await.expect(403);
    provider.sign_in(&elsewhere, None, json!({"email": "ann@acme.test"})).await.expect(200);
    assert_eq!(owner.items("/members").await.len(), 1);

    assert_eq!(signed_in(&tenant, finish(&tenant, good.clone()).await).get("").await.expect(200)["role"], "member");
    refused(finish(&tenant, good).await, 400, "sso_failed");
    assert_hidden(CLIENT_SECRET, &format!("{}{}{}", server.dump().await, server.log(), owner.get("/sso").await.body));
}

#[tokio::test]
async fn a_sign_in_opens_only_its_organization_and_takes_no_account_by_its_email() {
    let (server, tenant, provider) = set_up().await;
    let (owner, victim) = (&tenant.owner, Tenant::new(&server).await);
    provider.sign_in(&tenant, None, json!({"sub": "x", "email": email_of(&server, owner).await})).await.expect(403);
    for email in [email_of(&server, &victim.owner).await, ADMIN_EMAIL.into()] {
        let claimant = signed_in(&tenant, provider.sign_in(&tenant, None, json!({"sub": email, "email": email})).await);
        let real = log_in(&server, &email).await;
        assert_ne!(user_id(&server, &claimant).await, user_id(&server, &real).await);
        claimant.at(&victim.owner.base).get("").await.expect(404);
        claimant.at(&server.url).get("/api/platform/orgs").await.expect(403);
        assert!(!column(&real.items("/api/v1/orgs").await, "id").contains(&tenant.id));
        delete_account(&server, &claimant, &json!({})).await.expect(204);
        me(&server, &real).await.expect(200);
    }

    // Its real owner can still sign up with an email that the provider claimed first, and gets what is sent to it.
    let early = signed_in(&tenant, provider.sign_in(&tenant, None, person("ann")).await);
    try_login(&server, "ann@portico.test", "").await.expect(401);
    let invitation =
        victim.owner.post("/invitations", json!({"email": "ann@portico.test", "role": "admin"})).await.expect(201);
    accept(&server, &early, &invitation).await.expect(403);
    accept(&server, &server.sign_up("ann@portico.test").await, &invitation).await.expect(200);
    early.at(&victim.owner.base).get("").await.expect(404);

    // An email that the provider has not verified gets no invitation's role, and does not use it up.
    let invitation =
        owner.post("/invitations", json!({"email": "bob@portico.test", "role": "admin"})).await.expect(201);
    let unverified = provider.sign_in(&tenant, None, with(person("bob"), json!({"email_verified": false}))).await;
    assert_eq!(signed_in(&tenant, unverified).get("").await.expect(200)["role"], "member");
    accept(&server, &server.sign_up("bob@portico.test").await, &invitation).await.expect(200);

    // A member who links their account gets no more of it through the provider than this organization.
    let second = owner.at(&server.url).post("/api/v1/orgs", json!({"name": "Globex"})).await.expect(201);
    provider.sign_in(&tenant, Some(&victim.owner), person("boss")).await.expect(404);
    provider.sign_in(&tenant, Some(owner), person("ann")).await.expect(403);
    provider.sign_in(&tenant, Some(owner), person("boss")).await.expect(200);
    let linked = signed_in(&tenant, provider.sign_in(&tenant, None, person("boss")).await);
    assert_eq!(linked.get("").await.expect(200)["role"], "owner");
    let linked = linked.at(&server.url);
    assert_eq!(column(&linked.items("/api/v1/orgs").await, "id"), [tenant.id.as_str()]);
    linked.get(&format!("/api/v1/orgs/{}", text(&second["id"]))).await.expect(404);
    linked.post("/api/v1/orgs", json!({"name": "Third"})).await.expect(403);
    linked
        .post("/api/v1/auth/password", json!({"current_password": PASSWORD, "new_password": PASSWORD}))
        .await
        .expect(403);
    delete_account(&server, &linked, &json!({"password": PASSWORD})).await.expect(403);
    let by_password = owner.at(&server.url).items("/api/v1/me/logins").await.pop().unwrap();
    linked.delete(&format!("/api/v1/me/logins/{}", text(&by_password["id"]))).await.expect(404);
    assert_eq!(linked.items("/api/v1/me/logins").await.len(), 2);
}

#[tokio::test]
async fn an_owner_can_require_it_after_signing_in_and_a_removed_member_stays_out() {
    let (server, tenant, provider) = set_up().await;
    let (member, token) = (tenant.member(&server, "admin").await, tenant.token("admin").await);
    let required = provider.settings(json!({"required": true, "default_role": "finance"}));
    assert_eq!(tenant.owner.put("/sso", required.clone()).await.expect(409)["field"], "required");
    let owner = signed_in(&tenant, provider.sign_in(&tenant, Some(&tenant.owner), person("boss")).await);
    tenant.owner.put("/sso", required.clone()).await.expect(200);
    for by_password in [&tenant.owner, &member] {
        refused(by_password.get("/agents").await, 403, "sso_required");
    }
    token.get("/agents").await.expect(200);
    signed_in(&tenant, provider.sign_in(&tenant, Some(&member), person("amy")).await).get("/tokens").await.expect(200);
    owner.put("/sso", with(required, json!({"client_id": "untried"}))).await.expect(409);

    let sign_in = async || provider.sign_in(&tenant, None, person("ann")).await;
    let mut ann = signed_in(&tenant, sign_in().await);
    assert_eq!(ann.get("").await.expect(200)["role"], "finance");
    for deletes_account in [false, true] {
        owner.delete(&format!("/members/{}", user_id(&server, &ann).await)).await.expect(204);
        ann.get("").await.expect(404);
        if deletes_account {
            delete_account(&server, &ann, &json!({})).await.expect(204);
        }
        assert_mentions(&sign_in().await.expect(403)["detail"], "invitation");
        owner.post("/invitations", json!({"email": "ann@portico.test", "role": "admin"})).await.expect(201);
        ann = signed_in(&tenant, sign_in().await);
        assert_eq!(ann.get("").await.expect(200)["role"], "admin");
    }
    let user = format!("/api/platform/users/{}", user_id(&server, &ann).await);
    server.platform_admin().await.patch(&user, json!({"disabled": true})).await.expect(200);
    sign_in().await.expect(403);

    owner.delete("/sso").await.expect(204);
    owner.get("").await.expect(401);
    tenant.owner.get("").await.expect(200);
}
