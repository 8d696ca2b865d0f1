//! Updates the tasks of many organizations at once, without one whose rows are locked keeping the others waiting.

use std::collections::HashSet;

use sea_orm::{ConnectionTrait, Statement};

use crate::base::error::{Error, Result};
use crate::model::ids::TaskId;
use crate::store::{Db, begin_with_brief_lock_wait, json_rows, sql};

/// `update` makes the statement for some of the ids. Its second argument goes at the end of its locking clause, and the
/// statement must return each id that it has updated, as JSON.
///
/// The first try skips locked rows. Those are then tried together with a short wait, and last by organization. One that
/// is still locked is left out.
pub(super) async fn update_each(
    db: &Db,
    ids: Vec<TaskId>,
    update: impl Fn(Vec<TaskId>, &str) -> Statement,
) -> Result<()> {
    const BY_ORG: &str = "SELECT json_agg(id)::text FROM open_task WHERE id = ANY($1) GROUP BY org_id";
    let updated: HashSet<TaskId> = json_rows(db, update(ids.clone(), "SKIP LOCKED")).await?.into_iter().collect();
    let skipped: Vec<TaskId> = ids.into_iter().filter(|id| !updated.contains(id)).collect();
    // Most often they were only in the middle of a commit.
    if skipped.is_empty() || try_update(db, update(skipped.clone(), "")).await? {
        return Ok(());
    }
    for ids in json_rows(db, sql(BY_ORG, [skipped.into()])).await? {
        try_update(db, update(ids, "")).await?;
    }
    Ok(())
}

/// Gives false if a lock was not had in time.
async fn try_update(db: &Db, update: Statement) -> Result<bool> {
    let txn = begin_with_brief_lock_wait(db).await?;
    match txn.execute_raw(update).await.map_err(Error::from) {
        Err(error) if error.is_lock_timeout => return Ok(false),
        outcome => outcome?,
    };
    txn.commit().await?;
    Ok(true)
}
