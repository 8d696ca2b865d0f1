//! Runs one turn under a lease.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::FutureExt;
use opentelemetry::KeyValue;
use opentelemetry::context::FutureExt as _;
use opentelemetry::trace::SpanKind;
use sea_orm::{ConnectionTrait, FromQueryResult};
use tokio::task::JoinHandle;
use tracing::Instrument;
use uuid::Uuid;

use super::delegation::Parent;
use super::journal::Journal;
use super::turn_config::{Meter, TurnConfig};
use super::{Engine, leases, log, task_not_found};
use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::base::memory::{self, BASE_BYTES, Held, RUN_COPIES, Scope};
use crate::base::telemetry::metrics::METRICS;
use crate::base::telemetry::traces;
use crate::features::agents;
use crate::model::failure::{Failure, Reason};
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId, QuotaId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::runtime;
use crate::runtime::handover::Handover;
use crate::runtime::output::Output;
use crate::runtime::{Ending, Host, Turn};
use crate::store::entity::agent;
use crate::store::{json_rows, retry_in_outage, sql};

/// So that a run which keeps finding Portico unavailable does not spin.
const WAIT_AFTER_OUTAGE: Duration = Duration::from_secs(1);

/// A turn as its task's row has it.
#[derive(FromQueryResult)]
pub(crate) struct StoredTurn {
    pub(crate) agent_id: AgentId,
    pub(crate) caller_id: CallerId,
    pub(super) quota_id: QuotaId,
    pub(crate) conversation_id: ConversationId,
    pub(crate) context_id: String,
    pub(crate) turn: i32,
    pub(crate) epoch: i32,
    #[sea_orm(alias = "terms")]
    pub(crate) config: TurnConfig,
    pub(crate) meter: Meter,
    pub(crate) held_micros: i64,
    pub(crate) provider_held_micros: i64,
    pub(super) started_at: DateTime<Utc>,
    /// An earlier run of this turn was interrupted or handed over.
    pub(crate) recovered: bool,
    pub(super) revision: Option<i32>,
    pub(crate) checkpoint: Option<String>,
    pub(super) request_id: Option<Uuid>,
    pub(super) client_request_id: Option<String>,
}

impl StoredTurn {
    /// The caller's `X-Request-Id`. A sub-agent's turn goes by that of the call which began its chain.
    fn logged_request_id(&self) -> Option<&str> {
        self.client_request_id.as_deref().or_else(|| self.config.lineage.as_ref()?.client_request_id.as_deref())
    }
}

pub(crate) struct Run {
    pub(crate) stored: StoredTurn,
    pub(crate) agent: Arc<agent::Model>,
    pub(crate) snapshot: Snapshot,
    pub(super) transcript: Vec<String>,
    pub(crate) opens_conversation: bool,
}

impl Run {
    /// The turn as its runtime gets it. What the journal has no use for, such as the checkpoint, is moved into it.
    fn take_turn(&mut self) -> Option<Turn> {
        let task_id = self.snapshot.id;
        let config = &self.stored.config;
        Some(Turn {
            task_id,
            root_task_id: config.root_task_id(task_id),
            number: self.stored.turn,
            recovered: self.stored.recovered,
            agent: self.agent.clone(),
            caller_id: self.stored.caller_id,
            conversation_id: self.stored.conversation_id,
            opens_conversation: self.opens_conversation,
            policy: config.policy(),
            model: config.model.clone(),
            is_capped: !config.caps(task_id).is_empty(),
            knowledge_base: config.knowledge_base,
            takes_hitl: config.takes_hitl,
            message: self.snapshot.request()?.clone(),
            request_metadata: std::mem::take(&mut self.snapshot.request_metadata),
            prior: self.snapshot.prior.take(),
            artifacts: self.snapshot.task.artifacts.clone().unwrap_or_default(),
            checkpoint: self.stored.checkpoint.take(),
            transcript: std::mem::take(&mut self.transcript),
        })
    }

    /// Frees the box, which a partial move would keep until the run ends.
    fn into_parts(self: Box<Self>) -> (StoredTurn, Snapshot) {
        (self.stored, self.snapshot)
    }
}

