//! What an owner's decision does to the task that waits for it.

use super::record::{self, Origin, TaskUpdate};
use crate::base::error::Result;
use crate::features::approvals;
use crate::model::event::Event;
use crate::model::ids::{OrgId, TaskId};
use crate::model::state::State;
use crate::runtime::pause;
use crate::store::transaction::Transaction;

/// Once the task has no undecided approval left, adds an event that says so, which subscribers and webhooks get. The
/// task stays paused. The organization must be locked.
pub(crate) async fn tell_caller(txn: &Transaction, org_id: OrgId, task_id: TaskId) -> Result<()> {
    if !approvals::any_undecided(txn, task_id).await? {
        let status = Event::status(State::InputRequired, Some(pause::decision_is_in()));
        let update = TaskUpdate::of_status(org_id, task_id, Origin::OwnerDecision, status);
        record::lock_and_write(txn, &[&update]).await?.remove(0)?;
    }
    Ok(())
}
