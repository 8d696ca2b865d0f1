//! Provisions one user of one issuer, as a member or as a caller only.

use sea_orm::entity::prelude::*;

use crate::model::ids::{IdentityId, OrgId, UserId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "identity")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: IdentityId,
    pub org_id: OrgId,
    pub issuer: String,
    pub subject: String,
    pub user_id: Option<UserId>,
    pub email: Option<String>,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
