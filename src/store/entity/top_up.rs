//! One Checkout Session that Portico made, and what became of its money. It changes under its organization's lock.

use sea_orm::entity::prelude::*;

use crate::model::enums::TopUpStatus;
use crate::model::ids::{OrgId, TopUpId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "top_up")]
pub(crate) struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: TopUpId,
    pub org_id: OrgId,
    pub session_id: String,
    pub payment_intent: Option<String>,
    pub status: TopUpStatus,
    pub amount_micros: i64,
    pub paid_micros: i64,
    pub refunded_micros: i64,
    pub refund_taken_micros: i64,
    pub disputed_micros: i64,
    pub dispute_taken_micros: i64,
    pub corrections: i32,
    pub created_at: DateTimeUtc,
    pub paid_at: Option<DateTimeUtc>,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub(crate) enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

impl Model {
    pub(crate) fn taken_back_micros(&self) -> i64 {
        self.refund_taken_micros + self.dispute_taken_micros
    }

    /// What went back to the payer, and the balance could not cover.
    pub(crate) fn unrecovered_micros(&self) -> i64 {
        self.refunded_micros + self.disputed_micros - self.taken_back_micros()
    }
}
