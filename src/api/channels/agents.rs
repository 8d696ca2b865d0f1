//! The agents that the platform's channel names, or could name.

use actix_web::get;
use actix_web::web::{Data, Json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::PlatformAdmin;
use crate::base::error::Result;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::channels::load;
use crate::model::ids::ChannelId;
use crate::store::{json_rows, sql};

const AGENTS: &str = r#"
    SELECT to_json(found)::text FROM (
        SELECT slug, a.name, o.name AS org_name, CASE
            WHEN a.deleted_at IS NOT NULL THEN 'deleted'
            WHEN NOT exposure @> '{"enabled": true}' THEN 'not_exposed'
            WHEN NOT exposure @> '{"allow_jwt": true}' THEN 'no_tokens'
            ELSE 'ready'
        END AS state
        FROM agent a JOIN org o ON o.id = a.org_id
    ) found"#;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_channel_agents);
}

#[derive(Serialize, ToSchema)]
struct ChannelAgents {
    /// The one that `config.agent` names, even if it has been deleted.
    current: Option<ChannelAgent>,
    /// Those that are `ready`, up to 1,000.
    choices: Vec<ChannelAgent>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct ChannelAgent {
    slug: String,
    name: String,
    org_name: String,
    #[schema(inline)]
    state: Readiness,
}

/// Whether tokens can reach it.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Readiness {
    Ready,
    Deleted,
    NotExposed,
    NoTokens,
}

/// The agent that answers the platform's channel, and those that could
#[utoipa::path(tag = "platform", responses((status = 200, body = ChannelAgents), Problem))]
#[get("/api/platform/channels/a2a/agents")]
async fn list_channel_agents(app: Data<App>, _: PlatformAdmin) -> Result<Json<ChannelAgents>> {
    let slug = load(&app.db, ChannelId::PLATFORM).await?.channel.config.agent;
    let current = sql(&format!("{AGENTS} WHERE slug = $1"), [slug.into()]);
    let choices = sql(&format!("{AGENTS} WHERE state = 'ready' ORDER BY org_name, name, slug LIMIT 1000"), []);
    Ok(Json(ChannelAgents {
        current: json_rows(&app.db, current).await?.pop(),
        choices: json_rows(&app.db, choices).await?,
    }))
}
