//! Finds a resource's authorization server as MCP says to: by its challenge, its metadata (RFC 9728), and then the
//! server's own (RFC 8414 or OpenID). An error is a cause in plain words.

use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;
use reqwest::Method;
use reqwest::header::WWW_AUTHENTICATE;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::Upstream;
use crate::base::outbound::oauth::{self, ServerMetadata};
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{self, HttpError, Outbound};
use crate::base::secrets::urls;

const TIMEOUT: Duration = Duration::from_secs(20);
const CHALLENGE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SERVERS: usize = 3;
const MAX_SCOPE_BYTES: usize = 4096;

static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([A-Za-z_]+)\s*=\s*(?:"([^"]*)"|([^\s,]+))"#).expect("a valid pattern"));

pub(super) struct Discovered {
    pub(super) server: ServerMetadata,
    /// What the resource calls itself.
    pub(super) resource: String,
    /// The owner's, or else the one that the resource asks for.
    pub(super) scope: Option<String>,
}

#[derive(Default)]
struct Challenge {
    metadata_url: Option<String>,
    scope: Option<String>,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

pub(super) async fn discover(upstream: &Upstream, outbound: &Outbound) -> Result<Discovered, String> {
    let search = Search { upstream, outbound };
    let found = tokio::time::timeout(TIMEOUT, Box::pin(search.run())).await;
    found.map_err(|_| "its authorization server was not found in time".to_owned())?
}

/// Checks a URL that a server has named. The address policy is applied as it is requested.
pub(super) fn named_url(upstream: &Upstream, what: &str, text: &str) -> Result<Url, String> {
    let url = outbound::parse_url(what, text).map_err(|_| format!("its {what} is not an http or https URL"))?;
    if upstream.resource.url.scheme() == "https" && url.scheme() != "https" {
        return Err(format!("its {what} is not an https URL"));
    }
    Ok(url)
}

struct Search<'a> {
    upstream: &'a Upstream,
    outbound: &'a Outbound,
}

impl Search<'_> {
    async fn run(&self) -> Result<Discovered, String> {
        let url = &self.upstream.resource.url;
        let challenge = self.challenge().await.map_err(|error| error.to_string())?;
        let (resource, issuers, listed_scope) = match self.resource_metadata(&challenge).await? {
            Some(metadata) => {
                (metadata.resource, metadata.authorization_servers, metadata.scopes_supported.map(|all| all.join(" ")))
            }
            // In MCP 2025-03-26, the resource's origin is its authorization server.
            None => {
                let origins = self.upstream.token_url().into_iter().chain([url.clone()]);
                (urls::shown(url.as_str()), origins.map(|url| url.origin().ascii_serialization()).collect(), None)
            }
        };
        let asked = challenge.scope.or(listed_scope).filter(|scope| (1..=MAX_SCOPE_BYTES).contains(&scope.len()));
        let scope = self.upstream.settings.scope.as_deref().map(|scope| scope.trim().to_owned()).or(asked);
        let mut first_failure = None;
        for issuer in issuers.iter().take(MAX_SERVERS) {
            match self.server_metadata(issuer).await {
                Ok(server) => return Ok(Discovered { server, resource, scope }),
                Err(cause) => first_failure = first_failure.or(Some(cause)),
            }
        }
        Err(first_failure.unwrap_or_else(|| "its metadata names no authorization server".into()))
    }

    /// Asks with no credentials, for something that runs nothing: a ping, or of an agent an empty body.
    async fn challenge(&self) -> Result<Challenge, HttpError> {
        let url = &self.upstream.resource.url;
        let request = self.outbound.request(self.upstream.trust_in(url), Method::POST, url)?;
        let request = request.header("accept", "application/json, text/event-stream").header("connection", "close");
        let request = if self.upstream.resource.purpose == Purpose::Connector {
            request.json(&json!({"jsonrpc": "2.0", "id": 0, "method": "ping"}))
        } else {
            request.header("content-type", "application/json").header("content-length", "0")
        };
        let response = request.timeout(CHALLENGE_TIMEOUT).send().await?;
        let mut challenge = Challenge::default();
        let values = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        for found in values.flat_map(|value| PARAMETER.captures_iter(value)) {
            let value = found.get(2).or(found.get(3)).map(|value| value.as_str().to_owned());
            match found[1].to_ascii_lowercase().as_str() {
                "resource_metadata" => challenge.metadata_url = value,
                "scope" => challenge.scope = value,
                _ => {}
            }
        }
        Ok(challenge)
    }

    /// `None` if it publishes none.
    async fn resource_metadata(&self, challenge: &Challenge) -> Result<Option<ResourceMetadata>, String> {
        const NAME: &str = "oauth-protected-resource";
        let url = &self.upstream.resource.url;
        let metadata: ResourceMetadata = match &challenge.metadata_url {
            Some(named) => {
                let found = self.first_of(vec![named_url(self.upstream, "metadata's URL", named)?]).await;
                found.map_err(|cause| format!("its metadata could not be read: {cause}"))?
            }
            None => match self.first_of(vec![well_known(url, NAME, url.path()), well_known(url, NAME, "")]).await {
                Ok(metadata) => metadata,
                Err(_) => return Ok(None),
            },
        };
        // Otherwise a server could collect a token that is meant for another.
        if !covers(&metadata.resource, url) {
            return Err("its metadata is that of another resource".into());
        }
        Ok(Some(metadata))
    }

    async fn server_metadata(&self, issuer: &str) -> Result<ServerMetadata, String> {
        const OPENID: &str = "openid-configuration";
        let url = named_url(self.upstream, "authorization server", issuer)?;
        let mut appended = url.clone();
        appended.set_path(&format!("{}/.well-known/{OPENID}", url.path().trim_end_matches('/')));
        let inserted = ["oauth-authorization-server", OPENID].map(|name| well_known(&url, name, url.path()));
        let found = self.first_of(inserted.into_iter().chain([appended]).collect()).await;
        let server: ServerMetadata =
            found.map_err(|cause| format!("its authorization server's metadata could not be read: {cause}"))?;
        if server.issuer.trim_end_matches('/') != issuer.trim_end_matches('/') {
            return Err("its authorization server's metadata is that of another issuer".into());
        }
        match self.upstream.token_url() {
            Some(given) if given != server.token_endpoint => {
                Err("its authorization server's token endpoint is not `token_url`".into())
            }
            Some(_) => Ok(server),
            None => named_url(self.upstream, "token endpoint", server.token_endpoint.as_str()).map(|_| server),
        }
    }

    async fn first_of<T: DeserializeOwned>(&self, mut urls: Vec<Url>) -> Result<T, String> {
        urls.dedup();
        let mut first_failure = None;
        for url in urls {
            match oauth::get_json(self.outbound, self.upstream.trust_in(&url), &url, None).await {
                Ok(document) => return Ok(document),
                Err(cause) => first_failure = first_failure.or(Some(cause)),
            }
        }
        Err(first_failure.unwrap_or_default())
    }
}

fn well_known(on: &Url, name: &str, path: &str) -> Url {
    let mut url = on.clone();
    url.set_path(&format!("/.well-known/{name}{}", path.trim_end_matches('/')));
    url.set_query(None);
    url
}

/// Whether `url` is the resource, or lies below it.
fn covers(resource: &str, url: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    let resource = outbound::parse_url("resource", resource);
    resource.is_ok_and(|resource| resource.origin() == url.origin() && folder(url).starts_with(&folder(&resource)))
}
