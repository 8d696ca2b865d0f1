//! Deletes a conversation, with its tasks and those that they delegated.

use sea_orm::ConnectionTrait;

use super::content;
use crate::base::error::{Code, Error, Result};
use crate::model::ids::{ConversationId, OrgId, TaskId};
use crate::store::transaction::Transaction;
use crate::store::{json_rows, sql};

/// None of its tasks may be open. The organization must be locked.
pub(crate) async fn delete(txn: &Transaction, org_id: OrgId, id: ConversationId) -> Result<()> {
    // `OFFSET 0` keeps each step a lookup by parent.
    const TASKS: &str = "
        WITH RECURSIVE tasks AS (
            SELECT id, conversation_id, open FROM task WHERE conversation_id = $1
            UNION ALL
            SELECT child.* FROM tasks, LATERAL (
                SELECT id, conversation_id, open FROM task WHERE parent_id = tasks.id OFFSET 0
            ) child
        )
        SELECT json_build_array(id, conversation_id, open)::text FROM tasks";
    // A cap counts what is below its task, so deleting a part of that would make room under it.
    const UNDER_A_CAP: &str = "
        WITH RECURSIVE above (id) AS (
            SELECT parent_id FROM task WHERE conversation_id = $1
            UNION SELECT (SELECT parent_id FROM task WHERE id = above.id) FROM above
        )
        SELECT 'true' FROM open_task WHERE id = ANY(ARRAY(TABLE above)) AND terms -> 'max_task_cost_micros' IS NOT NULL";
    const DELETE: &str = "DELETE FROM conversation WHERE org_id = $1 AND id = ANY($2)";
    let tasks: Vec<(TaskId, ConversationId, bool)> = json_rows(txn, sql(TASKS, [id.into()])).await?;
    if tasks.iter().any(|(.., is_open)| *is_open) {
        return Err(Error::new(Code::Conflict, "The conversation has a task that is running or paused."));
    }
    if !json_rows::<bool>(txn, sql(UNDER_A_CAP, [id.into()])).await?.is_empty() {
        let message = "The conversation counts toward the cost cap of a task that is running or paused.";
        return Err(Error::new(Code::Conflict, message));
    }
    content::delete(txn, org_id, tasks.iter().map(|(task_id, ..)| *task_id).collect()).await?;
    let ids: Vec<ConversationId> = tasks.iter().map(|(_, conversation_id, _)| *conversation_id).chain([id]).collect();
    txn.execute_raw(sql(DELETE, [org_id.into(), ids.into()])).await?;
    Ok(())
}
