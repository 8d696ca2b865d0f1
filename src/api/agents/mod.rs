//! Agents, their runtimes and their A2A settings.

pub(super) mod connections;
mod coordination;
pub(crate) mod links;
mod revisions;
mod tools;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::app::App;
use super::extract::InOrg;
use crate::api::idempotency::Idempotent;
use crate::base::error::Result;
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::base::schema;
use crate::engine::agent_updates::AgentUpdate;
use crate::engine::revocation::{self};
use crate::features::agents::patch::AgentPatch;
use crate::features::agents::{self, NewAgent};
use crate::features::auth::permission::{Manage, OrgRights, ReadBasics, ReadSettings};
use crate::features::upstream_oauth::status::OAuthStatus;
use crate::features::{connectors, knowledge};
use crate::model::agent::exposure::Exposure;
use crate::model::agent::guardrails::Guardrails;
use crate::model::agent::skills::Skill;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::audit::AuditAction;
use crate::model::ids::AgentId;
use crate::model::labels::{LabelMap, Labels};
use crate::runtime::remote::breaker::Health;
use crate::runtime::{rule_check, vetting};
use crate::store::change::with_changes;
use crate::store::entity::agent;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_agent).service(list_agents).service(get_agent).service(update_agent).service(delete_agent);
    routes.service(get_a2a_settings).service(update_a2a_settings).configure(revisions::configure);
    routes.configure(connections::configure).configure(coordination::configure).configure(tools::configure);
}

#[derive(Serialize, ToSchema)]
struct Agent {
    #[schema(value_type = Uuid)]
    id: AgentId,
    /// It never changes, and is never reused.
    slug: String,
    name: String,
    /// Left out for the `finance` role.
    #[serde(flatten)]
    details: Option<AgentDetails>,
}

#[derive(Serialize, ToSchema)]
struct AgentDetails {
    description: String,
    runtime: RuntimeSpec,
    guardrails: Guardrails,
    tags: Vec<String>,
    #[schema(value_type = LabelMap)]
    labels: Labels,
    skills: Vec<Skill>,
    a2a_enabled: bool,
    /// The number of its latest revision.
    revision: i32,
    /// Only a remote agent has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    health: Option<Health>,
    /// Only a remote agent with `identity.oauth` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_status: Option<OAuthStatus>,
    /// From saving it, such as that a remote agent is down or that a rule has lost its tool.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    created_at: DateTime<Utc>,
}

impl Agent {
    fn seen_by(app: &App, rights: OrgRights, agent: agent::Model, warnings: Vec<String>) -> Self {
        let details = rights.has::<ReadSettings>().then_some(AgentDetails {
            health: app.services.health_of(&agent),
            oauth_status: None,
            warnings,
            tags: agent.tags,
            labels: agent.labels,
            skills: agent.skills.0,
            description: agent.description,
            runtime: agent.runtime,
            guardrails: agent.guardrails,
            a2a_enabled: agent.exposure.enabled,
            revision: agent.revision,
            created_at: agent.created_at,
        });
        Self { id: agent.id, slug: agent.slug, name: agent.name, details }
    }

    fn with_status(mut self, oauth_status: Option<OAuthStatus>) -> Self {
        if let Some(details) = &mut self.details {
            details.oauth_status = oauth_status;
        }
        self
    }

    async fn tagged(app: &App, rights: OrgRights, agent: agent::Model, warnings: Vec<String>) -> Result<Tagged<Self>> {
        let status = OAuthStatus::of(&app.db, &app.base_url, app.services.upstream_of(&agent)).await?;
        Ok(Tagged(tag_of(&agent), Self::seen_by(app, rights, agent, warnings).with_status(status)))
    }
}

fn tag_of(agent: &agent::Model) -> Tag {
    Tag::of(&(agents::settings(agent), &agent.sealed_secrets))
}

/// Make an agent
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, Idempotent),
    request_body = NewAgent,
    responses((status = 201, body = Agent), Problem),
)]
#[post("/api/v1/orgs/{org}/agents")]
async fn create_agent(app: Data<App>, org: InOrg<Manage>, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let make = async |new: NewAgent| {
        let vetted = vetting::vet(&app.services, org.id, None, new.runtime.clone(), org.is_operator()).await?;
        let guardrails = new.guardrails.clone().unwrap_or_default();
        let connectors = connectors::of_org(&app.db, org.id).await?;
        let rules = rule_check::check(&app.services, org.id, None, &vetted.runtime, &guardrails, &connectors).await?;
        let warnings = [vetted.warnings.as_slice(), &rules.warnings].concat();
        let change = org.change(&app.db).await?;
        let agent = agents::create(&change, org.id, new, vetted).await?;
        rules.store(&change.txn, agent.id).await?;
        let status = OAuthStatus::of(&change.txn, &app.base_url, app.services.upstream_of(&agent)).await?;
        Ok((change, Agent::seen_by(&app, org.rights, agent, warnings).with_status(status)))
    };
    once.create(org.id, body, make).await
}

