//! Speaks MCP to one connector. Nothing leaves here unredacted, unbounded or without a time limit.

mod arguments;
mod content;
mod error;
mod http;
mod http_sse;
mod listing;
mod result;
pub mod schema;
mod session;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::context::FutureExt as _;
use reqwest::header::HeaderMap;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ErrorCode, ListToolsRequest, PaginatedRequestParams,
};
use tokio::sync::Mutex;
use url::Url;

use self::arguments::ArgumentRules;
pub(crate) use self::content::Image;
use self::error::McpError;
use self::http::Endpoint;
use self::listing::{LIST_TIMEOUT, Listing};
pub(crate) use self::listing::{Tool, ToolMemory};
pub use self::result::ToolResult;
use self::session::{Protocol, Session};
use crate::base::cache::sync::Cache;
use crate::base::error::Result;
use crate::base::limits::blocking;
use crate::base::memory::Carried;
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{HttpError, Outbound, UrlTrust};
use crate::base::redact::Kind;
use crate::base::secrets::headers::SecretHeaders;
use crate::base::secrets::urls;
use crate::base::telemetry::traces;
use crate::features::caller_tokens::Caller;
use crate::features::connectors::arguments::Arguments;
use crate::features::connectors::oauth;
use crate::model::ids::ConnectorId;
use crate::runtime::Services;
use crate::runtime::credentials::Credentials;
use crate::runtime::masking::{LiveRedactor, SentSecrets};
use crate::store::entity::connector;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_CAUSE_BYTES: usize = 16 << 10;
const CACHE_TIME: Duration = Duration::from_secs(600);

/// A connector's id and version.
type Key = (ConnectorId, i32);
type RulesByTool = Arc<HashMap<String, ArgumentRules>>;

/// The protocol that each server spoke last, so that a run need not probe for it again.
static PROTOCOLS: LazyLock<Cache<Key, Protocol>> =
    LazyLock::new(|| Cache::builder().max_capacity(10_000).time_to_live(CACHE_TIME).build());
/// Each tool's argument rules, from its server's latest listing. Most runs take their tools from a cache and list
/// nothing themselves.
static RULES: LazyLock<Cache<Key, RulesByTool>> = LazyLock::new(|| {
    let weigh = |rules: &RulesByTool| 256 + rules.values().map(ArgumentRules::bytes).sum::<usize>() as u32;
    Cache::builder().max_capacity(64 << 20).weigher(weigh).time_to_idle(CACHE_TIME).build()
});

/// The session is opened when it is first needed, and closed when this is dropped.
pub(crate) struct Connection {
    pub(crate) connector: connector::Model,
    url: Url,
    /// The connector's, and the run's trace.
    headers: HeaderMap,
    credentials: Arc<Credentials>,
    redactor: Arc<LiveRedactor>,
    outbound: Outbound,
    session: Mutex<Option<Arc<Session>>>,
}

enum RequestError {
    NotSent(McpError),
    Failed(McpError),
}

impl Connection {
    /// One redactor serves them all, since one server may have been handed another's credential.
    pub(crate) fn prepare(connectors: Vec<connector::Model>, services: &Services) -> Result<Vec<Self>> {
        if connectors.is_empty() {
            return Ok(Vec::new());
        }
        let master_key = &services.master_key;
        let open = |connector: &connector::Model| {
            let url = urls::open(master_key, connector.id, &connector.url, connector.sealed_url.as_deref())?;
            Ok((url, SecretHeaders::open(master_key, connector.id, connector.sealed_headers.as_deref())?))
        };
        let opened: Vec<(Url, SecretHeaders)> = connectors.iter().map(open).collect::<Result<_>>()?;
        let keys = opened.iter().flat_map(|(url, _)| urls::keys_in(url));
        let secrets = opened.iter().flat_map(|(_, headers)| headers.secrets()).map(String::from).chain(keys);
        let sent = SentSecrets::default();
        let redactor =
            Arc::new(LiveRedactor::new(secrets.map(|secret| (secret, Kind::Secret)).collect(), sent.clone()));
        let connect = |(connector, (url, secret)): (connector::Model, (Url, SecretHeaders))| {
            let mut headers: HeaderMap = secret.for_request().into_iter().collect();
            headers.extend(traces::headers());
            let caller = Caller::organization(connector.org_id, None);
            let upstream = oauth::upstream_of(&connector, master_key)?;
            let credentials =
                Credentials::new(&services.credentials, connector.url.clone(), caller, upstream, sent.clone());
            Ok(Self {
                connector,
                url,
                headers,
                credentials: Arc::new(credentials),
                redactor: redactor.clone(),
                outbound: services.outbound.clone(),
                session: Mutex::new(None),
            })
        };
        connectors.into_iter().zip(opened).map(connect).collect()
    }

    /// Until this is called, requests are the organization's own.
    pub(crate) fn act_for(&self, caller: Caller) {
        self.credentials.act_for(caller);
    }

    /// The error is a cause, such as "it did not answer in time".
    pub(crate) async fn open(&self) -> Result<(), String> {
        self.session(None).await.map(drop).map_err(|error| self.explain(&error))
    }

    /// Their schemas are in a shape that every model API takes.
    pub(crate) async fn tools(&self) -> Result<Vec<Tool>, String> {
        self.list().await.map(|(tools, _)| tools).map_err(|error| self.explain(&error))
    }

