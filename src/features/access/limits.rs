//! What the operator imposes on an organization, whatever it has set for itself.
//!
//! A change raises the version of each of its agents, which makes every cached [`Access`] stale. So these must be read
//! no earlier than the agent is.

use sea_orm::{ConnectionTrait, FromQueryResult};

use super::{Access, Quota};
use crate::base::error::{Code, Error, Result};
use crate::model::ids::OrgId;
use crate::store::sql;

#[derive(Debug, Clone, Copy, Default, FromQueryResult)]
pub(crate) struct OrgLimits {
    suspended: bool,
    org_max_rate_limit: Option<i64>,
    org_max_tasks: Option<i64>,
}

pub(crate) fn suspended() -> Error {
    Error::new(Code::Suspended, "This organization has been suspended by the platform's operator.")
}

impl OrgLimits {
    /// Of the organization `o`.
    pub(super) const COLUMNS: &str =
        "o.suspended_at IS NOT NULL AS suspended, o.max_rate_limit AS org_max_rate_limit, o.max_tasks AS org_max_tasks";

    pub(super) async fn load(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Self> {
        let load = sql(&format!("SELECT {} FROM org o WHERE id = $1", Self::COLUMNS), [org_id.into()]);
        Ok(Self::find_by_statement(load).one(db).await?.unwrap_or_default())
    }

    pub(super) fn check_not_suspended(self) -> Result<()> {
        if self.suspended { Err(suspended()) } else { Ok(()) }
    }

    pub(super) fn impose(self, access: Access) -> Result<Access> {
        self.check_not_suspended()?;
        let capped = |own: u32, cap: Option<i64>| match cap.map(|cap| cap as u32) {
            Some(cap) if own == 0 || own > cap => cap,
            _ => own,
        };
        let quota = Quota {
            requests_per_minute: capped(access.quota.requests_per_minute, self.org_max_rate_limit),
            max_tasks: capped(access.quota.max_tasks, self.org_max_tasks),
            ..access.quota
        };
        Ok(Access { quota, ..access })
    }
}
