//! Monthly statements. Spend comes from the daily totals, which `portico audit` checks against the ledger's charges.

use chrono::{DateTime, Months, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::features::usage::period::midnight;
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
    let first = first_day(month).ok_or_else(|| Error::invalid("month", "must be a month like 2026-01"))?;
    let from = midnight(first);
    let to = midnight(first + Months::new(1));
    let movements: Movements = reports.row(org_id, sql(MOVEMENTS, [org_id.into(), from.into(), to.into()])).await?;
    let spend_micros = movements.spend_by_source.iter().map(|spend| spend.cost_micros).sum();
    let closing_balance_micros =
        movements.opening_balance_micros + movements.credits_micros + movements.corrections_micros - spend_micros;
    let r#final = to <= clock::now();
    let month = month.to_owned();
    Ok(Statement { month, time_zone: "UTC", from, to, r#final, movements, spend_micros, closing_balance_micros })
}

fn first_day(month: &str) -> Option<NaiveDate> {
    let day: NaiveDate = format!("{month}-01").parse().ok()?;
    // chrono also reads `2026-1`, and years that Postgres does not have.
    let is_exact = day.format("%Y-%m").to_string() == month;
    (is_exact && ("0001-01".."9999-12").contains(&month)).then_some(day)
}
