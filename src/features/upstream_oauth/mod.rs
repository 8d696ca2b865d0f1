//! Portico as the OAuth client of connectors and remote agents.
//!
//! [`discovery`] finds a resource's authorization server, [`consent`] gets an admin's consent there, [`tokens`] gives and
//! renews access tokens, and [`status`] tells the owner how that is going. `rows` stores them.

pub(crate) mod consent;
mod discovery;
mod registration;
mod rows;
pub(crate) mod status;
pub(crate) mod tokens;

use serde::{Deserialize, Serialize};
use url::{Position, Url};
use uuid::Uuid;

pub(crate) use self::registration::{client_document, redirect_uri};
pub(crate) use self::rows::forget_all_but;
use crate::base::error::Result;
use crate::base::json;
use crate::base::outbound::oauth::OAuthClient;
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{Outbound, UrlTrust};
use crate::base::secrets::{MasterKey, Secret, fingerprint, hmac_sha256};
use crate::model::ids::{OrgId, UpstreamTokenId};
use crate::model::upstream_oauth::{Grant, OAuthSecrets, OAuthSettings};

/// A connector or a remote agent.
pub(crate) struct Resource {
    pub(crate) org_id: OrgId,
    pub(crate) id: Uuid,
    /// With any sealed part.
    pub(crate) url: Url,
    pub(crate) purpose: Purpose,
    pub(crate) set_by_operator: bool,
}

/// A resource that takes OAuth.
pub(crate) struct Upstream {
    /// Of its tokens. It changes with anything that they were issued for.
    pub(crate) id: UpstreamTokenId,
    resource: Resource,
    settings: OAuthSettings,
    client_secret: Option<Secret>,
    token_url_set_by_operator: bool,
}

impl Upstream {
    pub(crate) fn new(resource: Resource, settings: &OAuthSettings, secrets: OAuthSecrets, key: &MasterKey) -> Self {
        // A consent outlives a change of the client's secret. A token that the secret alone bought does not.
        let paid_with = secrets.client_secret.as_ref().filter(|_| settings.grant == Grant::ClientCredentials);
        let paid_with = paid_with.map(|secret| hmac_sha256(&key.derive("upstream token"), secret.as_bytes()));
        let OAuthSettings { grant, token_url, client_id, scope, audience, .. } = settings;
        let url = &resource.url[..Position::AfterPath];
        let terms = (resource.org_id, resource.id, url, grant, token_url, client_id, scope, audience, paid_with);
        Self {
            id: UpstreamTokenId::from_uuid(fingerprint(&[json::text(&terms).as_bytes()])),
            resource,
            settings: settings.clone(),
            client_secret: secrets.client_secret.map(Secret::new),
            token_url_set_by_operator: secrets.set_by_operator,
        }
    }

    pub(crate) fn client_secret(&self) -> Option<&Secret> {
        self.client_secret.as_ref()
    }

    fn token_url(&self) -> Option<Url> {
        self.settings.token_url.as_deref()?.trim().parse().ok()
    }

    /// A platform admin's say-so covers the URL that they gave. A server cannot pass it on to another host.
    fn trust_in(&self, url: &Url) -> UrlTrust {
        let set_by_operator = if self.token_url().as_ref() == Some(url) {
            self.token_url_set_by_operator
        } else {
            self.resource.set_by_operator && url.origin() == self.resource.url.origin()
        };
        UrlTrust::of(set_by_operator, self.resource.purpose)
    }

    /// What a request for a token or a consent says of where the token is to be used.
    fn target<'a>(&'a self, client: &'a Client) -> Vec<(&'a str, &'a str)> {
        let audience = self.settings.audience.as_deref().map(str::trim);
        let resource = client.resource.as_deref().or(audience.filter(|audience| Url::parse(audience).is_ok()));
        let named = [("resource", resource), ("audience", audience)];
        named.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    fn oauth_client<'a>(&'a self, client: &'a Client, outbound: &'a Outbound) -> OAuthClient<'a> {
        OAuthClient {
            outbound,
            trust: self.trust_in(&client.token_url),
            token_url: client.token_url.clone(),
            client_id: &client.id,
            client_secret: client.issued_secret.as_ref().or(self.client_secret.as_ref()),
            secret_in_form: client.secret_in_form,
        }
    }
}

/// Refuses a `token_url` that the address policy would, as it is saved.
pub(crate) async fn check_address(
    outbound: &Outbound,
    root: &str,
    settings: &OAuthSettings,
    trust: UrlTrust,
) -> Result<()> {
    let Some(url) = &settings.token_url else { return Ok(()) };
    outbound.check(&format!("{root}.token_url"), url, trust).await.map(drop)
}

/// Portico as one authorization server knows it. It is only ever written to be sealed.
#[derive(Clone, Serialize, Deserialize)]
struct Client {
    token_url: Url,
    id: String,
    /// From registering.
    #[serde(serialize_with = "in_the_clear")]
    issued_secret: Option<Secret>,
    secret_in_form: bool,
    /// The resource's own name for itself, and the scope to ask for.
    resource: Option<String>,
    scope: Option<String>,
}

fn in_the_clear<S: serde::Serializer>(secret: &Option<Secret>, serializer: S) -> Result<S::Ok, S::Error> {
    secret.as_ref().map(Secret::expose).serialize(serializer)
}
