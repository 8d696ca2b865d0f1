//! What the operator imposes on an organization: suspension, and caps on its limits.

use serde_json::json;

use crate::support::assertions::{assert_has, assert_state, column, invalid, refused};
use crate::support::caller::{message, refusal};
use crate::support::channel::Enterprise;
use crate::support::rig::Rig;
use crate::support::shop::{asking, message_on};

#[tokio::test]
async fn a_suspension_holds_at_once_on_every_replica_and_door_and_only_the_operator_lifts_it() {
    let enterprise = Enterprise::llm().await;
    let (rig, admin) = (&enterprise.rig, &enterprise.admin);
    let (tenant, replica) = (&rig.tenant, rig.server.replica().await);
    enterprise.save_own(json!({})).await;
    let owner = tenant.owner.at(&format!("{}/api/v1/orgs/{}", replica.url, tenant.id));
    let (token, chat) = (tenant.token("owner").await, format!("/agents/{}/chat", rig.slug));
    let (sender, reader) = (tenant.key(&rig.slug).await.caller, tenant.key(&rig.slug).await.caller);
    let doors = [sender, enterprise.user("alice"), enterprise.at_endpoint(&enterprise.issuer.direct("bob"))];
    let (doors, reader) = (doors.map(|caller| caller.via(&replica.url)), reader.via(&replica.url));
    for caller in doors.iter().chain([&reader]) {
        caller.send(message("Hi")).await;
    }
    rig.model.next(asking());
    let paused = rig.caller.send(message("Hi")).await;
    let (running, call) = rig.start_halfway(message("Hi")).await;

    let controls = format!("/api/platform/orgs/{}", tenant.id);
    assert_eq!(admin.patch(&controls, json!({"suspended": true})).await.expect(200)["suspended"], true);
    for caller in &doors {
        let refusal = caller.try_send(message("Hi")).await.expect(403);
        assert_eq!(refusal["error"]["data"][0]["reason"], "SUSPENDED", "{refusal}");
    }
    assert_eq!(refusal(reader.rpc("ListTasks", json!({})).await, 403), "SUSPENDED");
    assert_has(
        &reader.client.post("/message:send", json!({"message": message("Hi")})).await.expect(403).to_string(),
        "SUSPENDED",
    );
    refused(reader.client.at(&replica.url).get("/api/v1/a2a/agents").await, 403, "suspended");
    refused(owner.post(&chat, json!({"text": "Hi"})).await, 403, "suspended");
    call.hung_up().await;

    for client in [&owner, &token] {
        refused(client.patch("", json!({"suspended": false})).await, 403, "suspended");
        refused(client.put("/config", json!({})).await, 403, "suspended");
        refused(client.post("/keys", json!({"name": "New"})).await, 403, "suspended");
        client.at(&replica.url).patch(&controls, json!({"suspended": false})).await.expect(403);
        for path in ["", "/agents", "/conversations", "/ledger", "/usage", "/statements/2026-01", "/config", "/export"]
        {
            client.get(path).await.expect(200);
        }
    }
    assert!(column(&owner.items("/audit").await, "action").contains(&"org.suspended".into()));
    assert_eq!(admin.items("/api/platform/audit").await[0]["action"], "org.suspended");

    admin.patch(&controls, json!({"suspended": false})).await.expect(200);
    for caller in &doors {
        assert_state(&caller.send(message("Hi")).await, "COMPLETED");
    }
    let stopped = rig.caller.get(&running).await;
    assert_state(&stopped, "CANCELED");
    assert_has(&stopped.to_string(), "SUSPENDED");
    assert_state(&rig.caller.send(message_on(&paused, "EU")).await, "COMPLETED");
}

#[tokio::test]
async fn the_operators_caps_bound_whatever_an_organization_sets_for_itself() {
    let enterprise = Enterprise::busy().await;
    let rig: &Rig = &enterprise.rig;
    let (owner, replica) = (&rig.tenant.owner, rig.server.replica().await);
    let controls = format!("/api/platform/orgs/{}", rig.tenant.id);
    let cap = async |caps| enterprise.admin.patch(&controls, caps).await.expect(200);
    rig.configure(json!({"max_tasks": 0})).await;
    let doors = enterprise.doors().map(|caller| caller.via(&replica.url));
    for caller in &doors {
        caller.start(message("Hi")).await;
    }
    cap(json!({"max_rate_limit": 50, "max_tasks": 1})).await;
    let grant = format!("/agents/{}/grants/{}", rig.slug, rig.key_id);
    let limit = async || doors[0].client.get("/tasks").await.header("ratelimit-limit").to_owned();
    for caller in &doors {
        assert_has(&caller.try_start(message("Hi")).await.expect(429).to_string(), "TOO_MANY_TASKS");
    }
    for (own, in_force) in [(0, "50"), (900, "50"), (40, "40")] {
        owner.put(&grant, json!({"rate_limit": own, "max_tasks": own})).await.expect(200);
        assert_eq!(limit().await, in_force);
        assert_eq!(refusal(doors[0].try_start(message("Hi")).await, 429), "TOO_MANY_TASKS");
    }
    assert_eq!(owner.get("").await.expect(200)["max_tasks"], 1);
    invalid(owner.patch("", json!({"max_tasks": null})).await, "max_tasks");
    assert_eq!(cap(json!({"max_tasks": null})).await["max_rate_limit"], 50);
    for caller in &doors {
        caller.start(message("Hi")).await;
    }
}
