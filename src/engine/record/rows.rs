//! The rows that a batch of amendments writes.

use std::collections::HashMap;

use sea_orm::{ActiveEnum, ConnectionTrait};
use uuid::Uuid;

use super::locked::TaskRow;
use crate::base::error::Result;
use crate::base::json;
use crate::engine::event_rows::{self, EventRow};
use crate::features::approvals;
use crate::features::billing::funds::Funds;
use crate::model::enums::{ApprovalStatus, Source};
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId, QuotaId, TaskId};
use crate::model::state::State;
use crate::model::tariff::{Tariff, Usage};
use crate::store::compound::Compound;
use crate::store::entity::approval;
use crate::store::sql;
use crate::store::transaction::Transaction;

/// A turn that has ended: its place in the conversation, its usage and its charge.
pub struct EndedTurn {
    pub task_id: TaskId,
    pub turn: i32,
    pub org_id: OrgId,
    pub agent_id: AgentId,
    pub root_agent_id: AgentId,
    pub caller_id: CallerId,
    pub quota_id: QuotaId,
    pub conversation_id: ConversationId,
    pub state: State,
    pub request: String,
    pub reply: String,
    /// A turn that ended while it waited for its context used nothing, and is free.
    pub ran: bool,
    pub source: Source,
    pub model: Option<String>,
    pub usage: Usage,
    pub tariff: Tariff,
    pub cost_micros: i64,
}

#[derive(Default)]
pub struct Rows {
    pub tasks: HashMap<TaskId, TaskRow>,
    pub events: Vec<EventRow>,
    pub turns: Vec<EndedTurn>,
    /// The events that a task's webhooks are told of: task and sequence number.
    pub notify: Vec<(TaskId, i32)>,
    /// Tasks, each with its checkpoint if this batch has a newer one than is stored.
    pub abandoned: Vec<(TaskId, Option<String>)>,
    pub approvals: Vec<approval::Model>,
    /// Root task, task, and what their undecided requests become.
    pub closed_approvals: Vec<(TaskId, TaskId, ApprovalStatus)>,
}

/// Work that a commit has left for others.
#[derive(Clone, Copy, Default)]
pub struct Wakeups {
    /// A task that was waiting for its context can now start.
    pub freed_context: bool,
    pub queued_webhooks: bool,
}

impl Rows {
    pub async fn write(&self, txn: &Transaction, funds: &Funds, mut statement: Compound) -> Result<Wakeups> {
        funds.write_movements(&mut statement);
        if self.tasks.is_empty() {
            statement.execute(txn).await?;
            return Ok(Wakeups::default());
        }
        for (task_id, checkpoint) in &self.abandoned {
            let abandon = "INSERT INTO abandoned_task SELECT id, agent_id, conversation_id, turn, coalesce($2, checkpoint) FROM task WHERE id = $1";
            txn.execute_raw(sql(abandon, [(*task_id).into(), checkpoint.clone().into()])).await?;
        }
        approvals::file(txn, &self.approvals).await?;
        for (root_task_id, task_id, status) in &self.closed_approvals {
            approvals::close(txn, *root_task_id, *task_id, *status).await?;
        }
        update_tasks(&mut statement, &self.tasks.values().collect::<Vec<_>>());
        event_rows::append(&mut statement, "events", &self.events);
        end_turns(&mut statement, &self.turns);

        // Few batches leave work for others, so the statement only asks whether this one does.
        let any_waiting = if self.turns.is_empty() { "false" } else { ANY_WAITING };
        let notified = statement.array(self.notify.iter().map(|(task_id, _)| *task_id));
        let ask =
            format!("SELECT {any_waiting}, EXISTS (SELECT FROM webhook_endpoint WHERE task_id = ANY({notified}))");
        let answer = statement.query(txn, &ask).await?.pop();
        let (any_waiting, any_webhooks) =
            answer.map(|row| row.try_get_many_by_index()).transpose()?.unwrap_or_default();
        Ok(Wakeups {
            freed_context: any_waiting && self.start_next_in_line(txn).await?,
            queued_webhooks: any_webhooks && self.fill_outbox(txn).await?,
        })
    }

    async fn start_next_in_line(&self, txn: &Transaction) -> Result<bool> {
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
        let ended: Vec<TaskId> = self.turns.iter().map(|turn| turn.task_id).collect();
        Ok(txn.execute_raw(sql(START, [ended.into()])).await?.rows_affected() > 0)
    }

    async fn fill_outbox(&self, txn: &Transaction) -> Result<bool> {
        const FILL: &str = "
            INSERT INTO webhook_delivery (org_id, endpoint_id, task_id, seq)
            SELECT e.org_id, e.id, n.task_id, n.seq
            FROM unnest($1::uuid[], $2::integer[]) n (task_id, seq),
            LATERAL (SELECT org_id, id FROM webhook_endpoint WHERE task_id = n.task_id FOR KEY SHARE) e";
        let (task_ids, seqs): (Vec<TaskId>, Vec<i32>) = self.notify.iter().copied().unzip();
        Ok(txn.execute_raw(sql(FILL, [task_ids.into(), seqs.into()])).await?.rows_affected() > 0)
    }
}

/// Whether a task waits for the context of one of the `turns`.
const ANY_WAITING: &str = "
    EXISTS (SELECT FROM turns t, LATERAL (
        SELECT FROM task
        WHERE open AND root_agent_id = t.root_agent_id AND quota_id = t.quota_id AND conversation_id = t.conversation_id
          AND (due_at IS NULL) IS TRUE
        OFFSET 0
    ) waiting)";

