//! Windows in Valkey or Redis, which every replica counts in. While it is lost, no request waits for it.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult, Script};
use uuid::Uuid;

use super::allowance::Allowance;
use crate::base::jobs::BackgroundJobs;
use crate::base::secrets::Secret;
use crate::base::telemetry::metrics::METRICS;

const TIMEOUT: Duration = Duration::from_secs(1);
const CHECK_EVERY: Duration = Duration::from_secs(1);

static ADMIT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("admit.lua")));

#[derive(Clone)]
pub(crate) struct SharedWindows {
    client: Client,
    connection: Arc<Mutex<Option<MultiplexedConnection>>>,
    up: Gauge,
}

fn key(who: Uuid) -> String {
    format!("portico:window:{who}")
}

impl SharedWindows {
    /// Only a URL that cannot be read and a sharded cluster are errors. A server that is away is tried again later.
    pub(crate) async fn start(url: &Secret, jobs: &BackgroundJobs) -> anyhow::Result<Self> {
        let client = Client::open(url.expose()).ok().context("PORTICO_REDIS_URL is not a redis:// or rediss:// URL")?;
        let up = METRICS.presence("shared_windows_up", "Whether rate windows are shared, through Valkey or Redis");
        let shared = Self { client, connection: Arc::default(), up };
        if let Ok(mut connection) = shared.connect().await {
            refuse_shards(&mut connection).await?;
        }
        shared.check().await;
        jobs.every("check_redis", CHECK_EVERY, shared.clone(), async |shared: Self| {
            shared.check().await;
            Ok(())
        });
        Ok(shared)
    }

    /// `None` if the server is lost.
    pub(crate) async fn admit(&self, who: Uuid, limit: u32, period: Duration) -> Option<Result<Allowance, Duration>> {
        let mut connection = self.connection.lock().clone()?;
        let (used, reset_ms) = self.unless_lost(count(&mut connection, who, limit, period).await)?;
        let reset = Duration::from_millis(reset_ms);
        Some(if used == 0 { Err(reset) } else { Ok(Allowance { limit, used, reset }) })
    }

    /// It counts in a spare window, since a server that answers a ping may still refuse to write.
    async fn check(&self) {
        let kept = self.connection.lock().clone();
        let working = async {
            let mut connection = match kept {
                Some(connection) => connection,
                None => {
                    let mut connection = self.connect().await?;
                    refuse_shards(&mut connection).await?;
                    connection
                }
            };
            count(&mut connection, Uuid::nil(), u32::MAX, TIMEOUT).await?;
            anyhow::Ok(connection)
        };
        if let Some(connection) = self.unless_lost(working.await) {
            *self.connection.lock() = Some(connection);
            if self.up.set(1) == 0 {
                tracing::info!("Redis is back, and rate windows are shared again");
            }
        }
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(Some(TIMEOUT)).set_response_timeout(Some(TIMEOUT));
        self.client.get_multiplexed_async_connection_with_config(&config).await
    }

    fn unless_lost<T, E: std::fmt::Display>(&self, outcome: Result<T, E>) -> Option<T> {
        let note_loss = |error: &E| {
            *self.connection.lock() = None;
            if self.up.set(0) == 1 {
                tracing::warn!(%error, "Redis is lost, so this replica counts requests in Postgres");
            }
        };
        outcome.inspect_err(note_loss).ok()
    }
}

/// One node of a cluster holds only some of the windows, unless it is the only shard. Any other server refuses the
/// question.
async fn refuse_shards(connection: &mut MultiplexedConnection) -> anyhow::Result<()> {
    let Ok(info) = redis::cmd("CLUSTER").arg("INFO").query_async::<String>(connection).await else { return Ok(()) };
    let shards = info.lines().find_map(|line| line.trim().strip_prefix("cluster_size:")).unwrap_or("1");
    ensure!(
        shards == "1",
        "PORTICO_REDIS_URL leads to a Redis Cluster with {shards} shards, and Portico does not follow its \
         redirections. Use a server with cluster mode off"
    );
    Ok(())
}

async fn count(
    connection: &mut MultiplexedConnection,
    who: Uuid,
    limit: u32,
    period: Duration,
) -> RedisResult<(u32, u64)> {
    ADMIT.key(key(who)).arg(limit).arg(period.as_millis() as u64).invoke_async(connection).await
}
