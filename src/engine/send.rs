//! The send operation: what is checked before the commit, and what starts after it.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::oneshot;
use uuid::Uuid;

use super::accept::{Accepted, AdmissionRequest, Claim, Plan};
use super::push::PushTarget;
use super::runner::{self, Run};
use super::watch::Watch;
use super::{Engine, note_in_trace, queries, shutting_down, task_not_found};
use crate::base::error::{Code, Error, Result};
use crate::base::json::{self, RawJson, RawObject};
use crate::base::limits::allowance::Allowance;
use crate::base::memory::{Carried, Held};
use crate::base::secrets::fingerprint;
use crate::base::telemetry::request_trace::{self, RequestIds};
use crate::base::telemetry::traces::{self, Carrier};
use crate::base::validate;
use crate::features::access::Access;
use crate::features::agents;
use crate::model::end_user;
use crate::model::ids::{KnowledgeBaseId, TaskId};
use crate::model::labels::Labels;
use crate::model::prior::PriorMessages;
use crate::protocol::{Message, Part, Role, hitl, media};
use crate::runtime::remote::breaker::ProbePermit;
use crate::runtime::{self, pause};

const MODEL_KEYS: [&str; 2] = ["portico/model", "rival/model"];
const MAX_ID_BYTES: usize = 1024;
/// How often a send starts over because the agent's settings changed under it.
const MAX_ATTEMPTS: usize = 8;

pub struct SendRequest {
    pub message: Message,
    /// The request's own metadata. The message has its own too.
    pub metadata: RawObject,
    /// The conversation that comes with a new task's message.
    pub(crate) prior: Option<Box<PriorMessages>>,
    /// The turn whose pause the message is for, if the door knows that. It then answers no other turn's question.
    pub(crate) answers_turn: Option<usize>,
    /// Whether the same words again carry on a task that paused for an owner. If not, only naming the task does.
    pub(crate) knows_resends: bool,
    /// The `X-Request-Id` header.
    pub(crate) request_id: Option<Vec<u8>>,
    /// Whether Portico, and not the caller, filled in the message's `task_id`. A retry may then get another one, so it
    /// is left out of the digest by which retries are known.
    pub task_is_inferred: bool,
    /// Why the door would refuse this as a new turn. It does not apply to a retry of one that was accepted.
    pub(crate) refusal: Option<Error>,
    pub push: Option<PushTarget>,
    /// Whether the caller asked for the human-in-the-loop extension.
    pub(crate) takes_hitl: bool,
    /// A member's choice for a chat turn. An A2A call reads the one in the agent's settings.
    pub(crate) knowledge_base: Option<KnowledgeBaseId>,
    /// Whom the caller calls for. If a door does not say, it is the message's `portico/user`.
    pub(crate) end_user: Option<String>,
    /// The labels of the turn that delegates this one.
    pub(crate) parent_labels: Labels,
    pub(crate) trace: Carrier,
    /// Only for the record. It is `request_id` that marks a retry, at the doors that set it.
    pub(crate) request_ids: RequestIds,
}

impl SendRequest {
    pub fn of(message: Message) -> Self {
        Self {
            message,
            metadata: RawObject::default(),
            prior: None,
            answers_turn: None,
            knows_resends: true,
            request_id: None,
            task_is_inferred: false,
            refusal: None,
            push: None,
            takes_hitl: false,
            knowledge_base: None,
            end_user: None,
            parent_labels: Labels::default(),
            trace: traces::carrier(),
            request_ids: RequestIds::current(),
        }
    }

    /// Takes the end user from a door's `field`, unless one is known already. A value that is no name refuses the turn.
    pub(crate) fn name_end_user(&mut self, field: &str, value: &RawJson) {
        if self.end_user.is_none() && self.refusal.is_none() {
            match end_user::read(field, value) {
                Ok(name) => self.end_user = name,
                Err(error) => self.refusal = Some(error),
            }
        }
    }

