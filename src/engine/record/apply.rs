//! Applies a batch's updates to its locked tasks, in memory, and collects the rows that must be written.

use std::borrow::Cow;
use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde_json::json;

use super::charges::Charge;
use super::ended_turns::{EndedTurn, Lines};
use super::locked::{Locked, TaskRow};
use super::pauses::PauseEvents;
use super::rows::{ClosedApprovals, Rows};
use super::{Hold, Origin, Recorded, TaskUpdate, Wakeups, run_fee, transcripts};
use crate::base::error::{Error, Result};
use crate::base::json;
use crate::base::memory::Held;
use crate::engine::event_rows::EventRow;
use crate::engine::log;
use crate::engine::turn_config::Meter;
use crate::features::approvals;
use crate::features::billing::funds::Funds;
use crate::features::stats::tally::Outcome;
use crate::model::caps::{Caps, Costs, WantedHold};
use crate::model::enums::ApprovalStatus;
use crate::model::event::{Event, Logged, USAGE_KEY};
use crate::model::exchange::ExchangeJson;
use crate::model::failure::Reason;
use crate::model::ids::{QuotaId, TaskId};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::model::tariff::{Tariff, Usage};
use crate::runtime::pause::{self, ApprovalRequest};
use crate::store::compound::Compound;
use crate::store::entity::approval;
use crate::store::transaction::Transaction;

pub(crate) struct UpdateBatch<'a> {
    txn: &'a Transaction,
    funds: Funds,
    /// The tasks as they were read. Those that have changed since are in `rows`.
    stored: HashMap<TaskId, TaskRow>,
    rows: Rows<'a>,
}

impl<'a> UpdateBatch<'a> {
    pub(crate) fn new(txn: &'a Transaction, locked: Locked) -> Self {
        Self { txn, funds: locked.funds, stored: locked.tasks, rows: Rows::default() }
    }

    /// The outer error is the database's, and fails the batch. The inner one refuses this update alone.
    pub(crate) async fn apply(&mut self, update: &'a TaskUpdate) -> Result<Result<Recorded>> {
        // The update works on a copy, so one that is refused leaves nothing behind.
        let mut task = match self.rows.tasks.get(&update.task_id).or(self.stored.get(&update.task_id)) {
            Some(task) if task.org_id == update.org_id => task.clone(),
            _ => return Ok(Ok(Recorded::without_events(false, Ok(None)))),
        };
        if !still_applies(update.origin, &task) {
            return Ok(Ok(Recorded::without_events(false, Ok(None))));
        }
        // Only the runner writes in its epoch. If the log is longer than it knows, this is the retry of a commit
        // that went through, and only the hold is left to report.
        if matches!(update.origin, Origin::Runner { after_seq, .. } if after_seq != task.last_seq) {
            let held = self.adjust_hold(&mut task, update.hold);
            self.rows.tasks.insert(task.id, task);
            return Ok(Ok(Recorded::without_events(true, held)));
        }

        let state_before = task.state;
        let mut log = match append_events(&mut task, update) {
            Ok(log) => log,
            Err(refusal) => return Ok(Err(refusal)),
        };
        self.report_early_decision(&task, update, &mut log).await?;
        if let Some(meter) = &update.meter {
            task.meter = meter.clone();
        }
        if let Some(checkpoint) = &update.checkpoint {
            self.rows.checkpoints.insert(task.id, checkpoint);
        }
        self.rows.transcript.extend(transcripts::Entry::of(update));
        let mut fenced_epoch = None;
        if !matches!(update.origin, Origin::Runner { .. }) {
            fenced_epoch = Some(task.epoch);
            task.epoch += 1;
        }
        let mut settled = None;
        if task.state.is_running() {
            self.rows.events.entry(task.id).or_default().extend(event_rows(&task, &log));
        } else {
            if state_before.is_running() {
                let charge = self.settle(&mut task, &log);
                settled = Some((task.config.source, task.state, charge));
            }
            report_usage(&task, &mut log);
            if state_before.is_running() {
                self.end_turn(&task, update, &log).await?;
            } else {
                self.rows.pause_events.push(pause_events(&task, &log));
            }
            task.expires_in = Some(task.config.pause_timeout.as_limit());
            let has_run_since_pause = state_before.is_running() && task.started;
            self.update_approvals(&mut task, update, has_run_since_pause);
            if leaves_work_elsewhere(&task, update) {
                self.rows.abandoned.push((task.id, self.rows.checkpoints.get(&task.id).copied()));
            }
        }
        task.has_checkpoint |= update.checkpoint.is_some();
        let held = self.adjust_hold(&mut task, update.hold);
        if task.state != state_before || update.origin == Origin::OwnerDecision {
            self.rows.notify.push((task.id, task.last_seq, task.state));
        }
        self.rows.tasks.insert(task.id, task);
        let wakeups = Wakeups::default();
        Ok(Ok(Recorded { applied: true, log: log.into(), held, fenced_epoch, settled, wakeups }))
    }

