-- `org_id` and `role` are NULL for the platform's. A token that another made ends with that one.
CREATE TABLE service_token (
    id uuid PRIMARY KEY,
    org_id uuid REFERENCES org,
    role text,
    name text NOT NULL,
    token_hash bytea NOT NULL UNIQUE,
    hint text NOT NULL,
    made_by uuid NOT NULL REFERENCES user_account,
    parent_id uuid REFERENCES service_token ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    expires_at timestamptz,
    last_used_at timestamptz,
    CHECK ((org_id IS NULL) = (role IS NULL))
);
CREATE INDEX service_token_by_org ON service_token (org_id, id);
CREATE INDEX service_token_by_maker ON service_token (made_by);
CREATE INDEX service_token_by_parent ON service_token (parent_id);
ALTER TABLE audit_entry ADD actor_token_id uuid;
ALTER TABLE invitation ADD service_token_id uuid;

-- What a create with an `Idempotency-Key` answered, less any secret. The owner is an organization or a user.
CREATE TABLE idempotent_reply (
    owner_id uuid NOT NULL,
    key uuid NOT NULL,
    request uuid NOT NULL,
    reply json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (owner_id, key)
);
CREATE INDEX idempotent_reply_by_age ON idempotent_reply (created_at);

-- What a configuration calls each resource. The target is an agent's slug, or anything else's id.
CREATE TABLE resource_ref (
    org_id uuid NOT NULL REFERENCES org,
    ref text NOT NULL,
    target text NOT NULL,
    PRIMARY KEY (org_id, ref),
    UNIQUE (org_id, target)
);

-- An agent that exists already gets its first revision as the server starts, once its URLs have been sealed.
CREATE TABLE agent_revision (
    agent_id uuid NOT NULL REFERENCES agent,
    number integer NOT NULL,
    org_id uuid NOT NULL,
    runtime jsonb NOT NULL,
    guardrails jsonb NOT NULL,
    exposure jsonb NOT NULL,
    actor text,
    restored_from integer,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (agent_id, number)
);
ALTER TABLE agent ADD revision integer NOT NULL DEFAULT 1;
ALTER TABLE open_task ADD revision integer;
ALTER TABLE turn ADD revision integer;

-- The secret that a key had before its last rotation.
CREATE TABLE old_secret (
    key_id uuid PRIMARY KEY REFERENCES api_key ON DELETE CASCADE,
    hash bytea NOT NULL UNIQUE,
    hint text NOT NULL,
    rotated_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    last_used_at timestamptz
);
CREATE VIEW live_secret AS
SELECT id AS key_id, org_id, key_hash AS hash, NULL::timestamptz AS overlap_until FROM live_key
UNION ALL
SELECT k.id, k.org_id, o.hash, o.expires_at FROM old_secret o JOIN live_key k ON k.id = o.key_id
WHERE o.expires_at > statement_timestamp();

-- A receiver with no row is at generation 0.
CREATE TABLE webhook_secret (
    audience uuid PRIMARY KEY,
    org_id uuid NOT NULL,
    generation integer NOT NULL,
    overlap_until timestamptz NOT NULL
);

ALTER TABLE org ADD suspended_at timestamptz, ADD max_rate_limit bigint, ADD max_tasks bigint;

-- `registration` is new for each issuer and client, so that a sign-in through an earlier one proves nothing.
CREATE TABLE sso (
    id uuid PRIMARY KEY REFERENCES org,
    registration uuid NOT NULL,
    issuer text NOT NULL,
    client_id text NOT NULL,
    sealed_secret bytea NOT NULL,
    default_role text NOT NULL CHECK (default_role <> 'owner'),
    allowed_domains text[] NOT NULL,
    required boolean NOT NULL,
    set_by_operator boolean NOT NULL
);
-- It outlasts the membership, so that signing in again does not undo a removal.
CREATE TABLE sso_identity (
    org_id uuid NOT NULL REFERENCES org,
    issuer text NOT NULL,
    subject text NOT NULL,
    user_id uuid NOT NULL REFERENCES user_account,
    registration uuid NOT NULL,
    PRIMARY KEY (org_id, issuer, subject)
);
CREATE INDEX sso_identity_by_user ON sso_identity (user_id);
-- An account that single sign-on made has no password, and exists only in that organization.
ALTER TABLE user_account ADD sso_org_id uuid, ADD disabled_at timestamptz, ADD deleted_at timestamptz;
ALTER TABLE login ADD sso_org_id uuid;

-- The body can hold a link that opens an account. It is dropped once the mail has gone, or has been given up.
CREATE TABLE mail (
    id uuid PRIMARY KEY,
    org_id uuid,
    kind text NOT NULL,
    recipient text NOT NULL,
    subject text NOT NULL,
    sealed_body bytea,
    failures integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX mail_due ON mail (due_at) WHERE sealed_body IS NOT NULL;
CREATE INDEX mail_by_org ON mail (org_id, kind, created_at);
-- A request is stored whether or not its email has an account. `token_hash` is set once its mail has been queued.
CREATE TABLE password_reset (
    id uuid PRIMARY KEY,
    email text NOT NULL,
    handled boolean NOT NULL DEFAULT false,
    token_hash bytea UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX password_reset_by_email ON password_reset (email);
ALTER TABLE approval ADD mailed boolean NOT NULL DEFAULT false;
ALTER TABLE balance_alert ADD mailed boolean NOT NULL DEFAULT false;
ALTER TABLE api_key ADD mailed_expiry timestamptz;
