//! An MCP server, and the headers that open it.

use sea_orm::entity::prelude::*;

use crate::model::ids::{ConnectorId, OrgId};
use crate::model::upstream_oauth::OAuthSettings;

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "connector")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ConnectorId,
    pub org_id: OrgId,
    pub name: String,
    /// Only the origin, if there is a `sealed_url`.
    pub url: String,
    pub sealed_url: Option<Vec<u8>>,
    pub set_by_operator: bool,
    pub header_names: Vec<String>,
    pub sealed_headers: Option<Vec<u8>>,
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub oauth: Option<OAuthSettings>,
    /// Its `OAuthSecrets`.
    pub sealed_oauth: Option<Vec<u8>>,
    pub version: i32,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
