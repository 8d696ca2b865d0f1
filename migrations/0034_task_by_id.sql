-- The view finds a task by an id. A plain `WHERE closes` also lets the planner use the partial indexes that serve lists,
-- and while `turn` is small it does: a kept plan then reads a whole index, of which the id is the last column.
CREATE OR REPLACE VIEW task AS
SELECT id, org_id, agent_id, root_agent_id, caller_id, parent_id, conversation_id, context_id, source, state,
    NULL::text COLLATE "C" AS reason, status_at, turn, last_seq, epoch, crashes, held_micros,
    true AS open, false AS erased, true AS fetchable
FROM open_task
UNION ALL
SELECT task_id, org_id, agent_id, root_agent_id, caller_id, parent_id, conversation_id, context_id, source, state,
    reason, status_at, turn, last_seq, epoch, crashes, 0::bigint,
    false, erased, expires_at > now() AND NOT erased
FROM turn WHERE nullif(closes, false);
