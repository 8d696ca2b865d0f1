//! What Portico needs of each connection: its own settings, a server that takes writes, and a session that lasts.

use anyhow::ensure;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, Row};
use uuid::Uuid;

use crate::base::clock;

const READ_ONLY: &str = "current_setting('transaction_read_only')::boolean";
/// A pooler may hand back the same server connection by chance, but hardly this often.
const POOLER_CHECKS: usize = 8;

/// The settings are made by `SET`, because poolers refuse them as startup parameters.
pub(super) fn set_up_script(settings: &[(&str, &str)]) -> String {
    let sets: String = settings.iter().map(|(name, value)| format!("SET {name} = '{value}'; ")).collect();
    format!("{sets}SELECT {READ_ONLY}")
}

/// Runs a [`set_up_script`], and gives whether the server takes writes.
pub(crate) async fn set_up(connection: &mut PgConnection, script: String) -> sqlx::Result<bool> {
    Ok(!connection.fetch_one(AssertSqlSafe(script)).await?.try_get::<bool, _>(0)?)
}

/// Gives whether the server takes writes, and sets [`clock`] by it.
pub(crate) async fn probe(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let query = format!("SELECT {READ_ONLY}, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint");
    let reading = clock::Reading::begin();
    let row = sqlx::query(AssertSqlSafe(query)).fetch_one(connection).await?;
    reading.end(row.try_get(1)?);
    Ok(!row.try_get::<bool, _>(0)?)
}

/// Fails behind a pooler in transaction mode. Such a pooler does not announce itself, but one connection's setting is
/// then lost, or turns up in another connection.
pub(super) async fn refuse_shared_sessions(first: &mut PgConnection, options: &PgConnectOptions) -> anyhow::Result<()> {
    const READ_MARK: &str = "SELECT coalesce(current_setting('portico.session', true), '')";
    let mut second = options.connect().await?;
    let mark = Uuid::new_v4().to_string();
    first.execute(AssertSqlSafe(format!("SET portico.session = '{mark}'"))).await?;
    for _ in 0..POOLER_CHECKS {
        let leaked = second.fetch_one(READ_MARK).await?.try_get::<String, _>(0)? == mark;
        let kept = first.fetch_one(READ_MARK).await?.try_get::<String, _>(0)? == mark;
        ensure!(
            kept && !leaked,
            "PORTICO_DATABASE_URL leads to a pooler in transaction or statement mode, which would lose Portico's \
             timeouts and prepared statements. Use session mode (pool_mode = session in PgBouncer), or connect to \
             Postgres directly"
        );
    }
    Ok(second.close().await?)
}
