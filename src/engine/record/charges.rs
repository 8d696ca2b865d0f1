//! Writes what each run has used: its usage row, its ledger entry, the day's totals and the tally for statistics.

use sea_orm::ActiveEnum;

use super::attribution;
use crate::base::json;
use crate::features::stats::tally::{self, Outcome};
use crate::model::enums::Source;
use crate::model::failure::Reason;
use crate::model::ids::{AgentId, CallerId, OrgId, QuotaId, TaskId};
use crate::model::labels::Labels;
use crate::model::provider_cost::ProviderUse;
use crate::model::tariff::{Tariff, Usage};
use crate::store::compound::Compound;

/// A turn that ended while it waited for its context used nothing, and has none.
pub(crate) struct Charge {
    pub(super) task_id: TaskId,
    pub(super) turn: i32,
    pub(super) org_id: OrgId,
    pub(super) agent_id: AgentId,
    pub(super) root_agent_id: AgentId,
    pub(super) caller_id: CallerId,
    /// Set if the caller draws on a budget that others share.
    pub(super) shared_quota_id: Option<QuotaId>,
    pub(super) source: Source,
    pub(super) model: Option<String>,
    pub(super) labels: Labels,
    pub(super) end_user: Option<String>,
    pub(super) usage: Usage,
    pub(super) tariff: Tariff,
    /// The platform's, if the organization has its own.
    pub(super) list_tariff: Option<Tariff>,
    pub(super) cost_micros: i64,
    pub(super) provider: ProviderUse,
    /// The caps that it was accepted under.
    pub(super) provider_budget_micros: Option<i64>,
    pub(super) max_task_cost_micros: Option<i64>,
    /// What a provider counted beyond the worst case that was held under a cap.
    pub(super) overrun_micros: i64,
    pub(super) outcome: Outcome,
}

impl Charge {
    /// Only a remote agent's turn has tokens and no model.
    fn is_self_reported(&self) -> bool {
        self.model.is_none() && self.usage.input_tokens + self.usage.output_tokens > 0
    }
}

