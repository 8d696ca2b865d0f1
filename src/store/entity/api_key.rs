//! An API key, stored as its hash.

use sea_orm::entity::prelude::*;

use crate::model::ids::{KeyId, OrgId};
use crate::model::labels::Labels;

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "api_key")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: KeyId,
    pub org_id: OrgId,
    pub name: String,
    pub key_hash: Vec<u8>,
    pub hint: String,
    pub scopes: Vec<String>,
    #[sea_orm(column_type = "JsonBinary")]
    pub labels: Labels,
    pub active: bool,
    /// Made under support access, and ends with it.
    pub by_support: bool,
    pub created_at: DateTimeUtc,
    pub expires_at: Option<DateTimeUtc>,
    pub revoked_at: Option<DateTimeUtc>,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
