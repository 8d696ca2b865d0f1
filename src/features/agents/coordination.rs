//! Which of an organization's agents answers by default, and which plays each role.

use std::collections::BTreeMap;

use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::error::{Error, Result};
use crate::base::json;
use crate::features::agents;
use crate::model::audit::AuditAction;
use crate::model::enums::AgentRole;
use crate::model::ids::OrgId;
use crate::store::change::{Change, saved_with_changes};
use crate::store::{json_param, json_rows, sql};

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Coordination {
    /// A slug.
    pub(crate) default_agent: Option<String>,
    /// Slugs by role.
    pub(crate) roles: BTreeMap<AgentRole, String>,
}

pub(crate) async fn load(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Coordination> {
    let rows: Vec<serde_json::Value> =
        json_rows(db, sql("SELECT settings::text FROM coordination WHERE org_id = $1", [org_id.into()])).await?;
    match rows.into_iter().next() {
        Some(stored) => Ok(json::lenient(stored)?),
        None => Ok(Coordination::default()),
    }
}

pub(crate) async fn save(change: &Change, org_id: OrgId, settings: &Coordination) -> Result<()> {
    let default = settings.default_agent.iter().map(|slug| ("default_agent", slug));
    let by_role = settings.roles.values().map(|slug| ("roles", slug));
    for (field, slug) in default.chain(by_role) {
        let own = agents::try_find(&change.txn, org_id, slug).await?;
        own.ok_or_else(|| Error::invalid(field, format!("there is no agent {slug:.100}")))?;
    }
    let detail = saved_with_changes(&load(&change.txn, org_id).await?, settings);
    let save = "INSERT INTO coordination VALUES ($1, $2::jsonb) ON CONFLICT (org_id) DO UPDATE SET settings = excluded.settings";
    change.txn.execute_raw(sql(save, [org_id.into(), json_param(settings)])).await?;
    change.record(AuditAction::CoordinationSaved, "coordination", detail).await?;
    Ok(())
}
