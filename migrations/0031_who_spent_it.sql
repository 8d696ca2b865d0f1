ALTER TABLE agent ADD labels jsonb NOT NULL DEFAULT '{}';
ALTER TABLE api_key ADD labels jsonb NOT NULL DEFAULT '{}';
ALTER TABLE turn ADD end_user text COLLATE "C";
ALTER TABLE usage ADD label_set_id uuid, ADD end_user text COLLATE "C";

-- When its last turn ended, and its last with neither labels nor an end user. An earlier release sets neither.
ALTER TABLE usage_day ADD last_at timestamptz, ADD last_plain_at timestamptz;

-- The labels that a turn had. The id is a digest of the other two.
CREATE TABLE label_set (
    org_id uuid NOT NULL,
    id uuid NOT NULL,
    labels jsonb NOT NULL,
    PRIMARY KEY (org_id, id)
);

-- The part of `usage_day` that has labels or an end user. Whatever that has beyond this has neither, so a turn with
-- neither writes nothing here.
CREATE TABLE attributed_day (
    org_id uuid NOT NULL,
    day date NOT NULL,
    agent_id uuid NOT NULL,
    caller_id uuid NOT NULL,
    source text NOT NULL,
    model text,
    label_set_id uuid,
    has_end_user boolean NOT NULL,
    last_at timestamptz NOT NULL,
    runs bigint NOT NULL,
    estimated_runs bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    tool_calls bigint NOT NULL,
    cost_micros bigint NOT NULL,
    provider_cost_micros bigint NOT NULL,
    unpriced_runs bigint NOT NULL,
    cached_input_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    self_reported_runs bigint NOT NULL,
    UNIQUE NULLS NOT DISTINCT (org_id, day, agent_id, caller_id, source, model, label_set_id, has_end_user)
) WITH (fillfactor = 80);

-- Each end user's totals, for each day and again for each month, which is under its first day.
CREATE TABLE end_user_total (
    org_id uuid NOT NULL,
    day date NOT NULL,
    is_month boolean NOT NULL,
    end_user text COLLATE "C" NOT NULL,
    agent_id uuid NOT NULL,
    caller_id uuid NOT NULL,
    source text NOT NULL,
    model text,
    label_set_id uuid,
    last_at timestamptz NOT NULL,
    runs bigint NOT NULL,
    estimated_runs bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    tool_calls bigint NOT NULL,
    cost_micros bigint NOT NULL,
    provider_cost_micros bigint NOT NULL,
    unpriced_runs bigint NOT NULL,
    cached_input_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    self_reported_runs bigint NOT NULL,
    UNIQUE NULLS NOT DISTINCT (org_id, is_month, day, end_user, agent_id, caller_id, source, model, label_set_id)
) WITH (fillfactor = 90);

-- An erasure that is under way. With no `end_user`, it is of all of the caller's.
CREATE TABLE end_user_erasure (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    org_id uuid NOT NULL,
    caller_id uuid NOT NULL,
    end_user text COLLATE "C",
    until timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- What an organization, agent or caller was called until it was renamed. Triggers keep it, so that a rename or an erasure
-- by a replica of the previous release counts too.
CREATE TABLE former_name (
    org_id uuid NOT NULL,
    id uuid NOT NULL,
    until timestamptz NOT NULL DEFAULT clock_timestamp(),
    name text NOT NULL,
    subject text,
    actor text
);
CREATE INDEX former_name_by_time ON former_name (org_id, id, until);

CREATE FUNCTION keep_former_name() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    was jsonb := to_jsonb(OLD);
BEGIN
    INSERT INTO former_name (org_id, id, name, subject, actor)
    VALUES (coalesce((was ->> 'org_id')::uuid, OLD.id), OLD.id, OLD.name, was ->> 'subject', was ->> 'actor');
    RETURN NULL;
END $$;
CREATE TRIGGER keep_former_name AFTER UPDATE OF name ON org
FOR EACH ROW WHEN (OLD.name <> NEW.name) EXECUTE FUNCTION keep_former_name();
CREATE TRIGGER keep_former_name AFTER UPDATE OF name ON agent
FOR EACH ROW WHEN (OLD.name <> NEW.name) EXECUTE FUNCTION keep_former_name();
CREATE TRIGGER keep_former_name AFTER UPDATE OF name ON caller
FOR EACH ROW WHEN (OLD.name <> NEW.name AND OLD.erase_until IS NOT DISTINCT FROM NEW.erase_until)
EXECUTE FUNCTION keep_former_name();

CREATE FUNCTION forget_caller() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM former_name WHERE (org_id, id) = (OLD.org_id, OLD.id);
    INSERT INTO end_user_erasure (org_id, caller_id) VALUES (OLD.org_id, OLD.id);
    RETURN NULL;
END $$;
CREATE TRIGGER forget_caller AFTER UPDATE OF erase_until ON caller
FOR EACH ROW WHEN (NEW.erase_until IS NOT NULL) EXECUTE FUNCTION forget_caller();
