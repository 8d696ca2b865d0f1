//! One movement of money. Charges are negative.

use sea_orm::entity::prelude::*;

use crate::model::enums::LedgerKind;
use crate::model::ids::{OrgId, TaskId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "ledger_entry")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub org_id: OrgId,
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub kind: LedgerKind,
    pub amount_micros: i64,
    pub reference: Option<String>,
    pub task_id: Option<TaskId>,
    pub turn: Option<i32>,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
