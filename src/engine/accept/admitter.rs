//! Decides a batch's applications one by one, each seeing what the ones before it did.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::rows::{ClaimRow, ConversationRow, Rows, TurnRow};
use super::state::{AdmissionState, CallerState, Claimed, KnownTask};
use super::{Accepted, AdmissionRequest, Plan};
use crate::base::duration::TimeLimit;
use crate::base::error::{Code, Error, Result};
use crate::base::json;
use crate::engine::event_rows::EventRow;
use crate::engine::runner::{Run, TurnRecord};
use crate::engine::turn_config::{Meter, TurnConfig};
use crate::engine::{push, task_not_found};
use crate::features::access::Access;
use crate::features::billing::funds::{Funds, Payer};
use crate::features::billing::prices::Prices;
use crate::features::conversations;
use crate::model::event::{self, Event, Logged};
use crate::model::ids::{AgentId, CallerId, ConversationId, QuotaId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::model::tariff::Usage;
use crate::runtime;

const MAX_PAUSED_PER_CALLER: u32 = 100;

pub struct Admitter<'a> {
    funds: &'a mut Funds,
    pub rows: Rows,
    prices: Arc<Prices>,
    /// By agent, caller and parent task.
    standings: HashMap<(AgentId, CallerId, Option<TaskId>), CallerState>,
    /// Turns accepted in this batch, by agent and quota.
    accepted: HashMap<(AgentId, QuotaId), u32>,
    claims: HashMap<Uuid, Claimed>,
    /// Conversation ids, by agent, caller and context.
    conversations: HashMap<(AgentId, CallerId, String), ConversationId>,
    busy_conversations: HashSet<ConversationId>,
    known_tasks: Vec<KnownTask>,
}

/// Where a turn goes.
struct Placement {
    task_id: TaskId,
    conversation_id: ConversationId,
    context_id: String,
    opens_conversation: bool,
    seq: i32,
    epoch: i32,
}

fn payer_of(access: &Access) -> Payer {
    Payer { org_id: access.org_id(), agent_id: access.root_agent_id(), caller_id: access.caller_id }
}

impl<'a> Admitter<'a> {
    pub fn new(facts: AdmissionState, funds: &'a mut Funds, prices: Arc<Prices>) -> Self {
        let standings = facts.standings.into_iter().map(|s| ((s.agent_id, s.caller_id, s.parent_id), s)).collect();
        let busy_by_context =
            facts.contexts.iter().filter(|context| context.busy).map(|context| context.conversation_id);
        let busy_by_task = facts.known_tasks.iter().filter(|task| task.context_busy).map(|task| task.conversation_id);
        let busy_conversations = busy_by_context.chain(busy_by_task).collect();
        let conversations =
            facts.contexts.into_iter().map(|c| ((c.agent_id, c.caller_id, c.context_id), c.conversation_id));
        Self {
            funds,
            rows: Rows { claims_overlap: !facts.claims.is_empty(), ..Rows::default() },
            prices,
            standings,
            accepted: HashMap::new(),
            claims: facts.claims.into_iter().filter_map(|(digest, claim)| Some((digest, claim?))).collect(),
            conversations: conversations.collect(),
            busy_conversations,
            known_tasks: facts.known_tasks,
        }
    }

    /// An application that is refused leaves no trace.
    pub fn decide(&mut self, application: &AdmissionRequest) -> Result<Accepted> {
        let access = &application.access;
        let standing = self.standings.get(&(access.agent.id, access.caller_id, access.parent_task_id()));
        let Some(standing) = standing.filter(|standing| standing.upholds(access)) else { return Ok(Accepted::Stale) };
        let resent = self.resent_task(application);
        let claimed = self.claimed_task(application, resent)?;
        let meant = claimed.or(application.resumes).or(resent);
        let known = self.known_tasks.iter().find(|task| Some(task.id) == meant && task.belongs_to(access));
        let place = match (known, meant) {
            // A task that has waited for its owner is carried on by any message that means it, once all is decided.
            (Some(task), _) if task.awaits_resend() => self.place_in_task(application, task)?,
            (_, Some(task_id)) if claimed.is_some() || known.is_some_and(|task| task.resend_digests.is_some()) => {
                self.claim_header(application, task_id);
                return Ok(Accepted::Known { task_id });
            }
            (Some(task), _) => self.place_in_task(application, task)?,
            (None, Some(_)) => return Err(task_not_found()),
            (None, None) => self.place_in_context(application),
        };
        let Plan { model, first_step } = application.plan.clone()?;
        self.check_limits(application, standing, place.seq == 1)?;
        let (exposure, request) = (&access.agent.exposure, &application.request);
        let policy = access.policy();
        let terms = TurnConfig {
            source: access.source,
            tariff: self.prices.tariff(model.as_deref()),
            model,
            run_timeout: exposure.run_timeout,
            // A child waits for as long as its parent does, and is cancelled with it.
            pause_timeout: if access.lineage().is_some() { TimeLimit::seconds(0) } else { exposure.pause_timeout },
            task_ttl: access.task_ttl,
            max_tasks: access.quota.max_tasks,
            answer_in_status: policy.answer_in_status,
            works_elsewhere: runtime::of(&access.agent.runtime).works_elsewhere(),
            takes_hitl: request.takes_hitl,
            knowledge_base: if policy.uses_a2a_knowledge_base {
                exposure.knowledge_base
            } else {
                request.knowledge_base
            },
            lineage: access.lineage().cloned(),
            resumed_by: None,
            trace: request.trace.clone(),
        };
        let held_micros = self.funds.hold(payer_of(access), 0, terms.tariff.need(Usage::default(), first_step))?;
        Ok(self.open_turn(application, place, terms, held_micros))
    }

