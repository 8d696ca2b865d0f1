//! Writes the events of running turns to `task_event`.

use crate::base::json;
use crate::model::event::{Event, Logged};
use crate::model::ids::TaskId;
use crate::store::compound::Compound;

/// A row of `task_event`.
pub(crate) struct EventRow {
    task_id: TaskId,
    seq: i32,
    pub(super) is_artifact: bool,
    /// Compact JSON, and so one line.
    pub(super) body: String,
}

impl EventRow {
    pub(crate) fn new(task_id: TaskId, logged: &Logged) -> Self {
        let is_artifact = matches!(logged.event, Event::Artifact { .. });
        Self { task_id, seq: logged.seq, is_artifact, body: json::text(&logged.event) }
    }
}

/// Only the events whose `task_id` meets the SQL `condition` are written. It takes them by value, so that their text is
/// freed before the statement is sent.
pub(crate) fn append(statement: &mut Compound, events: Vec<EventRow>, condition: &str) {
    if events.is_empty() {
        return;
    }
    statement
        .table("events", &events)
        .column("task_id", |event| event.task_id)
        .column("seq", |event| event.seq)
        .column("is_artifact", |event| event.is_artifact)
        .column("body", |event| &event.body)
        .end();
    let insert =
        format!("INSERT INTO task_event (task_id, seq, is_artifact, body) SELECT * FROM events WHERE {condition}");
    statement.step("logged", &insert);
}
