//! The HTTP statuses of the endpoint. Those for limits, retries and funds are tested with their topics.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::caller::{Caller, answer, last_state, message, message_in, refusal, state, streamed_answer};
use crate::support::eventually;
use crate::support::model::Script;
use crate::support::rig::{RUN_FEE, Rig, WHOLE};
use crate::support::tenant::Tenant;

#[tokio::test]
async fn a_key_is_taken_with_or_without_bearer() {
    let rig = Rig::echo().await;
    for prefix in ["Bearer ", "bearer ", ""] {
        let caller = rig.caller.with_header("authorization", &format!("{prefix}{}", rig.secret));
        assert_eq!(state(&caller.send(message("Hi")).await), "COMPLETED");
    }
}

#[tokio::test]
async fn anything_but_a_live_key_is_401_whatever_the_slug() {
    let rig = Rig::echo().await;
    let (unknown, basic) = (format!("Bearer ptk_{}", "A".repeat(43)), format!("Basic {}", rig.secret));
    for slug in [rig.slug.as_str(), "nobody-k3f9"] {
        let anonymous = rig.tenant.endpoint(slug);
        let sending = |authorization| anonymous.with_header("authorization", authorization);
        let bad_tokens =
            vec![sending("Bearer"), sending("Bearer hello"), sending(&unknown), rig.tenant.owner.at(&anonymous.base)];
        let no_token = vec![sending(&basic), anonymous.clone()];
        for (clients, challenge) in [(bad_tokens, r#"Bearer error="invalid_token""#), (no_token, "Bearer")] {
            for client in clients {
                let reply = Caller { client }.try_send(message("Hi")).await;
                assert_eq!(reply.header("www-authenticate"), challenge);
                assert_eq!(refusal(reply, 401), "UNAUTHENTICATED");
            }
        }
    }
    assert!(rig.tenant.charges().await.is_empty());
}

#[tokio::test]
async fn no_agent_a2a_off_and_no_grant_cannot_be_told_apart() {
    let rig = Rig::echo().await;
    let (ungranted, foreign) = (rig.tenant.echo_agent().await, Tenant::new(&rig.server).await.echo_agent().await);
    rig.caller.send(message("Hi")).await;
    rig.configure(json!({"enabled": false})).await;

    let mut errors = Vec::new();
    for slug in [&rig.slug, &ungranted, &foreign, "nobody-k3f9", "%00"] {
        let caller = Caller { client: rig.tenant.endpoint(slug).bearing(&rig.secret) };
        for method in ["SendMessage", "ListTasks", "NoSuchMethod"] {
            let reply = caller.rpc(method, json!({"message": message("Hi")})).await;
            errors.push(reply.body["error"].clone());
            refusal(reply, 404);
        }
    }
    errors.dedup();
    assert_eq!(errors.len(), 1, "{errors:?}");
}

#[tokio::test]
async fn a_call_that_cannot_be_stored_is_500_and_free_and_does_not_fail_its_neighbours() {
    let rig = Rig::echo().await;
    rig.configure(json!({"max_tasks": 0})).await;
    rig.server.execute("ALTER TABLE open_task ADD CONSTRAINT planted_fault CHECK (context_id <> '10')").await;
    let mut replies = join_all((0..20).map(|n| rig.caller.try_send(message_in(&n.to_string(), "Hi")))).await;

    let failed = replies.remove(10);
    assert!(!failed.body.to_string().contains("planted_fault"));
    assert_eq!(refusal(failed, 500), "INTERNAL_ERROR");
    for reply in replies {
        assert_eq!(state(&reply.expect(200)["result"]["task"]), "COMPLETED");
    }
    assert_eq!(rig.tenant.charges().await, [RUN_FEE; 19]);
    rig.server.logged("planted_fault").await;
    rig.server.clear_log();
}

#[tokio::test]
async fn without_its_database_the_endpoint_is_503_until_it_is_back() {
    let rig = Rig::echo().await;
    let task = rig.caller.send(message("Hi")).await;
    rig.server.cut_database().await;

    for method in ["SendMessage", "GetTask"] {
        let reply = rig.caller.rpc(method, json!({"id": task["id"], "message": message("Lost")})).await;
        assert_ne!(reply.header("retry-after"), "");
        assert_eq!(refusal(reply, 503), "UNAVAILABLE");
    }
    rig.server.anonymous().get("/ready").await.expect(503);
    rig.server.anonymous().get("/health").await.expect(200);

    rig.server.restore_database().await;
    let again = message("Back");
    let served = async || Some(rig.caller.try_send(again.clone()).await).filter(|reply| reply.status != 503);
    assert_eq!(answer(&eventually("calls are served", served).await.expect(200)["result"]["task"]), "Back");
    assert_eq!(rig.server.rows("SELECT task_id FROM usage").await.len(), 2);
}

#[tokio::test]
async fn a_run_and_its_stream_ride_out_a_database_outage() {
    let rig = Rig::llm().await;
    let (task, call) = rig.start_halfway(message("Hi")).await;
    rig.model.always(Script::says(WHOLE));
    let events = rig.caller.subscribe(&task).await;
    rig.server.cut_database().await;
    call.release();
    refusal(rig.caller.rpc("GetTask", json!({"id": task["id"]})).await, 503);
    rig.server.restore_database().await;

    let events = events.rest().await;
    assert_eq!((streamed_answer(&events).as_str(), last_state(&events)), (WHOLE, "COMPLETED"));
    assert_eq!(rig.server.rows("SELECT cost_micros FROM usage").await, [json!({"cost_micros": RUN_FEE})]);
}
