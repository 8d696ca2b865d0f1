//! Credits and corrections: what a platform admin posts to a ledger.

use sea_orm::{ActiveEnum, ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;

use crate::base::error::{Code, Error, Result};
use crate::base::validate;
use crate::base::validate::MAX_AMOUNT_MICROS;
use crate::features::billing::{accounts, alerts};
use crate::model::audit::AuditAction;
use crate::model::enums::LedgerKind;
use crate::model::ids::OrgId;
use crate::store::change::Change;
use crate::store::entity::ledger_entry::{Column, Entity, Model};

pub(crate) struct Funding {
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
        Ok(Self { kind, amount_micros, reference })
    }

    /// `change` must hold the organization's lock.
    pub(crate) async fn post(self, change: &Change, org_id: OrgId) -> Result<Posted> {
        let Self { kind, amount_micros, reference } = self;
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
        let detail = json!({"amount_micros": amount_micros, "reference": entry.reference});
        let action =
            if kind == LedgerKind::Correction { AuditAction::CorrectionAdded } else { AuditAction::CreditAdded };
        change.record(action, entry.id, detail).await?;
        Ok(Posted::Now(entry))
    }
}

/// To the cent, or further if it has a part of one.
fn dollars(micros: i64) -> String {
    let sign = if micros < 0 { "-" } else { "" };
    let fraction = format!("{:06}", micros.unsigned_abs() % 1_000_000);
    format!("{sign}${}.{:0<2}", micros.unsigned_abs() / 1_000_000, fraction.trim_end_matches('0'))
}
