//! An OAuth client, and the key that it is bound to.

use sea_orm::entity::prelude::*;

use crate::model::ids::{KeyId, OAuthClientId, OrgId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "oauth_client")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: OAuthClientId,
    pub org_id: OrgId,
    pub key_id: KeyId,
    pub name: String,
    /// `id` as text, or the URL of its metadata document.
    pub client_id: String,
    /// `None` for a public client.
    pub secret_hash: Option<Vec<u8>>,
    /// Empty if its metadata document lists them.
    pub redirect_uris: Vec<String>,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
