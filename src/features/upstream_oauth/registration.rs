//! How Portico introduces itself to an authorization server: by the owner's client id, by a client ID metadata document,
//! or by registering (RFC 7591).

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::discovery::{self, Discovered};
use super::{Client, Upstream};
use crate::base::outbound::{Outbound, is_loopback, oauth};
use crate::base::secrets::Secret;

/// The flow, which holds both, must fit in a request.
const MAX_CREDENTIAL_BYTES: usize = 8192;

/// Each resource has its own, so that one's server cannot have a code for another's sent to it.
pub(crate) fn redirect_uri(base_url: &str, resource_id: Uuid) -> String {
    format!("{base_url}/api/v1/upstream-oauth/{resource_id}/callback")
}

fn document_url(base_url: &str, resource_id: Uuid) -> String {
    format!("{base_url}/api/v1/upstream-oauth/{resource_id}/client.json")
}

/// The client ID metadata document. It tells nothing of the resource, not even that it exists.
pub(crate) fn client_document(base_url: &str, resource_id: Uuid) -> Value {
    let mut document = description(base_url, resource_id, "none");
    document["client_id"] = document_url(base_url, resource_id).into();
    document
}

fn description(base_url: &str, resource_id: Uuid, auth_method: &str) -> Value {
    // OpenID servers let only a native client come back to a loopback address.
    let is_local = base_url.starts_with("http:") && Url::parse(base_url).is_ok_and(|url| is_loopback(&url));
    json!({
        "client_name": "Portico",
        "client_uri": base_url,
        "application_type": if is_local { "native" } else { "web" },
        "redirect_uris": [redirect_uri(base_url, resource_id)],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": auth_method,
    })
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<Secret>,
    token_endpoint_auth_method: Option<String>,
}

impl Discovered {
    pub(super) fn client(&self, id: &str) -> Client {
        Client {
            token_url: self.server.token_endpoint.clone(),
            id: id.trim().to_owned(),
            issued_secret: None,
            secret_in_form: self.server.wants_secret_in_form(),
            resource: Some(self.resource.clone()),
            scope: self.scope.clone(),
        }
    }
}

pub(super) async fn client_for_consent(
    upstream: &Upstream,
    found: &Discovered,
    outbound: &Outbound,
    base_url: &str,
) -> Result<Client, String> {
    let server = &found.server;
    if let Some(id) = &upstream.settings.client_id {
        return Ok(found.client(id));
    }
    // Such a client's id must be an https URL.
    if server.client_id_metadata_document_supported == Some(true) && base_url.starts_with("https:") {
        return Ok(found.client(&document_url(base_url, upstream.resource.id)));
    }
    let Some(endpoint) = &server.registration_endpoint else {
        return Err("its authorization server lets no client register, so `oauth` needs a `client_id`".into());
    };
    let url = discovery::named_url(upstream, "registration endpoint", endpoint)?;
    let is_listed = |method: &&str| server.takes_auth_method(method);
    let method = ["client_secret_basic", "client_secret_post", "none"].into_iter().find(is_listed);
    let method = method.unwrap_or("client_secret_basic");
    let description = description(base_url, upstream.resource.id, method);
    let request = outbound.request(upstream.trust_in(&url), Method::POST, &url);
    let request = request.map(|request| request.json(&description));
    let registered: Registered = oauth::json_reply(request, &[StatusCode::CREATED, StatusCode::OK])
        .await
        .map_err(|cause| format!("Portico could not register at its authorization server: {cause}"))?;
    let method = registered.token_endpoint_auth_method.as_deref().unwrap_or(method);
    let issued_secret = registered.client_secret.filter(|secret| method != "none" && !secret.expose().is_empty());
    let secret_bytes = issued_secret.as_ref().map_or(0, |secret| secret.expose().len());
    if registered.client_id.is_empty() || registered.client_id.len() + secret_bytes > MAX_CREDENTIAL_BYTES {
        return Err("its authorization server gave Portico no usable client id".into());
    }
    Ok(Client { issued_secret, secret_in_form: method == "client_secret_post", ..found.client(&registered.client_id) })
}
