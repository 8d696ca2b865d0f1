//! A report's query. Whole days come from their totals, and only a part of a day from the usage rows.

use chrono::TimeDelta;
use sea_orm::{ActiveEnum, Statement};

use super::groups;
use super::period::Period;
use crate::base::error::Result;
use crate::base::schema::field_type;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, OrgId};
use crate::store::sql;

pub(crate) const TOTALS: [&str; 6] =
    ["runs", "estimated_runs", "input_tokens", "output_tokens", "tool_calls", "cost_micros"];

pub(crate) struct Group {
    name: &'static str,
    /// The columns that rows are grouped by.
    key: &'static str,
    /// Brings in the group's names, for the grouped row `g`.
    join: &'static str,
    /// Each field of the report, and where it comes from.
    pub(crate) fields: &'static [(&'static str, &'static str)],
}

static GROUPS: [Group; 6] = [
    Group { name: "source", key: "source", join: "", fields: &[("source", "g.source")] },
    Group {
        name: "agent",
        key: "agent_id",
        join: "JOIN agent a ON a.id = g.agent_id",
        fields: &[("agent", "a.slug"), ("agent_name", "a.name")],
    },
    Group {
        name: "caller",
        key: "caller_id, org_id",
        join: "LEFT JOIN caller c ON (c.org_id, c.id) = (g.org_id, g.caller_id)",
        fields: &[
            ("caller", "g.caller_id"),
            ("caller_kind", "c.kind"),
            ("caller_name", "c.name"),
            ("issuer", "c.issuer"),
            ("user", "c.subject"),
            ("actor", "c.actor"),
        ],
    },
    Group { name: "model", key: "model", join: "", fields: &[("model", "g.model")] },
    Group { name: "day", key: "day", join: "", fields: &[("day", "g.day")] },
    Group {
        name: "org",
        key: "org_id",
        join: "JOIN org o ON o.id = g.org_id",
        fields: &[("org", "o.id"), ("org_name", "o.name")],
    },
];

field_type!(pub(crate) GroupNames = groups::schema(&GROUPS.each_ref().map(|group| group.name)));

pub(crate) fn groups_named(list: &str) -> Result<Vec<&'static Group>> {
    groups::named(list, &GROUPS, |group| group.name)
}

pub(crate) struct Report {
    /// `None` is every organization.
    pub(crate) org_id: Option<OrgId>,
    pub(crate) groups: Vec<&'static Group>,
    pub(crate) period: Period,
    pub(crate) agent_id: Option<AgentId>,
    pub(crate) source: Option<Source>,
    pub(crate) caller_id: Option<CallerId>,
}

impl Report {
    /// Each row is a JSON object. Only constants go into the text.
    pub(crate) fn statement(&self, skipped: i64, limit: Option<i64>) -> Statement {
        let mut keys: Vec<&str> = Vec::new();
        for column in self.groups.iter().flat_map(|group| group.key.split(", ")) {
            if !keys.contains(&column) {
                keys.push(column);
            }
        }
        let sums = TOTALS.map(|total| format!("total({total}) AS {total}"));
        let columns = keys.iter().copied().chain(sums.iter().map(String::as_str)).collect::<Vec<_>>().join(", ");
        let by = |clause: &str, table: &str| match keys.as_slice() {
            [] => String::new(),
            keys => format!("{clause} {table}{}", keys.join(&format!(", {table}"))),
        };
        let named = self.groups.iter().flat_map(|group| group.fields).map(|(name, value)| format!("'{name}', {value}"));
        let fields = named.chain(TOTALS.map(|total| format!("'{total}', g.{total}"))).collect::<Vec<_>>().join(", ");
        let joins = self.groups.iter().map(|group| group.join).collect::<Vec<_>>().join(" ");
        // The indexes start with `org_id`, so a report across organizations lists them all, and can still use those.
        let in_org = if self.org_id.is_some() {
            "org_id = $1"
        } else {
            "$1 IS NULL AND org_id = ANY(ARRAY(SELECT id FROM org))"
        };
        let part_of_day = |from, to| {
            format!(
                "SELECT org_id, utc_day(created_at), agent_id, root_agent_id, caller_id, source, model,
                    1, estimated::integer, input_tokens, output_tokens, tool_calls, cost_micros
                FROM usage WHERE {in_org} AND {from} < {to} AND created_at >= {from} AND created_at < {to}"
            )
        };
        let text = format!(
            "SELECT json_build_object({fields})::text FROM (
                SELECT {columns} FROM (
                    SELECT * FROM usage_day WHERE {in_org} AND day >= utc_day($3) AND day < utc_day($4)
                    UNION ALL {} UNION ALL {}
                ) used
                WHERE ($6 IS NULL OR agent_id = $6) AND ($7 IS NULL OR source = $7) AND ($8 IS NULL OR caller_id = $8)
                {} {} OFFSET $9 LIMIT $10
            ) g {joins} {}",
            part_of_day("$2", "$3"),
            part_of_day("$4", "$5"),
            by("GROUP BY", ""),
            by("ORDER BY", ""),
            by("ORDER BY", "g."),
        );
        let period = self.period;
        let days = self.period.whole(TimeDelta::days(1));
        let bounds = [period.from, days.from, days.to, period.to].map(Into::into);
        let source = self.source.map(|source| source.to_value());
        let rest = [self.agent_id.into(), source.into(), self.caller_id.into(), skipped.into(), limit.into()];
        sql(&text, [self.org_id.into()].into_iter().chain(bounds).chain(rest))
    }
}