    /// The open task that has waited for an owner, and whose request this message repeats.
    fn resent_task(&self, application: &AdmissionRequest) -> Option<TaskId> {
        let repeats = |task: &&KnownTask| task.belongs_to(&application.access) && task.is_repeated_by(application);
        let claimed =
            application.claim.by_header.and_then(|digest| self.claims.get(&digest)).map(|claim| claim.task_id);
        self.known_tasks
            .iter()
            .filter(repeats)
            .min_by_key(|task| (Some(task.id) != claimed, !task.awaits_resend()))
            .map(|task| task.id)
    }

    /// The task that this request has started before.
    fn claimed_task(&self, application: &AdmissionRequest, resent: Option<TaskId>) -> Result<Option<TaskId>> {
        let claim = &application.claim;
        let by_message = self.claims.get(&claim.by_message).map(|earlier| earlier.task_id);
        let Some(earlier) = claim.by_header.and_then(|digest| self.claims.get(&digest)) else { return Ok(by_message) };
        // A resend may add the ids that the first answer gave, and is still the same request.
        if earlier.content != claim.content && ![resent, by_message].contains(&Some(earlier.task_id)) {
            return Err(Error::new(Code::RequestIdReused, "This X-Request-Id was already used with other content."));
        }
        Ok(Some(earlier.task_id))
    }

    fn place_in_context(&self, application: &AdmissionRequest) -> Placement {
        let (access, new_id) = (&application.access, ConversationId::generate());
        // A child's context must not be guessable from its task's id or its time.
        let made_up = || if access.lineage().is_some() { Uuid::new_v4() } else { new_id.into() }.to_string();
        let context_id = application.request.message.context_id.clone().unwrap_or_else(made_up);
        let known = self.conversations.get(&(access.agent.id, access.caller_id, context_id.clone())).copied();
        let (conversation_id, opens_conversation) = (known.unwrap_or(new_id), known.is_none());
        Placement {
            task_id: application.new_task_id,
            conversation_id,
            context_id,
            opens_conversation,
            seq: 1,
            epoch: 1,
        }
    }

    fn place_in_task(&self, application: &AdmissionRequest, task: &KnownTask) -> Result<Placement> {
        if application.request.message.context_id.as_ref().is_some_and(|given| *given != task.context_id) {
            return Err(Error::invalid("message.contextId", "is not the context of the task that `taskId` names"));
        }
        if let Some(target) = &application.request.push {
            push::check_room(&task.push_config_ids, &target.name)?;
        }
        if !task.state.is_paused() {
            let message =
                format!("The task is {} and takes no message. Leave out `taskId` to start another.", task.state);
            return Err(Error::new(Code::UnsupportedOperation, message));
        }
        Ok(Placement {
            task_id: task.id,
            conversation_id: task.conversation_id,
            context_id: task.context_id.clone(),
            opens_conversation: false,
            seq: task.last_seq + 1,
            epoch: task.epoch + 1,
        })
    }

    fn check_limits(&self, application: &AdmissionRequest, standing: &CallerState, is_new: bool) -> Result<()> {
        let quota = application.access.quota;
        let in_flight = standing.running + self.accepted.get(&(standing.agent_id, quota.id)).unwrap_or(&0);
        // A child is never refused: its parent starts it only when there is room.
        let is_child = application.access.lineage().is_some();
        if !is_child && quota.max_tasks != 0 && in_flight >= quota.max_tasks {
            let message = format!("Too many tasks: at most {} can be in flight at once.", quota.max_tasks);
            return Err(Error::new(Code::TooManyTasks, message).retry_after(Duration::from_secs(1)));
        }
        if is_new && standing.paused >= MAX_PAUSED_PER_CALLER {
            let message =
                format!("Too many tasks: at most {MAX_PAUSED_PER_CALLER} can be paused. Answer or cancel some.");
            return Err(Error::new(Code::TooManyTasks, message).retry_after(Duration::from_secs(60)));
        }
        Ok(())
    }

