//! Bounds the uploads under way, for each organization and in all.

use std::time::Duration;

use crate::base::error::Result;
use crate::base::limits::slots::{Slot, Slots};
use crate::model::ids::OrgId;

const UPLOADS_PER_ORG: usize = 2;
const WORKERS_PER_ORG: usize = 1;
/// Half of the bulk pool.
const WORKERS: usize = 2;
pub(crate) const MAX_SLOT_WAIT: Duration = Duration::from_secs(300);

pub(crate) struct DocumentSlots {
    /// An upload's body is left unread until it has one.
    pub(crate) uploads: Slots,
    /// For reading a file and changing a base. A worker uses a child process, and then a database connection.
    workers: Slots,
}

impl Default for DocumentSlots {
    fn default() -> Self {
        Self { uploads: Slots::per_org(UPLOADS_PER_ORG), workers: Slots::new(WORKERS_PER_ORG, WORKERS) }
    }
}

impl DocumentSlots {
    pub(crate) async fn worker(&self, org_id: OrgId) -> Result<Slot> {
        self.workers.take_within(org_id, MAX_SLOT_WAIT).await
    }
}
