//! One caller's right to one agent: what every door hands to the engine.

pub(crate) mod gate;
pub mod jwt;
pub(crate) mod key;
pub(crate) mod limits;
pub mod presented;
pub(crate) mod task_reader;

use std::sync::Arc;

use chrono::{DateTime, Utc};

use self::presented::Presented;
use crate::base::clock;
use crate::base::duration::TimeLimit;
use crate::base::secrets::{Secret, TokenHash};
use crate::model::caps::TaskCap;
use crate::model::door::{DoorPolicy, Entry};
use crate::model::enums::{Source, Streaming};
use crate::model::ids::{AgentId, CallerId, ChannelId, GrantId, OrgId, QuotaId, TaskId};
use crate::store::entity::agent;

/// It may come from a cache, so admission checks `credential` and the agent's version against the database.
#[derive(Debug, Clone)]
pub struct Access {
    pub agent: Arc<agent::Model>,
    pub caller_id: CallerId,
    pub source: Source,
    pub credential: Credential,
    pub quota: Quota,
    pub streaming: Streaming,
    /// How long the caller's finished tasks stay fetchable.
    pub task_ttl: TimeLimit,
}

/// What the caller presented, and the versions of the settings that let it in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Credential {
    Key {
        presented: Presented,
        grant_id: GrantId,
        grant_version: i32,
        /// Set for a secret that stops working before its key does, as an access token or a rotated one does.
        expires_at: Option<DateTime<Utc>>,
    },
    Member {
        login: TokenHash,
    },
    Jwt {
        token: Arc<Secret>,
        endpoint: JwtEndpoint,
        channel_id: ChannelId,
        channel_version: i64,
        expires_at: DateTime<Utc>,
    },
    /// A running task's delegation. It holds for as long as that task works.
    Delegated(Lineage),
}

/// Where a delegated task came from.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Lineage {
    pub parent_task_id: TaskId,
    pub root_task_id: TaskId,
    /// Its ancestors' agents, from the one that the caller called.
    pub agent_ids: Vec<AgentId>,
    /// Its ancestors' caps, which it draws on too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub task_caps: Vec<TaskCap>,
    /// The `X-Request-Id` of the call that began the chain, for logs and spans.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_request_id: Option<String>,
}

/// Where a JWT was presented, which decides whose trusted issuers apply: the platform's or an organization's.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JwtEndpoint {
    /// The platform's channel, at `/api/a2a`.
    Channel,
    /// An agent's own endpoint, by slug.
    Agent(String),
}

/// Limits, counted over the callers who share `id` on one agent. A limit of 0 is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    pub id: QuotaId,
    pub requests_per_minute: u32,
    pub max_tasks: u32,
    /// A JWT partner's, over all of the organization's agents. A key's is in its grant.
    pub partner_budget_micros: Option<i64>,
    /// A grant's monthly budget for what models cost.
    pub provider_budget_micros: Option<i64>,
}

impl Access {
    pub fn org_id(&self) -> OrgId {
        self.agent.org_id
    }

    pub fn lineage(&self) -> Option<&Lineage> {
        if let Credential::Delegated(lineage) = &self.credential { Some(lineage) } else { None }
    }

    pub fn parent_task_id(&self) -> Option<TaskId> {
        self.lineage().map(|lineage| lineage.parent_task_id)
    }

    /// The agent whose limits and budget the call draws on.
    pub fn root_agent_id(&self) -> AgentId {
        self.lineage().and_then(|lineage| lineage.agent_ids.first().copied()).unwrap_or(self.agent.id)
    }

    /// Whether a cap counts what its calls' models cost.
    pub(crate) fn is_capped(&self) -> bool {
        self.quota.provider_budget_micros.is_some()
            || self.agent.exposure.max_task_cost_micros.is_some()
            || self.lineage().is_some_and(|lineage| !lineage.task_caps.is_empty())
    }

    /// A task belongs to one caller on one agent, and a delegated one only to its parent.
    pub(crate) fn owns(&self, agent_id: AgentId, caller_id: CallerId, parent_task_id: Option<TaskId>) -> bool {
        (agent_id, caller_id, parent_task_id) == (self.agent.id, self.caller_id, self.parent_task_id())
    }

    pub fn entry(&self) -> Entry {
        match &self.credential {
            Credential::Key { .. } | Credential::Member { .. } => Entry::Direct,
            Credential::Jwt { endpoint: JwtEndpoint::Agent(_), .. } => Entry::Direct,
            Credential::Jwt { endpoint: JwtEndpoint::Channel, .. } => Entry::JwtChannel,
            Credential::Delegated(_) => Entry::Delegation,
        }
    }

    pub fn policy(&self) -> DoorPolicy {
        DoorPolicy::of(self.source, self.entry())
    }

    pub fn channel_id(&self) -> Option<ChannelId> {
        if let Credential::Jwt { channel_id, .. } = self.credential { Some(channel_id) } else { None }
    }

    pub fn expires_at(&self) -> Option<DateTime<Utc>> {
        if let Credential::Jwt { expires_at, .. } = self.credential { Some(expires_at) } else { None }
    }

    /// The database has no version that changes as a secret runs out, so a cached access must look at the clock.
    pub(crate) fn has_lapsed(&self) -> bool {
        matches!(self.credential, Credential::Key { expires_at: Some(expiry), .. } if expiry <= clock::now())
    }

    /// Whether the agent's settings, the grant or channel, and the limits are the same in both.
    pub(crate) fn is_unchanged_from(&self, other: &Self) -> bool {
        self.agent.version == other.agent.version && self.credential == other.credential && self.quota == other.quota
    }
}
