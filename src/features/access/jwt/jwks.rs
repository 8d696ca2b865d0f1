//! Fetches issuers' key sets, and keeps them through outages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Method;
use tokio::sync::OwnedMutexGuard;

use super::keys::{PublicKey, usable_keys};
use crate::base::cache::sync::Cache;
use crate::base::json;
use crate::base::outbound::{self, HttpError, Outbound, UrlTrust};

/// So a key that its issuer removes stops working within this time.
const FRESH_FOR: Duration = Duration::from_secs(60);
const KEEP_THROUGH_OUTAGE: Duration = Duration::from_secs(3600);
/// The least time between fetches that a failure, or a stranger's made-up `kid`, can cause.
const COOL_OFF: Duration = Duration::from_secs(10);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SET_BYTES: usize = 1 << 20;

pub type KeySet = Arc<Vec<PublicKey>>;

/// One cached key set, and when to fetch it again. It takes the time as an argument, and does no I/O.
#[derive(Default)]
pub struct CachedKeys {
    last_fetched: Option<(KeySet, Instant)>,
    failure: Option<(String, Instant)>,
    /// The last fetch that was made only because of an unknown `kid`.
    searched_at: Option<Instant>,
}

impl CachedKeys {
    pub fn keys(&self, now: Instant) -> Result<KeySet, String> {
        match (&self.last_fetched, &self.failure) {
            (Some((keys, fetched_at)), _) if now < *fetched_at + KEEP_THROUGH_OUTAGE => Ok(keys.clone()),
            (_, Some((why, _))) => Err(why.clone()),
            (_, None) => Err(String::new()),
        }
    }

    pub fn has(&self, kid: &str, now: Instant) -> bool {
        self.keys(now).is_ok_and(|keys| keys.iter().any(|key| key.kid == kid))
    }

    pub fn should_fetch(&self, kid: &str, now: Instant) -> bool {
        let is_recent = |at: Instant| now < at + COOL_OFF;
        if self.failure.as_ref().is_some_and(|(_, failed_at)| is_recent(*failed_at)) {
            return false;
        }
        if !self.is_fresh(now) {
            return true;
        }
        !self.has(kid, now) && !self.searched_at.is_some_and(is_recent)
    }

    pub fn record_fetch(&mut self, fetched: Result<KeySet, String>, now: Instant) {
        if self.is_fresh(now) {
            self.searched_at = Some(now);
        }
        match fetched {
            Ok(keys) => {
                self.last_fetched = Some((keys, now));
                self.failure = None;
            }
            Err(why) => self.failure = Some((why, now)),
        }
    }

    fn has_through_outage(&self, kid: &str, now: Instant) -> bool {
        self.failure.is_some() && self.has(kid, now)
    }

    fn is_fresh(&self, now: Instant) -> bool {
        self.last_fetched.as_ref().is_some_and(|(_, fetched_at)| now < *fetched_at + FRESH_FOR)
    }
}

#[derive(Default)]
struct KeySource {
    cached: Mutex<CachedKeys>,
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
pub(crate) struct Jwks {
    outbound: Outbound,
    sources: Cache<(UrlTrust, String), Arc<KeySource>>,
}

impl Jwks {
    pub(crate) fn new(outbound: Outbound) -> Self {
        Self { outbound, sources: Cache::builder().time_to_idle(KEEP_THROUGH_OUTAGE).build() }
    }

    /// The keys at `url`, fetched again if they are stale or lack `kid`. The error says why there are none.
    pub(crate) async fn keys(&self, trust: UrlTrust, url: &str, kid: &str) -> Result<KeySet, String> {
        let source = self.sources.get_with((trust, url.to_owned()), Arc::default);
        if let Some(fetch_lock) = source.lock_to_fetch(kid).await {
            // While the issuer is known to be down, a cached key is used without waiting for another failure.
            let can_skip_wait = source.cached.lock().has_through_outage(kid, Instant::now());
            // Spawned, so that the outcome is recorded and the cool-off applies even if the caller hangs up.
            let fetching =
                tokio::spawn(refresh(source.clone(), fetch_lock, self.outbound.clone(), trust, url.to_owned()));
            if !can_skip_wait {
                fetching.await.ok();
            }
        }
        source.cached.lock().keys(Instant::now())
    }
}

impl KeySource {
    /// `None` if there is no need to fetch, perhaps because somebody else just has.
    async fn lock_to_fetch(&self, kid: &str) -> Option<OwnedMutexGuard<()>> {
        let should_fetch = || self.cached.lock().should_fetch(kid, Instant::now());
        if !should_fetch() {
            return None;
        }
        let fetch_lock = match self.fetching.clone().try_lock_owned() {
            Ok(fetch_lock) => fetch_lock,
            // Nobody waits for another's fetch if the key is cached.
            Err(_) if self.cached.lock().has(kid, Instant::now()) => return None,
            Err(_) => self.fetching.clone().lock_owned().await,
        };
        should_fetch().then_some(fetch_lock)
    }
}

async fn refresh(
    source: Arc<KeySource>,
    _fetch_lock: OwnedMutexGuard<()>,
    outbound: Outbound,
    trust: UrlTrust,
    url: String,
) {
    let fetched = fetch(&outbound, trust, &url).await;
    if let Err(why) = &fetched {
        tracing::warn!(url = url.split('?').next(), why, "cannot fetch a key set");
    }
    source.cached.lock().record_fetch(fetched, Instant::now());
}

async fn fetch(outbound: &Outbound, trust: UrlTrust, url: &str) -> Result<KeySet, String> {
    let url = outbound::parse_url("jwks_url", url).map_err(|error| error.message)?;
    let get = async {
        let response = outbound.request(trust, Method::GET, &url)?.timeout(FETCH_TIMEOUT).send().await?;
        Ok::<_, HttpError>((response.status(), outbound::bounded_body(response, MAX_SET_BYTES).await?))
    };
    let (status, body) = get.await.map_err(|error| error.to_string())?;
    if !status.is_success() {
        return Err(format!("it answered HTTP {}", status.as_u16()));
    }
    let keys = json::parse(&body).ok().as_ref().and_then(usable_keys);
    keys.map(Arc::new).ok_or_else(|| "its answer is not a key set".into())
}
