//! JSON-RPC to a remote A2A agent, in its version, with everything read into the 1.0 types.

use std::collections::HashMap;
use std::time::Duration;

use a2a::{Message, StreamResponse, Task};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::{Method as HttpMethod, RequestBuilder, Response};
use sea_orm::ActiveEnum;
use serde_json::{Value, json};

use super::backend::Link;
use super::probe::Card;
use crate::a2a::envelope::Method;
use crate::a2a::{results, v03};
use crate::entity::Version;
use crate::outbound::{self, Fault};
use crate::runtime::hitl;

const MAX_BYTES: usize = 32 << 20;
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error(transparent)]
    Transport(#[from] Fault),
    #[error("it answered HTTP {status}")]
    Status { status: u16, words: String },
    #[error("its answer is not valid A2A")]
    Rubbish,
    /// A JSON-RPC error. The message is the agent's own.
    #[error("{message:.500} (code {code})")]
    Rpc { code: i64, message: String },
}

pub type Events = BoxStream<'static, Result<StreamResponse, Trouble>>;

impl Card {
    pub fn send_params(&self, message: &Message) -> Value {
        json!({"message": if self.version == Version::V1 { json!(message) } else { v03::message(message) }})
    }

    /// Makes a request into a call in the card's version.
    pub fn calling(&self, request: RequestBuilder, method: Method, mut params: Value) -> RequestBuilder {
        if let Some(tenant) = &self.tenant {
            params["tenant"] = json!(tenant);
        }
        let envelope = json!({"jsonrpc": "2.0", "id": 1, "method": method.name(self.version), "params": params});
        request.header("a2a-version", self.version.to_value()).json(&envelope)
    }
}

pub struct Client<'a> {
    pub link: &'a Link<'a>,
    pub card: Card,
    pub asks_for_hitl: bool,
}

impl Client<'_> {
    pub async fn send(&self, message: &Message, metadata: HashMap<String, Value>) -> Result<Events, Trouble> {
        let mut params = self.card.send_params(message);
        if !metadata.is_empty() {
            params["metadata"] = json!(metadata);
        }
        self.stream(Method::Stream, params).await
    }

    pub async fn subscribe(&self, task_id: &str) -> Result<Events, Trouble> {
        self.stream(Method::Subscribe, json!({"id": task_id})).await
    }

    pub async fn get(&self, task_id: &str) -> Result<Task, Trouble> {
        results::task(self.call(Method::Get, json!({"id": task_id})).await?).ok_or(Trouble::Rubbish)
    }

    pub async fn cancel(&self, task_id: &str) -> Result<(), Trouble> {
        self.call(Method::Cancel, json!({"id": task_id})).await.map(drop)
    }

    /// The id of the task that a message made. 0.3 has no list to look in.
    pub async fn find(&self, context_id: &str, message_id: &str) -> Result<Option<String>, Trouble> {
        if self.card.version == Version::V03 {
            return Ok(None);
        }
        let page =
            self.call(Method::List, json!({"contextId": context_id, "pageSize": 20, "historyLength": 1000})).await?;
        let has_message = |task: &&Value| {
            task["history"].as_array().into_iter().flatten().any(|sent| sent["messageId"] == message_id)
        };
        Ok(page["tasks"]
            .as_array()
            .into_iter()
            .flatten()
            .find(has_message)
            .and_then(|task| task["id"].as_str())
            .map(String::from))
    }

    async fn call(&self, method: Method, params: Value) -> Result<Value, Trouble> {
        let call = async { result_of(&whole_body(self.post(method, params, "application/json").await?).await?) };
        tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(|_| Fault::TimedOut)?
    }

    async fn stream(&self, method: Method, params: Value) -> Result<Events, Trouble> {
        events_of(self.post(method, params, "text/event-stream, application/json").await?).await
    }

    async fn post(&self, method: Method, params: Value, accept: &str) -> Result<Response, Trouble> {
        let extensions = if self.card.version == Version::V1 { "a2a-extensions" } else { "x-a2a-extensions" };
        let mut request = self.link.request(HttpMethod::POST, &self.link.backend.url)?.header("accept", accept);
        if self.asks_for_hitl {
            request = request.header(extensions, hitl::URI);
        }
        let response = self.card.calling(request, method, params).send().await.map_err(Fault::from)?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(Trouble::Status { status: response.status().as_u16(), words: outbound::error_text(response).await })
    }
}

/// The answer to a streaming call, which is plain JSON if it is an error or has only one event.
pub async fn events_of(response: Response) -> Result<Events, Trouble> {
    let read = |bytes: &[u8]| results::stream_item(result_of(bytes)?).ok_or(Trouble::Rubbish);
    let content_type = response.headers().get("content-type").map(|value| value.as_bytes()).unwrap_or_default();
    if !content_type.starts_with(b"text/event-stream") {
        return Ok(futures_util::stream::iter([Ok(read(&whole_body(response).await?)?)]).boxed());
    }
    let events = outbound::bounded_events(response, MAX_BYTES).filter_map(move |event| {
        std::future::ready(match event {
            Ok(event) => event.data.filter(|data| !data.trim().is_empty()).map(|data| read(data.as_bytes())),
            Err(error) => Some(Err(Fault::of_stream(&error).map_or(Trouble::Rubbish, Trouble::from))),
        })
    });
    Ok(events.boxed())
}

async fn whole_body(response: Response) -> Result<Vec<u8>, Fault> {
    outbound::bounded_body(response, MAX_BYTES).await
}

fn result_of(bytes: &[u8]) -> Result<Value, Trouble> {
    let mut reply = crate::json::parse(bytes).map_err(|_| Trouble::Rubbish)?;
    if let Some(code) = reply["error"]["code"].as_i64() {
        return Err(Trouble::Rpc { code, message: reply["error"]["message"].as_str().unwrap_or_default().to_owned() });
    }
    reply.get_mut("result").map(Value::take).ok_or(Trouble::Rubbish)
}
