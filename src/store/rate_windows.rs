//! Rate windows in Postgres, which every replica counts in.
//!
//! A replica takes a permit for each request that it admits. A busy window's are taken several at once, so that most of
//! its requests need no query. Those must be used within a second, count for that much longer, and are given back if
//! they go unused. So the limit is never passed, and a replica holds back at most a hundredth of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use sea_orm::{ConnectionTrait, FromQueryResult};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::{Db, sql};
use crate::base::cache::sync::Cache;
use crate::base::error::{Error, Result};
use crate::base::limits::allowance::Allowance;
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::model::ids::OrgId;

pub(crate) const PRUNE_EVERY: Duration = Duration::from_secs(30);
/// Also how long a refusal is repeated without asking again, since another replica may give permits back.
const USE_WITHIN: Duration = Duration::from_secs(1);
const BLOCKS_PER_LIMIT: u32 = 100;
const QUERIES_AT_ONCE_PER_ORG: usize = 2;

pub(crate) struct RateWindows {
    db: Db,
    period: Duration,
    blocks: Cache<Uuid, Arc<Mutex<Option<Block>>>>,
    queries: KeyedSemaphore<OrgId>,
}

/// The permits that this replica last took for a window. A refusal is a block of none.
struct Block {
    grant: Grant,
    limit: u32,
    unused: i32,
    asked_at: Instant,
    usable_until: Instant,
    /// When there is room for one more request.
    reset_at: Instant,
}

#[derive(FromQueryResult)]
struct Grant {
    granted: i32,
    /// By every replica, with these.
    used: i64,
    granted_until: Option<DateTime<Utc>>,
    wait_seconds: Option<f64>,
}

impl RateWindows {
    pub(crate) fn new(db: Db, period: Duration) -> Self {
        let blocks = Cache::builder().time_to_idle(period).build();
        Self { db, period, blocks, queries: KeyedSemaphore::new(QUERIES_AT_ONCE_PER_ORG) }
    }

    /// The inner error is a refusal, with the time until a request would be admitted.
    pub(crate) async fn admit(&self, org_id: OrgId, window: Uuid, limit: u32) -> Result<Result<Allowance, Duration>> {
        let slot = self.blocks.get_with(window, Arc::default);
        let mut slot = slot.lock().await;
        let block = match slot.take() {
            Some(block) if block.still_answers(limit) => block,
            last => Box::pin(self.take_block(org_id, window, limit, last)).await?,
        };
        Ok(slot.insert(block).spend())
    }

    async fn take_block(&self, org_id: OrgId, window: Uuid, limit: u32, last: Option<Block>) -> Result<Block> {
        const TAKE: &str = "SELECT * FROM take_rate_permits($1, $2, $3, $4, $5, $6)";
        let wanted = last.as_ref().map_or(1, Block::next_size).min((limit / BLOCKS_PER_LIMIT) as i32).max(1);
        let counts_for = if wanted > 1 { self.period + USE_WITHIN } else { self.period };
        let (earlier, unused) = last.map_or((None, 0), |last| (last.grant.granted_until, last.unused));
        let values = [
            window.into(),
            i64::from(limit).into(),
            wanted.into(),
            counts_for.as_secs_f64().into(),
            earlier.into(),
            unused.into(),
        ];
        let _permit = self.queries.take(org_id).await?;
        let asked_at = Instant::now();
        let grant = Grant::find_by_statement(sql(TAKE, values)).one(&self.db).await?;
        let grant = grant.ok_or_else(|| Error::internal("a rate window gave no answer"))?;
        let reset_at = Instant::now() + Duration::from_secs_f64(grant.wait_seconds.unwrap_or_default());
        let usable_until = reset_at.min(asked_at + USE_WITHIN);
        Ok(Block { limit, unused: grant.granted, grant, asked_at, usable_until, reset_at })
    }
}

impl Block {
    fn still_answers(&self, limit: u32) -> bool {
        let is_refusal = self.grant.granted == 0;
        self.limit == limit && Instant::now() < self.usable_until && (is_refusal || self.unused > 0)
    }

    fn spend(&mut self) -> Result<Allowance, Duration> {
        let reset = self.reset_at.saturating_duration_since(Instant::now());
        if self.unused == 0 {
            return Err(reset);
        }
        self.unused -= 1;
        Ok(Allowance { limit: self.limit, used: (self.grant.used - i64::from(self.unused)) as u32, reset })
    }

    /// Twice as many if these went quickly, and otherwise as many as were used.
    fn next_size(&self) -> i32 {
        let spent = self.grant.granted - self.unused;
        if self.unused == 0 && self.asked_at.elapsed() < USE_WITHIN { spent * 2 } else { spent }
    }
}

pub(crate) async fn delete_old(db: Db) -> Result<()> {
    const OLD: &str = "
        DELETE FROM rate_permit
        WHERE ctid = ANY(ARRAY(SELECT ctid FROM rate_permit WHERE until < now() FOR UPDATE SKIP LOCKED))";
    db.execute_raw(sql(OLD, [])).await?;
    Ok(())
}
