//! Writes the rows of a batch of updates. For most batches that is one statement.

use std::collections::HashMap;

use sea_orm::{ActiveEnum, ConnectionTrait};
use uuid::Uuid;

use super::Wakeups;
use super::ended_turns::{self, EndedTurn};
use super::locked::TaskRow;
use crate::base::error::Result;
use crate::base::json;
use crate::engine::event_rows::{self, EventRow};
use crate::features::approvals;
use crate::model::enums::ApprovalStatus;
use crate::model::ids::TaskId;
use crate::store::compound::Compound;
use crate::store::entity::approval;
use crate::store::sql;
use crate::store::transaction::Transaction;

/// Whether a task waits for the context of one of the ended `turns`. Such a task has no `due_at`.
///
/// It must be a lookup in `task_open` for each turn. `OFFSET 0` keeps the subquery from being merged into a join that
/// starts from `task`, and `IS TRUE` keeps the planner from looking for the NULLs in `task_due`, among every tenant's.
const ANY_WAITING: &str = "
    EXISTS (SELECT FROM turns t, LATERAL (
        SELECT FROM task
        WHERE open AND root_agent_id = t.root_agent_id AND quota_id = t.quota_id AND conversation_id = t.conversation_id
          AND (due_at IS NULL) IS TRUE
        OFFSET 0
    ) waiting)";

#[derive(Default)]
pub(crate) struct Rows<'a> {
    pub(crate) tasks: HashMap<TaskId, TaskRow>,
    /// The new ones. They can be large, so they are borrowed from their updates, and a stored one is never read.
    pub(super) checkpoints: HashMap<TaskId, &'a str>,
    pub(crate) events: Vec<EventRow>,
    pub(super) ended_turns: Vec<EndedTurn>,
    /// The events that a task's webhooks are told of: task and sequence number.
    pub(super) notify: Vec<(TaskId, i32)>,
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
}

impl Rows<'_> {
    pub(crate) async fn write(self, txn: &Transaction, mut statement: Compound) -> Result<Wakeups> {
        if self.tasks.is_empty() {
            statement.execute(txn).await?;
            return Ok(Wakeups::default());
        }
        // This comes first, because closing a task clears its checkpoint.
        for (task_id, checkpoint) in &self.abandoned {
            abandon(txn, *task_id, *checkpoint).await?;
        }
        approvals::file(txn, &self.approvals).await?;
        for closed in &self.closed_approvals {
            approvals::close(txn, closed.root_task_id, closed.task_id, closed.status).await?;
        }
        let ended: Vec<TaskId> = self.ended_turns.iter().map(|turn| turn.task_id).collect();
        update_tasks(&mut statement, &self.tasks, &self.checkpoints);
        event_rows::append(&mut statement, "events", self.events);
        ended_turns::append(&mut statement, self.ended_turns);

        // Few batches free a context or have a webhook to tell. So the statement only asks whether this one does, and
        // the work takes another.
        let any_waiting = if ended.is_empty() { "false" } else { ANY_WAITING };
        let notified = statement.array(self.notify.iter().map(|(task_id, _)| *task_id));
        let ask =
            format!("SELECT {any_waiting}, EXISTS (SELECT FROM webhook_endpoint WHERE task_id = ANY({notified}))");
        let Some(answer) = statement.query(txn, &ask).await?.pop() else { return Ok(Wakeups::default()) };
        let (any_waiting, any_webhooks): (bool, bool) = answer.try_get_many_by_index()?;
        Ok(Wakeups {
            freed_context: any_waiting && start_next_in_line(txn, ended).await?,
            queued_webhooks: any_webhooks && queue_webhooks(txn, self.notify).await?,
        })
    }
}

async fn abandon(txn: &Transaction, task_id: TaskId, new_checkpoint: Option<&str>) -> Result<()> {
    const ABANDON: &str = "
        INSERT INTO abandoned_task
        SELECT id, agent_id, conversation_id, turn, coalesce($2, checkpoint) FROM task WHERE id = $1";
    txn.execute_raw(sql(ABANDON, [task_id.into(), new_checkpoint.into()])).await?;
    Ok(())
}

