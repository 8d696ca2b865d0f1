//! Deleting an account, and the platform admin's list of users.

use serde_json::json;

use crate::support::assertions::{assert_mentions, column, invalid, refused};
use crate::support::server::{PASSWORD, Server};
use crate::support::tenant::{Tenant, bearer};
use crate::support::users::{delete_account, email_of, log_in, me, try_login, user_id};

#[tokio::test]
async fn a_user_deletes_their_account_unless_they_are_a_last_owner() {
    let server = Server::start().await;
    let (tenant, admin) = (Tenant::new(&server).await, server.platform_admin().await);
    let (owner, email) = (&tenant.owner, email_of(&server, &tenant.owner).await);
    let (token, slug) = (tenant.token("owner").await, tenant.echo_agent().await);
    owner.post(&format!("/agents/{slug}/chat"), json!({"text": "Hello"})).await.expect(200);
    let password = json!({"password": PASSWORD});
    assert_mentions(&refused(delete_account(&server, owner, &password).await, 409, "last_owner")["detail"], "Acme");
    delete_account(&server, &admin, &password).await.expect(409);

    let heir = tenant.member(&server, "owner").await;
    let heirs_account = format!("/api/platform/users/{}", user_id(&server, &heir).await);
    let heirs_email = email_of(&server, &heir).await;
    admin.patch(&heirs_account, json!({"disabled": true})).await.expect(200);
    refused(delete_account(&server, owner, &password).await, 409, "last_owner");
    admin.patch(&heirs_account, json!({"disabled": false})).await.expect(200);
    let heir = log_in(&server, &heirs_email).await.at(&heir.base);
    for wrong in [json!({}), json!({"password": "not the password"})] {
        invalid(delete_account(&server, owner, &wrong).await, "password");
    }
    delete_account(&server, owner, &password).await.expect(204);
    me(&server, owner).await.expect(401);
    token.get("").await.expect(401);
    try_login(&server, &email, PASSWORD).await.expect(401);
    assert_eq!(heir.items("/members").await.len(), 1);
    assert!(!column(&admin.items("/api/platform/users").await, "email").contains(&email));
    assert!(server.sign_up(&email).await.items("/api/v1/orgs").await.is_empty());
}

#[tokio::test]
async fn the_platform_admin_finds_a_user_and_disables_them_until_they_are_enabled() {
    let server = Server::start().await;
    let (tenant, admin) = (Tenant::new(&server).await, server.platform_admin().await);
    let user = tenant.member(&server, "admin").await;
    let (email, token) =
        (email_of(&server, &user).await, bearer(&user, "/tokens", json!({"name": "CI", "role": "admin"})).await);
    assert_eq!(admin.items("/api/platform/users").await.len(), 3);
    let mut found = admin.items(&format!("/api/platform/users?q={}", email[..20].to_uppercase())).await;
    assert_eq!(column(&found, "email"), [email.as_str()]);
    assert_eq!(found[0]["orgs"], json!([{"id": tenant.id, "name": "Acme", "role": "admin"}]));

    let path = format!("/api/platform/users/{}", user_id(&server, &user).await);
    found[0]["disabled"] = true.into();
    assert_eq!(admin.patch(&path, found[0].clone()).await.expect(200), found[0]);
    assert_eq!([user.get("").await.status, token.get("").await.status], [401; 2]);
    try_login(&server, &email, PASSWORD).await.expect(403);
    try_login(&server, &email, "not the password").await.expect(401);
    assert_eq!(tenant.owner.items("/audit").await[0]["action"], "user.disabled");
    admin.patch(&path, json!({"disabled": false})).await.expect(200);
    assert_eq!(log_in(&server, &email).await.at(&user.base).get("").await.expect(200)["role"], "admin");

    let own = format!("/api/platform/users/{}", user_id(&server, &admin).await);
    admin.patch(&own, json!({"disabled": true})).await.expect(409);
}
