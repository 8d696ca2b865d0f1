//! Starts a top-up. Its row is committed before anyone gets the session's URL, so no payment can be for an unknown one.

use std::time::Duration;

use chrono::TimeDelta;
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter};
use serde_json::json;

use super::stripe::{self, MICROS_PER_CENT, Stripe};
use crate::base::error::{Code, Error, Result};
use crate::base::schema::{self, field_type};
use crate::base::{clock, validate};
use crate::model::audit::AuditAction;
use crate::model::enums::TopUpStatus;
use crate::model::ids::{OrgId, TopUpId};
use crate::store::Db;
use crate::store::change::Change;
use crate::store::entity::top_up::{Column, Entity, Model};

/// The least and the most that Stripe charges in dollars.
const MIN_MICROS: i64 = 50 * MICROS_PER_CENT;
const MAX_MICROS: i64 = 99_999_999 * MICROS_PER_CENT;
/// Stripe is asked about each until it expires, and all organizations share the operator's rate limit there.
const MAX_UNPAID_IN_AN_HOUR: u64 = 100;

field_type!(
    pub(crate) TopUpMicros =
        schema::int64(MIN_MICROS, MAX_MICROS).description(Some("Millionths of a dollar, in whole cents."))
);

/// A session that Stripe has made, and Portico has yet to store.
pub(crate) struct Checkout {
    pub(crate) url: String,
    top_up: Model,
}

impl Checkout {
    /// It waits for Stripe, so it comes before the organization's lock.
    pub(crate) async fn open(
        db: &Db,
        stripe: &Stripe,
        base_url: &str,
        org_id: OrgId,
        amount_micros: i64,
    ) -> Result<Self> {
        validate::range("amount_micros", amount_micros, MIN_MICROS, MAX_MICROS)?;
        if amount_micros % MICROS_PER_CENT != 0 {
            return Err(Error::invalid("amount_micros", "must be whole cents: a multiple of 10000"));
        }
        check_unpaid(db, org_id).await?;
        let id = TopUpId::generate();
        let billing_page = format!("{base_url}/#/orgs/{org_id}/billing");
        let session = stripe.create_session(id, org_id, amount_micros / MICROS_PER_CENT, &billing_page).await?;
        let url = session.url.ok_or_else(|| stripe::failed("its session has no URL"))?;
        let top_up = Model {
            id,
            org_id,
            session_id: session.id,
            payment_intent: None,
            status: TopUpStatus::Open,
            amount_micros,
            paid_micros: 0,
            refunded_micros: 0,
            refund_taken_micros: 0,
            disputed_micros: 0,
            dispute_taken_micros: 0,
            corrections: 0,
            created_at: clock::now(),
            paid_at: None,
        };
        Ok(Self { url, top_up })
    }

    pub(crate) async fn store(&self, change: &Change) -> Result<TopUpId> {
        let top_up = self.top_up.clone().into_active_model().insert(&change.txn).await?;
        change.record(AuditAction::TopUpStarted, top_up.id, json!({"amount_micros": top_up.amount_micros})).await?;
        Ok(top_up.id)
    }
}

async fn check_unpaid(db: &Db, org_id: OrgId) -> Result<()> {
    let unpaid = Entity::find()
        .filter(Column::OrgId.eq(org_id))
        .filter(Column::Status.eq(TopUpStatus::Open))
        .filter(Column::CreatedAt.gt(clock::now() - TimeDelta::hours(1)));
    if unpaid.count(db).await? >= MAX_UNPAID_IN_AN_HOUR {
        let message = format!("{MAX_UNPAID_IN_AN_HOUR} top-ups from the last hour are unpaid. Pay one, or wait.");
        return Err(Error::new(Code::RateLimited, message).retry_after(Duration::from_secs(600)));
    }
    Ok(())
}