    pub(crate) async fn write(self, mut statement: Compound) -> Result<Wakeups> {
        self.funds.write_movements(&mut statement);
        self.rows.write(self.txn, statement).await
    }

    /// A parent pauses for its child's approval just after the child does. If the owner decided in between, no paused
    /// task could be told, so the pause itself says that the decision is in.
    async fn report_early_decision(&self, task: &TaskRow, update: &TaskUpdate, log: &mut [Logged]) -> Result<()> {
        let waits_for_child = update.owner_wait.as_ref().is_some_and(|wait| wait.approvals.is_empty());
        if waits_for_child
            && !approvals::any_undecided(self.txn, task.config.root_task_id(task.id)).await?
            && let Some(Logged { event: Event::Status { message, .. }, .. }) = log.last_mut()
        {
            *message = Some(pause::decision_is_in());
        }
        Ok(())
    }

    /// Brings the hold into the range that the next step needs, and gives it.
    fn adjust_hold(&mut self, task: &mut TaskRow, wanted: Option<WantedHold>) -> Result<Option<Hold>> {
        let Some(wanted) = wanted.filter(|_| task.state.is_running()) else { return Ok(None) };
        let held = task.held();
        let caps = task.config.caps(task.id);
        let costs = self.funds.affordable_hold(task.payer(), &caps, held, wanted)?;
        let other_caps = Caps { tasks: Vec::new(), ..caps };
        let lowered_by_task_cap =
            !caps.tasks.is_empty() && self.funds.affordable_hold(task.payer(), &other_caps, held, wanted)? != costs;
        self.funds.change_hold(task.payer(), &caps, held, costs);
        task.set_held(costs);
        Ok(Some(Hold { costs, lowered_by_task_cap }))
    }

    /// Files the approvals that a pause asks for, and closes those that the task's end leaves undecided or unused.
    fn update_approvals(&mut self, task: &mut TaskRow, update: &TaskUpdate, has_run_since_pause: bool) {
        // An approval is filed with a checkpoint, so a task that had none before its end has none to close.
        if task.state.is_final() && task.has_checkpoint {
            let has_expired = update.origin == Origin::PauseExpiry;
            self.rows.closed_approvals.push(ClosedApprovals {
                root_task_id: task.config.root_task_id(task.id),
                task_id: task.id,
                status: if has_expired { ApprovalStatus::Expired } else { ApprovalStatus::Withdrawn },
                also_approved: !has_run_since_pause,
            });
        }
        if update.origin != Origin::OwnerDecision {
            task.resend_digests = update.owner_wait.as_ref().map(|wait| wait.resend_digests.clone());
        }
        if let Some(wait) = &update.owner_wait {
            self.rows.approvals.extend(wait.approvals.iter().map(|request| pending_approval(task, request)));
        }
    }