    pub fn weight(&self) -> usize {
        self.message.weight() + self.metadata.text().len() + self.prior.as_deref().map_or(0, PriorMessages::weight)
    }
}

/// The digests that take a pass over the whole request.
#[derive(Clone, Copy)]
struct Digests {
    parts: Uuid,
    /// Of what the request says came before its message, if it says anything.
    before: Option<Uuid>,
}

impl Digests {
    fn of(request: &SendRequest) -> Self {
        let SendRequest { message, prior, answers_turn, .. } = request;
        let mut before = None;
        if prior.is_some() || answers_turn.is_some() {
            before = Some(fingerprint(&[json::text(&(prior, answers_turn)).as_bytes()]));
        }
        Self { parts: parts_digest(&message.parts), before }
    }
}

impl Engine {
    /// Starts a task, resumes a paused one, or finds the one that this request has already started.
    pub(crate) async fn send(self: &Arc<Self>, access: Arc<Access>, request: SendRequest) -> Result<Watch> {
        note_in_trace(&access);
        self.ensure_running()?;
        self.try_send(access.clone(), request).await.inspect_err(|error| self.refusals.note(&access, error))
    }

    async fn try_send(self: &Arc<Self>, mut access: Arc<Access>, mut request: SendRequest) -> Result<Watch> {
        if let Some(named) = request.message.metadata.as_ref().and_then(|metadata| metadata.find(end_user::KEY)) {
            request.name_end_user("message.metadata.portico/user", &named);
        }
        let request = Arc::new(request);
        let digested = request.clone();
        let digests = json::off_thread(request.weight(), move || Digests::of(&digested)).await;
        let mut counted: Option<Allowance> = None;
        for _ in 0..MAX_ATTEMPTS {
            let attempt = async {
                if access.has_lapsed() {
                    return Ok(None);
                }
                // A send counts once, however many attempts it takes. It is counted again only if the first count
                // was under no limit, or is over the limit now in force.
                let limit = access.quota.requests_per_minute;
                match counted {
                    Some(earlier) if earlier.limit != 0 && earlier.used <= limit => {
                        Allowance { limit, ..earlier }.note()
                    }
                    _ => counted = Some(self.count_request(&access).await?),
                }
                let mut admission = prepare_admission(&access, &request, digests)?;
                // These refusals go into the plan and are not returned, because they do not apply if admission finds
                // that the request is a retry of one that it has accepted.
                if admission.resumes.is_some()
                    && let Err(mismatch) = Box::pin(self.check_reply(&access, &request)).await?
                {
                    admission.plan = Err(mismatch);
                }
                if access.is_capped()
                    && let Ok(plan) = &mut admission.plan
                {
                    let runtime = runtime::of(&access.agent.runtime);
                    match runtime.first_model(&access.agent, plan.model.as_deref(), &self.services).await {
                        Ok(model) => plan.priced_model = model,
                        Err(unusable) => admission.plan = Err(unusable),
                    }
                }
                let mut probe = None;
                if admission.plan.is_ok() {
                    match runtime::of(&access.agent.runtime).check_available(&access.agent, &self.services) {
                        Ok(permit) => probe = permit,
                        Err(unavailable) => admission.plan = Err(unavailable),
                    }
                }
                self.admit(admission, probe).await
            };
            let error = match attempt.await {
                Ok(Some(watch)) => {
                    request_trace::note_task(watch.task_id());
                    return Ok(watch);
                }
                Err(error) if error.code == Code::Unavailable => return Err(error),
                Ok(None) => None,
                Err(error) => Some(error),
            };
            // The access may have come from a cache. A refusal stands only if the database agrees with it.
            let fresh = self.gate.refresh(&access).await?;
            match error {
                Some(error) if fresh.is_unchanged_from(&access) => return Err(error),
                _ => access = fresh,
            }
        }
        Err(Error::unavailable("The agent's settings keep changing. Try again shortly."))
    }

