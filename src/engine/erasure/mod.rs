//! Erases what was said, and leaves the books whole.
//!
//! [`content`] is the one rule for what goes. [`retention`] applies it after a time, [`callers`] to one person,
//! [`end_users`] to those whom a caller calls for, [`conversations`] as one is deleted, and [`orgs`] to a deleted organization.

pub(crate) mod callers;
mod content;
pub(crate) mod conversations;
pub(crate) mod end_users;
mod orgs;
pub(crate) mod retention;
pub(crate) mod upstream_secrets;

use std::time::Duration;

use crate::store::Db;
use crate::store::queues::Queues;

pub(crate) fn watch(queues: &Queues, db: Db) {
    queues.serve("erase_deleted_orgs", orgs::DELETED, db.clone(), orgs::erase_deleted);
    queues.serve("erase_old_content", &retention::orgs_with_old_content(), db.clone(), retention::erase_old);
    queues.serve("erase_end_users", end_users::PENDING, db.clone(), end_users::erase_pending);
    queues.serve("erase_callers", callers::PENDING, db.clone(), callers::erase_pending);
    queues.jobs.every("erase_upstream_secrets", Duration::from_secs(60), db, upstream_secrets::erase_left_over);
}
