//! Makes an organization match a configuration, in one transaction.
//!
//! [`plan`] does the slow part with no lock: it finds what differs, and checks that as any request would be checked. Its
//! [`steps`] then run under the organization's lock, if nothing has changed meanwhile.

mod agents;
mod plan;
mod steps;

use self::plan::Planner;
use crate::base::error::{Error, Result};
use crate::features::auth::permission::OrgRights;
use crate::features::configuration::stored::Stored;
use crate::features::configuration::{Action, Applied, Configuration};
use crate::model::ids::OrgId;
use crate::runtime::Services;
use crate::store::change::Change;

const MAX_ATTEMPTS: usize = 3;

pub(crate) struct ApplyRequest {
    pub(crate) org_id: OrgId,
    pub(crate) rights: OrgRights,
    pub(crate) by_operator: bool,
    pub(crate) configuration: Configuration,
    pub(crate) dry_run: bool,
    pub(crate) prune: bool,
}

/// `begin` starts a change that holds the organization's lock.
pub(crate) async fn apply(
    services: &Services,
    request: &ApplyRequest,
    begin: impl AsyncFn() -> Result<Change>,
) -> Result<Applied> {
    for _ in 0..MAX_ATTEMPTS {
        let stored = Stored::read_at_one_moment(&services.db, request.org_id).await?;
        let mut plan = Planner::new(services, request, &stored).plan().await?;
        if !plan.steps.is_empty() {
            let change = begin().await?;
            if !stored.is_current(&change.txn, request.org_id).await? {
                continue;
            }
            steps::run(&change, services, request.org_id, &plan.refs, plan.steps).await?;
            // A dry run takes every step too, and is rolled back, so that it finds each error that a real one would.
            if !request.dry_run {
                change.commit().await?;
            }
        }
        for created in plan.changes.iter_mut().filter(|change| request.dry_run && change.action == Action::Create) {
            created.id = None;
        }
        return Ok(Applied { dry_run: request.dry_run, changes: plan.changes, warnings: plan.warnings });
    }
    Err(Error::changed_meanwhile("organization"))
}
