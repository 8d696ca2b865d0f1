//! A private Postgres cluster in the data directory, reachable only through a Unix socket there.

mod binaries;
mod home;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use self::home::Home;

const USER: &str = "portico";
const POLL: Duration = Duration::from_millis(25);
/// Long enough for crash recovery, and for a previous server to stop.
const PATIENCE: Duration = Duration::from_secs(120);

/// What to do when another Portico already runs the cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// Refuse: the other process would stop Postgres under this one.
    Exclusive,
    /// Connect to it, as a short command can.
    Join,
    /// The same, for a command that has no use for a new, empty cluster.
    JoinExisting,
}

pub(crate) struct Embedded {
    home: Home,
    /// The server, and the lock that makes this process its owner.
    owned: Option<(Mutex<Child>, File)>,
    data_dir: PathBuf,
}

impl Embedded {
    pub(crate) async fn open(data_dir: &Path, sharing: Sharing) -> anyhow::Result<Self> {
        let unusable = || format!("cannot use the data directory {}", data_dir.display());
        if sharing == Sharing::JoinExisting && !data_dir.join("postgres/data").exists() {
            bail!("{} holds no database; set PORTICO_DATA_DIR or PORTICO_DATABASE_URL", data_dir.display());
        }
        let home = Home::open(&data_dir.join("postgres")).with_context(unusable)?;
        let owner_lock = File::create(data_dir.join("portico.lock")).with_context(unusable)?;
        let mut embedded = Self { home, owned: None, data_dir: data_dir.to_owned() };
        if owner_lock.try_lock().is_ok() {
            embedded.owned = Some((Mutex::new(embedded.start().await?), owner_lock));
        } else if sharing == Sharing::Exclusive {
            bail!("another Portico is using {}; stop it, or set PORTICO_DATA_DIR", data_dir.display());
        }
        embedded.wait_until_ready().await?;
        Ok(embedded)
    }

    pub(super) fn connect_options(&self) -> PgConnectOptions {
        let options = PgConnectOptions::new_without_pgpass().port(5432).ssl_mode(sqlx::postgres::PgSslMode::Disable);
        options.socket(self.home.alias()).username(USER).database("postgres")
    }

    /// Starts the server again whenever it dies. It returns only if that cannot be done.
    pub(crate) async fn supervise(&self) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Some((server, _)) = &self.owned
                && server.lock().try_wait()?.is_some()
            {
                tracing::error!(log = self.home.log_tail(), "the embedded Postgres stopped; starting it again");
                *server.lock() = self.start().await?;
            }
        }
    }

    pub(crate) async fn stop(mut self) -> anyhow::Result<()> {
        if let Some((server, _owner_lock)) = self.owned.take() {
            let mut server = server.into_inner();
            if server.try_wait()?.is_some() {
                return Ok(());
            }
            // SIGINT is Postgres's fast, clean shutdown.
            kill(Pid::from_raw(server.id().try_into()?), Signal::SIGINT)?;
            tokio::task::spawn_blocking(move || server.wait()).await??;
        }
        Ok(())
    }

    async fn start(&self) -> anyhow::Result<Child> {
        self.end_previous_server().await?;
        let version = fs::read_to_string(self.home.path().join("data/PG_VERSION")).ok();
        let major = version.and_then(|text| text.trim().parse().ok());
        let bin = binaries::locate(&self.data_dir.join("postgres-download"), major).await?;
        if !self.home.path().join("data").exists() {
            self.create_cluster(&bin)?;
        }
        let mut postgres = self.home.command(&bin.join("postgres"))?;
        postgres.arg("-D").arg(self.home.alias().join("data")).arg("-k").arg(self.home.alias());
        // Failed statements would put their parameters' rows, and so messages, in the log.
        postgres.args(["-p", "5432", "-c", "listen_addresses=", "-c", "log_error_verbosity=terse"]);
        postgres.spawn().context("cannot start Postgres")
    }

    /// Builds beside the final place, so that a crash never leaves half a cluster.
    fn create_cluster(&self, bin: &Path) -> anyhow::Result<()> {
        let draft = self.home.path().join("data.new");
        if draft.exists() {
            fs::remove_dir_all(&draft)?;
        }
        let mut initdb = self.home.command(&bin.join("initdb"))?;
        initdb.arg("-D").arg(self.home.alias().join("data.new"));
        initdb.args(["--username", USER, "--auth=trust", "--encoding=UTF8", "--locale=C"]);
        ensure!(initdb.status().context("cannot run initdb")?.success(), "initdb failed: {}", self.home.log_tail());
        fs::rename(draft, self.home.path().join("data"))?;
        Ok(File::open(self.home.path())?.sync_all()?)
    }

    /// After `kill -9`, the last Portico's server may still be running or stopping.
    async fn end_previous_server(&self) -> anyhow::Result<()> {
        let pid_file = self.home.path().join("data/postmaster.pid");
        let pid = fs::read_to_string(&pid_file).ok().and_then(|text| text.lines().next()?.parse::<i32>().ok());
        if !self.home.try_claim() {
            if let Some(pid) = pid.filter(|pid| *pid > 1) {
                kill(Pid::from_raw(pid), Signal::SIGINT).ok();
            }
            let deadline = Instant::now() + PATIENCE;
            while !self.home.try_claim() {
                ensure!(Instant::now() < deadline, "an earlier Postgres in {:?} does not stop", self.home.path());
                tokio::time::sleep(POLL).await;
            }
        }
        // Where nothing reaps orphans, as in many containers, Postgres would take its dead self for a live one. A
        // process gives up its memory before its files, so this also finds one that has let go of the lock and is still exiting.
        let status = pid.and_then(|pid| fs::read_to_string(format!("/proc/{pid}/status")).ok());
        if status.is_some_and(|status| !status.contains("VmRSS:")) {
            fs::remove_file(pid_file).ok();
            fs::remove_file(self.home.path().join(".s.PGSQL.5432.lock")).ok();
        }
        Ok(())
    }

    async fn wait_until_ready(&self) -> anyhow::Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = self.connect_options().connect().await {
            if let Some((server, _)) = &self.owned {
                ensure!(server.lock().try_wait()?.is_none(), "Postgres stopped: {}", self.home.log_tail());
            }
            ensure!(Instant::now() < deadline, "the embedded Postgres does not answer: {error}");
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
