//! The JSON-RPC envelope, and the method names of both versions.

use serde::Serialize;
use serde_json::{Value, json};

use super::version::Version;
use crate::base::error::{Code, Error, Result};
use crate::base::json::{self, RawJson, RawObject};

const REFUSED: i32 = -32000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    ExtendedCard,
    SetPush,
    GetPush,
    ListPush,
    DeletePush,
}

/// Each method's name in 1.0, then its names in 0.3.
const METHODS: [(Method, &str, &[&str]); 11] = [
    (Method::Send, "SendMessage", &["message/send"]),
    (Method::Stream, "SendStreamingMessage", &["message/stream"]),
    (Method::Get, "GetTask", &["tasks/get"]),
    (Method::List, "ListTasks", &["tasks/list"]),
    (Method::Cancel, "CancelTask", &["tasks/cancel"]),
    (Method::Subscribe, "SubscribeToTask", &["tasks/resubscribe"]),
    (Method::ExtendedCard, "GetExtendedAgentCard", &["agent/getAuthenticatedExtendedCard"]),
    (
        Method::SetPush,
        "CreateTaskPushNotificationConfig",
        &["tasks/pushNotificationConfig/set", "pushNotification/set"],
    ),
    (Method::GetPush, "GetTaskPushNotificationConfig", &["tasks/pushNotificationConfig/get", "pushNotification/get"]),
    (Method::ListPush, "ListTaskPushNotificationConfigs", &["tasks/pushNotificationConfig/list"]),
    (
        Method::DeletePush,
        "DeleteTaskPushNotificationConfig",
        &["tasks/pushNotificationConfig/delete", "pushNotification/delete"],
    ),
];

pub struct Call {
    pub method: Method,
    /// Picked by the method's name, because real clients mix names and version headers.
    pub version: Version,
    pub params: RawJson,
}

/// A request whose method has not been looked up.
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) params: RawJson,
}

impl Request {
    pub(crate) fn into_call(self) -> Result<Call> {
        method_named(&self.method).map(|(method, version)| Call { method, version, params: self.params })
    }
}

impl Method {
    pub fn name(self, version: Version) -> &'static str {
        let (_, v1, v03) = METHODS.into_iter().find(|(method, ..)| *method == self).expect("every method is listed");
        if version == Version::V1 { v1 } else { v03[0] }
    }
}

pub(crate) fn method_names() -> impl Iterator<Item = &'static str> {
    METHODS.into_iter().flat_map(|(_, v1, v03)| [v1, v03[0]])
}

/// The id to answer with, and the call or what is wrong with it.
pub fn read(body: &[u8]) -> (Value, Result<Call>) {
    let (id, request) = read_request(body);
    (id, request.and_then(Request::into_call))
}

pub(crate) fn read_request(body: &[u8]) -> (Value, Result<Request>) {
    let invalid = |problem: &str| Error::new(Code::InvalidRequest, problem);
    let request = match RawJson::parse(body) {
        Ok(request) if request.is_object() => request,
        Ok(_) => return (Value::Null, Err(invalid("The request must be one JSON object. Batches are not served."))),
        Err(error) => return (Value::Null, Err(error)),
    };
    let [id, version, method, params] = request.pick(["id", "jsonrpc", "method", "params"]);
    if id.is_object() || id.is_array() || id.as_bool().is_some() {
        return (Value::Null, Err(invalid("`id` must be a string, a number or null.")));
    }
    let call = || {
        if version != "2.0" {
            return Err(invalid("`jsonrpc` must be \"2.0\"."));
        }
        let method = method.as_string().ok_or_else(|| invalid("`method` must be a string."))?;
        let params = if params.is_null() { RawObject::default().into() } else { params };
        if !params.is_object() {
            return Err(Error::invalid("params", "must be an object"));
        }
        Ok(Request { method, params })
    };
    (json::typed(id, "id").unwrap_or_default(), call())
}

pub(crate) fn method_named(name: &str) -> Result<(Method, Version)> {
    for (method, v1, v03) in METHODS {
        if name == v1 {
            return Ok((method, Version::V1));
        }
        if v03.contains(&name) {
            return Ok((method, Version::V03));
        }
    }
    Err(Error::new(Code::MethodNotFound, format!("There is no method {name:.100}.")))
}

/// Checks an `A2A-Version`. A patch number does not change the protocol.
pub(crate) fn check_version(version: &str) -> Result<()> {
    let numbers: Option<Vec<u32>> = version.split('.').map(|number| number.parse().ok()).collect();
    match numbers.as_deref() {
        Some([1] | [1, 0] | [1, 0, _] | [0, 3] | [0, 3, _]) => Ok(()),
        _ => Err(Error::new(
            Code::VersionNotSupported,
            format!("A2A-Version {version:.20} is not served: 1.0 and 0.3 are."),
        )),
    }
}

#[derive(Serialize)]
pub(crate) struct Success<'a, T> {
    jsonrpc: &'static str,
    id: &'a Value,
    result: T,
}

pub(crate) fn success<T: Serialize>(id: &Value, result: T) -> Success<'_, T> {
    Success { jsonrpc: "2.0", id, result }
}

/// How a door numbers its refusals.
#[derive(Clone, Copy)]
pub enum Refusals {
    Uniform,
    /// The JWT channel has a code for each kind.
    ByStatus,
}

pub fn failure(id: &Value, error: &Error, refusals: Refusals) -> Value {
    let code = error.code.protocol_code();
    let refused = match (refusals, error.code.http_status()) {
        (Refusals::ByStatus, 401) => -32002,
        (Refusals::ByStatus, 429) => -32003,
        (Refusals::ByStatus, 403) => -32004,
        _ => REFUSED,
    };
    let data = super::status::details(error);
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code.unwrap_or(refused), "message": error.message, "data": data}})
}
