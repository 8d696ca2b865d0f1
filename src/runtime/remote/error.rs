//! Why a call to a remote agent failed, and whether that counts against the agent.

use crate::base::error::Error;
use crate::model::failure::{Failure, Reason};

/// HTTP statuses that blame the request. One caller's bad, large or hurried requests must not open the circuit for
/// everyone.
pub(super) const CALLER_ERRORS: [u16; 5] = [400, 409, 413, 422, 429];
/// A failure, by who caused it. Only the backend's own count toward opening its circuit.
pub(crate) enum RemoteError {
    /// The agent is down or broken.
    Backend(Failure),
    /// The agent works, and turned this request down.
    Refused(Failure),
    /// Portico failed, which says nothing about the agent.
    Internal(Failure),
}

impl RemoteError {
    pub(crate) fn backend(cause: impl std::fmt::Display) -> Self {
        Self::Backend(Failure::new(Reason::RemoteError, format!("The remote agent failed: {cause}.")))
    }

    /// An agent that reads `Portico-Caller` may turn one caller away, which must not open the circuit for the others.
    pub(super) fn forbidden(cause: impl std::fmt::Display) -> Self {
        Self::Refused(Self::backend(cause).into_failure())
    }

    pub(super) fn no_token(cause: impl std::fmt::Display) -> Self {
        Self::Internal(Failure::new(Reason::OAuthFailed, format!("The remote agent cannot be called: {cause}.")))
    }

    pub(crate) fn refused(cause: impl std::fmt::Display) -> Self {
        Self::Refused(Failure::new(Reason::RemoteRefused, format!("The remote agent refused the request: {cause}.")))
    }

    pub(super) fn into_failure(self) -> Failure {
        match self {
            Self::Backend(failure) | Self::Refused(failure) | Self::Internal(failure) => failure,
        }
    }

    pub(crate) fn with_detail(self, detail: &str) -> Self {
        match self {
            Self::Backend(failure) => Self::Backend(failure.with_detail(detail)),
            Self::Refused(failure) => Self::Refused(failure.with_detail(detail)),
            Self::Internal(failure) => Self::Internal(failure.with_detail(detail)),
        }
    }
}

impl From<Error> for RemoteError {
    fn from(error: Error) -> Self {
        Self::Internal(error.into())
    }
}

pub(super) fn outcome_unknown(cause: impl std::fmt::Display) -> Failure {
    let message = format!(
        "Contact with the remote agent was lost: {cause}. The outcome is unknown, so the request was not sent again."
    );
    Failure::new(Reason::OutcomeUnknown, message)
}
