//! The query for statistics. Whole weeks, days and hours come from their totals, and only a part of an hour from the
//! usage rows.

use futures_util::TryStreamExt;
use sea_orm::{ActiveEnum, FromQueryResult, Statement};
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::histogram::Histogram;
use super::totals::{Detail, Granularity};
use crate::base::error::Result;
use crate::base::schema::field_type;
use crate::features::usage::groups;
use crate::features::usage::period::Period;
use crate::features::usage::reader::ReportReader;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, OrgId};
use crate::store::params::Params;

pub(crate) struct Group {
    name: &'static str,
    /// What rows are grouped by.
    key: &'static str,
    /// Its fields in an item, for the grouped row `g`, which has the key under the group's name.
    fields: &'static str,
    join: &'static str,
    detail: Detail,
}

const fn plain(name: &'static str, key: &'static str, fields: &'static str) -> Group {
    Group { name, key, fields, join: "", detail: Detail::Org }
}

static GROUPS: [Group; 6] = [
    Group {
        name: "agent",
        key: "agent_id",
        fields: "'agent', a.slug, 'agent_name', a.name",
        join: "JOIN agent a ON a.id = g.agent",
        detail: Detail::Agent,
    },
    plain("source", "source", "'source', g.source"),
    Group {
        name: "caller",
        key: "caller_id",
        fields: "'caller', c.id, 'caller_kind', c.kind, 'caller_name', c.name",
        join: "JOIN caller c ON (c.org_id, c.id) = ($1, g.caller)",
        detail: Detail::Caller,
    },
    plain("reason", "reason", "'reason', g.reason"),
    plain(
        "hour",
        "date_bin('1 hour', at, timestamptz '2000-01-01Z')",
        r#"'hour', to_char(g.hour AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24":00:00Z"')"#,
    ),
    plain("day", "utc_day(at)", "'day', g.day"),
];

field_type!(pub(crate) StatsGroups = groups::schema(&GROUPS.each_ref().map(|group| group.name)));

pub(crate) fn groups_named(list: &str) -> Result<Vec<&'static Group>> {
    groups::named(list, &GROUPS, |group| group.name)
}

pub(crate) struct Report {
    pub(crate) org_id: OrgId,
    pub(crate) groups: Vec<&'static Group>,
    pub(crate) period: Period,
    pub(crate) agent_id: Option<AgentId>,
    pub(crate) source: Option<Source>,
    pub(crate) caller_id: Option<CallerId>,
}

/// Counts and times, beside the fields of each group: `agent` and `agent_name`; `source`; `caller`, `caller_kind` and
/// `caller_name`; `reason`; `hour`; `day`.
#[derive(Serialize, ToSchema)]
pub(crate) struct StatsRow {
    #[serde(flatten)]
    #[schema(value_type = HashMap<String, Value>)]
    groups: Map<String, Value>,
    /// The turns that ran, as in usage.
    runs: i64,
    /// Those of the runs that failed, or whose pause expired.
    failed: i64,
    /// Requests that were turned away for funds or limits. They are not among the runs.
    refused: i64,
    /// From a turn's acceptance to its end, within about 3%. Null if there were no runs.
    p50_ms: Option<u32>,
    p95_ms: Option<u32>,
    /// From a turn's acceptance to the first of its answer.
    first_text_p50_ms: Option<u32>,
}

#[derive(FromQueryResult)]
struct Sums {
    groups: String,
    runs: i64,
    failed: i64,
    refused: i64,
    durations: Option<Vec<u8>>,
    first_texts: Option<Vec<u8>>,
}

impl Sums {
    fn into_row(self) -> Result<StatsRow> {
        let [durations, first_texts] = [self.durations, self.first_texts].map(|stored| {
            let mut histogram = Histogram::default();
            histogram.add_stored(&stored.unwrap_or_default());
            histogram
        });
        Ok(StatsRow {
            groups: serde_json::from_str(&self.groups)?,
            runs: self.runs,
            failed: self.failed,
            refused: self.refused,
            p50_ms: durations.percentile(50),
            p95_ms: durations.percentile(95),
            first_text_p50_ms: first_texts.percentile(50),
        })
    }
}

impl Report {
    /// Each group's histograms are reduced as they come, so only one group's are in memory.
    pub(crate) async fn rows(&self, reader: &ReportReader, skipped: i64, limit: i64) -> Result<Vec<StatsRow>> {
        let mut found = std::pin::pin!(reader.stream(self.org_id, self.statement(skipped, limit)));
        let mut rows = Vec::new();
        while let Some(row) = found.try_next().await? {
            rows.push(Sums::from_query_result(&row, "")?.into_row()?);
        }
        Ok(rows)
    }

