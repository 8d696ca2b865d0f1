-- The tasks that a batch's messages may continue: those that they name, and those whose request they repeat.
-- $1 is the named tasks, $2 the callers, and $3 the digests of the messages' parts.
--
-- Each OFFSET 0 keeps its subquery one index lookup for each outer row. Without it the planner may merge the subquery
-- into a join, or hash all of its rows, and so read every tenant's. ANY(... ARRAY(...)) collects the ids first, so that
-- the tasks are read by primary key. 'pending' is a literal so that the plan can use the partial index approval_pending.
SELECT row_to_json(known)::text FROM (
    SELECT t.id, t.agent_id, t.caller_id, t.parent_id, t.context_id, t.conversation_id, t.state, t.last_seq, t.epoch,
        o.resend_digests, o.end_user, NOT t.fetchable AS aged_out,
        -- A context that Portico makes up has its conversation's id.
        o.resend_digests IS NOT NULL AND t.context_id = t.conversation_id::text AND coalesce(t.id = (
            SELECT task_id FROM turn WHERE conversation_id = t.conversation_id ORDER BY position LIMIT 1
        ), false) AS opened_without_context,
        ARRAY(SELECT name FROM webhook_endpoint WHERE task_id = t.id) AS push_config_ids,
        EXISTS (
            SELECT FROM approval
            WHERE status = 'pending' AND root_task_id = coalesce(o.root_task_id, t.id)
              AND (t.parent_id IS NULL OR task_id = t.id)
            OFFSET 0
        ) AS undecided,
        EXISTS (
            SELECT FROM open_task WHERE conversation_id = t.conversation_id AND state IN ('submitted', 'working') OFFSET 0
        ) AS context_busy
    FROM task t LEFT JOIN LATERAL (
        SELECT resend_digests, terms ->> 'end_user' AS end_user, (terms #>> '{lineage,root_task_id}')::uuid AS root_task_id
        FROM open_task WHERE id = t.id OFFSET 0
    ) o ON true
    WHERE t.id = ANY($1 || ARRAY(
        SELECT resent.id FROM json_to_recordset($2::json) s (agent_id uuid, quota_id uuid),
        LATERAL (
            SELECT id FROM open_task WHERE root_agent_id = s.agent_id AND quota_id = s.quota_id AND resend_digests && $3
            OFFSET 0
        ) resent
    ))
    ORDER BY t.id
) known
