//! The versions of A2A that Portico speaks.

use sea_orm::{DeriveActiveEnum, EnumIter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Of the A2A protocol.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, DeriveActiveEnum, Serialize, Deserialize, ToSchema,
)]
#[sea_orm(rs_type = "String", db_type = "Text")]
pub enum Version {
    #[sea_orm(string_value = "1.0")]
    #[serde(rename = "1.0")]
    V1,
    #[sea_orm(string_value = "0.3")]
    #[serde(rename = "0.3")]
    V03,
}
