//! A member's OAuth sessions end with their account's standing. The flows are tested in tests/interop/doors.

use serde_json::json;

use crate::support::caller::{Caller, message};
use crate::support::mail::Mailpit;
use crate::support::oauth::OAuthClient;
use crate::support::tenant::{Tenant, text};
use crate::support::unique;
use crate::support::users::{email_of, user_id};

#[tokio::test]
async fn disabling_removing_or_resetting_a_member_ends_their_sessions_on_every_replica_and_nobody_elses() {
    let mail = Mailpit::down();
    let server = mail.server().await;
    let (replica, tenant, admin) = (server.replica().await, Tenant::new(&server).await, server.platform_admin().await);
    let key = tenant.key(&tenant.echo_agent().await).await;
    let client = OAuthClient::bind(&tenant, &key.id).await;
    let status_with = async |tokens: &serde_json::Value| {
        let caller = Caller { client: key.caller.client.bearing(&text(&tokens["access_token"])) };
        caller.via(&replica.url).try_send(message("Hello")).await.status
    };
    let owners = client.authorize(&tenant.owner).await;

    for change in ["disable", "remove", "reset"] {
        let member = tenant.member(&server, "member").await;
        let (id, tokens) = (user_id(&server, &member).await, client.authorize(&member).await);
        assert_eq!(status_with(&tokens).await, 200);
        match change {
            // Enabling them again brings no session back.
            "disable" => {
                for disabled in [true, false] {
                    admin.patch(&format!("/api/platform/users/{id}"), json!({"disabled": disabled})).await.expect(200);
                }
            }
            "remove" => drop(tenant.owner.delete(&format!("/members/{id}")).await.expect(204)),
            _ => {
                let (email, token) = (email_of(&server, &member).await, unique());
                let row = format!("gen_random_uuid(), '{email}', true, sha256('{token}')");
                server
                    .execute(&format!("INSERT INTO password_reset (id, email, handled, token_hash) VALUES ({row})"))
                    .await;
                let reset = json!({"token": token, "new_password": "a brand new password"});
                server.anonymous().post("/api/v1/auth/password-reset/confirm", reset).await.expect(204);
            }
        }
        assert_eq!((status_with(&tokens).await, status_with(&owners).await), (401, 200), "{change}");
        assert_eq!(client.refresh(&tokens).await.expect(400)["error"], "invalid_grant", "{change}");
    }
    client.refresh(&owners).await.expect(200);
}
