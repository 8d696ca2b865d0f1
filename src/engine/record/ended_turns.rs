//! The rows of a turn that has ended: its entry in the conversation, its usage, its charge and the day's totals.

use sea_orm::ActiveEnum;

use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId, QuotaId, TaskId};
use crate::model::state::State;
use crate::model::tariff::{Tariff, Usage};
use crate::store::compound::Compound;

pub(crate) struct EndedTurn {
    pub(crate) task_id: TaskId,
    pub(crate) turn: i32,
    pub(crate) org_id: OrgId,
    pub(crate) agent_id: AgentId,
    pub(crate) root_agent_id: AgentId,
    pub(crate) caller_id: CallerId,
    pub(crate) quota_id: QuotaId,
    pub(crate) conversation_id: ConversationId,
    pub(crate) state: State,
    pub(super) request_json: String,
    pub(super) reply_json: String,
    /// A turn that ended while it waited for its context used nothing, and is free.
    pub(super) ran: bool,
    pub(crate) source: Source,
    pub(crate) model: Option<String>,
    pub(crate) usage: Usage,
    pub(crate) tariff: Tariff,
    pub(crate) cost_micros: i64,
}

/// Later steps can select from `turns`. It takes them by value, so that their text is freed before the statement is sent.
pub(crate) fn append(statement: &mut Compound, turns: Vec<EndedTurn>) {
    const CONVERSATION: &str = "
        INSERT INTO conversation_turn (org_id, conversation_id, task_id, state, request, reply)
        SELECT org_id, conversation_id, task_id, state, request, reply FROM turns";
    const USAGE: &str = "
        INSERT INTO usage (
            task_id, turn, org_id, agent_id, root_agent_id, caller_id, source, model, input_tokens, output_tokens, tool_calls,
            estimated, run_micros, tool_call_micros, input_micros_per_mtok, output_micros_per_mtok, cost_micros
        )
        SELECT task_id, turn, org_id, agent_id, root_agent_id, caller_id, source, model, input_tokens,
            output_tokens, tool_calls, estimated, run_micros, tool_call_micros, input_micros_per_mtok,
            output_micros_per_mtok, cost_micros
        FROM turns WHERE ran";
    const LEDGER: &str = "
        INSERT INTO ledger_entry (org_id, kind, amount_micros, task_id, turn)
        SELECT org_id, 'charge', -cost_micros, task_id, turn FROM turns WHERE cost_micros > 0";
    const DAY_TOTALS: &str = "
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
        .table("turns", &turns)
        .column("task_id", |turn| turn.task_id)
        .column("turn", |turn| turn.turn)
        .column("org_id", |turn| turn.org_id)
        .column("agent_id", |turn| turn.agent_id)
        .column("root_agent_id", |turn| turn.root_agent_id)
        .column("caller_id", |turn| turn.caller_id)
        .column("quota_id", |turn| turn.quota_id)
        .column("conversation_id", |turn| turn.conversation_id)
        .column("state", |turn| turn.state.to_value())
        .column("request", |turn| &turn.request_json)
        .column("reply", |turn| &turn.reply_json)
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
    statement.step("conversation_turns", CONVERSATION);
    statement.step("usage_rows", USAGE);
    statement.step("charges", LEDGER);
    statement.step("day_totals", DAY_TOTALS);
}
