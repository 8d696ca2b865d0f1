//! Writes the entries that checkpoints add to their tasks' transcripts.

use super::TaskUpdate;
use crate::model::ids::TaskId;
use crate::store::compound::Compound;

pub(super) struct Entry<'a> {
    pub(super) task_id: TaskId,
    position: i32,
    body: &'a str,
}

impl<'a> Entry<'a> {
    pub(super) fn of(update: &'a TaskUpdate) -> Option<Self> {
        let (position, body) = update.transcript_entry.as_ref()?;
        Some(Self { task_id: update.task_id, position: *position, body })
    }
}

/// Only the entries whose `task_id` meets the SQL `condition` are written.
pub(super) fn append(statement: &mut Compound, entries: &[Entry], condition: &str) {
    if entries.is_empty() {
        return;
    }
    statement
        .table("additions", entries)
        .column("task_id", |entry| entry.task_id)
        .column("position", |entry| entry.position)
        .column("body", |entry| entry.body)
        .end();
    let insert =
        format!("INSERT INTO transcript_entry SELECT * FROM additions WHERE {condition} ON CONFLICT DO NOTHING");
    statement.step("added", &insert);
}
