//! Erases a caller's end users: their `portico/user` in usage, and all that was said in their tasks.

use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use serde::Deserialize;
use serde_json::json;

use super::content::{self, BATCH, ERASED};
use crate::base::error::{Error, Result};
use crate::engine::revocation;
use crate::features::usage::totals;
use crate::model::audit::AuditAction;
use crate::model::ids::{CallerId, OrgId, TaskId};
use crate::store::change::Change;
use crate::store::params::Params;
use crate::store::transaction::Transaction;
use crate::store::{Db, begin_with_brief_lock_wait, json_rows, org_lock, sql};

/// A row of `end_user_erasure`. A trigger adds one for all of a caller's end users when the caller is erased.
#[derive(Deserialize)]
struct Erasure {
    id: i64,
    org_id: OrgId,
    caller_id: CallerId,
    end_user: Option<String>,
    until: DateTime<Utc>,
}

/// Cancels the end user's open tasks. The rest may be any size, so it is left to [`finish`].
pub(crate) async fn begin(change: &Change, org_id: OrgId, caller_id: CallerId, end_user: &str) -> Result<()> {
    const CALLER: &str = "SELECT 'true' FROM caller WHERE org_id = $1 AND id = $2";
    const OPEN: &str = "
        SELECT to_json(t.id)::text FROM agent a JOIN open_task t ON t.root_agent_id = a.id
        WHERE a.org_id = $1 AND t.caller_id = $2
            AND (t.terms ->> 'end_user' = $3 OR EXISTS (SELECT FROM turn WHERE task_id = t.id AND end_user = $3 OFFSET 0))";
    const NOTE: &str = "INSERT INTO end_user_erasure (org_id, caller_id, end_user) VALUES ($1, $2, $3)";
    let txn = &change.txn;
    if json_rows::<bool>(txn, sql(CALLER, [org_id.into(), caller_id.into()])).await?.is_empty() {
        return Err(Error::not_found("caller"));
    }
    let values = [org_id.into(), caller_id.into(), end_user.into()];
    for task_id in json_rows(txn, sql(OPEN, values.clone())).await? {
        revocation::cancel_task(txn, org_id, task_id).await?;
    }
    txn.execute_raw(sql(NOTE, values)).await?;
    // The log is kept for good, so it does not say who.
    change.record(AuditAction::EndUserErased, caller_id, json!({})).await
}

/// For a deleted organization.
pub(super) async fn begin_all(db: &Db, org_id: OrgId) -> Result<()> {
    const NOTE: &str = "
        INSERT INTO end_user_erasure (org_id, caller_id)
        SELECT DISTINCT org_id, caller_id FROM attributed_day WHERE org_id = $1 AND has_end_user";
    db.execute_raw(sql(NOTE, [org_id.into()])).await?;
    Ok(())
}

/// Carries out the erasures that have begun in the organization, or only one caller's. It can be cut short and repeated.
/// Gives false if some tasks must wait until their work elsewhere has been stopped.
pub(crate) async fn finish(db: &Db, org_id: OrgId, caller_id: Option<CallerId>) -> Result<bool> {
    const BEGUN: &str = "
        SELECT to_json(e)::text FROM end_user_erasure e WHERE org_id = $1 AND ($2 IS NULL OR caller_id = $2) ORDER BY id";
    let mut is_done = true;
    for erasure in json_rows::<Erasure>(db, sql(BEGUN, [org_id.into(), caller_id.into()])).await? {
        is_done &= erasure.carry_out(db).await?;
    }
    Ok(is_done)
}

pub(super) const PENDING: &str = "SELECT DISTINCT to_json(org_id)::text FROM end_user_erasure";

/// Finishes the erasures whose request has not.
pub(super) async fn erase_pending(db: Db) -> Result<()> {
    for org_id in json_rows(&db, sql(PENDING, [])).await? {
        // An organization that is locked is left for the next round.
        finish(&db, org_id, None).await.ok();
    }
    Ok(())
}

impl Erasure {
    async fn carry_out(&self, db: &Db) -> Result<bool> {
        while self.rename_batch(db).await? {}
        let turns = |condition: &str| {
            let (params, theirs) = self.condition();
            params.statement(&format!(
                "SELECT to_json(task_id)::text FROM turn
                WHERE {theirs} AND end_user IS NOT NULL AND accepted_at <= $3 {condition} LIMIT {BATCH}"
            ))
        };
        while content::erase_batch(db, self.org_id, turns(&format!("AND {}", content::NOT_BEING_STOPPED))).await? {}
        let left: Vec<TaskId> = json_rows(db, turns("")).await?;
        if left.is_empty() {
            db.execute_raw(sql("DELETE FROM end_user_erasure WHERE id = $1", [self.id.into()])).await?;
        }
        Ok(left.is_empty())
    }

    /// What selects the end users' rows. `$3` is the time at which the erasure began.
    fn condition(&self) -> (Params, String) {
        let mut params = Params::default();
        let of_caller = format!("org_id = {} AND caller_id = {}", params.add(self.org_id), params.add(self.caller_id));
        params.add(self.until);
        let named = params.and_equals("end_user", self.end_user.clone());
        (params, of_caller + &named)
    }

    /// Moves a batch of usage rows, with their share of the totals, to the name "Erased". Gives whether there was any.
    async fn rename_batch(&self, db: &Db) -> Result<bool> {
        let (params, theirs) = self.condition();
        let rename = format!(
            "WITH batch AS (
                SELECT * FROM usage WHERE {theirs} AND end_user <> '{ERASED}' AND created_at <= $3 LIMIT {BATCH}
            ), renamed AS (
                UPDATE usage u SET end_user = '{ERASED}' FROM batch b WHERE (u.task_id, u.turn) = (b.task_id, b.turn)
                RETURNING u.*
            ), moved AS (SELECT *, -1 AS sign FROM batch UNION ALL SELECT *, 1 FROM renamed)
            {} RETURNING json_build_array(t.ctid, t.runs)::text",
            totals::add_to_end_users("moved", "sign"),
        );
        let txn = begin_with_brief_lock_wait(db).await?;
        org_lock::lock(&txn, [self.org_id]).await?;
        let changed: Vec<(String, i64)> = json_rows(&txn, params.statement(&rename)).await?;
        delete_emptied(&txn, &changed).await?;
        txn.commit().await?;
        Ok(!changed.is_empty())
    }
}

/// `totals` has the place and the runs of each row that this transaction changed. One with no runs left is only a name.
async fn delete_emptied(txn: &Transaction, totals: &[(String, i64)]) -> Result<()> {
    let emptied: Vec<String> = totals.iter().filter(|(_, runs)| *runs == 0).map(|(place, _)| place.clone()).collect();
    txn.execute_raw(sql("DELETE FROM end_user_total WHERE ctid = ANY($1::text[]::tid[])", [emptied.into()])).await?;
    Ok(())
}
