//! Every commit after a turn is accepted. It appends events and raises holds, and when an event ends the turn it
//! also settles it. A run's finish, a cancel, a revocation and an expiry are all this one commit.

mod locked;
mod rows;
mod run_fee;

use std::sync::Arc;

use serde_json::json;
use uuid::Uuid;

pub use self::locked::Locked;
use self::locked::TaskRow;
use self::rows::{EndedTurn, Rows, Wakeups};
use super::event_rows::EventRow;
use super::queries;
use super::turn_config::Meter;
use crate::base::error::{Error, Result};
use crate::base::json;
use crate::base::memory::Held;
use crate::features::approvals;
use crate::features::billing::funds::Funds;
use crate::model::enums::{ApprovalStatus, Source};
use crate::model::event::{Event, Logged, USAGE_KEY};
use crate::model::exchange::Exchange;
use crate::model::ids::{OrgId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::model::tariff::{Need, Tariff, Usage};
use crate::protocol;
use crate::runtime::pause::{self, ApprovalRequest};
use crate::store::batch::Commit;
use crate::store::compound::Compound;
use crate::store::entity::approval;
use crate::store::transaction::Transaction;

/// A guess that keeps a batch to a few such logs.
const UNKNOWN_LOG_BYTES: usize = 512 << 10;

pub struct TaskUpdate {
    pub org_id: OrgId,
    pub task_id: TaskId,
    pub author: Author,
    /// Only the last one can end the turn.
    pub events: Vec<Event>,
    pub meter: Option<Meter>,
    pub checkpoint: Option<String>,
    pub need: Option<Need>,
    pub owner_wait: Option<OwnerWait>,
    /// The ended turn. Without it, the turn is read back from the log.
    pub exchange: Option<Exchange>,
    /// About the size of that log.
    pub read_back_bytes: usize,
}

/// A pause for an owner's decision.
pub struct OwnerWait {
    pub approvals: Vec<ApprovalRequest>,
    /// The parts that, sent again, mean this task.
    pub resend_digests: Vec<Uuid>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// The holder of the lease, who has seen the log up to `after_seq`.
    Runner { epoch: i32, after_seq: i32 },
    /// A cancel or a revocation. It takes the lease away.
    Outsider,
    /// The expiry of a pause.
    Clock,
    /// An owner's decision. It adds to the log of a task that waits for it, and leaves the task paused.
    Decider,
}

pub struct Recorded {
    /// False if the task has moved on: another epoch, an ended turn, or a pause that was answered in time.
    pub applied: bool,
    pub log: Arc<[Logged]>,
    /// The task's hold, or why `need` could not be met.
    pub held_micros: Result<i64>,
    /// The epoch whose run must now stop.
    pub fenced_epoch: Option<i32>,
    /// The source, last state and charge of a turn that this ended.
    pub settled: Option<(Source, State, i64)>,
    /// Of the whole batch.
    pub aftermath: Wakeups,
}

impl TaskUpdate {
    pub fn outside(org_id: OrgId, task_id: TaskId, author: Author, ending: Event) -> Self {
        Self {
            org_id,
            task_id,
            author,
            events: vec![ending],
            meter: None,
            checkpoint: None,
            need: None,
            owner_wait: None,
            exchange: None,
            read_back_bytes: if author == Author::Outsider { UNKNOWN_LOG_BYTES } else { 0 },
        }
    }

    pub fn moves_money(&self) -> bool {
        self.need.is_some() || self.events.last().is_some_and(Event::ends_turn)
    }
}

impl Recorded {
    fn without_events(applied: bool, held_micros: Result<i64>) -> Self {
        Self {
            applied,
            log: Arc::new([]),
            held_micros,
            fenced_epoch: None,
            settled: None,
            aftermath: Wakeups::default(),
        }
    }
}

pub struct Record;

/// The organization of each amendment that moves money must be among those that are locked. The batch's rows and
/// every movement of the funds are written together with the steps that `statement` already has.
pub async fn write(
    txn: &Transaction,
    Locked { funds, tasks: stored }: Locked,
    batch: &[&TaskUpdate],
    statement: Compound,
) -> Result<Vec<Result<Recorded>>> {
    let mut book = UpdateBatch { txn, funds, rows: Rows::default() };
    let mut outcomes = Vec::with_capacity(batch.len());
    for amendment in batch {
        let task = book.rows.tasks.get(&amendment.task_id).or(stored.get(&amendment.task_id));
        outcomes.push(match task.filter(|task| task.org_id == amendment.org_id).cloned() {
            Some(task) => book.amend(task, amendment).await?,
            None => Ok(Recorded::without_events(false, Ok(0))),
        });
    }
    let aftermath = book.rows.write(txn, &book.funds, statement).await?;
    outcomes.iter_mut().flatten().for_each(|recorded| recorded.aftermath = aftermath);
    Ok(outcomes)
}

impl Commit for Record {
    type Request = TaskUpdate;
    type Outcome = Result<Recorded>;

    async fn write(&self, txn: &Transaction, batch: &[&TaskUpdate]) -> Result<Vec<Result<Recorded>>> {
        let payers = batch.iter().filter(|amendment| amendment.moves_money()).map(|amendment| amendment.org_id);
        write(txn, Locked::take(txn, &payers.collect(), batch).await?, batch, Compound::default()).await
    }

    fn weight(amendment: &TaskUpdate) -> usize {
        let exchange = amendment.exchange.iter().flat_map(|exchange| [&exchange.request, &exchange.reply]);
        amendment.events.iter().map(Event::weight).sum::<usize>()
            + exchange.map(|parts| protocol::weight_of(parts)).sum::<usize>()
            + amendment.checkpoint.as_ref().map_or(0, String::len)
            + amendment.read_back_bytes
    }
}

struct UpdateBatch<'a> {
    txn: &'a Transaction,
    funds: Funds,
    rows: Rows,
}

