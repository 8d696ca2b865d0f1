//! A `portico serve` process on its own database.

use std::fs;
use std::process::{Child, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::NamedTempFile;
use tokio::sync::OnceCell;

use super::client::Client;
use super::{eventually, unique};

pub const ADMIN_EMAIL: &str = "admin@portico.test";
pub const PASSWORD: &str = "correct horse battery";

pub const SECRET_KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

pub struct Server {
    pub url: String,
    settings: Vec<(String, String)>,
    process: Child,
    log: NamedTempFile,
}

impl Server {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// `settings` are environment variables, laid over the defaults for tests.
    pub async fn start_with(settings: &[(&str, &str)]) -> Self {
        let database_url = clone_database(migrated_template().await).await;
        let defaults = [
            ("PORTICO_DATABASE_URL", database_url.as_str()),
            ("PORTICO_SECRET_KEY", SECRET_KEY),
            ("PORTICO_ADMIN_EMAIL", ADMIN_EMAIL),
            ("PORTICO_ADMIN_PASSWORD", PASSWORD),
            ("PORTICO_SIGNUP", "open"),
            ("PORTICO_EGRESS_ALLOW", "127.0.0.1/32"),
        ];
        let all = defaults.iter().chain(settings).map(|(name, value)| (name.to_string(), value.to_string()));
        Self::launch(all.collect()).await
    }

    /// Another process on the same database.
    pub async fn replica(&self) -> Self {
        self.replica_with(&[]).await
    }

    pub async fn replica_with(&self, changes: &[(&str, &str)]) -> Self {
        Self::launch(self.settings_with(changes)).await
    }

    pub fn settings_with(&self, changes: &[(&str, &str)]) -> Vec<(String, String)> {
        let changes = changes.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        self.settings.iter().cloned().chain(changes).collect()
    }

    async fn launch(settings: Vec<(String, String)>) -> Self {
        let log = NamedTempFile::new().unwrap();
        let process = serve(&settings, "127.0.0.1:0", &log);
        let mut server = Self { url: String::new(), settings, process, log };
        server.wait_until_ready().await;
        server
    }

    /// Sends a signal, and waits for the process to end.
    pub async fn stop(&mut self, signal: Signal) {
        self.signal(signal);
        eventually("the server stops", async || self.process.try_wait().unwrap()).await;
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id() as i32), signal).unwrap();
    }

    /// Starts a stopped server again, at the same address.
    pub async fn restart(&mut self) {
        self.process = serve(&self.settings, self.url.trim_start_matches("http://"), &self.log);
        self.wait_until_ready().await;
    }

    /// `kill -9` and a restart. The dead process's leases are made to lapse, which saves waiting for them.
    pub async fn crash_and_restart(&mut self) {
        self.stop(Signal::SIGKILL).await;
        self.execute("UPDATE open_task SET due_at = now() WHERE leased").await;
        self.restart().await;
    }

    async fn wait_until_ready(&mut self) {
        self.url = eventually("the server is ready", async || {
            assert!(self.process.try_wait().unwrap().is_none(), "the server stopped:\n{}", self.log());
            let log = self.log();
            let url = log.rsplit_once("listening on ")?.1.split_once('\n')?.0;
            let ready = Client::new(url).request(Method::GET, "/ready").send().await.ok()?;
            ready.status().is_success().then(|| url.to_owned())
        })
        .await;
    }

    /// Everything that the process has printed.
    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// Waits for a line, since the log is written in the background.
    pub async fn logged(&self, piece: &str) -> String {
        eventually(piece, async || self.log().lines().find(|line| line.contains(piece)).map(String::from)).await
    }

    /// Empties the log, after a fault that the test caused on purpose.
    pub fn clear_log(&self) {
        self.log.as_file().set_len(0).unwrap();
    }

    /// Runs another `portico` command with this server's settings.
    pub fn command(&self, arguments: &[&str]) -> Output {
        portico(&self.settings).args(arguments).output().unwrap()
    }

    pub fn anonymous(&self) -> Client {
        Client::new(&self.url)
    }

    pub async fn platform_admin(&self) -> Client {
        let login = json!({"email": ADMIN_EMAIL, "password": PASSWORD});
        let reply = self.anonymous().post("/api/v1/auth/login", login).await.expect(200);
        self.anonymous().bearing(reply["token"].as_str().unwrap())
    }

    pub async fn sign_up(&self, email: &str) -> Client {
        let reply = self.anonymous().post("/api/v1/auth/signup", json!({"email": email, "password": PASSWORD})).await;
        self.anonymous().bearing(reply.expect(201)["token"].as_str().unwrap())
    }

    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(self.database_url()).await.unwrap()
    }

    fn database_url(&self) -> &str {
        &self.settings.iter().rfind(|(name, _)| name == "PORTICO_DATABASE_URL").unwrap().1
    }

    /// Ends the connections to this server's own database, and refuses new ones.
    pub async fn cut_database(&self) {
        let name = self.allow_connections(false).await;
        on_cluster(format!("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '{name}'"))
            .await;
    }

    pub async fn restore_database(&self) {
        self.allow_connections(true).await;
    }

    async fn allow_connections(&self, allowed: bool) -> String {
        let name = url::Url::parse(self.database_url()).unwrap().path()[1..].to_owned();
        on_cluster(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}")).await;
        name
    }

    pub async fn execute(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connect().await).await.unwrap();
    }

    /// A query's rows, as JSON objects.
    pub async fn rows(&self, sql: &str) -> Vec<Value> {
        let query = AssertSqlSafe(format!("SELECT to_json(found) FROM ({sql}) found"));
        sqlx::query_scalar(query).fetch_all(&mut self.connect().await).await.unwrap()
    }

    /// Counts only statements that have this text, since a background job can wait for the same lock.
    pub async fn waiting_for_locks(&self, statement: &str) -> usize {
        let waiting =
            "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        let waiting = self.rows(waiting).await;
        waiting.iter().filter(|row| row["query"].as_str().is_some_and(|query| query.contains(statement))).count()
    }

    /// Every row of every table, as text.
    pub async fn dump(&self) -> String {
        let mut dump = String::new();
        for table in self.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").await {
            dump += &json!(self.rows(&format!("SELECT * FROM {}", table["tablename"])).await).to_string();
        }
        dump
    }
}

