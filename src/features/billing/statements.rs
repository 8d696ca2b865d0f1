//! Monthly statements. Spend comes from the daily totals, which `portico audit` checks against the ledger's charges.

use chrono::{DateTime, Months, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::features::usage::period::{Period, midnight};
use crate::features::usage::reader::ReportReader;
use crate::model::enums::Source;
use crate::model::ids::OrgId;
use crate::store::sql;

/// One query, so that all of its sums are of the same moment.
const MOVEMENTS: &str = "
    SELECT json_build_object(
        'opening_balance_micros', coalesce(sum(amount_micros) FILTER (WHERE created_at < $2), 0)
            - (SELECT coalesce(sum(cost_micros), 0) FROM usage_day WHERE org_id = $1 AND day < utc_day($2)),
        'credits_micros', coalesce(sum(amount_micros) FILTER (WHERE created_at >= $2 AND kind <> 'correction'), 0),
        'corrections_micros', coalesce(sum(amount_micros) FILTER (WHERE created_at >= $2 AND kind = 'correction'), 0),
        'spend_by_source', (
            SELECT coalesce(json_agg(spend ORDER BY source), '[]') FROM (
                SELECT source, sum(runs) AS runs, sum(cost_micros) AS cost_micros FROM usage_day
                WHERE org_id = $1 AND day >= utc_day($2) AND day < utc_day($3) GROUP BY source
            ) spend
        )
    )::text
    FROM ledger_entry WHERE org_id = $1 AND kind <> 'charge' AND created_at < $3";

/// The same figures, line by line. Within a day, its spend comes after its credits and corrections.
const LINES: &str = "
    WITH funding AS (SELECT * FROM ledger_entry WHERE org_id = $1 AND kind <> 'charge' AND created_at < $3),
    opening AS (
        SELECT (SELECT coalesce(sum(amount_micros), 0) FROM funding WHERE created_at < $2)
            - (SELECT coalesce(sum(cost_micros), 0) FROM usage_day WHERE org_id = $1 AND day < utc_day($2)) AS micros
    ),
    lines (day, place, id, line, reference, source, runs, amount_micros) AS (
        SELECT utc_day(created_at), 1, id, kind, reference, NULL::text, NULL::numeric, amount_micros::numeric
        FROM funding WHERE created_at >= $2
        UNION ALL
        SELECT day, 2, NULL, 'spend', NULL, source, sum(runs), -sum(cost_micros) FROM usage_day
        WHERE org_id = $1 AND day >= utc_day($2) AND day < utc_day($3) GROUP BY day, source
        UNION ALL
        SELECT utc_day($2), 0, NULL, 'opening_balance', NULL, NULL, NULL, NULL
        UNION ALL
        SELECT utc_day($3) - 1, 3, NULL, 'closing_balance', NULL, NULL, NULL, NULL
    )
    SELECT to_json(balanced)::text FROM (
        SELECT lines.*, micros + coalesce(sum(amount_micros) OVER (ORDER BY day, place, id, source), 0) AS balance_micros
        FROM lines, opening
    ) balanced ORDER BY day, place, id, source";

#[derive(Serialize, ToSchema)]
pub(crate) struct Statement {
    month: String,
    /// Always `UTC`.
    time_zone: &'static str,
    from: DateTime<Utc>,
    /// Not included.
    to: DateTime<Utc>,
    /// Whether the month is over.
    r#final: bool,
    #[serde(flatten)]
    movements: Movements,
    spend_micros: i64,
    /// The opening balance, plus credits and corrections, less spend.
    closing_balance_micros: i64,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Movements {
    opening_balance_micros: i64,
    /// The starter credit too.
    credits_micros: i64,
    /// Negative where they took funds away.
    corrections_micros: i64,
    spend_by_source: Vec<SourceSpend>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct SourceSpend {
    source: Source,
    runs: i64,
    cost_micros: i64,
}

/// `month` is written like `2026-01`.
pub(crate) async fn of_month(reports: &ReportReader, org_id: OrgId, month: &str) -> Result<Statement> {
    let Period { from, to } = period_of(month)?;
    let movements: Movements = reports.row(org_id, sql(MOVEMENTS, [org_id.into(), from.into(), to.into()])).await?;
    let spend_micros = movements.spend_by_source.iter().map(|spend| spend.cost_micros).sum();
    let closing_balance_micros =
        movements.opening_balance_micros + movements.credits_micros + movements.corrections_micros - spend_micros;
    let r#final = to <= clock::now();
    let month = month.to_owned();
    Ok(Statement { month, time_zone: "UTC", from, to, r#final, movements, spend_micros, closing_balance_micros })
}

/// Each row is a JSON object.
pub(crate) fn lines(org_id: OrgId, month: &str) -> Result<sea_orm::Statement> {
    let Period { from, to } = period_of(month)?;
    Ok(sql(LINES, [org_id.into(), from.into(), to.into()]))
}

fn period_of(month: &str) -> Result<Period> {
    let first = first_day(month).ok_or_else(|| Error::invalid("month", "must be a month like 2026-01"))?;
    Ok(Period { from: midnight(first), to: midnight(first + Months::new(1)) })
}

fn first_day(month: &str) -> Option<NaiveDate> {
    let day: NaiveDate = format!("{month}-01").parse().ok()?;
    // chrono also reads `2026-1`, and years that Postgres does not have.
    let is_exact = day.format("%Y-%m").to_string() == month;
    (is_exact && ("0001-01".."9999-12").contains(&month)).then_some(day)
}
