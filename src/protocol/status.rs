//! An error in the `google.rpc` model, which all three bindings share.

use serde_json::{Value, json};
use tonic::Code as Grpc;
use tonic_types::{ErrorDetails, StatusExt};

use crate::base::error::{Code, Error};

fn domain(error: &Error) -> &'static str {
    if error.code.protocol_code().is_some() { "a2a-protocol.org" } else { "portico" }
}

fn canonical(code: Code) -> (Grpc, &'static str) {
    match (code, code.http_status()) {
        (Code::MethodNotFound, _) => (Grpc::Unimplemented, "UNIMPLEMENTED"),
        (
            Code::TaskNotCancelable
            | Code::UnsupportedOperation
            | Code::VersionNotSupported
            | Code::InsufficientFunds
            | Code::BudgetSpent
            | Code::TaskCostLimit
            | Code::UnpricedModel,
            _,
        ) => (Grpc::FailedPrecondition, "FAILED_PRECONDITION"),
        (_, 400) => (Grpc::InvalidArgument, "INVALID_ARGUMENT"),
        (_, 401) => (Grpc::Unauthenticated, "UNAUTHENTICATED"),
        (_, 403) => (Grpc::PermissionDenied, "PERMISSION_DENIED"),
        (_, 404) => (Grpc::NotFound, "NOT_FOUND"),
        (_, 408) => (Grpc::DeadlineExceeded, "DEADLINE_EXCEEDED"),
        (_, 409) => (Grpc::AlreadyExists, "ALREADY_EXISTS"),
        (_, 413 | 429) => (Grpc::ResourceExhausted, "RESOURCE_EXHAUSTED"),
        (_, 502 | 503) => (Grpc::Unavailable, "UNAVAILABLE"),
        _ => (Grpc::Internal, "INTERNAL"),
    }
}

pub(crate) fn details(error: &Error) -> Value {
    let info =
        json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": error.reason(), "domain": domain(error)});
    let violation = error.field.as_ref().map(|field| {
        json!({
            "@type": "type.googleapis.com/google.rpc.BadRequest",
            "fieldViolations": [{"field": field, "description": error.message}],
        })
    });
    [info].into_iter().chain(violation).collect()
}

pub(crate) fn as_json(error: &Error) -> Value {
    let code = error.code.http_status();
    let (_, status) = canonical(error.code);
    json!({"error": {"code": code, "status": status, "message": error.message, "details": details(error)}})
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        // It all travels in headers, of which clients take about 8 KiB, and a message can quote its request.
        let message = format!("{:.500}", error.message);
        let mut details = ErrorDetails::with_error_info(error.reason(), domain(&error), []);
        if let Some(field) = &error.field {
            details.add_bad_request_violation(format!("{field:.100}"), format!("{message:.100}"));
        }
        if error.retry_after.is_some() {
            details.set_retry_info(error.retry_after);
        }
        Self::with_error_details(canonical(error.code).0, message, details)
    }
}
