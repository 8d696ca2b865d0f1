//! What a task has cost so far with its sub-agents, which its cap is checked against.

use crate::base::error::Result;
use crate::features::billing::funds::Funds;
use crate::model::ids::TaskId;
use crate::store::transaction::Transaction;
use crate::store::{json_rows, sql};

/// Reads what each task and all below it have spent or hold, of both costs. Their organizations must be locked.
pub(super) async fn read(txn: &Transaction, funds: &mut Funds, mut task_ids: Vec<TaskId>) -> Result<()> {
    // Each `OFFSET 0` keeps its subquery a lookup by index. A task that has paused is in both tables.
    const COSTS: &str = "
        WITH RECURSIVE tree (root_id, id) AS (
            SELECT id, id FROM unnest($1::uuid[]) id
            UNION
            SELECT root_id, child.id FROM tree, LATERAL (
                SELECT id FROM open_task WHERE parent_id = tree.id
                UNION ALL SELECT task_id FROM turn WHERE parent_id = tree.id OFFSET 0
            ) child
        )
        SELECT json_build_array(root_id, sum(micros)::bigint)::text FROM tree, LATERAL (
            SELECT cost_micros + provider_cost_micros AS micros FROM usage WHERE task_id = tree.id
            UNION ALL SELECT held_micros + provider_held_micros FROM open_task WHERE id = tree.id OFFSET 0
        ) costs GROUP BY root_id";
    task_ids.sort_unstable();
    task_ids.dedup();
    if !task_ids.is_empty() {
        for (task_id, micros) in json_rows(txn, sql(COSTS, [task_ids.into()])).await? {
            funds.note_task_cost(task_id, micros);
        }
    }
    Ok(())
}
