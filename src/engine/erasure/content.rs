//! Erases what was said in tasks that have ended. What stays of each is its ids, states, reason, times and charges, and
//! who decided its approvals.

use sea_orm::{ActiveEnum, ConnectionTrait, Iterable, Statement};

use crate::base::error::Result;
use crate::engine::{every_source, task_counts};
use crate::features::{approvals, conversations};
use crate::model::door::{DoorPolicy, Entry};
use crate::model::enums::Source;
use crate::model::ids::{OrgId, TaskId};
use crate::protocol::Part;
use crate::store::transaction::Transaction;
use crate::store::{Db, begin_with_brief_lock_wait, json_rows, org_lock, sql};

/// Few enough that the organization's calls hardly wait.
pub(super) const BATCH: usize = 100;
pub(super) const ERASED: &str = "Erased";
/// A task whose work elsewhere is still to be stopped is left for now, since that needs the backend's id for its context.
pub(super) const NOT_BEING_STOPPED: &str =
    "NOT EXISTS (SELECT FROM abandoned_task WHERE task_id = turn.task_id OFFSET 0)";

/// SQL for the ids, as JSON, of a batch of the ended tasks of `org_id` that still have their content and meet
/// `condition`. It reads them from the start of one run of an index for each agent and source.
pub(super) fn not_erased(org_id: &str, condition: &str) -> String {
    let sources = every_source();
    format!(
        "SELECT to_json(found.task_id)::text FROM agent a, {sources} s (name), LATERAL (
            SELECT task_id FROM turn WHERE closes AND agent_id = a.id AND source = s.name AND NOT erased AND {condition}
                AND {NOT_BEING_STOPPED}
            ORDER BY status_at LIMIT {BATCH}
        ) found WHERE a.org_id = {org_id} LIMIT {BATCH}"
    )
}

/// Erases one batch, which `select` finds. Gives whether there was any.
pub(super) async fn erase_batch(db: &Db, org_id: OrgId, select: Statement) -> Result<bool> {
    let txn = begin_with_brief_lock_wait(db).await?;
    org_lock::lock(&txn, [org_id]).await?;
    let task_ids: Vec<TaskId> = json_rows(&txn, select).await?;
    if task_ids.is_empty() {
        return Ok(false);
    }
    erase(&txn, org_id, task_ids).await?;
    txn.commit().await?;
    Ok(true)
}

async fn erase(txn: &Transaction, org_id: OrgId, task_ids: Vec<TaskId>) -> Result<()> {
    // Each turn keeps two events, so that its timeline still has its start and its end.
    const BLANK: &str = r#"
        UPDATE turn SET erased = true, end_user = NULL, request = '[]', reply = '[]', artifacts = '', events = format(
            E'{"status":{"at":%s,"state":"working"}}\n{"status":{"at":%s,"state":"%s"}}\n',
            to_json(accepted_at), to_json(status_at), state
        ) WHERE task_id = ANY($1)"#;
    // A title is the start of a message. A backend's session holds all that it was told, so it goes with the last of that.
    const CONVERSATIONS: &str = "
        WITH touched AS (SELECT ARRAY(SELECT DISTINCT conversation_id FROM turn WHERE task_id = ANY($2)) AS ids),
        retitled AS (
            UPDATE conversation c SET title = t.title FROM unnest($3::text[], $4::text[]) t (source, title)
            WHERE org_id = $1 AND id = ANY((SELECT ids FROM touched)::uuid[]) AND c.source = t.source AND c.title <> t.title
        )
        DELETE FROM conversation_alias a WHERE conversation_id = ANY((SELECT ids FROM touched)::uuid[])
            AND NOT EXISTS (SELECT FROM open_task WHERE conversation_id = a.conversation_id OFFSET 0)
            AND (SELECT erased FROM turn WHERE conversation_id = a.conversation_id ORDER BY position DESC LIMIT 1)";
    detach(txn, org_id, &task_ids).await?;
    txn.execute_raw(sql(BLANK, [task_ids.clone().into()])).await?;
    let title = |source| conversations::title(DoorPolicy::of(source, Entry::Direct), &[Part::text(ERASED)]);
    let (sources, titles): (Vec<_>, Vec<_>) = Source::iter().map(|source| (source.to_value(), title(source))).unzip();
    txn.execute_raw(sql(CONVERSATIONS, [org_id.into(), task_ids.into(), sources.into(), titles.into()])).await?;
    Ok(())
}

/// Deletes the tasks' record altogether. Their organization must be locked.
pub(super) async fn delete(txn: &Transaction, org_id: OrgId, task_ids: Vec<TaskId>) -> Result<()> {
    const DELETE: &str = "
        WITH retries AS (DELETE FROM retry_key WHERE task_id = ANY($1)) DELETE FROM turn WHERE task_id = ANY($1)";
    detach(txn, org_id, &task_ids).await?;
    txn.execute_raw(sql(DELETE, [task_ids.into()])).await?;
    Ok(())
}

/// Takes the tasks out of their callers' counts, and their content out of approvals and webhooks.
async fn detach(txn: &Transaction, org_id: OrgId, task_ids: &[TaskId]) -> Result<()> {
    // The lock keeps a push config from being added meanwhile.
    let uncount = format!(
        "WITH gone AS (
            SELECT agent_id, caller_id, parent_id, closes, state, status_at, ttl_seconds, expires_at FROM turn
            WHERE task_id = ANY($1) AND NOT erased FOR NO KEY UPDATE
        ) {}",
        task_counts::add("gone", -1),
    );
    txn.execute_raw(sql(&uncount, [task_ids.to_vec().into()])).await?;
    // A config's deliveries and their payloads go with it.
    txn.execute_raw(sql("DELETE FROM webhook_endpoint WHERE task_id = ANY($1)", [task_ids.to_vec().into()])).await?;
    approvals::erase_content(txn, org_id, task_ids.to_vec()).await
}
