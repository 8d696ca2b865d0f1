use sea_orm::entity::prelude::*;

/// An uploaded file. Only its text is kept, as chunks.
#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "document")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: Uuid,
    pub org_id: Uuid,
    pub base_id: Uuid,
    pub name: String,
    pub bytes: i64,
    pub chunks: i64,
    pub unread_pages: Vec<i32>,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
