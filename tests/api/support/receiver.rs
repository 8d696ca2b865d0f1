//! The webhook receiver, which records what it is sent and answers as it is told to. It also stands in for servers
//! that need only a fixed answer, such as an issuer's key set.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::eventually;
use super::loopback::{JSON, Listener, Request, Socket, respond};

#[derive(Clone, Default)]
struct Response {
    status: u16,
    headers: String,
    body: String,
}

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    response: Response,
    result_of: Option<fn(&Value) -> Value>,
}

pub struct Receiver {
    pub url: String,
    pub port: u16,
    state: Arc<Mutex<State>>,
    holding: watch::Sender<bool>,
    _listener: Listener,
}

impl Receiver {
    pub async fn start() -> Self {
        Self::answering(200).await
    }

    pub async fn answering(status: u16) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (holding, held) = watch::channel(false);
        let shared = state.clone();
        let listener =
            Listener::start(move |request, socket| serve(request, socket, shared.clone(), held.clone())).await;
        let receiver = Self { url: listener.url("/hook"), port: listener.port, state, holding, _listener: listener };
        receiver.answer(status, "");
        receiver
    }

    /// Sets the answer for the requests that arrive from now on.
    pub fn answer(&self, status: u16, body: &str) {
        self.state.lock().response = Response { status, headers: String::new(), body: body.to_owned() };
    }

    /// Makes it a JSON-RPC server, which answers each call with this result.
    pub fn answer_calls(&self, result_of: fn(&Value) -> Value) {
        self.answer(202, "");
        self.state.lock().result_of = Some(result_of);
    }

    pub fn redirect_to(&self, other: &Self) {
        let headers = format!("location: {}\r\n", other.url);
        self.state.lock().response = Response { status: 307, headers, body: String::new() };
    }

    /// Requests are recorded, but get no answer until [`Self::release`].
    pub fn hold(&self) {
        self.holding.send_replace(true);
    }

    pub fn release(&self) {
        self.holding.send_replace(false);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().requests.clone()
    }

    pub fn count(&self) -> usize {
        self.state.lock().requests.len()
    }

    /// Waits for a request. The first is 0.
    pub async fn request(&self, index: usize) -> Request {
        eventually("the receiver is called", async || self.state.lock().requests.get(index).cloned()).await
    }
}

async fn serve(
    request: Request,
    mut socket: Socket,
    state: Arc<Mutex<State>>,
    mut held: watch::Receiver<bool>,
) -> io::Result<()> {
    let response = state.lock().record_and_answer(request);
    drop(held.wait_for(|held| !held).await);
    respond(&mut socket, response.status, &response.headers, &response.body).await
}

impl State {
    fn record_and_answer(&mut self, request: Request) -> Response {
        let call = request.json_or_null();
        self.requests.push(request);
        match self.result_of {
            Some(result_of) if call.get("id").is_some() => {
                let reply = json!({"jsonrpc": "2.0", "id": call["id"], "result": result_of(&call)});
                Response { status: 200, headers: JSON.to_owned(), body: reply.to_string() }
            }
            _ => self.response.clone(),
        }
    }
}
