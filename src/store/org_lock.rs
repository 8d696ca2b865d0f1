//! An organization's lock: its `account` row. It orders the organization's admissions, settlements and administrative
//! changes, and is always taken before any task's row.

use std::collections::HashMap;

use sea_orm::ConnectionTrait;

use super::sql;
use super::transaction::Transaction;
use crate::base::error::Result;
use crate::model::ids::OrgId;

/// Locks the organizations in `$1`, always in id order and before any task, and gives the funds that each has not held.
pub(crate) const LOCK: &str = "
    SELECT org_id, balance_micros - held_micros AS free_micros FROM account
    WHERE org_id = ANY($1) ORDER BY org_id FOR NO KEY UPDATE";

/// Gives each organization's balance, less its holds.
pub(crate) async fn lock(txn: &Transaction, org_ids: impl IntoIterator<Item = OrgId>) -> Result<HashMap<OrgId, i64>> {
    let org_ids: Vec<OrgId> = org_ids.into_iter().collect();
    if org_ids.is_empty() {
        return Ok(HashMap::new());
    }
    let accounts = txn.query_all_raw(sql(LOCK, [org_ids.into()])).await?;
    accounts.iter().map(|account| Ok(account.try_get_many_by_index()?)).collect()
}
