//! What a run commits in the middle of its turn: events, usage and checkpoints. That moves no money and changes no
//! state, so it needs neither the organization's lock nor a read, and a whole batch is one statement.

use std::collections::HashSet;

use super::{Origin, Recorded, TaskUpdate, transcripts};
use crate::base::error::Result;
use crate::base::json;
use crate::engine::event_rows::{self, EventRow};
use crate::model::event::{Event, Logged};
use crate::model::ids::TaskId;
use crate::model::state::State;
use crate::store::batch::Commit;
use crate::store::compound::Compound;
use crate::store::transaction::Transaction;

pub(crate) struct AppendCommit;

struct Append<'a> {
    update: &'a TaskUpdate,
    epoch: i32,
    after_seq: i32,
    log: Vec<Logged>,
}

impl AppendCommit {
    pub(crate) fn takes(update: &TaskUpdate) -> bool {
        let keeps_working = |event: &Event| event.transition().is_none_or(|(state, _)| state == State::Working);
        matches!(update.origin, Origin::Runner { .. })
            && update.hold.is_none()
            && update.events.iter().all(keeps_working)
    }
}

impl Commit for AppendCommit {
    type Request = TaskUpdate;
    /// `None` if the task is not as its run last saw it. Nothing has then been written, and the ledger's commit decides.
    type Outcome = Option<Recorded>;

    async fn write(&self, txn: &Transaction, updates: &[&TaskUpdate]) -> Result<Vec<Option<Recorded>>> {
        // A run that has lost its lease can be in one batch with its successor. Only the task's first update is tried.
        let mut task_ids = HashSet::new();
        let appends: Vec<Option<Append>> =
            updates.iter().map(|update| Append::of(update).filter(|_| task_ids.insert(update.task_id))).collect();
        let appended = write_all(txn, &Vec::from_iter(appends.iter().flatten())).await?;
        let recorded =
            |append: Append| appended.contains(&append.update.task_id).then(|| Recorded::appended(append.log));
        Ok(appends.into_iter().map(|append| append.and_then(recorded)).collect())
    }

    /// A statement whose connection was cut may still reach Postgres, and would commit by itself. With events, it then
    /// finds the log longer and does nothing. Without, it could put an old checkpoint over a newer one.
    fn needs_block(update: &TaskUpdate) -> bool {
        update.events.is_empty()
    }

    fn is_paced(update: &TaskUpdate) -> bool {
        update.is_paced
    }

    fn weight(update: &TaskUpdate) -> usize {
        update.weight()
    }
}

impl<'a> Append<'a> {
    fn of(update: &'a TaskUpdate) -> Option<Self> {
        let Origin::Runner { epoch, after_seq } = update.origin else { return None };
        let log = (after_seq + 1..).zip(&update.events).map(|(seq, event)| Logged { seq, event: event.clone() });
        Some(Self { update, epoch, after_seq, log: log.collect() })
    }
}

/// Gives the tasks that were as their runs expected.
async fn write_all(txn: &Transaction, appends: &[&Append<'_>]) -> Result<HashSet<TaskId>> {
    const APPENDED: &str = "task_id = ANY(ARRAY(SELECT id FROM updated))";
    let mut statement = Compound::default();
    let ids = statement
        .table("appends", appends)
        .column("id", |append| append.update.task_id)
        .column("epoch", |append| append.epoch)
        .column("after_seq", |append| append.after_seq)
        .column("events", |append| append.log.len() as i32)
        .column("status_at", |append| append.update.events.iter().rev().find_map(Event::transition).map(|(_, at)| at))
        .column("first_text_at", |append| append.update.first_text_at)
        .column("meter", |append| append.update.meter.as_ref().map(json::text))
        .column("checkpoint", |append| append.update.checkpoint.as_deref())
        .end();
    // `ANY(ARRAY(...))` locks the rows in id order, and then updates by primary key.
    let update = format!(
        "UPDATE open_task task SET
            last_seq = a.after_seq + a.events, status_at = coalesce(a.status_at, task.status_at),
            first_text_at = coalesce(task.first_text_at, a.first_text_at), meter = coalesce(a.meter::jsonb, task.meter),
            checkpoint = coalesce(a.checkpoint, task.checkpoint)
        FROM appends a
        WHERE task.id = ANY(ARRAY(SELECT id FROM open_task WHERE id = ANY({ids}) ORDER BY id FOR NO KEY UPDATE))
          AND task.id = a.id AND task.epoch = a.epoch AND task.last_seq = a.after_seq AND task.state = 'working'
        RETURNING task.id"
    );
    statement.step("updated", &update);
    let events =
        appends.iter().flat_map(|append| append.log.iter().map(|logged| EventRow::new(append.update.task_id, logged)));
    event_rows::append(&mut statement, events.collect(), APPENDED);
    let entries = appends.iter().filter_map(|append| transcripts::Entry::of(append.update));
    transcripts::append(&mut statement, &Vec::from_iter(entries), APPENDED);
    let rows = statement.query(txn, "SELECT id FROM updated").await?;
    Ok(rows.iter().map(|row| row.try_get_by_index(0)).collect::<Result<_, _>>()?)
}
