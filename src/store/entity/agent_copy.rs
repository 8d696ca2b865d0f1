//! One key's private copy of an agent.

use sea_orm::entity::prelude::*;

use crate::model::enums::AgentRole;
use crate::model::ids::{AgentCopyId, AgentId, KeyId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "agent_copy")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: AgentCopyId,
    pub key_id: KeyId,
    pub agent_id: AgentId,
    pub name: String,
    pub role: AgentRole,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
