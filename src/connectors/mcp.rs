//! Speaks MCP to one connector. Nothing leaves here unredacted, unbounded or without a time limit.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use rmcp::service::{RunningService, ServiceError};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use utoipa::ToSchema;

use super::headers::SecretHeaders;
use super::redact::Redactor;
use crate::entity::connector;
use crate::error::Result;
use crate::outbound::policy::Purpose;
use crate::outbound::{self, Outbound, Reach};
use crate::secrets::MasterKey;
use crate::telemetry::traces;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_RESULT_BYTES: usize = 64 << 10;
const MAX_LIST_PAGES: usize = 10;
const MAX_TOOLS: usize = 256;
const MAX_NAME_BYTES: usize = 256;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Tool {
    pub name: String,
    pub description: String,
    #[schema(value_type = Object)]
    pub input_schema: Arc<Value>,
}

/// What a tool gave back. A failure is a result too, since the model should hear of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolResult {
    pub text: String,
    pub failed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Image {
    /// PNG, JPEG, GIF or WebP, which are what the model APIs take.
    pub media_type: String,
    pub base64: String,
}

impl ToolResult {
    pub fn success(text: impl Into<String>) -> Self {
        let mut text: String = text.into();
        if text.len() > MAX_RESULT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_RESULT_BYTES));
            text.push_str("\n[Cut: the result is over the limit of 64 KiB.]");
        }
        Self { text, failed: false, images: Vec::new() }
    }

    pub fn failure(text: impl Into<String>) -> Self {
        let text =
            Some(text.into()).filter(|text| !text.trim().is_empty()).unwrap_or_else(|| "The tool failed.".into());
        Self { failed: true, ..Self::success(text) }
    }
}

/// The session is opened when it is first needed, and closed when this is dropped.
pub struct Connection {
    pub connector: connector::Model,
    headers: SecretHeaders,
    /// The run's, since a session's headers serve all of its calls.
    trace: HeaderMap,
    redactor: Arc<Redactor>,
    outbound: Outbound,
    session: OnceCell<RunningService<RoleClient, ()>>,
}

impl Connection {
    /// One redactor serves them all, since one server may have been handed another's credential.
    pub fn prepare(
        connectors: Vec<connector::Model>,
        master_key: &MasterKey,
        outbound: &Outbound,
    ) -> Result<Vec<Self>> {
        if connectors.is_empty() {
            return Ok(Vec::new());
        }
        let open = |connector: &connector::Model| {
            SecretHeaders::open(master_key, connector.id, connector.sealed_headers.as_deref())
        };
        let headers: Vec<SecretHeaders> = connectors.iter().map(open).collect::<Result<_>>()?;
        let redactor = Arc::new(Redactor::new(headers.iter().flat_map(SecretHeaders::secrets)));
        let connect = |(connector, headers)| Self {
            connector,
            headers,
            trace: traces::headers(),
            redactor: redactor.clone(),
            outbound: outbound.clone(),
            session: OnceCell::new(),
        };
        Ok(connectors.into_iter().zip(headers).map(connect).collect())
    }

