use sea_orm::entity::prelude::*;

use crate::model::enums::Source;

/// One caller's context on one agent.
#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "conversation")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub org_id: Uuid,
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: Uuid,
    pub agent_id: Uuid,
    pub caller_id: Uuid,
    pub context_id: String,
    pub source: Source,
    pub title: String,
    /// A sub-agent's side of another conversation, which the caller never sees.
    pub delegated: bool,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
