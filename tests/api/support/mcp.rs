//! The scripted MCP server: streamable HTTP, with JSON replies.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::eventually;
use super::loopback::{EVENT_STREAM, JSON, Listener, Request, Socket, respond};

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
struct State {
    tools: Vec<Value>,
    queued: VecDeque<Answer>,
    requests: Vec<Value>,
    last_call: Option<Request>,
    refusal: Option<(u16, String)>,
    handlers: HashMap<String, Handler>,
    /// The status for a session that it does not know. Without one, it keeps no sessions.
    unknown_session: Option<u16>,
    sessions: Vec<String>,
}

pub struct Mcp {
    pub url: String,
    state: Arc<Mutex<State>>,
    holding: watch::Sender<Option<&'static str>>,
    _listener: Listener,
}

pub fn tool(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"order": {"type": "integer"}}});
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": schema})
}

impl Mcp {
    /// Until it is told otherwise, a call answers `{name} done`.
    pub async fn start(names: &[&str]) -> Self {
        let tools = names.iter().copied().map(tool).collect();
        let state = Arc::new(Mutex::new(State { tools, ..State::default() }));
        let (holding, held) = watch::channel(None);
        let shared = state.clone();
        let listener =
            Listener::start(move |request, socket| serve(request, socket, shared.clone(), held.clone())).await;
        Self { url: listener.url("/mcp"), state, holding, _listener: listener }
    }

    pub fn offer(&self, tool: Value) {
        self.state.lock().tools.push(tool);
    }

    pub fn withdraw(&self, name: &str) {
        self.state.lock().tools.retain(|tool| tool["name"] != name);
    }

    /// Ends [`Self::refuse`].
    pub fn recover(&self) {
        self.state.lock().refusal = None;
    }

    pub fn next(&self, answer: Answer) {
        self.state.lock().queued.push_back(answer);
    }

    /// Answers this method from now on with what `handler` makes of the request's parameters.
    pub fn on(&self, method: &str, handler: impl Fn(&Value) -> Answer + Send + 'static) {
        self.state.lock().handlers.insert(method.to_owned(), Box::new(handler));
    }

    /// From now on it wants a session. It has none yet, and turns a request in an unknown one away with `status`.
    pub fn restart_with_sessions(&self, status: u16) {
        let mut state = self.state.lock();
        state.unknown_session = Some(status);
        state.sessions.clear();
    }

    /// Answers every request from now on with this status and body.
    pub fn refuse(&self, status: u16, body: &str) {
        self.state.lock().refusal = Some((status, body.to_owned()));
    }

    /// Requests with this method are recorded, but get no answer until [`Self::release`].
    pub fn hold(&self, method: &'static str) {
        self.holding.send_replace(Some(method));
    }

    pub fn release(&self) {
        self.holding.send_replace(None);
    }

    pub fn count(&self, method: &str) -> usize {
        self.state.lock().requests.iter().filter(|request| request["method"] == method).count()
    }

    /// Of the latest tool call.
    pub fn headers_of_call(&self) -> HashMap<String, String> {
        self.last_call().headers
    }

    /// The latest tool call as it came, from its request line on.
    pub fn text_of_call(&self) -> String {
        let call = self.last_call();
        call.head + &call.body
    }

    fn last_call(&self) -> Request {
        self.state.lock().last_call.clone().expect("no tool has been called")
    }

    pub async fn has_had(&self, count: usize, method: &str) {
        eventually("the MCP server is called", async || (self.count(method) >= count).then_some(())).await;
    }

    /// Each call's `[name, arguments]`. A call takes effect as it arrives, answered or not.
    pub fn effects(&self) -> Vec<Value> {
        let state = self.state.lock();
        let calls = state.requests.iter().filter(|request| request["method"] == CALL);
        calls.map(|call| json!([call["params"]["name"], call["params"]["arguments"]])).collect()
    }
}

async fn serve(
    http: Request,
    mut socket: Socket,
    state: Arc<Mutex<State>>,
    mut held: watch::Receiver<Option<&'static str>>,
) -> io::Result<()> {
    let request = http.json_or_null();
    if request["method"] == CALL {
        state.lock().last_call = Some(http.clone());
    }
    let answer = state.lock().answer(&request, http.headers.get("mcp-session-id"));
    let new_session = state.lock().sessions.last().filter(|_| request["method"] == "initialize").cloned();
    drop(held.wait_for(|held| held.is_none_or(|method| request["method"] != method)).await);

    let reply =
        |field: &str, value: Value| (200, json!({"jsonrpc": "2.0", "id": request["id"], field: value}).to_string());
    let said = |text: String, failed: bool| json!({"content": [{"type": "text", "text": text}], "isError": failed});
    let (status, body) = match answer {
        Answer::Text(text) => reply("result", said(text, false)),
        Answer::Failure(text) => reply("result", said(text, true)),
        Answer::Headers => reply("result", said(json!(http.headers).to_string(), false)),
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
    let mut headers = if body.starts_with("data: ") { EVENT_STREAM } else { JSON }.to_owned();
    if let Some(session) = new_session {
        headers += &format!("mcp-session-id: {session}\r\n");
    }
    respond(&mut socket, status, &headers, &body).await
}

impl State {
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
