//! A client's revision and capabilities. From 2026-07-28 each request states them. Before that `initialize` does, and
//! they are sealed into the session id, which the client sends back to whichever replica it reaches.

use actix_web::HttpRequest;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::transport::common::http_header::{
    BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX, HEADER_MCP_METHOD, HEADER_MCP_NAME, HEADER_MCP_PROTOCOL_VERSION,
    HEADER_SESSION_ID,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::rpc::{Request, ServeError};
use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::header;
use crate::base::json::{RawJson, RawObject};
use crate::base::secrets::fingerprint;
use crate::model::ids::CallerId;

pub(super) const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";

/// Newest first. They are listed here so that a newer rmcp does not add one.
pub(super) const VERSIONS: [ProtocolVersion; 5] = [
    ProtocolVersion::V_2026_07_28,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_03_26,
    ProtocolVersion::V_2024_11_05,
];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) version: ProtocolVersion,
    /// Whether it can put a form to its user.
    pub(super) elicits: bool,
    pub(super) takes_tasks: bool,
    /// Tells its requests from those of the caller's other clients, which use the same request ids.
    session: Option<Uuid>,
}

pub(super) fn server_info() -> Value {
    json!({"name": "portico", "title": "Portico", "version": env!("CARGO_PKG_VERSION")})
}

impl Client {
    /// For `initialize`. A revision that is not served is answered with the newest that has this handshake.
    pub(super) fn initializing(params: &RawJson) -> Result<Self> {
        let asked = params.get("protocolVersion").as_string();
        let asked = asked.ok_or_else(|| Error::invalid("protocolVersion", "must be a string"))?;
        let version = served(&asked).filter(|version| !is_stateless(version)).unwrap_or(ProtocolVersion::V_2025_11_25);
        let mut client = Self { version, elicits: false, takes_tasks: false, session: Some(Uuid::new_v4()) };
        client.elicits = client.is_since(&ProtocolVersion::V_2025_06_18) && has_forms(&params.get("capabilities"));
        Ok(client)
    }

    /// Also checks that the headers say what the body does, since a proxy may have routed by them.
    pub(super) fn of(
        app: &App,
        caller_id: CallerId,
        http: &HttpRequest,
        request: &Request,
    ) -> Result<Self, ServeError> {
        let [version, capabilities] = request.params.get("_meta").pick([VERSION_KEY, CAPABILITIES_KEY]);
        let in_header = text_header(http, HEADER_MCP_PROTOCOL_VERSION);
        let Some(named) = version.as_string() else {
            // A client from before the header sends none.
            let version = in_header.map_or(Ok(ProtocolVersion::V_2025_03_26), |named| require_served(&named))?;
            if is_stateless(&version) || request.method == "server/discover" {
                return Err(missing_meta(VERSION_KEY));
            }
            return Ok(Self::of_session(app, caller_id, http)?.unwrap_or(Self::plain(version)));
        };
        check_header(HEADER_MCP_PROTOCOL_VERSION, in_header, &named)?;
        let version = require_served(&named)?;
        if !is_stateless(&version) {
            return Ok(Self::of_session(app, caller_id, http)?.unwrap_or(Self::plain(version)));
        }
        if !capabilities.is_object() {
            return Err(missing_meta(CAPABILITIES_KEY));
        }
        check_routing_headers(http, request)?;
        let takes_tasks = capabilities.get("extensions").get(TASKS_EXTENSION).is_object();
        Ok(Self { version, elicits: has_forms(&capabilities), takes_tasks, session: None })
    }

    fn plain(version: ProtocolVersion) -> Self {
        Self { version, elicits: false, takes_tasks: false, session: None }
    }

    /// A session id that does not open is 404, on which a client initializes again.
    pub(super) fn of_session(app: &App, caller_id: CallerId, http: &HttpRequest) -> Result<Option<Self>> {
        let unknown =
            || Error::new(Code::NotFound, "This Mcp-Session-Id is not one of this caller's. Initialize again.");
        let open = |sealed: String| app.master_key.open_text(caller_id, &sealed).ok_or_else(unknown);
        text_header(http, HEADER_SESSION_ID).map(open).transpose()
    }

