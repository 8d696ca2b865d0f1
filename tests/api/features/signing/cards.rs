//! Cards are signed, and verify against the published keys.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde_json::{Value, json};

use crate::support::channel::{Enterprise, with};
use crate::support::client::Client;
use crate::support::issuer::{decode, encode};
use crate::support::rig::Rig;
use crate::support::tenant::text;

const CARD: &str = "/.well-known/agent-card.json";
const KEYS: &str = "/api/platform/signing-keys";

async fn key_set(client: &Client) -> Value {
    client.get("/.well-known/jwks.json").await.expect(200)
}

fn header(card: &Value) -> Value {
    serde_json::from_slice(&decode(&card["signatures"][0]["protected"])).unwrap()
}

/// As a 1.0 client does it, which knows none of the 0.3 fields.
fn verifies(card: &Value, set: &Value) -> bool {
    let others = ["signatures", "url", "protocolVersion", "preferredTransport", "security"];
    let mut signed = with(card.clone(), json!({"supportsAuthenticatedExtendedCard": null}));
    signed.as_object_mut().unwrap().retain(|field, _| !others.contains(&field.as_str()));
    for scheme in signed["securitySchemes"].as_object_mut().unwrap().values_mut() {
        scheme.as_object_mut().unwrap().retain(|field, _| field.ends_with("SecurityScheme"));
    }
    // The specification leaves a field's default value out of what is signed.
    for extension in signed["capabilities"]["extensions"].as_array_mut().unwrap() {
        extension.as_object_mut().unwrap().retain(|field, value| field != "required" || *value != false);
    }
    // With ASCII keys and no numbers, sorted and compact is canonical.
    signed.sort_all_objects();
    let signature = &card["signatures"][0];
    let input = format!("{}.{}", text(&signature["protected"]), encode(signed.to_string()));
    set["keys"].as_array().unwrap().iter().filter(|key| key["kid"] == header(card)["kid"]).any(|key| {
        let point = [vec![4], decode(&key["x"]), decode(&key["y"])].concat();
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point);
        key.verify(input.as_bytes(), &decode(&signature["signature"])).is_ok()
    })
}

#[tokio::test]
async fn every_card_verifies_and_a_changed_one_does_not() {
    let enterprise = Enterprise::llm().await;
    let (rig, anonymous) = (&enterprise.rig, enterprise.rig.server.anonymous());
    let wording = json!({"name": "Café ☕", "description": "Says \"hi\"\nin 日本語 and 🦀"});
    rig.tenant.owner.patch(&format!("/agents/{}", rig.slug), wording).await.expect(200);
    rig.configure(json!({"allowed_models": ["small", "large"]})).await;
    let mut cards = vec![anonymous.get(CARD).await.expect(200)];
    for caller in enterprise.doors() {
        cards.push(anonymous.at(&caller.client.base).get(CARD).await.expect(200));
        for method in ["GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"] {
            cards.push(caller.result(method, json!({})).await);
        }
    }
    let set = key_set(&anonymous).await;
    for mut card in cards {
        assert!(verifies(&card, &set), "{card}");
        assert_eq!((&card["name"], &card["capabilities"]["pushNotifications"]), (&json!("Café ☕"), &json!(true)));
        assert_eq!((&header(&card)["alg"], &header(&card)["typ"]), (&json!("ES256"), &json!("JOSE")));
        assert_eq!(header(&card)["jku"], format!("{}/.well-known/jwks.json", rig.server.url));
        card["supportedInterfaces"][0]["url"] = "https://elsewhere.test".into();
        assert!(!verifies(&card, &set));
    }
}

#[tokio::test]
async fn the_channels_card_points_at_its_base_url() {
    let enterprise = Enterprise::echo().await;
    let anonymous = enterprise.rig.server.anonymous().with_header("x-forwarded-host", "elsewhere.test");
    assert_eq!(anonymous.get(CARD).await.expect(200)["url"], format!("{}/api/a2a", enterprise.rig.server.url));
    enterprise.save(json!({"base_url": "https://agents.acme.test/gateway/"})).await;
    let card = anonymous.get(CARD).await.expect(200);
    assert_eq!([&card["url"], &card["supportedInterfaces"][0]["url"]], ["https://agents.acme.test/gateway/api/a2a"; 2]);
    assert!(verifies(&card, &key_set(&anonymous).await));
}

#[tokio::test]
async fn the_key_set_is_public_only_and_the_same_on_every_replica() {
    let rig = Rig::echo().await;
    let (replica, set) = (rig.server.replica().await, key_set(&rig.server.anonymous()).await);
    assert_eq!(key_set(&replica.anonymous()).await, set);
    let keys = set["keys"].as_array().unwrap();
    assert_eq!(
        keys.iter().map(|key| (text(&key["alg"]), key.get("d"))).collect::<Vec<_>>(),
        [("ES256".to_owned(), None), ("EdDSA".to_owned(), None)]
    );
    assert!(verifies(&rig.caller.via(&replica.url).client.get(CARD).await.expect(200), &set));
}

#[tokio::test]
async fn after_a_rotation_old_cards_verify_until_their_key_is_withdrawn_or_lapses() {
    let rig = Rig::echo().await;
    let (admin, replica) = (rig.server.platform_admin().await, rig.server.replica().await);
    let (endpoint, anonymous) = (rig.caller.via(&replica.url).client, replica.anonymous());
    let mut reply = endpoint.get(CARD).await;
    let mut cards = vec![reply.body.clone()];
    for _ in 0..2 {
        let cached = endpoint.with_header("if-none-match", reply.header("etag"));
        assert_eq!(cached.get(CARD).await.status, 304);
        let key = admin.post(KEYS, json!({})).await.expect(201);
        reply = cached.get(CARD).await;
        assert_eq!((reply.status, &header(&reply.body)["kid"]), (200, &key["id"]));
        cards.push(reply.body.clone());
    }
    let verdicts = async || {
        let set = key_set(&anonymous).await;
        cards.iter().map(|card| verifies(card, &set)).collect::<Vec<_>>()
    };
    let path = |card| format!("{KEYS}/{}", text(&header(card)["kid"]));
    assert_eq!(verdicts().await, [true, true, true]);
    admin.delete(&path(&cards[2])).await.expect(409);
    admin.delete(&path(&cards[1])).await.expect(204);
    assert_eq!(verdicts().await, [true, false, true]);
    rig.server.execute("UPDATE signing_key SET published_until = published_until - interval '8 days'").await;
    assert_eq!(verdicts().await, [false, false, true]);
    assert_eq!(admin.items(KEYS).await.len(), 2);
}
