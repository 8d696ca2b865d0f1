//! A transaction that runs both sea-orm's queries and statements that sqlx has bound.
//!
//! sea-orm's own does not hand out its connection. Everything sent through it must be one of its values, which own
//! their text, are cloned once more on the way, and cannot put NULL in an array.

use std::sync::atomic::{AtomicBool, Ordering};

use sea_orm::{ConnectionTrait, DbBackend, DbErr, ExecResult, QueryResult, RuntimeErr, Statement, Values};
use sea_query_sqlx::SqlxValues;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Postgres};
use tokio::sync::Mutex;

use super::Db;

/// It is rolled back if it is dropped.
pub struct Transaction {
    link: Mutex<Link>,
    has_failed: AtomicBool,
}

enum Link {
    Begun(sqlx::Transaction<'static, Postgres>),
    /// See [`KeptConnection`](super::kept_connection::KeptConnection).
    Implicit(PoolConnection<Postgres>),
}

impl Link {
    fn connection(&mut self) -> &mut PgConnection {
        match self {
            Self::Begun(txn) => txn,
            Self::Implicit(connection) => connection,
        }
    }
}

impl Transaction {
    pub async fn begin(db: &Db) -> Result<Self, DbErr> {
        let begun = db.get_postgres_connection_pool().begin().await.map_err(connection_error)?;
        Ok(Self::on(Link::Begun(begun)))
    }

    pub(super) async fn implicit(db: &Db) -> Result<Self, DbErr> {
        let connection = db.get_postgres_connection_pool().acquire().await.map_err(connection_error)?;
        Ok(Self::on(Link::Implicit(connection)))
    }

    fn on(link: Link) -> Self {
        Self { link: Mutex::new(link), has_failed: AtomicBool::new(false) }
    }

    /// Once a statement has failed, Postgres answers `COMMIT` with a rollback, and no error.
    pub(super) fn ensure_nothing_failed(&self) -> Result<(), DbErr> {
        if self.has_failed.load(Ordering::Relaxed) {
            return Err(DbErr::Custom("a transaction went on after one of its statements had failed".to_owned()));
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<(), DbErr> {
        self.ensure_nothing_failed()?;
        match self.link.into_inner() {
            Link::Begun(txn) => txn.commit().await.map_err(query_error),
            Link::Implicit(_) => Ok(()),
        }
    }

    pub(super) fn close_on_drop(&mut self) {
        if let Link::Implicit(connection) = self.link.get_mut() {
            connection.close_on_drop();
        }
    }

    pub(super) async fn query_bound(&self, text: String, arguments: PgArguments) -> Result<Vec<QueryResult>, DbErr> {
        let query = sqlx::query_with(AssertSqlSafe(text), arguments);
        let rows = self.note_failure(query.fetch_all(self.link.lock().await.connection()).await)?;
        Ok(rows.into_iter().map(QueryResult::from).collect())
    }

    /// Every statement's result goes through this.
    fn note_failure<T>(&self, result: sqlx::Result<T>) -> Result<T, DbErr> {
        self.has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
        result.map_err(query_error)
    }
}

#[async_trait::async_trait]
impl ConnectionTrait for Transaction {
    fn get_database_backend(&self) -> DbBackend {
        DbBackend::Postgres
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        let result = self.note_failure(query_of(statement).execute(self.link.lock().await.connection()).await)?;
        Ok(result.into())
    }

    async fn execute_unprepared(&self, text: &str) -> Result<ExecResult, DbErr> {
        let result = self.note_failure(self.link.lock().await.connection().execute(AssertSqlSafe(text)).await)?;
        Ok(result.into())
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        let row = self.note_failure(query_of(statement).fetch_optional(self.link.lock().await.connection()).await)?;
        Ok(row.map(QueryResult::from))
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        let rows = self.note_failure(query_of(statement).fetch_all(self.link.lock().await.connection()).await)?;
        Ok(rows.into_iter().map(QueryResult::from).collect())
    }
}

fn query_of(statement: Statement) -> Query<'static, Postgres, SqlxValues> {
    let values = statement.values.unwrap_or(Values(Vec::new()));
    sqlx::query_with(AssertSqlSafe(statement.sql), SqlxValues(values))
}

fn connection_error(error: sqlx::Error) -> DbErr {
    DbErr::Conn(RuntimeErr::SqlxError(error.into()))
}

fn query_error(error: sqlx::Error) -> DbErr {
    DbErr::Query(RuntimeErr::SqlxError(error.into()))
}
