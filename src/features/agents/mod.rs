//! Agents: their slugs, runtimes and A2A settings.

pub(crate) mod coordination;
pub(crate) mod known_tools;
pub(crate) mod output_schema;
pub(crate) mod patch;
pub(crate) mod references;
pub(crate) mod revisions;

use std::collections::HashMap;

use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, Select,
};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::base::error::{Error, Result};
use crate::base::validate::Name;
use crate::base::{clock, validate};
use crate::features::auth::permission::{ManageTrust, OrgRights};
use crate::model::agent::exposure::Exposure;
use crate::model::agent::guardrails::Guardrails;
use crate::model::agent::profile::{Description, Tags, checked_description, checked_tags};
use crate::model::agent::skills::{Skill, SkillList, Skills};
use crate::model::agent::spec::RuntimeSpec;
use crate::model::audit::AuditAction;
use crate::model::ids::{AgentId, OrgId};
use crate::model::labels::{LabelMap, Labels};
use crate::store;
use crate::store::change::Change;
use crate::store::entity::agent::{Column, Entity, Model};

const MAX_SLUG_STEM: usize = 48;
const SLUG_SUFFIX: usize = 4;

#[derive(Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewAgent {
    #[schema(value_type = Name)]
    pub(crate) name: String,
    /// Public once A2A is on: callers read it on the card.
    #[schema(value_type = Option<Description>)]
    pub(crate) description: Option<String>,
    pub(crate) runtime: RuntimeSpec,
    pub(crate) guardrails: Option<Guardrails>,
    /// Public once A2A is on.
    #[schema(value_type = Option<Tags>)]
    pub(crate) tags: Option<Vec<String>>,
    /// Groups and filters in usage reports. Callers never see them.
    #[schema(value_type = Option<LabelMap>)]
    pub(crate) labels: Option<Labels>,
    /// Public once A2A is on. Without any, the card has one generic skill.
    #[schema(value_type = Option<SkillList>)]
    pub(crate) skills: Option<Vec<Skill>>,
}

pub(super) fn could_be_slug(text: &str) -> bool {
    text.len() <= MAX_SLUG_STEM + 1 + SLUG_SUFFIX
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub(crate) fn of_org(org_id: OrgId) -> Select<Entity> {
    Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::DeletedAt.is_null())
}

/// Any tenant's agent, for the public card and the platform's own settings.
pub(crate) async fn by_slug(db: &impl ConnectionTrait, slug: &str) -> Result<Option<Model>> {
    if !could_be_slug(slug) {
        return Ok(None);
    }
    Ok(Entity::find().filter(Column::Slug.eq(slug)).filter(Column::DeletedAt.is_null()).one(db).await?)
}

/// Any tenant's agent, even a deleted one, for the engine's work on a task that is already stored.
pub(crate) async fn by_id_in_any_org(db: &impl ConnectionTrait, id: AgentId) -> Result<Option<Model>> {
    Ok(Entity::find_by_id(id).one(db).await?)
}

pub(crate) async fn try_find(db: &impl ConnectionTrait, org_id: OrgId, slug: &str) -> Result<Option<Model>> {
    if !could_be_slug(slug) {
        return Ok(None);
    }
    Ok(of_org(org_id).filter(Column::Slug.eq(slug)).one(db).await?)
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId, slug: &str) -> Result<Model> {
    try_find(db, org_id, slug).await?.ok_or_else(|| Error::not_found("agent"))
}

/// The agent that a filter names. A deleted one counts, since its usage and conversations remain.
pub(crate) async fn id_for_filter(
    db: &impl ConnectionTrait,
    org_id: Option<OrgId>,
    slug: Option<String>,
) -> Result<Option<AgentId>> {
    let Some(slug) = slug else { return Ok(None) };
    let mut named = Entity::find().filter(Column::Slug.eq(slug));
    if let Some(org_id) = org_id {
        named = named.filter(Column::OrgId.eq(org_id));
    }
    let agent = named.one(db).await?;
    Ok(Some(agent.ok_or_else(|| Error::not_found("agent"))?.id))
}

pub(crate) struct Label {
    pub(crate) slug: String,
    pub(crate) name: String,
}

/// Deleted agents' too.
pub(crate) async fn labels(
    db: &impl ConnectionTrait,
    org_id: OrgId,
    ids: impl IntoIterator<Item = AgentId>,
) -> Result<HashMap<AgentId, Label>> {
    let agents = Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::Id.is_in(ids));
    let rows = agents.select_only().columns([Column::Id, Column::Slug, Column::Name]).into_tuple().all(db).await?;
    Ok(rows.into_iter().map(|(id, slug, name)| (id, Label { slug, name })).collect())
}

/// `vetted` stands in for `new.runtime`, which is not read.
pub(crate) async fn create(change: &Change, org_id: OrgId, new: NewAgent, vetted: VettedRuntime) -> Result<Model> {
    let slug = unused_slug(&change.txn, &new.name).await?;
    let agent = build(org_id, slug, new, vetted)?;
    agent.guardrails.check_enforceable(&agent.runtime)?;
    references::check(&change.txn, &agent).await?;
    insert(change, agent).await
}