/// Every test ends by checking that the books balance and that nothing went wrong unseen.
impl Drop for Server {
    fn drop(&mut self) {
        // The last lines of the log are still being gathered.
        std::thread::sleep(std::time::Duration::from_millis(20));
        self.process.kill().ok();
        self.process.wait().ok();
        let log = self.log();
        if std::thread::panicking() {
            return eprintln!("--- the server's log ---\n{log}");
        }
        assert!(!log.contains("panicked") && !log.contains("internal error"), "the server's log has a fault:\n{log}");
        let audit = self.command(&["audit"]);
        assert!(audit.status.success(), "{}", String::from_utf8_lossy(&[audit.stdout, audit.stderr].concat()));
    }
}

pub fn portico(settings: &[(String, String)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portico"));
    command.env_clear().envs(std::env::var("PATH").map(|path| ("PATH", path))).envs(settings.iter().cloned());
    command.stdin(Stdio::null());
    command
}

fn serve(settings: &[(String, String)], address: &str, log: &NamedTempFile) -> Child {
    let log = || fs::File::options().append(true).open(log.path()).unwrap();
    portico(settings).args(["serve", "--listen", address]).stdout(log()).stderr(log()).spawn().unwrap()
}

fn cluster_url() -> String {
    std::env::var("PORTICO_TEST_DATABASE_URL").expect("run the tests with tests/run")
}

async fn on_cluster(sql: String) {
    let mut connection = PgConnection::connect(&cluster_url()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
}

/// Cloning it costs a test less than migrating does.
async fn migrated_template() -> &'static str {
    static NAME: OnceCell<String> = OnceCell::const_new();
    let migrate = async || {
        let url = create_database().await;
        let migrated = portico(&[("PORTICO_DATABASE_URL".into(), url.clone())]).arg("migrate").output().unwrap();
        assert!(migrated.status.success(), "{}", String::from_utf8_lossy(&migrated.stderr));
        url.rsplit_once('/').unwrap().1.to_owned()
    };
    NAME.get_or_init(migrate).await
}

/// It has no tables yet.
pub async fn create_database() -> String {
    clone_database("template1").await
}

async fn clone_database(template: &str) -> String {
    let name = format!("portico_{}", unique());
    on_cluster(format!("CREATE DATABASE {name} TEMPLATE {template}")).await;
    let mut url = url::Url::parse(&cluster_url()).unwrap();
    url.set_path(&name);
    url.into()
}
