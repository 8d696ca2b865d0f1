//! Reads rows that may be large only once the memory budget has room for them.

use sea_orm::{ConnectionTrait, Value};

use super::sql;
use crate::base::error::Result;
use crate::base::memory::{Held, STORED_COPIES};

/// Up to this, one round trip is enough.
const READ_AT_ONCE_BYTES: usize = 64 << 10;

/// `query` gives a `position` to order by, and a text `body`.
///
/// The statement sends the bodies only if together they are within an allowance, and otherwise only their size. Then
/// this reserves that much, and asks again.
pub(crate) async fn rows(
    db: &impl ConnectionTrait,
    query: &str,
    values: &[Value],
    held: &mut Held,
) -> Result<Vec<(i64, String)>> {
    let sized = format!(
        "SELECT bytes, position::bigint, CASE WHEN bytes <= ${} THEN body END
         FROM (SELECT position, body, sum(octet_length(body)) OVER () AS bytes FROM ({query}) rows) sized ORDER BY position",
        values.len() + 1,
    );
    let before = held.bytes();
    let mut allowed = READ_AT_ONCE_BYTES;
    loop {
        let statement = sql(&sized, values.iter().cloned().chain([(allowed as i64).into()]));
        let rows = db.query_all_raw(statement).await?;
        let bytes = match rows.first() {
            Some(row) => row.try_get_by_index::<i64>(0)? as usize,
            None => 0,
        };
        if bytes <= allowed {
            let needed = before + bytes * STORED_COPIES;
            held.add(needed.saturating_sub(held.bytes()));
            held.shrink_to(needed);
            return rows.iter().map(|row| Ok((row.try_get_by_index(1)?, row.try_get_by_index(2)?))).collect();
        }
        drop(rows);
        // With room for what a running task adds meanwhile.
        allowed = bytes + bytes / 8;
        held.shrink_to(before);
        held.grow(allowed * STORED_COPIES).await?;
    }
}
