//! The tools that each of an agent's connectors had when every guardrail last found its tool. If a rule's tool
//! disappears, a tool that is not listed here may be the same one under a new name.

use std::collections::{HashMap, HashSet};

use sea_orm::ConnectionTrait;

use crate::base::error::Result;
use crate::model::ids::{AgentId, ConnectorId};
use crate::store::{json_rows, sql};

/// Names in lower case, by connector.
pub(crate) type KnownTools = HashMap<ConnectorId, HashSet<String>>;

/// It adds nothing for a connector that has been deleted since it was listed.
const INSERT: &str = "
    INSERT INTO known_tools SELECT $1, id, $3 FROM connector WHERE id = $2 FOR KEY SHARE ON CONFLICT DO NOTHING";

pub(crate) async fn load(db: &impl ConnectionTrait, agent_id: AgentId) -> Result<KnownTools> {
    let query = "SELECT json_build_array(connector_id, names)::text FROM known_tools WHERE agent_id = $1";
    let rows: Vec<(ConnectorId, HashSet<String>)> = json_rows(db, sql(query, [agent_id.into()])).await?;
    Ok(rows.into_iter().collect())
}

/// Leaves what is already known of a connector as it is.
pub(crate) async fn add(db: &impl ConnectionTrait, agent_id: AgentId, known: KnownTools) -> Result<()> {
    for (connector_id, names) in known {
        db.execute_raw(sql(INSERT, [agent_id.into(), connector_id.into(), Vec::from_iter(names).into()])).await?;
    }
    Ok(())
}

pub(crate) async fn forget(
    db: &impl ConnectionTrait,
    agent_id: AgentId,
    connector_ids: Vec<ConnectorId>,
) -> Result<()> {
    let delete = "DELETE FROM known_tools WHERE agent_id = $1 AND connector_id = ANY($2)";
    db.execute_raw(sql(delete, [agent_id.into(), connector_ids.into()])).await?;
    Ok(())
}