fn update_tasks(statement: &mut Compound, tasks: &HashMap<TaskId, TaskRow>, checkpoints: &HashMap<TaskId, &str>) {
    let tasks: Vec<&TaskRow> = tasks.values().collect();
    let ids = statement
        .table("changes", &tasks)
        .column("id", |task| task.id)
        .column("state", |task| task.state.to_value())
        .column("open", |task| task.open)
        .column("status_at", |task| task.status_at)
        .column("last_seq", |task| task.last_seq)
        .column("epoch", |task| task.epoch)
        .column("held_micros", |task| task.held_micros)
        .column("meter", |task| json::text(&task.meter))
        .column("resend_digests", |task| task.resend_digests.as_deref().map(array_literal))
        .column("checkpoint", |task| checkpoints.get(&task.id).copied())
        .column("expiry_seconds", |task| task.expires_in.map(|time| time.as_secs_f64()))
        .end();
    // A running task's `due_at` is the end of its lease. Once it pauses or ends, it has no lease, and that is its expiry.
    // `= ANY` repeats the join's condition, so that the tasks are found by their primary key.
    let update = format!(
        "UPDATE task SET
            state = c.state, open = c.open, status_at = c.status_at, last_seq = c.last_seq, epoch = c.epoch,
            held_micros = c.held_micros, meter = c.meter::jsonb, resend_digests = c.resend_digests::uuid[],
            checkpoint = CASE WHEN c.open THEN coalesce(c.checkpoint, task.checkpoint) END,
            leased = leased AND c.expiry_seconds IS NULL,
            due_at = coalesce(now() + make_interval(secs => c.expiry_seconds), due_at)
        FROM changes c WHERE task.id = ANY({ids}) AND task.id = c.id"
    );
    statement.step("updated", &update);
}

/// A column travels as an array, and Postgres has no array of arrays of different lengths. So these go as text.
fn array_literal(digests: &[Uuid]) -> String {
    let digests: Vec<String> = digests.iter().map(Uuid::to_string).collect();
    format!("{{{}}}", digests.join(","))
}

/// Makes the first task in each of these tasks' contexts due, if it is waiting. Gives whether any was.
async fn start_next_in_line(txn: &Transaction, ended: Vec<TaskId>) -> Result<bool> {
    // `ANY(ARRAY(...))` runs the subquery once, and then updates by primary key. `IS TRUE` keeps `due_at` a filter.
    const START: &str = "
        UPDATE task SET due_at = now()
        WHERE (due_at IS NULL) IS TRUE AND id = ANY(ARRAY(
            SELECT (
                SELECT id FROM task
                WHERE open AND root_agent_id = t.root_agent_id AND quota_id = t.quota_id
                  AND conversation_id = t.conversation_id AND state IN ('submitted', 'working')
                ORDER BY queue_position LIMIT 1
            ) FROM task t WHERE id = ANY($1)
        ))";
    Ok(txn.execute_raw(sql(START, [ended.into()])).await?.rows_affected() > 0)
}

/// Adds a delivery to the outbox for each event and each of its task's push configs. Gives whether there were any.
async fn queue_webhooks(txn: &Transaction, events: Vec<(TaskId, i32)>) -> Result<bool> {
    // `LATERAL` looks each task up by index. `FOR KEY SHARE` passes over a config that is being deleted, whose foreign
    // key would otherwise fail the batch.
    const QUEUE: &str = "
        INSERT INTO webhook_delivery (org_id, endpoint_id, task_id, seq)
        SELECT e.org_id, e.id, n.task_id, n.seq
        FROM unnest($1::uuid[], $2::integer[]) n (task_id, seq),
        LATERAL (SELECT org_id, id FROM webhook_endpoint WHERE task_id = n.task_id FOR KEY SHARE) e";
    let (task_ids, seqs): (Vec<TaskId>, Vec<i32>) = events.into_iter().unzip();
    Ok(txn.execute_raw(sql(QUEUE, [task_ids.into(), seqs.into()])).await?.rows_affected() > 0)
}