/// The row, with each field checked by itself.
pub(crate) fn build(org_id: OrgId, slug: String, new: NewAgent, vetted: VettedRuntime) -> Result<Model> {
    Ok(Model {
        id: vetted.agent_id,
        org_id,
        slug,
        name: validate::name("name", &new.name)?,
        description: checked_description(new.description)?,
        provider_id: vetted.runtime.provider(),
        runtime: vetted.runtime.checked()?,
        guardrails: new.guardrails.unwrap_or_default().checked()?,
        exposure: Exposure::default(),
        tags: checked_tags("tags", new.tags.unwrap_or_default())?,
        labels: new.labels.unwrap_or_default().checked()?,
        skills: Skills::checked(new.skills.unwrap_or_default())?,
        sealed_secrets: vetted.sealed_secrets,
        set_by_operator: vetted.set_by_operator,
        version: 1,
        revision: 1,
        created_at: clock::now(),
        deleted_at: None,
    })
}

/// The caller checks its [`references`].
pub(crate) async fn insert(change: &Change, agent: Model) -> Result<Model> {
    let agent = agent.into_active_model().insert(&change.txn).await?;
    revisions::note(change, &agent, revisions::Cause::default()).await?;
    let mut detail = json!({"name": agent.name, "guardrails": agent.guardrails, "a2a": agent.exposure});
    if !agent.labels.is_empty() {
        detail["labels"] = json!(agent.labels);
    }
    change.record(AuditAction::AgentCreated, &agent.slug, detail).await?;
    Ok(agent)
}

/// What an update can change, apart from secrets.
pub(crate) fn settings(agent: &Model) -> Value {
    let Model { name, description, runtime, guardrails, tags, skills, labels, .. } = agent;
    json!({
        "name": name, "description": description, "runtime": runtime, "guardrails": guardrails, "tags": tags,
        "skills": skills, "labels": labels,
    })
}

/// Stores a changed agent under a new version, which makes every cached copy of it stale.
pub(crate) async fn save(change: &Change, agent: Model, action: AuditAction, detail: Value) -> Result<Model> {
    save_restored(change, agent, action, detail, revisions::Cause::default()).await
}

async fn save_restored(
    change: &Change,
    mut agent: Model,
    action: AuditAction,
    detail: Value,
    cause: revisions::Cause,
) -> Result<Model> {
    agent.version += 1;
    agent.revision = revisions::note(change, &agent, cause).await?;
    // A deleted agent lets go of its provider, so that the provider can be deleted too.
    agent.provider_id = if agent.deleted_at.is_none() { agent.runtime.provider() } else { None };
    change.record(action, &agent.slug, detail).await?;
    Ok(agent.into_active_model().reset_all().update(&change.txn).await?)
}

pub(crate) fn check_may_expose(rights: OrgRights, before: &Exposure, after: &Exposure) -> Result<()> {
    // Support access must not be enough, or the platform admin could point the platform's channel at the agent.
    if after.allow_jwt && !before.allow_jwt { rights.require::<ManageTrust>() } else { Ok(()) }
}

/// Every slug gets a random suffix, so that one never tells whether another tenant has the name.
pub(crate) async fn unused_slug(db: &impl ConnectionTrait, name: &str) -> Result<String> {
    let stem: String = slug::slugify(name).chars().take(MAX_SLUG_STEM).collect();
    let stem = match stem.trim_matches('-') {
        "" => "agent",
        stem => stem,
    };
    // Slugs are unique across tenants, so the organization's lock cannot keep two of them from picking the same one.
    db.execute_raw(store::sql("SELECT pg_advisory_xact_lock(hashtext('slug ' || $1))", [stem.into()])).await?;
    loop {
        let suffix: String = std::iter::repeat_with(|| fastrand::digit(36)).take(SLUG_SUFFIX).collect();
        let slug = format!("{stem}-{suffix}");
        if Entity::find().filter(Column::Slug.eq(&slug)).one(db).await?.is_none() {
            return Ok(slug);
        }
    }
}

/// The models that an A2A caller may name, with the default first.
pub(crate) fn callable_models(agent: &Model) -> Vec<&str> {
    let default = agent.exposure.model.as_deref().or(agent.runtime.model());
    let others = agent.exposure.allowed_models.iter().map(String::as_str).filter(|model| Some(*model) != default);
    default.into_iter().chain(others).collect()
}

/// Every model that any organization's agent may run on, sorted.
pub(crate) async fn models_in_use(db: &impl ConnectionTrait) -> Result<Vec<String>> {
    const MODELS: &str = "
        SELECT DISTINCT model::text FROM agent, LATERAL (
            SELECT runtime -> 'model' UNION ALL SELECT exposure -> 'model'
            UNION ALL SELECT jsonb_path_query(runtime, '$.fallbacks[*].model')
            UNION ALL SELECT jsonb_path_query(exposure, '$.allowed_models[*]')
        ) named (model)
        WHERE deleted_at IS NULL AND runtime ->> 'kind' = 'llm' AND jsonb_typeof(model) = 'string'";
    let mut names: Vec<String> = store::json_rows(db, store::sql(MODELS, [])).await?;
    names.sort();
    Ok(names)
}

/// A runtime with its secrets sealed, ready to be stored.
pub(crate) struct VettedRuntime {
    pub(crate) agent_id: AgentId,
    pub(crate) runtime: RuntimeSpec,
    pub(crate) sealed_secrets: Option<Vec<u8>>,
    pub(crate) set_by_operator: bool,
    pub(crate) warnings: Vec<String>,
}

impl VettedRuntime {
    /// For a new agent whose runtime has nothing outside to check.
    pub(crate) fn local(runtime: RuntimeSpec) -> Self {
        Self {
            agent_id: AgentId::generate(),
            runtime,
            sealed_secrets: None,
            set_by_operator: false,
            warnings: Vec::new(),
        }
    }
}