    fn open_turn(
        &mut self,
        application: &AdmissionRequest,
        place: Placement,
        mut terms: TurnConfig,
        held_micros: i64,
    ) -> Accepted {
        let (access, message, task_id) = (&application.access, &application.request.message, place.task_id);
        let (is_new, starts_now) = (place.seq == 1, self.busy_conversations.insert(place.conversation_id));
        if starts_now && !is_new {
            terms.resumed_by = Some(application.new_task_id);
        }
        // A paused task cannot go back to submitted, so it waits for its context as working.
        let state = if is_new && !starts_now { State::Submitted } else { State::Working };
        let at = event::now();
        let request_metadata = application.request.metadata.clone();
        let received =
            Logged { seq: place.seq, event: Event::Received { at, state, message: message.clone(), request_metadata } };

        *self.accepted.entry((access.agent.id, access.quota.id)).or_default() += u32::from(access.lineage().is_none());
        if place.opens_conversation {
            self.open_conversation(application, &place);
        }
        self.claim(application.claim.by_message, application, task_id, false);
        self.claim_header(application, task_id);
        self.rows.endpoints.extend(application.request.push.iter().map(|target| target.endpoint(access, task_id)));
        self.rows.events.push(EventRow::new(task_id, &received));
        let turns = if is_new { &mut self.rows.new_tasks } else { &mut self.rows.resumed };
        turns.push(TurnRow {
            id: task_id,
            org_id: access.org_id(),
            agent_id: access.agent.id,
            caller_id: access.caller_id,
            quota_id: access.quota.id,
            parent_id: access.parent_task_id(),
            root_agent_id: access.root_agent_id(),
            conversation_id: place.conversation_id,
            context_id: place.context_id.clone(),
            state,
            status_at: at,
            last_seq: place.seq,
            epoch: place.epoch,
            leased: starts_now,
            held_micros,
            terms: json::text(&terms),
            claim: application.claim.by_message,
        });
        if !is_new {
            self.known_tasks.iter_mut().filter(|task| task.id == task_id).for_each(|task| task.state = state);
            return Accepted::Resumed { task_id, lease: starts_now.then_some(place.epoch) };
        }

        let opening = Snapshot::empty(task_id, place.context_id.clone()).with([received]);
        let record = TurnRecord {
            agent_id: access.agent.id,
            caller_id: access.caller_id,
            quota_id: access.quota.id,
            conversation_id: place.conversation_id,
            context_id: place.context_id,
            turn: 1,
            epoch: place.epoch,
            terms,
            meter: Meter::default(),
            held_micros,
            started_at: at,
            recovered: false,
            checkpoint: None,
        };
        let opens_conversation = place.opens_conversation;
        let run = starts_now.then(|| Run {
            record,
            agent: access.agent.clone(),
            snapshot: opening.clone(),
            opens_conversation,
        });
        Accepted::New { opening: Box::new(opening), run: run.map(Box::new) }
    }

    fn open_conversation(&mut self, application: &AdmissionRequest, place: &Placement) {
        let access = &application.access;
        self.conversations.insert((access.agent.id, access.caller_id, place.context_id.clone()), place.conversation_id);
        self.rows.conversations.push(ConversationRow {
            org_id: access.org_id(),
            id: place.conversation_id,
            agent_id: access.agent.id,
            caller_id: access.caller_id,
            context_id: place.context_id.clone(),
            source: access.source,
            delegated: access.lineage().is_some(),
            title: conversations::title(access.policy(), &application.request.message.parts),
        });
    }

    fn claim_header(&mut self, application: &AdmissionRequest, task_id: TaskId) {
        if let Some(digest) = application.claim.by_header.filter(|digest| !self.claims.contains_key(digest)) {
            self.claim(digest, application, task_id, true);
        }
    }

    fn claim(&mut self, digest: Uuid, application: &AdmissionRequest, task_id: TaskId, by_header: bool) {
        let content = application.claim.content;
        self.claims.insert(digest, Claimed { content, task_id });
        // One statement cannot write a row twice.
        self.rows.claims.retain(|row| row.digest != digest);
        self.rows.claims.push(ClaimRow { digest, content, task_id, by_header });
    }
}
