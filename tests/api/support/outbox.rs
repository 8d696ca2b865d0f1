//! Registering a task's webhooks, and waiting for their deliveries.

use serde_json::{Value, json};

use super::caller::{Caller, message};
use super::channel::with;
use super::eventually;
use super::rig::Rig;
use super::server::Server;

/// Starts a task with a 1.0 push config.
pub async fn start_with_push(caller: &Caller, config: Value) -> Value {
    let configuration = json!({"returnImmediately": true, "taskPushNotificationConfig": config});
    caller.result("SendMessage", json!({"message": message("Hi"), "configuration": configuration})).await["task"].take()
}

/// Adds a 1.0 push config to a task.
pub async fn add_push(caller: &Caller, task: &Value, config: Value) -> Value {
    caller.result("CreateTaskPushNotificationConfig", with(config, json!({"taskId": task["id"]}))).await
}

/// Oldest first.
pub async fn deliveries(rig: &Rig) -> Vec<Value> {
    rig.tenant.owner.items("/webhook-deliveries?limit=1000").await.into_iter().rev().collect()
}

/// Waits until no delivery is pending, and gives them all.
pub async fn settled(rig: &Rig) -> Vec<Value> {
    let done = |all: &Vec<Value>| !all.is_empty() && all.iter().all(|delivery| delivery["status"] != "pending");
    eventually("the outbox is settled", async || Some(deliveries(rig).await).filter(done)).await
}

/// Waits until the oldest delivery has been attempted, and gives it.
pub async fn attempted(rig: &Rig) -> Value {
    let oldest = async || deliveries(rig).await.into_iter().next().filter(|oldest| oldest["attempts"][0].is_object());
    eventually("an attempt is recorded", oldest).await
}

/// Ends every back-off. An attempt in flight keeps its lease.
pub async fn hurry(server: &Server) {
    const HURRY: &str = "
        UPDATE webhook_delivery d SET due_at = now() WHERE status = 'pending'
        AND (epoch = 0 OR EXISTS (SELECT FROM webhook_attempt a WHERE (a.delivery_id, a.epoch) = (d.id, d.epoch)))";
    server.execute(HURRY).await;
}
