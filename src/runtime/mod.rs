//! What answers a turn. A runtime only emits; the engine stores, bills and tells.

pub mod acp;
mod echo;
pub mod handover;
pub mod inventory;
pub mod llm;
pub mod mcp;
pub mod output;
pub mod pause;
pub mod remote;
pub mod vetting;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use moka::future::Cache;
use uuid::Uuid;

use self::handover::Handover;
use self::mcp::Tool;
use self::output::Output;
use self::pause::Pause;
use self::remote::backend::Backend;
use self::remote::breaker::{Breakers, Health, ProbePermit};
use crate::base::error::Result;
use crate::base::json::RawObject;
use crate::base::limits::slots::Slots;
use crate::base::outbound::Outbound;
use crate::base::secrets::MasterKey;
use crate::features::catalog::LiveCatalog;
use crate::features::knowledge::search;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::door::DoorPolicy;
use crate::model::failure::Failure;
use crate::model::ids::{AgentId, ConnectorId, ConversationId, KnowledgeBaseId, ProviderId, TaskId};
use crate::model::state::State;
use crate::model::tariff::Usage;
use crate::protocol::{Artifact, Message, Task, hitl};
use crate::store::Db;
use crate::store::entity::{agent, connector, provider};

const TOOL_LIST_CACHE_BYTES: u64 = 96 << 20;
#[async_trait]
pub trait Runtime: Send + Sync {
    /// Media types, which may end in `/*`.
    fn input_modes(&self) -> &'static [&'static str];

    fn output_modes(&self) -> &'static [&'static str];

    /// The most that the turn's first step can use, as far as the message shows. It is held at admission, where an
    /// error refuses the call.
    fn first_step(&self, _message: &Message) -> Result<Usage> {
        Ok(Usage::default())
    }

    /// Asked at admission, where an error refuses the call for free.
    fn check_available(&self, _agent: &agent::Model, _services: &Services) -> Result<Option<ProbePermit>> {
        Ok(None)
    }

    /// A run was stopped at the agent's time limit.
    fn note_timeout(&self, _agent: &agent::Model, _services: &Services) {}

    /// Whether the work outlives [`Self::run`]'s future, so that [`Self::abandon`] must be called.
    fn works_elsewhere(&self) -> bool {
        false
    }

    /// Stops the work of a task that was cancelled or has failed. It is called again later until it gives true.
    async fn abandon(&self, _task: &Abandoned, _services: &Services) -> bool {
        true
    }

    /// Dropping the future stops the work. After a crash it is called again, with the last checkpoint.
    async fn run(&self, turn: &Turn, host: &Host<'_>) -> Result<Ending, Failure>;
}

pub fn of(spec: &RuntimeSpec) -> &dyn Runtime {
    match spec {
        RuntimeSpec::Echo {} => &echo::Echo,
        RuntimeSpec::Llm(llm) => llm,
        RuntimeSpec::Remote(remote) => remote,
        RuntimeSpec::Acp(acp) => acp,
    }
}

/// What a run can use.
pub struct Host<'a> {
    pub services: &'a Services,
    pub output: &'a Output,
    pub handover: &'a Handover<'a>,
    pub delegator: &'a dyn Delegator,
}

#[async_trait]
pub trait Delegator: Send + Sync {
    /// How many tasks may run at once below this one, at any depth. It is at least 1.
    fn max_children(&self) -> u32;

    /// Sends a message to one of the organization's agents, and gives its task once that has finished or paused.
    /// `max_children` is the part of this task's own that the child gets.
    async fn delegate(&self, slug: &str, message: Message, max_children: u32) -> Result<Task>;
}

#[derive(Clone)]
pub struct Services {
    pub db: Db,
    pub outbound: Outbound,
    pub master_key: MasterKey,
    pub catalog: LiveCatalog,
    pub searches: Slots,
    /// Portico's own, without a trailing slash.
    pub base_url: Arc<str>,
    /// By connector and version. It saves a handshake before each turn's first token.
    tool_lists: Cache<(ConnectorId, i32), Arc<Vec<Tool>>>,
    /// By agent, version and provider. The version rises when one of the agent's providers changes.
    providers: Cache<(AgentId, i32, ProviderId), Arc<provider::Model>>,
    quirks: Cache<llm::quirks::Key, llm::quirks::Quirks>,
    /// By agent, version and the backend's settings.
    remote_cards: Cache<(AgentId, i32, Uuid), remote::card::Card>,
    /// By agent and version.
    remote_findings: Cache<(AgentId, i32), remote::probe::ProbeResult>,
    breakers: Breakers,
    acp: Arc<acp::pool::Pool>,
}