impl UpdateBatch<'_> {
    /// The outer error is the database's, and fails the batch. The inner one refuses this amendment alone.
    async fn amend(&mut self, mut task: TaskRow, amendment: &TaskUpdate) -> Result<Result<Recorded>> {
        let entitled = match amendment.author {
            Author::Runner { epoch, .. } => epoch == task.epoch,
            Author::Outsider => task.open,
            Author::Decider => task.state.is_paused() && task.resend_digests.is_some(),
            Author::Clock => task.state.is_paused() && task.overdue,
        };
        if !entitled {
            return Ok(Ok(Recorded::without_events(false, Ok(task.held_micros))));
        }
        // Only the runner writes in its epoch. If the log is longer than it knows, this is the retry of a commit
        // that went through, and only the hold is left to report.
        if matches!(amendment.author, Author::Runner { after_seq, .. } if after_seq != task.last_seq) {
            let held_micros = self.adjust_hold(&mut task, amendment.need);
            self.rows.tasks.insert(task.id, task);
            return Ok(Ok(Recorded::without_events(true, held_micros)));
        }

        let (before, mut settled) = (task.state, None);
        let mut log = match advance(&mut task, amendment) {
            Ok(log) => log,
            Err(refusal) => return Ok(Err(refusal)),
        };
        // A child's request can be decided just before its parent pauses for it, when there is nobody to tell yet.
        if amendment.owner_wait.as_ref().is_some_and(|wait| wait.approvals.is_empty())
            && !approvals::any_undecided(self.txn, task.terms.root_task_id(task.id)).await?
            && let Some(Logged { event: Event::Status { message, .. }, .. }) = log.last_mut()
        {
            *message = Some(pause::decision_is_in());
        }
        task.meter = amendment.meter.unwrap_or(task.meter);
        task.checkpoint = amendment.checkpoint.clone().or(task.checkpoint);
        if !task.state.is_running() {
            if before.is_running() {
                let exchange = self.exchange(amendment, &log).await?;
                let is_waived = log.last().is_some_and(|last| run_fee::is_waived(&last.event, &task.meter));
                let tariff = if is_waived { task.terms.tariff.without_run_fee() } else { task.terms.tariff };
                settled = Some((task.terms.source, task.state, self.settle(&mut task, tariff, exchange)));
            }
            come_to_rest(&mut task, &mut log);
            self.tend_approvals(&mut task, amendment);
            let cut_short = matches!(task.state, State::Canceled | State::Failed) && (task.started || task.turn > 1);
            self.rows
                .abandoned
                .extend((cut_short && task.terms.works_elsewhere).then(|| (task.id, task.checkpoint.clone())));
        }
        task.has_checkpoint |= amendment.checkpoint.is_some();
        let held_micros = self.adjust_hold(&mut task, amendment.need);
        let fenced_epoch = (!matches!(amendment.author, Author::Runner { .. })).then_some(task.epoch);
        task.epoch += i32::from(fenced_epoch.is_some());
        if task.state != before || amendment.author == Author::Decider {
            self.rows.notify.push((task.id, task.last_seq));
        }
        self.rows.events.extend(log.iter().map(|logged| EventRow::new(task.id, logged)));
        self.rows.tasks.insert(task.id, task);
        Ok(Ok(Recorded {
            applied: true,
            log: log.into(),
            held_micros,
            fenced_epoch,
            settled,
            aftermath: Wakeups::default(),
        }))
    }

    fn adjust_hold(&mut self, task: &mut TaskRow, need: Option<Need>) -> Result<i64> {
        if let Some(need) = need.filter(|_| task.state.is_running()) {
            let surplus = (task.held_micros - need.most_micros).max(0);
            self.funds.settle(task.payer(), surplus, 0);
            task.held_micros -= surplus;
            task.held_micros = self.funds.hold(task.payer(), task.held_micros, need)?;
        }
        Ok(task.held_micros)
    }

    fn tend_approvals(&mut self, task: &mut TaskRow, amendment: &TaskUpdate) {
        let root_task_id = task.terms.root_task_id(task.id);
        // A request is filed with a checkpoint, so a task that had none before its end has none to close.
        if !task.open && task.has_checkpoint {
            let status =
                if amendment.author == Author::Clock { ApprovalStatus::Expired } else { ApprovalStatus::Withdrawn };
            self.rows.closed_approvals.push((root_task_id, task.id, status));
        }
        if amendment.author != Author::Decider {
            task.resend_digests = amendment.owner_wait.as_ref().map(|wait| wait.resend_digests.clone());
        }
        self.rows.approvals.extend(amendment.owner_wait.iter().flat_map(|wait| &wait.approvals).map(|request| {
            approval::Model {
                id: request.id,
                org_id: task.org_id,
                agent_id: task.agent_id,
                caller_id: task.caller_id,
                task_id: task.id,
                root_task_id,
                conversation_id: task.conversation_id,
                source: task.terms.source,
                tool: request.tool.clone(),
                connector: request.connector.clone(),
                arguments: json::text(&request.arguments),
                status: ApprovalStatus::Pending,
                reason: None,
                decided_by: None,
                decided_at: None,
                created_at: task.status_at,
            }
        }));
    }

    /// The request and the reply, as JSON.
    async fn exchange(&self, amendment: &TaskUpdate, ending: &[Logged]) -> Result<(String, String)> {
        let texts = |exchange: &Exchange| (json::text(&exchange.request), json::text(&exchange.reply));
        if let Some(exchange) = &amendment.exchange {
            return Ok(texts(exchange));
        }
        // Access must end however much its caller holds.
        let log = queries::log_after(self.txn, amendment.task_id, 0, &mut Held::uncounted()).await?;
        Ok(texts(&Snapshot::empty(amendment.task_id, String::new()).with(log).with(ending.to_vec()).exchange()))
    }

    /// Gives the charge.
    fn settle(&mut self, task: &mut TaskRow, tariff: Tariff, (request, reply): (String, String)) -> i64 {
        let usage = task.meter.turn();
        let cost_micros =
            self.funds.settle(task.payer(), task.held_micros, if task.started { tariff.cost(usage) } else { 0 });
        task.held_micros = 0;
        task.meter = Meter { settled: task.meter.settled + usage, ..Meter::default() };
        self.rows.turns.push(EndedTurn {
            task_id: task.id,
            turn: task.turn,
            org_id: task.org_id,
            agent_id: task.agent_id,
            root_agent_id: task.root_agent_id,
            caller_id: task.caller_id,
            quota_id: task.quota_id,
            conversation_id: task.conversation_id,
            state: task.state,
            request,
            reply,
            ran: task.started,
            source: task.terms.source,
            model: task.terms.model.clone(),
            usage,
            tariff,
            cost_micros,
        });
        cost_micros
    }
}

