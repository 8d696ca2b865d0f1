//! Applies what Stripe says of a Checkout Session, and credits it the first time that it is paid.

use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::json;

use super::reversals;
use super::stripe::{MICROS_PER_CENT, Session};
use crate::base::clock;
use crate::base::error::Result;
use crate::features::billing::funding::STRIPE_PREFIX;
use crate::features::billing::{accounts, alerts};
use crate::model::audit::AuditAction;
use crate::model::enums::{LedgerKind, TopUpStatus};
use crate::store::Db;
use crate::store::change::Change;
use crate::store::entity::top_up::{Column, Entity, Model};

/// `session` must come from a signed event, or from Stripe's own answer.
pub(super) async fn apply(db: &Db, session: &Session) -> Result<()> {
    let status = match (session.payment_status.as_deref(), session.status.as_deref()) {
        (Some("paid"), _) if paid_micros(session).is_some() => TopUpStatus::Paid,
        (Some("paid"), _) => TopUpStatus::NotCredited,
        (_, Some("complete")) => TopUpStatus::Processing,
        (_, Some("expired")) => TopUpStatus::Expired,
        _ => return Ok(()),
    };
    advance(db, session, status).await
}

/// A delayed payment has failed. The session itself looks the same as while it was awaited.
pub(super) async fn fail(db: &Db, session: &Session) -> Result<()> {
    advance(db, session, TopUpStatus::Failed).await
}

fn paid_micros(session: &Session) -> Option<i64> {
    match (session.currency.as_deref(), session.amount_total) {
        (Some("usd"), Some(cents)) if cents > 0 => cents.checked_mul(MICROS_PER_CENT),
        _ => None,
    }
}

async fn advance(db: &Db, session: &Session, status: TopUpStatus) -> Result<()> {
    let Some(known) = Entity::find().filter(Column::SessionId.eq(&session.id)).one(db).await? else { return Ok(()) };
    let mut change = super::begin(db, session.payment_intent.as_deref()).await?;
    let mut top_up = super::lock(&mut change, &known).await?;
    // A status only moves forward, so a repeated or late event changes nothing.
    if status <= top_up.status {
        return Ok(());
    }
    top_up.status = status;
    top_up.payment_intent = session.payment_intent.clone();
    match (status, paid_micros(session)) {
        (TopUpStatus::Paid, Some(micros)) => credit(&change, &mut top_up, micros).await?,
        (TopUpStatus::NotCredited, _) => {
            let detail = json!({"currency": session.currency, "amount_total": session.amount_total});
            super::record(&change, &top_up, AuditAction::TopUpNotCredited, detail).await?;
        }
        _ => {}
    }
    top_up.into_active_model().reset_all().update(&change.txn).await?;
    change.commit().await
}

/// A deleted organization is credited too, so that its books show what it is owed.
async fn credit(change: &Change, top_up: &mut Model, micros: i64) -> Result<()> {
    top_up.paid_micros = micros;
    top_up.paid_at = Some(clock::now());
    let reference = format!("{STRIPE_PREFIX}{}", top_up.session_id);
    let entry = accounts::credit(&change.txn, top_up.org_id, LedgerKind::Credit, micros, Some(reference)).await?;
    let detail = json!({"amount_micros": micros, "reference": entry.reference});
    super::record(change, top_up, AuditAction::TopUpPaid, detail).await?;
    // A refund or a dispute may have come first.
    reversals::settle(change, top_up).await?;
    alerts::review(&change.txn, top_up.org_id).await
}
