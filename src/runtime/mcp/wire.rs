//! Reads a server's JSON-RPC messages before rmcp does.
//!
//! rmcp reads a result whole and into strict types, so one odd tool would lose a page of them. After the handshake it
//! is therefore given each result as one string of JSON text, which it hands back untouched.

use indexmap::IndexMap;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, GetExtensions, RequestId};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::error::McpError;
use crate::base::json;
use crate::features::connectors::arguments::Arguments;

#[derive(Deserialize)]
pub(crate) struct Response {
    pub(crate) id: Option<RequestId>,
    result: Option<Box<RawValue>>,
    pub(crate) error: Option<RpcError>,
}

#[derive(Deserialize)]
pub(crate) struct RpcError {
    pub(crate) code: ErrorCode,
    #[serde(default)]
    pub(crate) message: String,
}

impl Response {
    /// `None` for anything else, such as a notification.
    pub(crate) fn read(text: &str) -> Option<Self> {
        let response: Self = serde_json::from_str(&without_lone_surrogates(text)).ok()?;
        (response.result.is_some() || response.error.is_some()).then_some(response)
    }

    pub(crate) fn failure(id: RequestId, message: String) -> Self {
        Self { id: Some(id), result: None, error: Some(RpcError { code: ErrorCode::INTERNAL_ERROR, message }) }
    }

    pub(super) fn for_rmcp(&self, is_handshake: bool) -> String {
        let result = self.result.as_deref().map_or("null", RawValue::get);
        let (field, value) = match &self.error {
            Some(error) => ("error", json!({"code": error.code, "message": error.message}).to_string()),
            None if is_handshake => ("result", result.to_owned()),
            None => ("result", json::text(&result)),
        };
        format!(r#"{{"jsonrpc":"2.0","id":{},"{field}":{value}}}"#, json::text(&self.id))
    }
}

/// An event's data, which may also be a request or a notification.
pub(super) fn event_for_rmcp(data: String, is_handshake: bool) -> String {
    Response::read(&data).map_or(data, |response| response.for_rmcp(is_handshake))
}

/// A message as it is posted. A call's arguments are written exactly as they are kept.
pub(crate) fn body(message: &ClientJsonRpcMessage) -> Result<Box<RawValue>, McpError> {
    let write = || {
        let body = to_raw_value(message)?;
        let ClientJsonRpcMessage::Request(request) = message else { return Ok(body) };
        let Some(arguments) = request.request.extensions().get::<Arguments>() else { return Ok(body) };
        let mut fields: IndexMap<&str, Box<RawValue>> = serde_json::from_str(body.get())?;
        let mut params: IndexMap<String, Box<RawValue>> = serde_json::from_str(fields["params"].get())?;
        params.insert("arguments".into(), to_raw_value(arguments)?);
        fields["params"] = to_raw_value(&params)?;
        to_raw_value(&fields)
    };
    write().map_err(|_| McpError::NotMcp)
}

pub(super) fn is_handshake(message: &ClientJsonRpcMessage) -> bool {
    let ClientJsonRpcMessage::Request(request) = message else { return false };
    matches!(request.request, ClientRequest::InitializeRequest(_) | ClientRequest::DiscoverRequest(_))
}

/// JavaScript writes half of a surrogate pair when it cuts a text inside an emoji, and serde_json refuses that.
fn without_lone_surrogates(mut json: &str) -> String {
    let mut repaired = String::with_capacity(json.len());
    while let Some(start) = json.find('\\') {
        let (before, escape) = json.split_at(start);
        let unit_at = |at: usize| u16::from_str_radix(escape.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
        let kept = match (unit_at(0), unit_at(6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => &escape[..12],
            (Some(0xD800..=0xDFFF), _) => "\\ufffd",
            _ if escape.starts_with("\\\\") => "\\\\",
            _ => "\\",
        };
        repaired.extend([before, kept]);
        json = &escape[kept.len()..];
    }
    repaired + json
}
