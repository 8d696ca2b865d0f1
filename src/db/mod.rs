//! Postgres: connections, migrations, the embedded server and the batch writer.

pub mod batch;
pub mod compound;
pub mod embedded;
pub mod health;
pub mod migrations;
pub mod settings;
pub mod spool;
pub mod storage;

use std::time::Duration;

use anyhow::Context;
use futures_util::{Stream, StreamExt, TryStreamExt};
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, SqlxPostgresConnector, Statement, StreamTrait,
    TransactionTrait, Value,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection};

use crate::error::{Error, Result};

pub type Db = DatabaseConnection;

/// How long a run or a webhook delivery belongs to the replica that took it, unless that renews it.
pub const LEASE: Duration = Duration::from_secs(15);

/// A lock that is not had by then is a 503. A frozen replica loses its locks a little later.
const TIMEOUTS: [(&str, &str); 2] = [("lock_timeout", "5s"), ("idle_in_transaction_session_timeout", "10s")];

/// A lane commits for many organizations, so one's lock must not hold it up for long.
const LANE_LOCK_WAIT: [(&str, &str); 1] = [("lock_timeout", "100ms")];

/// The engine's statements only ever touch rows by key. Planning them once, and for indexes, keeps a plan that
/// was made for an empty table right when the table is large.
const BY_KEY: [(&str, &str); 6] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("jit", "off"),
];

/// A report takes one core at most, and adds up in memory. Compiling it would take longer than running it.
const FOR_TOTALS: [(&str, &str); 3] = [("max_parallel_workers_per_gather", "0"), ("work_mem", "48MB"), ("jit", "off")];

#[derive(Clone)]
pub struct Pools {
    pub general: Db,
    /// The engine's own, so that slow admin queries cannot hold up a lease or a stream.
    pub engine: Db,
    pub reports: Db,
    /// For work that takes seconds. Half of it is for exports, and half for indexing documents.
    pub bulk: Db,
    /// Where the batch writers wait for an organization that is locked.
    pub lock_waits: Db,
    pub options: PgConnectOptions,
}

impl Pools {
    pub async fn connect(options: PgConnectOptions) -> anyhow::Result<Self> {
        let options = options.application_name("portico").disable_statement_logging().options(TIMEOUTS);
        // A pool would retry until its timeout and hide the cause.
        options.connect().await.context("cannot connect to Postgres")?.close().await?;
        Ok(Self {
            general: pool(9, options.clone()),
            reports: pool(2, options.clone().options(FOR_TOTALS)),
            bulk: pool(4, options.clone().options(FOR_TOTALS)),
            lock_waits: pool(2, options.clone().options(BY_KEY).options(LANE_LOCK_WAIT)),
            engine: pool(5, options.clone().options(BY_KEY)),
            options,
        })
    }

    /// One connection for one lane of commits, so that it always meets a backend that has its plans at hand.
    pub fn lane(&self) -> Db {
        pool(1, self.options.clone().options(BY_KEY).options(LANE_LOCK_WAIT))
    }
}

fn pool(size: u32, options: PgConnectOptions) -> Db {
    let pool = PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(3))
        .idle_timeout(Duration::from_secs(60))
        .test_before_acquire(false)
        .before_acquire(|connection, metadata| {
            Box::pin(
                async move { Ok(metadata.idle_for < Duration::from_millis(500) || connection.ping().await.is_ok()) },
            )
        });
    SqlxPostgresConnector::from_sqlx_postgres_pool(pool.connect_lazy_with(options))
}

/// A transaction for a job that serves many organizations, and leaves one that is locked for its next round.
pub async fn begin_with_brief_lock_wait(db: &Db) -> Result<DatabaseTransaction> {
    let txn = db.begin().await?;
    wait_briefly_for_locks(&txn).await?;
    Ok(txn)
}

/// For the rest of a transaction whose own locks would otherwise pass one organization's wait on to others.
pub async fn wait_briefly_for_locks(txn: &DatabaseTransaction) -> Result<()> {
    txn.execute_unprepared("SET LOCAL lock_timeout = '500ms'").await?;
    Ok(())
}

pub fn sql(text: &str, values: impl IntoIterator<Item = Value>) -> Statement {
    Statement::from_sql_and_values(DbBackend::Postgres, text, values)
}

/// Rows as one parameter, for `json_to_recordset($n::json)`.
pub fn json_param(rows: &impl Serialize) -> Value {
    crate::json::text(rows).into()
}

/// Runs a statement whose one column is JSON as text, and reads each row.
pub async fn json_rows<T: DeserializeOwned>(db: &impl ConnectionTrait, statement: Statement) -> Result<Vec<T>> {
    let rows = db.query_all_raw(statement).await?;
    rows.iter().map(|row| Ok(serde_json::from_str(&row.try_get_by_index::<String>(0)?)?)).collect()
}

pub async fn json_row<T: DeserializeOwned>(db: &impl ConnectionTrait, statement: Statement) -> Result<T> {
    json_rows(db, statement).await?.pop().ok_or_else(|| Error::internal("a statement returned no row"))
}

/// As [`json_rows`], a row at a time.
pub fn json_stream<T: DeserializeOwned>(db: Db, statement: Statement) -> impl Stream<Item = Result<T>> {
    text_stream(db, statement).map(|text| Ok(serde_json::from_str(&text?)?))
}

pub fn text_stream(db: Db, statement: Statement) -> impl Stream<Item = Result<String>> {
    async_stream::try_stream! {
        let mut rows = db.stream_raw(statement).await?;
        while let Some(row) = rows.try_next().await? {
            yield row.try_get_by_index::<String>(0)?;
        }
    }
}
