//! A model API, and the organization's key for it.

use sea_orm::entity::prelude::*;

use crate::model::enums::{ProviderApi, ProviderKind};
use crate::model::ids::{OrgId, ProviderId};
use crate::model::provider_cost::ProviderPrices;

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "provider")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ProviderId,
    pub org_id: OrgId,
    pub name: String,
    pub kind: ProviderKind,
    pub api: ProviderApi,
    /// Only the origin, if there is a `sealed_url`.
    pub base_url: String,
    pub sealed_url: Option<Vec<u8>>,
    pub set_by_operator: bool,
    pub sealed_api_key: Option<Vec<u8>>,
    pub header_names: Vec<String>,
    pub sealed_headers: Option<Vec<u8>>,
    pub prices: ProviderPrices,
    /// Rises with each change.
    pub version: i32,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
