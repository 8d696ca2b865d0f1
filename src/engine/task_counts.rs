//! Counts the ended tasks that each caller can still fetch, by stretches of time. A list's total then reads a few hundred
//! counts and the tasks of one stretch, however many tasks there are.

use std::time::Duration;

use sea_orm::ConnectionTrait;

use crate::base::error::Result;
use crate::store::{Db, sql};

pub(super) const PRUNE_EVERY: Duration = Duration::from_secs(300);

/// A statement that counts the tasks which these rows of `turn` close. `sign` is -1 to count them out again. Their
/// organizations must be locked.
pub(super) fn add(turns: &str, sign: i32) -> String {
    format!(
        "INSERT INTO task_count AS counted (caller_id, agent_id, ttl_seconds, start, state, tasks)
        SELECT caller_id, agent_id, ttl_seconds, stretch_start(status_at, ttl_seconds), state, {sign} * count(*)
        FROM {turns} WHERE closes AND parent_id IS NULL AND expires_at > now() GROUP BY 1, 2, 3, 4, 5
        ON CONFLICT (caller_id, agent_id, ttl_seconds, start, state) DO UPDATE SET tasks = counted.tasks + excluded.tasks"
    )
}

pub(super) async fn delete_old(db: Db) -> Result<()> {
    const OLD: &str = "
        DELETE FROM task_count WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM task_count
            WHERE start + stretch_length(ttl_seconds) + make_interval(secs => ttl_seconds) < now() FOR UPDATE SKIP LOCKED
        ))";
    db.execute_raw(sql(OLD, [])).await?;
    Ok(())
}
