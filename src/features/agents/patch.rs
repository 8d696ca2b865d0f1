//! Changing an agent, field by field.

use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::VettedRuntime;
use crate::base::error::Result;
use crate::base::http::present;
use crate::base::validate;
use crate::base::validate::Name;
use crate::features::agents;
use crate::features::agents::references;
use crate::features::agents::revisions::Cause;
use crate::model::agent::exposure::Exposure;
use crate::model::agent::guardrails::Guardrails;
use crate::model::agent::profile;
use crate::model::agent::profile::{Description, Tags};
use crate::model::agent::skills::{Skill, SkillList, Skills};
use crate::model::agent::spec::RuntimeSpec;
use crate::model::audit::AuditAction;
use crate::model::labels::{LabelMap, Labels};
use crate::store::change::{Change, with_changes};
use crate::store::entity::agent;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AgentPatch {
    #[schema(value_type = Option<Name>)]
    pub(crate) name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Description>)]
    pub(crate) description: Option<Option<String>>,
    /// Replaces the whole runtime.
    pub(crate) runtime: Option<RuntimeSpec>,
    /// Replaces them all.
    pub(crate) guardrails: Option<Guardrails>,
    #[schema(value_type = Option<Tags>)]
    pub(crate) tags: Option<Vec<String>>,
    /// Replaces them all.
    #[schema(value_type = Option<LabelMap>)]
    pub(crate) labels: Option<Labels>,
    /// Replaces them all.
    #[schema(value_type = Option<SkillList>)]
    pub(crate) skills: Option<Vec<Skill>>,
    /// For a restore or a configuration, which change these in the same revision. They must have been checked.
    #[serde(skip)]
    pub(crate) exposure: Option<Exposure>,
    #[serde(skip)]
    pub(crate) cause: Cause,
}

impl AgentPatch {
    /// `vetted` stands in for `self.runtime`, which is not read. `agent` must have been read in `change`.
    pub(crate) async fn apply(
        self,
        change: &Change,
        mut agent: agent::Model,
        vetted: Option<VettedRuntime>,
    ) -> Result<agent::Model> {
        let before = audited_settings(&agent);
        let mut changed = Vec::new();
        if let Some(name) = self.name {
            agent.name = validate::name("name", &name)?;
            changed.push("name");
        }
        if let Some(description) = self.description {
            agent.description = profile::checked_description(description)?;
            changed.push("description");
        }
        if let Some(tags) = self.tags {
            agent.tags = profile::checked_tags("tags", tags)?;
            changed.push("tags");
        }
        if let Some(labels) = self.labels {
            agent.labels = labels.checked()?;
            changed.push("labels");
        }
        if let Some(skills) = self.skills {
            agent.skills = Skills::checked(skills)?;
            changed.push("skills");
        }
        let guardrails_before = agent.guardrails.clone();
        let was_enforced = agent.guardrails.check_enforceable(&agent.runtime).is_ok();
        if let Some(vetted) = vetted {
            agent.sealed_secrets = vetted.sealed_secrets;
            agent.set_by_operator = vetted.set_by_operator;
            agent.runtime = vetted.runtime.checked()?;
            references::check(&change.txn, &agent).await?;
            changed.push("runtime");
        }
        if let Some(guardrails) = self.guardrails {
            agent.guardrails = guardrails.checked()?;
            changed.push("guardrails");
        }
        // An agent that was stored with rules that cannot be enforced can still be edited, if they stay as they are.
        if was_enforced || agent.guardrails != guardrails_before {
            agent.guardrails.check_enforceable(&agent.runtime)?;
        }
        if let Some(exposure) = self.exposure {
            agent.exposure = exposure;
            changed.push("a2a");
        }
        let detail = json!({"fields": changed, "guardrails": agent.guardrails});
        let mut detail = with_changes(detail, &before, &audited_settings(&agent));
        let mut action = AuditAction::AgentUpdated;
        if let Some(number) = self.cause.restored_from {
            detail["revision"] = number.into();
            action = AuditAction::AgentRestored;
        }
        agents::save_restored(change, agent, action, detail, self.cause).await
    }
}

/// A header's value is left out. It may be a secret that is only marked as one later, and the log is kept for good.
fn audited_settings(agent: &agent::Model) -> Value {
    let mut agent = agent.clone();
    if let RuntimeSpec::Remote(remote) = &mut agent.runtime {
        for header in &mut remote.headers {
            header.value = None;
        }
    }
    let mut settings = agents::settings(&agent);
    settings["a2a"] = json!(agent.exposure);
    settings
}
