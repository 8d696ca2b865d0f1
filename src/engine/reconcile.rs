//! `portico audit`: recomputes balances, holds, charges and totals from the rows that they derive from, and lists
//! what differs. It shares no code with the rest of the engine, so that it cannot share a mistake.

use crate::base::error::Result;
use crate::store::{Db, json_rows, sql};

/// One statement, so one snapshot: it is safe beside live traffic.
const DIFFERENCES: &str = "
    WITH RECURSIVE posted AS (SELECT org_id, sum(amount_micros) AS micros FROM ledger_entry GROUP BY 1),
    holds AS (SELECT org_id, sum(held_micros) AS micros FROM open_task WHERE state IN ('submitted', 'working') GROUP BY 1),
    charges AS (
        SELECT org_id, task_id, turn, count(*) AS entries, -sum(amount_micros) AS micros
        FROM ledger_entry WHERE kind = 'charge' GROUP BY 1, 2, 3
    ),
    days AS (
        SELECT org_id, utc_day(created_at) AS day, agent_id, root_agent_id, caller_id, source, model, count(*),
            count(*) FILTER (WHERE estimated), sum(input_tokens), sum(output_tokens), sum(tool_calls), sum(cost_micros),
            sum(cached_input_tokens), sum(cache_write_tokens), sum(reasoning_tokens), sum(provider_cost_micros),
            count(*) FILTER (WHERE priced), count(*) FILTER (WHERE self_reported)
        FROM usage GROUP BY 1, 2, 3, 4, 5, 6, 7
    ),
    stored_days AS (
        SELECT org_id, day, agent_id, root_agent_id, caller_id, source, model, runs, estimated_runs, input_tokens, output_tokens,
            tool_calls, cost_micros, cached_input_tokens, cache_write_tokens, reasoning_tokens, provider_cost_micros, priced_runs,
            self_reported_runs
        FROM usage_day
    ),
    -- Each turn with labels or an end user counts in its day, and one with an end user in that user's day and month too.
    attributions AS (
        SELECT org_id, day, is_month, CASE WHEN is_month IS NOT NULL THEN end_user END AS end_user, end_user IS NOT NULL AS has_end_user,
            agent_id, caller_id, source, model, label_set_id, ARRAY[
                count(*), count(*) FILTER (WHERE estimated), sum(input_tokens), sum(output_tokens), sum(tool_calls), sum(cost_micros),
                sum(provider_cost_micros), count(*) FILTER (WHERE model IS NOT NULL AND NOT priced OR self_reported),
                sum(cached_input_tokens), sum(reasoning_tokens), sum(cache_write_tokens), count(*) FILTER (WHERE self_reported)
            ]::bigint[] AS sums
        FROM usage, LATERAL (
            VALUES (NULL, utc_day(created_at)), (false, utc_day(created_at)), (true, utc_month(created_at))
        ) spans (is_month, day)
        WHERE end_user IS NOT NULL OR label_set_id IS NOT NULL AND is_month IS NULL GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
    ),
    attributed AS (
        SELECT org_id, day, has_end_user, agent_id, caller_id, source, model, label_set_id, sums
        FROM attributions WHERE is_month IS NULL
    ),
    stored_attributed AS (
        SELECT org_id, day, has_end_user, agent_id, caller_id, source, model, label_set_id, ARRAY[
            runs, estimated_runs, input_tokens, output_tokens, tool_calls, cost_micros, provider_cost_micros, unpriced_runs,
            cached_input_tokens, reasoning_tokens, cache_write_tokens, self_reported_runs
        ] FROM attributed_day
    ),
    end_users AS (
        SELECT org_id, day, is_month, end_user, agent_id, caller_id, source, model, label_set_id, sums
        FROM attributions WHERE is_month IS NOT NULL
    ),
    stored_end_users AS (
        SELECT org_id, day, is_month, end_user, agent_id, caller_id, source, model, label_set_id, ARRAY[
            runs, estimated_runs, input_tokens, output_tokens, tool_calls, cost_micros, provider_cost_micros, unpriced_runs,
            cached_input_tokens, reasoning_tokens, cache_write_tokens, self_reported_runs
        ] FROM end_user_total
    ),
    shared AS (
        SELECT org_id, shared_quota_id, utc_month(created_at) AS month, root_agent_id, sum(cost_micros), sum(provider_cost_micros)
        FROM usage WHERE shared_quota_id IS NOT NULL GROUP BY 1, 2, 3, 4
    ),
    -- The tasks whose every turn had a cap, each with the highest, and with every task below it. A running turn's cap
    -- is not in its usage yet.
    capped (root_id, max_micros, id) AS (
        SELECT task_id, max(max_task_cost_micros), task_id FROM usage
        WHERE task_id IN (SELECT task_id FROM usage WHERE max_task_cost_micros IS NOT NULL)
            AND task_id NOT IN (SELECT id FROM open_task WHERE state IN ('submitted', 'working'))
        GROUP BY task_id HAVING count(max_task_cost_micros) = count(*)
        UNION SELECT root_id, max_micros, child.task_id FROM capped JOIN turn child ON child.parent_id = capped.id
    )
    SELECT to_json(difference)::text FROM (
        SELECT format('organization %s: the balance is %s, but the ledger sums to %s', org_id, balance_micros, coalesce(micros, 0))
        FROM account LEFT JOIN posted USING (org_id) WHERE balance_micros <> coalesce(micros, 0)
        UNION ALL
        SELECT format('organization %s: %s is held, but its running tasks hold %s', org_id, held_micros, coalesce(micros, 0))
        FROM account LEFT JOIN holds USING (org_id) WHERE held_micros <> coalesce(micros, 0)
        UNION ALL
        SELECT format('top-up %s: it leaves %s in the balance, but its ledger entries sum to %s', id, kept, coalesce(entered, 0))
        FROM (SELECT *, paid_micros - refund_taken_micros - dispute_taken_micros AS kept FROM top_up) t LEFT JOIN (
            SELECT org_id, split_part(reference, ':', 2) AS session_id, sum(amount_micros) AS entered FROM ledger_entry
            WHERE kind <> 'charge' AND starts_with(reference, 'stripe:') GROUP BY 1, 2
        ) entries USING (org_id, session_id) WHERE kept <> coalesce(entered, 0)
        UNION ALL
        SELECT format('organization %s: the running balance at entry %s is %s, but the ledger gives %s', org_id, last_id, closing_micros, due)
        FROM (
            SELECT b.*, sum(moved) OVER (PARTITION BY org_id ORDER BY last_id) AS due, moved FROM ledger_block b, LATERAL (
                SELECT coalesce(sum(amount_micros), 0) AS moved FROM ledger_entry e
                WHERE e.org_id = b.org_id AND e.id > b.after_id AND e.id <= b.last_id
            ) its_entries
        ) blocks WHERE closing_micros <> due OR opening_micros <> due - moved
        UNION ALL
        SELECT format('task %s: it is %s, but holds %s', id, state, held_micros + provider_held_micros)
        FROM open_task WHERE (held_micros <> 0 OR provider_held_micros <> 0) AND state NOT IN ('submitted', 'working')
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
                input_micros_per_mtok::numeric * (input_tokens - cached_input_tokens)
                + coalesce(cached_input_micros_per_mtok, input_micros_per_mtok)::numeric * cached_input_tokens
                + output_micros_per_mtok::numeric * output_tokens + 999999,
                1000000
            ) AS due
        ) recomputed WHERE cost_micros <> due
        UNION ALL
        SELECT format('task %s, turn %s: its models cost %s, but their rates give %s', task_id, turn, provider_cost_micros, due)
        FROM usage, LATERAL (
            SELECT least(1e12, coalesce((provider_usage ->> 'lost_micros')::numeric, 0) + div(999999 + coalesce(sum(
                r.input_micros_per_mtok * (m.input_tokens - m.cached_input_tokens - m.cache_write_tokens)
                + r.cached_input_micros_per_mtok * m.cached_input_tokens + r.cache_write_micros_per_mtok * m.cache_write_tokens
                + r.output_micros_per_mtok * (m.output_tokens - m.reasoning_tokens) + r.reasoning_micros_per_mtok * m.reasoning_tokens
                + coalesce(r.request_micros, 0) * m.requests * 1000000
            ), 0), 1000000)) AS due
            FROM jsonb_to_recordset(provider_usage -> 'models') m (
                rates jsonb, requests numeric, input_tokens numeric, cached_input_tokens numeric, cache_write_tokens numeric,
                output_tokens numeric, reasoning_tokens numeric
            ), jsonb_to_record(m.rates) r (
                input_micros_per_mtok numeric, cached_input_micros_per_mtok numeric, cache_write_micros_per_mtok numeric,
                output_micros_per_mtok numeric, reasoning_micros_per_mtok numeric, request_micros numeric
            )
        ) recomputed WHERE provider_cost_micros <> due
        UNION ALL
        SELECT format('key %s, agent %s, %s: its models cost %s under a budget of %s', key_id, root_agent_id, month, spent, budget)
        FROM (
            SELECT coalesce(shared_quota_id, caller_id) AS key_id, root_agent_id, utc_month(created_at) AS month,
                sum(provider_cost_micros - coalesce(overrun_micros, 0)) AS spent, max(provider_budget_micros) AS budget
            FROM usage WHERE provider_budget_micros IS NOT NULL GROUP BY 1, 2, 3
        ) months WHERE spent > budget
        UNION ALL
        SELECT format('task %s: it cost %s with its sub-agents, under a cap of %s', root_id, spent, max_micros)
        FROM (
            SELECT root_id, max_micros, sum(cost_micros + provider_cost_micros - coalesce(overrun_micros, 0)) AS spent
            FROM capped JOIN usage ON task_id = capped.id GROUP BY 1, 2
        ) trees WHERE spent > max_micros
        UNION ALL
        SELECT DISTINCT format('organization %s, %s: the totals for caller %s differ from its usage', org_id, day, caller_id)
        FROM ((TABLE days EXCEPT TABLE stored_days) UNION ALL (TABLE stored_days EXCEPT TABLE days)) unmatched
        UNION ALL
        SELECT DISTINCT format('organization %s, %s: the totals by label for caller %s differ from its usage', org_id, day, caller_id)
        FROM ((TABLE attributed EXCEPT TABLE stored_attributed) UNION ALL (TABLE stored_attributed EXCEPT TABLE attributed)) unmatched
        UNION ALL
        SELECT DISTINCT format('organization %s, %s: the totals by end user for caller %s differ from its usage', org_id, day, caller_id)
        FROM ((TABLE end_users EXCEPT TABLE stored_end_users) UNION ALL (TABLE stored_end_users EXCEPT TABLE end_users)) unmatched
        UNION ALL
        SELECT DISTINCT format('organization %s, %s: the spend under budget %s differs from its usage', org_id, month, shared_quota_id)
        FROM ((TABLE shared EXCEPT TABLE shared_spend) UNION ALL (TABLE shared_spend EXCEPT TABLE shared)) unmatched
    ) differences (difference) LIMIT 1000";

/// Up to 1,000 differences, each as a sentence.
pub(crate) async fn differences(db: &Db) -> Result<Vec<String>> {
    json_rows(db, sql(DIFFERENCES, [])).await
}
