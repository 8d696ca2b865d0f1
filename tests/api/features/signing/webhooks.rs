//! Deliveries are signed by the Standard Webhooks scheme.

use aws_lc_rs::hmac;
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::caller::Caller;
use crate::support::channel::Enterprise;
use crate::support::issuer::{decode, now};
use crate::support::loopback::Request;
use crate::support::outbox::start_with_push;
use crate::support::receiver::Receiver;
use crate::support::server::Server;
use crate::support::tenant::text;

fn signed_content(post: &Request) -> Vec<u8> {
    format!("{}.{}.{}", post.id(), post.header("webhook-timestamp"), post.body).into()
}

fn signatures(post: &Request, version: &str) -> Vec<Vec<u8>> {
    let all = post.header("webhook-signature").split(' ').map(|one| one.split_once(',').unwrap());
    all.filter(|(given, _)| *given == version).map(|(_, bytes)| BASE64_STANDARD.decode(bytes).unwrap()).collect()
}

fn secret_verifies(secret: &str, post: &Request) -> bool {
    let key =
        hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap());
    signatures(post, "v1").iter().any(|tag| hmac::verify(&key, &signed_content(post), tag).is_ok())
}

fn key_verifies(key: &[u8], post: &Request) -> bool {
    let key = UnparsedPublicKey::new(&ED25519, key);
    signatures(post, "v1a").iter().any(|signature| key.verify(&signed_content(post), signature).is_ok())
}

async fn secret_of(caller: &Caller) -> String {
    text(&caller.client.get("/webhook-secret").await.expect(200)["secret"])
}

/// The id and bytes of the newest published webhook key.
async fn public_key(server: &Server) -> (String, Vec<u8>) {
    let set = server.anonymous().get("/.well-known/jwks.json").await.expect(200);
    let key = set["keys"].as_array().unwrap().iter().find(|key| key["crv"] == "Ed25519").unwrap();
    (text(&key["kid"]), decode(&key["x"]))
}

async fn a_post_for(caller: &Caller) -> Request {
    let receiver = Receiver::start().await;
    start_with_push(caller, json!({"url": receiver.url})).await;
    receiver.request(0).await
}

#[tokio::test]
async fn a_delivery_verifies_with_the_callers_secret_and_with_the_public_key() {
    let enterprise = Enterprise::echo().await;
    let (_, key) = public_key(&enterprise.rig.server).await;
    for caller in enterprise.doors() {
        let (before, secret, mut post) = (now(), secret_of(&caller).await, a_post_for(&caller).await);
        assert!(secret_verifies(&secret, &post) && key_verifies(&key, &post));
        assert!((before..=now()).contains(&post.header("webhook-timestamp").parse().unwrap()));
        post.body.push(' ');
        assert!(!secret_verifies(&secret, &post) && !key_verifies(&key, &post));
    }
}

#[tokio::test]
async fn a_service_has_one_secret_for_all_its_users_and_nobody_else_has_it() {
    let enterprise = Enterprise::echo().await;
    let (rig, post) = (&enterprise.rig, a_post_for(&enterprise.actor("planner", "alice")).await);
    assert!(secret_verifies(&secret_of(&enterprise.actor("planner", "bob")).await, &post));
    for other in enterprise.doors() {
        assert!(!secret_verifies(&secret_of(&other).await, &post));
    }
    assert_ne!(secret_of(&rig.caller).await, secret_of(&rig.tenant.key(&rig.slug).await.caller).await);
    rig.server.anonymous().get("/api/a2a/webhook-secret").await.expect(401);
    enterprise.actor("other", "alice").client.get("/webhook-secret").await.expect(403);
    rig.tenant.owner.delete(&format!("/keys/{}", rig.key_id)).await.expect(204);
    rig.caller.client.get("/webhook-secret").await.expect(401);
}

#[tokio::test]
async fn after_a_rotation_both_keys_sign_until_the_old_one_is_withdrawn() {
    let enterprise = Enterprise::echo().await;
    let (server, caller) = (&enterprise.rig.server, &enterprise.rig.caller);
    let (old_secret, (old_id, old_key)) = (secret_of(caller).await, public_key(server).await);
    enterprise.admin.post("/api/platform/signing-keys", json!({"purpose": "webhook"})).await.expect(201);
    let (new_secret, (_, new_key)) = (secret_of(caller).await, public_key(server).await);
    let verdicts = |post: Request| {
        let by_secret = [&old_secret, &new_secret].map(|secret| secret_verifies(secret, &post));
        [by_secret, [&old_key, &new_key].map(|key| key_verifies(key, &post))]
    };
    assert_eq!(verdicts(a_post_for(caller).await), [[true, true]; 2]);
    enterprise.admin.delete(&format!("/api/platform/signing-keys/{old_id}")).await.expect(204);
    assert_eq!(verdicts(a_post_for(caller).await), [[false, true]; 2]);
}

#[tokio::test]
async fn one_callers_secret_is_rotated_by_itself_and_the_old_one_signs_for_the_overlap() {
    let enterprise = Enterprise::echo().await;
    let (rig, owner) = (&enterprise.rig, &enterprise.rig.tenant.owner);
    let other = rig.tenant.key(&rig.slug).await.caller;
    let others = secret_of(&other).await;
    let verdicts = |secrets: [&String; 2], post: Request| secrets.map(|secret| secret_verifies(secret, &post));
    for caller in enterprise.doors() {
        let old = secret_of(&caller).await;
        let new = text(&caller.client.post("/webhook-secret/rotate", json!({})).await.expect(200)["secret"]);
        assert!(new != old && new == secret_of(&caller).await);
        assert_eq!(owner.items("/audit").await[0]["action"], "webhook_secret.rotated");
        assert_eq!(verdicts([&old, &new], a_post_for(&caller).await), [true, true]);
        rig.server.execute("UPDATE webhook_secret SET overlap_until = now()").await;
        assert_eq!(verdicts([&old, &new], a_post_for(&caller).await), [false, true]);
    }
    let leaked = secret_of(&rig.caller).await;
    let rotate = format!("/agents/{}/grants/{}/webhook-secret/rotate", rig.slug, rig.key_id);
    owner.post(&rotate, json!({"overlap": "0s"})).await.expect(204);
    let newest = secret_of(&rig.caller).await;
    assert_eq!(verdicts([&leaked, &newest], a_post_for(&rig.caller).await), [false, true]);
    assert_eq!(verdicts([&others, &newest], a_post_for(&other).await), [true, false]);

    owner.post(&format!("/keys/{}/rotate", rig.key_id), json!({})).await.expect(200);
    assert_eq!(secret_of(&rig.caller).await, newest);
}
