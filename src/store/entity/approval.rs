//! A request that an owner let one tool call run.

use sea_orm::entity::prelude::*;

use crate::model::enums::{ApprovalStatus, Source};
use crate::model::ids::{AgentId, ApprovalId, CallerId, ConversationId, OrgId, TaskId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "approval")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ApprovalId,
    pub org_id: OrgId,
    pub agent_id: AgentId,
    pub caller_id: CallerId,
    pub task_id: TaskId,
    pub root_task_id: TaskId,
    pub conversation_id: ConversationId,
    pub source: Source,
    pub tool: String,
    pub tool_is_content: bool,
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
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
