//! A report's query. Whole days come from their totals, and only a part of a day from the usage rows.

use chrono::{DateTime, Datelike, Days, Months, TimeDelta, Utc};
use sea_orm::Statement;

use super::dimensions::{Group, Groups};
use super::period::{Period, midnight};
use super::position::Position;
use super::selection::{Conditions, Selection};
use super::totals;
use crate::base::clock;
use crate::store::params::Params;

pub(crate) struct Report {
    pub(crate) selection: Selection,
    pub(crate) groups: Groups,
}

impl Report {
    /// Each row is a JSON object. With no `limit`, it gives them all.
    pub(crate) fn statement(&self, start: &Position, limit: Option<i64>) -> Statement {
        let mut params = Params::default();
        let conditions = self.selection.conditions(&mut params);
        let period = self.selection.period;
        let days = period.whole(TimeDelta::days(1));
        let mut query = Query {
            report: self,
            keys: self.keys(&conditions, &mut params),
            in_days: in_days(days, &mut params),
            conditions,
            params,
        };
        let start_user = start.end_user.as_ref().filter(|_| self.groups.has("user"));
        if let Some(name) = start_user {
            query.conditions.end_user += &format!(" AND end_user >= {}", query.params.add(name.clone()));
        }

        let skipped = i64::from(start.skipped);
        let mut parts = Vec::new();
        // A condition on the end user leaves out the turns that have none.
        if query.conditions.end_user.is_empty() {
            parts.extend(query.daily_totals());
        }
        if self.groups.has("user") || self.selection.end_user.is_some() {
            parts.push(query.end_user_totals(days, limit.map(|limit| limit + skipped)));
        }
        for (from, to) in [(period.from, days.from), (days.to, period.to)] {
            if from < to {
                parts.push(query.turns(from, to));
            }
        }
        query.finish(&parts, skipped, limit)
    }

    /// The name and SQL of each column that rows are grouped and ordered by. The end user comes first, as in its index.
    fn keys(&self, conditions: &Conditions, params: &mut Params) -> Vec<(String, String)> {
        let mut keys = Vec::new();
        for (index, group) in self.groups.0.iter().enumerate() {
            match group {
                Group::Fixed(dimension) => {
                    for column in dimension.key {
                        let key = ((*column).to_owned(), (*column).to_owned());
                        if !keys.contains(&key) {
                            keys.push(key);
                        }
                    }
                }
                // One object has each set's value. A join in its place would lose the order of the end users' index.
                Group::Label(name) => {
                    let name = params.add(name.clone());
                    let value = format!(
                        "(SELECT jsonb_object_agg(id, labels -> {name}) FROM label_set WHERE {}) ->> label_set_id::text",
                        conditions.in_org
                    );
                    keys.push((format!("label_{index}"), value));
                }
            }
        }
        keys.sort_by_key(|(name, _)| name != "end_user");
        keys
    }
}

/// Builds the parts of a report, each of which gives the keys, `last_at` and the totals.
struct Query<'a> {
    report: &'a Report,
    params: Params,
    conditions: Conditions,
    keys: Vec<(String, String)>,
    /// The condition for the period's whole days.
    in_days: String,
}

