//! Whether Postgres is there and takes writes. A pool keeps trying until its timeout, so without this every refusal
//! would be slow. It also ends the connections that an outage leaves behind.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use backon::{ConstantBuilder, Retryable};
use prometheus_client::metrics::gauge::Gauge;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection};
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use super::session;
use super::sockets::Sockets;
use crate::base::error::{Error, Result};
use crate::base::jobs::BackgroundJobs;
use crate::base::telemetry::metrics::METRICS;

const PROBE_EVERY: Duration = Duration::from_millis(200);
/// A server that is merely busy must not count as lost.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// After a probe times out, connections are kept for up to this long, since cutting one leaves its commit in doubt.
const LONGEST_STALL: Duration = Duration::from_secs(25);
/// After a stall, the old connections answer about as soon as a new one does.
const LAG_AFTER_STALL: Duration = Duration::from_secs(2);
/// Work that takes longer has lost its connection: the engine's statements are small, and give up on a lock much sooner.
const LONGEST_ENGINE_WORK: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Health {
    up: Gauge,
    lost: Arc<Notify>,
    pub(super) sockets: Arc<Sockets>,
}

impl Health {
    pub(super) fn new(sockets: Sockets) -> Self {
        let up = METRICS.presence("database_up", "Whether Postgres answers and takes writes");
        Self { up, lost: Arc::default(), sockets: Arc::new(sockets) }
    }

    pub(crate) fn watch(&self, options: PgConnectOptions, jobs: &BackgroundJobs) {
        let probe = Probe { health: self.clone(), options, connection: Mutex::default() };
        jobs.every("check_database", PROBE_EVERY, Arc::new(probe), Probe::round);
        jobs.every(
            "keep_sockets_alive",
            Duration::from_secs(1),
            self.sockets.clone(),
            async |sockets: Arc<Sockets>| {
                sockets.keep_alive().await;
                Ok(())
            },
        );
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.up.get() == 1 { Ok(()) } else { Err(Error::database_unavailable()) }
    }

    /// Stops waiting for `work` as soon as Postgres counts as lost.
    pub(crate) async fn unless_lost<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let lost = self.lost.notified();
        self.check()?;
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = lost => Err(Error::database_unavailable()),
        }
    }

    /// Waits for a piece of the engine's work. If that gets no answer while the probe does, its connection alone
    /// has gone silent, and cutting makes the work fail.
    pub(crate) async fn cut_if_silent<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            if let Ok(outcome) = timeout(LONGEST_ENGINE_WORK, &mut work).await {
                return outcome;
            }
            if self.check().is_ok() && !self.sockets.were_cut_within(LONGEST_ENGINE_WORK) {
                tracing::warn!("a connection to Postgres has gone silent, so all are opened again");
                self.sockets.cut().await;
            }
        }
    }

    fn note_loss(&self, cause: impl std::fmt::Display) {
        if self.up.set(0) == 1 {
            tracing::warn!(error = format!("{cause:#}"), "Postgres is lost, so calls get 503 until it is back");
            self.lost.notify_waiters();
        }
    }

    fn note_return(&self) {
        if self.up.set(1) == 0 {
            tracing::info!("Postgres is back");
        }
    }
}

/// It has a connection of its own, so that a full pool is not taken for an outage.
struct Probe {
    health: Health,
    options: PgConnectOptions,
    connection: Mutex<Option<PgConnection>>,
}

impl Probe {
    async fn round(self: Arc<Self>) -> Result<()> {
        let mut kept = self.connection.lock().await;
        if let Some(mut connection) = kept.take()
            && self.still_works(&mut connection).await
        {
            *kept = Some(connection);
            self.health.note_return();
            return Ok(());
        }
        match self.connect().await {
            Ok(connection) if self.health.check().is_ok() => *kept = Some(connection),
            Ok(_) => {
                // The pools' connections may be silent, or lead to a server that is now read-only.
                self.health.sockets.cut().await;
                self.health.note_return();
            }
            Err(cause) => self.health.note_loss(cause),
        }
        Ok(())
    }

    async fn still_works(&self, connection: &mut PgConnection) -> bool {
        let mut answer = pin!(session::probe(connection));
        let takes_writes = match timeout(PROBE_TIMEOUT, &mut answer).await {
            Ok(takes_writes) => takes_writes,
            Err(_) => {
                self.health.note_loss("it does not answer");
                tokio::select! {
                    biased;
                    takes_writes = answer => takes_writes,
                    _ = timeout(LONGEST_STALL, self.new_connection_answers()) => {
                        self.health.sockets.cut().await;
                        return false;
                    }
                }
            }
        };
        if matches!(takes_writes, Ok(false)) {
            self.health.note_loss("it is read-only");
        }
        takes_writes.unwrap_or(false)
    }

    /// Returns once a new connection has worked for a moment. If the old one is still silent by then, the server has been
    /// replaced, and has not merely stalled.
    async fn new_connection_answers(&self) {
        let until_it_works = ConstantBuilder::new().with_delay(PROBE_EVERY).without_max_times();
        let connect = || self.connect();
        drop(connect.retry(until_it_works).await);
        sleep(LAG_AFTER_STALL).await;
    }

    async fn connect(&self) -> anyhow::Result<PgConnection> {
        let connect = async {
            let mut connection = self.options.connect().await?;
            self.health.sockets.note_new();
            ensure!(session::probe(&mut connection).await?, "it is read-only");
            Ok(connection)
        };
        timeout(PROBE_TIMEOUT, connect).await.context("it does not answer")?
    }
}
