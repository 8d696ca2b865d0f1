//! Refunds and disputes. Each takes back what the balance can cover, and gives that back if it is undone.

use std::time::Duration;

use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::json;

use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::features::billing::funding::STRIPE_PREFIX;
use crate::features::billing::{accounts, alerts};
use crate::model::audit::AuditAction;
use crate::model::enums::LedgerKind;
use crate::store::change::Change;
use crate::store::entity::top_up::{Column, Entity, Model};
use crate::store::{Db, json_row, sql};

/// Where the money is. The newest event counts, since an appeal can reopen a dispute. Within a second, the later stage does.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// The payer's bank has only asked a question.
    Inquiry = 0,
    Gone = 1,
    /// The dispute was won, or the refund failed.
    Back = 2,
}

pub(super) struct Reversal<'a> {
    pub(super) payment_intent: &'a str,
    pub(super) id: &'a str,
    /// `refund`, `dispute`, or `charge` for the total of a charge's refunds.
    pub(super) kind: &'static str,
    pub(super) amount_micros: i64,
    pub(super) stage: Stage,
    /// When Stripe made the event, in seconds. A retry keeps it.
    pub(super) event_time: i64,
}

#[derive(Clone, Copy)]
enum Cause {
    Refund,
    Dispute,
}

/// Stores it, and settles its top-up if that is known yet.
pub(super) async fn note(db: &Db, reversal: Reversal<'_>) -> Result<()> {
    const NOTE: &str = "
        INSERT INTO stripe_reversal AS r VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (payment_intent, id) DO UPDATE SET
            amount_micros = greatest(r.amount_micros, excluded.amount_micros),
            stage = CASE WHEN (excluded.event_time, excluded.stage) > (r.event_time, r.stage) THEN excluded.stage ELSE r.stage END,
            event_time = greatest(r.event_time, excluded.event_time)";
    let Reversal { payment_intent, id, kind, amount_micros, stage, event_time } = reversal;
    let mut change = super::begin(db, Some(payment_intent)).await?;
    let values =
        [payment_intent.into(), id.into(), kind.into(), amount_micros.into(), (stage as i32).into(), event_time.into()];
    change.txn.execute_raw(sql(NOTE, values)).await?;
    let known = Entity::find().filter(Column::PaymentIntent.eq(payment_intent)).one(&change.txn).await?;
    if let Some(known) = known {
        let mut top_up = super::lock(&mut change, &known).await?;
        settle(&change, &mut top_up).await?;
        alerts::review(&change.txn, top_up.org_id).await?;
        top_up.into_active_model().reset_all().update(&change.txn).await?;
    }
    change.commit().await
}

/// Brings the ledger in line with all that Stripe has said. The caller holds both locks, and saves `top_up`.
pub(super) async fn settle(change: &Change, top_up: &mut Model) -> Result<()> {
    // Stripe tells of a refund twice: by itself, and in its charge's total. Either event may be the first to come.
    const GONE: &str = "
        SELECT json_build_array(
            greatest(
                coalesce(sum(amount_micros) FILTER (WHERE kind = 'refund' AND stage = 1), 0),
                coalesce(sum(amount_micros) FILTER (WHERE kind = 'charge'), 0)
                    - coalesce(sum(amount_micros) FILTER (WHERE kind = 'refund' AND stage = 2), 0)
            ),
            coalesce(sum(amount_micros) FILTER (WHERE kind = 'dispute' AND stage = 1), 0)
        )::text FROM stripe_reversal WHERE payment_intent = $1";
    let gone = sql(GONE, [top_up.payment_intent.clone().into()]);
    let (refunded, disputed): (i64, i64) = json_row(&change.txn, gone).await?;
    // Together they never take more than the payment gave.
    let refunded = refunded.min(top_up.paid_micros);
    let disputed = disputed.min(top_up.paid_micros - refunded);
    let mut totals = [(Cause::Refund, refunded), (Cause::Dispute, disputed)];
    if disputed < top_up.disputed_micros {
        // What is given back comes first, so that it can cover what is taken.
        totals.reverse();
    }
    for (cause, total_micros) in totals {
        adjust(change, top_up, cause, total_micros).await?;
    }
    Ok(())
}

/// Only a rise in the total takes anything, so a repeated event never reaches funds that were added since.
async fn adjust(change: &Change, top_up: &mut Model, cause: Cause, total_micros: i64) -> Result<()> {
    let (name, known_micros, taken_micros) = match cause {
        Cause::Refund => ("refund", &mut top_up.refunded_micros, &mut top_up.refund_taken_micros),
        Cause::Dispute => ("dispute", &mut top_up.disputed_micros, &mut top_up.dispute_taken_micros),
    };
    let rise_micros = total_micros - *known_micros;
    if rise_micros == 0 {
        return Ok(());
    }
    let (action, amount_micros) = if rise_micros > 0 {
        let account = accounts::find(&change.txn, top_up.org_id).await?;
        (AuditAction::TopUpReversed, -rise_micros.min(account.balance_micros - account.held_micros))
    } else {
        (AuditAction::TopUpRestored, (*taken_micros - total_micros).max(0))
    };
    let forgiven_micros = if rise_micros < 0 { -rise_micros - amount_micros } else { 0 };
    *known_micros = total_micros;
    *taken_micros -= amount_micros;
    if amount_micros != 0 {
        top_up.corrections += 1;
        let reference = format!("{STRIPE_PREFIX}{}:{name}:{}", top_up.session_id, top_up.corrections);
        accounts::credit(&change.txn, top_up.org_id, LedgerKind::Correction, amount_micros, Some(reference)).await?;
    }
    let unrecovered_micros = top_up.unrecovered_micros();
    let mut detail = json!({"cause": name, "amount_micros": amount_micros, "unrecovered_micros": unrecovered_micros});
    if forgiven_micros > 0 {
        detail[super::FORGIVEN] = forgiven_micros.into();
    }
    super::record(change, top_up, action, detail).await
}

/// One whose payment has not turned up in 90 days is about something else that the account sells.
pub(super) fn prune_regularly(jobs: &BackgroundJobs, db: Db) {
    const PRUNE: &str = "
        DELETE FROM stripe_reversal r WHERE created_at < now() - interval '90 days'
            AND NOT EXISTS (SELECT FROM top_up t WHERE t.payment_intent = r.payment_intent)";
    jobs.every("delete_unmatched_reversals", Duration::from_secs(3600), db, async |db: Db| {
        db.execute_unprepared(PRUNE).await?;
        Ok(())
    });
}
