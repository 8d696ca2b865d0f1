//! Adds what happens during a pause to the record of the turn that paused: an owner's decision, or the task's end.

use chrono::{DateTime, Utc};
use sea_orm::{ActiveEnum, ConnectionTrait};

use crate::base::error::Result;
use crate::engine::event_rows::EventRow;
use crate::engine::task_counts;
use crate::features::stats::tally;
use crate::model::failure::Reason;
use crate::model::ids::TaskId;
use crate::model::state::State;
use crate::store::sql;
use crate::store::transaction::Transaction;

pub(crate) struct PauseEvents {
    pub(super) task_id: TaskId,
    pub(super) turn: i32,
    /// None of them is an artifact.
    pub(super) events: Vec<EventRow>,
    pub(super) state: State,
    pub(super) reason: Option<Reason>,
    pub(super) status_at: DateTime<Utc>,
    pub(super) last_seq: i32,
    pub(super) epoch: i32,
    /// How long its caller can fetch the task, if that has ended.
    pub(super) ttl_seconds: Option<i64>,
}

impl PauseEvents {
    /// The turn's row must have been written.
    pub(super) async fn write(self, txn: &Transaction) -> Result<()> {
        let add = format!(
            "WITH changed AS (
                UPDATE turn SET
                    events = events || $3, state = $4, reason = $5, status_at = $6, last_seq = $7, epoch = $8,
                    ttl_seconds = $9, closes = $9 IS NOT NULL, expires_at = coalesce($6 + make_interval(secs => $9), 'infinity')
                WHERE task_id = $1 AND turn = $2
                RETURNING agent_id, caller_id, parent_id, closes, state, status_at, ttl_seconds, expires_at
            ), earlier_turns AS (
                UPDATE turn SET expires_at = c.expires_at FROM changed c WHERE c.closes AND task_id = $1 AND turn < $2
            ) {}",
            task_counts::add("changed", 1),
        );
        let lines: String = self.events.iter().flat_map(|row| [&row.body, "\n"]).collect();
        let values = [
            self.task_id.into(),
            self.turn.into(),
            lines.into(),
            self.state.to_value().into(),
            self.reason.as_ref().map(Reason::name).into(),
            self.status_at.into(),
            self.last_seq.into(),
            self.epoch.into(),
            self.ttl_seconds.into(),
        ];
        txn.execute_raw(sql(&add, values)).await?;
        if let Some(reason) = &self.reason {
            tally::revise(txn, self.task_id, self.turn, self.state == State::Failed, reason).await?;
        }
        Ok(())
    }
}
