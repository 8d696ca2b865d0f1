//! Organizations' balances.

use chrono::{DateTime, Utc};
use sea_orm::{ActiveModelTrait, ConnectionTrait, EntityTrait, IntoActiveModel, Set};

use crate::base::error::{Error, Result};
use crate::model::enums::LedgerKind;
use crate::model::ids::OrgId;
use crate::store::entity::{account, ledger_entry};
use crate::store::transaction::Transaction;
use crate::store::{json_rows, sql};

pub(crate) async fn open(txn: &Transaction, org_id: OrgId) -> Result<()> {
    account::Model { org_id, balance_micros: 0, held_micros: 0 }.into_active_model().insert(txn).await?;
    Ok(())
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId) -> Result<account::Model> {
    account::Entity::find_by_id(org_id).one(db).await?.ok_or_else(|| Error::not_found("organization"))
}

pub(crate) async fn credit(
    txn: &Transaction,
    org_id: OrgId,
    kind: LedgerKind,
    amount_micros: i64,
    reference: Option<String>,
) -> Result<ledger_entry::Model> {
    let raise = "UPDATE account SET balance_micros = balance_micros + $2 WHERE org_id = $1";
    txn.execute_raw(sql(raise, [org_id.into(), amount_micros.into()])).await?;
    let entry = ledger_entry::ActiveModel {
        org_id: Set(org_id),
        kind: Set(kind),
        amount_micros: Set(amount_micros),
        reference: Set(reference),
        ..Default::default()
    };
    Ok(entry.insert(txn).await?)
}

pub(crate) async fn last_funded_at(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Option<DateTime<Utc>>> {
    // The kind is a literal, so that the plan can use the small index of everything but charges.
    const LAST: &str = "
        SELECT to_json(created_at)::text FROM ledger_entry WHERE org_id = $1 AND kind <> 'charge' AND amount_micros > 0
        ORDER BY id DESC LIMIT 1";
    Ok(json_rows(db, sql(LAST, [org_id.into()])).await?.pop())
}
