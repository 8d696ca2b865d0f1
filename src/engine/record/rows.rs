//! Writes the rows of a batch of updates. For most batches that is one statement.

use std::collections::HashMap;

use sea_orm::{ActiveEnum, ConnectionTrait};
use uuid::Uuid;

use super::charges::{self, Charge};
use super::ended_turns::{self, EndedTurn};
use super::locked::TaskRow;
use super::pauses::PauseEvents;
use super::{Wakeups, transcripts};
use crate::base::error::Result;
use crate::base::json;
use crate::engine::event_rows::{self, EventRow};
use crate::features::approvals;
use crate::model::enums::ApprovalStatus;
use crate::model::ids::{ConversationId, TaskId};
use crate::model::state::State;
use crate::store::compound::Compound;
use crate::store::entity::approval;
use crate::store::sql;
use crate::store::transaction::Transaction;

/// Whether a task waits for the context of one of the turns that were `recorded`. Such a task has no `due_at`.
///
/// It must be a lookup by conversation for each turn. `OFFSET 0` keeps the subquery from being merged into a join that
/// starts from the table, and `IS TRUE` keeps the planner from looking for the NULLs among every tenant's.
const ANY_WAITING: &str = "
    EXISTS (SELECT FROM recorded r, LATERAL (
        SELECT FROM open_task WHERE conversation_id = r.conversation_id AND (due_at IS NULL) IS TRUE OFFSET 0
    ) waiting)";

#[derive(Default)]
pub(crate) struct Rows<'a> {
    pub(crate) tasks: HashMap<TaskId, TaskRow>,
    /// The new ones. They can be large, so they are borrowed from their updates, and a stored one is never read.
    pub(super) checkpoints: HashMap<TaskId, &'a str>,
    pub(super) transcript: Vec<transcripts::Entry<'a>>,
    /// Of the turns that go on.
    pub(super) events: HashMap<TaskId, Vec<EventRow>>,
    pub(super) ended_turns: Vec<EndedTurn<'a>>,
    pub(super) charges: Vec<Charge>,
    pub(super) pause_events: Vec<PauseEvents>,
    /// The events that a task's webhooks are told of: task, sequence number and state.
    pub(super) notify: Vec<(TaskId, i32, State)>,
    /// Tasks whose work elsewhere must be stopped, each with its checkpoint if that is newer than the stored one.
    pub(crate) abandoned: Vec<(TaskId, Option<&'a str>)>,
    pub(crate) approvals: Vec<approval::Model>,
    pub(super) closed_approvals: Vec<ClosedApprovals>,
}

/// A task that has ended, and what its undecided approvals become.
pub(crate) struct ClosedApprovals {
    pub(crate) root_task_id: TaskId,
    pub(crate) task_id: TaskId,
    pub(crate) status: ApprovalStatus,
    /// No run has followed its last pause, so what was approved for that never ran either.
    pub(super) also_approved: bool,
}

impl Rows<'_> {
    pub(crate) async fn write(mut self, txn: &Transaction, mut statement: Compound) -> Result<Wakeups> {
        if self.tasks.is_empty() {
            statement.execute(txn).await?;
            return Ok(Wakeups::default());
        }
        // This comes first, because closing a task deletes its checkpoint.
        for (task_id, checkpoint) in &self.abandoned {
            abandon(txn, *task_id, *checkpoint).await?;
        }
        approvals::file(txn, &self.approvals).await?;
        for closed in &self.closed_approvals {
            approvals::close(txn, closed.root_task_id, closed.task_id, closed.status).await?;
        }
        let ended = self.ended_turns.iter().filter_map(|turn| self.tasks.get(&turn.task_id));
        let ended: Vec<ConversationId> = ended.map(|task| task.conversation_id).collect();
        let (closed, open): (Vec<&TaskRow>, Vec<&TaskRow>) =
            self.tasks.values().partition(|task| task.state.is_final());
        update_tasks(&mut statement, &open, &self.checkpoints);
        delete_tasks(&mut statement, &closed);
        self.transcript.retain(|entry| self.tasks.get(&entry.task_id).is_some_and(|task| !task.state.is_final()));
        transcripts::append(&mut statement, &self.transcript, "true");
        event_rows::append(&mut statement, self.events.into_values().flatten().collect(), "true");
        ended_turns::append(&mut statement, self.ended_turns);
        charges::append(&mut statement, &self.charges);

        // Few batches free a context or have a webhook to tell. So the statement only asks whether this one does, and
        // the work takes another.
        let any_waiting = if ended.is_empty() { "false" } else { ANY_WAITING };
        let notified = statement.array(&mut self.notify.iter().map(|(task_id, ..)| *task_id));
        let ask =
            format!("SELECT {any_waiting}, EXISTS (SELECT FROM webhook_endpoint WHERE task_id = ANY({notified}))");
        let Some(answer) = statement.query(txn, &ask).await?.pop() else { return Ok(Wakeups::default()) };
        let (any_waiting, any_webhooks): (bool, bool) = answer.try_get_many_by_index()?;
        // These need the turns' records, which may be from this batch.
        for closed in self.closed_approvals.iter().filter(|closed| closed.also_approved) {
            approvals::close_unused(txn, closed.task_id, closed.status).await?;
        }
        for events in self.pause_events {
            events.write(txn).await?;
        }
        Ok(Wakeups {
            freed_context: any_waiting && start_next_in_line(txn, ended).await?,
            queued_webhooks: any_webhooks && queue_webhooks(txn, self.notify).await?,
        })
    }
}

