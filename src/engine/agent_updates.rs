//! Changes an agent, whether by a request, a restore or a configuration.

use serde_json::json;

use super::abandoned;
use crate::base::error::Result;
use crate::features::agents::VettedRuntime;
use crate::features::agents::patch::AgentPatch;
use crate::features::upstream_oauth;
use crate::model::agent::remote::RemoteSecrets;
use crate::runtime::rule_check::{self, CheckedRules};
use crate::runtime::{Services, vetting};
use crate::store::change::Change;
use crate::store::entity::{agent, connector};

/// A patch that has been checked against the world outside.
pub(crate) struct AgentUpdate {
    patch: AgentPatch,
    vetted: Option<VettedRuntime>,
    rules: CheckedRules,
}

impl AgentUpdate {
    /// It takes time, so it runs before the organization is locked. `connectors` are all of the organization's.
    pub(crate) async fn prepare(
        services: &Services,
        current: &agent::Model,
        mut patch: AgentPatch,
        connectors: &[connector::Model],
        by_operator: bool,
    ) -> Result<Self> {
        let vetted = match patch.runtime.take() {
            Some(runtime) => Some(vetting::vet(services, current.org_id, Some(current), runtime, by_operator).await?),
            None => None,
        };
        let runtime = vetted.as_ref().map_or(&current.runtime, |vetted| &vetted.runtime);
        let guardrails = patch.guardrails.as_ref().unwrap_or(&current.guardrails);
        let rules = rule_check::check(services, current.org_id, Some(current), runtime, guardrails, connectors).await?;
        Ok(Self { patch, vetted, rules })
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.vetted.iter().flat_map(|vetted| &vetted.warnings).chain(&self.rules.warnings).cloned().collect()
    }

    /// `agent` must have been read in `change`.
    pub(crate) async fn apply(
        mut self,
        change: &Change,
        services: &Services,
        agent: agent::Model,
    ) -> Result<agent::Model> {
        if let Some(vetted) = &self.vetted {
            // Tasks that are open on a remote agent must still be cancelled there if the agent moves.
            let was = agent.runtime.unsealed(&services.master_key, agent.id, agent.sealed_secrets.as_deref());
            let next = vetted.runtime.unsealed(&services.master_key, agent.id, vetted.sealed_secrets.as_deref());
            abandoned::remember_backend(&change.txn, &agent::Model { runtime: was, ..agent.clone() }, &next).await?;
            let opened =
                |sealed| json!(RemoteSecrets::open(&services.master_key, agent.id, sealed).unwrap_or_default());
            self.patch.cause.has_new_secrets =
                opened(agent.sealed_secrets.as_deref()) != opened(vetted.sealed_secrets.as_deref());
        }
        let had_oauth = services.upstream_of(&agent).is_some();
        let agent = self.patch.apply(change, agent, self.vetted).await?;
        if had_oauth {
            upstream_oauth::forget_all_but(&change.txn, agent.id, services.upstream_of(&agent).as_ref()).await?;
        }
        self.rules.store(&change.txn, agent.id).await?;
        Ok(agent)
    }
}
