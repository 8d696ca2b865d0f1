//! Erases one caller's name, and all that was said in its tasks.

use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use serde_json::json;

use super::content::{self, ERASED};
use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::engine::revocation::{self, TaskScope, jwt_callers};
use crate::model::audit::AuditAction;
use crate::model::ids::{CallerId, OrgId};
use crate::store::change::Change;
use crate::store::{Db, json_row, json_rows, sql};

/// Cancels the caller's open tasks and erases its name. Its content may be any size, so that is left to [`finish`].
pub(crate) async fn begin(change: &Change, org_id: OrgId, caller_id: CallerId) -> Result<()> {
    const EXISTS: &str = "SELECT EXISTS (SELECT FROM caller WHERE org_id = $1 AND id = $2)::text";
    // Every step sees the caller as it was. A key's name and a provisioned identity are in the audit log too.
    const ERASE_NAME: &str = "
        WITH person AS (SELECT issuer, subject FROM caller WHERE org_id = $1 AND id = $2),
        renamed AS (UPDATE caller SET name = $3, subject = NULL, erase_until = $4 WHERE org_id = $1 AND id = $2),
        key AS (UPDATE api_key SET name = $3 WHERE org_id = $1 AND id = $2),
        logged AS (
            UPDATE audit_entry SET detail = detail - '{name,subject,email}'::text[]
            WHERE org_id = $1 AND (
                starts_with(action, 'key.') AND target = $2::text
                OR starts_with(action, 'identity.') AND (detail ->> 'issuer', detail ->> 'subject') = (TABLE person)
            )
        )
        DELETE FROM identity WHERE org_id = $1 AND (issuer, subject) = (TABLE person)";
    let txn = &change.txn;
    if !json_row::<bool>(txn, sql(EXISTS, [org_id.into(), caller_id.into()])).await? {
        return Err(Error::not_found("caller"));
    }
    revocation::cancel_tasks(txn, org_id, TaskScope::caller(caller_id)).await?;
    let values = [org_id.into(), caller_id.into(), ERASED.into(), clock::now().into()];
    if txn.execute_raw(sql(ERASE_NAME, values)).await?.rows_affected() > 0 {
        jwt_callers::links_removed(txn, org_id).await?;
    }
    change.record(AuditAction::CallerErased, caller_id, json!({})).await
}

/// Erases the tasks that the caller had when its erasure began. It can be cut short and repeated.
pub(crate) async fn finish(db: &Db, org_id: OrgId, caller_id: CallerId) -> Result<()> {
    const UNTIL: &str =
        "SELECT to_json(erase_until)::text FROM caller WHERE org_id = $1 AND id = $2 AND erase_until IS NOT NULL";
    const DONE: &str = "UPDATE caller SET erase_until = NULL WHERE org_id = $1 AND id = $2 AND erase_until = $3";
    let until: Option<DateTime<Utc>> = json_rows(db, sql(UNTIL, [org_id.into(), caller_id.into()])).await?.pop();
    let Some(until) = until else { return Ok(()) };
    let values = [org_id.into(), caller_id.into(), until.into()];
    let batch = content::not_erased("$1", "caller_id = $2 AND status_at <= $3");
    while content::erase_batch(db, org_id, sql(&batch, values.clone())).await? {}
    db.execute_raw(sql(DONE, values)).await?;
    Ok(())
}

/// Finishes the erasures whose request has not.
pub(super) async fn erase_pending(db: Db) -> Result<()> {
    const PENDING: &str = "SELECT json_build_array(org_id, id)::text FROM caller WHERE erase_until IS NOT NULL";
    for (org_id, caller_id) in json_rows(&db, sql(PENDING, [])).await? {
        // An organization that is locked is left for the next round.
        finish(&db, org_id, caller_id).await.ok();
    }
    Ok(())
}
