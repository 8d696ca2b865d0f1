//! Lets a web page on any origin read cards and call agents. No cookie opens these routes, so a page can do only what
//! its own key or token allows. Every other route stays closed to other origins.

use actix_cors::Cors;

use crate::base::limits::allowance;
use crate::base::telemetry::request_trace;

const OPEN_PATHS: [&str; 7] = [
    "/api/v1/a2a",
    "/api/a2a",
    "/api/v1/mcp",
    "/api/v1/openai",
    "/api/v1/oauth/token",
    "/api/v1/oauth/revoke",
    "/.well-known",
];
const EXPOSED_HEADERS: [&str; 8] = [
    "x-should-retry",
    "mcp-session-id",
    "a2a-extensions",
    "x-a2a-extensions",
    "etag",
    "retry-after",
    "www-authenticate",
    request_trace::ID_HEADER,
];
/// The longest that Chromium keeps a preflight's answer.
const PREFLIGHT_SECONDS: usize = 2 * 3600;

pub(crate) fn policy() -> Cors {
    Cors::default()
        .allowed_origin_fn(|_, request| is_open(request.uri.path()))
        // The console's own requests name an origin too. It is the browser that refuses the others.
        .block_on_origin_mismatch(false)
        .allowed_methods(["GET", "POST", "DELETE"])
        .allow_any_header()
        .expose_headers(EXPOSED_HEADERS.into_iter().chain(allowance::HEADERS))
        .max_age(PREFLIGHT_SECONDS)
}

pub(super) fn is_open(path: &str) -> bool {
    OPEN_PATHS.iter().filter_map(|open| path.strip_prefix(open)).any(|rest| rest.is_empty() || rest.starts_with('/'))
}
