//! Counts requests against a caller's limit for any minute, over all replicas.

use std::time::Duration;

use uuid::Uuid;

use super::Engine;
use crate::base::error::{Code, Error, Result};
use crate::base::limits::allowance::Allowance;
use crate::base::limits::{RedisWindows, SharedWindows};
use crate::base::telemetry::request_trace;
use crate::features::access::Access;
use crate::features::access::key::LiveKey;
use crate::model::ids::OrgId;
use crate::store::Db;
use crate::store::rate_windows::RateWindows;

const PERIOD: Duration = Duration::from_secs(60);
const DIRECTORY_REQUESTS_PER_MINUTE: u32 = 60;

/// It counts in Redis if there is one, and otherwise in Postgres.
pub(super) struct RateLimiter {
    redis: Option<RedisWindows>,
    postgres: RateWindows,
}

impl RateLimiter {
    pub(super) fn new(db: Db, redis: Option<SharedWindows>) -> Self {
        Self { redis: redis.map(|redis| RedisWindows::new(redis, PERIOD)), postgres: RateWindows::new(db, PERIOD) }
    }

    /// The inner error is a refusal, with the time until a request would be admitted.
    async fn admit(&self, org_id: OrgId, window: Uuid, limit: u32) -> Result<Result<Allowance, Duration>> {
        let in_postgres = self.postgres.admit(org_id, window, limit);
        match &self.redis {
            Some(redis) => Box::pin(redis.admit(window, limit, in_postgres)).await,
            None => in_postgres.await,
        }
    }
}

impl Engine {
    /// The directory is about no one agent, so each key has a window for it alone. Reading it leaves the key's
    /// allowance on each agent whole, and a key with no agents is limited too.
    pub(crate) async fn count_directory_request(&self, key: &LiveKey) -> Result<()> {
        request_trace::note_org(key.org_id);
        self.count_in_window(key.org_id, key.id.into(), DIRECTORY_REQUESTS_PER_MINUTE).await?;
        Ok(())
    }

    /// Each quota has one window on each agent.
    pub(super) async fn count_request(&self, access: &Access) -> Result<Allowance> {
        let quota = Uuid::from(access.quota.id).as_u128();
        let agent = Uuid::from(access.agent.id).as_u128();
        // Both ids may begin with a time. The rotation lays each one's time over the other's random half.
        let window = Uuid::from_u128(quota ^ agent.rotate_left(64));
        self.count_in_window(access.org_id(), window, access.quota.requests_per_minute).await
    }

    /// A limit of 0 is none. Either way, it notes what is left for the reply's headers.
    async fn count_in_window(&self, org_id: OrgId, window: Uuid, limit: u32) -> Result<Allowance> {
        let outcome = match limit {
            0 => Ok(Allowance { limit, used: 0, reset: Duration::ZERO }),
            _ => self.health.unless_lost(self.rate_limiter.admit(org_id, window, limit)).await?,
        };
        match outcome {
            Ok(allowance) => {
                allowance.note();
                Ok(allowance)
            }
            Err(wait) => {
                Allowance { limit, used: limit, reset: wait }.note();
                let message = format!("Rate limit exceeded: at most {limit} requests a minute.");
                Err(Error::new(Code::RateLimited, message).retry_after(wait))
            }
        }
    }
}
