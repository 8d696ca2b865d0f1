//! Lets one key call one agent. `version` rises with every change, which is how a cached copy is found to be stale.

use sea_orm::entity::prelude::*;

use crate::model::enums::Streaming;
use crate::model::ids::{AgentId, GrantId, KeyId, OrgId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "key_grant")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: GrantId,
    pub org_id: OrgId,
    pub agent_id: AgentId,
    pub key_id: KeyId,
    pub monthly_budget_micros: Option<i64>,
    pub monthly_provider_budget_micros: Option<i64>,
    pub streaming: Streaming,
    pub rate_limit: Option<i64>,
    pub max_tasks: Option<i64>,
    pub version: i32,
    pub created_at: DateTimeUtc,
    pub last_used_at: Option<DateTimeUtc>,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
