//! The scripted model. The request's path picks the API.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;

use super::eventually;
use super::loopback::{EVENT_STREAM, JSON, Listener, Request, Socket, respond, send_head};
use super::model_events::Writer;

/// The input and output tokens that a script reports, unless it says otherwise.
pub const USAGE: (i64, i64) = (11, 7);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// Chat completions.
    OpenAi,
    Responses,
    Anthropic,
}

pub const APIS: [Api; 3] = [Api::OpenAi, Api::Responses, Api::Anthropic];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Natural,
    OutputLimit,
    Filtered,
    /// A reason that Portico has never heard of.
    Unknown,
}

/// How one request is answered.
#[derive(Clone)]
pub struct Script {
    steps: Vec<Step>,
    usage: Option<(i64, i64)>,
    stop: Stop,
    /// A status and a body, in place of a stream.
    refusal: Option<(u16, String)>,
    headers: String,
}

#[derive(Clone)]
enum Step {
    Text(String),
    Thought(String),
    Tools(Vec<(String, Value)>),
    Data(String),
    Wait,
    Drop,
}

impl Script {
    /// A stream with nothing in it yet.
    pub fn opens() -> Self {
        Self { steps: Vec::new(), usage: Some(USAGE), stop: Stop::Natural, refusal: None, headers: String::new() }
    }

    pub fn says(text: &str) -> Self {
        Self::opens().then(text)
    }

