//! The low-balance threshold, and the webhook that tells of it once for each fall below it.

use sea_orm::ConnectionTrait;
use serde_json::Value;

use crate::base::error::Result;
use crate::base::validate::MAX_AMOUNT_MICROS;
use crate::base::{clock, validate};
use crate::features::webhooks::topics::LOW_BALANCE;
use crate::model::ids::OrgId;
use crate::store::queues::Queues;
use crate::store::transaction::Transaction;
use crate::store::{Db, begin_with_brief_lock_wait, json_rows, sql};

/// A background job compares balances with their thresholds, which keeps that work out of each call's commit.
pub(crate) fn watch(queues: &Queues, db: Db) {
    const DUE: &str = "
        SELECT to_json(org_id)::text FROM balance_alert JOIN account USING (org_id)
        WHERE low <> (balance_micros < threshold_micros)";
    queues.serve("watch_balances", DUE, db, async |db: Db| {
        for org_id in json_rows(&db, sql(DUE, [])).await? {
            let txn = begin_with_brief_lock_wait(&db).await?;
            // An organization that is locked is left for the next round. Any other error was logged as it arose.
            if review(&txn, org_id).await.is_ok() {
                txn.commit().await?;
            }
        }
        Ok(())
    });
}

/// Notes if the balance has crossed its threshold, and announces it if it fell.
pub(crate) async fn review(txn: &Transaction, org_id: OrgId) -> Result<()> {
    const CROSSED: &str = "
        UPDATE balance_alert b SET low = balance_micros < threshold_micros, mailed = false FROM account a
        WHERE a.org_id = b.org_id AND low <> (balance_micros < threshold_micros) AND b.org_id = $1
        RETURNING json_build_array(low, json_build_object(
            'org_id', b.org_id, 'balance_micros', balance_micros, 'low_balance_micros', threshold_micros
        ))::text";
    let crossed: Option<(bool, Value)> = json_rows(txn, sql(CROSSED, [org_id.into()])).await?.pop();
    if let Some((true, data)) = crossed {
        LOW_BALANCE.announce(txn, org_id, None, clock::now(), data).await?;
    }
    Ok(())
}

pub(crate) async fn threshold(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Option<i64>> {
    let threshold = sql("SELECT threshold_micros::text FROM balance_alert WHERE org_id = $1", [org_id.into()]);
    Ok(json_rows(db, threshold).await?.pop())
}

/// `None` removes it. A new one starts as not yet crossed, so a balance that is low already is announced.
pub(crate) async fn set_threshold(txn: &impl ConnectionTrait, org_id: OrgId, micros: Option<i64>) -> Result<()> {
    txn.execute_raw(sql("DELETE FROM balance_alert WHERE org_id = $1", [org_id.into()])).await?;
    if let Some(micros) = micros {
        let micros = validate::range("low_balance_micros", micros, 0, MAX_AMOUNT_MICROS)?;
        txn.execute_raw(sql("INSERT INTO balance_alert VALUES ($1, $2)", [org_id.into(), micros.into()])).await?;
    }
    Ok(())
}