    fn statement(&self, skipped: i64, limit: i64) -> Statement {
        let mut params = Params::default();
        params.add(self.org_id);
        let counted = self.counted(&mut params);
        let filters = [
            params.and_equals("agent_id", self.agent_id),
            params.and_equals("source", self.source.map(|source| source.to_value())),
            params.and_equals("caller_id", self.caller_id),
        ]
        .concat();
        let each = |write: fn(&Group) -> String| self.groups.iter().map(|group| write(group)).collect::<Vec<_>>();
        let keys = each(|group| format!("{} AS {},", group.key, group.name)).concat();
        let fields = each(|group| group.fields.to_owned()).join(", ");
        let joins = each(|group| group.join.to_owned()).join(" ");
        let (grouping, order) = match each(|group| group.key.to_owned()).join(", ") {
            keys if keys.is_empty() => Default::default(),
            // A group whose runs have all been moved to a reason is left out.
            keys => (
                format!("GROUP BY {keys} HAVING total(runs) + total(refused) > 0 ORDER BY {keys}"),
                format!("ORDER BY {}", each(|group| format!("g.{}", group.name)).join(", ")),
            ),
        };
        let text = format!(
            "SELECT json_build_object({fields})::text AS groups, runs, failed, refused, durations, first_texts FROM (
                SELECT {keys} total(runs) AS runs, total(failed) AS failed, total(refused) AS refused,
                    string_agg(durations, '') AS durations, string_agg(first_texts, '') AS first_texts
                FROM ({counted}) counted WHERE true{filters} {grouping} OFFSET {} LIMIT {}
            ) g {joins} {order}",
            params.add(skipped),
            params.add(limit),
        );
        params.statement(&text)
    }

    /// Rows that together have each of the period's runs and refusals once. `$1` is the organization.
    fn counted(&self, params: &mut Params) -> String {
        const WHO: &str = "agent_id, caller_id, source, reason";
        let hours = self.period.whole(Granularity::Hour.length());
        let is_by = |name: &str| self.groups.iter().any(|group| group.name == name);
        let none = |period: Period| Period { from: period.to, to: period.to };
        let days = if is_by("hour") { none(hours) } else { hours.whole(Granularity::Day.length()) };
        let weeks = if is_by("day") { none(days) } else { days.whole(Granularity::Week.length()) };
        let [from, first_hour, first_day, first_week] =
            [self.period, hours, days, weeks].map(|period| params.add(period.from));
        let [to, last_hour, last_day, last_week] =
            [self.period, hours, days, weeks].map(|period| params.add(period.to));
        let summed = |table: &str, from: &str, to: &str| {
            format!(
                "SELECT at, {WHO}, runs, failed, 0::bigint AS refused, durations, first_texts
                FROM {table} org_id = $1 AND at >= {from} AND at < {to}"
            )
        };
        let totals = |span: Granularity| {
            format!("run_total WHERE detail = '{}' AND span = '{}' AND", self.detail().name(), span.name())
        };
        let each_run = |from: &str, to: &str| {
            format!(
                "SELECT created_at, {WHO}, 1, failed::integer, 0,
                    int4send(duration_ms) || int4send(1), int4send(first_text_ms) || int4send(1)
                FROM usage WHERE org_id = $1 AND created_at >= {from} AND created_at < {to}"
            )
        };
        let refusals = format!(
            "SELECT at, {WHO}, 0, 0, refused, NULL, NULL FROM refusal_count
            WHERE org_id = $1 AND at > {from} - interval '1 minute' AND at < {to} AND {from} < {to}"
        );
        [
            summed(&totals(Granularity::Week), &first_week, &last_week),
            summed(&totals(Granularity::Day), &first_day, &first_week),
            summed(&totals(Granularity::Day), &last_week, &last_day),
            summed(&totals(Granularity::Hour), &first_hour, &first_day),
            summed(&totals(Granularity::Hour), &last_day, &last_hour),
            summed("run_tally WHERE", &first_hour, &last_hour),
            each_run(&from, &first_hour),
            each_run(&last_hour, &to),
            refusals,
        ]
        .join(" UNION ALL ")
    }

    fn detail(&self) -> Detail {
        let for_filters = [self.agent_id.map(|_| Detail::Agent), self.caller_id.map(|_| Detail::Caller)];
        self.groups
            .iter()
            .map(|group| group.detail)
            .chain(for_filters.into_iter().flatten())
            .max()
            .unwrap_or(Detail::Org)
    }
}
