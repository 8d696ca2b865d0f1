//! What an owner's decision does to the task that waits for it.

use super::record::{Author, Record, TaskUpdate};
use crate::base::error::Result;
use crate::features::approvals;
use crate::model::event::Event;
use crate::model::ids::{OrgId, TaskId};
use crate::model::state::State;
use crate::runtime::pause;
use crate::store::batch::Commit;
use crate::store::transaction::Transaction;

/// Once nothing is left undecided, logs that, which reaches subscribers and webhooks. The task stays paused. The
/// organization must be locked.
pub async fn tell_caller(txn: &Transaction, org_id: OrgId, task_id: TaskId) -> Result<()> {
    if !approvals::any_undecided(txn, task_id).await? {
        let news = Event::status(State::InputRequired, Some(pause::decision_is_in()));
        Record.write(txn, &[&TaskUpdate::outside(org_id, task_id, Author::Decider, news)]).await?.remove(0)?;
    }
    Ok(())
}
