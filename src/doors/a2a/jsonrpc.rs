//! The JSON-RPC binding, at any door.

use std::sync::Arc;

use actix_web::{HttpMessage, HttpRequest, HttpResponse};
use futures_util::StreamExt;
use serde::Serialize;
use serde_json::Value;

use super::headers::Headers;
use super::operations::{OperationResult, Operations};
use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::{problem, sse};
use crate::base::json;
use crate::features::access::Access;
use crate::protocol::envelope::{self, Call, Refusals};
use crate::protocol::version::Version;
use crate::protocol::{StreamResponse, v03};

/// A JSON-RPC door, with the request that has come to it.
pub(crate) struct Endpoint<'a> {
    pub(crate) operations: Operations<'a>,
    pub(crate) request: &'a HttpRequest,
    refusals: Refusals,
}

impl<'a> Endpoint<'a> {
    pub(crate) fn new(app: &'a App, request: &'a HttpRequest, refusals: Refusals) -> Self {
        Self { operations: Operations::new(app, Headers::of(request)), request, refusals }
    }

    /// The body is read only once the caller has been identified.
    pub(crate) async fn serve(&self, identified: Result<Arc<Access>>, body: Body) -> HttpResponse {
        let access = match identified {
            Ok(access) => access,
            Err(error) => return self.error_response(&Value::Null, &error),
        };
        let (id, call) = match body.bytes().await {
            Ok(bytes) => json::off_thread(bytes.len(), move || envelope::read(&bytes)).await,
            Err(error) => (Value::Null, Err(error)),
        };
        self.respond(access, &id, call.map_err(|error| self.explain_media_type(error))).await
    }

    /// JSON is read whatever it is declared as. A body that neither is nor claims to be JSON has the wrong type.
    fn explain_media_type(&self, error: Error) -> Error {
        let declared = self.request.content_type();
        // curl declares a form unless it is told otherwise.
        let means_json = declared.ends_with("json") || ["", "application/x-www-form-urlencoded"].contains(&declared);
        if error.code != Code::InvalidJson || means_json {
            return error;
        }
        Error::new(Code::ContentTypeNotSupported, "The body must be JSON, sent as application/json.")
    }

    pub(crate) async fn respond(&self, access: Arc<Access>, id: &Value, call: Result<Call>) -> HttpResponse {
        let version = call.as_ref().map_or(Version::V1, |call| call.version);
        let refusals = self.refusals;
        let response = match self.operations.perform(access, call).await {
            Ok(OperationResult::Sent(item)) => {
                HttpResponse::Ok().json(envelope::success(id, Item { version, item: *item, last: true }))
            }
            Ok(OperationResult::Document(document)) => HttpResponse::Ok().json(envelope::success(id, document)),
            Ok(OperationResult::Stream(updates)) => {
                let id = id.clone();
                sse::response(updates.map(move |(seq, update)| match update {
                    Ok(update) => {
                        sse::event(seq, &envelope::success(&id, Item { version, item: update.item, last: update.last }))
                    }
                    Err(error) => sse::event(seq, &envelope::failure(&id, &error, refusals)),
                }))
            }
            Err(error) => self.error_response(id, &error),
        };
        self.operations.headers.echo_extensions(response)
    }

    /// A protocol error goes out under HTTP 200, and a refusal under its own status.
    pub(crate) fn error_response(&self, id: &Value, error: &Error) -> HttpResponse {
        let mut response =
            if error.code.protocol_code().is_some() { HttpResponse::Ok() } else { problem::refusal(error) };
        response.json(envelope::failure(id, error, self.refusals))
    }
}

/// A send's result or a stream's event, in the caller's version.
struct Item {
    version: Version,
    item: StreamResponse,
    last: bool,
}

impl Serialize for Item {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.version {
            Version::V1 => self.item.serialize(serializer),
            Version::V03 => v03::stream_item(&self.item, self.last).serialize(serializer),
        }
    }
}
