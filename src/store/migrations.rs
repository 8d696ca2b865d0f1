//! Applies the SQL files in migrations/. The list only grows, and a released file is never edited.
//!
//! Other replicas serve calls meanwhile. So each file is a transaction that waits only briefly for a lock, and is tried
//! again, since calls would queue behind that wait. An index on a table in use gets a file of its own, with one
//! `CREATE INDEX CONCURRENTLY`.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use backon::{BackoffBuilder, ConstantBuilder};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use super::Db;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(Migration { name: $name, sql: include_str!(concat!("../../migrations/", $name, ".sql")) }),*]
    };
}

pub const MIGRATIONS: &[Migration] = files![
    "0001_core",
    "0002_channels_and_webhooks",
    "0003_tools_and_knowledge",
    "0004_fronting_and_coordination",
    "0005_finance",
    "0006_directory",
    "0007_erasure",
    "0008_lighter_commits",
    "0009_lighter_totals",
    "0010_unread_pages",
    "0011_model_apis",
    "0012_former_backends",
    "0013_grant_terms_and_skills",
    "0014_support_access_and_logins",
    "0015_shared_payloads",
    "0016_lease_heartbeat",
    "0017_known_tools",
    "0018_sealed_urls",
    "0019_probation",
    "0020_turns",
    "0021_last_use_and_events",
    "0022_approvals_by_root_task",
    "0023_administration",
    "0024_emails_of_password_accounts",
    "0025_shared_emails",
    "0026_oauth_server",
    "0027_upstream_oauth",
    "0028_top_ups",
    "0029_model_costs",
    "0030_budget_alerts",
    "0031_who_spent_it",
    "0032_usage_by_end_user",
    "0033_turns_by_end_user",
    "0034_task_by_id",
];

/// Less than a lane waits for a lock, so that no call is parked behind a migration that is itself waiting.
const LOCK_WAIT: &str = "SET LOCAL lock_timeout = '80ms'";
const RETRY_AFTER: Duration = Duration::from_millis(500);
const MAX_RETRIES: usize = 600;
const LOCK_NOT_AVAILABLE: &str = "55P03";
const DEADLOCK: &str = "40P01";
const NOTE_APPLIED: &str = "INSERT INTO seaql_migrations VALUES ($1, extract(epoch FROM now()))";

#[derive(Clone, Copy)]
pub struct Migration {
    pub name: &'static str,
    pub sql: &'static str,
}

pub async fn apply(db: &Db, migrations: &[Migration]) -> anyhow::Result<()> {
    // It never goes back to the pool, so its lock and settings end with it.
    let mut connection = db.get_postgres_connection_pool().acquire().await?.detach();
    check_server(&mut connection).await?;
    take_turn(&mut connection).await?;
    let applied = applied_names(&mut connection).await?;
    if let Some(unknown) = applied.iter().find(|name| migrations.iter().all(|known| known.name != *name)) {
        bail!("the database has the migration {unknown}, which is from a later release than this one");
    }
    for migration in migrations.iter().filter(|migration| applied.iter().all(|name| name != migration.name)) {
        let outcome = match migration.concurrent_index() {
            Some(index) => migration.build_index(index, &mut connection).await,
            None => migration.apply_with_retries(&mut connection).await,
        };
        outcome.with_context(|| format!("cannot migrate the database ({})", migration.name))?;
    }
    Ok(connection.close().await?)
}

async fn check_server(connection: &mut PgConnection) -> anyhow::Result<()> {
    const SERVER: &str = "SELECT current_setting('server_version_num')::int, getdatabaseencoding()::text";
    let (version, encoding): (i32, String) = sqlx::query_as(SERVER).fetch_one(connection).await?;
    ensure!(version >= 150_000, "Portico needs Postgres 15 or later, and this is {}", version / 10_000);
    ensure!(encoding == "UTF8", "the database's encoding is {encoding}; create it with ENCODING 'UTF8'");
    Ok(())
}

/// Replicas that start together take turns, and all but the first find nothing to do. They ask again and do not wait in
/// a statement, because a concurrent index waits for every statement that is older than it.
async fn take_turn(connection: &mut PgConnection) -> sqlx::Result<()> {
    const TRY_LOCK: &str = "SELECT pg_try_advisory_lock(hashtext('portico migrations'))";
    while !sqlx::query_scalar(TRY_LOCK).fetch_one(&mut *connection).await? {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

async fn applied_names(connection: &mut PgConnection) -> sqlx::Result<Vec<String>> {
    const CREATE: &str =
        "CREATE TABLE IF NOT EXISTS seaql_migrations (version varchar PRIMARY KEY, applied_at bigint NOT NULL)";
    connection.execute(CREATE).await?;
    sqlx::query_scalar("SELECT version::text FROM seaql_migrations").fetch_all(connection).await
}

impl Migration {
    /// The name of the index, if the file builds one concurrently.
    fn concurrent_index(&self) -> Option<&'static str> {
        self.sql.split_once("INDEX CONCURRENTLY ")?.1.split_whitespace().next()
    }

    /// It waits for older transactions, however long they take, and holds up no call meanwhile. An attempt that was cut
    /// short leaves an index behind, which is dropped first.
    async fn build_index(&self, index: &str, connection: &mut PgConnection) -> anyhow::Result<()> {
        connection.execute("SET lock_timeout = 0").await?;
        connection.execute(AssertSqlSafe(format!("DROP INDEX CONCURRENTLY IF EXISTS {index}"))).await?;
        connection.execute(self.sql).await?;
        sqlx::query(NOTE_APPLIED).bind(self.name).execute(connection).await?;
        Ok(())
    }

    async fn apply_with_retries(&self, connection: &mut PgConnection) -> anyhow::Result<()> {
        for wait in ConstantBuilder::new().with_delay(RETRY_AFTER).with_max_times(MAX_RETRIES).build() {
            match self.apply_once(connection).await {
                Err(error) if met_a_lock(&error) => tokio::time::sleep(wait).await,
                outcome => return Ok(outcome?),
            }
        }
        bail!("a table that it changes has been in use for five minutes, perhaps by a long export or backup")
    }

    async fn apply_once(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let mut txn = connection.begin().await?;
        txn.execute(LOCK_WAIT).await?;
        if let Err(error) = txn.execute(self.sql).await {
            // Now, and not when the connection is next used, since the transaction must not sit idle.
            txn.rollback().await.ok();
            return Err(error);
        }
        sqlx::query(NOTE_APPLIED).bind(self.name).execute(&mut *txn).await?;
        txn.commit().await
    }
}

fn met_a_lock(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    matches!(code.as_deref(), Some(LOCK_NOT_AVAILABLE | DEADLOCK))
}
