//! Keeps a write from undoing a change that its sender has not seen. A resource's reply has an `ETag`, and a write that
//! sends it back in `If-Match` is refused if the resource has changed since.

use std::future::{Ready, ready};

use actix_web::body::BoxBody;
use actix_web::dev::Payload;
use actix_web::http::header::{self, ETag, EntityTag, Header};
use actix_web::{FromRequest, HttpRequest, HttpResponse, Responder};
use serde::Serialize;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};

use crate::base::error::{Code, Error, Result};
use crate::base::json;
use crate::base::secrets::fingerprint;

pub(crate) struct Tag(EntityTag);

impl Tag {
    /// `settings` is all that a write can change, and nothing that moves by itself, such as a last use.
    pub(crate) fn of(settings: &impl Serialize) -> Self {
        Self(EntityTag::new_strong(fingerprint(&[json::text(settings).as_bytes()]).simple().to_string()))
    }
}

/// A JSON reply with its `ETag`.
pub(crate) struct Tagged<T>(pub(crate) Tag, pub(crate) T);

impl<T: Serialize> Responder for Tagged<T> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        let Self(Tag(tag), resource) = self;
        HttpResponse::Ok().insert_header(ETag(tag)).json(resource)
    }
}

pub(crate) struct IfMatch(Option<header::IfMatch>);

impl IfMatch {
    /// `current` must have been read under the change's lock. It is `None` for a resource that does not exist.
    pub(crate) fn check(&self, current: impl Into<Option<Tag>>) -> Result<()> {
        let holds = match (&self.0, current.into()) {
            (None, _) | (Some(header::IfMatch::Any), Some(_)) => true,
            // A proxy that compresses a reply marks its tag as weak, and the client sends that back.
            (Some(header::IfMatch::Items(known)), Some(Tag(tag))) => known.iter().any(|known| known.weak_eq(&tag)),
            (Some(_), None) => false,
        };
        if holds {
            return Ok(());
        }
        let message = "This has changed since it was read, so nothing was saved. Read it again, and send its `ETag`.";
        Err(Error::new(Code::PreconditionFailed, message))
    }
}

impl FromRequest for IfMatch {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        // A header that cannot be read matches nothing.
        let read = || header::IfMatch::parse(request).unwrap_or(header::IfMatch::Items(Vec::new()));
        ready(Ok(Self(request.headers().contains_key(header::IF_MATCH).then(read))))
    }
}

impl IntoParams for IfMatch {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        vec![super::header_parameter(
            "If-Match",
            "The `ETag` that a GET gave. If the resource has changed since, this is 412.",
        )]
    }
}
