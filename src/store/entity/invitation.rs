//! An invitation to an organization or, without one, to sign up.

use sea_orm::entity::prelude::*;

use crate::model::enums::{InvitationStatus, Role};
use crate::model::ids::{InvitationId, OrgId, ServiceTokenId, UserId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "invitation")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: InvitationId,
    pub org_id: Option<OrgId>,
    pub role: Option<Role>,
    pub email: String,
    pub token_hash: Vec<u8>,
    pub invited_by: UserId,
    /// Set if a service token made it. It is withdrawn when that is revoked.
    pub service_token_id: Option<ServiceTokenId>,
    pub status: InvitationStatus,
    /// Made under support access, and ends with it.
    pub by_support: bool,
    pub created_at: DateTimeUtc,
    pub expires_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
