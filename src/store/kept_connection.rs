//! A connection that one loop keeps between its rounds. A pool pings each connection that is handed back, which for a
//! small statement doubles the round trips.

use std::time::{Duration, Instant};

use sea_orm::ConnectionTrait;

use super::Db;
use super::transaction::Transaction;
use crate::base::error::Result;

/// Outside a transaction block, each statement is a transaction of its own.
pub(crate) struct KeptConnection {
    pub(crate) txn: Transaction,
    in_block: bool,
    used_at: Instant,
}

impl KeptConnection {
    pub(crate) async fn acquire(db: &Db) -> Result<Self> {
        Ok(Self { txn: Transaction::implicit(db).await?, in_block: false, used_at: Instant::now() })
    }

    pub(super) fn in_block(&self) -> bool {
        self.in_block
    }

    pub(super) fn idle_for(&self) -> Duration {
        self.used_at.elapsed()
    }

    pub(super) async fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.in_block, true) {
            self.txn.execute_unprepared("BEGIN").await?;
        }
        Ok(())
    }

    /// Commits the block, if there is one. `and_chain` begins the next in the same round trip.
    pub(super) async fn commit(&mut self, and_chain: bool) -> Result<()> {
        self.txn.ensure_nothing_failed()?;
        if self.in_block {
            // `WORK` changes nothing. It tells these commits from sqlx's, in a log or on the wire.
            self.txn.execute_unprepared(if and_chain { "COMMIT WORK AND CHAIN" } else { "COMMIT WORK" }).await?;
            self.in_block = and_chain;
        }
        self.used_at = Instant::now();
        Ok(())
    }

    /// Hands it back to its pool, without what it has not committed.
    pub(super) async fn release(mut self) {
        if self.in_block && self.txn.execute_unprepared("ROLLBACK").await.is_ok() {
            self.in_block = false;
        }
    }
}

impl Drop for KeptConnection {
    fn drop(&mut self) {
        // The pool does not know of the block, and its next user must not find it.
        if self.in_block {
            self.txn.close_on_drop();
        }
    }
}
