//! The admission decision, without a database.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::Utc;
use portico::base::duration::TimeLimit;
use portico::base::error::{Code, Error};
use portico::base::secrets::{Secret, fingerprint};
use portico::engine::SendRequest;
use portico::engine::accept::decision::Decision::{NewTask, Queued, QueuedResume, Refused, Resume, Retry, Stale};
use portico::engine::accept::decision::{Decision, NewConversation, Placement, Refusal, decide};
use portico::engine::accept::state::{AdmissionState, CallerState, KnownContext, KnownTask, StoredClaim, StoredState};
use portico::engine::accept::{AdmissionRequest, Claim, Plan};
use portico::engine::push::PushTarget;
use portico::features::access::presented::Presented;
use portico::features::access::{Access, Credential, JwtEndpoint, Lineage, Quota};
use portico::features::billing::funds::{Funds, Payer, Shortfall};
use portico::features::billing::prices::{ModelPrice, Prices};
use portico::model::agent::spec::RuntimeSpec;
use portico::model::enums::{self, Source, Streaming};
use portico::model::ids::{AgentId, CallerId, ChannelId, ConversationId, GrantId, OrgId, QuotaId, TaskId};
use portico::model::state::State;
use portico::model::tariff::Usage;
use portico::protocol::version::Version;
use portico::protocol::{Message, Part, Role};
use portico::store::entity::agent;
use uuid::Uuid;

const RUN_FEE: i64 = 100;
const MAX_TASKS: u32 = 4;

/// Asserts the variant of a value, and gives what `=>` picks from it.
macro_rules! expect {
    ($value:expr, $pattern:pat $(if $guard:expr)? $(=> $picked:expr)?) => {
        match &$value {
            $pattern $(if $guard)? => { $($picked)? }
            other => panic!("expected {}, got {other:?}", stringify!($pattern $(if $guard)?)),
        }
    };
}

/// One key on one agent, and what the database would say about it.
struct Case {
    access: Access,
    stored: StoredState,
    free_micros: i64,
    budget_left_micros: Option<i64>,
}

impl Case {
    fn new() -> Self {
        let agent = agent::Model {
            id: AgentId::generate(),
            org_id: OrgId::generate(),
            slug: "echo".into(),
            name: "Echo".into(),
            description: String::new(),
            runtime: RuntimeSpec::Echo {},
            guardrails: Default::default(),
            provider_id: None,
            exposure: Default::default(),
            tags: Vec::new(),
            labels: Default::default(),
            skills: Default::default(),
            sealed_secrets: None,
            set_by_operator: false,
            version: 1,
            revision: 1,
            created_at: Utc::now(),
            deleted_at: None,
        };
        let grant_id = GrantId::generate();
        let caller = CallerState {
            agent_id: agent.id,
            caller_id: CallerId::generate(),
            agent_version: 1,
            grant_id: Some(grant_id),
            grant_version: Some(1),
            ..CallerState::default()
        };
        let access = Access {
            agent: Arc::new(agent),
            caller_id: caller.caller_id,
            source: Source::A2a,
            credential: Credential::Key {
                presented: Presented::secret(Secret::token("test").hash()),
                grant_id,
                grant_version: 1,
                expires_at: None,
            },
            quota: Quota {
                id: QuotaId::of_caller(caller.caller_id),
                requests_per_minute: 0,
                max_tasks: MAX_TASKS,
                partner_budget_micros: None,
                provider_budget_micros: None,
            },
            streaming: Streaming::Auto,
            task_ttl: TimeLimit::seconds(60),
        };
        let stored = StoredState { callers: vec![caller], ..StoredState::default() };
        Self { access, stored, free_micros: 1_000_000, budget_left_micros: None }
    }

    /// The calls come from a working task of another agent.
    fn delegated() -> Self {
        let mut case = Self::new();
        let parent = TaskId::generate();
        let lineage = Lineage {
            parent_task_id: parent,
            root_task_id: parent,
            agent_ids: vec![AgentId::generate()],
            task_caps: Vec::new(),
            client_request_id: None,
        };
        case.access.credential = Credential::Delegated(lineage);
        case.caller().parent_id = Some(parent);
        case.caller().parent_state = Some(State::Working);
        case
    }

    fn caller(&mut self) -> &mut CallerState {
        &mut self.stored.callers[0]
    }

