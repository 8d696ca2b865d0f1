//! Provisioned users: by hand, or by a member's verified email.

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::assertions::assert_mentions;
use crate::support::caller::{envelope, message};
use crate::support::channel::{Enterprise, FORBIDDEN, SERVED, knock};
use crate::support::client::Client;
use crate::support::eventually;
use crate::support::issuer::ISS;
use crate::support::tenant::{Tenant, text};

async fn email_of(enterprise: &Enterprise, user: &Client) -> String {
    text(&user.at(&enterprise.rig.server.url).get("/api/v1/me").await.expect(200)["email"])
}

/// Gives the identity's path.
pub async fn provision(tenant: &Tenant, subject: &str) -> String {
    let identity = tenant.owner.post("/identities", json!({"issuer": ISS, "subject": subject})).await.expect(201);
    format!("/identities/{}", text(&identity["id"]))
}

#[tokio::test]
async fn require_linked_user_lets_in_only_those_whom_the_agents_organization_provisioned() {
    let enterprise = Enterprise::echo().await;
    let (tenant, alice) = (&enterprise.rig.tenant, enterprise.user("alice"));
    enterprise.save(json!({"require_linked_user": true})).await;
    provision(&Tenant::new(&enterprise.rig.server).await, "alice").await;
    tenant.owner.post("/identities", json!({"issuer": "https://else.test", "subject": "alice"})).await.expect(201);
    assert_eq!(knock(&alice).await, FORBIDDEN);
    assert_eq!(enterprise.check(&enterprise.issuer.direct("alice")).await["failed_step"], "link");

    let identity = provision(tenant, "alice").await;
    assert_eq!(knock(&alice).await, SERVED);
    assert_eq!(knock(&enterprise.actor("planner", "alice")).await, SERVED);
    assert_eq!(knock(&enterprise.actor("planner", "bob")).await, FORBIDDEN);
    tenant.owner.delete(&identity).await.expect(204);
    assert_eq!(knock(&alice).await, FORBIDDEN);
}

#[tokio::test]
async fn an_identity_is_made_once_and_only_with_a_members_email() {
    let enterprise = Enterprise::echo().await;
    let owner = &enterprise.rig.tenant.owner;
    let identity = |email: &str| json!({"issuer": ISS, "subject": "alice", "email": email});
    assert_mentions(&owner.post("/identities", identity("nobody@acme.test")).await.expect(400)["detail"], "email");
    let email = email_of(&enterprise, owner).await;
    assert!(owner.post("/identities", identity(&email)).await.expect(201)["user_id"].is_string());
    owner.post("/identities", identity(&email)).await.expect(409);
    let console = enterprise.rig.server.anonymous().bearing(&enterprise.issuer.direct("alice"));
    assert_eq!(console.get("/api/v1/me").await.status, 401, "a token is no login");
}

#[tokio::test]
async fn auto_link_takes_only_a_members_verified_email() {
    let enterprise = Enterprise::echo().await;
    let owner = &enterprise.rig.tenant.owner;
    let email = email_of(&enterprise, owner).await;
    let outsider = email_of(&enterprise, &Tenant::new(&enterprise.rig.server).await.owner).await;
    let token =
        |email: &str, verified: Value| enterprise.issuer.token(json!({"email": email, "email_verified": verified}));
    let good = token(&email.to_uppercase(), json!(true));
    enterprise.save(json!({"require_linked_user": true})).await;
    assert_eq!(knock(&enterprise.bearing(&good)).await, FORBIDDEN);

    enterprise.save(json!({"require_linked_user": true, "auto_link_by_email": true})).await;
    let unverified = [json!(false), json!("false"), Value::Null].map(|verified| token(&email, verified));
    for bad in unverified.into_iter().chain([token(&outsider, json!(true)), token("new@acme.test", json!(true))]) {
        assert_eq!(knock(&enterprise.bearing(&bad)).await, FORBIDDEN);
    }
    assert_eq!(enterprise.check(&good).await["valid"], true);
    assert!(owner.items("/identities").await.is_empty(), "neither refusals nor the check link anybody");

    assert_eq!(knock(&enterprise.bearing(&good)).await, SERVED);
    let identities = owner.items("/identities").await;
    assert_eq!(
        (identities.len(), &identities[0]["subject"], &identities[0]["email"]),
        (1, &json!("alice"), &json!(email))
    );
}

#[tokio::test]
async fn trust_email_stands_in_for_the_flag_and_the_link_ends_with_the_membership() {
    let enterprise = Enterprise::busy().await;
    let rig = &enterprise.rig;
    let email = email_of(&enterprise, &rig.tenant.member(&rig.server, "member").await).await;
    let issuers = [enterprise.issuer.entry(json!({"trust_email": true}))];
    enterprise.save(json!({"require_linked_user": true, "auto_link_by_email": true, "trusted_issuers": issuers})).await;
    let caller = enterprise.bearing(&enterprise.issuer.token(json!({"email": email})));
    assert_eq!(knock(&caller).await, SERVED);
    let call = rig.model.call(0).await;

    let member = text(&rig.tenant.owner.items("/identities").await[0]["user_id"]);
    rig.tenant.owner.delete(&format!("/members/{member}")).await.expect(204);
    assert_eq!(knock(&caller).await, FORBIDDEN);
    call.hung_up().await;
}

#[tokio::test]
async fn a_disabled_users_link_ends_and_their_email_makes_no_new_one() {
    let enterprise = Enterprise::busy().await;
    let rig = &enterprise.rig;
    let email = email_of(&enterprise, &rig.tenant.member(&rig.server, "member").await).await;
    enterprise.save(json!({"require_linked_user": true, "auto_link_by_email": true})).await;
    let token = enterprise.issuer.token(json!({"email": email, "email_verified": true}));
    let caller = enterprise.bearing(&token);
    assert_eq!(knock(&caller).await, SERVED);
    let call = rig.model.call(0).await;

    let user = format!("/api/platform/users/{}", text(&rig.tenant.owner.items("/identities").await[0]["user_id"]));
    rig.server.platform_admin().await.patch(&user, json!({"disabled": true})).await.expect(200);
    assert_eq!(enterprise.check(&token).await["valid"], false);
    assert_eq!(knock(&caller).await, FORBIDDEN);
    call.hung_up().await;
}

#[tokio::test]
async fn a_send_held_open_past_deprovisioning_starts_nothing() {
    let enterprise = Enterprise::echo().await;
    let server = &enterprise.rig.server;
    enterprise.save(json!({"require_linked_user": true})).await;
    let identity = provision(&enterprise.rig.tenant, "alice").await;

    let body = envelope("SendMessage", json!({"message": message("Hi")})).to_string();
    let head = format!(
        "POST /api/a2a HTTP/1.1\r\nhost: portico\r\nconnection: close\r\nauthorization: Bearer {}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n",
        enterprise.issuer.direct("alice"),
        body.len()
    );
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    socket.write_all(head.as_bytes()).await.unwrap();
    let named = async || server.rows("SELECT id FROM caller WHERE subject = 'alice'").await.pop();
    eventually("the token has been checked", named).await;

    enterprise.rig.tenant.owner.delete(&identity).await.expect(204);
    socket.write_all(body.as_bytes()).await.unwrap();
    let mut status_line = [0; 12];
    socket.read_exact(&mut status_line).await.unwrap();
    assert_eq!(String::from_utf8_lossy(&status_line), "HTTP/1.1 403");
    assert!(server.rows("SELECT id FROM task").await.is_empty());
}