impl Services {
    pub fn new(db: Db, outbound: Outbound, master_key: MasterKey, base_url: &str, acp: Arc<acp::pool::Pool>) -> Self {
        Self {
            db,
            outbound,
            master_key,
            catalog: LiveCatalog::default(),
            searches: search::slots(),
            base_url: base_url.into(),
            tool_lists: Cache::builder()
                .weigher(|_, tools: &Arc<Vec<Tool>>| u32::try_from(Tool::total_bytes(tools)).unwrap_or(u32::MAX))
                .max_capacity(TOOL_LIST_CACHE_BYTES)
                .time_to_live(Duration::from_secs(30))
                .build(),
            providers: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(10)).build(),
            quirks: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(10)).build(),
            remote_cards: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(300)).build(),
            remote_findings: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(2)).build(),
            breakers: Breakers::default(),
            acp,
        }
    }

    pub async fn forget_tools(&self, connector: &connector::Model) {
        self.tool_lists.invalidate(&(connector.id, connector.version)).await;
    }

    pub fn residents(&self) -> Residents {
        self.acp.residents()
    }

    /// Ends the processes that were waiting for these paused tasks.
    pub fn end_parked_processes(&self, task_ids: &[TaskId]) {
        self.acp.end_parked(task_ids);
    }

    /// Only a remote agent has any.
    pub fn health_of(&self, agent: &agent::Model) -> Option<Health> {
        let RuntimeSpec::Remote(spec) = &agent.runtime else { return None };
        Some(Backend::of(spec, &agent.into(), self).ok()?.breaker.lock().health(std::time::Instant::now()))
    }
}

/// What has a process waiting for it on this replica.
pub struct Residents {
    pub paused_tasks: Vec<TaskId>,
    pub conversations: Vec<ConversationId>,
}

/// A task that was cut short, as it was left.
pub struct Abandoned {
    pub agent: agent::Model,
    pub task_id: TaskId,
    pub conversation_id: ConversationId,
    pub turn: i32,
    pub checkpoint: Option<String>,
}

pub struct Turn {
    pub task_id: TaskId,
    /// The task that the caller sees. It differs under delegation.
    pub root_task_id: TaskId,
    /// From 1. It rises when a pause is answered, and not when a run is recovered.
    pub number: i32,
    /// Whether another run of this turn came before this one.
    pub recovered: bool,
    pub agent: Arc<agent::Model>,
    pub conversation_id: ConversationId,
    /// Saves looking for earlier turns.
    pub opens_conversation: bool,
    pub policy: DoorPolicy,
    pub model: Option<String>,
    pub knowledge_base: Option<KnowledgeBaseId>,
    /// Whether the caller asked for the human-in-the-loop extension.
    pub takes_hitl: bool,
    pub message: Message,
    pub request_metadata: RawObject,
    /// What the task's earlier runs made.
    pub artifacts: Vec<Artifact>,
    pub checkpoint: Option<String>,
}

impl Turn {
    /// The message's metadata, without what was meant for Portico.
    pub fn metadata_to_pass_on(&self) -> RawObject {
        not_ours(self.message.metadata.clone().unwrap_or_default())
    }

    /// The same for the metadata of the request that brought the message.
    pub fn request_metadata_to_pass_on(&self) -> RawObject {
        not_ours(self.request_metadata.clone())
    }

    pub fn shows_tool_calls(&self) -> bool {
        self.policy.always_shows_tool_calls || self.agent.exposure.show_tool_calls
    }
}

fn not_ours(mut metadata: RawObject) -> RawObject {
    metadata.retain(|key| !(key == hitl::URI || key.starts_with("portico/") || key.starts_with("rival/")));
    metadata
}

pub enum Ending {
    Completed,
    /// Completed, by an agent that answers with a message and no task. A blocking caller gets a message too.
    Replied,
    InputRequired(Box<Pause>),
    /// Failed, cancelled or rejected, by the agent's own doing.
    Stopped {
        state: State,
        why: Failure,
    },
}
