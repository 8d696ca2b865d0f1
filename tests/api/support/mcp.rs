//! A scripted MCP server on loopback: streamable HTTP, with JSON replies.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::eventually;

pub const CALL: &str = "tools/call";

/// How one call is answered.
pub enum Answer {
    Text(String),
    /// A result with `isError`.
    Failure(String),
    Result(Value),
    /// A JSON-RPC error.
    Error(String),
    Http(u16, String),
    /// The request's own headers.
    Headers,
    /// A result that `Value` cannot hold.
    RawResult(String),
    /// A result in an event stream, after a notification.
    Streamed(Value),
    HangUp,
    Silence,
}

type Handler = Box<dyn Fn(&Value) -> Answer + Send>;

#[derive(Default)]
struct Book {
    tools: Vec<Value>,
    queued: VecDeque<Answer>,
    requests: Vec<Value>,
    headers_of_call: HashMap<String, String>,
    text_of_call: String,
    refusal: Option<(u16, String)>,
    handlers: HashMap<String, Handler>,
    /// The status for a session that it does not know. Without one, it keeps no sessions.
    unknown_session: Option<u16>,
    sessions: Vec<String>,
}

pub struct Mcp {
    pub url: String,
    book: Arc<Mutex<Book>>,
    holding: watch::Sender<Option<&'static str>>,
    listening: JoinHandle<()>,
}

pub fn tool(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"order": {"type": "integer"}}});
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": schema})
}

