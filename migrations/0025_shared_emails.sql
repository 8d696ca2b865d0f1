-- An organization's provider can claim any email, so its accounts must not keep that from its real owner.
ALTER TABLE user_account DROP CONSTRAINT user_account_email_key;
