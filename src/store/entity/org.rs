//! A tenant.

use sea_orm::entity::prelude::*;

use crate::base::duration::TimeLimit;
use crate::model::ids::OrgId;

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "org")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: OrgId,
    pub name: String,
    pub created_at: DateTimeUtc,
    pub deleted_at: Option<DateTimeUtc>,
    pub support_access_until: Option<DateTimeUtc>,
    pub content_retention_seconds: Option<i64>,
    pub suspended_at: Option<DateTimeUtc>,
    /// The operator's caps on the limits that it sets for itself.
    pub max_rate_limit: Option<i64>,
    pub max_tasks: Option<i64>,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

impl Model {
    pub(crate) fn content_retention(&self) -> Option<TimeLimit> {
        self.content_retention_seconds.map(|seconds| TimeLimit::seconds(seconds.unsigned_abs()))
    }
}