impl Mcp {
    /// Until it is told otherwise, a call answers `{name} done`.
    pub async fn start(names: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let tools = names.iter().copied().map(tool).collect();
        let (book, (holding, held)) = (Arc::new(Mutex::new(Book { tools, ..Book::default() })), watch::channel(None));
        let shared = book.clone();
        let listening = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(serve(BufReader::new(socket), shared.clone(), held.clone()));
            }
        });
        Self { url, book, holding, listening }
    }

    pub fn offer(&self, tool: Value) {
        self.book.lock().tools.push(tool);
    }

    pub fn withdraw(&self, name: &str) {
        self.book.lock().tools.retain(|tool| tool["name"] != name);
    }

    /// Ends [`Self::refuse`].
    pub fn recover(&self) {
        self.book.lock().refusal = None;
    }

    pub fn next(&self, answer: Answer) {
        self.book.lock().queued.push_back(answer);
    }

    /// Answers this method from now on with what `handler` makes of the request's parameters.
    pub fn on(&self, method: &str, handler: impl Fn(&Value) -> Answer + Send + 'static) {
        self.book.lock().handlers.insert(method.to_owned(), Box::new(handler));
    }

    /// From now on it wants a session. It has none yet, and turns a request in an unknown one away with `status`.
    pub fn restart_with_sessions(&self, status: u16) {
        let mut book = self.book.lock();
        book.unknown_session = Some(status);
        book.sessions.clear();
    }

    /// Answers every request from now on with this status and body.
    pub fn refuse(&self, status: u16, body: &str) {
        self.book.lock().refusal = Some((status, body.to_owned()));
    }

    /// Requests with this method are recorded, but get no answer until [`Self::release`].
    pub fn hold(&self, method: &'static str) {
        self.holding.send_replace(Some(method));
    }

    pub fn release(&self) {
        self.holding.send_replace(None);
    }

    pub fn count(&self, method: &str) -> usize {
        self.book.lock().requests.iter().filter(|request| request["method"] == method).count()
    }

    /// Of the latest tool call.
    pub fn headers_of_call(&self) -> HashMap<String, String> {
        self.book.lock().headers_of_call.clone()
    }

    /// The latest tool call as it came, from its request line on.
    pub fn text_of_call(&self) -> String {
        self.book.lock().text_of_call.clone()
    }

    pub async fn has_had(&self, count: usize, method: &str) {
        eventually("the MCP server is called", async || (self.count(method) >= count).then_some(())).await;
    }

    /// Each call's `[name, arguments]`. A call takes effect as it arrives, answered or not.
    pub fn effects(&self) -> Vec<Value> {
        let book = self.book.lock();
        let calls = book.requests.iter().filter(|request| request["method"] == CALL);
        calls.map(|call| json!([call["params"]["name"], call["params"]["arguments"]])).collect()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

async fn serve(
    mut socket: BufReader<TcpStream>,
    book: Arc<Mutex<Book>>,
    mut held: watch::Receiver<Option<&'static str>>,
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
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    if request["method"] == CALL {
        book.lock().headers_of_call = headers.clone();
        book.lock().text_of_call = head.clone() + &String::from_utf8_lossy(&body);
    }
    let answer = book.lock().answer(&request, headers.get("mcp-session-id"));
    let new_session = book.lock().sessions.last().filter(|_| request["method"] == "initialize").cloned();
    drop(held.wait_for(|held| held.is_none_or(|method| request["method"] != method)).await);

    let reply =
        |field: &str, value: Value| (200, json!({"jsonrpc": "2.0", "id": request["id"], field: value}).to_string());
    let said = |text: String, failed: bool| json!({"content": [{"type": "text", "text": text}], "isError": failed});
    let (status, body) = match answer {
        Answer::Text(text) => reply("result", said(text, false)),
        Answer::Failure(text) => reply("result", said(text, true)),
        Answer::Headers => reply("result", said(json!(headers).to_string(), false)),
        Answer::Result(result) => reply("result", result),
        Answer::Error(message) => reply("error", json!({"code": -32601, "message": message, "data": message})),
        Answer::Http(status, body) => (status, body),
        Answer::RawResult(result) => (200, format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request["id"])),
        Answer::Streamed(result) => {
            let log =
                json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": 1}});
            (200, format!("data: {log}\n\ndata: {}\n\n", reply("result", result).1))
        }
        Answer::HangUp => return Ok(()),
        Answer::Silence => std::future::pending().await,
    };
    let media_type = if body.starts_with("data: ") { "text/event-stream" } else { "application/json" };
    let mut fields = format!("connection: close\r\ncontent-type: {media_type}\r\ncontent-length: {}", body.len());
    if let Some(session) = new_session {
        fields += &format!("\r\nmcp-session-id: {session}");
    }
    socket.write_all(format!("HTTP/1.1 {status} -\r\n{fields}\r\n\r\n{body}").as_bytes()).await
}

impl Book {
    fn answer(&mut self, request: &Value, session: Option<&String>) -> Answer {
        if let Some((status, body)) = self.refusal.clone() {
            return Answer::Http(status, body);
        }
        if let Some(status) = self.unknown_session {
            if request["method"] == "initialize" {
                self.sessions.push(format!("session-{}", self.requests.len()));
            } else if !session.is_some_and(|session| self.sessions.contains(session)) {
                let error = json!({"code": -32000, "message": "No valid session ID provided"});
                return Answer::Http(status, json!({"jsonrpc": "2.0", "id": null, "error": error}).to_string());
            }
        }
        self.requests.push(request.clone());
        if let Some(handler) = request["method"].as_str().and_then(|method| self.handlers.get(method)) {
            return handler(&request["params"]);
        }
        match request["method"].as_str() {
            None => Answer::Http(405, String::new()),
            _ if request["id"].is_null() => Answer::Http(202, String::new()),
            Some("initialize") => Answer::Result(json!({
                "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                "serverInfo": {"name": "scripted", "version": "1"},
            })),
            Some("tools/list") => Answer::Result(json!({"tools": self.tools})),
            Some(CALL) => {
                let done = || Answer::Text(format!("{} done", request["params"]["name"].as_str().unwrap()));
                self.queued.pop_front().unwrap_or_else(done)
            }
            Some(_) => Answer::Error("Method not found".into()),
        }
    }
}