/// Runs a turn that has just been accepted.
pub(crate) async fn start(engine: &Arc<Engine>, run: Box<Run>) {
    let lease = engine.leases.hold(run.snapshot.id, run.stored.epoch);
    lease.stop.run_until_cancelled(run_traced(engine, run)).await;
}

/// Runs a turn from what is stored, under a lease that has just been taken. If that fails, the lease lapses.
pub(super) fn take_over(engine: &Arc<Engine>, task_id: TaskId, epoch: i32) -> JoinHandle<()> {
    let runs = &engine.runs;
    let engine = engine.clone();
    runs.spawn(async move {
        let lease = engine.leases.hold(task_id, epoch);
        let resume = async {
            if let Ok(run) = retry_in_outage(|| load_run(&engine, task_id, epoch)).await {
                METRICS.recovered_runs.inc_by(run.stored.recovered.into());
                run_traced(&engine, Box::new(run)).await;
            }
        };
        lease.stop.run_until_cancelled(resume).await;
    })
}

/// Whichever replica runs a turn, it is in the trace of the call that began it.
fn run_traced(engine: &Arc<Engine>, run: Box<Run>) -> impl Future<Output = ()> {
    let log = tracing::error_span!(
        parent: None,
        "run",
        org_id = %run.agent.org_id,
        agent = run.agent.slug,
        task_id = %run.snapshot.id,
        request_id = run.stored.request_id.map(tracing::field::display),
        client_request_id = run.stored.logged_request_id(),
    );
    let trace = traces::begin_under(&run.stored.config.trace, "invoke_agent", SpanKind::Internal);
    traces::describe(&trace, || (format!("invoke_agent {}", run.agent.slug), span_attributes(&run)));
    // Boxed, since each wrapper would otherwise hold room for a copy of it.
    let scope = Scope::of_run(&engine.memory, run.agent.org_id);
    scope.run(Box::pin(run_turn(engine, run))).instrument(log).with_context(trace)
}

/// Those that start with `gen_ai` are OpenTelemetry's.
fn span_attributes(run: &Run) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("gen_ai.operation.name", "invoke_agent"),
        KeyValue::new("gen_ai.agent.id", run.agent.id.to_string()),
        KeyValue::new("gen_ai.agent.name", run.agent.slug.clone()),
        KeyValue::new("gen_ai.conversation.id", run.stored.context_id.clone()),
        KeyValue::new("org_id", run.agent.org_id.to_string()),
        KeyValue::new("agent", run.agent.slug.clone()),
        KeyValue::new("task_id", run.snapshot.id.to_string()),
    ];
    if let Some(model) = &run.stored.config.model {
        attributes.push(KeyValue::new("gen_ai.request.model", model.clone()));
    }
    if let Some(id) = run.stored.logged_request_id() {
        attributes.push(KeyValue::new("client_request_id", id.to_owned()));
    }
    attributes
}

async fn run_turn(engine: &Arc<Engine>, mut run: Box<Run>) {
    let mut held = Held::default();
    let checkpoint_bytes = run.stored.checkpoint.iter().chain(&run.transcript).map(String::len).sum::<usize>();
    held.add(BASE_BYTES + (run.snapshot.log_bytes + checkpoint_bytes) * RUN_COPIES);
    let Some(turn) = run.take_turn() else { return };
    let (stored, snapshot) = run.into_parts();
    let was_queued = snapshot.state == State::Submitted;
    let mut journal = Journal::new(engine, turn.agent.org_id, &stored, snapshot, turn.transcript.len());
    if was_queued && journal.announce_start().await.is_err() {
        return;
    }
    let (output, signals) = Output::channel();
    engine.leases.note_journal(turn.task_id, stored.epoch, output.sender());
    let handover = Handover::new(&engine.draining);
    let work = async {
        let ending = call_runtime(engine, &turn, &stored, &output, &handover).await;
        // An outage of our own must not fail the caller's task or count as a crash, so the turn is handed over.
        if ending.as_ref().is_err_and(Failure::is_outage) {
            tokio::time::sleep(WAIT_AFTER_OUTAGE).await;
            handover.request().await;
        }
        handover.forbid();
        output.end(ending);
        // The run ends when the journal has committed the ending.
        std::future::pending().await
    };
    // The runtime is polled first. If it answers at once, the journal finds all of its signals, and makes one commit.
    tokio::select! {
        biased;
        () = work => return,
        _ = journal.run(signals) => return,
        () = handover.due() => {}
    }
    Box::pin(leases::hand_over(engine, turn.task_id, stored.epoch)).await.ok();
}

