//! What admission decides by: what was stored when the batch began, and what its earlier requests have added.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use uuid::Uuid;

use super::AdmissionRequest;
use super::decision::{AdmittedTurn, Decision};
use crate::features::access::{Access, Credential};
use crate::features::auth::permission::{Converse, Permission};
use crate::features::billing::funds::{Funds, Payer};
use crate::features::billing::prices::Prices;
use crate::model::caps::Costs;
use crate::model::enums::Role;
use crate::model::ids::{AgentId, CallerId, ConversationId, GrantId, OrgId, QuotaId, TaskId};
use crate::model::labels::Labels;
use crate::model::state::State;

/// What the database says about a batch's requests.
#[derive(Default)]
pub struct StoredState {
    pub callers: Vec<CallerState>,
    /// By digest.
    pub claims: Vec<(Uuid, StoredClaim)>,
    pub contexts: Vec<KnownContext>,
    /// Oldest first.
    pub tasks: Vec<KnownTask>,
    /// Of the organizations that have a price list of their own.
    pub own_prices: HashMap<OrgId, Arc<Prices>>,
}

impl StoredState {
    /// The keys that have a budget on the agent that they call.
    pub(super) fn budgeted_payers(&self) -> impl Iterator<Item = Payer> {
        let budgeted = self.callers.iter().filter(|caller| caller.has_budget == Some(true));
        budgeted.map(|caller| Payer::new(caller.org_id, caller.root_agent_id, caller.quota_id, None))
    }
}

/// One caller on one agent.
#[derive(Default, Deserialize)]
pub struct CallerState {
    pub org_id: OrgId,
    pub agent_id: AgentId,
    pub root_agent_id: AgentId,
    pub caller_id: CallerId,
    pub quota_id: QuotaId,
    pub parent_id: Option<TaskId>,
    /// The tasks in flight of everyone who shares the caller's quota.
    pub running: u32,
    pub paused: u32,
    /// The quota's open tasks that a resend could mean.
    pub resendable: u32,
    /// `None` for a caller that is no key.
    pub has_budget: Option<bool>,
    /// Set if its organization has a price list of its own.
    pub price_list_id: Option<i64>,
    pub agent_version: i32,
    // Each of the rest is read only for the kind of credential that it confirms.
    pub grant_id: Option<GrantId>,
    pub grant_version: Option<i32>,
    pub key_labels: Option<Labels>,
    pub channel_version: Option<i64>,
    pub parent_state: Option<State>,
    pub role: Option<Role>,
}

impl CallerState {
    /// Whether the access, which may have come from a cache, is still what the database says.
    pub(super) fn confirms(&self, access: &Access) -> bool {
        let credential_holds = match access.credential {
            Credential::Key { grant_id, grant_version, .. } => {
                self.grant_id == Some(grant_id) && self.grant_version == Some(grant_version)
            }
            Credential::Jwt { channel_version, .. } => self.channel_version == Some(channel_version),
            Credential::Delegated(_) => self.parent_state == Some(State::Working),
            Credential::Member { .. } => self.role.is_some_and(|role| Converse::ROLES.contains(&role)),
        };
        credential_holds && self.agent_version == access.agent.version
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct StoredClaim {
    pub content: Uuid,
    pub task_id: TaskId,
}

/// A context that a message names, and that has a conversation already.
#[derive(Deserialize)]
pub struct KnownContext {
    pub agent_id: AgentId,
    pub caller_id: CallerId,
    pub context_id: String,
    pub conversation_id: ConversationId,
    /// One of its tasks is running or queued.
    pub busy: bool,
}

/// A task that a message may continue.
#[derive(Deserialize)]
pub struct KnownTask {
    pub id: TaskId,
    pub agent_id: AgentId,
    pub caller_id: CallerId,
    pub parent_id: Option<TaskId>,
    pub context_id: String,
    pub conversation_id: ConversationId,
    pub context_busy: bool,
    pub state: State,
    pub last_seq: i32,
    pub epoch: i32,
    /// It has finished, and its `task_ttl` has passed or it has been erased.
    pub aged_out: bool,
    pub push_config_ids: Vec<String>,
    /// Of its latest turn, if it is open.
    pub end_user: Option<String>,
    /// A digest of the parts of each of its messages, oldest first. Set if its latest pause was for an owner.
    pub resend_digests: Option<Vec<Uuid>>,
    /// Its first message named no context. This is worked out only if it has `resend_digests`.
    pub opened_without_context: bool,
    /// An owner has yet to decide one of its approvals.
    pub undecided: bool,
}

impl KnownTask {
    /// One key can serve many people, so a stray "yes" must not pass for someone else's message. The parts must be
    /// those of the task's first message, and the context must be the task's.
    pub(super) fn is_repeated_by(&self, request: &AdmissionRequest) -> bool {
        let digests = self.resend_digests.as_deref().unwrap_or_default();
        let repeats_first = digests.first() == Some(&request.claim.parts);
        // A dialect with threads cannot name the task, so there its later messages count too.
        let repeats_later = request.request.task_is_inferred && digests.contains(&request.claim.parts);
        match &request.request.message.context_id {
            None => repeats_first && self.opened_without_context,
            Some(given) => *given == self.context_id && (repeats_first || repeats_later),
        }
    }

    /// It paused for an owner, who has decided.
    pub(super) fn awaits_resend(&self) -> bool {
        self.state.is_paused() && self.resend_digests.is_some() && !self.undecided
    }
}

pub struct AdmissionState<'a> {
    /// The platform's.
    pub prices: Arc<Prices>,
    pub(super) own_prices: HashMap<OrgId, Arc<Prices>>,
    pub funds: &'a mut Funds,
    /// By agent, caller and parent task.
    callers: HashMap<(AgentId, CallerId, Option<TaskId>), CallerState>,
    /// How many turns this batch has admitted, leaving out children.
    admitted: HashMap<(AgentId, QuotaId), u32>,
    claims: HashMap<Uuid, StoredClaim>,
    /// By agent, caller and context.
    conversations: HashMap<(AgentId, CallerId, String), ConversationId>,
    busy_conversations: HashSet<ConversationId>,
    tasks: Vec<KnownTask>,
}

impl<'a> AdmissionState<'a> {
    pub fn new(stored: StoredState, prices: Arc<Prices>, funds: &'a mut Funds) -> Self {
        let StoredState { callers, claims, contexts, tasks, own_prices } = stored;
        let busy_by_context = contexts.iter().filter(|context| context.busy).map(|context| context.conversation_id);
        let busy_by_task = tasks.iter().filter(|task| task.context_busy).map(|task| task.conversation_id);
        let busy_conversations = busy_by_context.chain(busy_by_task).collect();
        let callers = callers.into_iter().map(|caller| ((caller.agent_id, caller.caller_id, caller.parent_id), caller));
        let conversations = contexts
            .into_iter()
            .map(|context| ((context.agent_id, context.caller_id, context.context_id), context.conversation_id));
        Self {
            prices,
            own_prices,
            funds,
            callers: callers.collect(),
            admitted: HashMap::new(),
            claims: claims.into_iter().collect(),
            conversations: conversations.collect(),
            busy_conversations,
            tasks,
        }
    }

