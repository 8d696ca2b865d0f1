use sea_orm::entity::prelude::*;

use crate::model::enums::LedgerKind;

/// One movement of money. Charges are negative.
#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "ledger_entry")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub org_id: Uuid,
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub kind: LedgerKind,
    pub amount_micros: i64,
    pub reference: Option<String>,
    pub task_id: Option<Uuid>,
    pub turn: Option<i32>,
    pub created_at: DateTimeUtc,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