pub(crate) fn append(statement: &mut Compound, charges: &[Charge]) {
    const USAGE: &str = "
        INSERT INTO usage (
            task_id, turn, org_id, agent_id, root_agent_id, caller_id, source, model, input_tokens, output_tokens, tool_calls,
            estimated, run_micros, tool_call_micros, input_micros_per_mtok, output_micros_per_mtok, cost_micros,
            failed, reason, duration_ms, first_text_ms, shared_quota_id, cached_input_tokens, cache_write_tokens,
            reasoning_tokens, cached_input_micros_per_mtok, provider_cost_micros, priced, self_reported,
            provider_budget_micros, max_task_cost_micros, overrun_micros, list_prices, provider_usage, label_set_id, end_user
        )
        SELECT task_id, turn, org_id, agent_id, root_agent_id, caller_id, source, model, input_tokens, output_tokens, tool_calls,
            estimated, run_micros, tool_call_micros, input_micros_per_mtok, output_micros_per_mtok, cost_micros,
            failed, reason, duration_ms, first_text_ms, shared_quota_id, cached_input_tokens, cache_write_tokens,
            reasoning_tokens, cached_input_micros_per_mtok, provider_cost_micros, priced, self_reported,
            provider_budget_micros, max_task_cost_micros, nullif(overrun_micros, 0), list_prices::jsonb, provider_usage::jsonb,
            label_set_id, end_user
        FROM charges";
    const LEDGER: &str = "
        INSERT INTO ledger_entry (org_id, kind, amount_micros, task_id, turn)
        SELECT org_id, 'charge', -cost_micros, task_id, turn FROM charges WHERE cost_micros > 0";
    const DAY_TOTALS: &str = "
        INSERT INTO usage_day AS d
        SELECT org_id, utc_day(now()), agent_id, root_agent_id, caller_id, source, model, count(*),
            count(*) FILTER (WHERE estimated), total(input_tokens), total(output_tokens), total(tool_calls), total(cost_micros),
            total(cached_input_tokens), total(cache_write_tokens), total(reasoning_tokens), total(provider_cost_micros),
            count(*) FILTER (WHERE priced), count(*) FILTER (WHERE self_reported), now(),
            CASE WHEN bool_or(label_set_id IS NULL AND end_user IS NULL) THEN now() ELSE '-infinity' END
        FROM charges GROUP BY org_id, agent_id, root_agent_id, caller_id, source, model
        ON CONFLICT (org_id, day, agent_id, root_agent_id, caller_id, source, model) DO UPDATE SET
            runs = d.runs + excluded.runs, estimated_runs = d.estimated_runs + excluded.estimated_runs,
            input_tokens = d.input_tokens + excluded.input_tokens, output_tokens = d.output_tokens + excluded.output_tokens,
            tool_calls = d.tool_calls + excluded.tool_calls, cost_micros = d.cost_micros + excluded.cost_micros,
            cached_input_tokens = d.cached_input_tokens + excluded.cached_input_tokens,
            cache_write_tokens = d.cache_write_tokens + excluded.cache_write_tokens,
            reasoning_tokens = d.reasoning_tokens + excluded.reasoning_tokens,
            provider_cost_micros = d.provider_cost_micros + excluded.provider_cost_micros,
            priced_runs = d.priced_runs + excluded.priced_runs,
            self_reported_runs = d.self_reported_runs + excluded.self_reported_runs,
            last_at = greatest(d.last_at, excluded.last_at), last_plain_at = greatest(d.last_plain_at, excluded.last_plain_at)";
    const SHARED_SPEND: &str = "
        INSERT INTO shared_spend AS s
        SELECT org_id, shared_quota_id, utc_month(now()), root_agent_id, total(cost_micros), total(provider_cost_micros)
        FROM charges WHERE shared_quota_id IS NOT NULL GROUP BY org_id, shared_quota_id, root_agent_id
        ON CONFLICT (quota_id, month, root_agent_id) DO UPDATE SET cost_micros = s.cost_micros + excluded.cost_micros,
            provider_cost_micros = s.provider_cost_micros + excluded.provider_cost_micros";
    if charges.is_empty() {
        return;
    }
    statement
        .table("charges", charges)
        .column("task_id", |charge| charge.task_id)
        .column("turn", |charge| charge.turn)
        .column("org_id", |charge| charge.org_id)
        .column("agent_id", |charge| charge.agent_id)
        .column("root_agent_id", |charge| charge.root_agent_id)
        .column("caller_id", |charge| charge.caller_id)
        .column("source", |charge| charge.source.to_value())
        .column("model", |charge| charge.model.as_deref())
        .column("input_tokens", |charge| charge.usage.input_tokens)
        .column("output_tokens", |charge| charge.usage.output_tokens)
        .column("tool_calls", |charge| charge.usage.tool_calls)
        .column("estimated", |charge| charge.usage.estimated)
        .column("run_micros", |charge| charge.tariff.run_micros)
        .column("tool_call_micros", |charge| charge.tariff.tool_call_micros)
        .column("input_micros_per_mtok", |charge| charge.tariff.input_micros_per_mtok)
        .column("output_micros_per_mtok", |charge| charge.tariff.output_micros_per_mtok)
        .column("cost_micros", |charge| charge.cost_micros)
        .column("failed", |charge| charge.outcome.failed)
        .column("reason", |charge| charge.outcome.reason.as_ref().map(Reason::name))
        .column("duration_ms", |charge| charge.outcome.duration_ms)
        .column("first_text_ms", |charge| charge.outcome.first_text_ms)
        .column("shared_quota_id", |charge| charge.shared_quota_id)
        .column("cached_input_tokens", |charge| charge.usage.cached_input_tokens)
        .column("cache_write_tokens", |charge| charge.usage.cache_write_tokens)
        .column("reasoning_tokens", |charge| charge.usage.reasoning_tokens)
        .column("cached_input_micros_per_mtok", |charge| charge.tariff.cached_input_micros_per_mtok)
        .column("list_prices", |charge| charge.list_tariff.as_ref().map(json::text))
        .column("provider_cost_micros", |charge| charge.provider.cost_micros())
        .column("provider_usage", |charge| charge.model.as_ref().map(|_| json::text(&charge.provider)))
        .column("priced", |charge| charge.model.is_some() && charge.provider.is_priced())
        .column("self_reported", Charge::is_self_reported)
        .column("provider_budget_micros", |charge| charge.provider_budget_micros)
        .column("max_task_cost_micros", |charge| charge.max_task_cost_micros)
        .column("overrun_micros", |charge| charge.overrun_micros)
        .column("label_set_id", attribution::label_set_id)
        .column("end_user", |charge| charge.end_user.as_deref())
        .end();
    statement.step("usage_rows", USAGE);
    statement.step("entries", LEDGER);
    statement.step("day_totals", DAY_TOTALS);
    if charges.iter().any(|charge| charge.shared_quota_id.is_some()) {
        statement.step("shared_totals", SHARED_SPEND);
    }
    attribution::append(statement, charges);
    let subject = |charge: &Charge| tally::Subject {
        org_id: charge.org_id,
        agent_id: charge.agent_id,
        caller_id: charge.caller_id,
        source: charge.source,
    };
    tally::append(statement, charges.iter().map(|charge| (subject(charge), &charge.outcome)));
}
