//! An agent. `version` rises with every change, which is how a cached copy is found to be stale.

use sea_orm::entity::prelude::*;

use crate::model::agent::exposure::Exposure;
use crate::model::agent::guardrails::Guardrails;
use crate::model::agent::skills::Skills;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::ids::{AgentId, OrgId, ProviderId};
use crate::model::labels::Labels;

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "agent")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: AgentId,
    pub org_id: OrgId,
    pub slug: String,
    pub name: String,
    pub description: String,
    #[sea_orm(column_type = "JsonBinary")]
    pub runtime: RuntimeSpec,
    #[sea_orm(column_type = "JsonBinary")]
    pub guardrails: Guardrails,
    pub provider_id: Option<ProviderId>,
    #[sea_orm(column_type = "JsonBinary")]
    pub exposure: Exposure,
    pub tags: Vec<String>,
    #[sea_orm(column_type = "JsonBinary")]
    pub labels: Labels,
    #[sea_orm(column_type = "JsonBinary")]
    pub skills: Skills,
    /// A remote runtime's `RemoteSecrets`.
    pub sealed_secrets: Option<Vec<u8>>,
    /// Whether a platform admin set the remote runtime's address, which may then be a private one.
    pub set_by_operator: bool,
    pub version: i32,
    /// The number of its latest revision.
    pub revision: i32,
    pub created_at: DateTimeUtc,
    pub deleted_at: Option<DateTimeUtc>,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
