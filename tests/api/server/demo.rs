//! `serve --demo` on a fresh machine, with the embedded Postgres.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, User, geteuid};
use tempfile::TempDir;

use crate::support::PATIENCE;
use crate::support::caller::answer;
use crate::support::model::Model;
use crate::support::process::{Process, run_curl};
use crate::support::server::portico;

/// A private directory to run Portico in. Declare it before its processes, so that it is dropped after them.
struct Machine {
    dir: TempDir,
    user: Option<User>,
}

impl Machine {
    fn new() -> Self {
        Self { dir: TempDir::new().unwrap(), user: None }
    }

    /// When the tests are not run as root, that is every machine.
    fn unprivileged() -> Self {
        let mut machine = Self::new();
        if geteuid().is_root() {
            let user = User::from_name("nobody").unwrap().unwrap();
            std::os::unix::fs::chown(machine.dir.path(), Some(user.uid.as_raw()), None).unwrap();
            // The build may be out of that user's reach. `cp` writes the copy, since a file that this process had
            // open for writing could still be open in another test's fork, and would not run.
            let copy = machine.dir.path().join("portico");
            assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_portico")).arg(&copy).status().unwrap().success());
            fs::set_permissions(copy, Permissions::from_mode(0o755)).unwrap();
            machine.user = Some(user);
        }
        machine
    }

    /// With a space, and too long for a Unix socket's path.
    fn data_dir(&self) -> PathBuf {
        self.dir.path().join("Application Support").join("d".repeat(100))
    }

