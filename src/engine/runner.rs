//! Runs one turn under a lease.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::FutureExt;
use opentelemetry::context::FutureExt as _;
use opentelemetry::trace::SpanKind;
use sea_orm::FromQueryResult;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::delegation::Parent;
use super::journal::Journal;
use super::turn_config::{Meter, TurnConfig};
use super::{Engine, leases, queries, task_not_found};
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
pub struct TurnRecord {
    pub agent_id: AgentId,
    pub caller_id: CallerId,
    pub quota_id: QuotaId,
    pub conversation_id: ConversationId,
    pub context_id: String,
    pub turn: i32,
    pub epoch: i32,
    pub terms: TurnConfig,
    pub meter: Meter,
    pub held_micros: i64,
    pub started_at: DateTime<Utc>,
    pub recovered: bool,
    pub checkpoint: Option<String>,
}

pub struct Run {
    pub record: TurnRecord,
    pub agent: Arc<agent::Model>,
    pub snapshot: Snapshot,
    pub opens_conversation: bool,
}

impl Run {
    fn turn(&mut self) -> Option<Turn> {
        let (task_id, terms) = (self.snapshot.id, &self.record.terms);
        Some(Turn {
            task_id,
            root_task_id: terms.root_task_id(task_id),
            number: self.record.turn,
            recovered: self.record.recovered,
            agent: self.agent.clone(),
            conversation_id: self.record.conversation_id,
            opens_conversation: self.opens_conversation,
            policy: terms.policy(),
            model: terms.model.clone(),
            knowledge_base: terms.knowledge_base,
            takes_hitl: terms.takes_hitl,
            message: self.snapshot.request()?.clone(),
            request_metadata: std::mem::take(&mut self.snapshot.request_metadata),
            artifacts: self.snapshot.task.artifacts.clone().unwrap_or_default(),
            checkpoint: self.record.checkpoint.take(),
        })
    }
}

/// Runs a turn that has just been accepted.
pub async fn start(engine: &Arc<Engine>, run: Box<Run>) {
    let lease = engine.leases.hold(run.snapshot.id, run.record.epoch);
    lease.stop.run_until_cancelled(observed(engine, run)).await;
}

/// Runs a turn from what is stored, under a lease that has just been taken. If that fails, the lease lapses.
pub fn take_over(engine: &Arc<Engine>, task_id: TaskId, epoch: i32) -> JoinHandle<()> {
    let owner = engine.clone();
    engine.runs.spawn(async move {
        let lease = owner.leases.hold(task_id, epoch);
        let resume = async {
            if let Ok(run) = retry_in_outage(|| restore(&owner, task_id, epoch)).await {
                METRICS.recovered_runs.inc_by(run.record.recovered.into());
                observed(&owner, Box::new(run)).await;
            }
        };
        lease.stop.run_until_cancelled(resume).await;
    })
}

/// Whichever replica runs a turn, it is in the trace of the call that began it.
fn observed(engine: &Arc<Engine>, run: Box<Run>) -> impl Future<Output = ()> {
    let log = tracing::error_span!(parent: None, "run", org_id = %run.agent.org_id, task_id = %run.snapshot.id);
    let trace = traces::begin_under(&run.record.terms.trace, "run", SpanKind::Internal);
    // Boxed, since each wrapper would otherwise hold room for a copy of it.
    let scope = Scope::of_run(&engine.memory, run.agent.org_id);
    scope.run(Box::pin(drive(engine, run))).instrument(log).with_context(trace)
}

async fn drive(engine: &Arc<Engine>, mut run: Box<Run>) {
    traces::note("org_id", run.agent.org_id);
    traces::note("task_id", run.snapshot.id);
    let mut held = Held::default();
    let checkpoint_bytes = run.record.checkpoint.as_ref().map_or(0, String::len);
    held.add(BASE_BYTES + (run.snapshot.log_bytes + checkpoint_bytes) * RUN_COPIES);
    let Some(turn) = run.turn() else { return };
    let (record, waiting) = (run.record, run.snapshot.state == State::Submitted);
    let mut journal = Journal::new(engine, run.agent.org_id, &record, run.snapshot);
    if waiting && journal.announce_start().await.is_err() {
        return;
    }
    let (output, signals) = Output::channel();
    let handover = Handover::new(&engine.draining);
    let work = async {
        let ending = answer(engine, &turn, &record, &output, &handover).await;
        // An outage of our own is no reason to fail the caller's task, and no crash.
        if ending.as_ref().is_err_and(Failure::is_outage) {
            tokio::time::sleep(WAIT_AFTER_OUTAGE).await;
            handover.request().await;
        }
        handover.forbid();
        output.end(ending);
        std::future::pending().await
    };
    // The runtime goes first, so that a turn that is over at once takes one commit.
    tokio::select! {
        biased;
        () = work => return,
        _ = journal.keep(signals) => return,
        () = handover.due() => {}
    }
    Box::pin(leases::hand_over(engine, turn.task_id, record.epoch)).await.ok();
}

async fn answer(
    engine: &Arc<Engine>,
    turn: &Turn,
    record: &TurnRecord,
    output: &Output,
    handover: &Handover<'_>,
) -> Result<Ending, Failure> {
    let limit = record.terms.run_timeout;
    let time_left = limit.as_limit().saturating_sub((clock::now() - record.started_at).to_std().unwrap_or_default());
    let parent = Parent { engine, turn, config: &record.terms, caller_id: record.caller_id, quota_id: record.quota_id };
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

async fn restore(engine: &Engine, task_id: TaskId, epoch: i32) -> Result<Run> {
    let _room = room_to_load(engine, task_id).await?;
    let row = sql("SELECT * FROM task WHERE id = $1 AND epoch = $2", [task_id.into(), epoch.into()]);
    let record = TurnRecord::find_by_statement(row).one(&engine.db).await?.ok_or_else(task_not_found)?;
    let agent = agents::by_id_in_any_org(&engine.db, record.agent_id).await?.ok_or_else(task_not_found)?;
    let log = queries::log_after(&engine.db, task_id, 0, &mut Held::uncounted()).await?;
    let snapshot = Snapshot::empty(task_id, record.context_id.clone()).with(log);
    Ok(Run { record, agent: Arc::new(agent), snapshot, opens_conversation: false })
}

/// For the task's log and checkpoint. The run holds nothing yet, so it can wait for as long as that takes.
async fn room_to_load(engine: &Engine, task_id: TaskId) -> Result<Held> {
    const SIZE: &str = "
        SELECT json_build_array(org_id, coalesce(octet_length(checkpoint), 0) + (
            SELECT coalesce(sum(octet_length(body)), 0) FROM task_event WHERE task_id = $1
        ))::text FROM task WHERE id = $1";
    let found = json_rows(&engine.db, sql(SIZE, [task_id.into()])).await?.pop();
    let (org_id, bytes): (OrgId, usize) = found.ok_or_else(task_not_found)?;
    let mut held = Scope::of_run(&engine.memory, org_id).enter(Held::default);
    while held.grow(bytes * RUN_COPIES).await.is_err() {}
    Ok(held)
}
