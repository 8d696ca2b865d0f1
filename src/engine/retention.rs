//! Deletes finished tasks and request claims once they have aged out. Reads do not wait for this: they check the
//! time themselves.

use std::time::Duration;

use sea_orm::{ConnectionTrait, Value};

use crate::base::error::{Code, Error, Result};
use crate::model::ids::OrgId;
use crate::store::entity::conversation;
use crate::store::{Db, json_row, sql};

pub(super) const SWEEP_EVERY: Duration = Duration::from_secs(2);
/// Small enough that no sweep holds locks for long.
const BATCH: i64 = 1000;

pub(super) async fn sweep(db: Db) -> Result<()> {
    // A webhook's body is written from its task's log, so the log stays until that has been done. `OFFSET 0` keeps that
    // check a lookup for each task. Its conditions are literals that match the partial index `webhook_delivery_unwritten`.
    const AGED_OUT: &str = "
        NOT open AND due_at <= now() AND NOT EXISTS (
            SELECT FROM webhook_delivery
            WHERE task_id = task.id AND status = 'pending' AND payload IS NULL AND payload_id IS NULL OFFSET 0
        )
        ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED";
    // DELETE has no LIMIT. `ANY(ARRAY(...))` runs the limited subquery once, and then deletes by primary key.
    const OLD_CLAIMS: &str = "
        DELETE FROM request_claim WHERE digest = ANY(ARRAY(
            SELECT digest FROM request_claim WHERE expires_at <= now() LIMIT $1 FOR UPDATE SKIP LOCKED
        ))";
    while delete_tasks(&db, AGED_OUT, vec![BATCH.into()]).await? == BATCH {}
    while db.execute_raw(sql(OLD_CLAIMS, [BATCH.into()])).await?.rows_affected() == BATCH as u64 {}
    Ok(())
}

/// Deletes a conversation's tasks, none of which may be open. The organization must be locked.
pub(crate) async fn forget_conversation(db: &impl ConnectionTrait, conversation: &conversation::Model) -> Result<()> {
    const ITS_TASKS: &str = "agent_id = $1 AND caller_id = $2 AND conversation_id = $3";
    let values = vec![conversation.agent_id.into(), conversation.caller_id.into(), conversation.id.into()];
    let any_open = format!("SELECT EXISTS (SELECT FROM task WHERE open AND {ITS_TASKS})::text");
    if json_row(db, sql(&any_open, values.clone())).await? {
        return Err(Error::new(Code::Conflict, "The conversation has a task that is running or paused."));
    }
    let webhooks = "DELETE FROM webhook_endpoint WHERE task_id IN (SELECT task_id FROM conversation_turn WHERE conversation_id = $1)";
    db.execute_raw(sql(webhooks, [conversation.id.into()])).await?;
    db.execute_raw(sql(
        "DELETE FROM approval WHERE org_id = $1 AND conversation_id = $2",
        [conversation.org_id.into(), conversation.id.into()],
    ))
    .await?;
    delete_tasks(db, ITS_TASKS, values).await.map(drop)
}

/// Deletes the tasks of an organization that has been deleted, and so has none open.
pub(super) async fn forget_org(db: &Db, org_id: OrgId) -> Result<()> {
    // `task` has no index by organization. With the agents as an array, it is read by `task_by_caller`.
    const ITS_TASKS: &str = "agent_id = ANY(ARRAY(SELECT id FROM agent WHERE org_id = $1)) LIMIT $2 FOR UPDATE";
    while delete_tasks(db, ITS_TASKS, vec![org_id.into(), BATCH.into()]).await? > 0 {}
    Ok(())
}

/// Deletes the tasks that `selection` finds, with their events and claims, and gives how many. A claim that a newer task
/// has taken over stays.
async fn delete_tasks(db: &impl ConnectionTrait, selection: &'static str, values: Vec<Value>) -> Result<i64> {
    // Each `ANY(ARRAY(...))` collects its keys first, and so is an index lookup. `IS TRUE` keeps the `IN` a hashed filter:
    // as a join it would be a nested loop, since the engine's connections have hash joins off.
    let delete = format!(
        "WITH gone AS (
            DELETE FROM task WHERE id = ANY(ARRAY(SELECT id FROM task WHERE {selection})) RETURNING id, claims
        ), events AS (
            DELETE FROM task_event WHERE task_id = ANY(ARRAY(SELECT id FROM gone))
        ), claims AS (
            DELETE FROM request_claim
            WHERE digest = ANY(ARRAY(SELECT unnest(claims) FROM gone)) AND (task_id IN (SELECT id FROM gone)) IS TRUE
        )
        SELECT count(*)::text FROM gone"
    );
    json_row(db, sql(&delete, values)).await
}
