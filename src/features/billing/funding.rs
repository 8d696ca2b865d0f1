//! Credits and corrections: what a platform admin posts to a ledger.

use sea_orm::{ActiveEnum, ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;

use crate::base::error::{Code, Error, Result};
use crate::base::money::dollars;
use crate::base::validate;
use crate::base::validate::MAX_AMOUNT_MICROS;
use crate::features::billing::{accounts, alerts};
use crate::model::audit::AuditAction;
use crate::model::enums::LedgerKind;
use crate::model::ids::OrgId;
use crate::store::change::Change;
use crate::store::entity::ledger_entry::{Column, Entity, Model};

/// Starts the reference of each entry that a top-up posts. No other may, or it could take one that a payment needs.
pub(crate) const STRIPE_PREFIX: &str = "stripe:";

pub(crate) struct Funding {
    action: AuditAction,
    kind: LedgerKind,
    amount_micros: i64,
    reference: String,
}

pub(crate) enum Posted {
    Now(Model),
    /// The same entry was posted before under this reference, so nothing has changed.
    Earlier(Model),
}

impl Funding {
    /// `kind` is a credit or a correction.
    pub(crate) fn checked(kind: LedgerKind, amount_micros: i64, reference: &str) -> Result<Self> {
        let min_micros = if kind == LedgerKind::Correction { -MAX_AMOUNT_MICROS } else { 1 };
        let amount_micros = validate::range("amount_micros", amount_micros, min_micros, MAX_AMOUNT_MICROS)?;
        if amount_micros == 0 {
            return Err(Error::invalid("amount_micros", "must not be 0"));
        }
        let reference = validate::name("reference", reference)?;
        if reference.starts_with(STRIPE_PREFIX) {
            return Err(Error::invalid("reference", format!("must not start with `{STRIPE_PREFIX}`, as top-ups do")));
        }
        let action =
            if kind == LedgerKind::Correction { AuditAction::CorrectionAdded } else { AuditAction::CreditAdded };
        Ok(Self { action, kind, amount_micros, reference })
    }

    /// The correction for a balance that was paid back outside Portico.
    pub(crate) fn refund(amount_micros: i64, reference: &str) -> Result<Self> {
        let amount_micros = validate::range("amount_micros", amount_micros, 1, MAX_AMOUNT_MICROS)?;
        let correction = Self::checked(LedgerKind::Correction, -amount_micros, reference)?;
        Ok(Self { action: AuditAction::RefundRecorded, ..correction })
    }

    /// `change` must hold the organization's lock.
    pub(crate) async fn post(self, change: &Change, org_id: OrgId) -> Result<Posted> {
        let Self { action, kind, amount_micros, reference } = self;
        let earlier = Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::Reference.eq(&reference));
        if let Some(entry) = earlier.one(&change.txn).await? {
            if (entry.kind, entry.amount_micros) == (kind, amount_micros) {
                return Ok(Posted::Earlier(entry));
            }
            let problem =
                format!("was already used for a {} of {}", entry.kind.to_value(), dollars(entry.amount_micros));
            return Err(Error::invalid("reference", problem).with_code(Code::Conflict));
        }
        let account = accounts::find(&change.txn, org_id).await?;
        if account.balance_micros + amount_micros > MAX_AMOUNT_MICROS {
            return Err(Error::invalid("amount_micros", format!("would take the balance over {MAX_AMOUNT_MICROS}")));
        }
        let free_micros = account.balance_micros - account.held_micros;
        if free_micros + amount_micros < 0 {
            return Err(Error::invalid(
                "amount_micros",
                format!("can take away at most the {free_micros} that are not held"),
            ));
        }
        let entry = accounts::credit(&change.txn, org_id, kind, amount_micros, Some(reference)).await?;
        // The background job could miss a balance that rises and falls again between two of its looks.
        alerts::review(&change.txn, org_id).await?;
        let mut detail = json!({"amount_micros": amount_micros, "reference": entry.reference});
        if action == AuditAction::RefundRecorded {
            detail["org"] = json!(org_id);
        }
        change.record(action, entry.id, detail).await?;
        Ok(Posted::Now(entry))
    }
}
