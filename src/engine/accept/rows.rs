//! Turns each decision into the rows that it stores, and into what its sender is told.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::decision::{AdmittedTurn, Decision};
use super::{Accepted, AdmissionRequest};
use crate::base::error::Result;
use crate::base::json;
use crate::base::telemetry::request_trace::RequestIds;
use crate::engine::runner::{Run, StoredTurn};
use crate::engine::turn_config::Meter;
use crate::features::conversations;
use crate::model::caps::Costs;
use crate::model::enums::Source;
use crate::model::event::{self, Event, Logged};
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId, QuotaId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::store::entity::webhook_endpoint;

#[derive(Default)]
pub(crate) struct Rows {
    pub(super) new_tasks: Vec<TurnRow>,
    pub(crate) resumed: Vec<TurnRow>,
    pub(crate) conversations: Vec<ConversationRow>,
    pub(crate) claims: Vec<ClaimRow>,
    pub(super) retry_ids: Vec<RetryId>,
    pub(crate) endpoints: Vec<webhook_endpoint::Model>,
}

/// A new task, or a new turn of a paused one.
pub(crate) struct TurnRow {
    pub(crate) id: TaskId,
    pub(crate) org_id: OrgId,
    pub(crate) agent_id: AgentId,
    pub(crate) caller_id: CallerId,
    pub(crate) quota_id: QuotaId,
    pub(crate) parent_id: Option<TaskId>,
    pub(crate) root_agent_id: AgentId,
    pub(crate) conversation_id: ConversationId,
    pub(crate) context_id: String,
    pub(crate) state: State,
    pub(crate) status_at: DateTime<Utc>,
    pub(crate) last_seq: i32,
    pub(crate) epoch: i32,
    /// A turn that is leased starts at once. The others wait for their context.
    pub(crate) leased: bool,
    pub(crate) held: Costs,
    pub(super) config_json: String,
    pub(super) revision: i32,
    pub(crate) claim: Uuid,
    pub(super) source: Source,
    /// The event that opens the turn.
    pub(super) opening_json: String,
    pub(super) message_id_json: String,
    pub(super) request_ids: RequestIds,
}

/// An id of a request that found a task, by which an owner can then find it too.
pub(super) struct RetryId {
    pub(super) org_id: OrgId,
    pub(super) task_id: TaskId,
    pub(super) id: String,
}

pub(crate) struct ConversationRow {
    pub(crate) org_id: OrgId,
    pub(crate) id: ConversationId,
    pub(crate) agent_id: AgentId,
    pub(crate) caller_id: CallerId,
    pub(crate) context_id: String,
    pub(crate) source: Source,
    pub(crate) title: String,
    pub(crate) delegated: bool,
}

/// The claim of an `X-Request-Id`.
pub(crate) struct ClaimRow {
    pub(crate) digest: Uuid,
    pub(crate) content: Uuid,
    pub(crate) task_id: TaskId,
}

impl Rows {
    pub(crate) fn add(&mut self, request: &AdmissionRequest, decision: Decision) -> Result<Accepted> {
        let at = event::now();
        match decision {
            Decision::NewTask(turn) => {
                let opening = self.add_task(request, &turn, State::Working, at);
                let run = first_run(request, turn, opening.clone(), at);
                Ok(Accepted::New { opening: Box::new(opening), run: Some(Box::new(run)) })
            }
            Decision::Queued(turn) => {
                let opening = self.add_task(request, &turn, State::Submitted, at);
                Ok(Accepted::New { opening: Box::new(opening), run: None })
            }
            Decision::Resume(turn) => Ok(self.add_resume(request, &turn, Some(turn.placement.epoch), at)),
            Decision::QueuedResume(turn) => Ok(self.add_resume(request, &turn, None, at)),
            Decision::Retry { task_id, header_claim } => {
                self.add_header_claim(header_claim, request, task_id);
                self.add_retry_ids(request, task_id);
                Ok(Accepted::Known { task_id })
            }
            Decision::Stale => Ok(Accepted::Stale),
            Decision::Refused(refusal) => Err(refusal.into()),
        }
    }

    /// Whether an update in the same batch may have to see these rows. It may be for a task that they resume, or end
    /// the turn that one of them waits for.
    pub(crate) fn may_affect_updates(&self) -> bool {
        !self.resumed.is_empty() || self.new_tasks.iter().any(|turn| !turn.leased)
    }

