-- Where a remote agent was when a task's turn went to it, if it has been pointed elsewhere since. A row is deleted
-- once its task has ended and any cancel has been sent.
CREATE TABLE former_backend (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    task_id uuid NOT NULL,
    turn integer NOT NULL,
    agent_id uuid NOT NULL REFERENCES agent,
    runtime jsonb NOT NULL,
    sealed_secrets bytea,
    set_by_operator boolean NOT NULL,
    UNIQUE (task_id, turn)
);
