//! A transaction that runs both sea-orm's queries and statements that sqlx has bound.
//!
//! sea-orm's own does not hand out its connection. Everything sent through it must be one of its values, which own
//! their text, are cloned once more on the way, and cannot put NULL in an array.

use sea_orm::{ConnectionTrait, DbBackend, DbErr, ExecResult, QueryResult, RuntimeErr, Statement, Values};
use sea_query_sqlx::SqlxValues;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Executor, Postgres};
use tokio::sync::Mutex;

use super::Db;

/// It is rolled back if it is dropped.
pub struct Transaction(Mutex<sqlx::Transaction<'static, Postgres>>);

impl Transaction {
    pub async fn begin(db: &Db) -> Result<Self, DbErr> {
        let begun = db.get_postgres_connection_pool().begin().await;
        let inner = begun.map_err(|error| DbErr::Conn(RuntimeErr::SqlxError(error.into())))?;
        Ok(Self(Mutex::new(inner)))
    }

    pub async fn commit(self) -> Result<(), DbErr> {
        self.0.into_inner().commit().await.map_err(query_error)
    }

    pub(super) async fn query_bound(&self, text: String, arguments: PgArguments) -> Result<Vec<QueryResult>, DbErr> {
        let query = sqlx::query_with(AssertSqlSafe(text), arguments);
        let rows = query.fetch_all(&mut **self.0.lock().await).await.map_err(query_error)?;
        Ok(rows.into_iter().map(QueryResult::from).collect())
    }
}

#[async_trait::async_trait]
impl ConnectionTrait for Transaction {
    fn get_database_backend(&self) -> DbBackend {
        DbBackend::Postgres
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        let result = query_of(statement).execute(&mut **self.0.lock().await).await.map_err(query_error)?;
        Ok(result.into())
    }

    async fn execute_unprepared(&self, text: &str) -> Result<ExecResult, DbErr> {
        let result = self.0.lock().await.execute(AssertSqlSafe(text)).await.map_err(query_error)?;
        Ok(result.into())
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        let row = query_of(statement).fetch_optional(&mut **self.0.lock().await).await.map_err(query_error)?;
        Ok(row.map(QueryResult::from))
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        let rows = query_of(statement).fetch_all(&mut **self.0.lock().await).await.map_err(query_error)?;
        Ok(rows.into_iter().map(QueryResult::from).collect())
    }
}

fn query_of(statement: Statement) -> Query<'static, Postgres, SqlxValues> {
    let values = statement.values.unwrap_or(Values(Vec::new()));
    sqlx::query_with(AssertSqlSafe(statement.sql), SqlxValues(values))
}

fn query_error(error: sqlx::Error) -> DbErr {
    DbErr::Query(RuntimeErr::SqlxError(error.into()))
}
