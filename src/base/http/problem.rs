//! Errors as RFC 9457 problem documents.

use std::collections::BTreeMap;

use actix_web::http::StatusCode;
use actix_web::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use actix_web::{HttpResponse, HttpResponseBuilder, ResponseError};
use serde::Serialize;
use utoipa::openapi::{Content, Ref, RefOr, Response, ResponseBuilder};
use utoipa::{IntoResponses, ToSchema};

use crate::base::error::Error;

const MEDIA_TYPE: &str = "application/problem+json";

/// An RFC 9457 problem document.
#[derive(Serialize, ToSchema)]
pub(crate) struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, for programs.
    code: &'static str,
    /// For people.
    detail: String,
    /// The field at fault, when there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

/// In a route's `responses(...)`, it stands for every error.
impl IntoResponses for Problem {
    fn responses() -> BTreeMap<String, RefOr<Response>> {
        let content = Content::new(Some(Ref::from_schema_name(Self::name())));
        let response = ResponseBuilder::new().description("An error.").content(MEDIA_TYPE, content);
        BTreeMap::from([("default".to_owned(), response.into())])
    }
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        Self {
            kind: "about:blank",
            title: error.status_code().canonical_reason().unwrap_or_default(),
            status: error.code.http_status(),
            code: error.code.name(),
            detail: error.message.clone(),
            field: error.field.clone(),
        }
    }
}

/// The status and headers of a refusal, whatever its body.
pub(crate) fn refusal(error: &Error) -> HttpResponseBuilder {
    let mut response = HttpResponse::build(error.status_code());
    if let Some(wait) = error.retry_after {
        response.insert_header((RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).max(1)));
    }
    if error.status_code() == StatusCode::UNAUTHORIZED {
        response.insert_header((WWW_AUTHENTICATE, "Bearer"));
    }
    response
}

impl ResponseError for Error {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.code.http_status()).expect("the error table holds HTTP statuses")
    }

    fn error_response(&self) -> HttpResponse {
        refusal(self).content_type(MEDIA_TYPE).json(Problem::from(self))
    }
}
