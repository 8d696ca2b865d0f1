use sea_orm::entity::prelude::*;

use crate::model::enums::{ApprovalStatus, Source};

/// A request that an owner let one tool call run.
#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "approval")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: Uuid,
    pub org_id: Uuid,
    pub agent_id: Uuid,
    pub caller_id: Uuid,
    pub task_id: Uuid,
    pub root_task_id: Uuid,
    pub conversation_id: Uuid,
    pub source: Source,
    pub tool: String,
    pub connector: Option<String>,
    /// JSON.
    pub arguments: String,
    pub status: ApprovalStatus,
    pub reason: Option<String>,
    pub decided_by: Option<String>,
    pub decided_at: Option<DateTimeUtc>,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
