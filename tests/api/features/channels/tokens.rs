//! Which tokens are let in, and what an admin learns about the others.

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use crate::support::caller::{Caller, message};
use crate::support::channel::{CHANNEL, Enterprise, SERVED, UNAUTHENTICATED, codes, knock, with};
use crate::support::issuer::{AUDIENCE, ISS, Issuer, Key, claims, encode, now, signing_input};

/// The admin is told the step, and the caller exactly what a caller without a token is told.
async fn assert_fail_at(enterprise: &Enterprise, step: &str, tokens: &[String]) {
    let stranger = Caller { client: enterprise.rig.server.anonymous().at(&enterprise.bearing("").client.base) };
    let plain = stranger.try_send(message("Hi")).await.expect(401);
    for (index, token) in tokens.iter().enumerate() {
        let report = enterprise.check(token).await;
        assert_eq!((&report["valid"], &report["failed_step"]), (&json!(false), &json!(step)), "{index}: {report}");
        assert!(report["reason"].as_str().is_some_and(|reason| !reason.is_empty()), "{report}");
        let reply = enterprise.bearing(token).try_send(message("Hi")).await;
        assert_eq!(reply.body, plain, "{step} {index}");
        assert_eq!(codes(reply), UNAUTHENTICATED);
    }
    assert!(enterprise.rig.server.rows("SELECT id FROM task").await.is_empty());
}

async fn assert_claims_fail_at(step: &str, changes: &[Value]) {
    let enterprise = Enterprise::echo().await;
    let tokens: Vec<String> = changes.iter().map(|change| enterprise.issuer.token(change.clone())).collect();
    assert_fail_at(&enterprise, step, &tokens).await;
}

#[tokio::test]
async fn every_algorithm_is_verified() {
    let enterprise = Enterprise::echo().await;
    let keys = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "ES512"].map(Key::new);
    enterprise.issuer.publish(keys.iter().map(Key::jwk));
    let swapped = keys.iter().map(|key| {
        let (own, other) = (key.token(json!({})), key.token(json!({"sub": "bob"})));
        format!("{}.{}", other.rsplit_once('.').unwrap().0, own.rsplit_once('.').unwrap().1)
    });
    assert_fail_at(&enterprise, "signature", &swapped.collect::<Vec<_>>()).await;
    for key in &keys {
        assert_eq!(knock(&enterprise.bearing(&key.token(json!({"sub": key.kid})))).await, SERVED, "{}", key.jwk());
    }
}

#[tokio::test]
async fn what_is_not_a_signed_jwt_fails_at_format() {
    let enterprise = Enterprise::echo().await;
    let (key, good) = (&enterprise.issuer.key, enterprise.issuer.direct("alice"));
    let tokens = [
        "opaque".to_owned(),
        "a.b.c".to_owned(),
        enterprise.rig.secret.clone(),
        good.rsplit_once('.').unwrap().0.to_owned(),
        format!("{good}.more.parts"),
        key.sign(json!({}), &json!(["not", "an", "object"])),
        key.sign(json!({"crit": ["b64"], "b64": true}), &claims(json!({}))),
        key.token(json!({"padding": "x".repeat(33_000)})),
    ];
    assert_fail_at(&enterprise, "format", &tokens).await;
}

#[tokio::test]
async fn an_issuer_must_match_letter_for_letter() {
    let wrong = [json!(format!("{ISS}/")), json!(ISS.to_uppercase()), json!([ISS]), json!("a\0b"), Value::Null];
    assert_claims_fail_at("issuer", &wrong.map(|iss| json!({"iss": iss}))).await;
}

#[tokio::test]
async fn none_and_hmac_are_never_accepted() {
    let enterprise = Enterprise::echo().await;
    let (key, secret) = (&enterprise.issuer.key, b"a secret that the key set gives away");
    enterprise.issuer.publish([key.jwk(), json!({"kid": "shared", "kty": "oct", "alg": "HS256", "k": encode(secret)})]);
    let input = |algorithm: Value, kid: &str| signing_input(&json!({"alg": algorithm, "kid": kid}), &claims(json!({})));
    let mac = |kid: &str, secret: &[u8]| {
        let input = input(json!("HS256"), kid);
        format!("{input}.{}", encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), input.as_bytes())))
    };
    let unsigned = [json!("none"), json!("None"), Value::Null].map(|algorithm| input(algorithm, &key.kid) + ".");
    assert_fail_at(&enterprise, "algorithm", &unsigned).await;
    assert_fail_at(&enterprise, "algorithm", &[mac("shared", secret), mac(&key.kid, key.jwk().to_string().as_bytes())])
        .await;
}

#[tokio::test]
async fn the_algorithm_is_pinned_to_the_key() {
    let enterprise = Enterprise::echo().await;
    let (ec, rsa, stated) = (&enterprise.issuer.key, Key::new("RS256"), Key::new("PS256"));
    enterprise.issuer.publish([ec.jwk(), rsa.jwk(), with(stated.jwk(), json!({"alg": "RS256"}))]);
    let good = claims(json!({}));
    let tokens = [
        rsa.sign(json!({"kid": ec.kid}), &good),
        ec.sign(json!({"kid": rsa.kid}), &good),
        Key::new("ES384").sign(json!({"kid": ec.kid}), &good),
        stated.token(json!({})),
    ];
    assert_fail_at(&enterprise, "algorithm", &tokens).await;
}

