//! Fetches issuers' key sets, and keeps them through outages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Method;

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

/// What is known of one key set, and when to ask again. It takes the time as an argument, and does no I/O.
#[derive(Default)]
pub struct Knowledge {
    good: Option<(KeySet, Instant)>,
    failure: Option<(String, Instant)>,
    /// The last fetch that was made only because of an unknown `kid`.
    searched_at: Option<Instant>,
}

impl Knowledge {
    pub fn keys(&self, now: Instant) -> Result<KeySet, String> {
        let kept = self.good.as_ref().filter(|(_, fetched_at)| now < *fetched_at + KEEP_THROUGH_OUTAGE);
        kept.map(|(keys, _)| keys.clone()).ok_or_else(|| self.failure.clone().map(|(why, _)| why).unwrap_or_default())
    }

    pub fn has(&self, kid: &str, now: Instant) -> bool {
        self.keys(now).is_ok_and(|keys| keys.iter().any(|key| key.kid == kid))
    }

    pub fn should_fetch(&self, kid: &str, now: Instant) -> bool {
        let cooling = |at: Option<Instant>| at.is_some_and(|at| now < at + COOL_OFF);
        !cooling(self.failure.as_ref().map(|(_, at)| *at))
            && (!self.is_fresh(now) || !self.has(kid, now) && !cooling(self.searched_at))
    }

    pub fn learn(&mut self, fetched: Result<KeySet, String>, now: Instant) {
        if self.is_fresh(now) {
            self.searched_at = Some(now);
        }
        match fetched {
            Ok(keys) => (self.good, self.failure) = (Some((keys, now)), None),
            Err(why) => self.failure = Some((why, now)),
        }
    }

    fn is_fresh(&self, now: Instant) -> bool {
        self.good.as_ref().is_some_and(|(_, fetched_at)| now < *fetched_at + FRESH_FOR)
    }
}

#[derive(Default)]
struct Source {
    knowledge: Mutex<Knowledge>,
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
pub struct Jwks {
    outbound: Outbound,
    sources: Cache<(UrlTrust, String), Arc<Source>>,
}

impl Jwks {
    pub fn new(outbound: Outbound) -> Self {
        Self { outbound, sources: Cache::builder().time_to_idle(KEEP_THROUGH_OUTAGE).build() }
    }

    /// The keys at `url`, fetched again if they are stale or lack `kid`. The error says why there are none.
    pub async fn keys(&self, reach: UrlTrust, url: &str, kid: &str) -> Result<KeySet, String> {
        let source = self.sources.get_with((reach, url.to_owned()), Arc::default);
        let should_fetch = || source.knowledge.lock().should_fetch(kid, Instant::now());
        if should_fetch() {
            let turn = match source.fetching.clone().try_lock_owned() {
                Ok(turn) => Some(turn),
                // Nobody waits for another's fetch if the key is at hand.
                Err(_) if source.knowledge.lock().has(kid, Instant::now()) => None,
                Err(_) => Some(source.fetching.clone().lock_owned().await),
            };
            if let Some(turn) = turn.filter(|_| should_fetch()) {
                // While the issuer is known to be down, a key at hand is used without waiting to hear that again.
                let in_outage = Some(source.knowledge.lock())
                    .is_some_and(|known| known.failure.is_some() && known.has(kid, Instant::now()));
                let (outbound, source, url) = (self.outbound.clone(), source.clone(), url.to_owned());
                // Spawned, so that a caller who hangs up cannot make a fetch go uncounted.
                let fetching = tokio::spawn(async move {
                    let fetched = fetch(&outbound, reach, &url).await;
                    if let Err(why) = &fetched {
                        tracing::warn!(url = url.split('?').next(), why, "cannot fetch a key set");
                    }
                    source.knowledge.lock().learn(fetched, Instant::now());
                    drop(turn);
                });
                if !in_outage {
                    fetching.await.ok();
                }
            }
        }
        source.knowledge.lock().keys(Instant::now())
    }
}

async fn fetch(outbound: &Outbound, reach: UrlTrust, url: &str) -> Result<KeySet, String> {
    let url = outbound::parse_url("jwks_url", url).map_err(|error| error.message)?;
    let get = async {
        let response = outbound.request(reach, Method::GET, &url)?.timeout(FETCH_TIMEOUT).send().await?;
        Ok::<_, HttpError>((response.status(), outbound::bounded_body(response, MAX_SET_BYTES).await?))
    };
    let (status, body) = get.await.map_err(|fault| fault.to_string())?;
    if !status.is_success() {
        return Err(format!("it answered HTTP {}", status.as_u16()));
    }
    let keys = json::parse(&body).ok().as_ref().and_then(usable_keys);
    keys.map(Arc::new).ok_or_else(|| "its answer is not a key set".into())
}
