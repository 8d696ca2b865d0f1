//! Runs reports on connections that no call uses, and for each organization one at a time.

use futures_util::Stream;
use sea_orm::{QueryResult, Statement, StreamTrait};
use serde::de::DeserializeOwned;

use crate::base::error::Result;
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::model::ids::OrgId;
use crate::store::{Db, json_row, json_rows};

pub(crate) struct ReportReader {
    db: Db,
    per_org: KeyedSemaphore<OrgId>,
}

impl ReportReader {
    pub(crate) fn new(db: Db) -> Self {
        Self { db, per_org: KeyedSemaphore::new(1) }
    }

    /// `org_id` is `None` for a report across organizations.
    pub(crate) async fn rows<T: DeserializeOwned>(&self, org_id: Option<OrgId>, report: Statement) -> Result<Vec<T>> {
        let _permit = self.per_org.take(org_id.unwrap_or_default()).await?;
        json_rows(&self.db, report).await
    }

    pub(crate) fn stream(&self, org_id: OrgId, report: Statement) -> impl Stream<Item = Result<QueryResult>> {
        async_stream::try_stream! {
            let _permit = self.per_org.take(org_id).await?;
            for await row in self.db.stream_raw(report).await? {
                yield row?;
            }
        }
    }

    pub(crate) async fn row<T: DeserializeOwned>(&self, org_id: OrgId, report: Statement) -> Result<T> {
        let _permit = self.per_org.take(org_id).await?;
        json_row(&self.db, report).await
    }
}