    /// Releases the turn's hold, and charges for what it used. Gives the charge.
    fn settle(&mut self, task: &mut TaskRow, log: &[Logged]) -> i64 {
        let fee_is_waived = log.last().is_some_and(|last| run_fee::is_waived(&last.event, &task.meter));
        let less_waiver = |tariff: Tariff| if fee_is_waived { tariff.without_run_fee() } else { tariff };
        let tariff = less_waiver(task.config.tariff);
        let usage = task.meter.turn();
        let held = task.held();
        let mut provider = std::mem::take(&mut task.meter.provider);
        // Its last run was lost, and no other has begun.
        if task.overdue || log.last().is_some_and(|last| last.event.reason() == Some(Reason::Interrupted)) {
            provider.lose_request(held.provider_micros);
        }
        provider.end_request();
        let cost = Costs {
            charge_micros: if task.started { tariff.cost(usage) } else { 0 },
            provider_micros: provider.cost_micros(),
        };
        let caps = task.config.caps(task.id);
        let charge = self.funds.settle(task.payer(), &caps, held, cost);
        let overrun_micros = if caps.is_empty() { 0 } else { (cost.provider_micros - held.provider_micros).max(0) };
        task.set_held(Costs::default());
        task.meter = Meter { settled: task.meter.settled + usage, ..Meter::default() };
        if task.started {
            self.rows.charges.push(Charge {
                task_id: task.id,
                turn: task.turn,
                org_id: task.org_id,
                agent_id: task.agent_id,
                root_agent_id: task.root_agent_id,
                caller_id: task.caller_id,
                shared_quota_id: (task.quota_id != QuotaId::of_caller(task.caller_id)).then_some(task.quota_id),
                source: task.config.source,
                model: task.config.model.clone(),
                labels: task.config.labels.clone(),
                end_user: task.config.end_user.clone(),
                usage,
                tariff,
                list_tariff: task.config.list_tariff.map(less_waiver),
                cost_micros: charge,
                provider,
                provider_budget_micros: caps.provider_budget_micros,
                max_task_cost_micros: task.config.max_task_cost_micros,
                overrun_micros,
                outcome: outcome(task, log),
            });
        }
        charge
    }

    /// Adds the turn's record, which takes the events that this batch has logged for it.
    async fn end_turn(&mut self, task: &TaskRow, update: &'a TaskUpdate, log: &[Logged]) -> Result<()> {
        let exchange = self.exchange(update, log).await?;
        let mut events = self.rows.events.remove(&task.id).unwrap_or_default();
        events.extend(event_rows(task, log));
        self.rows.ended_turns.push(EndedTurn {
            task_id: task.id,
            number: task.turn,
            state: task.state,
            reason: reason_for_ending(task, log),
            first_text_at: task.first_text_at,
            ended_at: task.status_at,
            last_seq: task.last_seq,
            epoch: task.epoch,
            ttl_seconds: ttl_seconds(task),
            end_user: task.config.end_user.clone(),
            exchange,
            has_stored_events: task.last_seq - task.first_seq > events.len() as i32,
            lines: Lines::of(events),
        });
        Ok(())
    }

