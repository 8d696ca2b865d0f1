CREATE UNIQUE INDEX CONCURRENTLY user_account_by_email ON user_account (email) WHERE sso_org_id IS NULL AND deleted_at IS NULL;