    fn add_context(&mut self, context_id: &str, busy: bool) -> ConversationId {
        let conversation_id = ConversationId::generate();
        self.stored.contexts.push(KnownContext {
            agent_id: self.access.agent.id,
            caller_id: self.access.caller_id,
            context_id: context_id.into(),
            conversation_id,
            busy,
        });
        conversation_id
    }

    /// A task in the context "c" that has asked its caller a question, unless `change` says otherwise.
    fn add_task(&mut self, change: impl FnOnce(&mut KnownTask)) -> TaskId {
        let mut task = KnownTask {
            id: TaskId::generate(),
            agent_id: self.access.agent.id,
            caller_id: self.access.caller_id,
            parent_id: None,
            context_id: "c".into(),
            conversation_id: ConversationId::default(),
            context_busy: false,
            state: State::InputRequired,
            last_seq: 5,
            epoch: 2,
            aged_out: false,
            push_config_ids: Vec::new(),
            end_user: None,
            resend_digests: None,
            opened_without_context: false,
            undecided: false,
        };
        change(&mut task);
        let id = task.id;
        self.stored.tasks.push(task);
        id
    }

    /// A task that has had the messages "Refund it" and "Yes", and then paused for an owner.
    fn add_task_for_owner(&mut self, change: impl FnOnce(&mut KnownTask)) -> TaskId {
        self.add_task(|task| {
            task.resend_digests = Some(vec![digest("Refund it"), digest("Yes")]);
            change(task);
        })
    }

    fn add_claim(&mut self, digest: Uuid, content: Uuid, task_id: TaskId) {
        self.stored.claims.push((digest, StoredClaim { content, task_id }));
    }

    /// Decides the calls as one batch.
    fn decide_all<const N: usize>(self, calls: [Call; N]) -> [Decision; N] {
        let access = Arc::new(self.access);
        let payer = Payer::new(access.org_id(), access.root_agent_id(), access.quota.id, None);
        let mut funds = Funds::new(HashMap::from([(payer.org_id, self.free_micros)]));
        funds.note_budget(payer, self.budget_left_micros);
        let micro_a_token =
            ModelPrice { input_micros_per_mtok: 1_000_000, output_micros_per_mtok: 1_000_000, ..ModelPrice::default() };
        let prices = Prices { run_micros: RUN_FEE, default_model: micro_a_token, ..Prices::default() };
        let mut state = AdmissionState::new(self.stored, Arc::new(prices), &mut funds);
        calls.map(|call| {
            let request = call.into_request(access.clone());
            let decision = decide(&request, &state, NewConversation::generate(&access));
            state.apply(&request, &decision);
            decision
        })
    }

    fn decide(self, call: Call) -> Decision {
        let [decision] = self.decide_all([call]);
        decision
    }
}

#[derive(Clone)]
struct Call {
    text: &'static str,
    message_id: Uuid,
    context: Option<&'static str>,
    task: Option<TaskId>,
    task_is_inferred: bool,
    header: Option<&'static str>,
    push: Option<&'static str>,
    plan: Result<Plan, Error>,
}

fn call(text: &'static str) -> Call {
    Call {
        text,
        message_id: Uuid::new_v4(),
        context: None,
        task: None,
        task_is_inferred: false,
        header: None,
        push: None,
        plan: Ok(Plan { model: None, first_step: Usage::default(), priced_model: None }),
    }
}

fn digest(text: &str) -> Uuid {
    fingerprint(&[text.as_bytes()])
}

impl Call {
    fn in_context(self, context: &'static str) -> Self {
        Self { context: Some(context), ..self }
    }

    fn for_task(self, task: TaskId) -> Self {
        Self { task: Some(task), ..self }
    }

    fn with_header(self, header: &'static str) -> Self {
        Self { header: Some(header), ..self }
    }

    fn claim(&self) -> Claim {
        let content = digest(&format!("{:?}", (self.text, self.context, self.task)));
        let by_message = fingerprint(&[self.message_id.as_bytes(), content.as_bytes()]);
        Claim { parts: digest(self.text), content, by_header: self.header.map(digest), by_message }
    }

    fn into_request(self, access: Arc<Access>) -> AdmissionRequest {
        let mut send = SendRequest::of(Message::new(Role::User, vec![Part::text(self.text)]));
        send.message.context_id = self.context.map(String::from);
        send.task_is_inferred = self.task_is_inferred;
        send.push = self.push.map(|name| PushTarget {
            name: name.into(),
            url: "https://receiver.example/".into(),
            version: Version::V1,
            scheme: None,
            sealed_credentials: None,
            sealed_for: Uuid::new_v4(),
        });
        let claim = self.claim();
        let request = Arc::new(send);
        AdmissionRequest {
            access,
            request,
            new_task_id: TaskId::generate(),
            resumes: self.task,
            claim,
            plan: self.plan,
        }
    }
}