    fn portico(&self) -> Command {
        let mut command = portico(&[]);
        if let Some(user) = &self.user {
            command = Command::new(self.dir.path().join("portico"));
            command.env_clear().stdin(Stdio::null()).uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.env("PORTICO_DATA_DIR", self.data_dir()).current_dir(self.dir.path());
        command
    }

    async fn demo(&self, settings: &[(&str, &str)]) -> Process {
        let mut command = self.portico();
        command.envs(settings.iter().copied());
        let mut demo = Process::serve(command, &["--demo"]);
        demo.ready().await;
        demo
    }

    /// Postgres removes this file when it stops cleanly.
    fn postgres(&self) -> Option<Pid> {
        let file = fs::read_to_string(self.data_dir().join("postgres/data/postmaster.pid")).ok()?;
        Some(Pid::from_raw(file.lines().next()?.parse().ok()?))
    }
}

/// Postgres must stop by itself once Portico has gone, however Portico went.
impl Drop for Machine {
    fn drop(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        while let Some(postgres) = self.postgres().filter(|postgres| kill(*postgres, None).is_ok()) {
            if Instant::now() > deadline {
                kill(postgres, Signal::SIGQUIT).ok();
                return assert!(std::thread::panicking(), "Postgres outlived Portico");
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

fn curls(demo: &Process) -> Vec<String> {
    demo.output().lines().filter(|line| line.starts_with("curl ")).map(String::from).collect()
}

/// Makes one more run with the printed `curl`, and gives how many the demo organization has had.
async fn run_and_count(demo: &mut Process, password: &str) -> i64 {
    assert_eq!(answer(&run_curl(&curls(demo)[0]).await), "What can you do?");
    let usage = format!("/api/v1/orgs/{}/usage", demo.printed("Organization: ").unwrap());
    demo.log_in(password).await.items(&usage).await[0]["runs"].as_i64().unwrap()
}

async fn starts_stops_and_keeps_its_data(machine: Machine) {
    let mut first = machine.demo(&[]).await;
    let password = first.printed("Password: ").unwrap();
    assert_eq!((curls(&first).len(), run_and_count(&mut first, &password).await), (1, 1));
    let key_file = fs::metadata(machine.data_dir().join("secret.key")).unwrap();
    assert_eq!(key_file.permissions().mode() & 0o777, 0o600);

    let postgres = machine.postgres().unwrap();
    assert!(first.ctrl_c().await.success());
    assert!(machine.postgres().is_none() && kill(postgres, None).is_err(), "Ctrl-C left Postgres running");

    let mut second = machine.demo(&[]).await;
    assert!(!second.output().contains(&password));
    assert_eq!(second.printed("API key: ").unwrap(), first.printed("API key: ").unwrap());
    assert_eq!(run_and_count(&mut second, &password).await, 2);
}

async fn survives_kill_9(machine: Machine) {
    let mut demo = machine.demo(&[]).await;
    let password = demo.printed("Password: ").unwrap();
    assert_eq!(run_and_count(&mut demo, &password).await, 1);

    demo.kill_9();
    demo = machine.demo(&[]).await;
    assert_eq!(run_and_count(&mut demo, &password).await, 2);

    kill(machine.postgres().unwrap(), Signal::SIGKILL).unwrap();
    demo.kill_9();
    demo = machine.demo(&[]).await;
    assert_eq!(run_and_count(&mut demo, &password).await, 3);
    assert!(machine.portico().arg("audit").output().unwrap().status.success());
}

#[tokio::test]
async fn it_prints_a_login_and_a_curl_stops_on_ctrl_c_and_keeps_its_data() {
    starts_stops_and_keeps_its_data(Machine::new()).await;
}

#[tokio::test]
async fn it_does_the_same_for_an_unprivileged_user() {
    starts_stops_and_keeps_its_data(Machine::unprivileged()).await;
}

#[tokio::test]
async fn it_keeps_its_data_through_kill_9_of_portico_and_of_postgres() {
    survives_kill_9(Machine::new()).await;
}

#[tokio::test]
async fn it_survives_kill_9_for_an_unprivileged_user() {
    survives_kill_9(Machine::unprivileged()).await;
}

#[tokio::test]
async fn commands_share_the_data_directory_but_a_second_server_does_not() {
    let machine = Machine::new();
    let mut demo = machine.demo(&[]).await;
    let refusal = Process::serve(machine.portico(), &[]).refusal().await;
    assert!(refusal.contains("PORTICO_DATA_DIR"), "{refusal}");

    let reset = machine.portico().args(["reset-password", &demo.printed("Login: ").unwrap()]).output().unwrap();
    let reset = String::from_utf8(reset.stdout).unwrap();
    assert_eq!(run_and_count(&mut demo, reset.split_whitespace().last().unwrap()).await, 1);

    // Alone, a command starts Postgres and stops it again.
    demo.ctrl_c().await;
    assert!(machine.portico().arg("audit").output().unwrap().status.success());
    assert_eq!(machine.postgres(), None);
}

#[tokio::test]
async fn it_adds_an_assistant_once_an_openai_server_and_a_model_are_named() {
    let (machine, model) = (Machine::new(), Model::start().await);
    let base_url = format!("{}/v1", model.url);
    let mut demo = machine.demo(&[("OPENAI_BASE_URL", &base_url)]).await;
    assert!(curls(&demo).len() == 1 && demo.output().contains("name a model"), "{}", demo.output());

    let mut assistants = Vec::new();
    for _ in 0..2 {
        demo.ctrl_c().await;
        demo = machine.demo(&[("OPENAI_BASE_URL", &base_url), ("OPENAI_MODEL", "small")]).await;
        assert_eq!(answer(&run_curl(&curls(&demo)[1]).await), "Hello there.");
        assistants.push(demo.printed("assistant's card: ").unwrap().split_once("/agents/").unwrap().1.to_owned());
    }
    assert_eq!(assistants[0], assistants[1]);
    assert_eq!(model.last_call().body["model"], "small");
}

#[tokio::test]
async fn it_makes_an_anthropic_assistant_and_does_not_print_the_key() {
    let (machine, model) = (Machine::new(), Model::start().await);
    let settings =
        [("ANTHROPIC_BASE_URL", model.url.as_str()), ("ANTHROPIC_API_KEY", "sk-ant-1"), ("ANTHROPIC_MODEL", "small")];
    let demo = machine.demo(&settings).await;
    assert_eq!(answer(&run_curl(&curls(&demo)[1]).await), "Hello there.");
    assert_eq!(model.last_call().headers["x-api-key"], "sk-ant-1");
    assert!(!demo.output().contains("sk-ant-1"));
}
