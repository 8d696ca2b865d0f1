//! Erases one caller's name, and all that was said in its tasks.

use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, ConnectionTrait};
use serde_json::json;

use super::content::{self, ERASED};
use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::engine::revocation::{self, TaskScope, jwt_callers};
use crate::features::billing::budgets::alerts;
use crate::model::audit::AuditAction;
use crate::model::ids::{CallerId, OrgId};
use crate::store::change::Change;
use crate::store::entity::oauth_consent;
use crate::store::{Db, json_rows, sql};

/// Cancels the caller's open tasks and erases its name. Its content may be any size, so that is left to [`finish`].
///
/// A JWT user is a caller for each channel and each service that they call through, and a member for each OAuth
/// client. It gives all of those.
pub(crate) async fn begin(change: &Change, org_id: OrgId, caller_id: CallerId) -> Result<Vec<CallerId>> {
    const SAME_PERSON: &str = "
        SELECT to_json(c.id)::text FROM caller named JOIN caller c USING (org_id)
        WHERE org_id = $1 AND named.id = $2 AND (
            c.id = $2 OR (c.issuer, c.subject) = (named.issuer, named.subject)
            OR c.kind = 'oauth' AND c.subject = CASE named.kind WHEN 'oauth' THEN named.subject WHEN 'member' THEN named.name END
        )";
    let caller_ids: Vec<CallerId> = json_rows(&change.txn, sql(SAME_PERSON, [org_id.into(), caller_id.into()])).await?;
    if caller_ids.is_empty() {
        return Err(Error::not_found("caller"));
    }
    for caller_id in &caller_ids {
        revocation::cancel_tasks(&change.txn, org_id, TaskScope::caller(*caller_id)).await?;
    }
    revocation::consents::revoke_all(change, org_id, oauth_consent::Column::CallerId.is_in(caller_ids.clone())).await?;
    for caller_id in &caller_ids {
        erase_name(change, org_id, *caller_id).await?;
    }
    Ok(caller_ids)
}

async fn erase_name(change: &Change, org_id: OrgId, caller_id: CallerId) -> Result<()> {
    // Replicas remember whom they have named under a channel's version. With a new one, a later call names them again.
    const OUTDATE: &str = "
        UPDATE channel SET version = nextval('channel_version')
        WHERE id = (SELECT channel_id FROM caller WHERE org_id = $1 AND id = $2)";
    // Every step sees the caller as it was. A key's name and a provisioned identity are in the audit log too. The trigger
    // `forget_caller` deletes its former names, and begins the erasure of its end users.
    const ERASE_NAME: &str = "
        WITH person AS (SELECT issuer, subject FROM caller WHERE org_id = $1 AND id = $2),
        renamed AS (UPDATE caller SET name = $3, subject = NULL, erase_until = $4 WHERE org_id = $1 AND id = $2),
        key AS (UPDATE api_key SET name = $3 WHERE org_id = $1 AND id = $2),
        replies AS (
            DELETE FROM idempotent_reply WHERE owner_id = $1
                AND (reply ->> 'id' = $2::text OR (reply ->> 'issuer', reply ->> 'subject') = (TABLE person))
        ),
        logged AS (
            UPDATE audit_entry SET detail = (detail - '{name,subject,email}'::text[]) #- '{changes,name}'
            WHERE org_id = $1 AND (
                starts_with(action, 'key.') AND target = $2::text
                OR starts_with(action, 'identity.') AND (detail ->> 'issuer', detail ->> 'subject') = (TABLE person)
            )
        )
        DELETE FROM identity WHERE org_id = $1 AND (issuer, subject) = (TABLE person)";
    let txn = &change.txn;
    txn.execute_raw(sql(OUTDATE, [org_id.into(), caller_id.into()])).await?;
    let values = [org_id.into(), caller_id.into(), ERASED.into(), clock::now().into()];
    if txn.execute_raw(sql(ERASE_NAME, values)).await?.rows_affected() > 0 {
        jwt_callers::links_removed(txn, org_id).await?;
    }
    alerts::erase_key_name(txn, org_id, caller_id, ERASED).await?;
    change.record(AuditAction::CallerErased, caller_id, json!({})).await
}

/// Erases the tasks that the caller had when its erasure began. It can be cut short and repeated. Gives false if
/// some must wait until their work elsewhere has been stopped.
pub(crate) async fn finish(db: &Db, org_id: OrgId, caller_id: CallerId) -> Result<bool> {
    const BEING_STOPPED: &str = "
        SELECT 'true' FROM abandoned_task t JOIN conversation c ON (c.org_id, c.id) = ($1, t.conversation_id)
        WHERE c.caller_id = $2 LIMIT 1";
    const UNTIL: &str =
        "SELECT to_json(erase_until)::text FROM caller WHERE org_id = $1 AND id = $2 AND erase_until IS NOT NULL";
    const DONE: &str = "UPDATE caller SET erase_until = NULL WHERE org_id = $1 AND id = $2 AND erase_until = $3";
    let until: Option<DateTime<Utc>> = json_rows(db, sql(UNTIL, [org_id.into(), caller_id.into()])).await?.pop();
    let Some(until) = until else { return Ok(true) };
    // Asked first, since a task that is stopped after this may have been passed over.
    let being_stopped: Vec<bool> = json_rows(db, sql(BEING_STOPPED, [org_id.into(), caller_id.into()])).await?;
    let values = [org_id.into(), caller_id.into(), until.into()];
    let batch = content::not_erased("$1", "caller_id = $2 AND status_at <= $3");
    while content::erase_batch(db, org_id, sql(&batch, values.clone())).await? {}
    if being_stopped.is_empty() {
        db.execute_raw(sql(DONE, values)).await?;
    }
    Ok(being_stopped.is_empty())
}

pub(super) const PENDING: &str = "SELECT json_build_array(org_id, id)::text FROM caller WHERE erase_until IS NOT NULL";

/// Finishes the erasures whose request has not.
pub(super) async fn erase_pending(db: Db) -> Result<()> {
    for (org_id, caller_id) in json_rows(&db, sql(PENDING, [])).await? {
        // An organization that is locked is left for the next round.
        finish(&db, org_id, caller_id).await.ok();
    }
    Ok(())
}
