//! An uploaded file. Only its text is kept, as chunks.

use sea_orm::entity::prelude::*;

use crate::model::ids::{DocumentId, KnowledgeBaseId, OrgId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "document")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: DocumentId,
    pub org_id: OrgId,
    pub base_id: KnowledgeBaseId,
    pub name: String,
    pub bytes: i64,
    pub chunks: i64,
    pub unread_pages: Vec<i32>,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
