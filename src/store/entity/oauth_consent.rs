//! A member's consent to an OAuth client's calling agents as them.

use sea_orm::entity::prelude::*;

use crate::model::ids::{CallerId, ConsentId, OAuthClientId, OrgId, UserId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "oauth_consent")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ConsentId,
    pub org_id: OrgId,
    pub client_id: OAuthClientId,
    pub user_id: UserId,
    pub caller_id: CallerId,
    pub created_at: DateTimeUtc,
    /// When the client last got a token.
    pub last_used_at: Option<DateTimeUtc>,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
