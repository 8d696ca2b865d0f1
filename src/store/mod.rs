//! Postgres: connections, migrations, the embedded server and the batch writer.

pub mod batch;
pub(crate) mod budgeted;
pub(crate) mod change;
pub mod compound;
pub(crate) mod embedded;
pub mod entity;
pub(crate) mod health;
pub(crate) mod kept_connection;
pub(crate) mod key_rotation;
pub mod migrations;
pub(crate) mod org_lock;
pub(crate) mod params;
pub(crate) mod queues;
pub(crate) mod rate_windows;
mod session;
pub(crate) mod settings;
mod sockets;
pub(crate) mod spool;
pub(crate) mod storage;
pub mod transaction;

use std::panic::Location;
use std::time::Duration;

use anyhow::Context;
use backon::{ConstantBuilder, Retryable};
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend, SqlxPostgresConnector, Statement, StreamTrait, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection};

use self::health::Health;
use self::sockets::Sockets;
use self::transaction::Transaction;
use crate::base::error::{Code, Error, Result};
use crate::base::jobs::BackgroundJobs;
use crate::base::json;

pub type Db = DatabaseConnection;

/// How long a run or a webhook delivery belongs to the replica that took it, unless that renews it.
pub(crate) const LEASE: Duration = Duration::from_secs(15);

/// With the version of the stored format, so that a migration can tell whether an earlier release is still connected.
const APPLICATION_NAME: &str = "portico/2";
const TIME_TO_CONNECT: Duration = Duration::from_secs(30);
const RETRY_IN_OUTAGE_EVERY: Duration = Duration::from_millis(250);

/// A lock that is not had by then is a 503. A frozen replica loses its locks a little later. Compiling any of
/// Portico's queries would take longer than running it.
const EVERYWHERE: [(&str, &str); 3] =
    [("lock_timeout", "5s"), ("idle_in_transaction_session_timeout", "10s"), ("jit", "off")];

/// A lane commits for many organizations, so one's lock must not hold it up for long.
const LANE_LOCK_WAIT: [(&str, &str); 1] = [("lock_timeout", "100ms")];

/// The engine's statements only ever touch rows by key. Planning them once, and for indexes, keeps a plan that
/// was made for an empty table right when the table is large.
const BY_KEY: [(&str, &str); 5] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
];

/// A report takes one core at most, and adds up in memory.
const FOR_TOTALS: [(&str, &str); 2] = [("max_parallel_workers_per_gather", "0"), ("work_mem", "48MB")];

#[derive(Clone)]
pub struct Pools {
    pub general: Db,
    /// The engine's own, so that slow admin queries cannot hold up a lease or a stream.
    pub engine: Db,
    pub(crate) reports: Db,
    /// For work that takes seconds. Half of it is for exports, and half for indexing documents.
    pub(crate) bulk: Db,
    /// Where the batch writers commit what would hold up a lane: a large request, or one that waits for a lock.
    pub(crate) aside: Db,
    pub health: Health,
    connector: Connector,
}

impl Pools {
    pub async fn connect(options: PgConnectOptions) -> anyhow::Result<Self> {
        // PgBouncer refuses `extra_float_digits`, and Postgres's default loses no digit.
        let options = options.application_name(APPLICATION_NAME).disable_statement_logging().extra_float_digits(None);
        let connector = tokio::time::timeout(TIME_TO_CONNECT, Connector::try_out(options)).await;
        let connector = connector.context("Postgres does not answer")??;
        Ok(Self {
            general: connector.pool(9, &[]),
            reports: connector.pool(2, &FOR_TOTALS),
            bulk: connector.pool(4, &FOR_TOTALS),
            aside: connector.pool(3, &[&BY_KEY[..], &LANE_LOCK_WAIT].concat()),
            engine: connector.pool(4, &BY_KEY),
            health: connector.health.clone(),
            connector,
        })
    }

    /// One connection for one lane of commits or for the poll, so that it always meets a backend that has its plans at hand.
    pub(crate) fn lane(&self) -> Db {
        self.connector.pool(1, &[&BY_KEY[..], &LANE_LOCK_WAIT].concat())
    }

    /// Keeps [`Self::health`] up to date.
    pub(crate) fn watch(&self, jobs: &BackgroundJobs) {
        self.health.watch(self.connector.options.clone(), jobs);
    }
}

#[derive(Clone)]
struct Connector {
    options: PgConnectOptions,
    health: Health,
    /// False for a command that was pointed at a standby, as `portico audit` can be.
    needs_writes: bool,
}

impl Connector {
    /// A pool would retry until its timeout and hide the cause.
    async fn try_out(options: PgConnectOptions) -> anyhow::Result<Self> {
        let mut connection = options.connect().await.context("cannot connect to Postgres")?;
        session::refuse_shared_sessions(&mut connection, &options).await?;
        let needs_writes = session::probe(&mut connection).await?;
        let health = Health::new(Sockets::find(&options));
        connection.close().await?;
        Ok(Self { options, health, needs_writes })
    }