    /// The inner error is a reply that does not fit the request which its task is paused with.
    async fn check_reply(&self, access: &Access, send: &SendRequest) -> Result<Result<()>> {
        let reply = &send.message;
        let mut held = Held::default();
        let (empty, log) =
            queries::load(&self.db, access, reply.task_id.as_deref().unwrap_or_default(), &mut held).await?;
        let task = empty.with(log);
        let asks_caller = task.state.is_paused() && !task.task.status.message.as_ref().is_some_and(pause::is_for_owner);
        if asks_caller && send.answers_turn.is_some_and(|turn| turn != task.requests().count()) {
            return Ok(Err(Error::new(Code::UnsupportedOperation, "The task has since asked something else.")));
        }
        if task.state.is_paused()
            && let Some(request) = task.task.status.message.as_ref().and_then(hitl::Request::of)
        {
            return Ok(request.read_reply(reply).map(drop));
        }
        Ok(Ok(()))
    }

    /// Gives `None` if the access is out of date.
    async fn admit(self: &Arc<Self>, admission: AdmissionRequest, probe: Option<ProbePermit>) -> Result<Option<Watch>> {
        let engine = self.clone();
        let (reply, outcome) = oneshot::channel();
        let scope = Carried::current();
        // From here on the call does not depend on its connection: what is accepted gets run.
        let call = async move {
            let (watch, run) = scope.run(Box::pin(engine.accept_and_watch(admission, probe))).await;
            drop(reply.send(watch));
            if let Some(run) = run {
                runner::start(&engine, run).await;
            }
        };
        self.runs.spawn_on(call, &self.threads);
        self.health.unless_lost(async { outcome.await.map_err(|_| shutting_down())? }).await
    }

    async fn accept_and_watch(
        self: &Arc<Self>,
        admission: AdmissionRequest,
        probe: Option<ProbePermit>,
    ) -> (Result<Option<Watch>>, Option<Box<Run>>) {
        let access = admission.access.clone();
        let request = admission.request.clone();
        let new_task_id = admission.new_task_id;
        let accepted = self.accept(admission).await;
        // The task may have been stored with a lease and no run. Recovery looks for it, so it need not wait for the
        // lease to lapse.
        let is_in_doubt = match &accepted {
            // The writer may have repeated a commit whose reply was lost.
            Ok(accepted) => matches!(accepted, Accepted::Known { .. }),
            Err(error) => error.code == Code::Unavailable,
        };
        if is_in_doubt {
            self.recovery.note_in_doubt(new_task_id);
        }
        match (probe, &accepted) {
            (Some(probe), Ok(Accepted::New { .. } | Accepted::Resumed { .. })) => probe.spend(),
            // No run will probe the remote agent. The permit is given back before the reply, so that the caller's next
            // call can take it.
            (unspent, _) => drop(unspent),
        }
        match accepted {
            Ok(Accepted::New { opening, run }) => (Ok(Some(Watch::of_new(self, access, *opening))), run),
            Ok(Accepted::Known { task_id }) => (Box::pin(self.rejoin(access, task_id, &request)).await.map(Some), None),
            Ok(Accepted::Resumed { task_id, lease }) => {
                let watch = Box::pin(Watch::of_turn(self, access, task_id)).await.map(Some);
                if let Some(epoch) = lease {
                    runner::take_over(self, task_id, epoch);
                }
                (watch, None)
            }
            Ok(Accepted::Stale) => (Ok(None), None),
            Err(error) => (Err(error), None),
        }
    }

    /// Gives a retry the task that its first attempt started.
    async fn rejoin(self: &Arc<Self>, access: Arc<Access>, task_id: TaskId, retry: &SendRequest) -> Result<Watch> {
        if let Some(target) = &retry.push {
            self.register_push(&access, &task_id.to_string(), target).await?;
        }
        Watch::of_turn(self, access, task_id).await
    }
}

