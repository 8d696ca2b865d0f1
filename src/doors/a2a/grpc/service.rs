//! The A2A 1.0 service. A request's `tenant` is the agent's slug.

use std::convert::Infallible;
use std::task::{Context, Poll};

use actix_web::web::Data;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use http_body::Frame;
use http_body_util::StreamBody;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, HeaderValue, Request, Response};
use tonic::server::NamedService;

use super::request::{PREFIX_BYTES, Reader};
use crate::api::app::App;
use crate::base::error::Result;
use crate::base::http::body::in_time;
use crate::base::http::credential_in;
use crate::base::json::{self, RawJson};
use crate::base::limits::allowance;
use crate::base::memory::{REPLY_PIECE_BYTES, Scope};
use crate::base::telemetry::request_trace::{self, RequestTrace};
use crate::doors::a2a::headers::Headers;
use crate::doors::a2a::operations::{OperationResult, Operations};
use crate::features::access::gate::credentials_required;
use crate::protocol::envelope::{self, Call, Method};
use crate::protocol::protobuf::{decode, encode, schema};
use crate::protocol::version::Version;
use crate::protocol::{StreamResponse, hitl};

/// gRPC has no event ids, so each event's metadata holds the one to send as `last-event-id`.
const EVENT_ID_KEY: &str = "portico/event-id";

/// A reply's messages, each with its length prefix. Nothing follows an error.
type Messages = BoxStream<'static, Result<Bytes>>;

#[derive(Clone)]
pub(crate) struct Service(pub(crate) Data<App>);

impl NamedService for Service {
    const NAME: &str = schema::SERVICE_NAME;
}

impl tower::Service<Request<Body>> for Service {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        serve(self.0.clone(), request).map(Ok).boxed()
    }
}

async fn serve(app: Data<App>, request: Request<Body>) -> Response<Body> {
    let (head, body) = request.into_parts();
    let Ok((method, Version::V1)) = envelope::method_named(head.uri.path().rsplit('/').next().unwrap_or_default())
    else {
        return Status::unimplemented("There is no such method.").into_http();
    };
    let trace = RequestTrace::begin(head.uri.path(), |name| head.headers.get(name).map(HeaderValue::as_bytes));
    let request_id = HeaderValue::try_from(trace.id.to_string());
    let scope = Scope::of_request(&app.memory);
    let headers = Headers::read(|name| head.headers.get_all(name).into_iter().map(HeaderValue::as_bytes));
    let operations = Operations::new(&app, headers);
    let answering = trace.run(scope.run(answer(&operations, method, &head.headers, Reader::new(body))));
    let (answered, limit_headers) = allowance::with_headers(answering).await;
    let status = answered.as_ref().map_or_else(|error| error.code.http_status(), |_| 200);
    trace.end("POST", format!("grpc/{method:?}"), status);
    let mut response = match answered {
        Ok(messages) => reply(messages, scope, &operations.headers),
        Err(error) => Status::from(error).into_http(),
    };
    if let Ok(request_id) = request_id {
        response.headers_mut().insert(request_trace::ID_HEADER, request_id);
    }
    for (name, value) in limit_headers {
        response.headers_mut().insert(name, value.into());
    }
    response
}

async fn answer(
    operations: &Operations<'_>,
    method: Method,
    metadata: &HeaderMap,
    mut reader: Reader,
) -> Result<Messages> {
    let credential = credential_in(|name| metadata.get(name)?.to_str().ok()).ok_or_else(credentials_required)?;
    let fields = schema::request_of(method);
    let tenant = in_time(reader.tenant(fields)).await?;
    let access = operations.app.gate.identify(Some(credential), &tenant).await?;
    let params = match in_time(reader.message()).await {
        Ok(message) => json::off_thread(message.len(), move || decode::request(fields, &message)).await,
        Err(error) => Err(error),
    };
    let call = params.map(|params| Call { method, version: Version::V1, params });
    let document = match operations.perform(access, call).await? {
        OperationResult::Sent(item) => RawJson::of(&item),
        OperationResult::Document(document) => document,
        OperationResult::Stream(updates) => {
            let events =
                updates.then(move |(seq, update)| async move { write(method, numbered(seq, update?.item)).await });
            return Ok(events.boxed());
        }
    };
    Ok(stream::iter([Ok(write(method, document).await?)]).boxed())
}

fn numbered(seq: i32, mut item: StreamResponse) -> RawJson {
    let metadata = match &mut item {
        StreamResponse::Task(task) => &mut task.metadata,
        StreamResponse::Message(message) => &mut message.metadata,
        StreamResponse::StatusUpdate(update) => &mut update.metadata,
        StreamResponse::ArtifactUpdate(update) => &mut update.metadata,
    };
    metadata.get_or_insert_default().insert(EVENT_ID_KEY, RawJson::of(&seq.to_string()));
    RawJson::of(&item)
}

async fn write(method: Method, document: RawJson) -> Result<Bytes> {
    let encoded = json::off_thread(document.text().len(), move || {
        encode::response(schema::response_of(method), &document, vec![0; PREFIX_BYTES])
    });
    let mut message = encoded.await?;
    let length = (message.len() - PREFIX_BYTES) as u32;
    message[1..PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
    Ok(message.into())
}

/// The reply counts against the memory `scope` until the client has taken its last piece.
fn reply(mut messages: Messages, scope: Scope, headers: &Headers) -> Response<Body> {
    let frames = async_stream::stream! {
        let mut status = Status::ok("");
        while let Some(message) = scope.run(messages.next()).await {
            let mut unsent = match message {
                Ok(message) => message,
                Err(error) => {
                    status = error.into();
                    break;
                }
            };
            while !unsent.is_empty() {
                yield Ok(Frame::data(unsent.split_to(unsent.len().min(REPLY_PIECE_BYTES))));
            }
        }
        let mut trailers = HeaderMap::new();
        yield status.add_header(&mut trailers).map(|()| Frame::trailers(trailers));
    };
    let mut response = Response::new(Body::new(StreamBody::new(frames)));
    response.headers_mut().insert("content-type", HeaderValue::from_static("application/grpc"));
    for name in &headers.asking_for_hitl {
        response.headers_mut().insert(*name, HeaderValue::from_static(hitl::URI));
    }
    response
}
