//! A set of documents that an agent can answer from.

use sea_orm::entity::prelude::*;

use crate::model::ids::{KnowledgeBaseId, OrgId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "knowledge_base")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: KnowledgeBaseId,
    pub org_id: OrgId,
    pub name: String,
    pub chunks: i64,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
