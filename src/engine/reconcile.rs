//! `portico audit`: recomputes balances, holds, charges and totals from the rows that they derive from, and lists
//! what differs. It shares no code with the rest of the engine, so that it cannot share a mistake.

use crate::base::error::Result;
use crate::store::{Db, json_rows, sql};

/// One statement, so one snapshot: it is safe beside live traffic.
const DIFFERENCES: &str = "
    WITH posted AS (SELECT org_id, sum(amount_micros) AS micros FROM ledger_entry GROUP BY 1),
    holds AS (SELECT org_id, sum(held_micros) AS micros FROM open_task WHERE state IN ('submitted', 'working') GROUP BY 1),
    charges AS (
        SELECT org_id, task_id, turn, count(*) AS entries, -sum(amount_micros) AS micros
        FROM ledger_entry WHERE kind = 'charge' GROUP BY 1, 2, 3
    ),
    days AS (
        SELECT org_id, utc_day(created_at) AS day, agent_id, root_agent_id, caller_id, source, model, count(*),
            count(*) FILTER (WHERE estimated), sum(input_tokens), sum(output_tokens), sum(tool_calls), sum(cost_micros)
        FROM usage GROUP BY 1, 2, 3, 4, 5, 6, 7
    ),
    shared AS (
        SELECT org_id, shared_quota_id, utc_month(created_at) AS month, root_agent_id, sum(cost_micros)
        FROM usage WHERE shared_quota_id IS NOT NULL GROUP BY 1, 2, 3, 4
    )
    SELECT to_json(difference)::text FROM (
        SELECT format('organization %s: the balance is %s, but the ledger sums to %s', org_id, balance_micros, coalesce(micros, 0))
        FROM account LEFT JOIN posted USING (org_id) WHERE balance_micros <> coalesce(micros, 0)
        UNION ALL
        SELECT format('organization %s: %s is held, but its running tasks hold %s', org_id, held_micros, coalesce(micros, 0))
        FROM account LEFT JOIN holds USING (org_id) WHERE held_micros <> coalesce(micros, 0)
        UNION ALL
        SELECT format('task %s: it is %s, but holds %s', id, state, held_micros)
        FROM open_task WHERE held_micros <> 0 AND state NOT IN ('submitted', 'working')
        UNION ALL
        SELECT format('task %s: it is completed, but has no usage', id)
        FROM task t WHERE state = 'completed' AND NOT EXISTS (SELECT FROM usage u WHERE (u.task_id, u.turn) = (t.id, t.turn))
        UNION ALL
        SELECT format('task %s, turn %s: its usage cost %s, but %s ledger entries charge %s',
                      task_id, turn, coalesce(cost_micros, 0), coalesce(entries, 0), coalesce(micros, 0))
        FROM usage FULL JOIN charges USING (org_id, task_id, turn)
        WHERE coalesce(cost_micros, 0) <> coalesce(micros, 0) OR entries > 1
        UNION ALL
        SELECT format('task %s, turn %s: its usage cost %s, but its prices give %s', task_id, turn, cost_micros, due)
        FROM usage, LATERAL (
            SELECT run_micros + tool_call_micros::numeric * tool_calls + div(
                input_micros_per_mtok::numeric * input_tokens + output_micros_per_mtok::numeric * output_tokens + 999999,
                1000000
            ) AS due
        ) recomputed WHERE cost_micros <> due
        UNION ALL
        SELECT DISTINCT format('organization %s, %s: the totals for caller %s differ from its usage', org_id, day, caller_id)
        FROM ((TABLE days EXCEPT TABLE usage_day) UNION ALL (TABLE usage_day EXCEPT TABLE days)) unmatched
        UNION ALL
        SELECT DISTINCT format('organization %s, %s: the spend under budget %s differs from its usage', org_id, month, shared_quota_id)
        FROM ((TABLE shared EXCEPT TABLE shared_spend) UNION ALL (TABLE shared_spend EXCEPT TABLE shared)) unmatched
    ) differences (difference) LIMIT 1000";

/// Up to 1,000 differences, each as a sentence.
pub(crate) async fn differences(db: &Db) -> Result<Vec<String>> {
    json_rows(db, sql(DIFFERENCES, [])).await
}