// New tasks

#[test]
fn a_message_without_a_context_opens_a_conversation_and_holds_the_run_fee() {
    let decision = Case::new().decide(call("Hi").with_header("r1"));
    let turn = expect!(decision, NewTask(turn) => turn);
    assert!(turn.placement.opens_conversation);
    assert_eq!(turn.placement.context_id, turn.placement.conversation_id.to_string());
    assert_eq!((turn.placement.seq, turn.placement.epoch), (1, 1));
    assert_eq!(turn.held.charge_micros, RUN_FEE);
    assert_eq!(turn.header_claim, Some(digest("r1")));
    assert_eq!(turn.config.resumed_by, None);
}

#[test]
fn a_task_joins_its_contexts_conversation_and_queues_if_that_is_busy() {
    let mut case = Case::new();
    let idle = case.add_context("idle", false);
    let busy = case.add_context("busy", true);
    let [first, second] = case.decide_all([call("Hi").in_context("idle"), call("Hi").in_context("busy")]);
    expect!(first, NewTask(turn) if turn.placement.conversation_id == idle && !turn.placement.opens_conversation);
    expect!(second, Queued(turn) if turn.placement.conversation_id == busy && turn.held.charge_micros == RUN_FEE);
}

#[test]
fn another_callers_context_of_the_same_name_is_not_joined() {
    let mut case = Case::new();
    let theirs = case.add_context("c", true);
    case.stored.contexts[0].caller_id = CallerId::generate();
    expect!(case.decide(call("Hi").in_context("c")), NewTask(turn) if turn.placement.conversation_id != theirs);
}

#[test]
fn a_child_has_a_random_context_no_pause_limit_and_no_limit_on_tasks() {
    let mut case = Case::delegated();
    case.caller().running = MAX_TASKS;
    let decision = case.decide(call("Hi"));
    let turn = expect!(decision, NewTask(turn) => turn);
    assert_eq!(turn.placement.context_id.parse::<Uuid>().unwrap().get_version_num(), 4);
    assert_eq!(turn.config.pause_timeout, TimeLimit::seconds(0));
}

// Access

#[test]
fn a_keys_access_is_stale_once_its_agent_or_grant_has_changed() {
    let changes: [fn(&mut Case); 4] = [
        |case| case.caller().agent_version = 2,
        |case| case.caller().grant_version = Some(2),
        |case| case.caller().grant_id = None,
        |case| case.stored.callers.clear(),
    ];
    for change in changes {
        let mut case = Case::new();
        // Not even a retry is answered.
        let retry = call("Hi");
        case.add_claim(retry.claim().by_message, retry.claim().content, TaskId::generate());
        change(&mut case);
        expect!(case.decide(retry), Stale);
    }
}

#[test]
fn a_member_needs_a_role_that_may_chat() {
    let decide_as = |role| {
        let mut case = Case::new();
        case.access.credential = Credential::Member { login: Secret::token("test").hash() };
        case.caller().role = role;
        case.decide(call("Hi"))
    };
    expect!(decide_as(Some(enums::Role::Member)), NewTask(_));
    expect!(decide_as(Some(enums::Role::Finance)), Stale);
    expect!(decide_as(None), Stale);
}

#[test]
fn a_jwt_needs_the_channel_version_that_it_was_checked_under() {
    let decide_under = |version| {
        let mut case = Case::new();
        case.access.credential = Credential::Jwt {
            token: Arc::new(Secret::token("test")),
            endpoint: JwtEndpoint::Channel,
            channel_id: ChannelId::PLATFORM,
            channel_version: 7,
            expires_at: Utc::now(),
        };
        case.caller().channel_version = Some(version);
        case.decide(call("Hi"))
    };
    expect!(decide_under(7), NewTask(turn) if turn.config.answer_in_status);
    expect!(decide_under(8), Stale);
}

#[test]
fn a_child_needs_a_parent_that_is_working() {
    let mut case = Case::delegated();
    case.caller().parent_state = Some(State::Canceled);
    expect!(case.decide(call("Hi")), Stale);
}

// Paused tasks

