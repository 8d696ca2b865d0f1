-- `client_id` is this row's id, or the URL of a metadata document, which any number of organizations can bind.
CREATE TABLE oauth_client (
    id uuid PRIMARY KEY,
    org_id uuid NOT NULL,
    key_id uuid NOT NULL,
    name text NOT NULL,
    client_id text NOT NULL,
    secret_hash bytea,
    redirect_uris text[] NOT NULL,
    created_at timestamptz NOT NULL,
    UNIQUE (client_id, org_id),
    FOREIGN KEY (org_id, key_id) REFERENCES api_key (org_id, id) ON DELETE CASCADE
);
CREATE INDEX oauth_client_by_org ON oauth_client (org_id, key_id);

CREATE TABLE oauth_consent (
    id uuid PRIMARY KEY,
    org_id uuid NOT NULL,
    client_id uuid NOT NULL REFERENCES oauth_client ON DELETE CASCADE,
    user_id uuid NOT NULL REFERENCES user_account,
    caller_id uuid NOT NULL,
    created_at timestamptz NOT NULL,
    last_used_at timestamptz,
    UNIQUE (client_id, user_id)
);
CREATE INDEX oauth_consent_by_org ON oauth_consent (org_id, id);

-- One authorization: its code, and then the refresh token that is current. Access tokens are sealed, and name a session.
CREATE TABLE oauth_session (
    id uuid PRIMARY KEY,
    consent_id uuid NOT NULL REFERENCES oauth_consent ON DELETE CASCADE,
    code_hash bytea NOT NULL UNIQUE,
    code_challenge text NOT NULL,
    redirect_uri text NOT NULL,
    resource text,
    -- The member had signed in through the organization's provider.
    by_sso boolean NOT NULL,
    refresh_hash bytea,
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX oauth_session_by_consent ON oauth_session (consent_id);

-- Set where a caller draws on a budget that is not its own: a key's OAuth users, and the users of a JWT partner.
ALTER TABLE usage ADD shared_quota_id uuid;
CREATE TABLE shared_spend (
    org_id uuid NOT NULL,
    quota_id uuid NOT NULL,
    month date NOT NULL,
    root_agent_id uuid NOT NULL,
    cost_micros bigint NOT NULL,
    PRIMARY KEY (quota_id, month, root_agent_id)
) WITH (fillfactor = 80);

CREATE OR REPLACE VIEW grant_spend AS
SELECT agent_id, key_id, monthly_budget_micros, (
    SELECT coalesce(sum(cost_micros), 0) FROM usage_day d
    WHERE (d.root_agent_id, d.caller_id) = (g.agent_id, g.key_id) AND day >= utc_month(now())
) + coalesce((
    SELECT cost_micros FROM shared_spend s
    WHERE (s.quota_id, s.month, s.root_agent_id) = (g.key_id, utc_month(now()), g.agent_id)
), 0) AS spent_micros
FROM key_grant g;

-- What a JWT partner has spent this month, or holds now, on all of an organization's agents.
CREATE FUNCTION partner_spend(org uuid, quota uuid) RETURNS bigint LANGUAGE sql STABLE
RETURN (SELECT total(cost_micros) FROM shared_spend WHERE (quota_id, month, org_id) = (quota, utc_month(now()), org)) + (
    SELECT total(held_micros) FROM open_task
    WHERE root_agent_id = ANY(ARRAY(SELECT id FROM agent WHERE org_id = org)) AND quota_id = quota
);
