//! A delivery's body. A task's is written once for each event and version, however many configs it is posted to.

use sea_orm::{ConnectionTrait, Statement};

use super::notifications;
use crate::base::error::{Error, Result};
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::model::ids::{TaskId, WebhookDeliveryId};
use crate::protocol::version::Version;
use crate::store::{Db, sql};

/// The size of the delivery `d`'s body. For one that is not written yet, it is that of the events which it is made from.
pub(super) const BYTES: &str = "coalesce(
    octet_length(d.payload),
    (SELECT octet_length(body) FROM webhook_payload WHERE id = d.payload_id),
    (SELECT sum(octet_length(lines)) FROM log_piece WHERE task_id = d.task_id),
    0
)";

/// The body of a delivery that has one.
pub(crate) async fn read(db: &Db, delivery_id: WebhookDeliveryId) -> Result<String> {
    const READ: &str = "
        SELECT coalesce(payload, (SELECT body FROM webhook_payload WHERE id = payload_id))
        FROM webhook_delivery WHERE id = $1";
    text(db, sql(READ, [delivery_id.into()])).await?.ok_or_else(|| Error::not_found("delivery"))
}

/// Gives a delivery its body.
pub(crate) async fn write(
    db: &Db,
    delivery_id: WebhookDeliveryId,
    task_id: TaskId,
    seq: i32,
    version: Version,
) -> Result<String> {
    // `FOR KEY SHARE` keeps the body from being deleted before the delivery refers to it.
    const SHARE: &str = "
        UPDATE webhook_delivery d SET payload_id = p.id
        FROM (SELECT id, body FROM webhook_payload WHERE id = $2 FOR KEY SHARE) p WHERE d.id = $1 RETURNING p.body";
    // Another attempt may have stored it meanwhile. `DO UPDATE ... WHERE false` then changes nothing, but unlike
    // `DO NOTHING` it locks that row, which keeps it from being deleted.
    const STORE: &str = "
        WITH linked AS (UPDATE webhook_delivery SET payload_id = $2 WHERE id = $1 RETURNING payload_id)
        INSERT INTO webhook_payload SELECT payload_id, $3 FROM linked
        ON CONFLICT (id) DO UPDATE SET body = excluded.body WHERE false";
    let id = fingerprint(&[task_id.as_bytes(), &seq.to_be_bytes(), json::text(&version).as_bytes()]);
    if let Some(body) = text(db, sql(SHARE, [delivery_id.into(), id.into()])).await? {
        return Ok(body);
    }
    let body = notifications::payload(db, task_id, seq, version).await?;
    let stored = db.execute_raw(sql(STORE, [delivery_id.into(), id.into(), body.clone().into()])).await?;
    // If it was stored meanwhile, perhaps by another release, send that: every attempt must send the same bytes.
    if stored.rows_affected() == 0 { read(db, delivery_id).await } else { Ok(body) }
}

async fn text(db: &Db, statement: Statement) -> Result<Option<String>> {
    Ok(db.query_one_raw(statement).await?.map(|row| row.try_get_by_index(0)).transpose()?)
}