fn update_tasks(statement: &mut Compound, tasks: &[&TaskRow]) {
    let ids = statement
        .table("amended", tasks)
        .column("id", |task| task.id)
        .column("state", |task| task.state.to_value())
        .column("open", |task| task.open)
        .column("status_at", |task| task.status_at)
        .column("last_seq", |task| task.last_seq)
        .column("epoch", |task| task.epoch)
        .column("held_micros", |task| task.held_micros)
        .column("meter", |task| json::text(&task.meter))
        .column("resend_digests", |task| task.resend_digests.as_deref().map(array_literal))
        .column("checkpoint", |task| task.checkpoint.as_deref())
        .column("rest_seconds", |task| task.rest_seconds)
        .end();
    let update = format!(
        "UPDATE task SET
            state = a.state, open = a.open, status_at = a.status_at, last_seq = a.last_seq, epoch = a.epoch,
            held_micros = a.held_micros, meter = a.meter::jsonb, resend_digests = a.resend_digests::uuid[],
            checkpoint = CASE WHEN a.open THEN coalesce(a.checkpoint, task.checkpoint) END,
            leased = leased AND a.rest_seconds IS NULL,
            due_at = CASE WHEN a.rest_seconds IS NULL THEN due_at ELSE now() + make_interval(secs => a.rest_seconds) END
        FROM amended a WHERE task.id = ANY({ids}) AND task.id = a.id"
    );
    statement.step("updated", &update);
}

fn array_literal(ids: &[Uuid]) -> String {
    format!("{{{}}}", ids.iter().map(Uuid::to_string).collect::<Vec<_>>().join(","))
}

/// Writes each turn into its conversation, the usage, the ledger and the day's totals.
fn end_turns(statement: &mut Compound, turns: &[EndedTurn]) {
    const REMEMBER: &str = "
        INSERT INTO conversation_turn (org_id, conversation_id, task_id, state, request, reply)
        SELECT org_id, conversation_id, task_id, state, request, reply FROM turns";
    const METER: &str = "
        INSERT INTO usage (
            task_id, turn, org_id, agent_id, root_agent_id, caller_id, source, model, input_tokens, output_tokens, tool_calls,
            estimated, run_micros, tool_call_micros, input_micros_per_mtok, output_micros_per_mtok, cost_micros
        )
        SELECT task_id, turn, org_id, agent_id, root_agent_id, caller_id, source, model, input_tokens,
            output_tokens, tool_calls, estimated, run_micros, tool_call_micros, input_micros_per_mtok,
            output_micros_per_mtok, cost_micros
        FROM turns WHERE ran";
    const CHARGE: &str = "
        INSERT INTO ledger_entry (org_id, kind, amount_micros, task_id, turn)
        SELECT org_id, 'charge', -cost_micros, task_id, turn FROM turns WHERE cost_micros > 0";
    const TOTAL: &str = "
        INSERT INTO usage_day AS d
        SELECT org_id, utc_day(now()), agent_id, root_agent_id, caller_id, source, model, count(*),
            count(*) FILTER (WHERE estimated), sum(input_tokens), sum(output_tokens), sum(tool_calls), sum(cost_micros)
        FROM turns WHERE ran GROUP BY org_id, agent_id, root_agent_id, caller_id, source, model
        ON CONFLICT (org_id, day, agent_id, root_agent_id, caller_id, source, model) DO UPDATE SET
            runs = d.runs + excluded.runs, estimated_runs = d.estimated_runs + excluded.estimated_runs,
            input_tokens = d.input_tokens + excluded.input_tokens, output_tokens = d.output_tokens + excluded.output_tokens,
            tool_calls = d.tool_calls + excluded.tool_calls, cost_micros = d.cost_micros + excluded.cost_micros";
    if turns.is_empty() {
        return;
    }
    statement
        .table("turns", turns)
        .column("task_id", |turn| turn.task_id)
        .column("turn", |turn| turn.turn)
        .column("org_id", |turn| turn.org_id)
        .column("agent_id", |turn| turn.agent_id)
        .column("root_agent_id", |turn| turn.root_agent_id)
        .column("caller_id", |turn| turn.caller_id)
        .column("quota_id", |turn| turn.quota_id)
        .column("conversation_id", |turn| turn.conversation_id)
        .column("state", |turn| turn.state.to_value())
        .column("request", |turn| &turn.request)
        .column("reply", |turn| &turn.reply)
        .column("ran", |turn| turn.ran)
        .column("source", |turn| turn.source.to_value())
        .column("model", |turn| turn.model.as_deref())
        .column("input_tokens", |turn| turn.usage.input_tokens)
        .column("output_tokens", |turn| turn.usage.output_tokens)
        .column("tool_calls", |turn| turn.usage.tool_calls)
        .column("estimated", |turn| turn.usage.estimated)
        .column("run_micros", |turn| turn.tariff.run_micros)
        .column("tool_call_micros", |turn| turn.tariff.tool_call_micros)
        .column("input_micros_per_mtok", |turn| turn.tariff.input_micros_per_mtok)
        .column("output_micros_per_mtok", |turn| turn.tariff.output_micros_per_mtok)
        .column("cost_micros", |turn| turn.cost_micros)
        .end();
    for (name, query) in [("remembered", REMEMBER), ("metered", METER), ("charged", CHARGE), ("totalled", TOTAL)] {
        statement.step(name, query);
    }
}
