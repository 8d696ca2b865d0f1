//! Revisions: their numbers, comparing and restoring them, and which one a turn ran on.

use serde_json::{Value, json};

use crate::support::assertions::{assert_has, assert_hidden, invalid};
use crate::support::caller::{message, message_in};
use crate::support::receiver::Receiver;
use crate::support::rig::{INSTRUCTIONS, Rig};
use crate::support::shop::{asking, message_on};
use crate::support::tenant::text;
use crate::support::users::email_of;

async fn revisions_of(rig: &Rig, task: &Value) -> Value {
    let detail = rig.tenant.owner.get(&format!("/tasks/{}", text(&task["id"]))).await.expect(200);
    detail["requests"].as_array().unwrap().iter().map(|turn| turn["revision"].clone()).collect()
}

#[tokio::test]
async fn each_change_is_a_numbered_revision_and_a_restore_opens_no_door_and_attaches_no_base() {
    let rig = Rig::llm().await;
    let (owner, agent) = (&rig.tenant.owner, format!("/agents/{}", rig.slug));
    let token = rig.tenant.token("admin").await;
    let base = owner.post("/knowledge-bases", json!({"name": "Policies"})).await.expect(201);
    rig.configure(json!({"allow_jwt": true, "knowledge_base": base["id"], "max_steps": 3})).await;
    rig.change_runtime(json!({"instructions": "Be brief."})).await;
    token.patch(&agent, json!({"guardrails": [{"tool": "*", "action": "allow"}]})).await.expect(200);
    owner.patch(&agent, json!({"name": "Renamed", "tags": ["sales"]})).await.expect(200);
    for _ in 0..2 {
        rig.configure(json!({"enabled": false, "allow_jwt": false, "knowledge_base": null, "max_steps": 9})).await;
    }
    let email = email_of(&rig.server, owner).await;
    let listed = owner.items(&format!("{agent}/revisions")).await;
    let summary: Value = listed.iter().map(|one| json!([one["number"], one["actor"]])).collect();
    assert_eq!(summary, json!([[6, email], [5, "token:CI"], [4, email], [3, email], [2, email], [1, email]]));
    let page = owner.get(&format!("{agent}/revisions?limit=2")).await.expect(200);
    assert_eq!(page["items"][1]["changed"], json!(["guardrails"]));
    let rest = owner.items(&format!("{agent}/revisions?cursor={}", text(&page["next_cursor"]))).await;
    assert_eq!(rest, listed[2..]);
    let changes =
        async |query: &str| owner.get(&format!("{agent}/revisions/{query}")).await.expect(200)["changes"].take();
    assert_eq!(changes("4").await, json!([{"field": "runtime.instructions", "from": INSTRUCTIONS, "to": "Be brief."}]));
    assert_eq!(changes("3?against=4").await[0]["to"], INSTRUCTIONS);
    invalid(owner.get(&format!("{agent}/revisions/3?against=last")).await, "against");
    for number in ["0", "7", "-1", "-2147483648", "99999999999", "%00"] {
        owner.get(&format!("{agent}/revisions/{number}")).await.expect(404);
        owner.post(&format!("{agent}/revisions/{number}/restore"), json!({})).await.expect(404);
    }

    let restored = token.post(&format!("{agent}/revisions/3/restore"), json!({})).await.expect(200);
    assert_eq!(
        json!([restored["revision"], restored["name"], restored["runtime"]["instructions"], restored["guardrails"]]),
        json!([7, "Renamed", INSTRUCTIONS, []])
    );
    let a2a = owner.get(&format!("{agent}/a2a")).await.expect(200);
    assert_eq!(
        json!([a2a["enabled"], a2a["allow_jwt"], a2a["knowledge_base"], a2a["max_steps"]]),
        json!([false, false, null, 3])
    );
    assert_eq!(restored["warnings"].as_array().unwrap().len(), 3, "{restored}");
    rig.caller.try_send(message("Hi")).await.expect(404);
    assert_eq!(owner.items(&format!("{agent}/revisions")).await[0]["restored_from"], 3);
    assert_eq!(owner.items("/audit").await[0]["action"], "agent.restored");
}

