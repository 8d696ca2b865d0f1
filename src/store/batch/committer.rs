//! Commits a batch. One that fails is split and tried again until the cause is alone, so that a bad row, a panic or
//! a locked organization fails no other request.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use indexmap::IndexMap;
use sea_orm::ConnectionTrait;

use super::{Commit, Pending, PendingByOrg};
use crate::base::error::{Code, Error, Result};
use crate::model::ids::OrgId;
use crate::store::Db;
use crate::store::health::Health;
use crate::store::kept_connection::KeptConnection;

/// Once a batch has met a lock, each of its organizations is tried alone. Each that is locked then costs only this.
const SHORT_LOCK_WAIT: &str = "SET LOCAL lock_timeout = '10ms'";
/// A busy lane's commit begins the next transaction in the same round trip. If that finds no work for this long it is
/// rolled back, because the `now()` that it would store is the time at which it began.
const KEEP_TRANSACTION_FOR: Duration = Duration::from_millis(20);
/// Longer than the gap between ticks. It then goes back to its pool, which checks it and shrinks its buffers.
const KEEP_CONNECTION_FOR: Duration = Duration::from_millis(300);

pub(crate) struct Committer<C: Commit> {
    db: Db,
    health: Health,
    commit: Arc<C>,
    /// The last commit's.
    connection: Option<KeptConnection>,
}

impl<C: Commit> Committer<C> {
    pub(crate) fn new(db: Db, health: Health, commit: Arc<C>) -> Self {
        Self { db, health, commit, connection: None }
    }

    pub(super) fn on_pool(&self, db: Db) -> Self {
        Self::new(db, self.health.clone(), self.commit.clone())
    }

    /// How much longer it may keep its connection without work, if it has one.
    pub(super) fn time_to_release(&self) -> Option<Duration> {
        let connection = self.connection.as_ref()?;
        let limit = if connection.in_block() { KEEP_TRANSACTION_FOR } else { KEEP_CONNECTION_FOR };
        Some(limit.saturating_sub(connection.idle_for()))
    }

    pub(super) async fn release(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.health.cut_if_silent(connection.release()).await;
        }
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
        let kept = self.connection.take().filter(|kept| !self.health.sockets.were_cut_within(kept.idle_for()));
        let is_busy = kept.as_ref().is_some_and(|kept| kept.idle_for() < KEEP_TRANSACTION_FOR);
        let mut connection = match kept {
            Some(connection) => connection,
            None => KeptConnection::acquire(&self.db).await?,
        };
        let outcomes = self.commit_on(&mut connection, batch, has_met_lock, is_busy).await;
        if outcomes.is_ok() {
            self.connection = Some(connection);
        } else {
            connection.release().await;
        }
        outcomes
    }

    async fn commit_on(
        &self,
        connection: &mut KeptConnection,
        batch: &[Pending<C>],
        has_met_lock: bool,
        is_busy: bool,
    ) -> Result<Vec<C::Outcome>> {
        let requests: Vec<&C::Request> = batch.iter().map(|pending| &*pending.request).collect();
        let needs_block = requests.iter().any(|request| C::needs_block(request));
        if needs_block || has_met_lock {
            connection.begin().await?;
        }
        if has_met_lock {
            connection.txn.execute_unprepared(SHORT_LOCK_WAIT).await?;
        }
        // A panic would otherwise end the lane, and with it the calls of a third of all organizations.
        let write = AssertUnwindSafe(async { self.commit.write(&connection.txn, &requests).await });
        let Ok(outcomes) = write.catch_unwind().await else {
            return Err(Error::internal("a batch's commit panicked"));
        };
        let outcomes = outcomes?;
        connection.commit(needs_block && is_busy).await?;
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
