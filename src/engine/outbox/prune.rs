//! Deletes old deliveries, and the push configs that nothing needs any more.

use sea_orm::ConnectionTrait;

use crate::base::error::Result;
use crate::store::Db;

/// A finished delivery is kept for a week, and a push config until its task has aged out and its deliveries are gone.
pub(super) async fn delete_old(db: Db) -> Result<()> {
    const DELIVERIES: &str = "
        DELETE FROM webhook_delivery WHERE id IN (
            SELECT id FROM webhook_delivery WHERE status <> 'pending' AND due_at < now() - interval '7 days'
            LIMIT 1000 FOR UPDATE SKIP LOCKED
        )";
    const ENDPOINTS: &str = "
        DELETE FROM webhook_endpoint WHERE id IN (
            SELECT id FROM webhook_endpoint e
            WHERE created_at < now() - interval '7 days' AND task_id IS NOT NULL
              AND NOT EXISTS (SELECT FROM task WHERE id = e.task_id AND fetchable)
              AND NOT EXISTS (SELECT FROM webhook_delivery WHERE endpoint_id = e.id)
            LIMIT 1000 FOR UPDATE SKIP LOCKED
        )";
    for statement in [DELIVERIES, ENDPOINTS] {
        while db.execute_unprepared(statement).await?.rows_affected() > 0 {}
    }
    Ok(())
}
