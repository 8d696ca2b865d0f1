//! Access ends at once: streams close, and tasks and webhooks are cancelled.

use serde_json::{Value, json};

use crate::features::channels::identities::provision;
use crate::support::caller::{Caller, message, state};
use crate::support::channel::{Enterprise, FORBIDDEN, UNAUTHENTICATED, knock, with};
use crate::support::issuer::{allowed, now};
use crate::support::outbox::{add_push, attempted, deliveries, settled, start_with_push};
use crate::support::receiver::Receiver;

#[tokio::test]
async fn a_stream_closes_when_its_token_expires_and_the_task_goes_on() {
    let enterprise = Enterprise::busy().await;
    let alice = enterprise.user("alice");
    let task = alice.start(message("Hi")).await;
    let expiry = now() + 4;
    let events =
        enterprise.bearing(&enterprise.issuer.token(json!({"exp": expiry}))).subscribe(&task).await.rest().await;
    assert!(now() >= expiry, "it closed early");
    assert_eq!(events.last().unwrap().data["error"]["code"], -32002);
    enterprise.rig.model.call(0).await.release();
    assert_eq!(state(&alice.at_rest(&task).await), "COMPLETED");
}

/// `caller` has a running task, with a webhook and a stream on another replica, when `revoke` shuts it out.
async fn assert_revokes(enterprise: &Enterprise, caller: Caller, refusal: (u16, i64), revoke: impl AsyncFnOnce()) {
    let (rig, receiver) = (&enterprise.rig, Receiver::start().await);
    let replica = rig.server.replica().await;
    let task = start_with_push(&caller, json!({"url": receiver.url})).await;
    let call = rig.model.call(0).await;
    let bystander = rig.caller.start(message("Hi")).await;
    let events = caller.via(&replica.url).subscribe(&task).await;

    revoke().await;
    assert_eq!(knock(&caller.via(&replica.url)).await, refusal);
    assert_eq!(caller.rpc("GetTask", json!({"id": task["id"]})).await.status, refusal.0);
    events.rest().await;
    call.hung_up().await;
    let stored =
        rig.server.rows(&format!("SELECT state FROM task WHERE id = '{}'", task["id"].as_str().unwrap())).await;
    assert_eq!(stored, [json!({"state": "canceled"})]);
    assert_eq!((deliveries(rig).await, receiver.count()), (Vec::<Value>::new(), 0));
    assert_eq!(state(&rig.caller.get(&bystander).await), "WORKING");
}

#[tokio::test]
async fn removing_an_allowed_agent_revokes_it() {
    let enterprise = Enterprise::busy().await;
    let revoke = async || drop(enterprise.save(json!({"allowed_agents": []})).await);
    assert_revokes(&enterprise, enterprise.actor("planner", "alice"), FORBIDDEN, revoke).await;
}

#[tokio::test]
async fn removing_an_issuer_revokes_its_users() {
    let enterprise = Enterprise::busy().await;
    let revoke = async || drop(enterprise.save(json!({"trusted_issuers": [], "allowed_agents": []})).await);
    assert_revokes(&enterprise, enterprise.user("alice"), UNAUTHENTICATED, revoke).await;
}

#[tokio::test]
async fn an_organization_requiring_actors_revokes_its_direct_users() {
    let enterprise = Enterprise::busy().await;
    enterprise.save_own(json!({})).await;
    let revoke = async || drop(enterprise.save_own(json!({"require_actor_claim": true})).await);
    assert_revokes(&enterprise, enterprise.at_endpoint(&enterprise.issuer.direct("alice")), (403, -32000), revoke)
        .await;
}

#[tokio::test]
async fn giving_a_partner_a_budget_revokes_the_callers_who_name_no_actor() {
    let enterprise = Enterprise::busy().await;
    let held = json!({"allowed_agents": [with(allowed("planner"), json!({"monthly_budget_micros": 1}))]});
    let revoke = async || drop(enterprise.save(held).await);
    assert_revokes(&enterprise, enterprise.user("alice"), FORBIDDEN, revoke).await;
}

#[tokio::test]
async fn deprovisioning_revokes_the_user() {
    let enterprise = Enterprise::busy().await;
    enterprise.save(json!({"require_linked_user": true})).await;
    let identity = provision(&enterprise.rig.tenant, "alice").await;
    let revoke = async || drop(enterprise.rig.tenant.owner.delete(&identity).await.expect(204));
    assert_revokes(&enterprise, enterprise.actor("planner", "alice"), FORBIDDEN, revoke).await;
}

#[tokio::test]
async fn a_change_leaves_alone_the_callers_whom_it_still_allows() {
    let (enterprise, receiver) = (Enterprise::busy().await, Receiver::start().await);
    enterprise.save(json!({"allowed_agents": [allowed("planner"), allowed("buyer")]})).await;
    start_with_push(&enterprise.actor("planner", "alice"), json!({"url": receiver.url})).await;
    enterprise.save(json!({"task_ttl": "1h"})).await;
    enterprise.save_own(json!({"trusted_issuers": [], "allowed_agents": []})).await;
    enterprise.rig.model.call(0).await.release();
    assert_eq!(settled(&enterprise.rig).await.len(), 1);
    assert_eq!(state(&receiver.request(0).await.json()["task"]), "COMPLETED");
}

#[tokio::test]
async fn revoking_ends_the_retries_for_finished_tasks_too() {
    let (enterprise, receiver) = (Enterprise::echo().await, Receiver::answering(503).await);
    let rig = &enterprise.rig;
    for caller in [enterprise.actor("planner", "alice"), rig.caller.clone()] {
        add_push(&caller, &caller.send(message("Hi")).await, json!({"url": receiver.url})).await;
    }
    attempted(rig).await;
    enterprise.save(json!({"allowed_agents": []})).await;
    assert_eq!(deliveries(rig).await.len(), 1);
    rig.tenant.owner.delete(&format!("/keys/{}", rig.key_id)).await.expect(204);
    assert!(deliveries(rig).await.is_empty());
}
