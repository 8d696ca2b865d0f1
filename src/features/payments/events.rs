//! Reads Stripe's events. None is remembered by its id: each states facts that are safe to apply again, in any order.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::reversals::{self, Reversal, Stage};
use super::sessions;
use super::signature::Signature;
use super::stripe::{MICROS_PER_CENT, Session, Stripe};
use crate::base::error::{Error, Result};
use crate::base::json;
use crate::store::Db;

/// A charge, a refund or a dispute.
#[derive(Deserialize)]
struct Movement {
    id: String,
    payment_intent: Option<String>,
    #[serde(default)]
    amount: i64,
    #[serde(default)]
    amount_refunded: i64,
    status: Option<String>,
}

/// An event of another type, or about something else that the account sells, is accepted and changes nothing.
pub(crate) async fn receive(db: &Db, stripe: &Stripe, signature: &Signature, body: &[u8]) -> Result<()> {
    signature.verify(stripe, body)?;
    let event = json::parse(body)?;
    let object = &event["data"]["object"];
    let event_time = event["created"].as_i64().unwrap_or_default();
    match event["type"].as_str().unwrap_or_default() {
        "checkout.session.completed" | "checkout.session.async_payment_succeeded" | "checkout.session.expired" => {
            sessions::apply(db, &read::<Session>(object)?).await
        }
        "checkout.session.async_payment_failed" => sessions::fail(db, &read::<Session>(object)?).await,
        "charge.refunded" => {
            let charge: Movement = read(object)?;
            reverse(db, &charge, "charge", charge.amount_refunded, Stage::Gone, event_time).await
        }
        "refund.created" | "refund.updated" | "refund.failed" | "charge.refund.updated" => {
            let refund: Movement = read(object)?;
            let stage = match refund.status.as_deref() {
                Some("failed" | "canceled") => Stage::Back,
                _ => Stage::Gone,
            };
            reverse(db, &refund, "refund", refund.amount, stage, event_time).await
        }
        name if name.starts_with("charge.dispute.") => {
            let dispute: Movement = read(object)?;
            let stage = match dispute.status.as_deref() {
                Some("warning_needs_response" | "warning_under_review" | "warning_closed") => Stage::Inquiry,
                Some("won" | "prevented") => Stage::Back,
                _ => Stage::Gone,
            };
            reverse(db, &dispute, "dispute", dispute.amount, stage, event_time).await
        }
        _ => Ok(()),
    }
}

fn read<T: DeserializeOwned>(object: &Value) -> Result<T> {
    T::deserialize(object).map_err(|error| Error::invalid("data.object", error))
}

async fn reverse(
    db: &Db,
    movement: &Movement,
    kind: &'static str,
    cents: i64,
    stage: Stage,
    event_time: i64,
) -> Result<()> {
    // Every payment through Checkout has one.
    let Some(payment_intent) = &movement.payment_intent else { return Ok(()) };
    let amount_micros = cents.clamp(0, i64::from(u32::MAX)) * MICROS_PER_CENT;
    reversals::note(db, Reversal { payment_intent, id: &movement.id, kind, amount_micros, stage, event_time }).await
}