/// Everything that can be decided without the database.
fn prepare_admission(access: &Arc<Access>, request: &Arc<SendRequest>, digests: Digests) -> Result<AdmissionRequest> {
    let Digests { parts, before } = digests;
    let prior = request.prior.as_deref();
    let message = &request.message;
    let runtime = runtime::of(&access.agent.runtime);
    check_message(message)?;
    let resumes = message.task_id.as_ref().map(|id| id.parse().map_err(|_| task_not_found())).transpose()?;
    let named_model = named_model(message)?;
    let plan = || {
        if let Some(refusal) = &request.refusal {
            return Err(refusal.clone());
        }
        let model = choose_model(access, named_model.as_deref())?;
        media::check_accepted(&message.parts, runtime.input_modes())?;
        for earlier in prior.into_iter().flat_map(PriorMessages::requests) {
            media::check_accepted(earlier, runtime.input_modes())?;
        }
        Ok(Plan { model, first_step: runtime.first_step(message, prior)?, priced_model: None })
    };
    let named_task = if request.task_is_inferred { None } else { message.task_id.as_ref() };
    let mut content =
        fingerprint(&[parts.as_bytes(), json!([message.context_id, named_task, named_model]).to_string().as_bytes()]);
    if let Some(before) = before {
        content = fingerprint(&[content.as_bytes(), before.as_bytes()]);
    }
    let agent = access.agent.id.as_bytes();
    let caller = access.caller_id.as_bytes();
    let by_header = request.request_id.as_ref().map(|id| fingerprint(&[b"request", agent, caller, id]));
    let by_message = fingerprint(&[b"message", agent, caller, message.message_id.as_bytes(), content.as_bytes()]);
    Ok(AdmissionRequest {
        access: access.clone(),
        request: request.clone(),
        new_task_id: TaskId::generate(),
        resumes,
        claim: Claim { parts, content, by_header, by_message },
        plan: plan(),
    })
}

/// The same for the same parts, in whatever order their fields were written.
pub(super) fn parts_digest(parts: &[Part]) -> Uuid {
    fingerprint(&[json::sorted(&json::text(&parts)).as_bytes()])
}

fn check_message(message: &Message) -> Result<()> {
    if message.role != Role::User {
        return Err(Error::invalid("message.role", "must be the user's"));
    }
    hitl::check_size(message)?;
    if message.parts.is_empty() && (message.task_id.is_none() || hitl::raw_payload(message).is_none()) {
        return Err(Error::invalid("message.parts", "must hold at least one part"));
    }
    if message.message_id.is_empty() {
        return Err(Error::invalid("message.messageId", "is required"));
    }
    let context_id = message.context_id.as_deref().unwrap_or_default();
    for (field, id) in [("message.messageId", message.message_id.as_str()), ("message.contextId", context_id)] {
        if id.len() > MAX_ID_BYTES {
            return Err(Error::invalid(field, format!("is longer than the limit of {MAX_ID_BYTES} bytes")));
        }
    }
    validate::storable("message.contextId", context_id)
}

fn named_model(message: &Message) -> Result<Option<String>> {
    let named = message.metadata.iter().flat_map(|metadata| metadata.pick(MODEL_KEYS)).find(|name| !name.is_null());
    let not_text = || Error::invalid("message.metadata", "a model must be named by a string");
    named.map(|name| name.as_string().ok_or_else(not_text)).transpose()
}

/// Gives `None` for an agent that has no model.
fn choose_model(access: &Access, named: Option<&str>) -> Result<Option<String>> {
    let Some(named) = named else {
        let Some(own) = access.agent.runtime.model() else { return Ok(None) };
        let model = match &access.agent.exposure.model {
            Some(for_a2a) if access.policy().uses_a2a_model => for_a2a,
            _ => own,
        };
        return Ok(Some(model.to_owned()));
    };
    let allowed = agents::callable_models(&access.agent);
    if !allowed.contains(&named) {
        let list = if allowed.is_empty() { "none".to_owned() } else { allowed.join(", ") };
        return Err(Error::invalid(
            "message.metadata",
            format!("the model {named:.200} is not allowed. Allowed: {list}"),
        ));
    }
    Ok(access.agent.runtime.model().map(|_| named.to_owned()))
}
