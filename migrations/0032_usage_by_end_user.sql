-- For erasure. A turn with no end user has no entry.
CREATE INDEX CONCURRENTLY usage_by_end_user ON usage (org_id, caller_id, end_user) WHERE end_user <> 'Erased';
