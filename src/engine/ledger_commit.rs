//! The commit that admissions and settlements share. Both need their organizations' locks, so doing them together
//! saves each waiting for the other, and halves the flushes to disk.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::accept::{Accept, Accepted, AdmissionRequest};
use super::record::{self, Author, Locked, Record, Recorded, TaskUpdate};
use crate::base::error::Result;
use crate::model::ids::OrgId;
use crate::store::batch::Commit;
use crate::store::transaction::Transaction;

pub enum Op {
    Accept(AdmissionRequest),
    Record(Arc<TaskUpdate>),
}

pub enum OpResult {
    Accepted(Result<Accepted>),
    Recorded(Result<Recorded>),
}

#[derive(Default)]
pub struct LedgerCommit(Accept);

impl Commit for LedgerCommit {
    type Request = Op;
    type Outcome = OpResult;

    /// As if the applications had come just before the amendments. Most batches then take one statement to write.
    async fn write(&self, txn: &Transaction, batch: &[&Op]) -> Result<Vec<OpResult>> {
        let (mut applications, mut amendments) = (Vec::new(), Vec::new());
        for business in batch {
            match business {
                Op::Accept(application) => applications.push(application),
                Op::Record(amendment) => amendments.push(&**amendment),
            }
        }
        let orgs: BTreeSet<OrgId> =
            applications.iter().map(|one| one.access.org_id()).chain(amendments.iter().map(|one| one.org_id)).collect();
        let mut locked = Locked::take(txn, &orgs, &amendments).await?;
        let (accepted, admissions) = self.0.decide(txn, &mut locked.funds, &applications).await?;
        let mut statement = admissions.statement(txn).await?;
        if admissions.bear_on_other_turns() && !amendments.is_empty() {
            // The steps of one statement cannot see each other's rows.
            locked.funds.write_movements(&mut statement);
            std::mem::take(&mut statement).execute(txn).await?;
            locked = Locked::take(txn, &orgs, &amendments).await?;
        }
        let recorded = record::write(txn, locked, &amendments, statement).await?;
        let (mut accepted, mut recorded) =
            (accepted.into_iter().map(OpResult::Accepted), recorded.into_iter().map(OpResult::Recorded));
        Ok(batch
            .iter()
            .filter_map(|business| if let Op::Accept(_) = business { accepted.next() } else { recorded.next() })
            .collect())
    }

    fn is_new_work(business: &Op) -> bool {
        matches!(business, Op::Accept(_))
    }

    /// A run's own commit holds what it has made. Whoever asks for anything else can ask again.
    fn outlasts_locks(business: &Op) -> bool {
        matches!(business, Op::Record(amendment) if matches!(amendment.author, Author::Runner { .. }))
    }

    fn weight(business: &Op) -> usize {
        match business {
            Op::Accept(application) => application.request.weight(),
            Op::Record(amendment) => Record::weight(amendment),
        }
    }
}
