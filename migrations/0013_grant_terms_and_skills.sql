-- A null limit is the agent's. `version` rises with every change, which is how a cached copy is found to be stale.
ALTER TABLE key_grant
    ADD COLUMN streaming text NOT NULL DEFAULT 'auto',
    ADD COLUMN rate_limit bigint CHECK (rate_limit >= 0),
    ADD COLUMN max_tasks bigint CHECK (max_tasks >= 0),
    ADD COLUMN version integer NOT NULL DEFAULT 1;

ALTER TABLE agent ADD COLUMN skills jsonb NOT NULL DEFAULT '[]';
