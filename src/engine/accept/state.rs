//! What the database says about a batch of applications, read in one statement.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::AdmissionRequest;
use crate::base::error::Result;
use crate::features::access::{Access, Credential};
use crate::features::auth::permission::{Converse, Permission};
use crate::features::billing::funds::Payer;
use crate::features::billing::prices::Prices;
use crate::model::enums::Role;
use crate::model::ids::{AgentId, CallerId, ChannelId, ConversationId, GrantId, OrgId, QuotaId, TaskId};
use crate::model::state::State;
use crate::store::transaction::Transaction;
use crate::store::{json_param, json_row, json_rows, sql};

#[derive(Deserialize)]
pub struct AdmissionState {
    pub standings: Vec<CallerState>,
    /// By digest. One that has expired is `None`.
    pub claims: Vec<(Uuid, Option<Claimed>)>,
    #[serde(default)]
    pub contexts: Vec<Context>,
    /// Oldest first. They are read by a second statement, which few batches need.
    #[serde(skip)]
    pub known_tasks: Vec<KnownTask>,
    /// The id of the list in force, and the list itself unless that id was known.
    #[serde(deserialize_with = "crate::base::json::lenient")]
    pub price_list: (i32, Option<Prices>),
}

/// One caller on one agent.
#[derive(Deserialize)]
pub struct CallerState {
    org_id: OrgId,
    pub agent_id: AgentId,
    root_agent_id: AgentId,
    pub caller_id: CallerId,
    pub parent_id: Option<TaskId>,
    /// Over everyone who shares the caller's quota.
    pub running: u32,
    pub paused: u32,
    budgeted: Option<bool>,
    resendable: u32,
    parent_state: Option<State>,
    agent_version: i32,
    grant_id: Option<GrantId>,
    grant_version: Option<i32>,
    role: Option<Role>,
    channel_version: Option<i64>,
}

impl CallerState {
    pub fn upholds(&self, access: &Access) -> bool {
        self.agent_version == access.agent.version
            && match access.credential {
                Credential::Key { grant_id, grant_version, .. } => {
                    self.grant_id == Some(grant_id) && self.grant_version == Some(grant_version)
                }
                Credential::Jwt { channel_version, .. } => self.channel_version == Some(channel_version),
                Credential::Delegated(_) => self.parent_state == Some(State::Working),
                Credential::Member { .. } => self.role.is_some_and(|role| Converse::ROLES.contains(&role)),
            }
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct Claimed {
    pub content: Uuid,
    pub task_id: TaskId,
}

#[derive(Deserialize)]
pub struct Context {
    pub agent_id: AgentId,
    pub caller_id: CallerId,
    pub context_id: String,
    pub conversation_id: ConversationId,
    pub busy: bool,
}

/// A task that a message may continue.
#[derive(Deserialize)]
pub struct KnownTask {
    pub id: TaskId,
    pub parent_id: Option<TaskId>,
    /// Of each of its messages' parts, oldest first. Set if its latest pause was for an owner.
    pub resend_digests: Option<Vec<Uuid>>,
    /// Only worked out for such a task.
    opened_without_context: bool,
    pub undecided: bool,
    pub agent_id: AgentId,
    pub caller_id: CallerId,
    pub context_id: String,
    pub conversation_id: ConversationId,
    pub state: State,
    pub last_seq: i32,
    pub epoch: i32,
    pub aged_out: bool,
    pub context_busy: bool,
    pub push_config_ids: Vec<String>,
}

impl KnownTask {
    pub fn belongs_to(&self, access: &Access) -> bool {
        access.owns(self.agent_id, self.caller_id, self.parent_id) && !self.aged_out
    }

    /// One key can serve many people, so a stray "yes" must not pass for someone else's message.
    pub fn is_repeated_by(&self, application: &AdmissionRequest) -> bool {
        let (request, parts) = (&application.request, &application.claim.parts);
        let digests = self.resend_digests.as_deref().unwrap_or_default();
        let is_opening = digests.first() == Some(parts);
        match &request.message.context_id {
            None => is_opening && self.opened_without_context,
            // A dialect with threads cannot name the task, so there its later messages count too.
            Some(given) => {
                *given == self.context_id && (is_opening || request.task_is_inferred && digests.contains(parts))
            }
        }
    }

    pub fn awaits_resend(&self) -> bool {
        self.state.is_paused() && self.resend_digests.is_some() && !self.undecided
    }
}

#[derive(Serialize, PartialEq, Eq, Hash)]
struct Subject<'a> {
    org_id: OrgId,
    agent_id: AgentId,
    caller_id: CallerId,
    quota_id: QuotaId,
    root_agent_id: AgentId,
    parent_id: Option<TaskId>,
    channel_id: Option<ChannelId>,
    context_id: Option<&'a str>,
}

impl<'a> Subject<'a> {
    fn of(access: &Access, context_id: Option<&'a str>) -> Self {
        let (org_id, agent_id, caller_id) = (access.org_id(), access.agent.id, access.caller_id);
        Self {
            org_id,
            agent_id,
            caller_id,
            quota_id: access.quota.id,
            root_agent_id: access.root_agent_id(),
            parent_id: access.parent_task_id(),
            channel_id: access.channel_id(),
            context_id,
        }
    }
}

impl AdmissionState {
    pub async fn read(txn: &Transaction, batch: &[&AdmissionRequest], known_price_list: i32) -> Result<Self> {
        let callers: HashSet<Subject> = batch.iter().map(|one| Subject::of(&one.access, None)).collect();
        let digests: Vec<Uuid> =
            batch.iter().flat_map(|one| [Some(one.claim.by_message), one.claim.by_header]).flatten().collect();
        let contexts: HashSet<Subject> = batch
            .iter()
            .map(|one| Subject::of(&one.access, one.request.message.context_id.as_deref()))
            .filter(|subject| subject.context_id.is_some())
            .collect();
        let values = [json_param(&callers), digests.into(), json_param(&contexts), known_price_list.into()];
        let mut facts: Self = json_row(txn, sql(&query(batch, !contexts.is_empty()), values)).await?;

        let named: Vec<TaskId> = batch.iter().filter_map(|one| one.resumes).collect();
        if !named.is_empty() || facts.standings.iter().any(|standing| standing.resendable > 0) {
            let parts: Vec<Uuid> = batch.iter().map(|one| one.claim.parts).collect();
            let values = [named.into(), json_param(&callers), parts.into()];
            facts.known_tasks = json_rows(txn, sql(include_str!("known_tasks.sql"), values)).await?;
        }
        Ok(facts)
    }

