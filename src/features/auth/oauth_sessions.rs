//! Ends OAuth sessions together with the logins that could have begun them. Their consents and tasks stay.

use sea_orm::{ConnectionTrait, Value};

use crate::base::error::Result;
use crate::model::ids::{OrgId, UserId};
use crate::store::change::Change;
use crate::store::{json_rows, org_lock, sql};

/// Whoever knew the old password may have authorized a client. It locks organizations, so call it first.
pub(super) async fn end_of_user(change: &Change, user_id: UserId) -> Result<()> {
    const WITH_CLIENTS: &str = "
        SELECT to_json(org_id)::text FROM membership m
        WHERE user_id = $1 AND EXISTS (SELECT FROM oauth_client WHERE org_id = m.org_id)";
    let org_ids: Vec<OrgId> = json_rows(&change.txn, sql(WITH_CLIENTS, [user_id.into()])).await?;
    org_lock::lock(&change.txn, org_ids.clone()).await?;
    end(change, "c.org_id = ANY($1) AND c.user_id = $2", [org_ids.into(), user_id.into()]).await
}

/// Those that began with the organization's single sign-on, or else those that began with a password.
pub(crate) async fn end_in_org(change: &Change, org_id: OrgId, by_sso: bool) -> Result<()> {
    end(change, "c.org_id = $1 AND s.by_sso = $2", [org_id.into(), by_sso.into()]).await
}

/// `condition` is on the session `s` and its consent `c`.
async fn end(change: &Change, condition: &str, values: [Value; 2]) -> Result<()> {
    // The grants' new versions make each replica look the keys' tokens up again.
    let end = format!(
        "WITH ended AS (
            DELETE FROM oauth_session s USING oauth_consent c WHERE c.id = s.consent_id AND {condition} RETURNING c.client_id
        )
        UPDATE key_grant SET version = version + 1 WHERE key_id IN (SELECT key_id FROM oauth_client WHERE id IN (TABLE ended))"
    );
    change.txn.execute_raw(sql(&end, values)).await?;
    Ok(())
}
