//! `portico serve` as an operator runs it, with none of the test server's settings.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::client::Client;
use super::eventually;
use super::tenant::text;

pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    /// In a group of its own, like a shell's foreground job.
    pub fn serve(mut portico: Command, flags: &[&str]) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || fs::File::options().append(true).open(output.path()).unwrap();
        portico.arg("serve").args(flags).env("PORTICO_LISTEN", "127.0.0.1:0").stdout(file()).stderr(file());
        Self { child: portico.process_group(0).spawn().unwrap(), output }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    /// The first word after `label` in the output.
    pub fn printed(&self, label: &str) -> Option<String> {
        let output = self.output();
        Some(output.split_once(label)?.1.split_once(char::is_whitespace)?.0.to_owned())
    }

    /// Gives a client without credentials. By then, everything about the start has been printed.
    pub async fn ready(&mut self) -> Client {
        let url = eventually("it prints its address", async || {
            assert!(self.child.try_wait().unwrap().is_none(), "it stopped:\n{}", self.output());
            self.printed("listening on ")
        });
        let client = Client::new(&url.await);
        client.get("/ready").await.expect(200);
        client
    }

    pub async fn log_in(&mut self, password: &str) -> Client {
        let client = self.ready().await;
        let login = json!({"email": self.printed("Login: "), "password": password});
        client.bearing(&text(&client.post("/api/v1/auth/login", login).await.expect(200)["token"]))
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("it exits", async || self.child.try_wait().unwrap()).await
    }

    /// Waits for a start that must fail, and gives what it said.
    pub async fn refusal(mut self) -> String {
        assert!(!self.exit().await.success(), "{}", self.output());
        assert!(!self.output().contains("panicked"), "{}", self.output());
        self.output()
    }

    /// Signals the whole group, as a terminal does.
    pub async fn ctrl_c(&mut self) -> ExitStatus {
        killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGINT).unwrap();
        self.exit().await
    }

    pub fn kill_9(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_9();
        if std::thread::panicking() {
            eprintln!("--- portico's output ---\n{}", self.output());
        }
    }
}

/// Runs a `curl` that Portico gave out, in a shell, and gives the task that it made.
pub async fn run_curl(command: &str) -> Value {
    let mut shell = tokio::process::Command::new("sh");
    shell.env_clear().envs(std::env::var("PATH").map(|path| ("PATH", path))).kill_on_drop(true);
    let output = tokio::time::timeout(crate::support::PATIENCE, shell.args(["-c", command]).output()).await;
    let output = output.unwrap().unwrap();
    let mut reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(reply["result"]["task"]["status"]["state"], "TASK_STATE_COMPLETED", "{reply}");
    reply["result"]["task"].take()
}