    pub(super) fn session_id(&self, app: &App, caller_id: CallerId) -> String {
        app.master_key.seal_as_text(caller_id, self)
    }

    /// What the ids of a request's messages start with, so that any replica can find its task when it is cancelled.
    pub(super) fn tag_of(&self, request_id: &RawJson) -> Option<Uuid> {
        self.session.map(|session| fingerprint(&[session.as_bytes(), request_id.text().as_bytes()]))
    }

    pub(super) fn is_stateless(&self) -> bool {
        is_stateless(&self.version)
    }

    pub(super) fn is_since(&self, version: &ProtocolVersion) -> bool {
        self.version.as_str() >= version.as_str()
    }

    /// Adds what every result has in the client's revision.
    pub(super) fn finish(&self, result: impl Into<RawJson>) -> RawJson {
        let result = result.into();
        if !self.is_stateless() {
            return result;
        }
        let meta = RawObject::merged([&result.get("_meta"), &json!({SERVER_INFO_KEY: server_info()}).into()]);
        let meta = RawJson::object([("_meta", meta.into())]);
        RawObject::merged([&json!({"resultType": "complete"}).into(), &result, &meta]).into()
    }
}

/// Whether a request is the handshake of the earlier revisions. In 2026-07-28 its method is unknown.
pub(super) fn is_initialize(request: &Request) -> bool {
    let named = request.params.get("_meta").get(VERSION_KEY).as_string();
    request.method == "initialize"
        && named.is_none_or(|named| served(&named).is_some_and(|version| !is_stateless(&version)))
}

fn is_stateless(version: &ProtocolVersion) -> bool {
    *version == ProtocolVersion::V_2026_07_28
}

fn served(name: &str) -> Option<ProtocolVersion> {
    VERSIONS.into_iter().find(|version| version.as_str() == name)
}

fn require_served(name: &str) -> Result<ProtocolVersion, ServeError> {
    served(name).ok_or_else(|| ServeError::Malformed {
        code: ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        message: format!("Protocol version {name:.40} is not served."),
        data: json!({"supported": VERSIONS, "requested": format!("{name:.40}")}),
    })
}

/// A capability that names no mode means forms.
fn has_forms(capabilities: &RawJson) -> bool {
    let elicitation = capabilities.get("elicitation");
    elicitation.is_object() && (elicitation.find("form").is_some() || elicitation.find("url").is_none())
}

fn missing_meta(key: &str) -> ServeError {
    ServeError::malformed(ErrorCode::INVALID_PARAMS, format!("`params._meta` must have `{key}`."))
}

fn text_header(http: &HttpRequest, name: &str) -> Option<String> {
    header(http, name).map(|value| String::from_utf8_lossy(value).into_owned())
}

fn check_routing_headers(http: &HttpRequest, request: &Request) -> Result<(), ServeError> {
    check_header(HEADER_MCP_METHOD, text_header(http, HEADER_MCP_METHOD), &request.method)?;
    let field = match request.method.as_str() {
        "tools/call" => "name",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return Ok(()),
    };
    // Without the field, it is the method that says what is wrong.
    let Some(name) = request.params.get(field).as_string() else { return Ok(()) };
    check_header(HEADER_MCP_NAME, text_header(http, HEADER_MCP_NAME).map(decoded), &name)
}

fn check_header(name: &str, given: Option<String>, in_body: &str) -> Result<(), ServeError> {
    if given.as_deref() == Some(in_body) {
        return Ok(());
    }
    Err(ServeError::malformed(
        ErrorCode::HEADER_MISMATCH,
        format!("The {name} header must be {in_body:.100}, as in the body."),
    ))
}

/// A value can come in base64, between two markers.
fn decoded(value: String) -> String {
    let encoded = value.strip_prefix(BASE64_HEADER_PREFIX).and_then(|rest| rest.strip_suffix(BASE64_HEADER_SUFFIX));
    encoded.and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()).unwrap_or(value)
}
