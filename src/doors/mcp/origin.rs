//! Which web pages may call. MCP has every server check `Origin`, against DNS rebinding.

use actix_web::HttpRequest;
use url::Url;

use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::header;
use crate::base::outbound::is_loopback;

pub(super) fn check(app: &App, request: &HttpRequest) -> Result<()> {
    let Some(origin) = header(request, "origin").map(String::from_utf8_lossy) else { return Ok(()) };
    let mut listed = app.settings.mcp_origins.iter().map(|listed| listed.trim().trim_end_matches('/'));
    if listed.any(|listed| listed == "*" || listed.eq_ignore_ascii_case(&origin)) || is_own_or_local(app, &origin) {
        return Ok(());
    }
    let message =
        format!("Pages at {origin:.200} may not call over MCP. The operator can list it in PORTICO_MCP_ORIGINS.");
    Err(Error::new(Code::Forbidden, message))
}

/// A page on the user's own machine, such as an inspector, is not one that a name was rebound for.
fn is_own_or_local(app: &App, origin: &str) -> bool {
    let Ok(page) = Url::parse(origin) else { return false };
    is_loopback(&page) || Url::parse(&app.base_url).is_ok_and(|own| own.origin() == page.origin())
}
