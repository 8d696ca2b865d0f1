//! Every commit after a turn is accepted. It appends events and changes holds, and when an event ends the turn it
//! also settles it. A run's finish, a cancel, a revocation and an expiry are all this one commit.
//!
//! For each batch, [`locked`] locks and reads the tasks, [`apply`] applies each update to them in memory, and
//! [`rows`] writes the result. A run's updates that only add to its turn take a shorter way, through [`appends`].

pub(super) mod appends;
mod apply;
mod attribution;
mod charges;
mod ended_turns;
pub(super) mod locked;
mod pauses;
mod rows;
mod run_fee;
mod transcripts;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use self::apply::UpdateBatch;
use self::locked::Locked;
use crate::base::error::Result;
use crate::engine::turn_config::Meter;
use crate::model::caps::{Costs, WantedHold};
use crate::model::enums::Source;
use crate::model::event::{Event, Logged};
use crate::model::exchange::ExchangeJson;
use crate::model::ids::{OrgId, TaskId};
use crate::model::state::State;
use crate::runtime::pause::ApprovalRequest;
use crate::store::compound::Compound;
use crate::store::transaction::Transaction;

/// The size assumed for a log that an ending will fold without having seen it. It keeps a batch to a few of them.
const UNKNOWN_LOG_BYTES: usize = 512 << 10;

pub(crate) struct TaskUpdate {
    pub(crate) org_id: OrgId,
    pub(crate) task_id: TaskId,
    pub(crate) origin: Origin,
    /// Only the last one can end the turn.
    pub(crate) events: Vec<Event>,
    /// When the run gave the first of its answer.
    pub(super) first_text_at: Option<DateTime<Utc>>,
    pub(crate) meter: Option<Meter>,
    pub(crate) checkpoint: Option<String>,
    /// With its position, so that a repeated commit adds it once.
    pub(super) transcript_entry: Option<(i32, String)>,
    /// The hold that the turn's next step needs.
    pub(crate) hold: Option<WantedHold>,
    pub(super) owner_wait: Option<OwnerWait>,
    /// The request and reply of the turn that this ends. Without it, they are read back from the log.
    pub(crate) exchange: Option<ExchangeJson>,
    /// About the size of the stored events, which the turn's end folds into its record.
    pub(super) stored_bytes: usize,
    /// It is made on a tick, as other runs make theirs.
    pub(super) is_paced: bool,
}

/// A pause for an owner's decision.
pub(crate) struct OwnerWait {
    pub(crate) approvals: Vec<ApprovalRequest>,
    /// A digest of the parts of each of the task's messages. Sending those again means this task.
    pub(super) resend_digests: Vec<Uuid>,
}

/// Where an update comes from, which decides when it still applies. All but a runner's raise the task's epoch, and so
/// take the lease from any run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The holder of the lease, which has seen the log up to `after_seq`.
    Runner {
        epoch: i32,
        after_seq: i32,
    },
    /// A cancel or a revocation.
    Cancel,
    PauseExpiry,
    /// It adds to the log of a task that waits for the owner, and leaves the task paused.
    OwnerDecision,
}

pub(crate) struct Recorded {
    /// False if the task has moved on: another epoch, an ended turn, or a pause that was answered in time.
    pub(super) applied: bool,
    pub(crate) log: Arc<[Logged]>,
    /// The hold that the update was given, if it asked for one, or why that is not affordable.
    pub(crate) held: Result<Option<Hold>>,
    /// The epoch whose run must now stop.
    pub(super) fenced_epoch: Option<i32>,
    /// The source, last state and charge of a turn that this ended.
    pub(crate) settled: Option<(Source, State, i64)>,
    /// Of the whole batch.
    pub(super) wakeups: Wakeups,
}

#[derive(Clone, Copy)]
pub(crate) struct Hold {
    pub(crate) costs: Costs,
    /// It would have been larger, but for the cap on a task.
    pub(crate) lowered_by_task_cap: bool,
}

impl From<Costs> for Hold {
    fn from(costs: Costs) -> Self {
        Self { costs, lowered_by_task_cap: false }
    }
}

/// Work that a commit has left for a background job.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wakeups {
    /// A task that was waiting for its context can now start.
    pub(super) freed_context: bool,
    pub(super) queued_webhooks: bool,
}

impl TaskUpdate {
    /// An update that only changes the task's status.
    pub(crate) fn of_status(org_id: OrgId, task_id: TaskId, origin: Origin, status: Event) -> Self {
        Self {
            org_id,
            task_id,
            origin,
            events: vec![status],
            first_text_at: None,
            meter: None,
            checkpoint: None,
            transcript_entry: None,
            hold: None,
            owner_wait: None,
            exchange: None,
            is_paced: false,
            stored_bytes: if matches!(origin, Origin::Cancel | Origin::Runner { .. }) { UNKNOWN_LOG_BYTES } else { 0 },
        }
    }

    /// Roughly how many bytes it writes.
    pub(super) fn weight(&self) -> usize {
        let events: usize = self.events.iter().map(Event::weight).sum();
        let exchange = self.exchange.as_ref().map_or(0, |exchange| exchange.request.len() + exchange.reply.len());
        let checkpoint = self.checkpoint.as_ref().map_or(0, String::len);
        let transcript = self.transcript_entry.as_ref().map_or(0, |(_, entry)| entry.len());
        events + exchange + checkpoint + transcript + self.stored_bytes
    }
}

impl Recorded {
    fn without_events(applied: bool, held: Result<Option<Hold>>) -> Self {
        Self { applied, log: Arc::new([]), held, fenced_epoch: None, settled: None, wakeups: Wakeups::default() }
    }

    fn appended(log: Vec<Logged>) -> Self {
        Self { log: log.into(), ..Self::without_events(true, Ok(None)) }
    }
}

/// For a transaction that is not the batch writer's, such as an administrative change.
pub(super) async fn lock_and_write(txn: &Transaction, updates: &[&TaskUpdate]) -> Result<Vec<Result<Recorded>>> {
    let org_ids = updates.iter().map(|update| update.org_id).collect();
    let locked = Locked::take(txn, &org_ids, updates).await?;
    write(txn, locked, updates, Compound::default()).await
}

/// Applies the updates in order, and writes them and every movement of funds together with the steps that `statement`
/// already has. Each update's organization must be among those that are locked.
pub(crate) async fn write(
    txn: &Transaction,
    locked: Locked,
    updates: &[&TaskUpdate],
    statement: Compound,
) -> Result<Vec<Result<Recorded>>> {
    let mut batch = UpdateBatch::new(txn, locked);
    let mut outcomes = Vec::with_capacity(updates.len());
    for update in updates {
        outcomes.push(batch.apply(update).await?);
    }
    let wakeups = batch.write(statement).await?;
    for recorded in outcomes.iter_mut().flatten() {
        recorded.wakeups = wakeups;
    }
    Ok(outcomes)
}
