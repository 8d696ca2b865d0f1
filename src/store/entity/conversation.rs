//! One caller's context on one agent.

use sea_orm::entity::prelude::*;

use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "conversation")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub org_id: OrgId,
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ConversationId,
    pub agent_id: AgentId,
    pub caller_id: CallerId,
    pub context_id: String,
    pub source: Source,
    pub title: String,
    /// A sub-agent's side of another conversation, which the caller never sees.
    pub delegated: bool,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
