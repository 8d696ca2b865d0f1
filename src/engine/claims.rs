//! Deletes the claims of `X-Request-Id` once they have expired. Admission does not wait for this: it checks the time.

use std::time::Duration;

use sea_orm::ConnectionTrait;

use crate::base::error::Result;
use crate::store::{Db, sql};

pub(super) const PRUNE_EVERY: Duration = Duration::from_secs(10);
const BATCH: u64 = 1000;

pub(super) async fn delete_old(db: Db) -> Result<()> {
    // DELETE has no LIMIT. `ANY(ARRAY(...))` runs the limited subquery once, and then deletes by primary key.
    const OLD: &str = "
        DELETE FROM request_claim WHERE digest = ANY(ARRAY(
            SELECT digest FROM request_claim WHERE expires_at <= now() LIMIT $1 FOR UPDATE SKIP LOCKED
        ))";
    while db.execute_raw(sql(OLD, [(BATCH as i64).into()])).await?.rows_affected() == BATCH {}
    Ok(())
}
