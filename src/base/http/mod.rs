//! What all HTTP routes share.

pub(crate) mod body;
pub(crate) mod caching;
pub(crate) mod client;
pub(crate) mod in_path;
pub(crate) mod listing;
pub(crate) mod problem;
pub(crate) mod reply;
pub(crate) mod routes;
pub(crate) mod sse;
pub(crate) mod versions;

use std::future::{Ready, ready};
use std::str::FromStr;

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::web::Json;
use actix_web::{FromRequest, HttpRequest, HttpResponse};
use serde::{Deserialize, Deserializer};
use utoipa::openapi::Required;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};

use super::error::{Code, Error, Result};
use super::schema;
use super::secrets::{self, Secret};

pub(crate) type Created<T> = (Json<T>, StatusCode);

pub(crate) fn created<T>(resource: T) -> Created<T> {
    (Json(resource), StatusCode::CREATED)
}

pub(crate) fn no_content() -> HttpResponse {
    HttpResponse::NoContent().finish()
}

pub(crate) fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a [u8]> {
    request.headers().get(name).map(|value| value.as_bytes().trim_ascii()).filter(|value| !value.is_empty())
}

/// An optional header, for the OpenAPI document.
pub(crate) fn header_parameter(name: &str, description: &str) -> Parameter {
    let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Header).required(Required::False);
    parameter.description(Some(description)).schema(Some(schema::string())).build()
}

/// Sends a browser to a page of the console, with the request's query.
pub(crate) fn pass_on_to_console(base_url: &str, page: &str, request: &HttpRequest) -> HttpResponse {
    let location = format!("{base_url}/#{page}?{}", request.query_string());
    HttpResponse::SeeOther()
        .insert_header(("location", location))
        .insert_header(("referrer-policy", "no-referrer"))
        .finish()
}

pub(crate) fn credential(request: &HttpRequest) -> Option<Secret> {
    credential_in(|name| request.headers().get(name)?.to_str().ok())
}

/// The `Authorization` header's token, or else the API key in `X-API-Key`. Headers may be HTTP's or gRPC's.
pub(crate) fn credential_in<'a>(header: impl Fn(&'static str) -> Option<&'a str>) -> Option<Secret> {
    let token = header("authorization").and_then(token_in).filter(|token| !token.expose().is_empty());
    token.or_else(|| {
        header("x-api-key").map(str::trim).filter(|key| key.starts_with(secrets::API_KEY_PREFIX)).map(Secret::new)
    })
}

/// With or without `Bearer`.
fn token_in(authorization: &str) -> Option<Secret> {
    let value = authorization.trim();
    match value.split_once(' ') {
        Some((scheme, token)) => scheme.eq_ignore_ascii_case("bearer").then(|| Secret::new(token.trim())),
        None => Some(Secret::new(value)),
    }
}

/// A route's path parameters. One that cannot be an id names nothing, so it is a 404.
pub(crate) struct PathParams(pub(crate) HttpRequest);

impl PathParams {
    pub(crate) fn text(&self, name: &str) -> &str {
        self.0.match_info().query(name)
    }

    pub(crate) fn id<Id: FromStr>(&self, name: &str, what: &str) -> Result<Id> {
        self.text(name).parse().map_err(|_| Error::not_found(what))
    }
}

impl FromRequest for PathParams {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Ok(Self(request.clone())))
    }
}

/// For a PATCH field that can be left out (`None`), cleared (`Some(None)`) or set.
pub(crate) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

pub(crate) async fn unknown_route(request: HttpRequest) -> Result<HttpResponse> {
    let message = format!("There is no route {} {}. See /api/docs/.", request.method(), request.path());
    Err(Error::new(Code::NotFound, message))
}
