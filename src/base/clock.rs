//! The time by the database's clock. Replicas store times that other replicas and SQL's `now()` compare, so a
//! replica whose own clock is wrong must not use it.

use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, TimeDelta, Utc};

/// How far the database's clock is ahead of this machine's.
static OFFSET_MICROS: AtomicI64 = AtomicI64::new(0);

pub(crate) fn now() -> DateTime<Utc> {
    Utc::now() + TimeDelta::microseconds(OFFSET_MICROS.load(Ordering::Relaxed))
}

/// A question to the database about its time.
pub(crate) struct Reading {
    asked_at_micros: i64,
}

impl Reading {
    pub(crate) fn begin() -> Self {
        Self { asked_at_micros: Utc::now().timestamp_micros() }
    }

    /// The database read its clock at some moment of the round trip. The offset moves only as far as that demands,
    /// so a slow answer does not make the time jump.
    pub(crate) fn end(self, database_micros: i64) {
        let least = database_micros - Utc::now().timestamp_micros();
        let most = database_micros - self.asked_at_micros;
        OFFSET_MICROS.store(OFFSET_MICROS.load(Ordering::Relaxed).min(most).max(least), Ordering::Relaxed);
    }
}
