ALTER TABLE provider
    ADD COLUMN api text NOT NULL DEFAULT 'auto',
    ADD COLUMN header_names text[] NOT NULL DEFAULT '{}',
    ADD COLUMN sealed_headers bytea,
    ADD COLUMN version integer NOT NULL DEFAULT 1;

-- What a model's server was found to refuse. A row of an older version of its provider no longer counts.
CREATE TABLE model_quirks (
    provider_id uuid NOT NULL REFERENCES provider ON DELETE CASCADE,
    model text NOT NULL,
    provider_version integer NOT NULL,
    quirks jsonb NOT NULL,
    learned_at timestamptz NOT NULL,
    PRIMARY KEY (provider_id, model)
);
