//! Why an exchange with an MCP server failed.

use reqwest::StatusCode;
use rmcp::model::ErrorCode;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::base::outbound::HttpError;

/// Each reads as a cause. None quotes the URL, and only `Refused` has the server's words, which need redacting.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub(crate) enum McpError {
    #[error(transparent)]
    Network(#[from] HttpError),
    #[error("it refused the connector's credentials")]
    Unauthorized,
    #[error("it answered with a redirect (HTTP {0}), which is not followed, so the connector needs the final URL")]
    Redirect(u16),
    #[error("there is no MCP server at its URL")]
    NotFound,
    #[error("it answered with HTTP {0}")]
    Status(u16),
    /// HTTP 404 to a request with a session, which by the specification was not run.
    #[error("it no longer knows the session")]
    SessionLost,
    /// HTTP 400 to a request with a session. Many servers say this of a session that they do not know.
    #[error("it answered with HTTP 400")]
    BadRequestInSession,
    /// By the specification the request was not run.
    #[error("it wants other headers than its list of tools says")]
    HeaderMismatch,
    #[error("it speaks no revision of MCP that Portico does")]
    NoCommonRevision,
    #[error("it did not answer as an MCP server does")]
    NotMcp,
    #[error("its list of tools is over the limit of {0} MiB")]
    ListTooLarge(usize),
    /// A JSON-RPC error.
    #[error("{message}")]
    Refused { code: ErrorCode, message: String },
}

impl McpError {
    pub(crate) fn refused(code: ErrorCode, message: impl Into<String>) -> Self {
        match code {
            ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => Self::NoCommonRevision,
            code => Self::Refused { code, message: message.into() },
        }
    }

    pub(crate) fn of_status(status: StatusCode) -> Self {
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Self::Unauthorized,
            StatusCode::NOT_FOUND => Self::NotFound,
            status if status.is_redirection() => Self::Redirect(status.as_u16()),
            status => Self::Status(status.as_u16()),
        }
    }

    /// Whether the request was stopped before any MCP server could see it.
    pub(super) fn never_arrived(&self) -> bool {
        matches!(
            self,
            Self::Network(HttpError::Unreachable | HttpError::AddressRefused | HttpError::NoCredentials(_))
                | Self::Redirect(301 | 307 | 308)
        )
    }
}

impl From<reqwest::Error> for McpError {
    fn from(error: reqwest::Error) -> Self {
        Self::Network(error.into())
    }
}

impl From<DynamicTransportError> for McpError {
    fn from(error: DynamicTransportError) -> Self {
        match (error.error.downcast_ref::<Self>(), error.error.downcast_ref::<StreamableHttpError<Self>>()) {
            (Some(ours), _) | (_, Some(StreamableHttpError::Client(ours))) => ours.clone(),
            _ => HttpError::Broken.into(),
        }
    }
}

impl From<ServiceError> for McpError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Refused { code: error.code, message: error.message.into() },
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed | ServiceError::Cancelled { .. } => HttpError::Broken.into(),
            _ => Self::NotMcp,
        }
    }
}

impl From<ClientInitializeError> for McpError {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::JsonRpcError(error) => Self::refused(error.code, error.message),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::NoCompatibleProtocolVersion { .. } => Self::NoCommonRevision,
            _ => Self::NotMcp,
        }
    }
}
