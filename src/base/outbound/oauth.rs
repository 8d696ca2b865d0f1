//! Portico as an OAuth client. The `oauth2` crate writes and reads the messages, and they travel under the address policy.
//!
//! An error is a cause in plain words, which holds no secret.

use std::time::Duration;

use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError,
    StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{HttpError, Outbound, UrlTrust, bounded_body};
use crate::base::json;
use crate::base::secrets::Secret;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 256 << 10;

/// What Portico uses of an authorization server's metadata, in OpenID's form or RFC 8414's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ServerMetadata {
    pub(crate) issuer: String,
    pub(crate) authorization_endpoint: Option<Url>,
    pub(crate) token_endpoint: Url,
    pub(crate) jwks_uri: Option<String>,
    pub(crate) userinfo_endpoint: Option<Url>,
    pub(crate) token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl ServerMetadata {
    /// Whether the secret must go in the form, and not in the `Authorization` header.
    pub(crate) fn wants_secret_in_form(&self) -> bool {
        let lists = |name| self.token_endpoint_auth_methods_supported.iter().flatten().any(|method| method == name);
        lists("client_secret_post") && !lists("client_secret_basic")
    }
}

pub(crate) struct OAuthClient<'a> {
    pub(crate) outbound: &'a Outbound,
    pub(crate) trust: UrlTrust,
    pub(crate) token_url: Url,
    pub(crate) client_id: &'a str,
    pub(crate) client_secret: Option<&'a Secret>,
    pub(crate) secret_in_form: bool,
}

pub(crate) struct Tokens {
    pub(crate) access_token: Secret,
    pub(crate) id_token: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct IdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for IdToken {}

type Reply = StandardTokenResponse<IdToken, BasicTokenType>;
type Client = oauth2::Client<
    BasicErrorResponse,
    Reply,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

/// Where to send a browser, and what must be kept until it comes back.
pub(crate) struct Authorization {
    pub(crate) url: Url,
    pub(crate) state: String,
    pub(crate) verifier: String,
}

impl OAuthClient<'_> {
    fn client(&self) -> Client {
        let client = oauth2::Client::new(ClientId::new(self.client_id.to_owned()))
            .set_token_uri(TokenUrl::from_url(self.token_url.clone()))
            .set_auth_type(if self.secret_in_form { AuthType::RequestBody } else { AuthType::BasicAuth });
        match self.client_secret {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.expose().to_owned())),
            None => client,
        }
    }

    /// The authorization code flow, with PKCE.
    pub(crate) fn authorize(
        &self,
        endpoint: &Url,
        redirect: &Url,
        params: &[(&str, &str)],
    ) -> Result<Authorization, String> {
        // The console sends a browser there, and any other scheme could run a script.
        if !matches!(endpoint.scheme(), "http" | "https") {
            return Err("its authorization endpoint is not an http or https URL".into());
        }
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = self.client().set_auth_uri(AuthUrl::from_url(endpoint.clone()));
        let client = client.set_redirect_uri(RedirectUrl::from_url(redirect.clone()));
        let request = client.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge);
        let (url, state) =
            params.iter().fold(request, |request, (name, value)| request.add_extra_param(*name, *value)).url();
        Ok(Authorization { url, state: state.into_secret(), verifier: verifier.into_secret() })
    }

    pub(crate) async fn exchange_code(&self, code: &str, verifier: &str, redirect: &Url) -> Result<Tokens, String> {
        let client = self.client().set_redirect_uri(RedirectUrl::from_url(redirect.clone()));
        let request = client.exchange_code(AuthorizationCode::new(code.to_owned()));
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned()));
        tokens_of(request.request_async(&|request| self.send(request)).await)
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let request = self.outbound.request(self.trust, head.method, &self.token_url)?;
        let response = request.headers(head.headers).body(body).timeout(TIMEOUT).send().await?;
        let mut reply = HttpResponse::default();
        *reply.status_mut() = response.status();
        *reply.headers_mut() = response.headers().clone();
        *reply.body_mut() = bounded_body(response, MAX_REPLY_BYTES).await?.to_vec();
        Ok(reply)
    }
}

fn tokens_of(reply: Result<Reply, RequestTokenError<HttpError, BasicErrorResponse>>) -> Result<Tokens, String> {
    match reply {
        Ok(reply) => Ok(Tokens {
            access_token: Secret::new(reply.access_token().secret()),
            id_token: reply.extra_fields().id_token.clone(),
        }),
        // Its description is left out, since that can quote what was sent.
        Err(RequestTokenError::ServerResponse(refusal)) => {
            Err(format!("it refused with `{:.40}`", refusal.error().as_ref()))
        }
        Err(RequestTokenError::Request(error)) => Err(error.to_string()),
        Err(_) => Err("its token endpoint gave no token".into()),
    }
}

/// A small JSON document, such as a server's metadata.
pub(crate) async fn get_json<T: DeserializeOwned>(
    outbound: &Outbound,
    trust: UrlTrust,
    url: &Url,
    bearer: Option<&Secret>,
) -> Result<T, String> {
    let get = async {
        let mut request = outbound.request(trust, Method::GET, url)?.header("accept", "application/json");
        if let Some(token) = bearer {
            request = request.bearer_auth(token.expose());
        }
        let response = request.timeout(TIMEOUT).send().await?;
        Ok::<_, HttpError>((response.status(), bounded_body(response, MAX_REPLY_BYTES).await?))
    };
    let (status, body) = get.await.map_err(|error| error.to_string())?;
    if !status.is_success() {
        return Err(format!("it answered HTTP {}", status.as_u16()));
    }
    let document = json::parse(&body).ok().and_then(|document| serde_json::from_value(document).ok());
    document.ok_or_else(|| "its answer is not the document that was asked for".into())
}
