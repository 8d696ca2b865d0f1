//! Reads a ledger: a page of entries, all of a period's, or its days.

use chrono::NaiveDate;
use sea_orm::sea_query::Expr;
use sea_orm::{ActiveEnum, ColumnTrait, EntityTrait, QueryFilter, Select, Statement};

use super::ledger_blocks::{self, IdRange};
use crate::base::error::Result;
use crate::features::usage::period::Period;
use crate::model::enums::LedgerKind;
use crate::model::ids::OrgId;
use crate::store::entity::ledger_entry::{Column, Entity};
use crate::store::{Db, sql};

/// Some of one organization's entries.
pub(crate) struct Selection {
    org_id: OrgId,
    kind: Option<LedgerKind>,
    period: Period,
    range: IdRange,
}

impl Selection {
    pub(crate) async fn new(db: &Db, org_id: OrgId, kind: Option<LedgerKind>, period: Period) -> Result<Self> {
        Ok(Self { org_id, kind, period, range: ledger_blocks::range_of(db, org_id, period).await? })
    }

    pub(crate) fn entries(&self) -> Select<Entity> {
        let mut entries = Entity::find()
            .filter(Column::OrgId.eq(self.org_id))
            .filter(Column::Id.gt(self.range.after_id))
            .filter(Column::Id.lte(self.range.last_id))
            .filter(Column::CreatedAt.gte(self.period.from))
            .filter(Column::CreatedAt.lt(self.period.to));
        if let Some(kind) = self.kind {
            entries = entries.filter(Column::Kind.eq(kind));
            if kind != LedgerKind::Charge {
                // Redundant, but the planner uses the small index of everything but charges only if it sees this literal.
                entries = entries.filter(Expr::cust("kind <> 'charge'"));
            }
        }
        entries
    }

    /// Every entry as a JSON object, oldest first. The balance also counts those that the filters leave out.
    pub(crate) fn whole(&self) -> Statement {
        const WHOLE: &str = r#"
            SELECT json_build_object(
                'id', id, 'created_at', to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
                'kind', kind, 'reference', reference, 'task_id', task_id, 'turn', turn,
                'amount_micros', amount_micros, 'balance_micros', balance_micros
            )::text FROM (
                SELECT *, $4 + sum(amount_micros) OVER (ORDER BY id) AS balance_micros
                FROM ledger_entry WHERE org_id = $1 AND id > $2 AND id <= $3
            ) running
            WHERE created_at >= $5 AND created_at < $6 AND ($7 IS NULL OR kind = $7) ORDER BY id"#;
        let IdRange { after_id, last_id, opening_micros } = self.range;
        let kind = self.kind.map(|kind| kind.to_value());
        let values = [
            self.org_id.into(),
            after_id.into(),
            last_id.into(),
            opening_micros.into(),
            self.period.from.into(),
            self.period.to.into(),
            kind.into(),
        ];
        sql(WHOLE, values)
    }
}

/// Each UTC day with a movement that `period` touches, newest first. As in a statement, spend is from the daily totals.
pub(crate) fn days(org_id: OrgId, period: Period, before: Option<NaiveDate>, limit: Option<i64>) -> Statement {
    const DAYS: &str = "
        WITH movements AS (
            SELECT day, sum(runs) AS runs, 0 AS credits, 0 AS corrections, sum(cost_micros) AS spend
            FROM usage_day WHERE org_id = $1 GROUP BY day
            UNION ALL
            SELECT utc_day(created_at), 0, CASE WHEN kind = 'correction' THEN 0 ELSE amount_micros END,
                CASE WHEN kind = 'correction' THEN amount_micros ELSE 0 END, 0
            FROM ledger_entry WHERE org_id = $1 AND kind <> 'charge'
        ),
        days AS (
            SELECT day, sum(runs) AS runs, sum(credits) AS credits_micros, sum(corrections) AS corrections_micros,
                sum(spend) AS spend_micros,
                sum(sum(credits + corrections - spend)) OVER (ORDER BY day) AS closing_balance_micros
            FROM movements GROUP BY day
        )
        SELECT to_json(days)::text FROM days
        WHERE day >= utc_day($2) AND day <= utc_day($3 - interval '1 microsecond') AND ($4 IS NULL OR day < $4)
        ORDER BY day DESC LIMIT $5";
    sql(DAYS, [org_id.into(), period.from.into(), period.to.into(), before.into(), limit.into()])
}
