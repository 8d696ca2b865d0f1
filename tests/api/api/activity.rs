use serde_json::{Value, json};

use crate::support::assertions::column;
use crate::support::caller::{last_state, message, message_in};
use crate::support::rig::{RUN_FEE, Rig};
use crate::support::shop::asking;
use crate::support::tenant::text;

#[tokio::test]
async fn tasks_are_listed_by_source_each_with_its_timeline_caller_and_cost() {
    let rig = Rig::echo().await;
    let (owner, task) = (&rig.tenant.owner, rig.caller.send(message("Hi")).await);
    let chat = owner.post(&format!("/agents/{}/chat", rig.slug), json!({"text": "Hello"})).await.expect(200);
    let ids = async |query: &str| -> Value {
        owner.items(&format!("/tasks?{query}")).await.iter().map(|task| task["id"].clone()).collect()
    };
    assert_eq!(ids("").await, json!([chat["task_id"], task["id"]]));
    assert_eq!(ids("source=a2a").await, json!([task["id"]]));
    assert_eq!(ids("state=working").await, json!([]));
    let cursor = text(&owner.get("/tasks?limit=1").await.expect(200)["next_cursor"]);
    assert_eq!(ids(&format!("limit=1&cursor={cursor}")).await, json!([task["id"]]));

    let detail = owner.get(&format!("/tasks/{}", text(&task["id"]))).await.expect(200);
    let states: Value = detail["timeline"].as_array().unwrap().iter().map(|moment| moment["state"].clone()).collect();
    assert_eq!(
        json!([states, detail["caller_name"], detail["cost_micros"], detail["artifacts"][0]["parts"][0]["text"]]),
        json!([["working", "completed"], "Partner", RUN_FEE, "Hi"])
    );
}

#[tokio::test]
async fn an_owners_cancel_ends_the_callers_stream_and_the_model_call() {
    let rig = Rig::llm().await;
    let (events, task, call) = rig.stream_halfway().await;
    let path = format!("/tasks/{}/cancel", text(&task["id"]));
    for _ in 0..2 {
        assert_eq!(rig.tenant.owner.post(&path, json!({})).await.expect(200)["state"], "canceled");
    }
    assert_eq!(last_state(&events.rest().await), "CANCELED");
    call.hung_up().await;
    assert_eq!(rig.tenant.charges().await, [RUN_FEE]);
}

#[tokio::test]
async fn a_member_gets_a_question_as_a_request_and_can_cancel_their_own_chat() {
    let rig = Rig::llm().await;
    let member = rig.tenant.member(&rig.server, "member").await;
    rig.model.next(asking());
    let chat = json!({"text": "Hi", "structured": true});
    let paused = member.post(&format!("/agents/{}/chat", rig.slug), chat).await.expect(200);
    assert_eq!(paused["request"]["questions"][0]["choices"], json!(["EU", "US"]));
    assert_eq!(
        member.get(&format!("/tasks/{}", text(&paused["task_id"]))).await.expect(200)["request"],
        paused["request"]
    );
    member.post(&format!("/tasks/{}/cancel", text(&paused["task_id"])), json!({})).await.expect(200);
}

#[tokio::test]
async fn each_task_shows_the_start_of_its_own_message() {
    let rig = Rig::llm().await;
    let long = format!("{}{}", "é".repeat(119), "\u{1}\"\\".repeat(500));
    for said in ["Say \"hi\"\n\0to C:\\", &long] {
        rig.caller.send(message_in("c", said)).await;
    }
    rig.start_halfway(message_in("c", "Still open")).await;

    let tasks = rig.tenant.owner.items("/tasks").await;
    assert_eq!(column(&tasks, "message"), ["Still open", &format!("{} …", "é".repeat(119)), "Say \"hi\" to C:\\"]);
}