    /// The turn's request and reply, as its conversation keeps them.
    async fn exchange(&self, update: &'a TaskUpdate, new_events: &[Logged]) -> Result<Cow<'a, ExchangeJson>> {
        if let Some(exchange) = &update.exchange {
            return Ok(Cow::Borrowed(exchange));
        }
        // It is read outside the memory budget, since a revocation must not fail because its caller has used that up.
        let stored = log::after(self.txn, update.task_id, 0, &mut Held::uncounted()).await?;
        let task = Snapshot::empty(update.task_id, String::new()).with(stored).with(new_events.to_vec());
        Ok(Cow::Owned(task.exchange()))
    }
}

/// The task may have moved on since the update was made.
fn still_applies(origin: Origin, task: &TaskRow) -> bool {
    match origin {
        Origin::Runner { epoch, .. } => epoch == task.epoch,
        Origin::Cancel => !task.state.is_final(),
        Origin::OwnerDecision => task.state.is_paused() && task.resend_digests.is_some(),
        Origin::PauseExpiry => task.state.is_paused() && task.overdue,
    }
}

/// Numbers the events, and takes the task through their states.
fn append_events(task: &mut TaskRow, update: &TaskUpdate) -> Result<Vec<Logged>> {
    let mut log = Vec::with_capacity(update.events.len());
    for event in &update.events {
        if let Some((next, at)) = event.transition() {
            let stays_paused = update.origin == Origin::OwnerDecision && next == task.state;
            if !stays_paused && !task.state.may_become(next) {
                return Err(Error::internal(format_args!("task {} cannot go from {} to {next}", task.id, task.state)));
            }
            task.state = next;
            task.status_at = at;
        }
        task.last_seq += 1;
        log.push(Logged { seq: task.last_seq, event: event.clone() });
    }
    task.first_text_at = task.first_text_at.or(update.first_text_at);
    Ok(log)
}

fn event_rows(task: &TaskRow, log: &[Logged]) -> impl Iterator<Item = EventRow> {
    log.iter().map(|logged| EventRow::new(task.id, logged))
}

/// A pause has none, whatever a remote agent has put in its message.
fn reason_for_ending(task: &TaskRow, log: &[Logged]) -> Option<Reason> {
    if task.state.is_final() { log.last()?.event.reason() } else { None }
}

fn ttl_seconds(task: &TaskRow) -> Option<i64> {
    task.state.is_final().then(|| task.config.task_ttl.as_limit().as_secs().cast_signed())
}

fn outcome(task: &TaskRow, log: &[Logged]) -> Outcome {
    let ms_until = |at: DateTime<Utc>| (at - task.accepted_at).num_milliseconds().clamp(0, i32::MAX.into()) as i32;
    Outcome {
        failed: task.state == State::Failed,
        reason: reason_for_ending(task, log),
        duration_ms: ms_until(task.status_at),
        first_text_ms: task.first_text_at.map(ms_until),
    }
}

fn pause_events(task: &TaskRow, log: &[Logged]) -> PauseEvents {
    PauseEvents {
        task_id: task.id,
        turn: task.turn,
        events: event_rows(task, log).collect(),
        state: task.state,
        reason: reason_for_ending(task, log),
        status_at: task.status_at,
        last_seq: task.last_seq,
        epoch: task.epoch,
        ttl_seconds: ttl_seconds(task),
    }
}

/// Reports the task's tokens with its last event.
fn report_usage(task: &TaskRow, log: &mut [Logged]) {
    if let Some(Logged { event: Event::Status { metadata, .. }, .. }) = log.last_mut() {
        let Usage { input_tokens, output_tokens, tool_calls, estimated, .. } = task.meter.settled;
        // In camel case, like the rest of an A2A reply.
        let usage = json!({
            "inputTokens": input_tokens, "outputTokens": output_tokens, "toolCalls": tool_calls, "estimated": estimated,
        });
        metadata.insert(USAGE_KEY, usage);
    }
}

/// Whether the task was cut short after a remote or coding agent had begun on it, which must then be told to stop.
fn leaves_work_elsewhere(task: &TaskRow, update: &TaskUpdate) -> bool {
    let has_ever_run = task.started || task.turn > 1;
    // Only in the first epoch can no earlier run have sent anything.
    let never_sent = task.epoch == 1 && update.meter.as_ref().is_some_and(|meter| meter.sent_nothing);
    let was_cut_short = matches!(task.state, State::Canceled | State::Failed);
    task.config.works_elsewhere && has_ever_run && !never_sent && was_cut_short
}

fn pending_approval(task: &TaskRow, request: &ApprovalRequest) -> approval::Model {
    approval::Model {
        id: request.id,
        org_id: task.org_id,
        agent_id: task.agent_id,
        caller_id: task.caller_id,
        task_id: task.id,
        root_task_id: task.config.root_task_id(task.id),
        conversation_id: task.conversation_id,
        source: task.config.source,
        tool: request.tool.clone(),
        tool_is_content: request.tool_is_content,
        connector: request.connector.clone(),
        arguments: json::text(&request.arguments),
        status: ApprovalStatus::Pending,
        reason: None,
        decided_by: None,
        decided_at: None,
        created_at: task.status_at,
    }
}
