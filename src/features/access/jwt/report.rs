//! The steps of checking a token, and what an admin is told about them.

use serde::Serialize;
use utoipa::ToSchema;

use crate::base::error::{Code, Error};
use crate::features::access::gate::credentials_required;

/// In the order that they are taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Format,
    Issuer,
    Algorithm,
    Jwks,
    Key,
    Signature,
    Audience,
    Expiry,
    NotBefore,
    Scope,
    User,
    Actor,
    Link,
    Channel,
}

#[derive(Debug, Clone)]
pub(crate) struct Rejection {
    pub(crate) step: Step,
    pub(crate) why: String,
}

impl Step {
    pub(crate) fn fails(self, why: impl Into<String>) -> Rejection {
        Rejection { step: self, why: why.into() }
    }
}

/// A caller learns only whether the token was bad, or good but not allowed.
impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        match rejection.step {
            Step::Actor | Step::Link => Self::new(
                Code::Forbidden,
                "The token is valid, but its actor is not allowed or its user is not provisioned.",
            ),
            Step::Scope => Self::new(Code::Forbidden, "The token is valid, but lacks a scope that is required."),
            _ => credentials_required(),
        }
    }
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = TokenReport)]
pub(crate) struct Report {
    /// Whether a call with this token would be let in.
    pub(crate) valid: bool,
    pub(super) failed_step: Option<Step>,
    pub(crate) reason: Option<String>,
    /// The trusted issuer's name, the user and the actor, once the signature has been verified.
    pub(crate) issuer: Option<String>,
    pub(crate) user: Option<String>,
    pub(crate) actor: Option<String>,
    pub(crate) warnings: Vec<String>,
}
