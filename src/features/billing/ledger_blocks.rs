//! Summaries of a ledger, a block of entries at a time, so that a page reads no more as the ledger grows.
//!
//! Entries are written under their organization's lock, so none can appear before one that is already there, and a
//! summary never goes stale. One that is missing only makes a read slower.

use std::collections::HashMap;
use std::time::Duration;

use sea_orm::ConnectionTrait;
use serde::Deserialize;

use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::features::usage::period::Period;
use crate::model::ids::OrgId;
use crate::store::{Db, json_row, json_rows, sql};

const BLOCK_ENTRIES: i64 = 2000;
const SUMMARIZE_EVERY: Duration = Duration::from_secs(600);

/// The ids `after_id < id <= last_id`, which hold all of a period's entries, and some on either side of it.
#[derive(Deserialize)]
pub(crate) struct IdRange {
    pub(crate) after_id: i64,
    pub(crate) last_id: i64,
    /// The balance before its first entry.
    pub(crate) opening_micros: i64,
}

/// Keeps up with busy organizations, so that a reader has little left to add.
pub(crate) fn keep_up(jobs: &BackgroundJobs, db: Db) {
    const BUSY: &str = "
        SELECT to_json(id)::text FROM org o, LATERAL (
            SELECT created_at FROM ledger_entry WHERE org_id = o.id ORDER BY ledger_entry.id DESC LIMIT 1
        ) newest WHERE newest.created_at > now() - interval '1 hour'";
    jobs.every("summarize_ledgers", SUMMARIZE_EVERY, db, async |db: Db| {
        for org_id in json_rows(&db, sql(BUSY, [])).await? {
            summarize(&db, org_id).await?;
        }
        Ok(())
    });
}

/// Adds every whole block that is missing, each in a short statement of its own.
async fn summarize(db: &Db, org_id: OrgId) -> Result<()> {
    const ADD_NEXT: &str = "
        WITH newest AS (SELECT last_id, closing_micros FROM ledger_block WHERE org_id = $1 ORDER BY last_id DESC LIMIT 1),
        previous AS (SELECT coalesce(max(last_id), 0) AS after_id, coalesce(max(closing_micros), 0) AS micros FROM newest)
        INSERT INTO ledger_block
        SELECT $1, after_id, max(id), micros, micros + sum(amount_micros), min(created_at), max(created_at)
        FROM previous, LATERAL (
            SELECT id, amount_micros, created_at FROM ledger_entry WHERE org_id = $1 AND id > after_id ORDER BY id LIMIT $2
        ) entries
        GROUP BY after_id, micros HAVING count(*) = $2
        ON CONFLICT DO NOTHING";
    while db.execute_raw(sql(ADD_NEXT, [org_id.into(), BLOCK_ENTRIES.into()])).await?.rows_affected() > 0 {}
    Ok(())
}

/// An entry's time is when its transaction began, so times are only nearly in the order of ids.
pub(crate) async fn range_of(db: &Db, org_id: OrgId, period: Period) -> Result<IdRange> {
    const SPAN: &str = "
        WITH blocks AS (SELECT * FROM ledger_block WHERE org_id = $1),
        newest AS (SELECT last_id, closing_micros FROM blocks ORDER BY last_id DESC LIMIT 1),
        oldest AS (SELECT after_id, opening_micros FROM blocks WHERE latest_at >= $2 ORDER BY last_id LIMIT 1),
        rest AS MATERIALIZED (
            SELECT id, created_at FROM ledger_entry WHERE org_id = $1 AND id > coalesce((SELECT last_id FROM newest), 0)
        )
        SELECT json_build_object(
            'after_id', coalesce((SELECT after_id FROM oldest), (SELECT last_id FROM newest), 0),
            'opening_micros', coalesce((SELECT opening_micros FROM oldest), (SELECT closing_micros FROM newest), 0),
            'last_id', coalesce(
                (SELECT max(id) FROM rest WHERE created_at < $3), (SELECT max(last_id) FROM blocks WHERE earliest_at < $3), 0
            )
        )::text";
    summarize(db, org_id).await?;
    json_row(db, sql(SPAN, [org_id.into(), period.from.into(), period.to.into()])).await
}

/// The balance just after each of these entries.
pub(crate) async fn balances_after(db: &Db, org_id: OrgId, ids: Vec<i64>) -> Result<HashMap<i64, i64>> {
    const BALANCES: &str = "
        WITH stretches AS (
            SELECT coalesce(last_id, 0) AS after_id, coalesce(closing_micros, 0) AS opening_micros, max(wanted) AS end_id
            FROM unnest($2::bigint[]) wanted LEFT JOIN LATERAL (
                SELECT last_id, closing_micros FROM ledger_block WHERE org_id = $1 AND last_id < wanted
                ORDER BY last_id DESC LIMIT 1
            ) previous ON true
            GROUP BY 1, 2
        )
        SELECT json_build_array(id, opening_micros + micros)::text FROM stretches, LATERAL (
            SELECT id, sum(amount_micros) OVER (ORDER BY id) AS micros
            FROM ledger_entry WHERE org_id = $1 AND id > after_id AND id <= end_id
        ) running WHERE id = ANY($2::bigint[])";
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let balances: Vec<(i64, i64)> = json_rows(db, sql(BALANCES, [org_id.into(), ids.into()])).await?;
    Ok(balances.into_iter().collect())
}
