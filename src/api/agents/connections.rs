//! What an agent can be connected to, and whether a remote one answers.

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::PathParams;
use crate::base::http::listing::Page;
use crate::features::agents;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::catalog::Offer;
use crate::model::agent::skills::Skill;
use crate::model::agent::spec::RuntimeSpec;
use crate::runtime::remote::probe::{self, Depth, ProbeResult};
use crate::runtime::{llm, remote};

pub fn configure(config: &mut ServiceConfig) {
    config.service(get_catalog).service(test_connection);
}

/// The operator's shared backends and coding agents that this organization may use
#[utoipa::path(tag = "agents", responses((status = 200, body = Offer)))]
#[get("/api/v1/orgs/{org}/catalog")]
async fn get_catalog(app: Data<App>, org: InOrg<ReadSettings>) -> Json<Offer> {
    Json(app.services.catalog.current().offer_to(org.id))
}

#[derive(Serialize, ToSchema)]
pub struct ConnectionTest {
    pub ok: bool,
    pub detail: String,
}

impl From<Result<String, String>> for ConnectionTest {
    fn from(outcome: Result<String, String>) -> Self {
        let ok = outcome.is_ok();
        Self { ok, detail: outcome.unwrap_or_else(|detail| detail) }
    }
}

/// Check that an agent's model or remote agent answers
///
/// A remote agent's endpoint is tried with its credentials, which runs nothing. An `llm` agent's model is sent one
/// short request.
#[utoipa::path(tag = "agents", responses((status = 200, body = ConnectionTest)))]
#[post("/api/v1/orgs/{org}/agents/{slug}/connection-test")]
async fn test_connection(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<Json<ConnectionTest>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    if let RuntimeSpec::Llm(spec) = &agent.runtime {
        return Ok(Json(llm::probe::test_agent(spec, &agent, &app.services).await?.into()));
    }
    Ok(Json(match probe::examine_saved(&agent, &app.services, Depth::Thorough).await {
        ProbeResult::Usable(notes) => {
            ConnectionTest { ok: true, detail: format!("The agent is ready for calls. {notes}").trim_end().to_owned() }
        }
        ProbeResult::Doubtful(problem) | ProbeResult::Down(problem) | ProbeResult::Unsuitable(problem) => {
            ConnectionTest { ok: false, detail: format!("The remote agent cannot be used: {problem}.") }
        }
    }))
}

/// The skills on a remote agent's own card
///
/// Nothing is saved: send the ones to publish as the agent's `skills`. An agent of another kind has none.
#[utoipa::path(tag = "agents", responses((status = 200, body = Page<Skill>)))]
#[get("/api/v1/orgs/{org}/agents/{slug}/remote-skills")]
pub async fn list_remote_skills(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<Json<Page<Skill>>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    Ok(Json(Page { items: remote::skills::read(&agent, &app.services).await?, next_cursor: None }))
}
