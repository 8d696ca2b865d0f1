//! Gives each tool a name that no other has, and that every model API takes.

use std::collections::HashMap;

use super::call::Target;
use crate::runtime::inventory::ConnectorTools;
use crate::runtime::mcp::Tool;

/// Every API wants names of letters, digits, `_` and `-`, and no longer than this. Gemini also wants a letter or `_` first.
const MAX_NAME_CHARS: usize = 64;

#[derive(Default)]
pub(crate) struct NamedTools {
    pub(crate) tools: Vec<(Tool, Target)>,
    /// The names in use, each with how many tools have wanted it.
    names: HashMap<String, u32>,
}

impl NamedTools {
    pub(super) fn add_connectors(&mut self, connectors: &[ConnectorTools]) {
        let mut listings_of_name: HashMap<&str, usize> = HashMap::new();
        for tool in connectors.iter().flat_map(ConnectorTools::listed) {
            *listings_of_name.entry(&tool.name).or_default() += 1;
        }
        for connector in connectors {
            for tool in connector.listed() {
                let shared = listings_of_name[tool.name.as_str()] > 1;
                let name = if shared { format!("{}__{}", connector.name, tool.name) } else { tool.name.clone() };
                let target = Target::Mcp {
                    connector_id: connector.id,
                    connector: connector.name.clone(),
                    tool: tool.name.clone(),
                };
                self.add(Tool { name, ..tool.clone() }, target);
            }
        }
    }

    pub(crate) fn add(&mut self, mut tool: Tool, target: Target) {
        let safe =
            |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
        let starts_well = tool.name.starts_with(|first: char| !first.is_ascii_digit() && first != '-');
        let lead = if starts_well { "" } else { "_" };
        let stem: String = lead.chars().chain(tool.name.chars().map(safe)).take(MAX_NAME_CHARS).collect();
        tool.name = stem.clone();
        while self.names.contains_key(&tool.name) {
            let wanted = self.names.entry(stem.clone()).and_modify(|count| *count += 1).or_default();
            tool.name = format!("{stem:.58}_{wanted}");
        }
        self.names.insert(tool.name.clone(), 1);
        self.tools.push((tool, target));
    }
}
