//! Every route, and what happens around each request.

use std::sync::LazyLock;
use std::time::Duration;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::error::InternalError;
use actix_web::http::Method;
use actix_web::http::header::{CACHE_CONTROL, HeaderMap, HeaderName, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use actix_web::middleware::Next;
use actix_web::{HttpResponse, ResponseError, get, web};

use crate::api;
use crate::api::app;
use crate::base::error::Result;
use crate::base::http::problem::Problem;
use crate::base::http::reply::Reply;
use crate::base::http::routes::Routes;
use crate::base::http::unknown_route;
use crate::base::limits::allowance;
use crate::base::memory::{self, Scope};
use crate::base::telemetry::request_trace::{self, RequestTrace};
use crate::doors::{a2a, chat, coordination, mcp, openai};

/// How long a request may take while the database is down. That is enough for a route that needs no database, and for
/// a door to refuse in its own format. Any other request is waiting for a connection that will not come.
const TIMEOUT_IN_OUTAGE: Duration = Duration::from_millis(500);

/// Routes are tried in order, so the A2A endpoint comes first.
pub(crate) fn configure(routes: &mut Routes) {
    routes
        .configure(a2a::routes::configure)
        .configure(mcp::routes::configure)
        .configure(a2a::rest::configure)
        .configure(a2a::directory::configure)
        .configure(a2a::channel::configure)
        .configure(a2a::simple::configure)
        .configure(a2a::files::configure)
        .configure(coordination::routes::configure)
        .configure(openai::routes::configure)
        .configure(api::auth::configure)
        .configure(api::password_reset::configure)
        .configure(api::sso::configure)
        .configure(api::oauth::configure)
        .configure(api::users::configure)
        .configure(api::tokens::configure)
        .configure(api::orgs::configure)
        .configure(api::configuration::configure)
        .configure(api::providers::configure)
        .configure(api::connectors::configure)
        .configure(api::upstream_consent::configure)
        .configure(api::knowledge::configure)
        .configure(api::approvals::configure)
        .configure(api::agents::configure)
        .configure(api::keys::configure)
        .configure(api::conversations::configure)
        .configure(api::stats::configure)
        .configure(api::callers::configure)
        .configure(chat::configure)
        .configure(api::channels::configure)
        .configure(api::webhooks::configure)
        .configure(api::signing::configure)
        .configure(api::billing::configure)
        .configure(api::usage::configure)
        .configure(api::audit::configure)
        .configure(super::operations::configure)
        .service(openapi_document)
        .configure(super::console::configure)
        .undocumented(|config| config.default_service(web::to(unknown_route)));
}

pub(crate) fn document() -> serde_json::Value {
    serde_json::json!(super::openapi::describe(configure))
}

/// Gives each request a trace and a share of the memory budget, and each response the common headers.
pub(super) async fn around_request(
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse<impl MessageBody>, actix_web::Error> {
    strip_trailing_slash(&mut request);
    let trace = RequestTrace::begin(request.path(), |name| request.headers().get(name).map(HeaderValue::as_bytes));
    let request_id = HeaderValue::try_from(trace.id.to_string())?;
    let outage = app::app_of(request.request()).health.check().err();
    let method = request.method().clone();
    let scope = Scope::of_request(&app::app_of(request.request()).memory);
    let answering = allowance::with_headers(trace.run(scope.run(next.call(request))));
    let (response, limit_headers) = match outage {
        None => answering.await,
        Some(outage) => match tokio::time::timeout(TIMEOUT_IN_OUTAGE, answering).await {
            Ok(answered) => answered,
            Err(_) => {
                trace.end(method.as_str(), String::new(), outage.code.http_status());
                let mut refusal = outage.error_response();
                add_common_headers(refusal.headers_mut(), request_id);
                return Err(InternalError::from_response(outage, refusal).into());
            }
        },
    };
    let mut response = response?.map_into_boxed_body().map_body(|_, body| Reply::new(body, scope.clone()));
    // A reply that is too large for the memory budget is dropped, but only for a GET. Any other method has already had
    // its effect, and the caller must learn of it.
    if method == Method::GET && !response.response().body().is_within_share() {
        response = response.error_response(memory::overloaded()).map_body(|_, body| Reply::new(body, scope));
    }
    for (name, value) in limit_headers {
        response.headers_mut().insert(HeaderName::from_static(name), value.into());
    }
    trace.end(method.as_str(), response.request().match_pattern().unwrap_or_default(), response.status().as_u16());
    add_common_headers(response.headers_mut(), request_id);
    super::challenge::name_bad_token(&mut response);
    Ok(response)
}

fn add_common_headers(headers: &mut HeaderMap, request_id: HeaderValue) {
    headers.insert(HeaderName::from_static(request_trace::ID_HEADER), request_id);
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if !headers.contains_key(CACHE_CONTROL) {
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
}

/// Lets an A2A URL end in a slash, as it does when a client joins an empty path to it.
fn strip_trailing_slash(request: &mut ServiceRequest) {
    let Some(path) = request.path().strip_suffix('/') else { return };
    if !path.starts_with("/api/v1/a2a/") && !path.starts_with("/api/a2a") {
        return;
    }
    if let Ok(uri) = format!("{path}?{}", request.query_string()).parse() {
        request.match_info_mut().get_mut().update(&uri);
        request.head_mut().uri = uri;
    }
}

/// This document
#[utoipa::path(tag = "operations", security(()), responses((status = 200, body = Object), Problem))]
#[get("/api/openapi.json")]
async fn openapi_document() -> HttpResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| document().to_string());
    HttpResponse::Ok().content_type("application/json").body(DOCUMENT.as_str())
}
