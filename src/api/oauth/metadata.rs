//! How a client finds the authorization server (RFC 9728), and learns what that does (RFC 8414).

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, get};
use serde_json::json;

use crate::api::app::App;
use crate::base::error::{Error, Result};
use crate::base::http::caching;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::access::presented::Audience;
use crate::features::oauth::{AUTHORIZE_PATH, SCOPE, TOKEN_PATH};

const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";

pub(super) fn configure(routes: &mut Routes) {
    routes.service(get_authorization_server).service(get_protected_resource);
    let of_endpoint = actix_web::web::resource(format!("{RESOURCE_PATH}/{{path:.*}}")).get(describe_resource);
    routes.undocumented(|config| config.service(of_endpoint));
}

/// The `WWW-Authenticate` header of a 401 from the endpoint at `resource_path`.
pub(crate) fn challenge(base_url: &str, resource_path: &str) -> String {
    // The path comes from the request, and must not be able to end the quoted string.
    let path = if Audience::of_path(resource_path).is_some() { resource_path } else { "" };
    format!(r#"Bearer resource_metadata="{base_url}{RESOURCE_PATH}{path}", scope="{SCOPE}""#)
}

/// The authorization server's metadata
#[utoipa::path(tag = "oauth", security(()), responses((status = 200, body = Object), (status = 304), Problem))]
#[get("/.well-known/oauth-authorization-server")]
async fn get_authorization_server(app: Data<App>, request: HttpRequest) -> HttpResponse {
    let base_url = &app.base_url;
    let client_authentication = ["client_secret_basic", "client_secret_post", "none"];
    let metadata = json!({
        "issuer": base_url,
        "authorization_endpoint": format!("{base_url}{AUTHORIZE_PATH}"),
        "token_endpoint": format!("{base_url}{TOKEN_PATH}"),
        "revocation_endpoint": format!("{base_url}/api/v1/oauth/revoke"),
        "scopes_supported": [SCOPE],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
        "token_endpoint_auth_methods_supported": client_authentication,
        "revocation_endpoint_auth_methods_supported": client_authentication,
        "code_challenge_methods_supported": ["S256"],
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": true,
    });
    caching::public_document(&request, &metadata, &metadata.to_string())
}

/// The metadata of the whole server as a resource
///
/// Add an endpoint's path, such as `/api/v1/mcp`, for its own. That does not tell whether an agent exists.
#[utoipa::path(tag = "oauth", security(()), responses((status = 200, body = Object), (status = 304), Problem))]
#[get("/.well-known/oauth-protected-resource")]
async fn get_protected_resource(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    describe_resource(app, request).await
}

async fn describe_resource(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    let path = request.path().trim_start_matches(RESOURCE_PATH).trim_end_matches('/');
    if !path.is_empty() && Audience::of_path(path).is_none() {
        return Err(Error::not_found("resource"));
    }
    let metadata = json!({
        "resource": format!("{}{path}", app.base_url),
        "authorization_servers": [app.base_url],
        "scopes_supported": [SCOPE],
        "bearer_methods_supported": ["header"],
    });
    Ok(caching::public_document(&request, &metadata, &metadata.to_string()))
}
