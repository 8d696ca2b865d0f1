-- An alert that a budget has sent in a UTC month. Whichever replica writes the row announces it.
CREATE TABLE budget_alert (
    org_id uuid NOT NULL,
    budget_id text NOT NULL,
    month date NOT NULL,
    percent integer NOT NULL,
    -- The budget at the time. One that is raised above this can send the alert again.
    limit_micros bigint NOT NULL,
    -- What the webhook was told, from which the mail is written.
    data json NOT NULL,
    mailed boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org_id, budget_id, month, percent)
);
CREATE INDEX budget_alert_to_mail ON budget_alert (created_at) WHERE NOT mailed;
