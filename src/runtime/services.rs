//! What all of a replica's runs share: the database, the outbound client, caches and processes.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::credentials::Sources;
use super::mcp::Tool;
use super::remote::backend::Backend;
use super::remote::breaker::{Breakers, Health};
use super::{acp, llm, remote};
use crate::base::cache::future::Cache;
use crate::base::limits::slots::Slots;
use crate::base::outbound::Outbound;
use crate::base::secrets::MasterKey;
use crate::features::caller_tokens::CallerTokens;
use crate::features::catalog::LiveCatalog;
use crate::features::knowledge::search;
use crate::features::signing::Keyring;
use crate::features::upstream_oauth::Upstream;
use crate::features::upstream_oauth::tokens::TokenSource;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::ids::{AgentId, ConnectorId, ConversationId, ProviderId, TaskId};
use crate::model::provider_cost::PricedModel;
use crate::store::Db;
use crate::store::entity::{agent, connector, provider};

const TOOL_LIST_CACHE_BYTES: u64 = 96 << 20;

#[derive(Clone)]
pub(crate) struct Services {
    pub(crate) db: Db,
    pub(crate) outbound: Outbound,
    pub(crate) master_key: MasterKey,
    pub(crate) credentials: Sources,
    pub(crate) catalog: LiveCatalog,
    pub(crate) searches: Slots,
    /// Portico's own, without a trailing slash.
    pub(crate) base_url: Arc<str>,
    /// By connector and version. It saves a handshake before each turn's first token.
    pub(super) tool_lists: Cache<(ConnectorId, i32), Arc<Vec<Tool>>>,
    /// By agent, version and provider. The version rises when one of the agent's providers changes.
    pub(super) providers: Cache<(AgentId, i32, ProviderId), Arc<provider::Model>>,
    pub(super) priced_models: Cache<llm::prices::Key, Arc<PricedModel>>,
    pub(super) quirks: Cache<llm::quirks::Key, llm::quirks::Quirks>,
    /// By agent, version and the backend's settings.
    pub(super) remote_interfaces: Cache<(AgentId, i32, Uuid), remote::card::Interface>,
    /// By agent and version.
    pub(super) probe_results: Cache<(AgentId, i32), remote::probe::ProbeResult>,
    pub(super) breakers: Breakers,
    pub(super) acp: Arc<acp::pool::Pool>,
}

impl Services {
    pub(crate) fn new(
        db: Db,
        outbound: Outbound,
        master_key: MasterKey,
        base_url: &str,
        acp: Arc<acp::pool::Pool>,
    ) -> Self {
        Self {
            credentials: Sources {
                callers: CallerTokens::new(Keyring::new(db.clone(), master_key.clone()), base_url),
                oauth: TokenSource::new(db.clone(), outbound.clone(), master_key.clone()),
            },
            db,
            outbound,
            master_key,
            catalog: LiveCatalog::default(),
            searches: search::slots(),
            base_url: base_url.into(),
            tool_lists: Cache::builder()
                .weigher(|tools: &Arc<Vec<Tool>>| u32::try_from(Tool::total_bytes(tools)).unwrap_or(u32::MAX))
                .max_capacity(TOOL_LIST_CACHE_BYTES)
                .time_to_live(Duration::from_secs(30))
                .build(),
            providers: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(10)).build(),
            priced_models: Cache::builder().max_capacity(10_000).time_to_live(llm::prices::PERIOD).build(),
            quirks: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(10)).build(),
            remote_interfaces: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(300)).build(),
            probe_results: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(2)).build(),
            breakers: Breakers::default(),
            acp,
        }
    }

    pub(super) async fn forget_tools(&self, connector: &connector::Model) {
        self.tool_lists.invalidate(&(connector.id, connector.version)).await;
    }

    pub(crate) fn local_processes(&self) -> LocalProcesses {
        self.acp.local_processes()
    }

    /// Ends the processes that were waiting for these paused tasks.
    pub(crate) fn end_parked_processes(&self, task_ids: &[TaskId]) {
        self.acp.end_parked(task_ids);
    }

    /// `None` for any agent but a remote one that takes OAuth.
    pub(crate) fn upstream_of(&self, agent: &agent::Model) -> Option<Upstream> {
        let RuntimeSpec::Remote(spec) = &agent.runtime else { return None };
        spec.oauth()?;
        Backend::of(spec, &agent.into(), self).ok()?.upstream()
    }

    /// The state of a remote agent's circuit breaker. `None` for any other agent.
    pub(crate) fn health_of(&self, agent: &agent::Model) -> Option<Health> {
        let RuntimeSpec::Remote(spec) = &agent.runtime else { return None };
        Some(Backend::of(spec, &agent.into(), self).ok()?.breaker.lock().health(std::time::Instant::now()))
    }
}

/// The tasks and conversations that have a coding agent's process on this replica, so that their turns belong here.
pub(crate) struct LocalProcesses {
    pub(crate) paused_tasks: Vec<TaskId>,
    pub(crate) conversations: Vec<ConversationId>,
}
