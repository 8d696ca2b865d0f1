-- What a turn's models cost at their providers. Every default is right for a row that an earlier release wrote.
ALTER TABLE usage
    -- Both are part of `input_tokens`, and reasoning is part of `output_tokens`.
    ADD cached_input_tokens bigint NOT NULL DEFAULT 0,
    ADD cache_write_tokens bigint NOT NULL DEFAULT 0,
    ADD reasoning_tokens bigint NOT NULL DEFAULT 0,
    -- NULL is the rate of other input.
    ADD cached_input_micros_per_mtok bigint,
    -- The platform's prices, if the organization had a list of its own.
    ADD list_prices jsonb,
    ADD provider_cost_micros bigint NOT NULL DEFAULT 0,
    -- Each model's tokens and rates.
    ADD provider_usage jsonb,
    -- The turn had a model, and each one that it used had a price.
    ADD priced boolean NOT NULL DEFAULT false,
    -- The tokens are a remote agent's own word.
    ADD self_reported boolean NOT NULL DEFAULT false,
    -- The caps that the turn was accepted under, and what a provider counted beyond the worst case that was held.
    ADD provider_budget_micros bigint,
    ADD max_task_cost_micros bigint,
    ADD overrun_micros bigint;

ALTER TABLE usage_day
    ADD cached_input_tokens bigint NOT NULL DEFAULT 0,
    ADD cache_write_tokens bigint NOT NULL DEFAULT 0,
    ADD reasoning_tokens bigint NOT NULL DEFAULT 0,
    ADD provider_cost_micros bigint NOT NULL DEFAULT 0,
    ADD priced_runs bigint NOT NULL DEFAULT 0,
    ADD self_reported_runs bigint NOT NULL DEFAULT 0;

-- The runs that used a model whose cost is not known. An echo uses none.
CREATE FUNCTION unpriced_runs(model text, runs bigint, priced_runs bigint, self_reported_runs bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE RETURN CASE WHEN model IS NULL THEN self_reported_runs ELSE runs - priced_runs END;

ALTER TABLE shared_spend ADD provider_cost_micros bigint NOT NULL DEFAULT 0;
ALTER TABLE provider ADD prices jsonb NOT NULL DEFAULT '{}';
ALTER TABLE key_grant ADD monthly_provider_budget_micros bigint;
-- Only a turn under a cap has one.
ALTER TABLE open_task ADD provider_held_micros bigint NOT NULL DEFAULT 0;

CREATE OR REPLACE VIEW grant_spend AS
SELECT agent_id, key_id, monthly_budget_micros, own.micros + coalesce(shared.cost_micros, 0) AS spent_micros,
    monthly_provider_budget_micros, own.provider_micros + coalesce(shared.provider_cost_micros, 0) AS provider_spent_micros
FROM key_grant g
CROSS JOIN LATERAL (
    SELECT coalesce(sum(cost_micros), 0) AS micros, coalesce(sum(provider_cost_micros), 0) AS provider_micros
    FROM usage_day d WHERE (d.root_agent_id, d.caller_id) = (g.agent_id, g.key_id) AND day >= utc_month(now())
) own
LEFT JOIN LATERAL (
    SELECT * FROM shared_spend s
    WHERE (s.quota_id, s.month, s.root_agent_id) = (g.key_id, utc_month(now()), g.agent_id) OFFSET 0
) shared ON true;

CREATE VIEW grant_provider_spend AS
SELECT agent_id, key_id, (
    provider_spent_micros
    + (SELECT total(provider_held_micros) FROM open_task t WHERE (t.root_agent_id, t.quota_id) = (g.agent_id, g.key_id))
)::bigint AS provider_taken_micros
FROM grant_spend g;

-- A new `id` with each change tells replicas that their copy is stale.
CREATE TABLE org_price_list (
    org_id uuid PRIMARY KEY REFERENCES org,
    id bigint GENERATED ALWAYS AS IDENTITY,
    prices jsonb NOT NULL
);
