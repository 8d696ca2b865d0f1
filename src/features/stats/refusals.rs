//! Counts the requests that were refused for funds or limits. A flood of them must not become a flood of writes, so
//! they are added up in memory and stored each second, by the minute.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use parking_lot::Mutex;
use sea_orm::ActiveEnum;

use super::tally::Subject;
use crate::base::clock;
use crate::base::error::{Code, Error, Result};
use crate::base::jobs::BackgroundJobs;
use crate::features::access::Access;
use crate::model::ids::OrgId;
use crate::store::compound::Compound;
use crate::store::transaction::Transaction;
use crate::store::{Db, json_rows, sql};

const STORE_EVERY: Duration = Duration::from_secs(1);
const COUNTED: [Code; 6] = [
    Code::RateLimited,
    Code::TooManyTasks,
    Code::InsufficientFunds,
    Code::BudgetSpent,
    Code::TaskCostLimit,
    Code::UnpricedModel,
];

/// Whose requests were refused, in which minute, and why. Replicas lock the rows in this order.
type Key = (Subject, DateTime<Utc>, String);

#[derive(Clone, Copy, Default)]
struct Count {
    refused: i64,
    last_at: DateTime<Utc>,
}

pub(crate) struct Refusals {
    db: Db,
    unstored: Mutex<BTreeMap<Key, Count>>,
    /// So that whoever asks for the counts to be stored also waits for those that are on their way.
    storing: tokio::sync::Mutex<()>,
}

impl Refusals {
    pub(crate) fn start(jobs: &BackgroundJobs, db: Db) -> Arc<Self> {
        let refusals = Arc::new(Self { db, unstored: Mutex::default(), storing: tokio::sync::Mutex::default() });
        jobs.every("store_refusals", STORE_EVERY, refusals.clone(), async |refusals: Arc<Self>| refusals.store().await);
        refusals
    }

    /// Any other error is not counted. Nor is a sub-agent's refusal, which its parent's run deals with.
    pub(crate) fn note(&self, access: &Access, error: &Error) {
        if COUNTED.contains(&error.code) && access.lineage().is_none() {
            let now = clock::now();
            let minute = now.duration_trunc(TimeDelta::minutes(1)).unwrap_or(now);
            let mut unstored = self.unstored.lock();
            let count = unstored.entry((Subject::of(access), minute, error.reason())).or_default();
            count.refused += 1;
            count.last_at = now;
        }
    }

    pub(crate) async fn store(&self) -> Result<()> {
        let _storing = self.storing.lock().await;
        let counts = Vec::from_iter(self.unstored.lock().clone());
        if counts.is_empty() {
            return Ok(());
        }
        self.write(&counts).await?;
        // Only now, so that they are kept through an outage.
        let mut unstored = self.unstored.lock();
        for (key, stored) in counts {
            unstored.entry(key).or_default().refused -= stored.refused;
        }
        unstored.retain(|_, count| count.refused > 0);
        Ok(())
    }

    async fn write(&self, counts: &[(Key, Count)]) -> Result<()> {
        const ADD: &str = "
            INSERT INTO refusal_count AS r (org_id, agent_id, caller_id, source, at, reason, refused, last_at)
            SELECT * FROM counts
            ON CONFLICT (org_id, at, agent_id, caller_id, source, reason)
            DO UPDATE SET refused = r.refused + excluded.refused, last_at = greatest(r.last_at, excluded.last_at)";
        let mut statement = Compound::default();
        statement
            .table("counts", counts)
            .column("org_id", |((subject, ..), _)| subject.org_id)
            .column("agent_id", |((subject, ..), _)| subject.agent_id)
            .column("caller_id", |((subject, ..), _)| subject.caller_id)
            .column("source", |((subject, ..), _)| subject.source.to_value())
            .column("at", |((_, minute, _), _)| *minute)
            .column("reason", |((.., reason), _)| reason)
            .column("refused", |(_, count)| count.refused)
            .column("last_at", |(_, count)| count.last_at)
            .end();
        statement.step("added", ADD);
        let txn = Transaction::begin(&self.db).await?;
        statement.execute(&txn).await?;
        Ok(txn.commit().await?)
    }
}

/// When one of the organization's requests was last refused with this code, if that was after `since`.
pub(crate) async fn last_at(db: &Db, org_id: OrgId, code: Code, since: DateTime<Utc>) -> Result<Option<DateTime<Utc>>> {
    const LAST: &str = "
        SELECT to_json(last_at)::text FROM refusal_count
        WHERE org_id = $1 AND reason = upper($2) AND at > $3 - interval '1 minute' AND last_at > $3
        ORDER BY at DESC, last_at DESC LIMIT 1";
    Ok(json_rows(db, sql(LAST, [org_id.into(), code.name().into(), since.into()])).await?.pop())
}