#[tokio::test]
async fn a_key_must_be_named_published_and_meant_for_signing() {
    let enterprise = Enterprise::echo().await;
    let (key, encrypting, wrapping) = (&enterprise.issuer.key, Key::new("RS256"), Key::new("ES256"));
    enterprise.issuer.publish([
        json!("not a key"),
        json!({"kid": "odd", "kty": "EC", "crv": "P-256", "x": "!"}),
        with(encrypting.jwk(), json!({"use": "enc"})),
        with(wrapping.jwk(), json!({"key_ops": ["wrapKey"]})),
        key.jwk(),
    ]);
    let nameless = key.sign(json!({"kid": null}), &claims(json!({})));
    let tokens = [nameless, Key::new("ES256").token(json!({})), encrypting.token(json!({})), wrapping.token(json!({}))];
    assert_fail_at(&enterprise, "key", &tokens).await;
    assert_eq!(knock(&enterprise.user("alice")).await, SERVED, "unusable keys spoiled the set");
}

#[tokio::test]
async fn a_token_cannot_bring_its_own_key() {
    let (enterprise, other) = (Enterprise::echo().await, Issuer::start().await);
    let header = json!({"kid": enterprise.issuer.key.kid, "jwk": other.key.jwk(), "jku": other.site.url});
    let stripped = enterprise.issuer.direct("alice").rsplit_once('.').unwrap().0.to_owned() + ".";
    assert_fail_at(&enterprise, "signature", &[other.key.sign(header, &claims(json!({}))), stripped]).await;
    assert_eq!(other.site.count(), 0);
}

#[tokio::test]
async fn a_key_set_that_cannot_be_read_fails_at_jwks() {
    let enterprise = Enterprise::echo().await;
    let huge = json!({"keys": [enterprise.issuer.key.jwk()], "padding": "x".repeat(2 << 20)}).to_string();
    for (index, (status, body)) in [(503, ""), (200, "<html>"), (200, "{}"), (200, &huge)].into_iter().enumerate() {
        enterprise.issuer.site.answer(status, body);
        enterprise.save_issuer(json!({"jwks_url": format!("{}/{index}", enterprise.issuer.site.url)})).await;
        assert_fail_at(&enterprise, "jwks", &[enterprise.issuer.direct("alice")]).await;
    }
}

#[tokio::test]
async fn another_audience_fails_at_audience() {
    let wrong = [json!("other"), json!(["other"]), json!([]), json!(format!("{AUDIENCE}-2")), Value::Null];
    assert_claims_fail_at("audience", &wrong.map(|aud| json!({"aud": aud}))).await;
}

#[tokio::test]
async fn an_issuers_audience_overrides_the_default() {
    let enterprise = Enterprise::echo().await;
    let for_all = enterprise.issuer.token(json!({"aud": ["account", "everyone"]}));
    enterprise.save(json!({"default_audience": "everyone"})).await;
    assert_eq!(enterprise.check(&for_all).await["failed_step"], "audience");
    let entry = enterprise.issuer.entry(json!({"audience": null}));
    enterprise.save(json!({"default_audience": "everyone", "trusted_issuers": [entry]})).await;
    assert_eq!(knock(&enterprise.bearing(&for_all)).await, SERVED);
    assert_eq!(knock(&enterprise.user("alice")).await, UNAUTHENTICATED);
}

#[tokio::test]
async fn a_past_or_missing_expiry_fails_at_expiry() {
    let wrong = [json!(now() - 31), json!(0), json!("never"), json!(1e300), Value::Null];
    assert_claims_fail_at("expiry", &wrong.map(|exp| json!({"exp": exp}))).await;
}

#[tokio::test]
async fn an_early_token_fails_at_not_before() {
    assert_claims_fail_at("not_before", &[json!({"nbf": now() + 600}), json!({"nbf": "soon"})]).await;
}

#[tokio::test]
async fn clocks_may_differ_a_little() {
    let enterprise = Enterprise::echo().await;
    let token = enterprise.issuer.token(json!({"nbf": now() + 20, "exp": now() - 1}));
    assert_eq!(knock(&enterprise.bearing(&token)).await, SERVED);
}

#[tokio::test]
async fn a_token_without_a_usable_user_fails_at_user() {
    let wrong = [json!(""), json!({"id": 1}), json!("a\0b"), json!("x".repeat(2000)), Value::Null];
    assert_claims_fail_at("user", &wrong.map(|sub| json!({"sub": sub}))).await;
}

#[tokio::test]
async fn the_check_names_a_good_tokens_parties_and_keeps_nothing() {
    let enterprise = Enterprise::echo().await;
    let token = enterprise.issuer.delegated("planner", "alice");
    let expected = json!({
        "valid": true, "failed_step": null, "reason": null,
        "issuer": "Acme login", "user": "alice", "actor": "planner", "warnings": [],
    });
    assert_eq!(enterprise.check(&format!("Bearer {token}\n")).await, expected);
    assert_eq!(knock(&enterprise.bearing(&token)).await, SERVED);
    let kept = enterprise.rig.server.dump().await + &enterprise.rig.server.log();
    assert!(!kept.contains(token.rsplit_once('.').unwrap().1));

    let off = json!({"enabled": false, "config": enterprise.issuer.config(json!({}))});
    enterprise.admin.put(CHANNEL, off).await.expect(200);
    assert_eq!(enterprise.check(&token).await["failed_step"], "channel");
}
