//! One administrative change. The platform's own have no organization.

use sea_orm::entity::prelude::*;

use crate::model::ids::{AuditEntryId, OrgId, ServiceTokenId, UserId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "audit_entry")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: AuditEntryId,
    pub org_id: Option<OrgId>,
    pub actor_id: Option<UserId>,
    pub actor_token_id: Option<ServiceTokenId>,
    pub actor: String,
    /// An `AuditAction`'s name, as text, since another release may have written one that this one lacks.
    pub action: String,
    pub target: String,
    #[sea_orm(column_type = "JsonBinary")]
    pub detail: Json,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
