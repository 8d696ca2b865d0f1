//! Errors in OpenAI's shape, and whether a client may send the request again by itself.

use std::collections::BTreeMap;
use std::fmt;

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, ResponseError};
use serde::Serialize;
use utoipa::openapi::{Content, RefOr, Response, ResponseBuilder};
use utoipa::{IntoResponses, PartialSchema, ToSchema};

use crate::base::error::{Code, Error};
use crate::base::http::problem;
use crate::base::json::RawJson;
use crate::model::failure::Reason;
use crate::model::state::State;

/// Unless this header says not to, OpenAI's SDKs repeat a request that got 408, 409, 429 or 5xx.
pub(super) const NO_RETRY: (&str, &str) = ("x-should-retry", "false");

#[derive(Debug)]
pub(super) struct ApiError(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: Error,
    code: String,
    may_be_repeated: bool,
    portico: Option<RawJson>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ErrorBody {
    #[schema(inline)]
    error: ErrorFields,
}

#[derive(Serialize, ToSchema)]
struct ErrorFields {
    /// For people.
    message: String,
    #[serde(rename = "type")]
    kind: &'static str,
    /// The field at fault, when there is one.
    param: Option<String>,
    /// Stable, for programs. Of a task that failed, it is the reason in lower case.
    code: String,
    /// The task, if the call ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    portico: Option<RawJson>,
}

impl ApiError {
    /// With a name that says more than the error's own code.
    pub(super) fn named(code: impl Into<String>, cause: Error) -> Self {
        // A conflict would be the same the next time.
        let may_be_repeated = cause.code.http_status() != 409;
        Self(Box::new(Details { cause, code: code.into(), may_be_repeated, portico: None }))
    }

    pub(super) fn unsupported(field: impl Into<String>, why: &str) -> Self {
        Self::named("unsupported_parameter", Error::invalid(field, why))
    }

    /// For a task that ended without its answer.
    pub(super) fn of_ending(state: State, reason: Option<&Reason>, message: String) -> Self {
        let code = match (state, reason) {
            (State::Canceled, _) => Code::Conflict,
            (State::Rejected, _)
            | (_, Some(Reason::RemoteRefused | Reason::InvalidParams | Reason::AddressRefused)) => Code::InvalidRequest,
            (_, Some(Reason::RunTimeout | Reason::RemoteTimeout)) => Code::RequestTimeout,
            (_, Some(Reason::InsufficientFunds)) => Code::InsufficientFunds,
            (_, Some(Reason::BudgetSpent)) => Code::BudgetSpent,
            (_, Some(Reason::TaskCostLimit)) => Code::TaskCostLimit,
            (_, Some(Reason::UnpricedModel)) => Code::UnpricedModel,
            (_, Some(Reason::ProviderError)) => Code::ProviderFailed,
            (_, Some(Reason::RemoteError | Reason::RemoteEnded | Reason::AgentProcessError)) => Code::BackendFailed,
            _ => Code::TaskFailed,
        };
        let name = reason.map_or_else(|| state.to_string(), |reason| reason.name().to_ascii_lowercase());
        Self::named(name, Error::new(code, message))
    }

    /// For a call that ran or may have. Sent again, it would be charged again.
    pub(super) fn not_to_repeat(mut self) -> Self {
        self.0.may_be_repeated = false;
        self
    }

    pub(super) fn about_task(mut self, task: &impl Serialize) -> Self {
        self.0.portico = Some(RawJson::of(task));
        self.not_to_repeat()
    }

    pub(super) fn body(&self) -> ErrorBody {
        let Details { cause, code, portico, .. } = &*self.0;
        let kind = match (cause.code, cause.code.http_status()) {
            (Code::InsufficientFunds | Code::BudgetSpent | Code::TaskCostLimit, _) => "insufficient_quota",
            (_, 401) => "authentication_error",
            (_, 403) => "permission_error",
            (_, 429) => "rate_limit_error",
            (_, 408 | 500..) => "server_error",
            _ => "invalid_request_error",
        };
        let error = ErrorFields {
            message: cause.message.clone(),
            kind,
            param: cause.field.clone(),
            code: code.clone(),
            portico: portico.clone(),
        };
        ErrorBody { error }
    }
}

impl From<Error> for ApiError {
    fn from(cause: Error) -> Self {
        Self::named(cause.code.name(), cause)
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.cause.fmt(formatter)
    }
}

impl ResponseError for ApiError {
    fn status_code(&self) -> StatusCode {
        self.0.cause.status_code()
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = problem::refusal(&self.0.cause);
        if !self.0.may_be_repeated {
            response.insert_header(NO_RETRY);
        }
        response.json(self.body())
    }
}

/// In a route's `responses(...)`, it stands for every error.
impl IntoResponses for ApiError {
    fn responses() -> BTreeMap<String, RefOr<Response>> {
        let content = Content::new(Some(ErrorBody::schema()));
        let response = ResponseBuilder::new().description("An error.").content("application/json", content);
        BTreeMap::from([("default".to_owned(), response.into())])
    }
}
