//! Which tools an agent may call by itself, which need a decision, and which it may never call.

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::spec::RuntimeSpec;
use crate::base::error::{Error, Result};
use crate::base::validate::Name;
use crate::base::{schema, validate};

const MAX_GUARDRAILS: usize = 200;
pub(super) const DEFAULT_APPROVER: Approver = Approver::Owner;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Guardrails(pub Vec<Guardrail>);

impl PartialSchema for Guardrails {
    fn schema() -> RefOr<Schema> {
        let description = "The first that matches decides. A tool that none matches is allowed, unless it is \
                           destructive and an outsider is calling.";
        schema::list::<Guardrail>(MAX_GUARDRAILS).description(Some(description)).into()
    }
}

impl ToSchema for Guardrails {
    fn schemas(components: &mut schema::Components) {
        schema::register::<Guardrail>(components);
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Guardrail {
    /// A glob over the tool's MCP name, or over `connector/name`.
    #[schema(value_type = Name)]
    pub(crate) tool: String,
    pub(crate) action: Action,
    /// Who decides, for `require_approval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(default = json!(DEFAULT_APPROVER))]
    pub(crate) approver: Option<Approver>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Allow,
    RequireApproval,
    Deny,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Approver {
    Owner,
    Caller,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Allow,
    Ask(Approver),
    Deny,
}

/// An agent's guardrails, compiled for matching.
pub(crate) struct Rules {
    /// All of the globs are in one automaton, so that they share one limit on memory.
    globs: GlobSet,
    rules: Vec<Rule>,
}

pub(crate) struct Rule {
    /// In the agent's guardrails.
    pub(crate) index: usize,
    pub(crate) verdict: Verdict,
    /// Whether it can match more than one name.
    pub(crate) is_glob: bool,
    has_slash: bool,
}

fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{', '\\'])
}

impl Guardrail {
    /// The tool that it denies or gates, in lower case. `None` if it allows, or is a glob.
    pub(crate) fn restricted_name(&self) -> Option<String> {
        (self.action != Action::Allow && !is_glob(&self.tool)).then(|| self.tool.to_ascii_lowercase())
    }

    /// The same for the connector in a rule written `connector/name`.
    pub(crate) fn restricted_connector(&self) -> Option<String> {
        let (connector, _) = self.tool.split_once('/')?;
        (self.action != Action::Allow && !is_glob(connector)).then(|| connector.to_ascii_lowercase())
    }
}

impl Guardrails {
    pub fn checked(mut self) -> Result<Self> {
        validate::count("guardrails", self.0.len(), MAX_GUARDRAILS)?;
        for (index, guardrail) in self.0.iter_mut().enumerate() {
            guardrail.tool = validate::name(&format!("guardrails[{index}].tool"), &guardrail.tool)?;
        }
        Ok(self)
    }

    /// Checks that the globs can be used. That can take a while.
    pub(crate) fn compiled(self) -> Result<Self> {
        self.rules().map(|_| self)
    }

    /// Whether any rule denies or gates one tool by its exact name.
    pub(crate) fn names_tools(&self) -> bool {
        self.0.iter().any(|rule| rule.restricted_name().is_some())
    }

    /// Whether renaming a connector could change what a rule matches.
    pub(crate) fn rely_on_name(&self, connector: &str) -> bool {
        let connector = connector.to_ascii_lowercase();
        self.0.iter().any(|rule| {
            // `shop*` has no slash, but still denies or gates every tool of the connector `shop`.
            let start = rule.tool.split_once('*').map_or("", |(start, _)| start).to_ascii_lowercase();
            rule.tool.contains('/')
                || rule.action != Action::Allow && !start.is_empty() && connector.starts_with(&start)
        })
    }

    pub(crate) fn check_enforceable(&self, runtime: &RuntimeSpec) -> Result<()> {
        if matches!(runtime, RuntimeSpec::Remote(_)) && self.0.iter().any(|rule| rule.action != Action::Allow) {
            return Err(Error::invalid(
                "guardrails",
                "cannot be enforced on a remote agent, which runs its tools itself, so remove them",
            ));
        }
        Ok(())
    }

    pub(crate) fn rules(&self) -> Result<Rules> {
        let mut globs = GlobSet::builder();
        let mut rules = Vec::new();
        for (index, Guardrail { tool, action, approver }) in self.0.iter().enumerate() {
            let glob = GlobBuilder::new(tool).case_insensitive(true).build();
            globs.add(glob.map_err(|error| Error::invalid(format!("guardrails[{index}].tool"), error))?);
            let verdict = match action {
                Action::Allow => Verdict::Allow,
                Action::RequireApproval => Verdict::Ask(approver.unwrap_or(DEFAULT_APPROVER)),
                Action::Deny => Verdict::Deny,
            };
            rules.push(Rule { index, verdict, is_glob: is_glob(tool), has_slash: tool.contains('/') });
        }
        let globs = globs.build().map_err(|_| Error::invalid("guardrails", "have globs that are too complex"))?;
        Ok(Rules { globs, rules })
    }
}

impl Rules {
    /// The rule that decides a call. A coding agent writes a call's `title` freely, so a rule that matches only the
    /// title can deny or gate the call, but never allow it.
    pub(crate) fn first_match(&self, connector: Option<&str>, names: &[&str], title: Option<&str>) -> Option<&Rule> {
        let restricts = |rule: &&Rule| rule.verdict != Verdict::Allow;
        let matching = |text: &str| self.globs.matches(text).into_iter().map(|index| &self.rules[index]);
        let matching_name = |name: &str| {
            let qualified = connector.into_iter().flat_map(|connector| matching(&format!("{connector}/{name}")));
            // `read*` must not allow every tool of a connector that is named `readme`.
            Vec::from_iter(matching(name).chain(qualified.filter(|rule| restricts(rule) || rule.has_slash)))
        };
        let by_title = title.into_iter().flat_map(matching_name).filter(restricts);
        names.iter().copied().flat_map(matching_name).chain(by_title).min_by_key(|rule| rule.index)
    }
}
