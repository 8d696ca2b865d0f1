//! Checks an agent's guardrails against its tools, as it is saved.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use sea_orm::ConnectionTrait;

use crate::base::error::{Error, Result};
use crate::base::limits::blocking;
use crate::features::agents::known_tools;
use crate::features::agents::known_tools::KnownTools;
use crate::model::agent::guardrails::{Action, Guardrail, Guardrails};
use crate::model::agent::spec::{BuiltinTool, LlmSpec, RuntimeSpec};
use crate::model::ids::{AgentId, ConnectorId, OrgId};
use crate::runtime::Services;
use crate::runtime::inventory::{ConnectorTools, Gap, Inventory};
use crate::runtime::mcp::{Connection, ToolMemory};
use crate::store::entity::{agent, connector};

/// Someone is waiting, so a connector that takes longer counts as unreachable.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct CheckedRules {
    pub(crate) warnings: Vec<String>,
    settled: KnownTools,
    /// The connectors that a new rule may be meant for, which could not be confirmed. If it turns out to be misspelt,
    /// any of their tools could be the one.
    unconfirmed: Vec<ConnectorId>,
}

impl CheckedRules {
    /// In the transaction that saves the agent.
    pub(crate) async fn store(self, db: &impl ConnectionTrait, agent_id: AgentId) -> Result<()> {
        let outdated: Vec<ConnectorId> = self.settled.keys().copied().chain(self.unconfirmed).collect();
        if !outdated.is_empty() {
            known_tools::forget(db, agent_id, outdated).await?;
        }
        known_tools::add(db, agent_id, self.settled).await
    }
}

/// Refuses a new rule that names a tool which the agent does not have. A rule that `old` already has only gets a
/// warning, so that the agent can still be edited. It asks the connectors, so it runs before the organization is locked.
/// `connectors` are all of the organization's, as they will be once the agent is saved.
pub(crate) async fn check(
    services: &Services,
    org_id: OrgId,
    old: Option<&agent::Model>,
    runtime: &RuntimeSpec,
    guardrails: &Guardrails,
    connectors: &[connector::Model],
) -> Result<CheckedRules> {
    let guardrails = guardrails.clone();
    let guardrails = blocking::run(org_id, move || guardrails.checked()?.compiled()).await??;
    let RuntimeSpec::Llm(spec) = runtime else { return Ok(CheckedRules::default()) };
    let old = old.filter(|old| matches!(old.runtime, RuntimeSpec::Llm(_)));
    let has_same_tools = old.is_some_and(|old| {
        old.runtime.connectors() == runtime.connectors() && old.runtime.sub_agents() == runtime.sub_agents()
    });
    let stored = old.map(|old| old.guardrails.clone()).unwrap_or_default();
    let names_tools = guardrails.names_tools() || guardrails.0.iter().any(|rule| rule.restricted_connector().is_some());
    if !names_tools || has_same_tools && stored == guardrails {
        return Ok(CheckedRules::default());
    }

    let inventory = list_afresh(services, spec, connectors).await?;
    let known = match old {
        Some(old) => known_tools::load(&services.db, old.id).await?,
        None => KnownTools::new(),
    };
    let review = Review { inventory, stored, connector_names: connectors.iter().map(|one| one.name.clone()).collect() };
    blocking::run(org_id, move || review.of(&guardrails, &known)).await?
}

struct Review {
    inventory: Inventory,
    stored: Guardrails,
    /// All of the organization's.
    connector_names: Vec<String>,
}

impl Review {
    fn of(&self, guardrails: &Guardrails, known: &KnownTools) -> Result<CheckedRules> {
        let gaps = self.inventory.gaps(guardrails, known);
        let mut checked = CheckedRules { settled: self.inventory.settled(&gaps), ..CheckedRules::default() };
        for (index, rule) in guardrails.0.iter().enumerate() {
            let gap = gaps.iter().find(|gap| gap.rule == index);
            let is_stored = |old: &Guardrail| old.action != Action::Allow && old.tool.eq_ignore_ascii_case(&rule.tool);
            if !self.stored.0.iter().any(is_stored) {
                if let Some(problem) = self.problem(rule, gap) {
                    return Err(Error::invalid(format!("guardrails[{index}].tool"), problem));
                }
                checked.unconfirmed.extend(gap.filter(|gap| !gap.is_lost).iter().flat_map(|gap| &gap.connectors));
            }
            if let Some(gap) = gap {
                let state = if gap.is_lost { "has lost its tool" } else { "could not be checked: a connector is down" };
                checked.warnings.push(format!("The rule for {} {state}.", rule.tool));
            }
        }
        Ok(checked)
    }

    fn problem(&self, rule: &Guardrail, gap: Option<&Gap>) -> Option<String> {
        let Some(wanted) = rule.restricted_name() else { return self.problem_with_glob(rule) };
        if self.inventory.has_own_tool(&wanted) {
            None
        } else if gap.is_some_and(|gap| gap.is_lost) {
            Some(format!("matches none of the agent's tools. The nearest is {}", self.inventory.nearest(&wanted)))
        } else if BuiltinTool::is_name(&wanted) && rule.action != Action::Deny && self.inventory.is_complete() {
            Some("is a built-in tool, which can be denied but never waits for approval".into())
        } else {
            None
        }
    }

    /// A glob may be meant for tools that are yet to come, but not for a connector that does not exist.
    fn problem_with_glob(&self, rule: &Guardrail) -> Option<String> {
        let prefix = format!("{}/", rule.restricted_connector()?);
        // Names of connectors and of tools can have slashes of their own.
        let has_prefix = |name: &str| format!("{name}/").to_ascii_lowercase().starts_with(&prefix);
        let mut tools = self.inventory.connectors.iter().flat_map(ConnectorTools::listed);
        if !self.inventory.is_complete()
            || self.connector_names.iter().any(|name| has_prefix(name))
            || tools.any(|tool| has_prefix(&tool.name))
        {
            return None;
        }
        let distance = |name: &&String| strsim::damerau_levenshtein(&name.to_ascii_lowercase(), &prefix);
        let nearest = self.connector_names.iter().min_by_key(distance)?;
        Some(format!("names no connector. The nearest is {nearest}"))
    }
}

/// Asks the connectors for their tools, whatever is cached.
pub(crate) async fn list_afresh(services: &Services, spec: &LlmSpec, of_org: &[connector::Model]) -> Result<Inventory> {
    spec.check_counts()?;
    let connectors =
        spec.connectors.iter().filter_map(|id| of_org.iter().find(|connector| connector.id == *id)).cloned();
    let connectors = Vec::from_iter(connectors);
    if connectors.iter().map(|connector| connector.id).collect::<HashSet<_>>().len() != spec.connectors.len() {
        return Err(LlmSpec::unknown_connector());
    }
    let connections = Connection::prepare(connectors, services)?;
    let memory = ToolMemory::default();
    let listings = connections.iter().map(async |connection| {
        let tools = tokio::time::timeout(LIST_TIMEOUT, connection.tools()).await.ok().and_then(Result::ok);
        if tools.is_some() {
            // The next run must not see an older list than the owner has.
            services.forget_tools(&connection.connector).await;
        }
        ConnectorTools::new(&connection.connector, tools.filter(|tools| memory.admit(tools)).map(Arc::new))
    });
    Ok(Inventory::new(spec, join_all(listings).await))
}
