//! The JWT channel's settings: the platform's, which serve `/api/a2a`, and each organization's, which open its own
//! agents.

pub(crate) mod config;
pub(crate) mod file_state;
pub(crate) mod identities;
pub(crate) mod partners;
pub(crate) mod trust;

use sea_orm::ConnectionTrait;
use serde::Deserialize;
use serde_json::json;

use self::config::Channel;
use crate::base::error::Result;
use crate::base::json;
use crate::model::ids::{ChannelId, OrgId};
use crate::store::{Db, json_param, json_rows, sql};

const COLUMNS: &str = "json_build_object(
    'id', id, 'version', version, 'set_by_operator', set_by_operator,
    'channel', coalesce(from_file, saved), 'from_file', from_file IS NOT NULL, 'file_path', file_path
)::text";

/// SQL for the organization whose agents a row of `channel` reaches. The platform's channel reaches one agent.
pub(crate) const SERVED_ORG: &str = "coalesce(org_id, (
    SELECT a.org_id FROM agent a WHERE a.slug = coalesce(from_file, saved) -> 'config' ->> 'agent' AND a.deleted_at IS NULL
))";

/// A channel as it is in force.
#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct StoredChannel {
    pub(crate) id: ChannelId,
    /// It changes with every save, which is how a cached copy is found to be stale.
    pub(crate) version: i64,
    pub(crate) set_by_operator: bool,
    #[serde(deserialize_with = "json::lenient")]
    pub(crate) channel: Channel,
    pub(crate) from_file: bool,
    pub(crate) file_path: Option<String>,
}

/// The enabled channels that reach the organization's agents: its own, and the platform's.
pub(crate) async fn serving(db: &Db, org_id: OrgId) -> Result<Vec<StoredChannel>> {
    let query = format!(
        "SELECT {COLUMNS} FROM channel
         WHERE id IN ($1, $2) AND {SERVED_ORG} = $1 AND coalesce(from_file, saved) -> 'enabled' = 'true'"
    );
    json_rows(db, sql(&query, [org_id.into(), ChannelId::PLATFORM.into()])).await
}

/// One that was never saved is off.
pub(crate) async fn load(db: &impl ConnectionTrait, id: ChannelId) -> Result<StoredChannel> {
    let found = json_rows(db, sql(&format!("SELECT {COLUMNS} FROM channel WHERE id = $1"), [id.into()])).await?.pop();
    Ok(found.unwrap_or(StoredChannel { id, ..StoredChannel::default() }))
}

/// Up to three enabled channels of organizations that trust the issuer. `first` comes first, if it is one of them.
pub(super) async fn trusting(db: &Db, iss: &str, first: Option<ChannelId>) -> Result<Vec<StoredChannel>> {
    let query = format!(
        "SELECT {COLUMNS} FROM channel
         WHERE saved -> 'config' -> 'trusted_issuers' @> $1::jsonb AND org_id IS NOT NULL AND saved -> 'enabled' = 'true'
         ORDER BY id = $2 DESC, id LIMIT 3"
    );
    json_rows(db, sql(&query, [json_param(&json!([{"issuer": iss}])), first.into()])).await
}
