//! One sign-in at an organization's provider.
//!
//! What must be remembered meanwhile is sealed, and kept by the browser that began it. So nothing is stored for a stranger,
//! and a callback that is opened in any other browser signs nobody in.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use uuid::Uuid;

use super::trust;
use crate::base::clock;
use crate::base::error::{Code, Error, OrInternal, Result};
use crate::base::outbound::Outbound;
use crate::base::outbound::oauth::{self, OAuthClient, ServerMetadata};
use crate::base::secrets::{MasterKey, Secret};
use crate::features::access::jwt::TokenGate;
use crate::features::channels::config::MAX_CLAIM_BYTES;
use crate::model::ids::{LoginId, OrgId};
use crate::store::entity::sso::Model;

pub(super) const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";
const LIFETIME: TimeDelta = TimeDelta::minutes(15);

pub(crate) struct Provider<'a> {
    pub(crate) sso: &'a Model,
    pub(crate) outbound: &'a Outbound,
    pub(crate) master_key: &'a MasterKey,
    pub(crate) base_url: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Flow {
    state: String,
    nonce: String,
    verifier: String,
    metadata: ServerMetadata,
    linking: Option<LoginId>,
    expires_at: DateTime<Utc>,
}

/// Whom the provider vouches for.
pub(crate) struct Claims {
    pub(super) subject: String,
    pub(super) email: Option<String>,
    pub(super) email_verified: bool,
    /// The login of the member who began this sign-in to link their own account.
    pub(super) linking: Option<LoginId>,
}

/// Each organization has its own, so that one's provider cannot have a code for another's sent to it.
pub(crate) fn redirect_uri(base_url: &str, org_id: OrgId) -> String {
    format!("{base_url}/api/v1/auth/sso/{org_id}/callback")
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::SsoFailed, format!("The identity provider could not be used: {cause}."))
}

impl Provider<'_> {
    /// The inner error is a provider that gives no discovery document, which may pass.
    pub(crate) async fn discover(&self) -> Result<Result<ServerMetadata, String>> {
        let url = Url::parse(&format!("{}{DISCOVERY_PATH}", self.sso.issuer.trim_end_matches('/'))).or_internal()?;
        let metadata: ServerMetadata = match oauth::get_json(self.outbound, trust(self.sso), &url, None).await {
            Ok(metadata) => metadata,
            Err(cause) => return Ok(Err(cause)),
        };
        // People drop or add the last slash, which cannot make it another issuer.
        if metadata.issuer.trim_end_matches('/') != self.sso.issuer.trim_end_matches('/') {
            return Err(Error::invalid("issuer", format!("is {:.200} in its own discovery document", metadata.issuer)));
        }
        Ok(Ok(metadata))
    }

    /// Gives where to send the browser, and the flow for it to keep.
    pub(crate) async fn start(&self, linking: Option<LoginId>) -> Result<(Url, String)> {
        let metadata = self.discover().await?.map_err(failed)?;
        let endpoint =
            metadata.authorization_endpoint.as_ref().ok_or_else(|| failed("it has no authorization endpoint"))?;
        let nonce = Uuid::new_v4().simple().to_string();
        let params = [("scope", "openid email profile"), ("nonce", &nonce)];
        let authorization =
            self.client(&metadata, None).authorize(endpoint, &self.redirect()?, &params).map_err(failed)?;
        let oauth::Authorization { url, state, verifier } = authorization;
        let flow = Flow { state, nonce, verifier, metadata, linking, expires_at: clock::now() + LIFETIME };
        Ok((url, self.master_key.seal_as_text(self.sso.registration, &flow)))
    }

    pub(crate) async fn finish(&self, tokens: &TokenGate, flow: &str, state: &str, code: &str) -> Result<Claims> {
        let flow: Option<Flow> = self.master_key.open_text(self.sso.registration, flow);
        let Some(flow) = flow.filter(|flow| flow.state == state && flow.expires_at > clock::now()) else {
            return Err(Error::invalid(
                "state",
                "is not that of a sign-in which this browser began in the last 15 minutes",
            ));
        };
        let Flow { metadata, nonce, verifier, linking, .. } = flow;
        let secret = self.master_key.open(self.sso.id, &self.sso.sealed_secret)?;
        let client = self.client(&metadata, Some(&secret));
        let granted = client.exchange_code(code, &verifier, &self.redirect()?, &[]).await.map_err(failed)?;
        let id_token = granted.id_token.ok_or_else(|| failed("it gave no ID token"))?;
        let jwks_url = metadata.jwks_uri.as_deref().ok_or_else(|| failed("it publishes no keys"))?;
        let verified =
            tokens.verify_id_token(&id_token, &metadata.issuer, &self.sso.client_id, jwks_url, trust(self.sso));
        let mut claims = verified
            .await
            .map_err(|why| failed(format!("its ID token is not valid. {}", why.trim_end_matches('.'))))?;
        if claims["nonce"] != nonce {
            return Err(failed("its ID token is for another sign-in"));
        }
        let subject =
            claims["sub"].as_str().filter(|text| (1..=MAX_CLAIM_BYTES).contains(&text.len()) && !text.contains('\0'));
        let subject = subject.ok_or_else(|| failed("its ID token has no usable `sub`"))?.to_owned();
        // The specification lets a provider give the email only here.
        if let (None, Some(url)) = (claims.get("email"), &metadata.userinfo_endpoint) {
            let profile = oauth::get_json::<Value>(self.outbound, trust(self.sso), url, Some(&granted.access_token));
            let profile = profile.await.map_err(failed)?;
            if profile["sub"] == subject && profile.get("email").is_some() {
                claims = profile;
            }
        }
        // Entra ID often has only a user name, and Cognito sends the flag as a string.
        let email = claims["email"].as_str().or(claims["preferred_username"].as_str()).map(String::from);
        let flag = &claims["email_verified"];
        let email_verified = claims["email"].is_string() && (flag == true || flag == "true");
        Ok(Claims { subject, email, email_verified, linking })
    }

    fn redirect(&self) -> Result<Url> {
        redirect_uri(self.base_url, self.sso.id).parse().or_internal()
    }

    fn client<'a>(&'a self, metadata: &ServerMetadata, client_secret: Option<&'a Secret>) -> OAuthClient<'a> {
        OAuthClient {
            outbound: self.outbound,
            trust: trust(self.sso),
            token_url: metadata.token_endpoint.clone(),
            client_id: &self.sso.client_id,
            client_secret,
            secret_in_form: metadata.wants_secret_in_form(),
        }
    }
}
