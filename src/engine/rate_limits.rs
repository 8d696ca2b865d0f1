//! Counts requests against a caller's limit for any minute.

use uuid::Uuid;

use super::Engine;
use crate::base::error::{Code, Error, Result};
use crate::base::limits::allowance::Allowance;
use crate::base::telemetry::request_trace;
use crate::features::access::Access;
use crate::features::access::key::LiveKey;

const DIRECTORY_REQUESTS_PER_MINUTE: u32 = 60;

impl Engine {
    /// The directory is about no one agent, so each key has a window for it alone. Reading it leaves the key's
    /// allowance on each agent whole, and a key with no agents is limited too.
    pub(crate) async fn count_directory_request(&self, key: &LiveKey) -> Result<()> {
        request_trace::note_org(key.org_id);
        self.count_in_window(key.id.into(), DIRECTORY_REQUESTS_PER_MINUTE).await?;
        Ok(())
    }

    /// Each quota has one window on each agent.
    pub(super) async fn count_request(&self, access: &Access) -> Result<Allowance> {
        let quota = Uuid::from(access.quota.id).as_u128();
        let agent = Uuid::from(access.agent.id).as_u128();
        // Both ids may begin with a time. The rotation lays each one's time over the other's random half.
        let window = Uuid::from_u128(quota ^ agent.rotate_left(64));
        self.count_in_window(window, access.quota.requests_per_minute).await
    }

    /// Either way, it notes what is left for the reply's headers.
    async fn count_in_window(&self, window: Uuid, limit: u32) -> Result<Allowance> {
        match self.rate_limiter.admit(window, limit).await {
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
