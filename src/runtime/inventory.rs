//! Compares an agent's guardrails with the tools that it has. A rule that holds back one tool by name and matches
//! none would let that tool run freely.

use std::collections::HashSet;
use std::sync::Arc;

use super::mcp::Tool;
use crate::features::agents::known_tools::KnownTools;
use crate::model::agent::guardrails::{Guardrail, Guardrails};
use crate::model::agent::spec::{BuiltinTool, LlmSpec};
use crate::model::ids::ConnectorId;
use crate::store::entity::connector;

pub(crate) struct Inventory {
    pub(crate) connectors: Vec<ConnectorTools>,
    sub_agents: Vec<String>,
}

pub(crate) struct ConnectorTools {
    pub(crate) id: ConnectorId,
    pub(crate) name: String,
    /// `None` if they cannot be listed.
    pub(crate) tools: Option<Arc<Vec<Tool>>>,
    /// In lower case.
    names: HashSet<String>,
}

/// A guardrail that names a tool which the agent does not seem to have.
pub(crate) struct Gap {
    /// The rule's index.
    pub(crate) rule: usize,
    /// The connectors that may have the tool under another name.
    pub(crate) connectors: Vec<ConnectorId>,
    /// Whether the tool is certainly gone. If not, it may be on a connector that cannot be listed.
    pub(crate) is_lost: bool,
    /// Whether a connector that cannot be listed is known to have had it.
    is_on_unlisted: bool,
}

impl ConnectorTools {
    pub(crate) fn new(connector: &connector::Model, tools: Option<Arc<Vec<Tool>>>) -> Self {
        let names = tools.iter().flat_map(|tools| tools.iter()).map(|tool| tool.name.to_ascii_lowercase()).collect();
        Self { id: connector.id, name: connector.name.clone(), tools, names }
    }

    pub(crate) fn listed(&self) -> &[Tool] {
        self.tools.as_deref().map_or(&[], Vec::as_slice)
    }

    /// The `tool` of `connector/tool`, if that is this connector.
    fn strip_prefix<'a>(&self, wanted: &'a str) -> Option<&'a str> {
        wanted.strip_prefix(&self.name.to_ascii_lowercase())?.strip_prefix('/')
    }

    fn is_among(&self, wanted: &str, names: &HashSet<String>) -> bool {
        names.contains(wanted) || self.strip_prefix(wanted).is_some_and(|tool| names.contains(tool))
    }
}

impl Gap {
    /// Whether a connector's tool may be the lost one.
    pub(crate) fn holds(&self, connector_id: ConnectorId, tool: &str, known: &KnownTools) -> bool {
        !self.is_on_unlisted
            && self.connectors.contains(&connector_id)
            && known.get(&connector_id).is_none_or(|names| !names.contains(&tool.to_ascii_lowercase()))
    }
}

impl Inventory {
    pub(crate) fn new(spec: &LlmSpec, connectors: Vec<ConnectorTools>) -> Self {
        Self { connectors, sub_agents: spec.sub_agents.clone() }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.connectors.iter().all(|connector| connector.tools.is_some())
    }

    /// Every tool, as a rule would best name it.
    pub(crate) fn rule_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for connector in &self.connectors {
            names.extend(connector.listed().iter().map(|tool| format!("{}/{}", connector.name, tool.name)));
        }
        names.extend(self.sub_agents.iter().cloned());
        names.extend(BuiltinTool::ALL.map(|tool| tool.name().to_owned()));
        names
    }

    /// `wanted` is in lower case.
    pub(super) fn has_own_tool(&self, wanted: &str) -> bool {
        self.sub_agents.iter().any(|slug| slug == wanted)
            || self.connectors.iter().any(|connector| connector.is_among(wanted, &connector.names))
    }

    pub(crate) fn gaps(&self, guardrails: &Guardrails, known: &KnownTools) -> Vec<Gap> {
        guardrails.0.iter().enumerate().filter_map(|(index, rule)| self.gap(index, rule, known)).collect()
    }

    fn gap(&self, index: usize, rule: &Guardrail, known: &KnownTools) -> Option<Gap> {
        let wanted = rule.restricted_name()?;
        let had_it = |connector: &ConnectorTools| {
            known.get(&connector.id).is_some_and(|names| connector.is_among(&wanted, names))
        };
        let gap = |connectors: Vec<&ConnectorTools>, is_lost| {
            let is_on_unlisted = connectors.iter().any(|connector| connector.tools.is_none() && had_it(connector));
            let connectors = connectors.iter().map(|connector| connector.id).collect();
            Some(Gap { rule: index, connectors, is_lost, is_on_unlisted })
        };
        // This counts even while another connector has a tool of that name.
        let has_lost_it = |connector: &&ConnectorTools| {
            connector.tools.is_some() && !connector.is_among(&wanted, &connector.names) && had_it(connector)
        };
        let losers: Vec<_> = self.connectors.iter().filter(has_lost_it).collect();
        if !losers.is_empty() {
            return gap(losers, true);
        }
        if self.has_own_tool(&wanted) || BuiltinTool::is_name(&wanted) {
            return None;
        }
        let mut suspects: Vec<_> =
            self.connectors.iter().filter(|connector| connector.strip_prefix(&wanted).is_some()).collect();
        if suspects.is_empty() {
            suspects.extend(&self.connectors);
        }
        let is_lost = suspects.iter().all(|connector| connector.tools.is_some());
        gap(suspects, is_lost)
    }

    /// The tools of the connectors that are in no gap.
    pub(crate) fn settled(&self, gaps: &[Gap]) -> KnownTools {
        let is_settled = |connector: &&ConnectorTools| {
            connector.tools.is_some() && gaps.iter().all(|gap| !gap.connectors.contains(&connector.id))
        };
        self.connectors.iter().filter(is_settled).map(|connector| (connector.id, connector.names.clone())).collect()
    }

    /// The name that `wanted` is most likely a misspelling of.
    pub(super) fn nearest(&self, wanted: &str) -> String {
        let distance = |name: &String| {
            let name = name.to_ascii_lowercase();
            let bare = name.split_once('/').map_or(name.as_str(), |(_, tool)| tool);
            let likeness = [&name, bare].map(|name| strsim::normalized_damerau_levenshtein(wanted, name));
            ((1.0 - likeness[0].max(likeness[1])) * 1000.0) as u32
        };
        self.rule_names().into_iter().min_by_key(distance).unwrap_or_default()
    }
}
