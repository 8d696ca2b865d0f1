//! How a call to a remote agent is written, and its reply read, in each binding and version.

use reqwest::{Method as HttpMethod, RequestBuilder};
use sea_orm::ActiveEnum;
use serde_json::{Value, json};
use url::Url;

use super::card::Interface;
use super::client::RpcError;
use super::rest_v03;
use crate::base::error::Code;
use crate::base::json::{RawJson, RawObject};
use crate::base::outbound::HttpError;
use crate::protocol::envelope::Method;
use crate::protocol::version::Version;

pub(super) const INVALID_REQUEST: i64 = -32600;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INTERNAL_ERROR: i64 = -32603;
/// What a fronted Portico says as it shuts down.
pub(crate) const UNAVAILABLE: i64 = -32000;
pub(super) const TASK_NOT_FOUND: i64 = -32001;
pub(super) const UNSUPPORTED_OPERATION: i64 = -32004;
pub(super) const VERSION_NOT_SUPPORTED: i64 = -32009;

/// The errors that HTTP+JSON tells apart by an ErrorInfo `reason`.
const REASONS: [Code; 6] = [
    Code::TaskNotFound,
    Code::TaskNotCancelable,
    Code::UnsupportedOperation,
    Code::ContentTypeNotSupported,
    Code::VersionNotSupported,
    Code::InvalidParams,
];

/// The preferred one sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Wire {
    pub(crate) binding: Binding,
    pub(crate) version: Version,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    JsonRpc,
    HttpJson,
}

impl Binding {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.to_ascii_uppercase().as_str() {
            "JSONRPC" | "JSON-RPC" => Some(Self::JsonRpc),
            "HTTP+JSON" => Some(Self::HttpJson),
            _ => None,
        }
    }
}

impl std::fmt::Display for Wire {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let binding = if self.binding == Binding::JsonRpc { "JSON-RPC" } else { "HTTP+JSON" };
        write!(formatter, "A2A {} over {binding}", self.version.to_value())
    }
}

impl Interface {
    /// Writes a call. `params` are as JSON-RPC has them, and `start` begins a request with its credentials.
    pub(crate) fn call(
        &self,
        method: Method,
        mut params: RawObject,
        start: impl FnOnce(HttpMethod, &Url) -> Result<RequestBuilder, HttpError>,
    ) -> Result<RequestBuilder, HttpError> {
        let Wire { binding, version } = self.wire;
        let request = if binding == Binding::JsonRpc {
            if let Some(tenant) = self.tenant() {
                params.insert("tenant", json!(tenant));
            }
            let envelope = RawJson::object([
                ("jsonrpc", json!("2.0").into()),
                ("id", json!(1).into()),
                ("method", json!(method.name(version)).into()),
                ("params", params.into()),
            ]);
            start(HttpMethod::POST, &self.url)?.json(&envelope)
        } else {
            let url = self.url_of(method, &params);
            match (method, version) {
                (Method::Send | Method::Stream, Version::V1) => start(HttpMethod::POST, &url)?.json(&params),
                (Method::Send | Method::Stream, Version::V03) => {
                    start(HttpMethod::POST, &url)?.json(&rest_v03::write_send(params))
                }
                (Method::Cancel | Method::Subscribe, _) => start(HttpMethod::POST, &url)?.json(&json!({})),
                _ => start(HttpMethod::GET, &url)?,
            }
        };
        Ok(request.header("a2a-version", version.to_value()))
    }

    pub(super) fn url_of(&self, method: Method, params: &RawJson) -> Url {
        let mut url = self.url.clone();
        if self.wire.binding == Binding::JsonRpc {
            return url;
        }
        let id = params.get("id").as_string().unwrap_or_default();
        let route = match method {
            Method::Send => vec!["message:send".to_owned()],
            Method::Stream => vec!["message:stream".to_owned()],
            Method::List => vec!["tasks".to_owned()],
            Method::Cancel => vec!["tasks".to_owned(), format!("{id}:cancel")],
            Method::Subscribe => vec!["tasks".to_owned(), format!("{id}:subscribe")],
            _ => vec!["tasks".to_owned(), id],
        };
        let prefix = if self.wire.version == Version::V03 { Some("v1") } else { self.tenant() };
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(prefix).extend(route);
        }
        if method == Method::List {
            for (name, value) in params.fields() {
                url.query_pairs_mut().append_pair(&name, &super::simple::result_as_text(&value));
            }
        }
        url
    }

    fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref().filter(|_| self.wire.version == Version::V1)
    }
}

impl Wire {
    /// What a successful response, or one event of a stream, holds.
    pub(super) fn result_of(self, bytes: &[u8]) -> Result<RawJson, RpcError> {
        let reply = RawJson::parse(bytes).map_err(|_| RpcError::Malformed)?;
        let [error, result] = reply.pick(["error", "result"]);
        if let Some(error) = self.error_of(&error) {
            return Err(error);
        }
        match (self.binding, self.version) {
            (Binding::JsonRpc, _) if result.is_null() && reply.find("result").is_none() => Err(RpcError::Malformed),
            (Binding::JsonRpc, _) => Ok(result),
            (Binding::HttpJson, Version::V1) => Ok(reply),
            (Binding::HttpJson, Version::V03) => Ok(rest_v03::read(reply)),
        }
    }

    fn error_of(self, error: &RawJson) -> Option<RpcError> {
        let code = match (self.binding, error.get("code").as_i64()?) {
            (Binding::HttpJson, 503) => UNAVAILABLE,
            (Binding::HttpJson, 500..) => INTERNAL_ERROR,
            (Binding::HttpJson, status) => code_of_reason(&error.to_value().unwrap_or_default()).unwrap_or(status),
            (Binding::JsonRpc, code) => code,
        };
        Some(RpcError::Rpc { code, message: error.get("message").as_string().unwrap_or_default() })
    }

    /// The A2A error in the body of a response whose status is not a success, if there is one.
    pub(super) fn refusal_in(self, status: u16, reply: &Value) -> Option<RpcError> {
        let error = reply.get("error").filter(|error| error.is_object()).unwrap_or(reply);
        let message = ["message", "detail"].iter().find_map(|field| error[field].as_str()).unwrap_or_default();
        // 0.3 has no reasons. A router's own 404 does not speak of a task, unless it quotes the path.
        let lacks_the_task = self.binding == Binding::HttpJson
            && status == 404
            && message.to_lowercase().contains("task")
            && !message.contains('/');
        let code = error["code"].as_i64().filter(|code| *code < 0).or_else(|| code_of_reason(error));
        let code = code.or(lacks_the_task.then_some(TASK_NOT_FOUND))?;
        Some(RpcError::Rpc { code, message: message.to_owned() })
    }
}

fn code_of_reason(error: &Value) -> Option<i64> {
    let reason = error["details"].as_array()?.iter().find_map(|detail| detail["reason"].as_str())?;
    let code = REASONS.into_iter().find(|code| code.name().eq_ignore_ascii_case(reason))?;
    code.protocol_code().map(i64::from)
}
