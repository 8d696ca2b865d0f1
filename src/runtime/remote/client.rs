//! Calls to a remote A2A agent, in its binding and version, with everything read into the 1.0 types.

use std::ops::Deref;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::Response;
use serde_json::json;

use super::backend::Connection;
use super::card::Interface;
use super::wire::{Binding, Wire};
use crate::base::json::{self, RawJson, RawObject};
use crate::base::outbound::{self, HttpError};
use crate::protocol::envelope::Method;
use crate::protocol::version::Version;
use crate::protocol::{Message, StreamResponse, Task, hitl, results, v03};

const MAX_BYTES: usize = 32 << 20;
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(crate) enum RpcError {
    #[error(transparent)]
    Transport(#[from] HttpError),
    #[error("it answered HTTP {status}")]
    Status { status: u16, body: String },
    #[error("its answer is not valid A2A")]
    Malformed,
    /// An error of the protocol, by its JSON-RPC code. The message is the agent's own.
    #[error("{message:.500} (code {code})")]
    Rpc { code: i64, message: String },
}

pub(crate) type Events = BoxStream<'static, Result<StreamResponse, RpcError>>;

impl Interface {
    pub(crate) fn send_params(&self, message: &Message) -> RawObject {
        [("message", if self.wire.version == Version::V1 { RawJson::of(message) } else { v03::message(message) })]
            .into()
    }

    /// Adds to a send's parameters whether its reply is to wait for the task to come to rest.
    pub(crate) fn blocking(&self, mut params: RawObject, blocks: bool) -> RawObject {
        let configuration = match self.wire.version {
            Version::V1 => json!({"returnImmediately": !blocks}),
            Version::V03 => json!({"blocking": blocks}),
        };
        params.insert("configuration", configuration);
        params
    }
}

fn task_params(task_id: &str) -> RawObject {
    [("id", json!(task_id))].into()
}

pub(crate) struct Client<'a> {
    pub(crate) connection: &'a Connection<'a>,
    pub(crate) interface: Interface,
    pub(crate) asks_for_hitl: bool,
}

impl Client<'_> {
    pub(crate) async fn send(&self, message: &Message, metadata: RawObject) -> Result<Events, RpcError> {
        let mut params = self.interface.send_params(message);
        if !metadata.is_empty() {
            params.insert("metadata", metadata);
        }
        if self.interface.streams {
            return self.stream(Method::Stream, params).await;
        }
        // Until a new task is named, it can be neither cancelled nor found again.
        let params = self.interface.blocking(params, !self.interface.can_poll || message.task_id.is_some());
        events_of(self.post(Method::Send, params, "application/json").await?, self.interface.wire).await
    }

    pub(crate) async fn subscribe(&self, task_id: &str) -> Result<Events, RpcError> {
        self.stream(Method::Subscribe, task_params(task_id)).await
    }

    pub(crate) async fn get(&self, task_id: &str) -> Result<Task, RpcError> {
        self.call(Method::Get, task_params(task_id), results::task).await?.ok_or(RpcError::Malformed)
    }

    pub(crate) async fn cancel(&self, task_id: &str) -> Result<(), RpcError> {
        self.call(Method::Cancel, task_params(task_id), drop).await
    }

    /// The id of the task that a message made. 0.3 has no list to look in.
    pub(crate) async fn find(&self, context_id: &str, message_id: &str) -> Result<Option<String>, RpcError> {
        if self.interface.wire.version == Version::V03 {
            return Ok(None);
        }
        let params = [("contextId", json!(context_id)), ("pageSize", json!(20)), ("historyLength", json!(1000))];
        let message_id = message_id.to_owned();
        self.call(Method::List, params.into(), move |page| {
            let has_message =
                |task: &RawJson| task.get("history").items().any(|sent| sent.get("messageId") == &*message_id);
            page.get("tasks").items().find(has_message)?.get("id").as_string()
        })
        .await
    }

    async fn call<T: Send + 'static>(
        &self,
        method: Method,
        params: RawObject,
        read: impl FnOnce(RawJson) -> T + Send + 'static,
    ) -> Result<T, RpcError> {
        let call = async { Ok::<_, RpcError>(whole_body(self.post(method, params, "application/json").await?).await?) };
        let body = tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(|_| HttpError::TimedOut)??;
        let wire = self.interface.wire;
        json::off_thread(body.len(), move || wire.result_of(&body).map(read)).await
    }

    async fn stream(&self, method: Method, params: RawObject) -> Result<Events, RpcError> {
        events_of(self.post(method, params, "text/event-stream, application/json").await?, self.interface.wire).await
    }

    async fn post(&self, method: Method, params: RawObject, accept: &str) -> Result<Response, RpcError> {
        let extensions = if self.interface.wire.version == Version::V1 { "a2a-extensions" } else { "x-a2a-extensions" };
        let request = self.interface.call(method, params, |method, url| self.connection.request(method, url))?;
        let mut request = request.header("accept", accept);
        if self.asks_for_hitl {
            request = request.header(extensions, hitl::URI);
        }
        let response = self.connection.send(request).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        let body = outbound::error_text(response).await;
        if self.interface.wire.binding == Binding::HttpJson && matches!(status, 400 | 404 | 409 | 415) {
            let reply = json::parse(body.as_bytes()).unwrap_or_default();
            if let Some(refusal) = self.interface.wire.refusal_in(status, &reply) {
                return Err(refusal);
            }
        }
        Err(RpcError::Status { status, body })
    }
}

/// The answer to a streaming call, which is plain JSON if it is an error or has only one event.
pub(crate) async fn events_of(response: Response, wire: Wire) -> Result<Events, RpcError> {
    let content_type = response.headers().get("content-type").map(|value| value.as_bytes()).unwrap_or_default();
    if !content_type.starts_with(b"text/event-stream") {
        let event = read_event(whole_body(response).await?, wire).await?;
        return Ok(futures_util::stream::iter([Ok(event)]).boxed());
    }
    let events = outbound::bounded_events(outbound::bounded_stream(response, usize::MAX), MAX_BYTES);
    let events = events.filter_map(move |event| async move {
        match event {
            Ok(event) => Some(read_event(event.data.filter(|data| !data.trim().is_empty())?.into_bytes(), wire).await),
            Err(error) => Some(Err(HttpError::of_stream(&error).map_or(RpcError::Malformed, RpcError::from))),
        }
    });
    Ok(events.boxed())
}

async fn read_event(bytes: impl Deref<Target = [u8]> + Send + 'static, wire: Wire) -> Result<StreamResponse, RpcError> {
    json::off_thread(bytes.len(), move || results::stream_item(wire.result_of(&bytes)?).ok_or(RpcError::Malformed))
        .await
}

async fn whole_body(response: Response) -> Result<outbound::Body, HttpError> {
    outbound::bounded_body(response, MAX_BYTES).await
}
