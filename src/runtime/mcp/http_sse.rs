//! The HTTP+SSE transport of revision 2024-11-05, which rmcp no longer has. Every answer comes on one long stream,
//! whose first event says where to post.

use futures_util::StreamExt;
use reqwest::Method;
use reqwest::header::ACCEPT;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use super::error::McpError;
use super::http::{self, Endpoint, Events};
use super::wire;

/// For all the answers of a session. When it is reached, the next call opens another.
const MAX_STREAM_BYTES: usize = 32 << 20;

pub(crate) struct HttpSse {
    inbox: Endpoint,
    events: Events,
    in_handshake: bool,
}

impl HttpSse {
    pub(crate) async fn connect(endpoint: &Endpoint) -> Result<Self, McpError> {
        let request = endpoint.request(Method::GET).header(ACCEPT, http::EVENT_STREAM);
        let response = http::send(&endpoint.credentials, request, false).await?;
        if !http::is_event_stream(&response) {
            return Err(McpError::NotMcp);
        }
        let mut events = http::events(response, MAX_STREAM_BYTES);
        while let Some(Ok(event)) = events.next().await {
            if event.event.as_deref() == Some("endpoint") {
                let url = endpoint.url.join(&event.data.unwrap_or_default()).map_err(|_| McpError::NotMcp)?;
                // The credentials, and the address policy's verdict, are for this origin only.
                if url.origin() != endpoint.url.origin() {
                    break;
                }
                return Ok(Self { inbox: Endpoint { url, ..endpoint.clone() }, events, in_handshake: true });
            }
        }
        Err(McpError::NotMcp)
    }
}

impl Transport<RoleClient> for HttpSse {
    type Error = McpError;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), McpError>> + Send + 'static {
        if matches!(message, ClientJsonRpcMessage::Request(_)) {
            self.in_handshake = wire::is_handshake(&message);
        }
        let request = wire::body(&message).map(|body| self.inbox.request(Method::POST).json(&body));
        let credentials = self.inbox.credentials.clone();
        async move { http::send(&credentials, request?, true).await.map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let data = self.events.next().await?.ok()?.data.unwrap_or_default();
            if let Ok(message) = serde_json::from_str(&wire::event_for_rmcp(data, self.in_handshake)) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), McpError> {
        Ok(())
    }
}
