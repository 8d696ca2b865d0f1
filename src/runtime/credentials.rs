//! The credentials that change from one request to the next: `Portico-Caller`, and an OAuth token. Every request to a
//! connector or a remote agent is sent through here.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};

use super::masking::SentSecrets;
use crate::base::outbound::HttpError;
use crate::base::secrets::Secret;
use crate::base::secrets::headers::CALLER_HEADER;
use crate::features::caller_tokens::{Caller, CallerTokens};
use crate::features::upstream_oauth::Upstream;
use crate::features::upstream_oauth::tokens::{Token, TokenSource};

/// A run signs anew after this long, so that every request's JWT has most of its life left.
const SIGN_AGAIN_AFTER: Duration = Duration::from_secs(60);
/// A server that also refuses the new token will refuse the next.
const RENEW_AFTER_401_EVERY: Duration = Duration::from_secs(10);

/// Where a replica's runs get their credentials.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) callers: CallerTokens,
    pub(crate) oauth: TokenSource,
}

/// For one run and one server. Nothing in it is shared with another run.
pub(crate) struct Credentials {
    sources: Sources,
    /// The server's URL, as its owner is shown it.
    audience: String,
    upstream: Option<Arc<Upstream>>,
    sent: SentSecrets,
    state: Mutex<State>,
}

struct State {
    caller: Arc<Caller>,
    signed: Option<(Instant, HeaderValue)>,
    token: Option<Token>,
    renewed_after_401: Option<Instant>,
    /// Why the last try to get a token failed.
    failure: Option<String>,
}

impl Credentials {
    /// Each secret is added to `sent` before it goes out.
    pub(crate) fn new(
        sources: &Sources,
        audience: String,
        caller: Caller,
        upstream: Option<Upstream>,
        sent: SentSecrets,
    ) -> Self {
        let state =
            State { caller: Arc::new(caller), signed: None, token: None, renewed_after_401: None, failure: None };
        Self { sources: sources.clone(), audience, upstream: upstream.map(Arc::new), sent, state: Mutex::new(state) }
    }

    /// Call it only once nothing more is asked whose answer is cached for other callers.
    pub(crate) fn act_for(&self, caller: Caller) {
        let mut state = self.state.lock();
        state.caller = Arc::new(caller);
        state.signed = None;
    }

    /// Gets the token ahead of a request, whose time limit leaves no room for that.
    pub(crate) async fn get_ready(&self) -> Result<(), HttpError> {
        self.token(None).await.map(drop)
    }

    pub(crate) fn failure(&self) -> Option<String> {
        self.state.lock().failure.clone()
    }

    /// A request that is answered with 401 has not been run, so it goes once more with a new token.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, HttpError> {
        let Some(token) = self.token(None).await? else { return self.send_with(request, None).await };
        let again = request.try_clone();
        let response = self.send_with(request, Some(&token)).await?;
        match again {
            Some(again) if response.status() == StatusCode::UNAUTHORIZED && self.may_renew(&token) => {
                let renewed = self.token(Some(&token.value)).await?;
                self.state.lock().renewed_after_401 = Some(Instant::now());
                self.send_with(again, renewed.as_ref()).await
            }
            _ => Ok(response),
        }
    }

    fn may_renew(&self, refused: &Token) -> bool {
        let state = self.state.lock();
        let is_replaced = state.token.as_ref().is_some_and(|token| token.value != refused.value);
        is_replaced || state.renewed_after_401.is_none_or(|at| at.elapsed() > RENEW_AFTER_401_EVERY)
    }

    async fn send_with(&self, request: RequestBuilder, token: Option<&Token>) -> Result<Response, HttpError> {
        let mut headers = HeaderMap::new();
        headers.insert(CALLER_HEADER, self.caller_header().await?);
        if let Some(token) = token {
            headers.insert(AUTHORIZATION, sensitive(&format!("Bearer {}", token.value.expose()))?);
        }
        // This replaces any header of the same name.
        let response = request.headers(headers).send().await?;
        if let Some((upstream, token)) = self.upstream.as_ref().zip(token).filter(|_| response.status().is_success()) {
            Box::pin(self.sources.oauth.note_accepted(upstream, token)).await;
        }
        Ok(response)
    }

    async fn caller_header(&self) -> Result<HeaderValue, HttpError> {
        let caller = match &*self.state.lock() {
            State { signed: Some((at, header)), .. } if at.elapsed() < SIGN_AGAIN_AFTER => return Ok(header.clone()),
            state => state.caller.clone(),
        };
        let jwt = Box::pin(self.sources.callers.sign(&caller, &self.audience)).await;
        let jwt = jwt.map_err(|_| HttpError::NoCredentials("Portico could not sign the request".into()))?;
        // Whoever saw it whole could call the server past Portico. Without its signature it is of no use.
        self.sent.add(jwt.rsplit('.').next().unwrap_or_default());
        let header = sensitive(&jwt)?;
        let mut state = self.state.lock();
        if Arc::ptr_eq(&state.caller, &caller) {
            state.signed = Some((Instant::now(), header.clone()));
        }
        Ok(header)
    }

    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Token>, HttpError> {
        let Some(upstream) = &self.upstream else { return Ok(None) };
        let held = self.state.lock().token.clone();
        if let Some(token) = held.filter(|token| token.is_fresh() && Some(&token.value) != refused) {
            return Ok(Some(token));
        }
        let token = Box::pin(self.sources.oauth.get(upstream, refused)).await.map_err(|error| error.to_string());
        let mut state = self.state.lock();
        state.token = token.as_ref().ok().cloned();
        state.failure = token.as_ref().err().cloned();
        let token = token.map_err(HttpError::NoCredentials)?;
        // The resource may be its own authorization server, and then it knows the client's secret.
        for secret in upstream.client_secret().into_iter().chain([&token.value]) {
            self.sent.add(secret.expose());
        }
        Ok(Some(token))
    }
}

fn sensitive(text: &str) -> Result<HeaderValue, HttpError> {
    let value = HeaderValue::try_from(text);
    let mut value = value.map_err(|_| HttpError::NoCredentials("its token cannot go in a header".into()))?;
    value.set_sensitive(true);
    Ok(value)
}