    pub fn caller(&self, access: &Access) -> Option<&CallerState> {
        self.callers.get(&(access.agent.id, access.caller_id, access.parent_task_id()))
    }

    pub(super) fn admitted_in_batch(&self, access: &Access) -> u32 {
        self.admitted.get(&(access.agent.id, access.quota.id)).copied().unwrap_or(0)
    }

    pub fn claim(&self, digest: Uuid) -> Option<StoredClaim> {
        self.claims.get(&digest).copied()
    }

    pub(crate) fn conversation(&self, access: &Access, context_id: &str) -> Option<ConversationId> {
        self.conversations.get(&(access.agent.id, access.caller_id, context_id.to_owned())).copied()
    }

    /// A conversation runs one turn at a time.
    pub(super) fn is_busy(&self, conversation_id: ConversationId) -> bool {
        self.busy_conversations.contains(&conversation_id)
    }

    /// The known tasks that this caller can see, oldest first.
    pub(super) fn tasks_of(&self, access: &Access) -> impl Iterator<Item = &KnownTask> {
        self.tasks.iter().filter(|task| access.owns(task.agent_id, task.caller_id, task.parent_id) && !task.aged_out)
    }

    /// Lets the batch's later requests see a decision, as they would if it had been committed before them.
    pub fn apply(&mut self, request: &AdmissionRequest, decision: &Decision) {
        match decision {
            Decision::NewTask(turn) | Decision::Queued(turn) => self.add_turn(request, turn),
            Decision::Resume(turn) | Decision::QueuedResume(turn) => {
                self.add_turn(request, turn);
                if let Some(task) = self.tasks.iter_mut().find(|task| task.id == turn.placement.task_id) {
                    task.state = State::Working;
                }
            }
            Decision::Retry { task_id, header_claim: Some(digest) } => self.add_claim(*digest, request, *task_id),
            Decision::Retry { header_claim: None, .. } | Decision::Stale | Decision::Refused(_) => {}
        }
    }

    fn add_turn(&mut self, request: &AdmissionRequest, turn: &AdmittedTurn) {
        let access = &request.access;
        let placement = &turn.placement;
        self.funds.change_hold(request.payer(), &turn.config.caps(placement.task_id), Costs::default(), turn.held);
        if access.lineage().is_none() {
            *self.admitted.entry((access.agent.id, access.quota.id)).or_default() += 1;
        }
        if placement.opens_conversation {
            let context = (access.agent.id, access.caller_id, placement.context_id.clone());
            self.conversations.insert(context, placement.conversation_id);
        }
        self.busy_conversations.insert(placement.conversation_id);
        self.add_claim(request.claim.by_message, request, placement.task_id);
        if let Some(digest) = turn.header_claim {
            self.add_claim(digest, request, placement.task_id);
        }
    }

    fn add_claim(&mut self, digest: Uuid, request: &AdmissionRequest, task_id: TaskId) {
        self.claims.insert(digest, StoredClaim { content: request.claim.content, task_id });
    }
}