#[test]
fn a_reply_resumes_its_task_under_the_next_epoch() {
    let mut case = Case::new();
    let task_id = case.add_task(|_| {});
    let decision = case.decide(call("That one").for_task(task_id));
    let turn = expect!(decision, Resume(turn) => turn);
    let conversation_id = ConversationId::default();
    let expected =
        Placement { task_id, conversation_id, context_id: "c".into(), opens_conversation: false, seq: 6, epoch: 3 };
    assert_eq!(turn.placement, expected);
    assert!(turn.config.resumed_by.is_some());
}

#[test]
fn a_reply_waits_while_another_task_has_the_context() {
    let mut case = Case::new();
    let task_id = case.add_task(|task| task.context_busy = true);
    expect!(case.decide(call("That one").for_task(task_id)), QueuedResume(turn) if turn.config.resumed_by.is_none());
}

#[test]
fn a_task_that_is_somebody_elses_or_has_aged_out_is_not_found() {
    let changes: [fn(&mut KnownTask); 4] = [
        |task| task.caller_id = CallerId::generate(),
        |task| task.agent_id = AgentId::generate(),
        |task| task.parent_id = Some(TaskId::generate()),
        |task| task.aged_out = true,
    ];
    for change in changes {
        let mut case = Case::new();
        let task_id = case.add_task(change);
        expect!(case.decide(call("Hi").for_task(task_id)), Refused(Refusal::TaskNotFound));
    }
    expect!(Case::new().decide(call("Hi").for_task(TaskId::generate())), Refused(Refusal::TaskNotFound));
}

#[test]
fn a_reply_needs_a_paused_task_and_that_tasks_context() {
    let mut case = Case::new();
    let paused = case.add_task(|_| {});
    let done = case.add_task(|task| task.state = State::Completed);
    let [elsewhere, late] = case.decide_all([call("Hi").for_task(paused).in_context("d"), call("Hi").for_task(done)]);
    expect!(elsewhere, Refused(Refusal::WrongContext));
    expect!(late, Refused(Refusal::NotPaused(State::Completed)));
}

#[test]
fn a_task_with_ten_push_configs_can_only_have_one_replaced() {
    let mut case = Case::new();
    let task_id = case.add_task(|task| task.push_config_ids = (0..10).map(|number| number.to_string()).collect());
    let with_push = |name| Call { push: Some(name), ..call("Hi").for_task(task_id) };
    let [eleventh, replacement] = case.decide_all([with_push("new"), with_push("3")]);
    expect!(eleventh, Refused(Refusal::TooManyPushConfigs(_)));
    expect!(replacement, Resume(_));
}

// Retries

#[test]
fn a_retry_is_known_even_if_a_new_call_would_be_refused() {
    let mut case = Case::new();
    let first = TaskId::generate();
    let retry = Call { plan: Err(Error::invalid("message", "is no longer accepted")), ..call("Hi") };
    case.add_claim(retry.claim().by_message, retry.claim().content, first);
    case.caller().running = MAX_TASKS;
    case.free_micros = 0;
    expect!(case.decide(retry), Retry { task_id, header_claim: None } if *task_id == first);
}

#[test]
fn a_request_id_means_its_task_only_with_the_same_content() {
    let mut case = Case::new();
    let first = TaskId::generate();
    case.add_claim(digest("r1"), call("Hi").claim().content, first);
    let [same, other] = case.decide_all([call("Hi").with_header("r1"), call("Bye").with_header("r1")]);
    expect!(same, Retry { task_id, header_claim: None } if *task_id == first);
    expect!(other, Refused(Refusal::RequestIdReused));
}

#[test]
fn a_header_that_has_no_live_claim_makes_one() {
    let case = Case::new();
    expect!(case.decide(call("Hi").with_header("r1")), NewTask(turn) if turn.header_claim == Some(digest("r1")));
}

// Resends

#[test]
fn a_resend_is_a_retry_until_the_owner_has_decided_and_then_resumes_the_task() {
    let mut case = Case::new();
    let waiting = case.add_task_for_owner(|task| task.undecided = true);
    expect!(case.decide(call("Refund it").in_context("c")), Retry { task_id, .. } if *task_id == waiting);

    let mut case = Case::new();
    let decided = case.add_task_for_owner(|_| {});
    expect!(case.decide(call("Refund it").in_context("c")), Resume(turn) if turn.placement.task_id == decided);
}

#[test]
fn an_exact_retry_also_resumes_a_task_whose_owner_has_decided() {
    let mut case = Case::new();
    let decided = case.add_task_for_owner(|_| {});
    let retry = call("Refund it").in_context("c");
    case.add_claim(retry.claim().by_message, retry.claim().content, decided);
    expect!(case.decide(retry), Resume(turn) if turn.placement.task_id == decided);
}