async fn call_runtime(
    engine: &Arc<Engine>,
    turn: &Turn,
    stored: &StoredTurn,
    output: &Output,
    handover: &Handover<'_>,
) -> Result<Ending, Failure> {
    let limit = stored.config.run_timeout;
    let time_left = limit.as_limit().saturating_sub((clock::now() - stored.started_at).to_std().unwrap_or_default());
    let parent = Parent {
        engine,
        turn,
        config: &stored.config,
        caller_id: stored.caller_id,
        quota_id: stored.quota_id,
        client_request_id: stored.logged_request_id(),
    };
    let host = Host { services: &engine.services, output, handover, delegator: &parent };
    let work = AssertUnwindSafe(runtime::of(&turn.agent.runtime).run(turn, &host)).catch_unwind();
    let outcome = tokio::select! {
        biased;
        () = memory::run_is_shed() => return Err(Failure::new(Reason::Overloaded, "The server had no memory to spare for this run.")),
        outcome = tokio::time::timeout(time_left, work) => outcome,
    };
    match outcome {
        Ok(Ok(ending)) => ending,
        Ok(Err(_)) => Err(Error::internal(format_args!("the run of task {} panicked", turn.task_id)).into()),
        Err(_) => {
            runtime::of(&turn.agent.runtime).note_timeout(&turn.agent, &engine.services);
            Err(Failure::new(Reason::RunTimeout, format!("The run passed the agent's time limit of {limit}.")))
        }
    }
}

async fn load_run(engine: &Engine, task_id: TaskId, epoch: i32) -> Result<Run> {
    let _reserved = reserve_memory(engine, task_id).await?;
    let row = sql("SELECT * FROM open_task WHERE id = $1 AND epoch = $2", [task_id.into(), epoch.into()]);
    let stored = StoredTurn::find_by_statement(row).one(&engine.db).await?.ok_or_else(task_not_found)?;
    let agent = agents::by_id_in_any_org(&engine.db, stored.agent_id).await?.ok_or_else(task_not_found)?;
    // A turn that waited or was recovered runs on the agent as it is now.
    if stored.revision != Some(agent.revision) {
        let note = "UPDATE open_task SET revision = $3 WHERE id = $1 AND epoch = $2";
        engine.db.execute_raw(sql(note, [task_id.into(), epoch.into(), agent.revision.into()])).await?;
    }
    let log = log::after(&engine.db, task_id, 0, &mut Held::uncounted()).await?;
    let snapshot = Snapshot::empty(task_id, stored.context_id.clone()).with(log);
    let entries = sql("SELECT body FROM transcript_entry WHERE task_id = $1 ORDER BY position", [task_id.into()]);
    let entries = engine.db.query_all_raw(entries).await?;
    let transcript = entries.iter().map(|row| row.try_get_by_index(0)).collect::<Result<_, _>>()?;
    Ok(Run { stored, agent: Arc::new(agent), snapshot, transcript, opens_conversation: false })
}

/// Reserves room for the task's log and checkpoint. The run holds nothing yet, so it can wait for as long as that takes.
async fn reserve_memory(engine: &Engine, task_id: TaskId) -> Result<Held> {
    let size = format!(
        "SELECT json_build_array(org_id, coalesce(octet_length(checkpoint), 0) + {} + (
            SELECT coalesce(sum(octet_length(body)), 0) FROM transcript_entry WHERE task_id = $1
        ))::text FROM open_task WHERE id = $1",
        log::bytes_sql("$1"),
    );
    let found = json_rows(&engine.db, sql(&size, [task_id.into()])).await?.pop();
    let (org_id, bytes): (OrgId, usize) = found.ok_or_else(task_not_found)?;
    let mut held = Scope::of_run(&engine.memory, org_id).enter(Held::default);
    // Each try does its own waiting.
    while held.grow(bytes * RUN_COPIES).await.is_err() {}
    Ok(held)
}
