//! One authorization under a consent: its code, and then its current refresh token.

use sea_orm::entity::prelude::*;

use crate::model::ids::{ConsentId, OAuthSessionId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "oauth_session")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: OAuthSessionId,
    pub consent_id: ConsentId,
    pub code_hash: Vec<u8>,
    pub code_challenge: String,
    pub redirect_uri: String,
    /// The path that its tokens are for. `None` is every door.
    pub resource: Option<String>,
    /// `None` until the code has been used.
    pub refresh_hash: Option<Vec<u8>>,
    /// The member had signed in through the organization's provider.
    pub by_sso: bool,
    pub created_at: DateTimeUtc,
    pub expires_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