#[test]
fn a_resend_may_add_the_context_under_the_same_request_id() {
    let mut case = Case::new();
    let decided = case.add_task_for_owner(|_| {});
    case.add_claim(digest("r1"), call("Refund it").claim().content, decided);
    let resend = call("Refund it").in_context("c").with_header("r1");
    expect!(case.decide(resend), Resume(turn) if turn.placement.task_id == decided && turn.header_claim.is_none());
}

#[test]
fn only_the_first_message_in_the_same_context_is_a_resend() {
    let decide = |opened_without_context, call| {
        let mut case = Case::new();
        case.add_task_for_owner(|task| task.opened_without_context = opened_without_context);
        case.decide(call)
    };
    expect!(decide(true, call("Refund it")), Resume(_));
    expect!(decide(false, call("Refund it")), NewTask(_));
    expect!(decide(true, call("Refund it").in_context("d")), NewTask(_));
    expect!(decide(true, call("Yes").in_context("c")), NewTask(_));
    // A dialect with threads has no other way to mean the task.
    expect!(decide(true, Call { task_is_inferred: true, ..call("Yes").in_context("c") }), Resume(_));
}

#[test]
fn a_resend_prefers_the_task_of_its_request_id_and_then_one_that_can_go_on() {
    let two_tasks = || {
        let mut case = Case::new();
        let waiting = case.add_task_for_owner(|task| task.undecided = true);
        let decided = case.add_task_for_owner(|_| {});
        case.add_claim(digest("r1"), digest("other content"), waiting);
        (case, waiting, decided)
    };
    let resend = call("Refund it").in_context("c");

    let (case, _, decided) = two_tasks();
    expect!(case.decide(resend.clone()), Resume(turn) if turn.placement.task_id == decided);
    let (case, waiting, _) = two_tasks();
    expect!(case.decide(resend.with_header("r1")), Retry { task_id, .. } if *task_id == waiting);
}

// Limits and funds

#[test]
fn a_message_that_the_agent_cannot_take_is_refused_with_that_error() {
    let unfit = Call { plan: Err(Error::new(Code::ContentTypeNotSupported, "No video.")), ..call("Hi") };
    expect!(Case::new().decide(unfit), Refused(Refusal::NoPlan(error)) if error.message == "No video.");
}

#[test]
fn the_limit_on_tasks_in_flight_holds_for_replies_too_and_zero_is_none() {
    let mut case = Case::new();
    case.caller().running = MAX_TASKS;
    let task_id = case.add_task(|_| {});
    for decision in case.decide_all([call("Hi"), call("That one").for_task(task_id)]) {
        expect!(decision, Refused(Refusal::TooManyInFlight { limit: MAX_TASKS }));
    }

    let mut case = Case::new();
    case.caller().running = 5000;
    case.access.quota.max_tasks = 0;
    expect!(case.decide(call("Hi")), NewTask(_));
}

#[test]
fn a_caller_with_a_hundred_paused_tasks_can_only_answer_them() {
    let mut case = Case::new();
    case.caller().paused = 100;
    let task_id = case.add_task(|_| {});
    let [new, reply] = case.decide_all([call("Hi"), call("That one").for_task(task_id)]);
    expect!(new, Refused(Refusal::TooManyPaused));
    expect!(reply, Resume(_));
}

#[test]
fn the_hold_is_as_much_of_the_first_steps_worst_case_as_the_balance_and_budget_allow() {
    let decide_with = |free_micros, budget_left_micros| {
        let first_step = Usage { input_tokens: 50, output_tokens: 1000, ..Usage::default() };
        let call = Call { plan: Ok(Plan { model: Some("any".into()), first_step, priced_model: None }), ..call("Hi") };
        Case { free_micros, budget_left_micros, ..Case::new() }.decide(call)
    };
    let least = RUN_FEE + 50 + 1;
    expect!(decide_with(9000, None), NewTask(turn) if turn.held.charge_micros == RUN_FEE + 50 + 1000);
    expect!(decide_with(least, None), NewTask(turn) if turn.held.charge_micros == least);
    expect!(decide_with(9000, Some(400)), NewTask(turn) if turn.held.charge_micros == 400);
    expect!(decide_with(least - 1, None), Refused(Refusal::Funds(Shortfall::Balance)));
    expect!(decide_with(9000, Some(least - 1)), Refused(Refusal::Funds(Shortfall::Budget)));
}

