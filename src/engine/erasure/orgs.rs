//! Erases what a deleted organization stored, a batch at a time, so that one of any size holds up no call.
//!
//! What its accounts need stays: its name, ledger, top-ups and usage, and the ids and slugs that they refer to.

use sea_orm::ConnectionTrait;

use super::content::{self, BATCH};
use super::end_users;
use crate::base::error::Result;
use crate::model::ids::{OrgId, TaskId};
use crate::store::transaction::Transaction;
use crate::store::{Db, json_rows, org_lock, sql};

/// Each table, what selects the organization's rows, and how many to delete at once. Rows that others refer to come
/// later, and take those of `ON DELETE CASCADE` with them.
const TABLES: [(&str, &str, u64); 24] = [
    ("approval", "org_id = $1", 1000),
    ("run_total", "org_id = $1", 1000),
    ("refusal_count", "org_id = $1", 1000),
    ("run_tally", "org_id = $1", 1000),
    ("conversation", "org_id = $1", 200),
    ("document", "base_id IN (SELECT id FROM knowledge_base WHERE org_id = $1)", 1),
    ("knowledge_base", "org_id = $1", 1),
    ("agent_revision", "agent_id IN (SELECT id FROM agent WHERE org_id = $1)", 100),
    ("former_name", "org_id = $1 AND id <> $1", 1000),
    ("label_set", "org_id = $1", 1000),
    ("resource_ref", "org_id = $1", 1000),
    ("idempotent_reply", "owner_id = $1", 1000),
    ("webhook_secret", "org_id = $1", 1000),
    ("sso_identity", "org_id = $1", 1000),
    ("mail", "org_id = $1", 1000),
    ("upstream_token", "org_id = $1", 1000),
    ("identity", "org_id = $1", 1000),
    ("coordination", "org_id = $1", 1),
    ("balance_alert", "org_id = $1", 1),
    ("org_price_list", "org_id = $1", 1),
    ("budget_alert", "org_id = $1", 1000),
    ("api_key", "org_id = $1", 1000),
    ("provider", "org_id = $1", 1000),
    ("audit_entry", "org_id = $1", 1000),
];

const BLANK_NAMES: &str = r#"
    WITH callers AS (UPDATE caller SET name = '', issuer = NULL, subject = NULL, actor = NULL WHERE org_id = $1),
    sso_accounts AS (UPDATE user_account SET email = '', deleted_at = now() WHERE sso_org_id = $1)
    UPDATE agent SET
        name = slug, description = '', runtime = '{"kind": "echo"}', provider_id = NULL, guardrails = '[]', tags = '{}',
        skills = '[]', labels = '{}', sealed_secrets = NULL
    WHERE org_id = $1"#;

/// A remote agent is first told of the tasks that were cut short, and that needs its address, which is erased here.
pub(super) const DELETED: &str = "
    SELECT to_json(id)::text FROM org o WHERE deleted_at IS NOT NULL AND erased_at IS NULL
        AND NOT EXISTS (SELECT FROM abandoned_task t JOIN agent a ON a.id = t.agent_id WHERE a.org_id = o.id)";

pub(super) async fn erase_deleted(db: Db) -> Result<()> {
    for org_id in json_rows(&db, sql(DELETED, [])).await? {
        erase(&db, org_id).await.ok();
    }
    Ok(())
}

/// Every step can be repeated, after a crash or by another replica at the same time.
async fn erase(db: &Db, org_id: OrgId) -> Result<()> {
    delete_tasks(db, org_id).await?;
    end_users::begin_all(db, org_id).await?;
    end_users::finish(db, org_id, None).await?;
    db.execute_raw(sql(BLANK_NAMES, [org_id.into()])).await?;
    for (table, its_rows, batch) in TABLES {
        // DELETE has no LIMIT, and these tables share no key. An array of `ctid`s goes straight to the rows.
        let delete = format!(
            "DELETE FROM {table} WHERE ctid = ANY(ARRAY(SELECT ctid FROM {table} WHERE {its_rows} LIMIT {batch} FOR UPDATE))"
        );
        while db.execute_raw(sql(&delete, [org_id.into()])).await?.rows_affected() > 0 {}
    }
    db.execute_raw(sql("UPDATE org SET erased_at = now() WHERE id = $1", [org_id.into()])).await?;
    tracing::info!(%org_id, "erased a deleted organization");
    Ok(())
}

/// None is open, since deleting the organization cancelled them.
async fn delete_tasks(db: &Db, org_id: OrgId) -> Result<()> {
    // `turn` has no index by organization. With the agents as an array, it is read by `turn_by_agent`.
    let batch = format!(
        "SELECT to_json(task_id)::text FROM turn
        WHERE closes AND agent_id = ANY(ARRAY(SELECT id FROM agent WHERE org_id = $1)) LIMIT {}",
        BATCH * 10,
    );
    loop {
        let txn = Transaction::begin(db).await?;
        org_lock::lock(&txn, [org_id]).await?;
        let task_ids: Vec<TaskId> = json_rows(&txn, sql(&batch, [org_id.into()])).await?;
        if task_ids.is_empty() {
            return Ok(());
        }
        content::delete(&txn, org_id, task_ids).await?;
        txn.commit().await?;
    }
}
