//! A real SMTP server, mailpit, on loopback.

use std::process::{Child, Command, Stdio};

use reqwest::Method;
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::{TcpSocket, TcpStream};

use super::client::Client;
use super::eventually;
use super::server::Server;
use super::tenant::text;

pub const SENDER: (&str, &str) = ("PORTICO_MAIL_FROM", "Portico <portico@portico.test>");

pub struct Mailpit {
    /// For SMTP and HTTP. They are bound and never listen, which keeps the ports from other tests while it is down.
    ports: [TcpSocket; 2],
    home: TempDir,
    process: Option<Child>,
}

pub async fn with_mail() -> (Server, Mailpit) {
    let mut mail = Mailpit::down();
    mail.start().await;
    (mail.server().await, mail)
}

impl Mailpit {
    pub fn down() -> Self {
        let reserve = |()| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_reuseaddr(true).unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            socket
        };
        Self { ports: [(); 2].map(reserve), home: TempDir::new().unwrap(), process: None }
    }

    fn addresses(&self) -> [String; 2] {
        self.ports.each_ref().map(|socket| socket.local_addr().unwrap().to_string())
    }

    fn api(&self) -> Client {
        Client::new(&format!("http://{}/api/v1", self.addresses()[1]))
    }

    pub fn url(&self) -> String {
        format!("smtp://{}", self.addresses()[0])
    }

    /// A Portico that sends through it.
    pub async fn server(&self) -> Server {
        Server::start_with(&[("PORTICO_SMTP_URL", &self.url()), SENDER]).await
    }

    pub async fn start(&mut self) {
        let [smtp, http] = self.addresses();
        let mut command = Command::new("mailpit");
        command.args(["--disable-version-check", "--smtp-disable-rdns", "--quiet", "--smtp", &smtp, "--listen", &http]);
        command.arg("--database").arg(self.home.path().join("mail.db")).stdin(Stdio::null());
        self.process = Some(command.spawn().expect("run the tests with tests/run"));
        eventually("mailpit listens", async || {
            TcpStream::connect(&smtp).await.ok()?;
            self.api().request(Method::GET, "/messages").send().await.ok()
        })
        .await;
    }

    /// Summaries of all that has come, newest first.
    pub async fn all(&self) -> Vec<Value> {
        self.api().get("/messages?limit=1000").await.expect(200)["messages"].as_array().unwrap().clone()
    }

    /// Waits until `recipient` has exactly `count` mails whose subject has this piece, and gives the newest in full.
    pub async fn nth(&self, count: usize, recipient: &str, subject: &str) -> Value {
        let is_it = |mail: &Value| mail["To"][0]["Address"] == recipient && text(&mail["Subject"]).contains(subject);
        let found = eventually(subject, async || {
            let found: Vec<Value> = self.all().await.into_iter().filter(is_it).collect();
            (found.len() >= count).then_some(found)
        });
        let found = found.await;
        assert_eq!(found.len(), count, "{found:?}");
        self.api().get(&format!("/message/{}", text(&found[0]["ID"]))).await.expect(200)
    }
}

impl Drop for Mailpit {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            process.kill().ok();
            process.wait().ok();
        }
    }
}
