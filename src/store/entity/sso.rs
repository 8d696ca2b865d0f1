//! An organization's OpenID provider.

use sea_orm::entity::prelude::*;

use crate::model::enums::Role;
use crate::model::ids::OrgId;

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "sso")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: OrgId,
    /// New for each issuer and client.
    pub registration: Uuid,
    pub issuer: String,
    pub client_id: String,
    pub sealed_secret: Vec<u8>,
    pub default_role: Role,
    pub allowed_domains: Vec<String>,
    pub required: bool,
    pub set_by_operator: bool,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
