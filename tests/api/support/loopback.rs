//! The HTTP server under the stand-ins. It hands over the socket, so that they can stall, hang up or break off.

use std::collections::HashMap;
use std::io;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

/// Each carries one request.
pub type Socket = BufReader<TcpStream>;

pub const JSON: &str = "content-type: application/json\r\n";
pub const EVENT_STREAM: &str = "content-type: text/event-stream\r\n";

#[derive(Debug, Clone)]
pub struct Request {
    /// The request line and the headers, as they came.
    pub head: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Request {
    async fn read(socket: &mut Socket) -> io::Result<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if socket.read_line(&mut head).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let path = head.split(' ').nth(1).unwrap().to_owned();
        let fields = head.lines().skip(1).filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        socket.read_exact(&mut body).await?;
        Ok(Self { head, path, headers, body: String::from_utf8_lossy(&body).into_owned() })
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// The Standard Webhooks id.
    pub fn id(&self) -> &str {
        &self.headers["webhook-id"]
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn json_or_null(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// Dropping it closes its port and its connections.
pub struct Listener {
    pub port: u16,
    accepting: JoinHandle<()>,
}

impl Listener {
    pub async fn start<F>(serve: impl Fn(Request, Socket) -> F + Clone + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).ok();
                let serve = serve.clone();
                connections.spawn(async move {
                    let mut socket = BufReader::new(socket);
                    let request = Request::read(&mut socket).await?;
                    serve(request, socket).await
                });
            }
        });
        Self { port, accepting }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn stop(&self) {
        self.accepting.abort();
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stop();
    }
}

/// `headers` are whole lines.
pub async fn send_head(socket: &mut Socket, status: u16, headers: &str) -> io::Result<()> {
    socket.write_all(head(status, headers).as_bytes()).await
}

/// A whole response, in one write. `headers` are whole lines.
pub async fn respond(socket: &mut Socket, status: u16, headers: &str, body: &str) -> io::Result<()> {
    let head = head(status, &format!("{headers}content-length: {}\r\n", body.len()));
    socket.write_all((head + body).as_bytes()).await
}

fn head(status: u16, headers: &str) -> String {
    format!("HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}\r\n")
}