    pub fn budgeted_payers(&self) -> Vec<Payer> {
        let budgeted = self.standings.iter().filter(|standing| standing.budgeted == Some(true));
        budgeted.map(|s| Payer { org_id: s.org_id, agent_id: s.root_agent_id, caller_id: s.caller_id }).collect()
    }
}

/// The columns of a [`CallerState`] that this kind of pass is judged by, for the subject `s` and its grant `g`.
fn evidence_for(pass: &Credential) -> &'static str {
    match pass {
        Credential::Key { .. } => {
            ", (SELECT g.id FROM live_key WHERE id = g.key_id) AS grant_id, g.version AS grant_version"
        }
        Credential::Jwt { .. } => ", (SELECT version FROM channel WHERE id = s.channel_id) AS channel_version",
        Credential::Member { .. } => {
            ", (SELECT role FROM membership WHERE org_id = s.org_id AND user_id = s.caller_id) AS role"
        }
        Credential::Delegated(_) => ", (SELECT state FROM task WHERE id = s.parent_id) AS parent_state",
    }
}

/// Asks only what this batch needs to know. The organizations are locked, so none of it can change.
fn query(batch: &[&AdmissionRequest], names_contexts: bool) -> String {
    const CONTEXTS: &str = "
        'contexts', ARRAY(SELECT context FROM (
            SELECT n.agent_id, n.caller_id, n.context_id, c.id AS conversation_id, EXISTS (
                SELECT FROM task
                WHERE open AND root_agent_id = n.agent_id AND quota_id = n.quota_id AND conversation_id = c.id
                  AND state IN ('submitted', 'working')
                OFFSET 0
            ) AS busy
            FROM json_to_recordset($3::json) n (agent_id uuid, caller_id uuid, quota_id uuid, context_id text),
            LATERAL (
                SELECT id FROM conversation
                WHERE agent_id = n.agent_id AND caller_id = n.caller_id AND context_id = n.context_id LIMIT 1
            ) c
        ) context),";
    let evidence: BTreeSet<&str> = batch.iter().map(|one| evidence_for(&one.access.credential)).collect();
    let (evidence, contexts) = (String::from_iter(evidence), if names_contexts { CONTEXTS } else { "" });
    format!(
        "SELECT json_build_object({contexts}
            'standings', ARRAY(SELECT standing FROM (
                SELECT s.*, tasks.*, g.budgeted, (SELECT version FROM agent WHERE id = s.agent_id) AS agent_version{evidence}
                FROM json_to_recordset($1::json) s (
                    org_id uuid, agent_id uuid, root_agent_id uuid, caller_id uuid, quota_id uuid, channel_id uuid,
                    parent_id uuid
                )
                LEFT JOIN LATERAL (
                    SELECT id, key_id, version, monthly_budget_micros IS NOT NULL AS budgeted FROM key_grant
                    WHERE key_id = s.caller_id AND agent_id = s.root_agent_id OFFSET 0
                ) g ON true,
                LATERAL (
                    SELECT count(*) FILTER (WHERE state IN ('submitted', 'working')) AS running,
                        count(*) FILTER (WHERE state NOT IN ('submitted', 'working') AND caller_id = s.caller_id) AS paused,
                        count(resend_digests) AS resendable
                    FROM task
                    WHERE open AND root_agent_id = s.agent_id AND quota_id = s.quota_id
                      AND coalesce(parent_id, s.parent_id) IS NULL
                ) tasks
            ) standing),
            'claims', ARRAY(
                SELECT json_build_array(digest, CASE
                    WHEN coalesce(expires_at > now(), (SELECT open OR due_at > now() FROM task WHERE id = c.task_id))
                    THEN row_to_json(c)
                END)
                FROM request_claim c WHERE digest = ANY($2)
            ),
            'price_list', (
                SELECT json_build_array(id, CASE WHEN id <> $4 THEN prices END) FROM price_list ORDER BY id DESC LIMIT 1
            )
        )::text"
    )
}
