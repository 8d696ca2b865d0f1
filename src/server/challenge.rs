//! Tells a caller whose token was refused from one that sent none (RFC 6750, 3.1). Clients renew a token on that.

use actix_web::dev::ServiceResponse;
use actix_web::http::header::{HeaderValue, WWW_AUTHENTICATE};

use super::cors;
use crate::base::http::credential;

/// Only at the routes for callers. Elsewhere a 401 can be for a password, beside a token that is good.
pub(super) fn name_bad_token<B>(response: &mut ServiceResponse<B>) {
    let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|challenge| challenge.to_str().ok());
    let Some(parameters) = challenge.and_then(|challenge| challenge.strip_prefix("Bearer")) else { return };
    if credential(response.request()).is_none() || !cors::is_open(response.request().path()) {
        return;
    }
    let separator = if parameters.is_empty() { "" } else { "," };
    if let Ok(challenge) = HeaderValue::try_from(format!(r#"Bearer error="invalid_token"{separator}{parameters}"#)) {
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
}
