//! What answers an agent's turns, as its owner describes it.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::profile::Slug;
use super::remote::{RemoteSecrets, RemoteSpec};
use crate::base::error::{Error, Result};
use crate::base::schema::{self, Flattened, field_type};
use crate::base::secrets::MasterKey;
use crate::base::validate::Name;
use crate::base::{json, validate};
use crate::model::ids::{AgentId, ConnectorId, ProviderId};

/// A model's thinking counts toward this too.
pub(crate) const DEFAULT_MAX_OUTPUT_TOKENS: u32 = 32_000;
pub(crate) const DEFAULT_TOOL_BUDGET: u32 = 50;
const MAX_LISTED: usize = 32;
const MAX_FALLBACKS: usize = 4;
const MAX_INSTRUCTION_CHARS: usize = 100_000;
const MAX_OUTPUT_TOKENS: u32 = 1_000_000;
const MAX_TOOL_BUDGET: u32 = 1000;
const MAX_TEMPERATURE: f64 = 2.0;

field_type!(Instructions = schema::text(MAX_INSTRUCTION_CHARS));
field_type!(OutputTokens = schema::int32(1, MAX_OUTPUT_TOKENS).description(Some(format!(
    "For one model step, thinking included. Default: {DEFAULT_MAX_OUTPUT_TOKENS}, or what the model takes if that is less."
))));
field_type!(ToolBudget = schema::int32(0, MAX_TOOL_BUDGET));
field_type!(pub(crate) Temperature = schema::double(0.0, MAX_TEMPERATURE));
field_type!(Id = schema::uuid());
field_type!(ConnectorIds = [Id; MAX_LISTED]);
field_type!(SubAgents = [Slug; MAX_LISTED]);
field_type!(BuiltinTools = [BuiltinTool; MAX_LISTED]);
field_type!(Fallbacks = [Fallback; MAX_FALLBACKS]);

// Each of these shares its JSON object with `kind`. utoipa would add a type's parameter to its name, unless an alias
// hides it.
type LlmFields = Flattened<LlmSpec>;
type RemoteFields = Flattened<RemoteSpec>;
type AcpFields = Flattened<AcpSpec>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum RuntimeSpec {
    /// Repeats the message's parts. For connection tests.
    Echo {},
    #[schema(value_type = LlmFields)]
    Llm(LlmSpec),
    /// An agent that runs elsewhere.
    #[schema(value_type = RemoteFields)]
    Remote(RemoteSpec),
    /// A coding agent, run on this server.
    #[schema(value_type = AcpFields)]
    Acp(AcpSpec),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AcpSpec {
    /// A name from the operator's `acp_commands`.
    pub command: String,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LlmSpec {
    #[schema(value_type = Uuid)]
    pub provider: ProviderId,
    #[schema(value_type = Name)]
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Instructions>)]
    pub(crate) instructions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<OutputTokens>)]
    pub(crate) max_output_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = ConnectorIds)]
    pub(crate) connectors: Vec<ConnectorId>,
    /// Calls of connectors' tools and of sub-agents in one turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<ToolBudget>, default = json!(DEFAULT_TOOL_BUDGET))]
    pub(crate) tool_budget: Option<u32>,
    /// Slugs of the organization's agents that this one can hand work to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = SubAgents)]
    pub(crate) sub_agents: Vec<String>,
    /// A JSON Schema. The answer must fit it, and also comes as a data part.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub(crate) output_schema: Option<serde_json::Value>,
    /// Default: the model's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reasoning_effort: Option<ReasoningEffort>,
    /// Default: the model's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Temperature>)]
    pub(crate) temperature: Option<f64>,
    /// Default: all of them, unless the model takes no tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BuiltinTools>)]
    pub(crate) builtin_tools: Option<Vec<BuiltinTool>>,
    /// Tried in order when a step fails before any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Fallbacks)]
    pub(crate) fallbacks: Vec<Fallback>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReasoningEffort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BuiltinTool {
    AskUser,
    CreateReport,
}

