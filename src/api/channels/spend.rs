//! What each allowed agent has spent, beside its budget.

use actix_web::get;
use actix_web::web::{Data, Json};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::{InOrg, PlatformAdmin};
use crate::base::error::Result;
use crate::base::http::in_path;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::access::JwtEndpoint;
use crate::features::access::jwt::JwtConfig;
use crate::features::auth::permission::ReadSettings;
use crate::features::channels::load;
use crate::features::channels::partners::{self, PartnerSpend};
use crate::model::ids::ChannelId;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_org_channel_spend).service(get_platform_channel_spend);
}

#[derive(Serialize, ToSchema)]
struct ChannelSpend {
    allowed_agents: Vec<PartnerSpend>,
}

/// What the organization's allowed agents have spent this month
#[utoipa::path(tag = "channels", params(in_path::Org), responses((status = 200, body = ChannelSpend), Problem))]
#[get("/api/v1/orgs/{org}/channels/a2a/spend")]
async fn get_org_channel_spend(app: Data<App>, org: InOrg<ReadSettings>) -> Result<Json<ChannelSpend>> {
    let stored = load(&app.db, ChannelId::of_org(org.id)).await?;
    Ok(Json(ChannelSpend { allowed_agents: partners::spend(&app.db, &stored, Some(org.id)).await? }))
}

/// What the platform channel's allowed agents have spent this month
///
/// As their budgets do, it counts what was charged to the organization of the channel's present agent.
#[utoipa::path(tag = "platform", responses((status = 200, body = ChannelSpend), Problem))]
#[get("/api/platform/channels/a2a/spend")]
async fn get_platform_channel_spend(app: Data<App>, _: PlatformAdmin) -> Result<Json<ChannelSpend>> {
    let JwtConfig { agent, stored, .. } = JwtConfig::load(&app.db, &JwtEndpoint::Channel).await?;
    let org_id = agent.map(|agent| agent.org_id);
    Ok(Json(ChannelSpend { allowed_agents: partners::spend(&app.db, &stored, org_id).await? }))
}
