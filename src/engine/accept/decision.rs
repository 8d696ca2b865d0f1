//! Whether a request starts a turn, and where. [`decide`] reads no database or clock, and changes nothing.

use std::time::Duration;

use uuid::Uuid;

use super::state::{AdmissionState, CallerState, KnownTask};
use super::{AdmissionRequest, Plan};
use crate::base::duration::TimeLimit;
use crate::base::error::{Code, Error};
use crate::engine::turn_config::{Meter, TurnConfig};
use crate::engine::{push, task_not_found};
use crate::features::access::Access;
use crate::features::billing::funds::Shortfall;
use crate::model::caps::Costs;
use crate::model::ids::{ConversationId, TaskId};
use crate::model::state::State;
use crate::runtime;

const MAX_PAUSED_PER_CALLER: u32 = 100;

#[derive(Debug)]
pub enum Decision {
    /// A new task, which runs at once.
    NewTask(AdmittedTurn),
    /// A new task, which waits for an earlier one in its context.
    Queued(AdmittedTurn),
    /// A paused task's next turn, which runs at once.
    Resume(AdmittedTurn),
    /// A paused task's next turn, which waits for another task in its context.
    QueuedResume(AdmittedTurn),
    /// The request has been accepted before. It may bring a new `X-Request-Id`, which then means this task too.
    Retry { task_id: TaskId, header_claim: Option<Uuid> },
    /// The key, grant, membership or agent has changed since the access was read.
    Stale,
    /// Nothing is stored, so the same request can be accepted later.
    Refused(Refusal),
}

#[derive(Debug)]
pub struct AdmittedTurn {
    pub placement: Placement,
    pub config: TurnConfig,
    pub held: Costs,
    /// The digest of its `X-Request-Id`, unless that is claimed already.
    pub header_claim: Option<Uuid>,
}

/// The task and conversation that a turn goes into.
#[derive(Debug, PartialEq, Eq)]
pub struct Placement {
    pub task_id: TaskId,
    pub conversation_id: ConversationId,
    pub context_id: String,
    pub opens_conversation: bool,
    /// The number of the turn's first event in the task's log.
    pub seq: i32,
    pub epoch: i32,
}

#[derive(Debug)]
pub enum Refusal {
    RequestIdReused,
    TaskNotFound,
    /// The message names a task, and a context that is not that task's.
    WrongContext,
    TooManyPushConfigs(Error),
    NotPaused(State),
    /// The agent cannot take the message: the request's `plan` is this error, or a cap finds no price for its model.
    NoPlan(Error),
    TooManyInFlight {
        limit: u32,
    },
    TooManyPaused,
    Funds(Shortfall),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::RequestIdReused => {
                Self::new(Code::RequestIdReused, "This X-Request-Id was already used with other content.")
            }
            Refusal::TaskNotFound => task_not_found(),
            Refusal::WrongContext => {
                Self::invalid("message.contextId", "is not the context of the task that `taskId` names")
            }
            Refusal::NotPaused(state) => {
                let message = format!("The task is {state} and takes no message. Leave out `taskId` to start another.");
                Self::new(Code::UnsupportedOperation, message)
            }
            Refusal::TooManyInFlight { limit } => {
                let message = format!("Too many tasks: at most {limit} can be in flight at once.");
                Self::new(Code::TooManyTasks, message).retry_after(Duration::from_secs(1))
            }
            Refusal::TooManyPaused => {
                let message =
                    format!("Too many tasks: at most {MAX_PAUSED_PER_CALLER} can be paused. Answer or cancel some.");
                Self::new(Code::TooManyTasks, message).retry_after(Duration::from_secs(60))
            }
            Refusal::Funds(shortfall) => shortfall.into(),
            Refusal::TooManyPushConfigs(error) | Refusal::NoPlan(error) => error,
        }
    }
}

/// The ids to use if the request opens a conversation.
#[derive(Clone, Copy)]
pub struct NewConversation {
    pub id: ConversationId,
    /// For a message that names no context.
    pub context_id: Uuid,
}

impl NewConversation {
    pub fn generate(access: &Access) -> Self {
        let id = ConversationId::generate();
        // A child's context must not be guessable from its task's id or its time.
        let context_id = if access.lineage().is_some() { Uuid::new_v4() } else { id.into() };
        Self { id, context_id }
    }
}

