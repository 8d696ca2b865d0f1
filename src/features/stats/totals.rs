//! Adds the tallies to the totals by hour, day and week. Each is kept in three degrees of detail, so that a report reads
//! no more rows than its groups need.

use std::collections::HashMap;
use std::time::Duration;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use sea_orm::{ActiveEnum, ConnectionTrait, FromQueryResult};
use serde::Serialize;
use uuid::Uuid;

use super::tally::Tally;
use crate::base::error::{OrInternal, Result};
use crate::base::jobs::BackgroundJobs;
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, OrgId};
use crate::store::compound::Compound;
use crate::store::transaction::Transaction;
use crate::store::{Db, json_row, sql};

const ADD_EVERY: Duration = Duration::from_secs(5);
const BATCH: usize = 2000;
const SHRINK_EVERY: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Granularity {
    Hour,
    Day,
    /// Seven days, counted from 1970.
    Week,
}

/// Each has all that the one before it has. All have the source and the reason.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Detail {
    Org,
    Agent,
    Caller,
}

impl Granularity {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Week => "week",
        }
    }

    pub(super) fn length(self) -> TimeDelta {
        match self {
            Self::Hour => TimeDelta::hours(1),
            Self::Day => TimeDelta::days(1),
            Self::Week => TimeDelta::weeks(1),
        }
    }
}

impl Detail {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Org => "org",
            Self::Agent => "agent",
            Self::Caller => "caller",
        }
    }
}

/// What the runs of one row of `run_total` have in common.
#[derive(PartialEq, Eq, Hash, Serialize)]
struct Group {
    org_id: OrgId,
    span: &'static str,
    detail: &'static str,
    at: DateTime<Utc>,
    agent_id: Option<AgentId>,
    caller_id: Option<CallerId>,
    source: String,
    reason: Option<String>,
}

#[derive(FromQueryResult)]
struct StoredCounts {
    runs: i64,
    failed: i64,
    durations: Vec<u8>,
    first_texts: Vec<u8>,
}

#[derive(FromQueryResult)]
struct StoredTally {
    org_id: OrgId,
    agent_id: AgentId,
    caller_id: CallerId,
    source: Source,
    reason: Option<String>,
    at: DateTime<Utc>,
    #[sea_orm(nested)]
    counts: StoredCounts,
}

#[derive(FromQueryResult)]
struct StoredTotal {
    key: Uuid,
    #[sea_orm(nested)]
    counts: StoredCounts,
}

pub(crate) fn keep_up(jobs: &BackgroundJobs, db: Db) {
    jobs.every("shrink_tallies", SHRINK_EVERY, db.clone(), shrink);
    jobs.every("add_up_runs", ADD_EVERY, db, async |db: Db| {
        while add_batch(&db).await? == BATCH {}
        Ok(())
    });
}

/// Every report reads the whole table, and a backlog leaves it large. Autovacuum is told not to shorten it, since that
/// takes a lock that calls would wait for each time.
async fn shrink(db: Db) -> Result<()> {
    const IS_LARGE: &str = "SELECT (pg_relation_size('run_tally') > pg_size_bytes('8 MB'))::text";
    if json_row::<bool>(&db, sql(IS_LARGE, [])).await? {
        db.execute_unprepared("VACUUM (TRUNCATE, SKIP_LOCKED) run_tally").await?;
    }
    Ok(())
}

/// Gives how many tallies it has added. One replica does this at a time, since it reads the totals before it writes them.
async fn add_batch(db: &Db) -> Result<usize> {
    const MY_TURN: &str =
        "SELECT (EXISTS (SELECT FROM run_tally) AND pg_try_advisory_xact_lock(hashtext('portico run totals')))::text";
    const TAKE: &str = "DELETE FROM run_tally WHERE ctid = ANY(ARRAY(SELECT ctid FROM run_tally LIMIT $1)) RETURNING *";
    const STORED: &str = "SELECT * FROM run_total WHERE key = ANY($1)";
    let txn = Transaction::begin(db).await?;
    if !json_row::<bool>(&txn, sql(MY_TURN, [])).await? {
        return Ok(0);
    }
    let tallies = StoredTally::find_by_statement(sql(TAKE, [(BATCH as i64).into()])).all(&txn).await?;
    let mut totals = by_key(&tallies)?;
    let keys: Vec<Uuid> = totals.keys().copied().collect();
    for stored in StoredTotal::find_by_statement(sql(STORED, [keys.into()])).all(&txn).await? {
        if let Some((_, tally)) = totals.get_mut(&stored.key) {
            add(tally, &stored.counts);
        }
    }
    write(&txn, &Vec::from_iter(totals)).await?;
    txn.commit().await?;
    Ok(tallies.len())
}

fn by_key(tallies: &[StoredTally]) -> Result<HashMap<Uuid, (Group, Tally)>> {
    let mut groups: HashMap<Group, Tally> = HashMap::new();
    for tally in tallies {
        for span in [Granularity::Hour, Granularity::Day, Granularity::Week] {
            for detail in [Detail::Org, Detail::Agent, Detail::Caller] {
                let group = Group {
                    org_id: tally.org_id,
                    span: span.name(),
                    detail: detail.name(),
                    at: tally.at.duration_trunc(span.length()).or_internal()?,
                    agent_id: (detail >= Detail::Agent).then_some(tally.agent_id),
                    caller_id: (detail == Detail::Caller).then_some(tally.caller_id),
                    source: tally.source.to_value(),
                    reason: tally.reason.clone(),
                };
                add(groups.entry(group).or_default(), &tally.counts);
            }
        }
    }
    Ok(groups
        .into_iter()
        .map(|(group, tally)| (fingerprint(&[json::text(&group).as_bytes()]), (group, tally)))
        .collect())
}

fn add(tally: &mut Tally, counts: &StoredCounts) {
    tally.runs += counts.runs;
    tally.failed += counts.failed;
    tally.durations.add_stored(&counts.durations);
    tally.first_texts.add_stored(&counts.first_texts);
}

async fn write(txn: &Transaction, totals: &[(Uuid, (Group, Tally))]) -> Result<()> {
    const WRITE: &str = "
        INSERT INTO run_total (
            key, org_id, span, detail, at, agent_id, caller_id, source, reason, runs, failed, durations, first_texts
        )
        SELECT * FROM totals
        ON CONFLICT (key) DO UPDATE SET
            runs = excluded.runs, failed = excluded.failed, durations = excluded.durations, first_texts = excluded.first_texts";
    let mut statement = Compound::default();
    statement
        .table("totals", totals)
        .column("key", |(key, _)| *key)
        .column("org_id", |(_, (group, _))| group.org_id)
        .column("span", |(_, (group, _))| group.span)
        .column("detail", |(_, (group, _))| group.detail)
        .column("at", |(_, (group, _))| group.at)
        .column("agent_id", |(_, (group, _))| group.agent_id)
        .column("caller_id", |(_, (group, _))| group.caller_id)
        .column("source", |(_, (group, _))| &group.source)
        .column("reason", |(_, (group, _))| group.reason.as_deref())
        .column("runs", |(_, (_, tally))| tally.runs)
        .column("failed", |(_, (_, tally))| tally.failed)
        .column("durations", |(_, (_, tally))| tally.durations.to_stored())
        .column("first_texts", |(_, (_, tally))| tally.first_texts.to_stored())
        .end();
    statement.step("written", WRITE);
    statement.execute(txn).await
}
