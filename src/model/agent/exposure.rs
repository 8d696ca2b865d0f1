//! An agent's A2A settings.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::base::duration::TimeLimit;
use crate::base::error::Result;
use crate::base::schema::field_type;
use crate::base::validate::{MAX_AMOUNT_MICROS, Micros, Name};
use crate::base::{json, validate};
use crate::model::enums::Source;
use crate::model::ids::KnowledgeBaseId;

const MAX_ALLOWED_MODELS: usize = 12;

field_type!(AllowedModels = [Name; MAX_ALLOWED_MODELS]);

/// A limit of 0 is none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Exposure {
    /// While it is false, the card and every door answer 404.
    pub enabled: bool,
    /// Whether it is also a tool at the MCP door.
    pub(crate) mcp: bool,
    /// Whether it is also a model at the OpenAI door.
    pub(crate) openai: bool,
    /// Whether `Portico-Caller` names the caller to its backend and its connectors, and does not only give ids.
    pub(crate) share_caller_identity: bool,
    /// The model for A2A calls. Null is the agent's own.
    #[schema(value_type = Option<Name>)]
    pub model: Option<String>,
    /// More models that a caller may name in message metadata, under `portico/model`.
    #[schema(value_type = AllowedModels)]
    pub(crate) allowed_models: Vec<String>,
    /// What A2A calls answer from. Its documents become answerable to anyone who can call the agent.
    #[schema(value_type = Option<Uuid>)]
    pub(crate) knowledge_base: Option<KnowledgeBaseId>,
    /// Requests a minute, for each key.
    pub(crate) rate_limit: u32,
    /// Tasks in flight, for each key. Paused ones do not count.
    pub max_tasks: u32,
    /// How long a finished task stays fetchable.
    pub task_ttl: TimeLimit,
    pub(crate) run_timeout: TimeLimit,
    pub pause_timeout: TimeLimit,
    /// Model steps in one turn.
    pub(crate) max_steps: u32,
    /// The most that one task may cost with all of its turns and sub-agents, counting Portico's charge and what its
    /// models cost. Null is no cap, and 0 allows nothing.
    #[schema(value_type = Option<Micros>)]
    pub max_task_cost_micros: Option<i64>,
    /// Whether callers with a JWT from a trusted issuer may call.
    pub(crate) allow_jwt: bool,
    /// Whether callers see tool calls and their results.
    pub(crate) show_tool_calls: bool,
}

impl Default for Exposure {
    fn default() -> Self {
        Self {
            enabled: false,
            mcp: false,
            openai: false,
            share_caller_identity: false,
            model: None,
            allowed_models: Vec::new(),
            knowledge_base: None,
            rate_limit: 60,
            max_tasks: 4,
            task_ttl: TimeLimit::seconds(30 * 60),
            run_timeout: TimeLimit::seconds(30 * 60),
            pause_timeout: TimeLimit::seconds(7 * 24 * 3600),
            max_steps: 25,
            max_task_cost_micros: None,
            allow_jwt: false,
            show_tool_calls: true,
        }
    }
}

impl Exposure {
    /// The setting that opens a door, beside `enabled`.
    pub(crate) fn switch_of(source: Source) -> &'static str {
        match source {
            Source::A2a | Source::Chat => "enabled",
            Source::Mcp => "mcp",
            Source::OpenAi => "openai",
        }
    }

    pub(crate) fn opens(&self, source: Source) -> bool {
        match source {
            Source::Chat => true,
            Source::A2a => self.enabled,
            Source::Mcp => self.enabled && self.mcp,
            Source::OpenAi => self.enabled && self.openai,
        }
    }

    /// A JSON merge patch: a field that is left out stays, and null brings back its default.
    pub(crate) fn patched(&self, patch: &Map<String, Value>) -> Result<Self> {
        let mut merged = json!(self);
        let defaults = json!(Self::default());
        for (field, value) in patch {
            merged[field] = if value.is_null() { defaults[field].clone() } else { value.clone() };
        }
        let mut exposure: Self = json::typed(merged, "body")?;
        validate::count("allowed_models", exposure.allowed_models.len(), MAX_ALLOWED_MODELS)?;
        for model in &mut exposure.allowed_models {
            *model = validate::name("allowed_models", model)?;
        }
        exposure.model = exposure.model.map(|model| validate::name("model", &model)).transpose()?;
        validate::range("max_task_cost_micros", exposure.max_task_cost_micros.unwrap_or(0), 0, MAX_AMOUNT_MICROS)?;
        Ok(exposure)
    }
}