pub fn decide(request: &AdmissionRequest, state: &AdmissionState, new_conversation: NewConversation) -> Decision {
    match state.caller(&request.access) {
        Some(caller) if caller.confirms(&request.access) => {
            decide_for(caller, request, state, new_conversation).unwrap_or_else(Decision::Refused)
        }
        _ => Decision::Stale,
    }
}

fn decide_for(
    caller: &CallerState,
    request: &AdmissionRequest,
    state: &AdmissionState,
    new_conversation: NewConversation,
) -> Result<Decision, Refusal> {
    let header_claim = request.claim.by_header.filter(|digest| state.claim(*digest).is_none());
    let (placement, resumed) = match target_of(request, state)? {
        Target::Retry(task_id) => return Ok(Decision::Retry { task_id, header_claim }),
        Target::Task(task) => (place_in_task(request, task)?, Some(task)),
        Target::NewTask => (place_in_context(request, state, new_conversation), None),
    };
    let is_new_task = resumed.is_none();
    let Plan { model, first_step, priced_model } = request.plan.clone().map_err(Refusal::NoPlan)?;
    check_limits(&request.access, caller, state, is_new_task)?;
    let config = turn_config(request, model, state, caller, resumed);
    let caps = config.caps(placement.task_id);
    let wanted =
        config.wanted_hold(&caps, &Meter::default(), first_step, priced_model.as_deref()).map_err(Refusal::NoPlan)?;
    let held = state.funds.affordable_hold(request.payer(), &caps, Costs::default(), wanted).map_err(Refusal::Funds)?;

    let must_wait = state.is_busy(placement.conversation_id);
    let mut turn = AdmittedTurn { placement, config, held, header_claim };
    Ok(match (is_new_task, must_wait) {
        (true, false) => Decision::NewTask(turn),
        (true, true) => Decision::Queued(turn),
        (false, false) => {
            turn.config.resumed_by = Some(request.new_task_id);
            Decision::Resume(turn)
        }
        (false, true) => Decision::QueuedResume(turn),
    })
}

/// What a message is for.
enum Target<'a> {
    NewTask,
    /// The next turn of this task.
    Task(&'a KnownTask),
    Retry(TaskId),
}

/// A message can mean a stored task in three ways. In order of precedence: it has claimed the task before, it names
/// the task, or it is a resend. A resend repeats the request of a task that paused for an owner's approval, which is
/// how a caller that knows nothing of approvals carries on.
fn target_of<'a>(request: &AdmissionRequest, state: &'a AdmissionState) -> Result<Target<'a>, Refusal> {
    let resent = resent_task(request, state);
    let claimed = claimed_task(request, state, resent)?;
    let Some(task_id) = claimed.or(request.resumes).or(resent) else { return Ok(Target::NewTask) };
    match state.tasks_of(&request.access).find(|task| task.id == task_id) {
        // Once the owner has decided, any message that means the task carries it on, even a retry.
        Some(task) if task.awaits_resend() => Ok(Target::Task(task)),
        _ if claimed.is_some() => Ok(Target::Retry(task_id)),
        // It still waits for its owner, or an earlier resend has carried it on.
        Some(task) if task.resend_digests.is_some() => Ok(Target::Retry(task_id)),
        Some(task) => Ok(Target::Task(task)),
        None => Err(Refusal::TaskNotFound),
    }
}

/// Of the tasks that the message repeats: the one that its header has claimed, or else the oldest that can go on, or
/// else the oldest.
fn resent_task(request: &AdmissionRequest, state: &AdmissionState) -> Option<TaskId> {
    if !request.request.knows_resends {
        return None;
    }
    let by_header = request.claim.by_header.and_then(|digest| state.claim(digest)).map(|claim| claim.task_id);
    let repeated = state.tasks_of(&request.access).filter(|task| task.is_repeated_by(request));
    let best = repeated.min_by_key(|task| (Some(task.id) != by_header, !task.awaits_resend()))?;
    Some(best.id)
}