/// The agents
#[utoipa::path(tag = "agents", params(in_path::Org, Paging), responses((status = 200, body = Page<Agent>), Problem))]
#[get("/api/v1/orgs/{org}/agents")]
async fn list_agents(app: Data<App>, org: InOrg<ReadBasics>, query: Query) -> Result<Json<Page<Agent>>> {
    let page = query.paging()?.newest_first::<AgentId, _>(&app.db, agents::of_org(org.id), agent::Column::Id).await?;
    let upstreams: Vec<_> = page.items.iter().map(|agent| app.services.upstream_of(agent)).collect();
    let statuses = OAuthStatus::of_all(&app.db, &app.base_url, &upstreams).await?;
    let page = page.map(|agent| Agent::seen_by(&app, org.rights, agent, Vec::new()));
    let items = page.items.into_iter().zip(statuses).map(|(agent, status)| agent.with_status(status));
    Ok(Json(Page { items: items.collect(), next_cursor: page.next_cursor }))
}

/// One agent
#[utoipa::path(tag = "agents", params(in_path::Org, in_path::Slug), responses((status = 200, body = Agent), Problem))]
#[get("/api/v1/orgs/{org}/agents/{slug}")]
async fn get_agent(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Tagged<Agent>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    Agent::tagged(&app, org.rights, agent, Vec::new()).await
}

/// Change an agent
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug, IfMatch),
    request_body = AgentPatch,
    responses((status = 200, body = Agent), Problem),
)]
#[patch("/api/v1/orgs/{org}/agents/{slug}")]
async fn update_agent(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Agent>> {
    const READ_ONLY: ReadOnly = ReadOnly {
        fixed: &["id", "slug", "a2a_enabled"],
        ignored: &["revision", "health", "oauth_status", "warnings", "created_at"],
    };
    let current = agents::find(&app.db, org.id, path.text("slug")).await?;
    let patch: AgentPatch =
        body.update(&Agent::seen_by(&app, org.rights, current.clone(), Vec::new()), READ_ONLY).await?;
    let connectors = connectors::of_org(&app.db, org.id).await?;
    let update = AgentUpdate::prepare(&app.services, &current, patch, &connectors, org.is_operator()).await?;
    let warnings = update.warnings();

    let change = org.change(&app.db).await?;
    let agent = agents::find(&change.txn, org.id, path.text("slug")).await?;
    if_match.check(tag_of(&agent))?;
    let agent = update.apply(&change, &app.services, agent).await?;
    change.commit().await?;
    Agent::tagged(&app, org.rights, agent, warnings).await
}

/// Delete an agent
///
/// Its grants and open tasks end. Its usage and conversations stay.
#[utoipa::path(tag = "agents", params(in_path::Org, in_path::Slug), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/agents/{slug}")]
async fn delete_agent(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let agent = agents::find(&change.txn, org.id, path.text("slug")).await?;
    revocation::agents::delete_all(&change, org.id, &[agent.slug]).await?;
    change.commit().await?;
    Ok(no_content())
}

#[derive(Serialize, ToSchema)]
struct A2aSettings {
    #[serde(flatten)]
    #[schema(schema_with = schema::flattened::<Exposure>)]
    exposure: Exposure,
    endpoint_url: String,
    card_url: String,
    /// A first call. It takes the key from `$PORTICO_KEY`.
    curl: String,
}

impl A2aSettings {
    fn of(agent: agent::Model, base_url: &str) -> Tagged<Self> {
        let tag = Tag::of(&agent.exposure);
        let settings = Self {
            endpoint_url: links::endpoint_url(base_url, &agent.slug),
            card_url: links::card_url(base_url, &agent.slug),
            curl: links::curl(base_url, &agent.slug, "$PORTICO_KEY"),
            exposure: agent.exposure,
        };
        Tagged(tag, settings)
    }
}

/// An agent's A2A settings and URLs
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug),
    responses((status = 200, body = A2aSettings), Problem),
)]
#[get("/api/v1/orgs/{org}/agents/{slug}/a2a")]
async fn get_a2a_settings(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Tagged<A2aSettings>> {
    Ok(A2aSettings::of(agents::find(&app.db, org.id, path.text("slug")).await?, &app.base_url))
}

/// Change an agent's A2A settings
///
/// A field that is left out stays as it is, and null brings back its default.
#[utoipa::path(
    tag = "agents",
    params(in_path::Org, in_path::Slug, IfMatch),
    request_body = Exposure,
    responses((status = 200, body = A2aSettings), Problem),
)]
#[patch("/api/v1/orgs/{org}/agents/{slug}/a2a")]
async fn update_a2a_settings(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<A2aSettings>> {
    const READ_ONLY: ReadOnly = ReadOnly { fixed: &[], ignored: &["endpoint_url", "card_url", "curl"] };
    let patch: Map<String, Value> = body.update(&(), READ_ONLY).await?;
    let change = org.change(&app.db).await?;
    let mut agent = agents::find(&change.txn, org.id, path.text("slug")).await?;
    if_match.check(Tag::of(&agent.exposure))?;
    let before = agent.exposure.clone();
    agent.exposure = agent.exposure.patched(&patch)?;
    agents::check_may_expose(org.rights, &before, &agent.exposure)?;
    if patch.contains_key("knowledge_base") {
        knowledge::check_choice(&change.txn, org.id, agent.exposure.knowledge_base).await?;
    }
    let detail = with_changes(patch.into(), &before, &agent.exposure);
    let agent = agents::save(&change, agent, AuditAction::AgentA2aUpdated, detail).await?;
    change.commit().await?;
    Ok(A2aSettings::of(agent, &app.base_url))
}