#[tokio::test]
async fn a_restore_keeps_a_secret_that_is_stored_and_brings_back_none_that_was_dropped() {
    let (rig, remote) = (Rig::echo().await, Receiver::start().await);
    remote.answer(200, r#"{"status": "success", "result": "Done."}"#);
    let (owner, agent) = (&rig.tenant.owner, format!("/agents/{}", rig.slug));
    let set =
        async |runtime: Value| owner.patch(&agent, json!({"runtime": runtime})).await.expect(200)["revision"].take();
    let restore =
        async |number: &Value| owner.post(&format!("{agent}/revisions/{number}/restore"), json!({})).await.expect(200);
    let sent = async || {
        rig.caller.try_send(message("Hi")).await.expect(200);
        remote.requests().into_iter().rfind(|request| request.head.starts_with("POST")).unwrap().head
    };
    let with_header =
        |header: Value| json!({"kind": "remote", "dialect": "task", "url": remote.url, "headers": [header]});
    let in_the_clear = set(with_header(json!({"name": "X-Key", "value": "header-0123456789"}))).await;
    let mut runtime = with_header(json!({"name": "X-Key", "value": "header-0123456789", "secret": true}));
    runtime["identity"] = json!({"token": "bearer-0123456789"});
    let mut earlier = runtime.clone();
    earlier["identity"]["token"] = "earlier-0123456789".into();
    let with_secrets = set(earlier).await;
    // A new secret is a revision, and the same one again is not.
    assert_eq!([set(runtime.clone()).await, set(runtime).await], [with_secrets.as_i64().unwrap() + 1; 2]);
    rig.change_runtime(json!({"questions": false})).await;
    assert_has(&restore(&with_secrets).await["warnings"].to_string(), "stay as they are");
    let head = sent().await;
    assert!(head.contains("header-0123456789") && head.contains("bearer-0123456789"), "{head}");

    set(json!({"kind": "echo"})).await;
    for number in [with_secrets, in_the_clear] {
        assert_has(&restore(&number).await["warnings"].to_string(), "no longer stored");
        assert_hidden("-0123456789", &sent().await);
    }
    assert_hidden("-0123456789", &rig.server.dump().await);
}

#[tokio::test]
async fn a_turn_records_the_revision_that_it_ran_on_though_it_waited_or_was_recovered() {
    let mut rig = Rig::llm().await;
    rig.model.next(asking());
    let paused = rig.caller.send(message("Hi")).await;
    let (running, call) = rig.start_halfway(message_in("c", "One")).await;
    let queued = rig.caller.start(message_in("c", "Two")).await;
    rig.change_runtime(json!({"instructions": "Third."})).await;
    call.release();
    rig.caller.at_rest(&queued).await;
    assert_has(&rig.model.last_call().system(), "Third.");
    rig.caller.send(message_on(&paused, "EU")).await;

    let (recovered, _) = rig.start_halfway(message("Hi")).await;
    rig.change_runtime(json!({"instructions": "Fourth."})).await;
    assert_eq!(revisions_of(&rig, &recovered).await, json!([3]));
    rig.server.crash_and_restart().await;
    rig.caller.at_rest(&recovered).await;
    assert_has(&rig.model.last_call().system(), "Fourth.");
    for (task, expected) in
        [(paused, json!([2, 3])), (running, json!([2])), (queued, json!([3])), (recovered, json!([4]))]
    {
        assert_eq!(revisions_of(&rig, &task).await, expected);
    }

    // An agent of an earlier release has none, and gets its first as the server starts.
    rig.server.execute("DELETE FROM agent_revision; UPDATE agent SET revision = 1").await;
    rig.server.crash_and_restart().await;
    let listed = rig.tenant.owner.items(&format!("/agents/{}/revisions", rig.slug)).await;
    assert_eq!(json!([listed.len(), listed[0]["number"], listed[0]["actor"]]), json!([1, 1, null]));
}
