//! Organizations' balances.

use std::collections::HashMap;

use sea_orm::{ActiveModelTrait, ConnectionTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, Set};
use uuid::Uuid;

use crate::db::sql;
use crate::entity::{LedgerKind, account, ledger_entry};
use crate::error::{Error, Result};

pub async fn open(txn: &DatabaseTransaction, org_id: Uuid) -> Result<()> {
    account::Model { org_id, balance_micros: 0, held_micros: 0 }.into_active_model().insert(txn).await?;
    Ok(())
}

pub async fn find(db: &impl ConnectionTrait, org_id: Uuid) -> Result<account::Model> {
    account::Entity::find_by_id(org_id).one(db).await?.ok_or_else(|| Error::not_found("organization"))
}

/// Locks the organizations in `$1`, always in id order and before any task, and gives the funds that each has not held.
pub const LOCK: &str = "
    SELECT org_id, balance_micros - held_micros AS free_micros FROM account
    WHERE org_id = ANY($1) ORDER BY org_id FOR NO KEY UPDATE";

pub async fn lock(txn: &DatabaseTransaction, org_ids: impl IntoIterator<Item = Uuid>) -> Result<HashMap<Uuid, i64>> {
    let org_ids: Vec<Uuid> = org_ids.into_iter().collect();
    if org_ids.is_empty() {
        return Ok(HashMap::new());
    }
    let accounts = txn.query_all_raw(sql(LOCK, [org_ids.into()])).await?;
    accounts.iter().map(|account| Ok(account.try_get_many_by_index()?)).collect()
}

pub async fn credit(
    txn: &DatabaseTransaction,
    org_id: Uuid,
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
