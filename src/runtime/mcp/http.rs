//! Makes the HTTP requests of rmcp's streamable HTTP transport. rmcp's own client keeps most statuses only as text.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, GetExtensions};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use rmcp_sse::{Sse, SseStream};
use url::Url;

use super::error::McpError;
use super::wire;
use crate::base::memory::Carried;
use crate::base::outbound::{self, HttpError};
use crate::runtime::credentials::Credentials;

const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// Most servers put all their tools on one page.
const MAX_PAGE_BYTES: usize = 16 << 20;
/// A server chooses how soon a closed stream is asked for again, but it cannot make Portico spin.
const MIN_RETRY_MILLIS: u64 = 100;
const SESSION_HEADER: &str = "mcp-session-id";
pub(super) const EVENT_STREAM: &str = "text/event-stream";

pub(crate) type Events = BoxStream<'static, Result<Sse, SseError>>;
type ProtocolHeaders = HashMap<HeaderName, HeaderValue>;
type TransportError = StreamableHttpError<McpError>;

/// A connector's server, and the headers that every request to it has.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) client: Client,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) credentials: Arc<Credentials>,
    /// The memory budget of the run that the session is for. It is carried here because rmcp makes its requests from a
    /// task of its own.
    pub(crate) memory: Carried,
}

impl Endpoint {
    pub(crate) fn request(&self, method: Method) -> RequestBuilder {
        self.client.request(method, self.url.clone()).headers(self.headers.clone())
    }

    fn in_session(&self, method: Method, session: Option<&str>, headers: ProtocolHeaders) -> RequestBuilder {
        let request = self.request(method).headers(headers.into_iter().collect());
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        match session {
            Some(session) => request.header(SESSION_HEADER, session),
            None => request,
        }
    }

    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        session: Option<&str>,
        headers: ProtocolHeaders,
    ) -> Result<StreamableHttpPostResponse, McpError> {
        let post = self.in_session(Method::POST, session, headers).json(&wire::body(&message)?);
        let ClientJsonRpcMessage::Request(request) = &message else {
            return send(&self.credentials, post, session.is_some())
                .await
                .map(|_| StreamableHttpPostResponse::Accepted);
        };
        let argument_headers = request.request.extensions().get::<HeaderMap>().cloned().unwrap_or_default();
        let response = send(&self.credentials, post.headers(argument_headers), session.is_some()).await?;
        if response.status() == StatusCode::ACCEPTED {
            return Ok(StreamableHttpPostResponse::Accepted);
        }

        let new_session = response.headers().get(SESSION_HEADER).and_then(|id| id.to_str().ok()).map(String::from);
        let is_handshake = wire::is_handshake(&message);
        let is_listing = matches!(request.request, ClientRequest::ListToolsRequest(_));
        let max_bytes = if is_listing { MAX_PAGE_BYTES } else { MAX_MESSAGE_BYTES };
        let id = request.id.clone();
        if is_event_stream(&response) {
            let events = events(response, max_bytes).map(move |event| match event {
                Ok(event) => Ok(for_rmcp(event, is_handshake)),
                // An event that is too large becomes an error response. As a broken stream it would lose its cause, and
                // rmcp would fetch it again.
                Err(SseError::Body(cause)) if matches!(cause.downcast_ref(), Some(HttpError::TooLarge(_))) => {
                    Ok(Sse::default().data(wire::Response::failure(id.clone(), cause.to_string()).for_rmcp(false)))
                }
                Err(error) => Err(error),
            });
            return Ok(StreamableHttpPostResponse::Sse(events.boxed(), new_session));
        }
        let body = outbound::bounded_body(response, max_bytes).await?;
        let mut answer = wire::Response::read(&String::from_utf8_lossy(&body)).ok_or(McpError::NotMcp)?;
        // It can only be this request's, though errors often come with no id.
        answer.id = Some(id);
        let answer = serde_json::from_str(&answer.for_rmcp(is_handshake)).map_err(|_| McpError::NotMcp)?;
        Ok(StreamableHttpPostResponse::Json(answer, new_session))
    }
}

impl StreamableHttpClient for Endpoint {
    type Error = McpError;

    async fn post_message(
        &self,
        _url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<StreamableHttpPostResponse, TransportError> {
        self.memory.clone().run(self.post(message, session.as_deref(), headers)).await.map_err(TransportError::Client)
    }

    /// Opens the stream of the server's own requests, or resumes that of an answer. No call is sent again.
    async fn get_stream(
        &self,
        _url: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _token: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<Events, TransportError> {
        let mut request = self.in_session(Method::GET, session.as_deref(), headers);
        if let Some(id) = last_event_id {
            request = request.header("last-event-id", id);
        }
        match send(&self.credentials, request, session.is_some()).await {
            Ok(response) if is_event_stream(&response) => {
                let events = self.memory.clone().run(async { events(response, MAX_PAGE_BYTES) }).await;
                Ok(events.map_ok(|event| for_rmcp(event, false)).boxed())
            }
            // rmcp tries again after the first kind of error, and gives up after the second.
            Err(error @ (McpError::Network(_) | McpError::Status(500..))) => Err(TransportError::Client(error)),
            _ => Err(TransportError::ServerDoesNotSupportSse),
        }
    }

    async fn delete_session(
        &self,
        _url: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<(), TransportError> {
        let request = self.in_session(Method::DELETE, Some(&session), headers);
        send(&self.credentials, request, true).await.map(drop).map_err(TransportError::Client)
    }
}

/// Any status but a success is an error.
pub(crate) async fn send(
    credentials: &Credentials,
    request: RequestBuilder,
    has_session: bool,
) -> Result<Response, McpError> {
    let response = credentials.send(request).await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let by_status = McpError::of_status(status);
    if matches!(by_status, McpError::Unauthorized | McpError::Redirect(_)) {
        return Err(by_status);
    }
    let body = outbound::bounded_body(response, outbound::MAX_ERROR_BYTES).await.unwrap_or_default();
    let error = wire::Response::read(&String::from_utf8_lossy(&body)).and_then(|response| response.error);
    // A server that says one of these has looked at the request itself, so it knew the session.
    let answers = [ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS, ErrorCode::INTERNAL_ERROR];
    let may_have_lost_session = has_session && !error.as_ref().is_some_and(|error| answers.contains(&error.code));
    Err(match (status, error) {
        (StatusCode::NOT_FOUND, _) if may_have_lost_session => McpError::SessionLost,
        (StatusCode::BAD_REQUEST, _) if may_have_lost_session => McpError::BadRequestInSession,
        (StatusCode::BAD_REQUEST, Some(error)) if error.code == ErrorCode::HEADER_MISMATCH => McpError::HeaderMismatch,
        (_, Some(error)) if status.is_server_error() => McpError::refused(ErrorCode::INTERNAL_ERROR, error.message),
        (_, Some(error)) => McpError::refused(error.code, error.message),
        (_, None) => by_status,
    })
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    media_type.is_some_and(|media_type| media_type.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

pub(crate) fn events(response: Response, max_bytes: usize) -> Events {
    outbound::events_by(SseStream::from_bytes_stream, outbound::bounded_stream(response, max_bytes), max_bytes).boxed()
}

fn for_rmcp(event: Sse, is_handshake: bool) -> Sse {
    Sse {
        data: event.data.map(|data| wire::event_for_rmcp(data, is_handshake)),
        retry: event.retry.map(|millis| millis.max(MIN_RETRY_MILLIS)),
        ..event
    }
}