// Requests in one batch

#[test]
fn the_second_task_of_a_new_context_queues_in_the_firsts_conversation() {
    let [first, second] = Case::new().decide_all([call("One").in_context("c"), call("Two").in_context("c")]);
    let first = expect!(first, NewTask(turn) => &turn.placement);
    let second = expect!(second, Queued(turn) => &turn.placement);
    assert_eq!(second.conversation_id, first.conversation_id);
    assert_eq!((first.opens_conversation, second.opens_conversation), (true, false));
}

#[test]
fn a_retry_in_the_same_batch_finds_its_task_and_can_give_it_a_request_id() {
    let original = call("Hi");
    let [first, retry, by_header, reused] = Case::new().decide_all([
        original.clone(),
        original.with_header("r1"),
        call("Hi").with_header("r1"),
        call("Bye").with_header("r1"),
    ]);
    let first = expect!(first, NewTask(turn) => turn.placement.task_id);
    expect!(retry, Retry { task_id, header_claim } if *task_id == first && *header_claim == Some(digest("r1")));
    expect!(by_header, Retry { task_id, header_claim: None } if *task_id == first);
    expect!(reused, Refused(Refusal::RequestIdReused));
}

#[test]
fn only_one_of_two_replies_resumes_a_task() {
    let mut case = Case::new();
    let task_id = case.add_task(|_| {});
    let [first, second] = case.decide_all([call("This").for_task(task_id), call("That").for_task(task_id)]);
    expect!(first, Resume(_));
    expect!(second, Refused(Refusal::NotPaused(State::Working)));
}

#[test]
fn only_one_of_two_resends_resumes_a_task_and_the_other_follows_it() {
    let mut case = Case::new();
    let decided = case.add_task_for_owner(|_| {});
    let [first, second] = case.decide_all([call("Refund it").in_context("c"), call("Refund it").in_context("c")]);
    expect!(first, Resume(_));
    expect!(second, Retry { task_id, .. } if *task_id == decided);
}

#[test]
fn a_reply_and_a_new_task_take_their_context_in_the_order_of_arrival() {
    let with_paused_task = || {
        let mut case = Case::new();
        let conversation_id = case.add_context("c", false);
        let task_id = case.add_task(|task| task.conversation_id = conversation_id);
        (case, call("That one").for_task(task_id))
    };
    let (case, reply) = with_paused_task();
    expect!(case.decide_all([reply, call("Hi").in_context("c")]), [Resume(_), Queued(_)]);
    let (case, reply) = with_paused_task();
    expect!(case.decide_all([call("Hi").in_context("c"), reply]), [NewTask(_), QueuedResume(_)]);
}

#[test]
fn a_batch_shares_the_limit_on_tasks_in_flight() {
    let mut case = Case::new();
    case.caller().running = MAX_TASKS - 2;
    let decisions = case.decide_all([call("One").in_context("c"), call("Two").in_context("c"), call("Three")]);
    expect!(decisions, [NewTask(_), Queued(_), Refused(Refusal::TooManyInFlight { .. })]);
}

#[test]
fn a_batch_cannot_hold_the_same_money_twice() {
    let calls = || [call("One"), call("Two"), call("Three")];
    let poor = Case { free_micros: 3 * RUN_FEE - 1, ..Case::new() };
    expect!(poor.decide_all(calls()), [NewTask(_), NewTask(_), Refused(Refusal::Funds(Shortfall::Balance))]);
    let on_a_budget = Case { budget_left_micros: Some(3 * RUN_FEE - 1), ..Case::new() };
    expect!(on_a_budget.decide_all(calls()), [NewTask(_), NewTask(_), Refused(Refusal::Funds(Shortfall::Budget))]);
}

#[test]
fn a_refused_request_takes_no_claim_context_slot_or_money_from_the_next() {
    let mut case = Case { free_micros: RUN_FEE, ..Case::new() };
    case.caller().running = MAX_TASKS - 1;
    let cheap = call("Hi").in_context("c").with_header("r1");
    let first_step = Usage { input_tokens: 1000, ..Usage::default() };
    let dear = Call { plan: Ok(Plan { model: Some("any".into()), first_step, priced_model: None }), ..cheap.clone() };
    let [refused, accepted] = case.decide_all([dear, cheap]);
    expect!(refused, Refused(Refusal::Funds(Shortfall::Balance)));
    expect!(accepted, NewTask(turn) if turn.placement.opens_conversation && turn.header_claim.is_some());
}