    pub fn refuses(status: u16, body: &str) -> Self {
        Self { refusal: Some((status, body.to_owned())), ..Self::opens() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// One more chunk of text.
    pub fn then(self, text: &str) -> Self {
        self.step(Step::Text(text.to_owned()))
    }

    /// Reasoning, in words and then signed with `signed:` and those words.
    pub fn thinks(self, words: &str) -> Self {
        self.step(Step::Thought(words.to_owned()))
    }

    pub fn stops(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Parallel tool calls, by name and arguments. Their ids are `call_{request}_{position}`, both from 0.
    pub fn calls(self, tools: &[(&str, Value)]) -> Self {
        self.step(Step::Tools(tools.iter().map(|(name, arguments)| (name.to_string(), arguments.clone())).collect()))
    }

    /// An event with exactly this data.
    pub fn emits(self, data: &str) -> Self {
        self.step(Step::Data(data.to_owned()))
    }

    /// Holds the stream until [`Call::release`].
    pub fn waits(self) -> Self {
        self.step(Step::Wait)
    }

    /// Closes the connection in mid-stream.
    pub fn drops(self) -> Self {
        self.step(Step::Drop)
    }

    pub fn usage(self, input_tokens: i64, output_tokens: i64) -> Self {
        Self { usage: Some((input_tokens, output_tokens)), ..self }
    }

    pub fn without_usage(self) -> Self {
        Self { usage: None, ..self }
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

/// A request that the model server got.
pub struct Call {
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub at: Instant,
    releases: Semaphore,
    abandoned: AtomicBool,
}

impl Call {
    /// Lets the stream past one [`Script::waits`], whether or not it has got there yet.
    pub fn release(&self) {
        self.releases.add_permits(1);
    }

    /// Waits until the client has hung up on an unfinished stream.
    pub async fn hung_up(&self) {
        eventually("the model call is stopped", async || self.abandoned.load(Ordering::SeqCst).then_some(())).await;
    }

    /// The messages or input items, wherever the API keeps them.
    pub fn messages(&self) -> &[Value] {
        self.body.get("input").unwrap_or(&self.body["messages"]).as_array().unwrap()
    }

    /// The system message, wherever the API keeps it.
    pub fn system(&self) -> String {
        let first = &self.messages()[0];
        let apart = self.body.get("instructions").unwrap_or(&self.body["system"]);
        text_in(if first["role"] == "system" { &first["content"] } else { apart })
    }

    /// The other messages, each as `role: text`.
    pub fn dialogue(&self) -> Vec<String> {
        let said = self.messages().iter().filter(|message| message["role"].is_string() && message["role"] != "system");
        said.map(|message| format!("{}: {}", message["role"].as_str().unwrap(), text_in(&message["content"]))).collect()
    }

    pub fn output_cap(&self) -> i64 {
        self.body.get("max_output_tokens").unwrap_or(&self.body["max_tokens"]).as_i64().unwrap()
    }

    /// The names of the tools on offer.
    pub fn tool_names(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str().unwrap()).collect()
    }

    /// Every tool result so far, in order. On any API, a failure starts with `Error: `.
    pub fn tool_results(&self) -> Vec<String> {
        let mut results = Vec::new();
        for message in self.messages() {
            results.extend(message.get("output").map(text_in));
            results.extend((message["role"] == "tool").then(|| text_in(&message["content"])));
            let blocks = message["content"].as_array().into_iter().flatten();
            for block in blocks.filter(|block| block["type"] == "tool_result") {
                let mark = if block["is_error"] == true { "Error: " } else { "" };
                results.push(format!("{mark}{}", text_in(&block["content"])));
            }
        }
        results
    }
}

fn text_in(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

struct State {
    queued: VecDeque<Script>,
    otherwise: Script,
    calls: Vec<Arc<Call>>,
}

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
    listener: Listener,
}

impl Model {
    /// Until it is told otherwise, it answers `Hello there.` in two chunks.
    pub async fn start() -> Self {
        let otherwise = Script::says("Hello").then(" there.");
        let state = Arc::new(Mutex::new(State { queued: VecDeque::new(), otherwise, calls: Vec::new() }));
        let shared = state.clone();
        let listener = Listener::start(move |request, socket| serve(request, socket, shared.clone())).await;
        Self { url: listener.url(""), state, listener }
    }

    /// The body that creates a provider for this server.
    pub fn provider(&self, api: Api, api_key: &str) -> Value {
        let mut provider =
            json!({"name": "Scripted", "kind": "openai", "base_url": format!("{}/v1", self.url), "api_key": api_key});
        match api {
            Api::OpenAi => {}
            Api::Responses => provider["api"] = json!("responses"),
            Api::Anthropic => (provider["kind"], provider["base_url"]) = (json!("anthropic"), json!(self.url)),
        }
        provider
    }

    /// Queues the answer to one request.
    pub fn next(&self, script: Script) {
        self.state.lock().queued.push_back(script);
    }

    /// Sets the answer for when none is queued.
    pub fn always(&self, script: Script) {
        self.state.lock().otherwise = script;
    }

    pub fn calls(&self) -> Vec<Arc<Call>> {
        self.state.lock().calls.clone()
    }

    /// Waits for a request. The first is 0.
    pub async fn call(&self, index: usize) -> Arc<Call> {
        eventually("the model is called", async || self.calls().get(index).cloned()).await
    }

    /// From now on, connections are refused.
    pub fn stop(&self) {
        self.listener.stop();
    }

    pub fn last_call(&self) -> Arc<Call> {
        self.calls().pop().expect("the model has not been called")
    }
}

async fn serve(request: Request, mut socket: Socket, state: Arc<Mutex<State>>) -> io::Result<()> {
    let call = Arc::new(Call {
        body: request.json_or_null(),
        path: request.path,
        headers: request.headers,
        at: Instant::now(),
        releases: Semaphore::new(0),
        abandoned: AtomicBool::new(false),
    });
    if call.path.contains("/models") && state.lock().queued.is_empty() {
        return respond(&mut socket, 200, JSON, r#"{"data": [{"id": "small"}]}"#).await;
    }
    let (script, number) = {
        let mut state = state.lock();
        state.calls.push(call.clone());
        (state.queued.pop_front().unwrap_or_else(|| state.otherwise.clone()), state.calls.len() - 1)
    };
    let played = play(&mut socket, &call, script, number).await;
    call.abandoned.store(played.is_err(), Ordering::SeqCst);
    played
}

/// Fails if the client hangs up first.
async fn play(socket: &mut Socket, call: &Call, script: Script, number: usize) -> io::Result<()> {
    let headers = script.headers;
    if let Some((status, body)) = &script.refusal {
        return respond(socket, *status, &format!("{headers}{JSON}"), body).await;
    }
    send_head(socket, 200, &format!("{headers}{EVENT_STREAM}transfer-encoding: chunked\r\n")).await?;
    let api = match call.path.split('?').next().unwrap().rsplit('/').next().unwrap() {
        "messages" => Api::Anthropic,
        "responses" => Api::Responses,
        _ => Api::OpenAi,
    };
    let mut writer = Writer::new(api, number, script.usage);
    send(socket, writer.opening()).await?;
    for step in script.steps {
        match step {
            Step::Text(text) => send(socket, writer.text(&text)).await?,
            Step::Thought(words) => send(socket, writer.thought(&words)).await?,
            Step::Tools(tools) => send(socket, writer.tools(&tools)).await?,
            Step::Data(data) => send(socket, vec![format!("data: {data}\n\n")]).await?,
            Step::Drop => return Ok(()),
            // The client has sent all that it will, so a read ends only when it hangs up.
            Step::Wait => tokio::select! {
                permit = call.releases.acquire() => permit.unwrap().forget(),
                _ = socket.read_u8() => return Err(io::ErrorKind::ConnectionAborted.into()),
            },
        }
    }
    send(socket, writer.closing(script.stop)).await?;
    socket.write_all(b"0\r\n\r\n").await
}

async fn send(socket: &mut Socket, events: Vec<String>) -> io::Result<()> {
    for event in events {
        socket.write_all(format!("{:x}\r\n{event}\r\n", event.len()).as_bytes()).await?;
    }
    Ok(())
}
