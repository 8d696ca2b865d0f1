-- A remote agent keeps the same two things in its `runtime` and `sealed_secrets`.
ALTER TABLE connector ADD COLUMN oauth jsonb, ADD COLUMN sealed_oauth bytea;

-- The OAuth tokens of a connector or a remote agent.
CREATE TABLE upstream_token (
    -- A digest of the organization, the resource, its URL and its settings, so that any other finds no token.
    id uuid PRIMARY KEY,
    org_id uuid NOT NULL REFERENCES org,
    -- It has no foreign key, since an agent is tried with a token before it is saved.
    resource_id uuid NOT NULL,
    -- New after each try to renew them, and after each consent.
    version uuid NOT NULL DEFAULT gen_random_uuid(),
    sealed_tokens bytea,
    -- While it is in the future, one replica is renewing them and the others wait.
    leased_until timestamptz,
    -- Why the last try failed, and whether only a new consent can help.
    failure text,
    lost boolean NOT NULL DEFAULT false,
    consented_at timestamptz,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX upstream_token_by_resource ON upstream_token (resource_id);
