//! A loopback HTTP server that records what it is sent, and answers as it is told to.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::eventually;

#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Request {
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
}

#[derive(Default)]
struct Book {
    requests: Vec<Request>,
    response: String,
    result_of: Option<fn(&Value) -> Value>,
}

pub struct Receiver {
    pub url: String,
    pub port: u16,
    book: Arc<Mutex<Book>>,
    holding: watch::Sender<bool>,
    listening: JoinHandle<()>,
}

impl Receiver {
    pub async fn start() -> Self {
        Self::answering(200).await
    }

    pub async fn answering(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (book, (holding, held)) = (Arc::<Mutex<Book>>::default(), watch::channel(false));
        let shared = book.clone();
        let listening = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(serve(BufReader::new(socket), shared.clone(), held.clone()));
            }
        });
        let receiver = Self { url: format!("http://127.0.0.1:{port}/hook"), port, book, holding, listening };
        receiver.answer(status, "");
        receiver
    }

    /// Sets the answer for the requests that arrive from now on.
    pub fn answer(&self, status: u16, body: &str) {
        self.book.lock().response =
            format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    }

    /// Makes it a JSON-RPC server, which answers each call with this result.
    pub fn answer_calls(&self, result_of: fn(&Value) -> Value) {
        self.answer(202, "");
        self.book.lock().result_of = Some(result_of);
    }

    pub fn redirect_to(&self, other: &Self) {
        self.book.lock().response =
            format!("HTTP/1.1 307 -\r\nconnection: close\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n", other.url);
    }

    /// Requests are recorded, but get no answer until [`Self::release`].
    pub fn hold(&self) {
        self.holding.send_replace(true);
    }

    pub fn release(&self) {
        self.holding.send_replace(false);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.book.lock().requests.clone()
    }

    pub fn count(&self) -> usize {
        self.book.lock().requests.len()
    }

    /// Waits for a request. The first is 0.
    pub async fn request(&self, index: usize) -> Request {
        eventually("the receiver is called", async || self.book.lock().requests.get(index).cloned()).await
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

async fn serve(
    mut socket: BufReader<TcpStream>,
    book: Arc<Mutex<Book>>,
    mut held: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if socket.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    let fields = head.lines().skip(1).filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    socket.read_exact(&mut body).await?;
    let path = head.split(' ').nth(1).unwrap().to_owned();
    let call = serde_json::from_slice(&body).ok().filter(|call: &Value| call.get("id").is_some());
    let response = {
        let mut book = book.lock();
        book.requests.push(Request { path, headers, body: String::from_utf8_lossy(&body).into_owned() });
        match book.result_of.zip(call) {
            Some((result_of, call)) => {
                let reply = json!({"jsonrpc": "2.0", "id": call["id"], "result": result_of(&call)}).to_string();
                let head = "HTTP/1.1 200 -\r\nconnection: close\r\ncontent-type: application/json";
                format!("{head}\r\ncontent-length: {}\r\n\r\n{reply}", reply.len())
            }
            None => book.response.clone(),
        }
    };
    drop(held.wait_for(|held| !held).await);
    socket.write_all(response.as_bytes()).await
}
