//! Shows the owner an agent's tools, and the guardrails that have lost theirs.

use actix_web::get;
use actix_web::web::{Data, Json};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path};
use crate::base::limits::blocking;
use crate::features::agents::known_tools::{self, KnownTools};
use crate::features::auth::permission::ReadSettings;
use crate::features::{agents, connectors};
use crate::model::agent::guardrails::Guardrails;
use crate::model::agent::spec::RuntimeSpec;
use crate::runtime::inventory::{Gap, Inventory};
use crate::runtime::rule_check;

const MAX_NEW_TOOLS_SHOWN: usize = 20;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_agent_tools);
}

#[derive(Default, Serialize, ToSchema)]
struct AgentTools {
    /// As a guardrail names them: `connector/name`, a sub-agent's slug or a built-in tool's name.
    tools: Vec<String>,
    /// The names of the connectors whose tools could not be listed.
    unreachable: Vec<String>,
    lost_rules: Vec<LostRule>,
}

/// A deny or approval rule whose one tool is gone.
#[derive(Serialize, ToSchema)]
struct LostRule {
    /// In the agent's `guardrails`.
    index: usize,
    tool: String,
    /// The first 20 tools that may be it under a new name. They wait for the owner, unless another rule decides.
    new_tools: Vec<String>,
}

/// The tools that an agent's guardrails can name, and the rules that have lost theirs
///
/// It asks the agent's connectors. Only an `llm` agent's tools can be listed.
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug),
    responses((status = 200, body = AgentTools), Problem),
)]
#[get("/api/v1/orgs/{org}/agents/{slug}/tools")]
async fn list_agent_tools(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Json<AgentTools>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let RuntimeSpec::Llm(spec) = &agent.runtime else { return Ok(Json(AgentTools::default())) };
    let inventory = rule_check::list_afresh(&app.services, spec, &connectors::of_org(&app.db, org.id).await?).await?;
    let known = known_tools::load(&app.db, agent.id).await?;
    Ok(Json(blocking::run(org.id, move || describe(&inventory, &agent.guardrails, &known)).await?))
}

fn describe(inventory: &Inventory, guardrails: &Guardrails, known: &KnownTools) -> AgentTools {
    let describe_rule = |gap: &Gap| {
        let held = inventory.connectors.iter().flat_map(|connector| {
            let tools = connector.listed().iter().filter(|tool| gap.holds(connector.id, &tool.name, known));
            tools.map(|tool| format!("{}/{}", connector.name, tool.name))
        });
        let tool = guardrails.0[gap.rule].tool.clone();
        LostRule { index: gap.rule, tool, new_tools: held.take(MAX_NEW_TOOLS_SHOWN).collect() }
    };
    let unreachable = inventory.connectors.iter().filter(|connector| connector.tools.is_none());
    AgentTools {
        tools: inventory.rule_names(),
        unreachable: unreachable.map(|connector| connector.name.clone()).collect(),
        lost_rules: inventory.gaps(guardrails, known).iter().filter(|gap| gap.is_lost).map(describe_rule).collect(),
    }
}
