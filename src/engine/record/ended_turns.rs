//! Writes the record of each turn that has ended. Its row takes over the events that were logged while it ran.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use sea_orm::ActiveEnum;

use crate::engine::event_rows::EventRow;
use crate::engine::task_counts;
use crate::model::exchange::ExchangeJson;
use crate::model::failure::Reason;
use crate::model::ids::TaskId;
use crate::model::state::State;
use crate::store::compound::Compound;

/// What the columns of the task's row in `open_task` do not say of the turn.
pub(crate) struct EndedTurn<'a> {
    pub(super) task_id: TaskId,
    pub(super) number: i32,
    pub(super) state: State,
    pub(super) reason: Option<Reason>,
    pub(super) first_text_at: Option<DateTime<Utc>>,
    pub(super) ended_at: DateTime<Utc>,
    pub(super) last_seq: i32,
    pub(super) epoch: i32,
    /// How long its caller can fetch the task, unless that is only paused.
    pub(super) ttl_seconds: Option<i64>,
    pub(super) end_user: Option<String>,
    pub(super) exchange: Cow<'a, ExchangeJson>,
    /// Whether any of its events are in `task_event`.
    pub(super) has_stored_events: bool,
    /// The events that follow those.
    pub(super) lines: Lines,
}

/// Events as `turn` keeps them: each has a line in both texts, which is empty in one.
#[derive(Default)]
pub(super) struct Lines {
    events: String,
    artifacts: String,
}

impl Lines {
    pub(super) fn of(rows: Vec<EventRow>) -> Self {
        let mut lines = Self::default();
        for row in rows {
            let text = if row.is_artifact { &mut lines.artifacts } else { &mut lines.events };
            text.push_str(&row.body);
            lines.events.push('\n');
            lines.artifacts.push('\n');
        }
        lines
    }
}

/// The same for the events of the turn `t` that are in `task_event`.
const STORED_LINES: &str = r"
    SELECT coalesce(string_agg(CASE WHEN is_artifact THEN '' ELSE body END || E'\n', '' ORDER BY seq), '') AS events,
        coalesce(string_agg(CASE WHEN is_artifact THEN body ELSE '' END || E'\n', '' ORDER BY seq), '') AS artifacts
    FROM task_event WHERE task_id = t.task_id";
const NO_STORED_LINES: &str = "SELECT '' AS events, '' AS artifacts";

/// Later steps can select from `recorded`. It takes the turns by value, so that their text is freed before the statement
/// is sent.
pub(crate) fn append(statement: &mut Compound, turns: Vec<EndedTurn>) {
    if turns.is_empty() {
        return;
    }
    let task_ids = statement
        .table("turns", &turns)
        .column("task_id", |turn| turn.task_id)
        .column("state", |turn| turn.state.to_value())
        .column("reason", |turn| turn.reason.as_ref().map(Reason::name))
        .column("first_text_at", |turn| turn.first_text_at)
        .column("ended_at", |turn| turn.ended_at)
        .column("last_seq", |turn| turn.last_seq)
        .column("epoch", |turn| turn.epoch)
        .column("ttl_seconds", |turn| turn.ttl_seconds)
        .column("end_user", |turn| turn.end_user.as_deref())
        .column("request", |turn| &turn.exchange.request)
        .column("reply", |turn| &turn.exchange.reply)
        .column("events", |turn| &turn.lines.events)
        .column("artifacts", |turn| &turn.lines.artifacts)
        .end();
    let any_stored_events = turns.iter().any(|turn| turn.has_stored_events);
    statement.step("recorded", &insert(if any_stored_events { STORED_LINES } else { NO_STORED_LINES }));
    if any_stored_events {
        statement.step("folded", &format!("DELETE FROM task_event WHERE task_id = ANY({task_ids})"));
    }
    if turns.iter().any(|turn| turn.number > 1 && turn.ttl_seconds.is_some()) {
        // `= ANY` repeats the join's condition, so that the turns are found by their primary key.
        let expire = format!(
            "UPDATE turn SET expires_at = r.expires_at FROM recorded r
            WHERE r.closes AND turn.task_id = ANY({task_ids}) AND turn.task_id = r.task_id"
        );
        statement.step("earlier_turns", &expire);
    }
    statement.step("counted", &task_counts::add("recorded", 1));
}

/// It reads `open_task` as that was before the statement, which also deletes or clears those rows. `OFFSET 0` keeps that
/// one lookup for each turn.
fn insert(stored_lines: &str) -> String {
    format!(
        r"INSERT INTO turn (
            task_id, turn, org_id, agent_id, root_agent_id, caller_id, parent_id, conversation_id, context_id, source,
            accepted_at, started_at, first_text_at, ended_at, status_at, state, reason, paused, closes, ttl_seconds,
            expires_at, first_seq, last_seq, epoch, crashes, claim, request_id, message_id, client_request_id,
            key_day, message_key, client_request_key, revision, end_user, request, reply, events, artifacts
        )
        SELECT o.id, o.turn, o.org_id, o.agent_id, o.root_agent_id, o.caller_id, o.parent_id, o.conversation_id,
            o.context_id, o.source, o.accepted_at, o.started_at, t.first_text_at, t.ended_at, t.ended_at, t.state, t.reason,
            t.ttl_seconds IS NULL, t.ttl_seconds IS NOT NULL, t.ttl_seconds,
            coalesce(t.ended_at + make_interval(secs => t.ttl_seconds), 'infinity'),
            o.first_seq, t.last_seq, t.epoch, o.crashes, o.claim, o.request_id, o.message_id, o.client_request_id,
            key_day(t.ended_at, t.ttl_seconds), id_key(o.org_id, o.message_id), id_key(o.org_id, o.client_request_id),
            o.revision, t.end_user,
            t.request, t.reply, o.opening || E'\n' || stored.events || t.events, E'\n' || stored.artifacts || t.artifacts
        FROM turns t, LATERAL (SELECT * FROM open_task WHERE id = t.task_id OFFSET 0) o, LATERAL ({stored_lines}) stored
        RETURNING task_id, conversation_id, agent_id, caller_id, parent_id, closes, state, status_at, ttl_seconds, expires_at"
    )
}
