-- Support access. What is `by_support` was made under it, and ends with it.

ALTER TABLE org ADD support_access_until timestamptz;
CREATE INDEX org_with_support_access ON org (support_access_until) WHERE support_access_until IS NOT NULL;

ALTER TABLE membership ADD by_support boolean NOT NULL DEFAULT false;
ALTER TABLE invitation ADD by_support boolean NOT NULL DEFAULT false;
ALTER TABLE api_key ADD by_support boolean NOT NULL DEFAULT false;

-- An invitation that a platform admin made before would still let a second account in.
DELETE FROM invitation i USING user_account u
WHERE u.id = i.invited_by AND u.platform_admin AND i.org_id IS NOT NULL AND i.status = 'pending' AND NOT EXISTS (
    SELECT FROM membership m
    WHERE (m.org_id, m.user_id) = (i.org_id, u.id) AND (m.role = 'owner' OR m.role = 'admin' AND i.role <> 'owner')
);

-- The login throttle. Emails and clients are digests, and an email need not have an account.

CREATE TABLE password_attempt (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email uuid NOT NULL,
    client uuid NOT NULL,
    known_client boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT statement_timestamp()
);
CREATE INDEX password_attempt_by_email ON password_attempt (email);

CREATE TABLE known_client (
    email uuid NOT NULL,
    client uuid NOT NULL,
    last_login_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (email, client)
);

-- The path of the configuration file that `from_file` was read from.
ALTER TABLE channel ADD file_path text;
