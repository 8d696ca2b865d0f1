-- The whole URL, where it may hold a credential. `url` or `base_url` is then only its origin. The server seals those
-- that are already stored as it starts.
ALTER TABLE connector ADD COLUMN sealed_url bytea;
ALTER TABLE provider ADD COLUMN sealed_url bytea;
