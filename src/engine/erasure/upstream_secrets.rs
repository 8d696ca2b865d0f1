//! Erases the credentials of deleted agents and connectors. An agent's wait until it has been told of its cancelled tasks.

use sea_orm::ConnectionTrait;

use crate::base::error::Result;
use crate::model::ids::AgentId;
use crate::store::{Db, sql};

/// As the agent is deleted.
pub(crate) async fn erase_unless_needed(db: &impl ConnectionTrait, agent_id: AgentId) -> Result<()> {
    const ERASE: &str = "
        WITH done AS (
            UPDATE agent SET sealed_secrets = NULL
            WHERE id = $1 AND sealed_secrets IS NOT NULL AND NOT EXISTS (SELECT FROM abandoned_task WHERE agent_id = $1)
                AND NOT EXISTS (SELECT FROM open_task WHERE agent_id = $1)
            RETURNING id
        )
        DELETE FROM upstream_token WHERE resource_id IN (SELECT id FROM done)";
    db.execute_raw(sql(ERASE, [agent_id.into()])).await?;
    Ok(())
}

/// Also takes the tokens that were got for an agent which was then not saved, or by a run that outlived its settings.
pub(super) async fn erase_left_over(db: Db) -> Result<()> {
    const SECRETS: &str = "
        UPDATE agent SET sealed_secrets = NULL WHERE id = ANY(ARRAY(
            SELECT id FROM agent a WHERE deleted_at IS NOT NULL AND sealed_secrets IS NOT NULL
                AND NOT EXISTS (SELECT FROM abandoned_task WHERE agent_id = a.id)
                AND NOT EXISTS (SELECT FROM open_task WHERE agent_id = a.id)
            FOR NO KEY UPDATE SKIP LOCKED
        ))";
    // An agent with OAuth always has sealed secrets. A new one has a few minutes in which to be saved.
    const TOKENS: &str = "
        DELETE FROM upstream_token WHERE id = ANY(ARRAY(
            SELECT id FROM upstream_token t
            WHERE consented_at IS NULL AND updated_at < now() - interval '90 days'
                OR updated_at < now() - interval '5 minutes'
                    AND NOT EXISTS (SELECT FROM connector WHERE id = t.resource_id)
                    AND NOT EXISTS (SELECT FROM agent WHERE id = t.resource_id AND sealed_secrets IS NOT NULL)
            FOR UPDATE SKIP LOCKED
        ))";
    db.execute_raw(sql(SECRETS, [])).await?;
    db.execute_raw(sql(TOKENS, [])).await?;
    Ok(())
}
