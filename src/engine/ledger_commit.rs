//! The commit that admissions and settlements share. Both need their organizations' locks, so doing them together
//! saves each waiting for the other, and halves the flushes to disk.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::accept::{Accepted, AdmissionRequest, Admitter};
use super::record::locked::Locked;
use super::record::{self, Origin, Recorded, TaskUpdate};
use crate::base::error::Result;
use crate::features::billing::budgets::refusals::BudgetRefusals;
use crate::model::ids::OrgId;
use crate::store::batch::Commit;
use crate::store::compound::Compound;
use crate::store::transaction::Transaction;

pub(crate) enum Op {
    Accept(AdmissionRequest),
    Record(Arc<TaskUpdate>),
}

pub(crate) enum OpResult {
    Accepted(Result<Accepted>),
    Recorded(Result<Recorded>),
}

pub(crate) struct LedgerCommit {
    admitter: Admitter,
    budget_refusals: BudgetRefusals,
}

impl LedgerCommit {
    pub(crate) fn new(budget_refusals: BudgetRefusals) -> Self {
        Self { admitter: Admitter::default(), budget_refusals }
    }

    async fn lock(&self, txn: &Transaction, org_ids: &BTreeSet<OrgId>, updates: &[&TaskUpdate]) -> Result<Locked> {
        let mut locked = Locked::take(txn, org_ids, updates).await?;
        locked.funds.refusals = Some(self.budget_refusals.clone());
        Ok(locked)
    }
}

impl Commit for LedgerCommit {
    type Request = Op;
    type Outcome = OpResult;

    /// All of a batch's admissions take effect before all of its updates, whatever order they arrived in. None of them
    /// has been answered yet, so any order is one that could have happened. With this one, most batches are written
    /// by a single statement.
    async fn write(&self, txn: &Transaction, batch: &[&Op]) -> Result<Vec<OpResult>> {
        let mut requests = Vec::new();
        let mut updates = Vec::new();
        let mut org_ids = BTreeSet::new();
        for op in batch {
            match op {
                Op::Accept(request) => {
                    org_ids.insert(request.access.org_id());
                    requests.push(request);
                }
                Op::Record(update) => {
                    org_ids.insert(update.org_id);
                    updates.push(&**update);
                }
            }
        }
        let mut locked = self.lock(txn, &org_ids, &updates).await?;
        let (accepted, admission_rows) = self.admitter.admit(txn, &mut locked.funds, &requests).await?;
        let updates_must_see_admissions = admission_rows.may_affect_updates() && !updates.is_empty();
        let mut statement = admission_rows.into_statement(txn).await?;
        if updates_must_see_admissions {
            // The steps of one statement cannot see each other's rows. So write these now, and read the tasks again.
            locked.funds.write_movements(&mut statement);
            statement.execute(txn).await?;
            statement = Compound::default();
            locked = self.lock(txn, &org_ids, &updates).await?;
        }
        let recorded = record::write(txn, locked, &updates, statement).await?;

        let mut accepted = accepted.into_iter();
        let mut recorded = recorded.into_iter();
        let in_order = batch.iter().filter_map(|op| match op {
            Op::Accept(_) => accepted.next().map(OpResult::Accepted),
            Op::Record(_) => recorded.next().map(OpResult::Recorded),
        });
        Ok(in_order.collect())
    }

    fn is_new_work(op: &Op) -> bool {
        matches!(op, Op::Accept(_))
    }

    /// Refusing a run's commit would lose what the run has made. Whoever asks for anything else can ask again.
    fn outlasts_locks(op: &Op) -> bool {
        matches!(op, Op::Record(update) if matches!(update.origin, Origin::Runner { .. }))
    }

    fn weight(op: &Op) -> usize {
        match op {
            Op::Accept(request) => request.request.weight(),
            Op::Record(update) => update.weight(),
        }
    }
}
