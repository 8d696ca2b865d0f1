//! The commit that admissions and settlements share. Both need their organizations' locks, so doing them together
//! saves each waiting for the other, and halves the flushes to disk.

use std::collections::BTreeSet;
use std::sync::Arc;

use sea_orm::DatabaseTransaction;
use uuid::Uuid;

use super::accept::{Accept, Accepted, Application};
use super::record::{self, Amendment, Author, Locked, Record, Recorded};
use crate::db::batch::Commit;
use crate::error::Result;

pub enum Business {
    Accept(Application),
    Record(Arc<Amendment>),
}

pub enum Done {
    Accepted(Result<Accepted>),
    Recorded(Result<Recorded>),
}

#[derive(Default)]
pub struct Turnover(Accept);

impl Commit for Turnover {
    type Request = Business;
    type Outcome = Done;

    /// As if the applications had come just before the amendments. Most batches then take one statement to write.
    async fn write(&self, txn: &DatabaseTransaction, batch: &[&Business]) -> Result<Vec<Done>> {
        let (mut applications, mut amendments) = (Vec::new(), Vec::new());
        for business in batch {
            match business {
                Business::Accept(application) => applications.push(application),
                Business::Record(amendment) => amendments.push(&**amendment),
            }
        }
        let orgs: BTreeSet<Uuid> =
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
            (accepted.into_iter().map(Done::Accepted), recorded.into_iter().map(Done::Recorded));
        Ok(batch
            .iter()
            .filter_map(|business| if let Business::Accept(_) = business { accepted.next() } else { recorded.next() })
            .collect())
    }

    fn is_new_work(business: &Business) -> bool {
        matches!(business, Business::Accept(_))
    }

    /// A run's own commit holds what it has made. Whoever asks for anything else can ask again.
    fn outlasts_locks(business: &Business) -> bool {
        matches!(business, Business::Record(amendment) if matches!(amendment.author, Author::Runner { .. }))
    }

    fn weight(business: &Business) -> usize {
        match business {
            Business::Accept(application) => application.request.weight(),
            Business::Record(amendment) => Record::weight(amendment),
        }
    }
}
