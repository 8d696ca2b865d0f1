-- For erasure. A turn with no end user has no entry.
CREATE INDEX CONCURRENTLY turn_by_end_user ON turn (org_id, caller_id, end_user) WHERE end_user IS NOT NULL;