/// Numbers the events, and takes the task through their states.
fn advance(task: &mut TaskRow, amendment: &TaskUpdate) -> Result<Vec<Logged>> {
    let mut log = Vec::with_capacity(amendment.events.len());
    for event in &amendment.events {
        if let Some((next, at)) = event.transition() {
            let stays_paused = amendment.author == Author::Decider && next == task.state;
            if !stays_paused && !task.state.may_become(next) {
                return Err(Error::internal(format_args!("task {} cannot go from {} to {next}", task.id, task.state)));
            }
            (task.state, task.status_at) = (next, at);
        }
        task.last_seq += 1;
        log.push(Logged { seq: task.last_seq, event: event.clone() });
    }
    Ok(log)
}

/// Starts the pause's or the retention's clock, and reports the task's tokens with its last event.
fn come_to_rest(task: &mut TaskRow, log: &mut [Logged]) {
    task.open = !task.state.is_final();
    let rest = if task.open { task.terms.pause_timeout } else { task.terms.task_ttl };
    task.rest_seconds = Some(rest.as_limit().as_secs_f64());
    if let Some(Logged { event: Event::Status { metadata, .. }, .. }) = log.last_mut() {
        let Usage { input_tokens, output_tokens, tool_calls, estimated } = task.meter.settled;
        // In camel case, like the rest of an A2A reply.
        let usage = json!({
            "inputTokens": input_tokens, "outputTokens": output_tokens, "toolCalls": tool_calls, "estimated": estimated,
        });
        metadata.insert(USAGE_KEY, usage);
    }
}
