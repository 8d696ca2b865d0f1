//! Which tools an agent may call by itself, which need a decision, and which it may never call.

use globset::{GlobBuilder, GlobMatcher};
use sea_orm::FromJsonQueryResult;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::spec::RuntimeSpec;
use crate::error::{Error, Result};
use crate::validate;

const MAX_GUARDRAILS: usize = 200;

/// The first that matches decides. A tool that none matches is allowed, unless it is destructive and an outsider is calling.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema, FromJsonQueryResult)]
pub struct Guardrails(pub Vec<Guardrail>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Guardrail {
    /// A glob over the tool's MCP name, or over `connector/name`.
    pub tool: String,
    pub action: Action,
    /// Default: `owner`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<Approver>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Allow,
    RequireApproval,
    Deny,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Approver {
    Owner,
    Caller,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask(Approver),
    Deny,
}

pub struct Rules(Vec<(GlobMatcher, Verdict)>);

impl Guardrails {
    pub fn checked(mut self) -> Result<Self> {
        validate::count("guardrails", self.0.len(), MAX_GUARDRAILS)?;
        for (index, guardrail) in self.0.iter_mut().enumerate() {
            guardrail.tool = validate::name(&format!("guardrails[{index}].tool"), &guardrail.tool)?;
        }
        self.rules().map(|_| self)
    }

    pub fn check_enforceable(&self, runtime: &RuntimeSpec) -> Result<()> {
        if matches!(runtime, RuntimeSpec::Remote(_)) && self.0.iter().any(|rule| rule.action != Action::Allow) {
            return Err(Error::invalid(
                "guardrails",
                "cannot be enforced on a remote agent, which runs its tools itself, so remove them",
            ));
        }
        Ok(())
    }

    pub fn rules(&self) -> Result<Rules> {
        let compile = |(index, guardrail): (usize, &Guardrail)| {
            let glob = GlobBuilder::new(&guardrail.tool)
                .case_insensitive(true)
                .build()
                .map_err(|error| Error::invalid(format!("guardrails[{index}].tool"), error))?;
            let verdict = match guardrail.action {
                Action::Allow => Verdict::Allow,
                Action::RequireApproval => Verdict::Ask(guardrail.approver.unwrap_or(Approver::Owner)),
                Action::Deny => Verdict::Deny,
            };
            Ok((glob.compile_matcher(), verdict))
        };
        self.0.iter().enumerate().map(compile).collect::<Result<_>>().map(Rules)
    }
}

impl Rules {
    /// `None` if no rule matches. A call's `title` is free text, so it can hold the call back and never allow it.
    pub fn judge(&self, connector: Option<&str>, names: &[&str], title: Option<&str>) -> Option<Verdict> {
        let matches = |(glob, verdict): &&(GlobMatcher, Verdict)| {
            let restricts = *verdict != Verdict::Allow;
            // `read*` must not allow every tool of a connector that is named `readme`.
            let connector = connector.filter(|_| restricts || glob.glob().glob().contains('/'));
            names.iter().copied().chain(title.filter(|_| restricts)).any(|name| {
                glob.is_match(name) || connector.is_some_and(|connector| glob.is_match(format!("{connector}/{name}")))
            })
        };
        self.0.iter().find(matches).map(|(_, verdict)| *verdict)
    }
}
