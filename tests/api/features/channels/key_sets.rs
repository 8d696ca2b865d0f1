//! How issuers' keys are fetched, kept and dropped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use portico::features::access::jwt::jwks::{CachedKeys, KeySet};
use portico::features::access::jwt::keys::usable_keys;
use serde_json::json;

use crate::support::channel::{Enterprise, SERVED, UNAUTHENTICATED, knock};
use crate::support::issuer::Key;

/// The fetches that refusals may have caused since `start`, at one in ten seconds.
fn refreshes_allowed_since(start: Instant) -> usize {
    1 + start.elapsed().as_secs() as usize / 10
}

#[tokio::test]
async fn a_rotated_in_key_works_and_the_removed_one_stops() {
    let (enterprise, new) = (Enterprise::echo().await, Key::new("ES384"));
    assert_eq!(knock(&enterprise.user("alice")).await, SERVED);
    enterprise.issuer.publish([new.jwk()]);
    assert_eq!(knock(&enterprise.bearing(&new.token(json!({})))).await, SERVED);
    assert_eq!(knock(&enterprise.user("alice")).await, UNAUTHENTICATED);
}

#[tokio::test]
async fn calls_that_arrive_together_share_one_fetch() {
    let enterprise = Enterprise::echo().await;
    let site = &enterprise.issuer.site;
    site.hold();
    let callers: Vec<_> = (0..12).map(|user| enterprise.user(&format!("user-{user}"))).collect();
    let (outcomes, ()) = tokio::join!(join_all(callers.iter().map(knock)), async {
        site.request(0).await;
        // A round trip behind the calls gives them time to queue.
        enterprise.rig.server.anonymous().get("/ready").await.expect(200);
        site.release();
    });
    assert_eq!((outcomes, site.count()), (vec![SERVED; 12], 1));
}

#[tokio::test]
async fn made_up_kids_cannot_make_portico_hammer_the_issuer() {
    let (enterprise, start) = (Enterprise::echo().await, Instant::now());
    assert_eq!(knock(&enterprise.user("alice")).await, SERVED);
    for _ in 0..20 {
        assert_eq!(knock(&enterprise.bearing(&Key::new("ES256").token(json!({})))).await, UNAUTHENTICATED);
    }
    assert!((2..=1 + refreshes_allowed_since(start)).contains(&enterprise.issuer.site.count()));
}

#[tokio::test]
async fn the_last_good_keys_outlast_a_failed_fetch() {
    let enterprise = Enterprise::echo().await;
    assert_eq!(knock(&enterprise.user("alice")).await, SERVED);
    enterprise.issuer.site.answer(503, "");
    assert_eq!(knock(&enterprise.bearing(&Key::new("ES256").token(json!({})))).await, UNAUTHENTICATED);
    enterprise.issuer.site.request(1).await;
    assert_eq!(knock(&enterprise.user("alice")).await, SERVED);
}

#[tokio::test]
async fn an_issuer_that_is_down_is_not_asked_on_every_call() {
    let (enterprise, start) = (Enterprise::echo().await, Instant::now());
    enterprise.issuer.site.answer(500, "");
    for _ in 0..20 {
        assert_eq!(knock(&enterprise.user("alice")).await, UNAUTHENTICATED);
    }
    assert!((1..=refreshes_allowed_since(start)).contains(&enterprise.issuer.site.count()));
}

fn set_of(key: &Key) -> KeySet {
    Arc::new(usable_keys(&json!({"keys": [key.jwk()]})).unwrap())
}

/// What is known after one fetch, and a clock in seconds since then.
fn cache_with(key: &Key) -> (CachedKeys, impl Fn(u64) -> Instant + use<>) {
    let (mut cached, start) = (CachedKeys::default(), Instant::now());
    assert!(cached.should_fetch(&key.kid, start));
    cached.record_fetch(Ok(set_of(key)), start);
    (cached, move |seconds| start + Duration::from_secs(seconds))
}

#[test]
fn a_removed_key_is_noticed_within_a_minute_even_if_no_new_kid_comes() {
    let (old, new) = (Key::new("ES256"), Key::new("ES256"));
    let (mut cached, at) = cache_with(&old);
    assert!(!cached.should_fetch(&old.kid, at(59)));
    assert!(cached.should_fetch(&old.kid, at(60)));
    cached.record_fetch(Ok(set_of(&new)), at(60));
    assert!(!cached.has(&old.kid, at(60)) && cached.has(&new.kid, at(60)));
}

#[test]
fn a_made_up_kid_holds_a_real_new_key_back_only_briefly() {
    let key = Key::new("ES256");
    let (mut cached, at) = cache_with(&key);
    assert!(cached.should_fetch("made up", at(1)));
    cached.record_fetch(Ok(set_of(&key)), at(1));
    assert!(!cached.should_fetch("new", at(10)));
    assert!(cached.should_fetch("new", at(11)));
}

#[test]
fn keys_are_kept_through_an_outage_for_an_hour_and_no_longer() {
    let key = Key::new("ES256");
    let (mut cached, at) = cache_with(&key);
    for seconds in (60..3600).step_by(10) {
        assert!(cached.should_fetch(&key.kid, at(seconds)));
        cached.record_fetch(Err("down".into()), at(seconds));
        assert!(cached.has(&key.kid, at(seconds + 9)) && !cached.should_fetch(&key.kid, at(seconds + 9)));
    }
    assert_eq!(cached.keys(at(3600)).err().as_deref(), Some("down"));
    cached.record_fetch(Ok(set_of(&key)), at(3610));
    assert!(cached.has(&key.kid, at(3610)));
}
