//! What an agent can be connected to, and whether a remote one answers.

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path};
use crate::features::agents;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::catalog::Offer;
use crate::model::agent::skills::Skill;
use crate::model::agent::spec::RuntimeSpec;
use crate::runtime::remote::probe::{self, Depth, ProbeResult};
use crate::runtime::{llm, remote};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_catalog).service(test_connection).service(list_remote_skills);
}

/// The operator's shared backends and coding agents that this organization may use
#[utoipa::path(tag = "agents", params(in_path::Org), responses((status = 200, body = Offer), Problem))]
#[get("/api/v1/orgs/{org}/catalog")]
async fn get_catalog(app: Data<App>, org: InOrg<ReadSettings>) -> Json<Offer> {
    Json(app.services.catalog.current().offer_to(org.id))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ConnectionTest {
    pub(crate) ok: bool,
    pub(crate) detail: String,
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
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug),
    responses((status = 200, body = ConnectionTest), Problem),
)]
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

/// A skill as a remote card has it, which may break the rules for a `Skill`.
#[derive(Serialize, ToSchema)]
struct RemoteSkill {
    id: String,
    name: String,
    description: String,
    tags: Vec<String>,
    examples: Vec<String>,
}

impl From<Skill> for RemoteSkill {
    fn from(Skill { id, name, description, tags, examples }: Skill) -> Self {
        Self { id, name, description, tags, examples }
    }
}

#[derive(Serialize, ToSchema)]
// Generated clients know it by this name.
#[schema(as = Page_Skill)]
struct RemoteSkills {
    items: Vec<RemoteSkill>,
    /// Always null, since there is one page.
    next_cursor: Option<String>,
}

/// The skills on a remote agent's own card
///
/// Nothing is saved: send the ones to publish as the agent's `skills`. An agent of another kind has none.
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug),
    responses((status = 200, body = RemoteSkills), Problem),
)]
#[get("/api/v1/orgs/{org}/agents/{slug}/remote-skills")]
async fn list_remote_skills(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<Json<RemoteSkills>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let skills = remote::skills::read(&agent, &app.services).await?;
    Ok(Json(RemoteSkills { items: skills.into_iter().map(RemoteSkill::from).collect(), next_cursor: None }))
}
