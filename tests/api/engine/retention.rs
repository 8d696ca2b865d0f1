//! Finished tasks age out for their callers. What was said and what it cost stay.

use serde_json::json;

use crate::support::caller::{answer, message, message_in, streamed_answer};
use crate::support::eventually;
use crate::support::rig::{RUN_FEE, Rig, WHOLE};

/// Ends the `task_ttl` of every finished task.
pub async fn age_out(rig: &Rig) {
    rig.server
        .execute("UPDATE turn SET expires_at = now() WHERE expires_at < 'infinity'; DELETE FROM task_count")
        .await;
}

#[tokio::test]
async fn a_task_ages_out_after_the_agents_ttl_which_starts_when_it_finishes() {
    let rig = Rig::llm().await;
    rig.configure(json!({"task_ttl": "1s"})).await;
    let (running, call) = rig.start_halfway(message("Slow")).await;
    let finished = rig.caller.send(message("Quick")).await;

    let get = async || rig.caller.rpc("GetTask", json!({"id": finished["id"]})).await.expect(200).get("error").cloned();
    assert_eq!(eventually("the task ages out", get).await["code"], -32001);
    let listed = rig.caller.result("ListTasks", json!({})).await;
    assert_eq!((&listed["totalSize"], &listed["tasks"][0]["id"]), (&json!(1), &running["id"]));

    let events = rig.caller.subscribe(&running).await;
    call.release();
    assert_eq!(streamed_answer(&events.rest().await), WHOLE);
}

#[tokio::test]
async fn a_task_is_kept_for_half_an_hour_by_default() {
    let rig = Rig::echo().await;
    let task = rig.caller.send(message("Hi")).await;
    rig.server.execute("UPDATE turn SET expires_at = expires_at - interval '28 minutes'").await;
    assert_eq!(answer(&rig.caller.get(&task).await), "Hi");
    rig.server.execute("UPDATE turn SET expires_at = expires_at - interval '2 minutes'").await;
    assert_eq!(rig.caller.error("GetTask", json!({"id": task["id"]})).await["code"], -32001);
}

#[tokio::test]
async fn a_conversation_its_memory_and_its_usage_outlive_its_tasks() {
    let rig = Rig::llm().await;
    rig.caller.send(message_in("c", "I am Ada.")).await;
    age_out(&rig).await;

    assert_eq!(rig.caller.result("ListTasks", json!({})).await["totalSize"], 0);
    assert_eq!(rig.turns().await[0]["request"], json!([{"text": "I am Ada."}]));
    assert_eq!(rig.tenant.owner.items("/usage").await[0]["cost_micros"], RUN_FEE);
    rig.caller.send(message_in("c", "Who am I?")).await;
    assert_eq!(rig.model.last_call().dialogue(), ["user: I am Ada.", "assistant: Hello there.", "user: Who am I?"]);
}