    /// Gives the task as it begins.
    fn add_task(
        &mut self,
        request: &AdmissionRequest,
        turn: &AdmittedTurn,
        state: State,
        at: DateTime<Utc>,
    ) -> Snapshot {
        let access = &request.access;
        let placement = &turn.placement;
        if placement.opens_conversation {
            self.conversations.push(ConversationRow {
                org_id: access.org_id(),
                id: placement.conversation_id,
                agent_id: access.agent.id,
                caller_id: access.caller_id,
                context_id: placement.context_id.clone(),
                source: access.source,
                delegated: access.lineage().is_some(),
                title: conversations::title(access.policy(), &request.request.message.parts),
            });
        }
        let received = self.add_message(request, turn, state, at);
        self.new_tasks.push(turn_row(request, turn, &received, state, at, state == State::Working));
        Snapshot::empty(placement.task_id, placement.context_id.clone()).with([received])
    }

    /// A paused task cannot go back to submitted, so it is working even while it waits for its context.
    fn add_resume(
        &mut self,
        request: &AdmissionRequest,
        turn: &AdmittedTurn,
        lease: Option<i32>,
        at: DateTime<Utc>,
    ) -> Accepted {
        let received = self.add_message(request, turn, State::Working, at);
        self.resumed.push(turn_row(request, turn, &received, State::Working, at, lease.is_some()));
        Accepted::Resumed { task_id: turn.placement.task_id, lease }
    }

    /// Adds the claim and the push config that came with the message. Gives the event that opens the turn.
    fn add_message(
        &mut self,
        request: &AdmissionRequest,
        turn: &AdmittedTurn,
        state: State,
        at: DateTime<Utc>,
    ) -> Logged {
        let AdmissionRequest { access, request: send, .. } = request;
        let task_id = turn.placement.task_id;
        self.add_header_claim(turn.header_claim, request, task_id);
        if let Some(target) = &send.push {
            self.endpoints.push(target.endpoint(access, task_id));
        }
        let event = Event::Received {
            at,
            state,
            message: send.message.clone(),
            request_metadata: send.metadata.clone(),
            prior: send.prior.clone(),
        };
        Logged { seq: turn.placement.seq, event }
    }

    fn add_header_claim(&mut self, digest: Option<Uuid>, request: &AdmissionRequest, task_id: TaskId) {
        if let Some(digest) = digest {
            self.claims.push(ClaimRow { digest, content: request.claim.content, task_id });
        }
    }

    fn add_retry_ids(&mut self, request: &AdmissionRequest, task_id: TaskId) {
        // A run that finds its sub-agent's task again is no request.
        let RequestIds { ours: Some(ours), client } = &request.request.request_ids else { return };
        for id in [ours.to_string(), request.message_id_json()].into_iter().chain(client.clone()) {
            self.retry_ids.push(RetryId { org_id: request.access.org_id(), task_id, id });
        }
    }
}

fn turn_row(
    request: &AdmissionRequest,
    turn: &AdmittedTurn,
    opening: &Logged,
    state: State,
    at: DateTime<Utc>,
    leased: bool,
) -> TurnRow {
    let access = &request.access;
    let placement = &turn.placement;
    TurnRow {
        id: placement.task_id,
        org_id: access.org_id(),
        agent_id: access.agent.id,
        caller_id: access.caller_id,
        quota_id: access.quota.id,
        parent_id: access.parent_task_id(),
        root_agent_id: access.root_agent_id(),
        conversation_id: placement.conversation_id,
        context_id: placement.context_id.clone(),
        state,
        status_at: at,
        last_seq: placement.seq,
        epoch: placement.epoch,
        leased,
        held: turn.held,
        config_json: json::text(&turn.config),
        revision: access.agent.revision,
        claim: request.claim.by_message,
        source: access.source,
        opening_json: json::text(&opening.event),
        message_id_json: request.message_id_json(),
        request_ids: request.request.request_ids.clone(),
    }
}

/// A new task runs from what is in memory, without reading its row back.
fn first_run(request: &AdmissionRequest, turn: AdmittedTurn, snapshot: Snapshot, started_at: DateTime<Utc>) -> Run {
    let access = &request.access;
    let AdmittedTurn { placement, config, held, .. } = turn;
    let stored = StoredTurn {
        agent_id: access.agent.id,
        caller_id: access.caller_id,
        quota_id: access.quota.id,
        conversation_id: placement.conversation_id,
        context_id: placement.context_id,
        turn: 1,
        epoch: placement.epoch,
        config,
        meter: Meter::default(),
        held_micros: held.charge_micros,
        provider_held_micros: held.provider_micros,
        started_at,
        recovered: false,
        revision: Some(access.agent.revision),
        checkpoint: None,
        request_id: request.request.request_ids.ours,
        client_request_id: request.request.request_ids.client.clone(),
    };
    Run {
        stored,
        agent: access.agent.clone(),
        snapshot,
        transcript: Vec::new(),
        opens_conversation: placement.opens_conversation,
    }
}
