//! A token for the management API, stored as its hash. The platform's has no organization and no role.

use sea_orm::entity::prelude::*;

use crate::model::enums::Role;
use crate::model::ids::{OrgId, ServiceTokenId, UserId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "service_token")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ServiceTokenId,
    pub org_id: Option<OrgId>,
    pub role: Option<Role>,
    pub name: String,
    pub token_hash: Vec<u8>,
    pub hint: String,
    /// The person who made it, or who made the token that did.
    pub made_by: UserId,
    pub parent_id: Option<ServiceTokenId>,
    pub created_at: DateTimeUtc,
    pub expires_at: Option<DateTimeUtc>,
    pub last_used_at: Option<DateTimeUtc>,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
