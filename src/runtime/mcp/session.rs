//! Finds out which revision of MCP a server speaks, and sends it requests.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{
    CancelledNotificationParam, ClientCapabilities, ClientConfig, ClientRequest, CustomResult, Implementation,
    PingRequest, ProtocolVersion, RequestId, ServerResult,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::Value;

use super::error::McpError;
use super::http::Endpoint;
use super::http_sse::HttpSse;
use super::within;
use crate::base::outbound::HttpError;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Some older servers never answer a method that they do not know.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    /// 2026-07-28, which starts with `server/discover` and has no sessions.
    Stateless,
    /// 2025-03-26 to 2025-11-25, which start with `initialize`.
    StreamableHttp,
    /// 2024-11-05.
    HttpSse,
}

/// It is closed when it is dropped.
pub(crate) struct Session {
    pub(crate) protocol: Protocol,
    service: RunningService<RoleClient, ClientConfig>,
}

impl Session {
    /// Starts with what the server spoke last time, if that is known.
    pub(crate) async fn open(endpoint: &Endpoint, known: Option<Protocol>) -> Result<Self, McpError> {
        if let Some(protocol) = known {
            let started = Self::start(endpoint, protocol, HANDSHAKE_TIMEOUT).await;
            if matches!(started, Ok(_) | Err(McpError::Network(_))) {
                return started;
            }
        }
        // rmcp's own fallback needs a well-formed refusal. Older servers also answer 500, hang up or say nothing.
        let probe_error = match Self::start(endpoint, Protocol::Stateless, PROBE_TIMEOUT).await {
            Err(error) if !error.never_arrived() => error,
            settled => return settled,
        };
        match Self::start(endpoint, Protocol::StreamableHttp, HANDSHAKE_TIMEOUT).await {
            // It may be a new server that was slow to wake.
            Err(McpError::NoCommonRevision | McpError::HeaderMismatch | McpError::Refused { .. })
                if probe_error == HttpError::TimedOut.into() =>
            {
                Self::start(endpoint, Protocol::Stateless, HANDSHAKE_TIMEOUT).await
            }
            Err(error @ (McpError::NotFound | McpError::Status(400 | 405))) => {
                Self::start(endpoint, Protocol::HttpSse, HANDSHAKE_TIMEOUT).await.or(Err(error))
            }
            settled => settled,
        }
    }

    async fn start(endpoint: &Endpoint, protocol: Protocol, limit: Duration) -> Result<Self, McpError> {
        let portico = Implementation::new("portico", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), portico)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let lifecycle = match protocol {
            Protocol::Stateless => {
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
            }
            Protocol::StreamableHttp | Protocol::HttpSse => ClientLifecycleMode::Initialize,
        };
        let handshake = async {
            let service = if protocol == Protocol::HttpSse {
                client.serve_with_lifecycle(HttpSse::connect(endpoint).await?, lifecycle).await?
            } else {
                // rmcp may log this URL, and `Endpoint` has the whole one.
                let origin = endpoint.url.origin().ascii_serialization();
                // `Connection` decides what may be sent again.
                let config = StreamableHttpClientTransportConfig::with_uri(origin).reinit_on_expired_session(false);
                let transport = StreamableHttpClientTransport::with_client(endpoint.clone(), config);
                client.serve_with_lifecycle(transport, lifecycle).await?
            };
            Ok(Self { protocol, service })
        };
        within(limit, Box::pin(handshake)).await
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    /// Gives the result as JSON text. Dropping the future cancels the request.
    pub(crate) async fn request(self: &Arc<Self>, request: ClientRequest) -> Result<String, McpError> {
        let sent = self.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let mut cancel = CancelOnDrop { session: self.clone(), id: Some(sent.id.clone()) };
        let answer = sent.await_response().await;
        cancel.id = None;
        match answer? {
            ServerResult::CustomResult(CustomResult(Value::String(text))) => Ok(text),
            _ => Err(McpError::NotMcp),
        }
    }

    /// Whether the server turned a request away, without running it, because it does not know this session.
    pub(super) async fn was_lost(self: &Arc<Self>, error: &McpError) -> bool {
        match error {
            McpError::SessionLost => true,
            // If a ping is refused too, it is the session that the server objects to, and not the request.
            McpError::BadRequestInSession => {
                let ping = self.request(ClientRequest::PingRequest(PingRequest::default()));
                matches!(within(PROBE_TIMEOUT, ping).await, Err(McpError::SessionLost | McpError::BadRequestInSession))
            }
            _ => false,
        }
    }
}

struct CancelOnDrop {
    /// Kept open until the server has been told.
    session: Arc<Session>,
    id: Option<RequestId>,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) else { return };
        let session = self.session.clone();
        let notice = CancelledNotificationParam::new(Some(id), None);
        runtime.spawn(within(PROBE_TIMEOUT, async move { Ok(session.service.notify_cancelled(notice).await?) }));
    }
}