impl Query<'_> {
    /// The whole days. If the report is by end user, it is only their turns that have none.
    fn daily_totals(&self) -> Vec<String> {
        const ALL: &str = "(
            SELECT *, NULL::uuid AS label_set_id, NULL::text AS end_user,
                unpriced_runs(model, runs, priced_runs, self_reported_runs) AS unpriced_runs
            FROM usage_day
        ) d";
        const ATTRIBUTED: &str = "(SELECT *, NULL::text AS end_user FROM attributed_day) d";
        let Conditions { in_org, common, labels, .. } = &self.conditions;
        let selected = format!("WHERE {in_org} AND {} {common} {labels}", self.in_days);
        let as_stored = totals::each(|name, _| name.to_owned());
        let keys = self.key_columns();
        // A row from an earlier release has no time but its day.
        let all = |last_at| {
            let last_at = format!("coalesce({last_at}, day::timestamp AT TIME ZONE 'UTC')");
            format!("SELECT {keys} {last_at} AS last_at, {as_stored} FROM {ALL} {selected}")
        };
        let by_user = self.report.groups.has("user");
        if !by_user && labels.is_empty() && self.report.groups.label_count() == 0 {
            return vec![all("last_at")];
        }
        let without_user = if by_user { "AND NOT has_end_user" } else { "" };
        let attributed = format!("SELECT {keys} last_at, {as_stored} FROM {ATTRIBUTED} {selected} {without_user}");
        if !labels.is_empty() {
            return vec![attributed];
        }
        // The turns with neither labels nor an end user are all of them, less those that have either.
        let taken_out = format!(
            "SELECT {keys} NULL::timestamptz, {} FROM (
                SELECT org_id, day, agent_id, caller_id, source, model, NULL::uuid AS label_set_id, NULL::text AS end_user,
                    {as_stored}
                FROM attributed_day
            ) d {selected}",
            totals::each(|name, _| format!("-{name}")),
        );
        vec![attributed, all("last_plain_at"), taken_out]
    }

    /// The whole days' turns that have an end user. A report's first `rows` groups are among the first `rows` of each span,
    /// which is a month or a day, so no more of those are read.
    fn end_user_totals(&mut self, days: Period, rows: Option<i64>) -> String {
        let Report { groups, selection } = self.report;
        let mut is_month = "false".to_owned();
        if !groups.has("day") {
            is_month = in_days(whole_months(days), &mut self.params);
        }
        let first = format!("{} LIMIT {}", self.by("ORDER BY", "", ""), self.params.add(rows));
        let Conditions { in_org, common, labels, end_user } = &self.conditions;
        let spans = format!(
            "SELECT DISTINCT org_id, is_month, CASE WHEN is_month THEN date_trunc('month', day::timestamp)::date ELSE day END AS day
            FROM (
                SELECT DISTINCT org_id, day, {is_month} AS is_month FROM attributed_day
                WHERE {in_org} AND {} AND has_end_user {common} {labels}
            ) days",
            self.in_days,
        );
        let in_span = format!(
            "FROM end_user_total t
            WHERE t.org_id = span.org_id AND t.is_month = span.is_month AND t.day = span.day {common} {labels} {end_user}"
        );
        let keys = self.key_columns();
        let grouped = self.by("GROUP BY", "", "");
        // In these reports most of a span's first rows miss the page. Its users are found first, from the index alone.
        let reads_too_much = groups.has("day") || !selection.labels.is_empty();
        let of_span = if reads_too_much && groups.has("user") && rows.is_some() {
            format!(
                "SELECT {keys} last_at, {} {in_span} AND end_user = ANY(ARRAY(
                    SELECT end_user FROM (
                        SELECT found.* FROM spans span, LATERAL (SELECT {keys} 1 {in_span} {grouped} {first}) found
                    ) candidates {grouped} {first}
                )) OFFSET 0",
                totals::each(|name, _| name.to_owned()),
            )
        } else {
            let sums = totals::each(|name, _| format!("total({name}) AS {name}"));
            format!("SELECT {keys} max(last_at) AS last_at, {sums} {in_span} {grouped} {first}")
        };
        format!("(WITH spans AS MATERIALIZED ({spans}) SELECT found.* FROM spans span, LATERAL ({of_span}) found)")
    }

    /// A part of a day.
    fn turns(&mut self, from: DateTime<Utc>, to: DateTime<Utc>) -> String {
        let in_period = format!("created_at >= {} AND created_at < {}", self.params.add(from), self.params.add(to));
        let Conditions { in_org, common, labels, end_user } = &self.conditions;
        format!(
            "SELECT {} created_at AS last_at, {} FROM (SELECT *, utc_day(created_at) AS day FROM usage) u
            WHERE {in_org} AND {in_period} {common} {labels} {end_user}",
            self.key_columns(),
            totals::each(|name, of_turn| format!("({of_turn})::bigint AS {name}")),
        )
    }

    fn finish(mut self, parts: &[String], skipped: i64, limit: Option<i64>) -> Statement {
        let page = format!("OFFSET {} LIMIT {}", self.params.add(skipped), self.params.add(limit));
        let groups = &self.report.groups;
        let mut fields = groups.json_arguments();
        fields.push(totals::each(|name, _| format!("'{name}', g.{name}")));
        let text = format!(
            "SELECT json_build_object({})::text FROM (
                SELECT {} max(last_at) AS last_at, {} FROM ({}) used {} {} {} {page}
            ) g {} {}",
            fields.join(", "),
            self.keys.iter().map(|(name, _)| format!("{name}, ")).collect::<Vec<_>>().concat(),
            totals::each(|name, _| format!("total({name}) AS {name}")),
            parts.join(" UNION ALL "),
            self.by("GROUP BY", "", ""),
            if self.keys.is_empty() { "" } else { "HAVING total(runs) > 0" },
            self.by("ORDER BY", "", "NULLS FIRST"),
            groups.joins(),
            self.by("ORDER BY", "g.", "NULLS FIRST"),
        );
        self.params.statement(&text)
    }

    /// The start of a select list.
    fn key_columns(&self) -> String {
        self.keys.iter().map(|(name, value)| format!("{value} AS {name}, ")).collect::<Vec<_>>().concat()
    }

    /// The clause with the keys, if there are any. `no_user` says where the turns with no end user go.
    fn by(&self, clause: &str, table: &str, no_user: &str) -> String {
        if self.keys.is_empty() {
            return String::new();
        }
        let column = |(name, _): &(String, String)| match name.as_str() {
            "end_user" => format!("{table}end_user {no_user}"),
            _ => format!("{table}{name}"),
        };
        format!("{clause} {}", self.keys.iter().map(column).collect::<Vec<_>>().join(", "))
    }
}

fn in_days(days: Period, params: &mut Params) -> String {
    format!("(day >= utc_day({}) AND day < utc_day({}))", params.add(days.from), params.add(days.to))
}

/// The months that these whole days cover. Nothing has happened tomorrow yet, so this month so far counts as whole.
fn whole_months(days: Period) -> Period {
    let first_of_month = |time: DateTime<Utc>| midnight(time.date_naive() - Days::new(time.day0().into()));
    let round_up = |time| if first_of_month(time) == time { time } else { first_of_month(time) + Months::new(1) };
    let to = if days.to > clock::now() { round_up(days.to) } else { first_of_month(days.to) };
    Period { from: round_up(days.from), to }
}
