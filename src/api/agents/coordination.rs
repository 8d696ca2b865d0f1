//! Which of an organization's agents answers by default, and which plays each role.

use std::collections::BTreeMap;

use actix_web::web::{Data, Json};
use actix_web::{get, put};
use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::body::Body;
use crate::base::http::in_path;
use crate::base::http::problem::Problem;
use crate::features::agents;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::model::audit::AuditAction;
use crate::model::enums::AgentRole;
use crate::model::ids::OrgId;
use crate::store::{Db, json_param, json_rows, sql};

pub fn configure(config: &mut ServiceConfig) {
    config.service(get_coordination).service(set_coordination);
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Coordination {
    /// A slug.
    pub default_agent: Option<String>,
    /// Slugs by role.
    pub roles: BTreeMap<AgentRole, String>,
}

pub async fn load(db: &Db, org_id: OrgId) -> Result<Coordination> {
    let rows: Vec<serde_json::Value> =
        json_rows(db, sql("SELECT settings::text FROM coordination WHERE org_id = $1", [org_id.into()])).await?;
    match rows.into_iter().next() {
        Some(stored) => Ok(crate::base::json::lenient(stored)?),
        None => Ok(Coordination::default()),
    }
}

/// The default agent and the roles
#[utoipa::path(tag = "coordination", params(in_path::Org), responses((status = 200, body = Coordination), Problem))]
#[get("/api/v1/orgs/{org}/coordination")]
async fn get_coordination(app: Data<App>, org: InOrg<ReadSettings>) -> Result<Json<Coordination>> {
    Ok(Json(load(&app.db, org.id).await?))
}

/// Replace the default agent and the roles
///
/// A key still reaches only the agents that are exposed and granted to it.
#[utoipa::path(
    tag = "coordination",
    params(in_path::Org),
    request_body = Coordination,
    responses((status = 200, body = Coordination), Problem),
)]
#[put("/api/v1/orgs/{org}/coordination")]
async fn set_coordination(app: Data<App>, org: InOrg<Manage>, body: Body) -> Result<Json<Coordination>> {
    let settings: Coordination = body.json().await?;
    let change = org.change(&app.db).await?;
    let named = settings
        .default_agent
        .iter()
        .map(|slug| ("default_agent", slug))
        .chain(settings.roles.values().map(|slug| ("roles", slug)));
    for (field, slug) in named {
        let own = agents::try_find(&change.txn, org.id, slug).await?;
        own.ok_or_else(|| Error::invalid(field, format!("there is no agent {slug:.100}")))?;
    }
    let save = "INSERT INTO coordination VALUES ($1, $2::jsonb) ON CONFLICT (org_id) DO UPDATE SET settings = excluded.settings";
    change.txn.execute_raw(sql(save, [org.id.into(), json_param(&settings)])).await?;
    change.record(AuditAction::CoordinationSaved, "coordination", json!(settings)).await?;
    change.commit().await?;
    Ok(Json(settings))
}
