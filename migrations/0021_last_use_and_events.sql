-- A grant's own last use goes with it when it is revoked.
ALTER TABLE api_key ADD last_used_at timestamptz;
UPDATE api_key k SET last_used_at = (SELECT max(last_used_at) FROM key_grant WHERE key_id = k.id);

-- What a delivery tells of. For a task's earlier ones that is not known.
ALTER TABLE webhook_delivery ADD event text;
UPDATE webhook_delivery d SET event = CASE e.name WHEN 'approvals' THEN 'approval.requested' ELSE 'balance.low' END
FROM webhook_endpoint e WHERE e.id = d.endpoint_id AND e.task_id IS NULL;

-- Nobody can read a deleted organization's log, so its deletion goes into the platform's.
UPDATE audit_entry SET org_id = NULL WHERE action = 'org.deleted';
