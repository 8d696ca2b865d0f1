CREATE INDEX CONCURRENTLY approval_by_root_task ON approval (root_task_id);