impl BuiltinTool {
    pub(crate) const ALL: [Self; 2] = [Self::AskUser, Self::CreateReport];

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::AskUser => "ask_user",
            Self::CreateReport => "create_report",
        }
    }

    pub(crate) fn is_name(name: &str) -> bool {
        Self::ALL.iter().any(|tool| tool.name() == name)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fallback {
    #[schema(value_type = Uuid)]
    pub(crate) provider: ProviderId,
    #[schema(value_type = Name)]
    pub(crate) model: String,
}

pub(crate) fn check_temperature(field: &str, temperature: Option<f64>) -> Result<()> {
    validate::range(field, temperature.unwrap_or(0.0), 0.0, MAX_TEMPERATURE).map(drop)
}

impl RuntimeSpec {
    /// Reads a stored runtime, skipping unknown fields. [`json::lenient`] cannot do that for an enum by itself.
    pub(super) fn from_stored<'de, D: Deserializer<'de>>(stored: D) -> Result<Self, D::Error> {
        let stored = serde_json::Value::deserialize(stored)?;
        let runtime = match stored["kind"].as_str() {
            Some("echo") => Ok(Self::Echo {}),
            Some("llm") => json::lenient(stored).map(Self::Llm),
            Some("remote") => json::lenient(stored).map(Self::Remote),
            Some("acp") => json::lenient(stored).map(Self::Acp),
            _ => Self::deserialize(stored),
        };
        runtime.map_err(serde::de::Error::custom)
    }

    /// Reads a runtime so that an error names the field at fault, which serde cannot do inside an enum. `None` if it
    /// has no kind with fields.
    pub(crate) fn read_by_kind(given: &serde_json::Value) -> Result<Option<Self>> {
        let mut fields = given.as_object().cloned().unwrap_or_default();
        let kind = fields.shift_remove("kind").unwrap_or_default();
        let fields = serde_json::Value::from(fields);
        Ok(match kind.as_str() {
            Some("llm") => Some(Self::Llm(json::typed(fields, "body")?)),
            Some("remote") => Some(Self::Remote(json::typed(fields, "body")?)),
            Some("acp") => Some(Self::Acp(json::typed(fields, "body")?)),
            _ => None,
        })
    }

    pub(crate) fn checked(mut self) -> Result<Self> {
        if let Self::Llm(llm) = &mut self {
            llm.check_fields()?;
        }
        Ok(self)
    }

    pub fn provider(&self) -> Option<ProviderId> {
        if let Self::Llm(llm) = self { Some(llm.provider) } else { None }
    }

    pub(crate) fn uses_provider(&self, id: ProviderId) -> bool {
        let Self::Llm(llm) = self else { return false };
        llm.provider == id || llm.fallbacks.iter().any(|fallback| fallback.provider == id)
    }

    pub fn model(&self) -> Option<&str> {
        if let Self::Llm(llm) = self { Some(&llm.model) } else { None }
    }

    /// Whether it is to be expected that text which has been streamed is then replaced.
    pub(crate) fn may_replace_answer(&self) -> bool {
        match self {
            // Such an answer is streamed as the model wrote it, then replaced by the JSON that was found in it.
            Self::Llm(llm) => llm.output_schema.is_some(),
            // Nothing tells beforehand whether it will rewrite its answer, and some frameworks do after a tool call.
            Self::Remote(_) => true,
            Self::Echo {} | Self::Acp(_) => false,
        }
    }

    pub(crate) fn output_schema(&self) -> Option<&serde_json::Value> {
        if let Self::Llm(llm) = self { llm.output_schema.as_ref() } else { None }
    }

    pub(crate) fn connectors(&self) -> &[ConnectorId] {
        if let Self::Llm(llm) = self { &llm.connectors } else { &[] }
    }

    pub(crate) fn sub_agents(&self) -> &[String] {
        if let Self::Llm(llm) = self { &llm.sub_agents } else { &[] }
    }

    /// A copy with a remote agent's sealed URLs put back. It must not be stored or shown.
    pub(crate) fn unsealed(&self, master_key: &MasterKey, agent_id: AgentId, sealed_secrets: Option<&[u8]>) -> Self {
        let mut runtime = self.clone();
        if let Self::Remote(spec) = &mut runtime {
            spec.restore_urls(&RemoteSecrets::open(master_key, agent_id, sealed_secrets).unwrap_or_default());
        }
        runtime
    }
}

impl LlmSpec {
    pub(crate) fn has_builtin(&self, tool: BuiltinTool) -> bool {
        self.builtin_tools.as_ref().is_none_or(|listed| listed.contains(&tool))
    }

    pub(crate) fn check_counts(&self) -> Result<()> {
        validate::count("runtime.connectors", self.connectors.len(), MAX_LISTED)?;
        validate::count("runtime.sub_agents", self.sub_agents.len(), MAX_LISTED)
    }

    pub(crate) fn unknown_connector() -> Error {
        Error::invalid("runtime.connectors", "must list this organization's connectors, each once")
    }

    fn check_fields(&mut self) -> Result<()> {
        self.model = validate::name("runtime.model", &self.model)?;
        validate::length(
            "runtime.instructions",
            self.instructions.as_deref().unwrap_or_default(),
            MAX_INSTRUCTION_CHARS,
        )?;
        validate::range("runtime.max_output_tokens", self.max_output_tokens.unwrap_or(1), 1, MAX_OUTPUT_TOKENS)?;
        validate::range("runtime.tool_budget", self.tool_budget.unwrap_or(0), 0, MAX_TOOL_BUDGET)?;
        self.check_counts()?;
        check_temperature("runtime.temperature", self.temperature)?;
        validate::count("runtime.builtin_tools", self.builtin_tools.as_ref().map_or(0, Vec::len), MAX_LISTED)?;
        validate::count("runtime.fallbacks", self.fallbacks.len(), MAX_FALLBACKS)?;
        for (index, fallback) in self.fallbacks.iter_mut().enumerate() {
            fallback.model = validate::name(&format!("runtime.fallbacks[{index}].model"), &fallback.model)?;
        }
        Ok(())
    }
}
