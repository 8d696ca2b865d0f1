//! Each day's usage, set apart by everything that a bill shows of it: its prices, names, labels and end user.

use sea_orm::Statement;

use super::dimensions::Groups;
use super::selection::{Conditions, Selection};
use super::totals;
use crate::base::error::Result;
use crate::store::params::Params;

const PRICES: [&str; 5] = [
    "run_micros",
    "tool_call_micros",
    "input_micros_per_mtok",
    "cached_input_micros_per_mtok",
    "output_micros_per_mtok",
];

/// When the turn `u`'s organization, agent or caller was last renamed before it. Turns that agree in this had the same names.
const LAST_RENAME: &str = "
    SELECT max(until) FROM former_name f
    WHERE f.org_id = u.org_id AND f.id IN (u.org_id, u.agent_id, u.caller_id) AND until <= u.created_at";

/// Each row is a JSON object: a report's row with every group, and `labels`, `prices` and `list_prices`. Daily totals have no
/// prices, so it reads the usage rows, a day at a time.
pub(crate) fn statement(selection: &Selection) -> Result<Statement> {
    let groups = Groups::named("day,org,agent,source,caller,model,user")?;
    let mut params = Params::default();
    let Conditions { in_org, common, labels, end_user } = selection.conditions(&mut params);
    let from = params.add(selection.period.from);
    let to = params.add(selection.period.to);
    let keys =
        format!("agent_id, source, caller_id, model, end_user, label_set_id, {}, list_prices", PRICES.join(", "));
    Ok(params.statement(&format!(
        "SELECT json_build_object(
            {}, {}, 'prices', json_build_object({}), 'list_prices', g.list_prices,
            'labels', (SELECT labels FROM label_set s WHERE (s.org_id, s.id) = (g.org_id, g.label_set_id))
        )::text FROM (
            SELECT *, EXISTS (SELECT FROM former_name f WHERE f.org_id = days.org_id AND utc_day(until) = day) AS has_renames
            FROM (
                SELECT DISTINCT day, org_id, day::timestamp AT TIME ZONE 'UTC' AS midnight FROM usage_day
                WHERE {in_org} AND day BETWEEN utc_day({from}) AND utc_day({to}) {common}
            ) days ORDER BY day, org_id OFFSET 0
        ) d CROSS JOIN LATERAL (
            SELECT d.day, d.org_id, {keys}, max(created_at) AS last_at, {} FROM usage u
            WHERE u.org_id = d.org_id AND created_at >= greatest(midnight, {from})
                AND created_at < least(midnight + interval '24 hours', {to}) {common} {labels} {end_user}
            GROUP BY {keys}, CASE WHEN has_renames THEN ({LAST_RENAME}) END
        ) g {} ORDER BY d.day, d.org_id, g.{}, g.last_at",
        groups.json_arguments().join(", "),
        totals::each(|name, _| format!("'{name}', g.{name}")),
        PRICES.map(|price| format!("'{price}', g.{price}")).join(", "),
        totals::each(|name, of_turn| format!("total({of_turn}) AS {name}")),
        groups.joins(),
        keys.replace(", ", ", g."),
    )))
}
