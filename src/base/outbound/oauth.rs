//! Portico as an OAuth client. The `oauth2` crate writes and reads the messages, and they travel under the address policy.
//!
//! An error is a cause in plain words, which holds no secret.

use std::time::Duration;

use futures_util::future::BoxFuture;
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet,
    EndpointSet, ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RefreshToken, RequestTokenError, StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{HttpError, Outbound, UrlTrust, bounded_body};
use crate::base::json;
use crate::base::secrets::Secret;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 256 << 10;
/// Servers take no longer header.
const MAX_TOKEN_BYTES: usize = 32 << 10;
const MAX_ERROR_CODE_BYTES: usize = 40;

/// What Portico uses of an authorization server's metadata, in OpenID's form or RFC 8414's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ServerMetadata {
    pub(crate) issuer: String,
    pub(crate) authorization_endpoint: Option<Url>,
    pub(crate) token_endpoint: Url,
    pub(crate) jwks_uri: Option<String>,
    pub(crate) userinfo_endpoint: Option<Url>,
    pub(crate) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(crate) registration_endpoint: Option<String>,
    pub(crate) scopes_supported: Option<Vec<String>>,
    pub(crate) code_challenge_methods_supported: Option<Vec<String>>,
    pub(crate) client_id_metadata_document_supported: Option<bool>,
    pub(crate) authorization_response_iss_parameter_supported: Option<bool>,
}

impl ServerMetadata {
    /// Whether the secret must go in the form, and not in the `Authorization` header.
    pub(crate) fn wants_secret_in_form(&self) -> bool {
        self.takes_auth_method("client_secret_post") && !self.takes_auth_method("client_secret_basic")
    }

    pub(crate) fn takes_auth_method(&self, name: &str) -> bool {
        self.token_endpoint_auth_methods_supported.iter().flatten().any(|method| method == name)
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
    pub(crate) refresh_token: Option<Secret>,
    pub(crate) expires_in: Option<Duration>,
    pub(crate) id_token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    /// With the server's error code. Its description is left out, since that can quote what was sent.
    #[error("it refused with `{0}`")]
    Refused(String),
    #[error(transparent)]
    Transport(#[from] HttpError),
    #[error("its token endpoint gave no token")]
    NoToken,
}

impl TokenError {
    fn refused(code: &str) -> Self {
        let is_code = code.len() <= MAX_ERROR_CODE_BYTES && code.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'));
        Self::Refused(if is_code { code } else { "error" }.to_owned())
    }

    /// Whether the code or the refresh token is no good. The second name is GitHub's.
    pub(crate) fn is_of_grant(&self) -> bool {
        matches!(self, Self::Refused(code) if code == "invalid_grant" || code == "bad_refresh_token")
    }

    pub(crate) fn is_of_client(&self) -> bool {
        matches!(self, Self::Refused(code) if code == "invalid_client" || code == "unauthorized_client")
    }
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

    pub(crate) async fn exchange_code(
        &self,
        code: &str,
        verifier: &str,
        redirect: &Url,
        params: &[(&str, &str)],
    ) -> Result<Tokens, TokenError> {
        let client = self.client().set_redirect_uri(RedirectUrl::from_url(redirect.clone()));
        let request = client.exchange_code(AuthorizationCode::new(code.to_owned()));
        let mut request = request.set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned()));
        for (name, value) in params {
            request = request.add_extra_param(*name, *value);
        }
        tokens_of(request.request_async(self).await)
    }

    pub(crate) async fn client_credentials(&self, params: &[(&str, &str)]) -> Result<Tokens, TokenError> {
        let client = self.client();
        let mut request = client.exchange_client_credentials();
        for (name, value) in params {
            request = request.add_extra_param(*name, *value);
        }
        tokens_of(request.request_async(self).await)
    }

    pub(crate) async fn refresh(&self, token: &Secret, params: &[(&str, &str)]) -> Result<Tokens, TokenError> {
        let client = self.client();
        let token = RefreshToken::new(token.expose().to_owned());
        let mut request = client.exchange_refresh_token(&token);
        for (name, value) in params {
            request = request.add_extra_param(*name, *value);
        }
        tokens_of(request.request_async(self).await)
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let request = self.outbound.request(self.trust, head.method, &self.token_url)?;
        // A kept connection could be closed just as a refresh token is sent on it, and nobody would know if that was used.
        let request = request.headers(head.headers).header("connection", "close");
        let response = request.body(body).timeout(TIMEOUT).send().await?;
        let mut reply = HttpResponse::default();
        *reply.status_mut() = response.status();
        *reply.headers_mut() = response.headers().clone();
        *reply.body_mut() = bounded_body(response, MAX_REPLY_BYTES).await?.to_vec();
        Ok(reply)
    }
}

impl<'c> AsyncHttpClient<'c> for OAuthClient<'_> {
    type Error = HttpError;
    type Future = BoxFuture<'c, Result<HttpResponse, HttpError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send(request))
    }
}

fn tokens_of(reply: Result<Reply, RequestTokenError<HttpError, BasicErrorResponse>>) -> Result<Tokens, TokenError> {
    match reply {
        Ok(reply) if (1..=MAX_TOKEN_BYTES).contains(&reply.access_token().secret().len()) => Ok(Tokens {
            access_token: Secret::new(reply.access_token().secret()),
            refresh_token: reply.refresh_token().map(|token| Secret::new(token.secret())),
            expires_in: reply.expires_in(),
            id_token: reply.extra_fields().id_token.clone(),
        }),
        Err(RequestTokenError::ServerResponse(refusal)) => Err(TokenError::refused(refusal.error().as_ref())),
        // Some servers refuse under HTTP 200.
        Err(RequestTokenError::Parse(_, body)) => Err(json::parse(&body).unwrap_or_default()["error"]
            .as_str()
            .map_or(TokenError::NoToken, TokenError::refused)),
        Err(RequestTokenError::Request(error)) => Err(error.into()),
        Ok(_) | Err(RequestTokenError::Other(_)) => Err(TokenError::NoToken),
    }
}

/// A small JSON document, such as a server's metadata. Each specification takes it only under HTTP 200.
pub(crate) async fn get_json<T: DeserializeOwned>(
    outbound: &Outbound,
    trust: UrlTrust,
    url: &Url,
    bearer: Option<&Secret>,
) -> Result<T, String> {
    let mut request = outbound.request(trust, Method::GET, url);
    if let Some(token) = bearer {
        request = request.map(|request| request.bearer_auth(token.expose()));
    }
    json_reply(request, &[StatusCode::OK]).await
}

pub(crate) async fn json_reply<T: DeserializeOwned>(
    request: Result<RequestBuilder, HttpError>,
    statuses: &[StatusCode],
) -> Result<T, String> {
    let get = async {
        let response = request?.header("accept", "application/json").timeout(TIMEOUT).send().await?;
        Ok::<_, HttpError>((response.status(), bounded_body(response, MAX_REPLY_BYTES).await?))
    };
    let (status, body) = get.await.map_err(|error| error.to_string())?;
    if !statuses.contains(&status) {
        return Err(format!("it answered HTTP {}", status.as_u16()));
    }
    let document = json::parse(&body).ok().and_then(|document| serde_json::from_value(document).ok());
    document.ok_or_else(|| "its answer is not the document that was asked for".into())
}