    fn pool(&self, size: u32, settings: &[(&str, &str)]) -> Db {
        let script = session::set_up_script(&[&EVERYWHERE, settings].concat());
        let needs_writes = self.needs_writes;
        let new_sockets = self.health.sockets.clone();
        let idle_sockets = self.health.sockets.clone();
        let pool = PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(Duration::from_secs(3))
            .idle_timeout(Duration::from_secs(60))
            .test_before_acquire(false)
            .after_connect(move |connection, _| {
                new_sockets.note_new();
                let script = script.clone();
                Box::pin(async move {
                    // During a failover the name can lead to a standby, where a connection would stay.
                    if !session::set_up(connection, script).await? && needs_writes {
                        return Err(sqlx::Error::Protocol("the server is read-only".into()));
                    }
                    Ok(())
                })
            })
            // A connection would keep buffers as large as the largest row that it has carried.
            .after_release(|connection, _| {
                connection.shrink_buffers();
                Box::pin(async { Ok(true) })
            })
            .before_acquire(move |connection, metadata| {
                let was_cut = idle_sockets.were_cut_within(metadata.age);
                let was_just_used = metadata.idle_for < Duration::from_millis(500);
                Box::pin(async move { Ok(!was_cut && (was_just_used || connection.ping().await.is_ok())) })
            });
        SqlxPostgresConnector::from_sqlx_postgres_pool(pool.connect_lazy_with(self.options.clone()))
    }
}

/// For a run that has something to lose. `attempt` must be safe to repeat.
pub(crate) async fn retry_in_outage<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    let for_ever = ConstantBuilder::new().with_delay(RETRY_IN_OUTAGE_EVERY).without_max_times();
    attempt.retry(for_ever).when(|error| error.code == Code::Unavailable).await
}

/// A transaction for a job that serves many organizations, and leaves one that is locked for its next round.
pub(crate) async fn begin_with_brief_lock_wait(db: &Db) -> Result<Transaction> {
    let txn = Transaction::begin(db).await?;
    wait_briefly_for_locks(&txn).await?;
    Ok(txn)
}

/// For the rest of a transaction whose own locks would otherwise pass one organization's wait on to others.
pub(crate) async fn wait_briefly_for_locks(txn: &Transaction) -> Result<()> {
    txn.execute_unprepared("SET LOCAL lock_timeout = '500ms'").await?;
    Ok(())
}

pub fn sql(text: &str, values: impl IntoIterator<Item = Value>) -> Statement {
    Statement::from_sql_and_values(DbBackend::Postgres, text, values)
}

/// Rows as one parameter, for `json_to_recordset($n::json)`.
pub(crate) fn json_param(rows: &impl Serialize) -> Value {
    json::text(rows).into()
}

/// Runs a statement whose one column is JSON as text, and reads each row. It is no `async fn`, because that could not
/// log its caller as the place of an error.
#[track_caller]
pub fn json_rows<T: DeserializeOwned>(
    db: &impl ConnectionTrait,
    statement: Statement,
) -> impl Future<Output = Result<Vec<T>>> {
    let at = Location::caller();
    texts(db, statement, at).map(move |texts| {
        let mut rows = Vec::new();
        for text in texts? {
            rows.push(serde_json::from_str(&text).map_err(|error| Error::from_stored_json(&error, at))?);
        }
        Ok(rows)
    })
}

/// Apart from [`json_rows`], so that it is not compiled for each type of row.
async fn texts(db: &impl ConnectionTrait, statement: Statement, at: &'static Location<'static>) -> Result<Vec<String>> {
    let rows = db.query_all_raw(statement).await.map_err(|error| Error::from_database(error, at))?;
    rows.into_iter().map(|row| row.try_get_by_index(0).map_err(|error| Error::from_database(error, at))).collect()
}

#[track_caller]
pub(crate) fn json_row<T: DeserializeOwned>(
    db: &impl ConnectionTrait,
    statement: Statement,
) -> impl Future<Output = Result<T>> {
    let at = Location::caller();
    json_rows(db, statement)
        .map(move |rows| rows?.pop().ok_or_else(|| Error::internal_at(at, "a statement returned no row")))
}

/// As [`json_rows`], a row at a time.
pub(crate) fn json_stream<T: DeserializeOwned>(db: Db, statement: Statement) -> impl Stream<Item = Result<T>> {
    text_stream(db, statement).map(|text| Ok(serde_json::from_str(&text?)?))
}

pub(crate) fn text_stream(db: Db, statement: Statement) -> impl Stream<Item = Result<String>> {
    async_stream::try_stream! {
        let mut rows = db.stream_raw(statement).await?;
        while let Some(row) = rows.try_next().await? {
            yield row.try_get_by_index::<String>(0)?;
        }
    }
}