    /// The error is a cause, such as "it did not answer in time".
    pub async fn open(&self) -> Result<&RunningService<RoleClient, ()>, String> {
        let handshake = async || {
            let url = outbound::parse_url("url", &self.connector.url).map_err(|error| error.message)?;
            let reach = Reach::of(self.connector.set_by_operator, Purpose::Connector);
            let client = self.outbound.client(reach, &url).map_err(|fault| fault.to_string())?;
            let mut headers = self.headers.for_request();
            headers.extend(self.trace.iter().map(|(name, value)| (name.clone(), value.clone())));
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .custom_headers(headers)
                .max_sse_event_size(MAX_MESSAGE_BYTES)
                .max_json_response_size(MAX_MESSAGE_BYTES)
                // That would send a call a second time.
                .reinit_on_expired_session(false);
            match timeout(HANDSHAKE_TIMEOUT, ().serve(StreamableHttpClientTransport::with_client(client, config))).await
            {
                Ok(Ok(session)) => Ok(session),
                Ok(Err(error)) => Err(cause_of(&error)),
                Err(_) => Err(outbound::Fault::TimedOut.to_string()),
            }
        };
        self.session.get_or_try_init(handshake).await
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, String> {
        let listing =
            timeout(HANDSHAKE_TIMEOUT, self.open().await?.list_all_tools_with_max_pages(MAX_LIST_PAGES)).await;
        let listed =
            listing.map_err(|_| outbound::Fault::TimedOut.to_string())?.map_err(|error| self.explain(&error))?.items;
        if listed.len() > MAX_TOOLS {
            return Err(format!("it has more than the limit of {MAX_TOOLS} tools"));
        }
        let callable = |name: &str| {
            (1..=MAX_NAME_BYTES).contains(&name.len())
                && !name.contains(char::is_control)
                && self.redactor.text(name) == name
        };
        let tools = listed.into_iter().filter(|tool| callable(&tool.name)).map(|tool| Tool {
            description: self.redactor.text(tool.description.as_deref().unwrap_or_default()),
            input_schema: self.redactor.value(json!(tool.input_schema)).into(),
            name: tool.name.into_owned(),
        });
        Ok(tools.collect())
    }

    /// Sends the call at most once.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> ToolResult {
        let session = match self.open().await {
            Ok(session) => session,
            Err(cause) => return unreachable(&cause),
        };
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        match traces::call("tool call", timeout(CALL_TIMEOUT, session.call_tool_once(request))).await {
            Ok(Ok(CallToolResponse::Complete(result))) => self.read(json!(result)),
            Ok(Ok(_)) => ToolResult::failure("The tool asked for a kind of interaction that is not supported."),
            Ok(Err(error @ ServiceError::McpError(_))) => {
                ToolResult::failure(format!("The call failed: {}.", self.explain(&error)))
            }
            Ok(Err(error)) => ToolResult::failure(format!(
                "The call failed: {}. It may or may not have taken effect.",
                self.explain(&error)
            )),
            Err(_) => ToolResult::failure("The call timed out after 60 seconds. It may or may not have taken effect."),
        }
    }

    /// Redacts before it cuts, so that a cut cannot leave half a credential.
    fn read(&self, result: Value) -> ToolResult {
        let result = self.redactor.value(result);
        let block_text = |block: &Value| match block["text"].as_str().or(block["resource"]["text"].as_str()) {
            Some(text) => text.to_owned(),
            None if block["type"] == "resource_link" => format!("[A link to {}]", block["uri"]),
            None => format!("[Content of the type {} was left out.]", block["type"]),
        };
        let blocks: Vec<String> = result["content"].as_array().into_iter().flatten().map(block_text).collect();
        let structured = result.get("structuredContent").filter(|_| blocks.is_empty());
        let text = structured.map_or_else(|| blocks.join("\n"), Value::to_string);
        if result["isError"] == true { ToolResult::failure(text) } else { ToolResult::success(text) }
    }

    fn explain(&self, error: &ServiceError) -> String {
        match error {
            ServiceError::McpError(refusal) => self.redactor.text(&refusal.message),
            other => cause_of(other),
        }
    }
}

pub fn unreachable(cause: &str) -> ToolResult {
    ToolResult::failure(format!("The tool's server could not be used: {cause}. Nothing was done."))
}

/// rmcp's errors quote the URL and the server's words, and keep few sources. So only the kind is passed on.
fn cause_of(error: &(impl std::fmt::Debug + ?Sized)) -> String {
    let details = format!("{error:?}");
    let known = [
        ("AddressRefused", outbound::Fault::AddressRefused.to_string()),
        ("TooLarge", outbound::Fault::TooLarge(MAX_MESSAGE_BYTES).to_string()),
        ("AuthRequired", "it refused the connector's credentials".into()),
        ("HTTP 401", "it refused the connector's credentials".into()),
        ("HTTP 403", "it refused the connector's credentials".into()),
        ("HTTP 404", "there is no MCP server at its URL".into()),
        ("Connect", outbound::Fault::Unreachable.to_string()),
    ];
    let cause = known.into_iter().find(|(mark, _)| details.contains(mark));
    cause.map_or_else(|| "it did not answer as an MCP server does".into(), |(_, cause)| cause)
}
