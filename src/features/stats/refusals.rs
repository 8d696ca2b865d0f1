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
use crate::store::Db;
use crate::store::compound::Compound;
use crate::store::transaction::Transaction;

const STORE_EVERY: Duration = Duration::from_secs(1);
const COUNTED: [Code; 4] = [Code::RateLimited, Code::TooManyTasks, Code::InsufficientFunds, Code::BudgetSpent];

/// Whose requests were refused, in which minute, and why. Replicas lock the rows in this order.
type Key = (Subject, DateTime<Utc>, String);

pub(crate) struct Refusals {
    db: Db,
    unstored: Mutex<BTreeMap<Key, i64>>,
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
            *self.unstored.lock().entry((Subject::of(access), minute, error.reason())).or_default() += 1;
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
            *unstored.entry(key).or_default() -= stored;
        }
        unstored.retain(|_, refused| *refused > 0);
        Ok(())
    }

    async fn write(&self, counts: &[(Key, i64)]) -> Result<()> {
        const ADD: &str = "
            INSERT INTO refusal_count AS r (org_id, agent_id, caller_id, source, at, reason, refused) SELECT * FROM counts
            ON CONFLICT (org_id, at, agent_id, caller_id, source, reason) DO UPDATE SET refused = r.refused + excluded.refused";
        let mut statement = Compound::default();
        statement
            .table("counts", counts)
            .column("org_id", |((subject, ..), _)| subject.org_id)
            .column("agent_id", |((subject, ..), _)| subject.agent_id)
            .column("caller_id", |((subject, ..), _)| subject.caller_id)
            .column("source", |((subject, ..), _)| subject.source.to_value())
            .column("at", |((_, minute, _), _)| *minute)
            .column("reason", |((.., reason), _)| reason)
            .column("refused", |(_, refused)| *refused)
            .end();
        statement.step("added", ADD);
        let txn = Transaction::begin(&self.db).await?;
        statement.execute(&txn).await?;
        Ok(txn.commit().await?)
    }
}
