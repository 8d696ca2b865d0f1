//! An agent's runtime, guardrails and A2A settings as they once were. It holds no secret.

use sea_orm::entity::prelude::*;

use crate::model::agent::exposure::Exposure;
use crate::model::agent::guardrails::Guardrails;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::ids::{AgentId, OrgId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "agent_revision")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub agent_id: AgentId,
    #[sea_orm(primary_key, auto_increment = false)]
    pub number: i32,
    pub org_id: OrgId,
    #[sea_orm(column_type = "JsonBinary")]
    pub runtime: RuntimeSpec,
    #[sea_orm(column_type = "JsonBinary")]
    pub guardrails: Guardrails,
    #[sea_orm(column_type = "JsonBinary")]
    pub exposure: Exposure,
    /// `None` for the settings that an agent had before revisions were kept.
    pub actor: Option<String>,
    pub restored_from: Option<i32>,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