async fn abandon(txn: &Transaction, task_id: TaskId, new_checkpoint: Option<&str>) -> Result<()> {
    const ABANDON: &str = "
        INSERT INTO abandoned_task
        SELECT id, agent_id, conversation_id, turn, coalesce($2, checkpoint) FROM open_task WHERE id = $1";
    txn.execute_raw(sql(ABANDON, [task_id.into(), new_checkpoint.into()])).await?;
    Ok(())
}

fn update_tasks(statement: &mut Compound, tasks: &[&TaskRow], checkpoints: &HashMap<TaskId, &str>) {
    if tasks.is_empty() {
        return;
    }
    let ids = statement
        .table("changes", tasks)
        .column("id", |task| task.id)
        .column("state", |task| task.state.to_value())
        .column("first_text_at", |task| task.first_text_at)
        .column("status_at", |task| task.status_at)
        .column("last_seq", |task| task.last_seq)
        .column("epoch", |task| task.epoch)
        .column("held_micros", |task| task.held().charge_micros)
        .column("provider_held_micros", |task| task.held().provider_micros)
        .column("meter", |task| json::text(&task.meter))
        .column("resend_digests", |task| task.resend_digests.as_deref().map(array_literal))
        .column("checkpoint", |task| checkpoints.get(&task.id).copied())
        .column("expiry_seconds", |task| task.expires_in.map(|time| time.as_secs_f64()))
        .end();
    // A running task's `due_at` is the end of its lease. Once it pauses, it has no lease, that is its expiry, and its
    // turn's record has its opening. `= ANY` repeats the join's condition, so that the tasks are found by their primary key.
    let update = format!(
        "UPDATE open_task task SET
            state = c.state, status_at = c.status_at, first_text_at = c.first_text_at, last_seq = c.last_seq, epoch = c.epoch,
            held_micros = c.held_micros, meter = c.meter::jsonb, resend_digests = c.resend_digests::uuid[],
            provider_held_micros = c.provider_held_micros,
            checkpoint = coalesce(c.checkpoint, task.checkpoint), leased = leased AND c.expiry_seconds IS NULL,
            opening = CASE WHEN c.expiry_seconds IS NULL THEN opening END,
            due_at = coalesce(now() + make_interval(secs => c.expiry_seconds), due_at)
        FROM changes c WHERE task.id = ANY({ids}) AND task.id = c.id"
    );
    statement.step("updated", &update);
}

/// A task that has ended is only its turns' records from here on.
fn delete_tasks(statement: &mut Compound, tasks: &[&TaskRow]) {
    if tasks.is_empty() {
        return;
    }
    let ids = statement.array(&mut tasks.iter().map(|task| task.id));
    statement.step("closed", &format!("DELETE FROM open_task WHERE id = ANY({ids})"));
    if tasks.iter().any(|task| task.has_checkpoint) {
        statement.step("forgotten", &format!("DELETE FROM transcript_entry WHERE task_id = ANY({ids})"));
    }
}

/// A column travels as an array, and Postgres has no array of arrays of different lengths. So these go as text.
fn array_literal(digests: &[Uuid]) -> String {
    let digests: Vec<String> = digests.iter().map(Uuid::to_string).collect();
    format!("{{{}}}", digests.join(","))
}

/// Makes the first task in each of these conversations due, if it is waiting. Gives whether any was.
async fn start_next_in_line(txn: &Transaction, ended: Vec<ConversationId>) -> Result<bool> {
    // `ANY(ARRAY(...))` runs the subquery once, and then updates by primary key. `IS TRUE` keeps `due_at` a filter.
    const START: &str = "
        UPDATE open_task SET due_at = now()
        WHERE (due_at IS NULL) IS TRUE AND id = ANY(ARRAY(
            SELECT (
                SELECT id FROM open_task WHERE conversation_id = ended AND state IN ('submitted', 'working')
                ORDER BY queue_position LIMIT 1
            ) FROM unnest($1::uuid[]) ended
        ))";
    Ok(txn.execute_raw(sql(START, [ended.into()])).await?.rows_affected() > 0)
}

/// Adds a delivery to the outbox for each event and each of its task's push configs. Gives whether there were any.
async fn queue_webhooks(txn: &Transaction, events: Vec<(TaskId, i32, State)>) -> Result<bool> {
    // `LATERAL` looks each task up by index. `FOR KEY SHARE` passes over a config that is being deleted, whose foreign
    // key would otherwise fail the batch.
    const QUEUE: &str = "
        INSERT INTO webhook_delivery (org_id, endpoint_id, task_id, seq, event)
        SELECT e.org_id, e.id, n.task_id, n.seq, 'task.' || n.state
        FROM unnest($1::uuid[], $2::integer[], $3::text[]) n (task_id, seq, state),
        LATERAL (SELECT org_id, id FROM webhook_endpoint WHERE task_id = n.task_id FOR KEY SHARE) e";
    let (task_ids, seqs, states): (Vec<TaskId>, Vec<i32>, Vec<String>) =
        events.into_iter().map(|(task_id, seq, state)| (task_id, seq, state.to_value())).collect();
    Ok(txn.execute_raw(sql(QUEUE, [task_ids.into(), seqs.into(), states.into()])).await?.rows_affected() > 0)
}
