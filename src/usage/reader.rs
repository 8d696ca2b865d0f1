//! Runs reports on connections that no call uses, and for each organization one at a time.

use sea_orm::Statement;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::db::{Db, json_row, json_rows};
use crate::error::Result;
use crate::limits::turns::Turns;

pub struct ReportReader {
    db: Db,
    turns: Turns,
}

impl ReportReader {
    pub fn new(db: Db) -> Self {
        Self { db, turns: Turns::new(1) }
    }

    /// `org_id` is `None` for a report across organizations.
    pub async fn rows<T: DeserializeOwned>(&self, org_id: Option<Uuid>, report: Statement) -> Result<Vec<T>> {
        let _turn = self.turns.take(org_id.unwrap_or_default()).await?;
        json_rows(&self.db, report).await
    }

    pub async fn row<T: DeserializeOwned>(&self, org_id: Uuid, report: Statement) -> Result<T> {
        let _turn = self.turns.take(org_id).await?;
        json_row(&self.db, report).await
    }
}
