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

use crate::base::jobs::BackgroundJobs;
use crate::store::Db;

const LOOK_EVERY: Duration = Duration::from_secs(2);

pub(crate) fn watch(jobs: &BackgroundJobs, db: Db) {
    jobs.every("erase_deleted_orgs", LOOK_EVERY, db.clone(), orgs::erase_deleted);
    jobs.every("erase_old_content", LOOK_EVERY, db.clone(), retention::erase_old);
    jobs.every("erase_upstream_secrets", Duration::from_secs(60), db.clone(), upstream_secrets::erase_left_over);
    jobs.every("erase_end_users", LOOK_EVERY, db.clone(), end_users::erase_pending);
    jobs.every("erase_callers", LOOK_EVERY, db, callers::erase_pending);
}
