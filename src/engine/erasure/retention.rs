//! An organization's `content_retention`: how long after a task's end what was said in it is kept.

use sea_orm::{ActiveModelTrait, Set};
use serde_json::json;

use super::content;
use crate::base::duration::TimeLimit;
use crate::base::error::Result;
use crate::features::orgs;
use crate::model::audit::AuditAction;
use crate::model::ids::OrgId;
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::org;
use crate::store::{Db, json_rows, sql};

/// Then the next organization gets its turn.
const BATCHES_AT_ONCE: usize = 20;

/// `None` keeps it for ever, and so does 0, as in every other limit.
pub(crate) async fn set(change: &Change, org_id: OrgId, retention: Option<TimeLimit>) -> Result<()> {
    let retention = retention.filter(|retention| retention.as_seconds() > 0);
    let before = json!({"content_retention": orgs::find(&change.txn, org_id).await?.content_retention()});
    let detail = saved_with_changes(&before, &json!({"content_retention": retention}));
    change.record(AuditAction::OrgRetentionSet, org_id, detail).await?;
    let seconds = retention.map(|retention| retention.as_seconds().cast_signed());
    let changed = org::ActiveModel { id: Set(org_id), content_retention_seconds: Set(seconds), ..Default::default() };
    changed.update(&change.txn).await?;
    Ok(())
}

fn is_old(seconds: &str) -> String {
    format!("status_at < now() - make_interval(secs => {seconds})")
}

pub(super) fn orgs_with_old_content() -> String {
    format!(
        "SELECT to_json(id)::text FROM org o WHERE content_retention_seconds IS NOT NULL AND EXISTS ({})",
        content::not_erased("o.id", &is_old("o.content_retention_seconds")),
    )
}

pub(super) async fn erase_old(db: Db) -> Result<()> {
    let due = orgs_with_old_content();
    // The setting is read again under the lock, so nothing is erased after it has been lifted.
    let batch = content::not_erased("$1", &is_old("(SELECT content_retention_seconds FROM org WHERE id = $1)"));
    let mut org_ids: Vec<OrgId> = json_rows(&db, sql(&due, [])).await?;
    while !org_ids.is_empty() {
        let mut with_more = Vec::new();
        for org_id in org_ids {
            // One that is locked is left for the next round.
            if erase_some(&db, org_id, &batch).await.unwrap_or(false) {
                with_more.push(org_id);
            }
        }
        org_ids = if with_more.is_empty() { with_more } else { json_rows(&db, sql(&due, [])).await? };
    }
    Ok(())
}

/// Gives whether there may be more.
async fn erase_some(db: &Db, org_id: OrgId, batch: &str) -> Result<bool> {
    for _ in 0..BATCHES_AT_ONCE {
        if !content::erase_batch(db, org_id, sql(batch, [org_id.into()])).await? {
            return Ok(false);
        }
    }
    Ok(true)
}
