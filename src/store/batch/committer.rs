//! Commits a batch. One that fails is split and tried again until the cause is alone, so that a bad row, a panic or
//! a locked organization fails no other request.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use indexmap::IndexMap;
use sea_orm::ConnectionTrait;

use super::{Commit, Pending, PendingByOrg};
use crate::base::error::{Code, Error, Result};
use crate::model::ids::OrgId;
use crate::store::Db;
use crate::store::health::Health;
use crate::store::transaction::Transaction;

/// Once a batch has met a lock, each of its organizations is tried alone. Each that is locked then costs only this.
const SHORT_LOCK_WAIT: &str = "SET LOCAL lock_timeout = '10ms'";
/// `AND CHAIN` begins the next transaction in the same round trip. After a failed statement, `COMMIT` alone would
/// roll back and report success, so the `SELECT` is there to report the failure.
const COMMIT: &str = "SELECT; COMMIT AND CHAIN";

pub(crate) struct Committer<C: Commit> {
    db: Db,
    health: Health,
    commit: Arc<C>,
    /// The transaction that the last commit began.
    pub(super) next_txn: Option<Transaction>,
}

impl<C: Commit> Committer<C> {
    pub(crate) fn new(db: Db, health: Health, commit: Arc<C>) -> Self {
        Self { db, health, commit, next_txn: None }
    }

    pub(super) fn on_pool(&self, db: Db) -> Self {
        Self::new(db, self.health.clone(), self.commit.clone())
    }

    /// Answers every request but those that met a lock, which it gives back.
    pub(crate) async fn commit(&mut self, whole: Vec<Pending<C>>) -> PendingByOrg<C> {
        let mut blocked: PendingByOrg<C> = HashMap::new();
        let mut has_met_lock = false;
        // A stack: the last is tried next.
        let mut batches = vec![whole];
        while let Some(mut batch) = batches.pop() {
            let Some(first_org) = batch.first().map(|pending| pending.org_id) else { continue };
            // The later half of an organization's requests must not overtake an earlier half that is blocked.
            if let Some(earlier) = blocked.get_mut(&first_org) {
                earlier.extend(batch);
                continue;
            }
            let error = match self.health.clone().cut_if_silent(self.try_commit(&batch, has_met_lock)).await {
                Ok(outcomes) => {
                    for (pending, outcome) in batch.into_iter().zip(outcomes) {
                        pending.answer(Ok(outcome));
                    }
                    continue;
                }
                Err(error) => error,
            };
            has_met_lock |= error.is_lock_timeout;
            let has_several_orgs = batch.iter().any(|pending| pending.org_id != first_org);
            // If Postgres is away, splitting would only repeat the failure.
            if has_several_orgs && (error.is_lock_timeout || self.db.ping().await.is_ok()) {
                batches.extend(split_by_org(batch).into_values().rev());
            } else if error.is_lock_timeout {
                blocked.insert(first_org, batch);
            } else if !has_several_orgs && batch.len() > 1 && error.code != Code::Unavailable {
                let later_half = batch.split_off(batch.len() / 2);
                batches.extend([later_half, batch]);
            } else {
                for pending in batch {
                    pending.answer(Err(error.clone()));
                }
            }
        }
        blocked
    }

    async fn try_commit(&mut self, batch: &[Pending<C>], has_met_lock: bool) -> Result<Vec<C::Outcome>> {
        let requests: Vec<&C::Request> = batch.iter().map(|pending| &*pending.request).collect();
        let txn = match self.next_txn.take() {
            Some(txn) => txn,
            None => Transaction::begin(&self.db).await?,
        };
        if has_met_lock {
            txn.execute_unprepared(SHORT_LOCK_WAIT).await?;
        }
        // A panic would otherwise end the lane, and with it the calls of a third of all organizations.
        let write = AssertUnwindSafe(async { self.commit.write(&txn, &requests).await });
        let Ok(outcomes) = write.catch_unwind().await else {
            return Err(Error::internal("a batch's commit panicked"));
        };
        let outcomes = outcomes?;
        txn.execute_unprepared(COMMIT).await?;
        self.next_txn = Some(txn);
        Ok(outcomes)
    }
}

fn split_by_org<C: Commit>(batch: Vec<Pending<C>>) -> IndexMap<OrgId, Vec<Pending<C>>> {
    let mut groups: IndexMap<OrgId, Vec<Pending<C>>> = IndexMap::new();
    for pending in batch {
        groups.entry(pending.org_id).or_default().push(pending);
    }
    groups
}