    /// The tool runs at most once. A call is sent again only if the server turned it away before running it.
    pub(crate) async fn call(&self, tool: &str, arguments: Arguments) -> ToolResult {
        let call = async {
            let first = self.send_call(tool, arguments.clone()).await;
            if !matches!(first, Err(RequestError::Failed(McpError::HeaderMismatch))) {
                return first;
            }
            // The tool has changed since it was listed.
            RULES.invalidate(&self.key());
            self.send_call(tool, arguments).await
        };
        let span = traces::begin_call("execute_tool");
        traces::describe(&span, || {
            let operation = KeyValue::new("gen_ai.operation.name", "execute_tool");
            (format!("execute_tool {tool}"), vec![operation, KeyValue::new("gen_ai.tool.name", tool.to_owned())])
        });
        let result = match tokio::time::timeout(CALL_TIMEOUT, Box::pin(call)).with_context(span.clone()).await {
            Ok(Ok(result)) => ToolResult::read(&result, &self.redactor.current()),
            Ok(Err(RequestError::NotSent(error))) => unreachable(&self.explain(&error)),
            Ok(Err(RequestError::Failed(error))) => {
                let is_refusal = matches!(error, McpError::Refused { code, .. } if code != ErrorCode::INTERNAL_ERROR);
                let warning = if is_refusal { "" } else { " It may or may not have taken effect." };
                ToolResult::failure(format!("The call failed: {}.{warning}", self.explain(&error)))
            }
            Err(_) => ToolResult::failure("The call timed out after 60 seconds. It may or may not have taken effect."),
        };
        if result.failed {
            traces::note_failure(&span, "tool_error");
        }
        result
    }

    async fn send_call(&self, tool: &str, arguments: Arguments) -> Result<String, RequestError> {
        let rules = match RULES.get(&self.key()) {
            Some(rules) => rules,
            None => self.list().await.map_err(RequestError::NotSent)?.1,
        };
        let mut call = CallToolRequest::new(CallToolRequestParams::new(tool.to_owned()));
        // rmcp would hold the arguments parsed, so they go past it, to `wire::body`.
        if let Some(rules) = rules.get(tool) {
            let arguments = arguments.renamed(&rules.renamed);
            call.extensions.insert(rules.headers(&arguments));
            call.extensions.insert(arguments);
        } else {
            call.extensions.insert(arguments);
        }
        self.request(ClientRequest::CallToolRequest(call)).await
    }

    async fn list(&self) -> Result<(Vec<Tool>, RulesByTool), McpError> {
        let protocol = self.session(None).await?.protocol;
        let pages = async {
            let mut listing = Listing::new(self.redactor.clone());
            loop {
                let cursor = listing.cursor.take();
                // Many servers end a list with an empty cursor, though the specification makes it one like any other.
                let may_be_past_the_end = cursor.as_deref() == Some("");
                let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
                let page = match self.request(ClientRequest::ListToolsRequest(request)).await {
                    Ok(page) => page,
                    Err(RequestError::Failed(McpError::Refused { .. })) if may_be_past_the_end => return Ok(listing),
                    Err(RequestError::NotSent(error) | RequestError::Failed(error)) => return Err(error),
                };
                let reading = blocking::run(self.connector.org_id, move || listing.with_page(&page, protocol));
                listing = reading.await.map_err(|_| McpError::NotMcp)??;
                if listing.cursor.is_none() {
                    return Ok(listing);
                }
            }
        };
        let listing = within(LIST_TIMEOUT, Box::pin(pages)).await?;
        let rules = Arc::new(listing.rules);
        RULES.insert(self.key(), rules.clone());
        Ok((listing.tools, rules))
    }

    /// If the server has lost the session, the request goes once more in a new one.
    async fn request(&self, request: ClientRequest) -> Result<String, RequestError> {
        let session = self.session(None).await.map_err(RequestError::NotSent)?;
        let mut answer = session.request(request.clone()).await;
        if let Err(error) = &answer
            && session.was_lost(error).await
        {
            answer = self.session(Some(&session)).await.map_err(RequestError::NotSent)?.request(request).await;
        }
        answer.map_err(
            |error| {
                if error.never_arrived() { RequestError::NotSent(error) } else { RequestError::Failed(error) }
            },
        )
    }

    /// Parallel calls that find the same session `lost` share the one that replaces it.
    async fn session(&self, lost: Option<&Arc<Session>>) -> Result<Arc<Session>, McpError> {
        let mut current = self.session.lock().await;
        current.take_if(|session| session.is_closed() || lost.is_some_and(|lost| Arc::ptr_eq(lost, session)));
        if let Some(session) = &*current {
            return Ok(session.clone());
        }
        let url = self.url.clone();
        let client = self.outbound.client(UrlTrust::of(self.connector.set_by_operator, Purpose::Connector), &url)?;
        self.credentials.get_ready().await?;
        let credentials = self.credentials.clone();
        let endpoint = Endpoint { client, url, headers: self.headers.clone(), credentials, memory: Carried::current() };
        let known = PROTOCOLS.get(&self.key());
        let session = Session::open(&endpoint, known).await?;
        if known != Some(session.protocol) {
            PROTOCOLS.insert(self.key(), session.protocol);
        }
        Ok(current.insert(Arc::new(session)).clone())
    }

    fn key(&self) -> Key {
        (self.connector.id, self.connector.version)
    }

    fn explain(&self, error: &McpError) -> String {
        cut(self.redactor.current().text(&error.to_string()), MAX_CAUSE_BYTES, "the message")
    }
}

pub(crate) fn unreachable(cause: &str) -> ToolResult {
    ToolResult::failure(format!("The tool's server could not be used: {cause}. Nothing was done."))
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, McpError>>) -> Result<T, McpError> {
    tokio::time::timeout(limit, work).await.map_err(|_| HttpError::TimedOut)?
}

/// Cuts a server's text to a limit of whole KiB, and tells the model that it did.
fn cut(mut text: String, max_bytes: usize, subject: &str) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes));
        text += &format!("\n[Cut: {subject} is over the limit of {} KiB.]", max_bytes >> 10);
        text.shrink_to_fit();
    }
    text
}
