//! JSON-RPC as MCP has it: requests, notifications and responses come in, and errors have MCP's codes and statuses.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use crate::base::error::{Code, Error};
use crate::base::http::problem;
use crate::base::json::{RawJson, RawObject};

/// Ids and progress tokens are kept for a whole call, and repeated in its messages.
const MAX_ID_BYTES: usize = 1024;

pub(super) enum Incoming {
    Request(Request),
    Notification {
        method: String,
        params: RawJson,
    },
    /// To a request of ours. `result` is null if the client answered with an error.
    Response {
        id: RawJson,
        result: RawJson,
    },
}

pub(super) struct Request {
    pub(super) id: RawJson,
    pub(super) method: String,
    pub(super) params: RawJson,
}

pub(super) fn is_id(value: &RawJson) -> bool {
    (value.is_string() || value.as_f64().is_some()) && value.text().len() <= MAX_ID_BYTES
}

/// Gives the id to answer with, which is null if none can be read, and the message or what is wrong with it.
pub(super) fn read(body: &[u8]) -> (RawJson, Result<Incoming, Error>) {
    let invalid = |problem: &str| Error::new(Code::InvalidRequest, problem);
    let message = match RawJson::parse(body) {
        Ok(message) if message.is_object() => message,
        Ok(_) => {
            return (RawJson::default(), Err(invalid("The body must be one JSON object. Batches are not served.")));
        }
        Err(error) => return (RawJson::default(), Err(error)),
    };
    let given_id = message.find("id").map(|id| id.detached());
    if given_id.as_ref().is_some_and(|id| !is_id(id)) {
        return (RawJson::default(), Err(invalid("`id` must be a number, or a string of up to 1 KiB.")));
    }
    let [version, method, params, result, error] = message.pick(["jsonrpc", "method", "params", "result", "error"]);
    let params = if params.is_null() { RawObject::default().into() } else { params };
    let incoming = match (method.as_string(), given_id.clone()) {
        _ if version != "2.0" => Err(invalid("`jsonrpc` must be \"2.0\".")),
        _ if !params.is_object() => Err(invalid("`params` must be an object.")),
        (Some(method), Some(id)) => Ok(Incoming::Request(Request { id, method, params })),
        (Some(method), None) => Ok(Incoming::Notification { method, params }),
        (None, Some(id)) if result.is_object() || error.is_object() => Ok(Incoming::Response { id, result }),
        (None, _) => Err(invalid("`method` must be a string.")),
    };
    (given_id.unwrap_or_default(), incoming)
}

pub(super) fn success(id: &RawJson, result: RawJson) -> RawJson {
    RawJson::object([("jsonrpc", RawJson::of(&"2.0")), ("id", id.clone()), ("result", result)])
}

/// Why a message was not served.
pub(super) enum ServeError {
    /// One of Portico's own errors.
    Refused(Error),
    /// The request breaks a rule of the transport, and gets HTTP 400.
    Malformed { code: ErrorCode, message: String, data: Value },
}

impl From<Error> for ServeError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl ServeError {
    pub(super) fn malformed(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::Malformed { code, message: message.into(), data: json!({}) }
    }

    pub(super) fn message(&self, id: &RawJson) -> RawJson {
        let error = match self {
            Self::Refused(error) => json!({"code": code_of(error), "message": error.message, "data": details(error)}),
            Self::Malformed { code, message, data } => json!({"code": code, "message": message, "data": data}),
        };
        RawJson::object([("jsonrpc", RawJson::of(&"2.0")), ("id", id.clone()), ("error", error.into())])
    }

    /// A refusal keeps its own HTTP status and headers. An error in a method's parameters goes out under 200.
    pub(super) fn response(&self, id: &RawJson) -> HttpResponse {
        let mut response = match self {
            Self::Refused(error) if code_of(error) == ErrorCode::INVALID_PARAMS => HttpResponse::Ok(),
            Self::Refused(error) => problem::refusal(error),
            Self::Malformed { .. } => HttpResponse::build(StatusCode::BAD_REQUEST),
        };
        response.json(self.message(id))
    }
}

fn code_of(error: &Error) -> ErrorCode {
    match error.code {
        Code::InvalidJson => ErrorCode::PARSE_ERROR,
        Code::InvalidRequest => ErrorCode::INVALID_REQUEST,
        Code::MethodNotFound => ErrorCode::METHOD_NOT_FOUND,
        Code::InvalidParams | Code::TaskNotFound => ErrorCode::INVALID_PARAMS,
        Code::Internal => ErrorCode::INTERNAL_ERROR,
        // MCP leaves an application only the codes outside JSON-RPC's reserved range.
        refusal => ErrorCode(refusal.http_status().into()),
    }
}

/// Clients pass an error's `data` on to their callers, and not the response's headers.
fn details(error: &Error) -> Value {
    let mut details = json!({"reason": error.reason()});
    if let Some(wait) = error.retry_after {
        details["retryAfterMs"] = json!(wait.as_millis() as u64);
    }
    details
}
