//! Giving a key a new secret.

use serde_json::{Value, json};

use crate::support::assertions::{assert_hidden, assert_state, invalid};
use crate::support::caller::{Caller, last_state, message, message_in, refusal};
use crate::support::eventually;
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::shop::{asking, message_on};
use crate::support::tenant::text;

/// Gives a caller with the new secret, and that secret.
async fn rotate(rig: &Rig, body: Value) -> (Caller, String) {
    let rotated = rig.tenant.owner.post(&format!("/keys/{}/rotate", rig.key_id), body).await.expect(200);
    assert_eq!(rotated["id"], rig.key_id);
    let secret = text(&rotated["key"]);
    (Caller { client: rig.caller.client.bearing(&secret) }, secret)
}

#[tokio::test]
async fn a_rotated_key_is_the_same_caller_with_its_tasks_contexts_and_budget() {
    let rig = Rig::llm().await;
    let (owner, grant) = (&rig.tenant.owner, format!("/agents/{}/grants/{}", rig.slug, rig.key_id));
    owner.put(&grant, json!({"monthly_budget_micros": 100 * RUN_FEE})).await.expect(200);
    let first = rig.caller.send(message_in("c", "One")).await;
    rig.model.next(asking());
    let paused = rig.caller.send(message("Hi")).await;
    let (stream, running, call) = rig.stream_halfway().await;
    let old_secret = async || owner.items("/keys").await[0]["old_secret"].take();
    assert!(old_secret().await.is_null());
    for overlap in ["91d", "soon"] {
        invalid(owner.post(&format!("/keys/{}/rotate", rig.key_id), json!({"overlap": overlap})).await, "overlap");
    }

    let (new, secret) = rotate(&rig, json!({})).await;
    call.release();
    assert_eq!(last_state(&stream.rest().await), "COMPLETED");
    for task in [&first, &running] {
        assert_state(&new.get(task).await, "COMPLETED");
    }
    assert_state(&new.send(message_on(&paused, "EU")).await, "COMPLETED");
    new.send(message_in("c", "Two")).await;
    assert_eq!(rig.model.last_call().dialogue(), ["user: One", "assistant: Hello there.", "user: Two"]);

    rig.server.execute("UPDATE old_secret SET last_used_at = NULL").await;
    new.get(&first).await;
    let unused = old_secret().await;
    assert!(unused["last_used_at"].is_null() && rig.secret.ends_with(&text(&unused["hint"])), "{unused}");
    rig.caller.get(&first).await;
    assert!(old_secret().await["last_used_at"].is_string());

    let spent: i64 = rig.tenant.charges().await.iter().sum();
    assert_eq!(owner.put(&grant, json!({"monthly_budget_micros": spent})).await.expect(200)["spent_micros"], spent);
    for caller in [&rig.caller, &new] {
        assert_eq!(refusal(caller.try_send(message("Hi")).await, 400), "BUDGET_SPENT");
    }
    let dump = rig.server.dump().await;
    [&rig.secret, &secret].iter().for_each(|secret| assert_hidden(secret, &dump));
}

#[tokio::test]
async fn an_old_secret_ends_on_a_replica_that_has_cached_it() {
    let rig = Rig::echo().await;
    let replica = rig.server.replica().await;
    let statuses = async |caller: &Caller| {
        let caller = caller.via(&replica.url);
        let directory = caller.client.at(&replica.url);
        [
            caller.try_send(message("Hi")).await.status,
            caller.rpc("ListTasks", json!({})).await.status,
            directory.get("/api/v1/a2a/agents").await.status,
        ]
    };
    assert_eq!(statuses(&rig.caller).await, [200; 3]);
    let (second, _) = rotate(&rig, json!({"overlap": "1h"})).await;
    assert_eq!([statuses(&rig.caller).await, statuses(&second).await], [[200; 3]; 2]);

    // Only one old secret is kept, and an overlap of 0 keeps none.
    let (third, _) = rotate(&rig, json!({"overlap": "1h"})).await;
    assert_eq!(
        [statuses(&rig.caller).await, statuses(&second).await, statuses(&third).await],
        [[401; 3], [200; 3], [200; 3]]
    );
    let (fourth, _) = rotate(&rig, json!({"overlap": "0s"})).await;
    assert_eq!(
        [statuses(&second).await, statuses(&third).await, statuses(&fourth).await],
        [[401; 3], [401; 3], [200; 3]]
    );

    // This overlap runs out by the clock alone. The send is cached as an old secret's, if it comes in time.
    let (fifth, _) = rotate(&rig, json!({"overlap": "2s"})).await;
    fourth.via(&replica.url).try_send(message("Hi")).await;
    let ended = "SELECT 1 FROM old_secret WHERE expires_at < now()";
    eventually("the overlap ends", async || rig.server.rows(ended).await.pop()).await;
    assert_eq!([statuses(&fourth).await, statuses(&fifth).await], [[401; 3], [200; 3]]);

    let (sixth, _) = rotate(&rig, json!({})).await;
    assert_eq!(statuses(&fifth).await, [200; 3]);
    rig.tenant.owner.delete(&format!("/keys/{}", rig.key_id)).await.expect(204);
    assert_eq!([statuses(&fifth).await, statuses(&sixth).await], [[401; 3]; 2]);
    rig.tenant.owner.post(&format!("/keys/{}/rotate", rig.key_id), json!({})).await.expect(404);
}
