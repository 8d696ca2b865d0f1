//! What reports add up, and the SQL that adds turns to the totals by label and by end user.

/// Each total of a report, and what one row of `usage` adds to it.
pub(crate) const TOTALS: [(&str, &str); 12] = [
    ("runs", "1"),
    ("estimated_runs", "estimated::integer"),
    ("input_tokens", "input_tokens"),
    ("output_tokens", "output_tokens"),
    ("tool_calls", "tool_calls"),
    ("cost_micros", "cost_micros"),
    ("provider_cost_micros", "provider_cost_micros"),
    ("unpriced_runs", "unpriced_runs(model, 1, priced::integer, self_reported::integer)"),
    ("cached_input_tokens", "cached_input_tokens"),
    ("reasoning_tokens", "reasoning_tokens"),
    ("cache_write_tokens", "cache_write_tokens"),
    ("self_reported_runs", "self_reported::integer"),
];

/// A list with an item for each total, made from its name and from what a row of `usage` adds to it.
pub(super) fn each(item: impl Fn(&str, &str) -> String) -> String {
    TOTALS.map(|(name, of_turn)| item(name, of_turn)).join(", ")
}

/// Adds those of `turns` that have labels or an end user to `attributed_day`. They have the columns of `usage`.
pub(crate) fn add_to_attributed(turns: &str) -> String {
    let rows = format!(
        "(SELECT *, utc_day(created_at) AS day, end_user IS NOT NULL AS has_end_user FROM {turns}
        WHERE label_set_id IS NOT NULL OR end_user IS NOT NULL) turns"
    );
    add("attributed_day", "org_id, day, agent_id, caller_id, source, model, label_set_id, has_end_user", &rows, "1")
}

/// Adds those of `turns` that have an end user to `end_user_total`. `sign` is -1 for a turn that is taken out.
pub(crate) fn add_to_end_users(turns: &str, sign: &str) -> String {
    let rows = format!(
        "{turns}, LATERAL (VALUES (false, utc_day(created_at)), (true, utc_month(created_at))) spans (is_month, day)
        WHERE end_user IS NOT NULL"
    );
    let key = "org_id, is_month, day, end_user, agent_id, caller_id, source, model, label_set_id";
    add("end_user_total", key, &rows, sign)
}

fn add(table: &str, key: &str, rows: &str, sign: &str) -> String {
    format!(
        "INSERT INTO {table} AS t ({key}, last_at, {}) SELECT {key}, max(created_at), {} FROM {rows} GROUP BY {key}
        ON CONFLICT ({key}) DO UPDATE SET last_at = greatest(t.last_at, excluded.last_at), {}",
        each(|name, _| name.to_owned()),
        each(|_, of_turn| format!("total({sign} * {of_turn})")),
        each(|name, _| format!("{name} = t.{name} + excluded.{name}")),
    )
}