/// The task that this request has started before.
fn claimed_task(
    request: &AdmissionRequest,
    state: &AdmissionState,
    resent: Option<TaskId>,
) -> Result<Option<TaskId>, Refusal> {
    let by_message = state.claim(request.claim.by_message).map(|claim| claim.task_id);
    let Some(by_header) = request.claim.by_header.and_then(|digest| state.claim(digest)) else { return Ok(by_message) };
    // A resend may add the ids that the first answer gave. That changes its content, but it is the same request.
    let means_same_task = resent == Some(by_header.task_id) || by_message == Some(by_header.task_id);
    if by_header.content != request.claim.content && !means_same_task {
        return Err(Refusal::RequestIdReused);
    }
    Ok(Some(by_header.task_id))
}

fn place_in_context(request: &AdmissionRequest, state: &AdmissionState, new: NewConversation) -> Placement {
    let context_id = match &request.request.message.context_id {
        Some(given) => given.clone(),
        None if request.request.knows_resends => new.context_id.to_string(),
        // The same words at another door would be a resend of a task whose context has its conversation's id.
        None => format!("request-{}", new.context_id),
    };
    let known = state.conversation(&request.access, &context_id);
    Placement {
        task_id: request.new_task_id,
        conversation_id: known.unwrap_or(new.id),
        context_id,
        opens_conversation: known.is_none(),
        seq: 1,
        epoch: 1,
    }
}

fn place_in_task(request: &AdmissionRequest, task: &KnownTask) -> Result<Placement, Refusal> {
    if request.request.message.context_id.as_ref().is_some_and(|given| *given != task.context_id) {
        return Err(Refusal::WrongContext);
    }
    if let Some(target) = &request.request.push {
        push::check_room(&task.push_config_ids, &target.name).map_err(Refusal::TooManyPushConfigs)?;
    }
    if !task.state.is_paused() {
        return Err(Refusal::NotPaused(task.state));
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

fn check_limits(
    access: &Access,
    caller: &CallerState,
    state: &AdmissionState,
    is_new_task: bool,
) -> Result<(), Refusal> {
    let limit = access.quota.max_tasks;
    let in_flight = caller.running + state.admitted_in_batch(access);
    // A child is never refused: its parent starts it only when there is room.
    let is_child = access.lineage().is_some();
    if !is_child && limit != 0 && in_flight >= limit {
        return Err(Refusal::TooManyInFlight { limit });
    }
    if is_new_task && caller.paused >= MAX_PAUSED_PER_CALLER {
        return Err(Refusal::TooManyPaused);
    }
    Ok(())
}

fn turn_config(
    request: &AdmissionRequest,
    model: Option<String>,
    state: &AdmissionState,
    caller: &CallerState,
    resumed: Option<&KnownTask>,
) -> TurnConfig {
    let AdmissionRequest { access, request: send, .. } = request;
    let exposure = &access.agent.exposure;
    let policy = access.policy();
    // A sub-agent keeps the key's labels as they were for its parent.
    let callers_labels = match &caller.key_labels {
        Some(labels) if access.lineage().is_none() => labels,
        _ => &send.parent_labels,
    };
    let list_tariff = state.prices.tariff(model.as_deref());
    let own_tariff = state.own_prices.get(&access.org_id()).map(|prices| prices.tariff(model.as_deref()));
    TurnConfig {
        source: access.source,
        tariff: own_tariff.unwrap_or(list_tariff),
        list_tariff: own_tariff.map(|_| list_tariff),
        model,
        labels: callers_labels.over(&access.agent.labels),
        end_user: send.end_user.clone().or_else(|| resumed?.end_user.clone()),
        run_timeout: exposure.run_timeout,
        // A child's pause has no limit: it waits for as long as its parent does, and is cancelled with it.
        pause_timeout: if access.lineage().is_some() { TimeLimit::seconds(0) } else { exposure.pause_timeout },
        task_ttl: access.task_ttl,
        max_tasks: access.quota.max_tasks,
        partner_budget_micros: access.quota.partner_budget_micros,
        provider_budget_micros: access.quota.provider_budget_micros,
        max_task_cost_micros: exposure.max_task_cost_micros,
        answer_in_status: policy.answer_in_status,
        works_elsewhere: runtime::of(&access.agent.runtime).works_elsewhere(),
        takes_hitl: send.takes_hitl,
        knowledge_base: if policy.uses_a2a_knowledge_base { exposure.knowledge_base } else { send.knowledge_base },
        lineage: access.lineage().cloned(),
        resumed_by: None,
        trace: send.trace.clone(),
    }
}
