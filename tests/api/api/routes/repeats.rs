//! What a program repeats: a create under its `Idempotency-Key`, and a GET that it sends back as an update.

use futures_util::future::join_all;
use serde_json::json;

use super::scene::{Cast, send};
use super::{operations, start};
use crate::support::assertions::{assert_hidden, invalid};
use crate::support::tenant::text;
use crate::support::unique;

/// An email or a `reference` already makes each of these happen once.
const ONCE_BY_ITSELF: [&str; 4] = ["sign_up", "add_credit", "add_correction", "record_refund"];

#[tokio::test]
async fn every_create_happens_once_under_its_key_and_a_replay_has_no_secret() {
    let server = start().await;
    let (cast, mut secrets) = (Cast::new(&server).await, Vec::new());
    for operation in operations(&server).await {
        let id = operation.id.as_str();
        if !operation.parameters("header").contains(&"Idempotency-Key".into()) {
            assert!(!operation.is_success(201) || ONCE_BY_ITSELF.contains(&id), "{id} takes no Idempotency-Key");
            continue;
        }
        let (path, body) = cast.scene(&cast.ours, &operation).request().await;
        let client = cast.entitled_to(&operation).with_header("idempotency-key", &unique());
        let audit = async || server.rows("SELECT id FROM audit_entry ORDER BY id").await;
        let before = audit().await.len();
        let replies = join_all((0..10).map(|_| send(&client, &operation, &path, body.clone()))).await;
        assert!(replies.iter().all(|reply| operation.is_success(reply.status)), "{id}: {replies:?}");
        let (replays, mut firsts): (Vec<_>, Vec<_>) =
            replies.into_iter().partition(|reply| reply.header("idempotent-replayed") == "true");
        assert_eq!(firsts.len(), 1, "{id}");
        let shown = firsts[0].body.as_object_mut().unwrap();
        secrets.extend(["key", "token", "client_secret"].iter().filter_map(|field| shown.shift_remove(*field)));
        assert!(replays.iter().all(|replay| replay.body == firsts[0].body), "{id}: {replays:?}");
        let logged = audit().await;
        assert!((1..10).contains(&(logged.len() - before)), "{id}");

        let changed = body.replacen('{', r#"{"colour": "red", "#, 1).replace("five days", "six days");
        assert_eq!(send(&client, &operation, &path, changed).await.body["code"], "request_id_reused", "{id}");
        assert_eq!(send(&client, &operation, &path, body).await.body, firsts[0].body, "{id}");
        assert_eq!(audit().await, logged, "{id}");
    }
    assert_eq!(secrets.len(), 7, "two each of keys, service tokens and invitations, and an OAuth client's");
    let dump = server.dump().await;
    secrets.iter().for_each(|secret| assert_hidden(&text(secret), &dump));

    // A refusal does not use a key up, and each organization has its own keys.
    for side in [&cast.ours, &cast.theirs] {
        let owner = side.tenant.owner.with_header("idempotency-key", "first");
        invalid(owner.post("/keys", json!({"name": ""})).await, "name");
        assert!(owner.post("/keys", json!({"name": "Partner"})).await.expect(201)["key"].is_string());
        let too_long = owner.with_header("idempotency-key", &"k".repeat(256));
        invalid(too_long.post("/keys", json!({"name": "Partner"})).await, "Idempotency-Key");
    }
}

#[tokio::test]
async fn every_get_can_be_sent_back_as_its_update_and_changes_nothing() {
    let server = start().await;
    let (cast, operations, mut tried) = (Cast::new(&server).await, operations(&server).await, 0);
    for update in operations.iter().filter(|operation| operation.method == "PUT" || operation.method == "PATCH") {
        if !operations.iter().any(|other| other.method == "GET" && other.path == update.path) {
            assert_eq!(update.id, "update_user", "it has no GET");
            continue;
        }
        let (client, (path, body)) = (cast.entitled_to(update), cast.scene(&cast.ours, update).request().await);
        // As it was made, and then as its update left it.
        for _ in 0..2 {
            let revisions = async || server.rows("SELECT count(*) FROM agent_revision").await;
            let (read, before) = (client.get(&path).await, revisions().await);
            let reply = send(client, update, &path, read.body.to_string()).await;
            assert_eq!(reply.status, 200, "{} refused {}: {}", update.id, read.body, reply.body);
            let again = client.get(&path).await;
            assert_eq!((&again.body, revisions().await), (&read.body, before), "{}", update.id);
            send(client, update, &path, body.clone()).await.expect(200);
        }
        tried += 1;
    }
    assert!(tried >= 18, "only {tried} resources");
}
