//! The only HTTP client. It follows no redirects, uses no proxy, bounds time and size, and applies the address
//! policy where it connects.

mod body;
pub mod muting;
pub(crate) mod oauth;
pub mod policy;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Method, RequestBuilder, Response};
use url::{Host, Url};

pub(crate) use self::body::{
    Body, MAX_ERROR_BYTES, bounded_body, bounded_events, bounded_stream, drain, error_text, events_by,
};
use self::policy::{AddressPolicy, Purpose};
use super::error::{Code, Error, Result};
use super::telemetry::traces;
use super::validate;
use crate::base::cache::sync::Cache;
use crate::base::schema;
use crate::base::schema::field_type;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A reasoning model can be silent for minutes.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(600);
/// Node and uvicorn close a connection that has idled for 5 s, and a request that is sent just then is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const SAVE_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_URL_CHARS: usize = 2048;

field_type!(
    pub(crate) HttpUrl = schema::text(MAX_URL_CHARS)
        .description(Some("An http or https URL, with no user name or password."))
);

/// Who chose a URL, which decides where it may lead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum UrlTrust {
    /// The operator or a platform admin: anywhere.
    Operator,
    Tenant(Purpose),
}

impl UrlTrust {
    pub(crate) fn of(set_by_operator: bool, purpose: Purpose) -> Self {
        if set_by_operator { Self::Operator } else { Self::Tenant(purpose) }
    }
}

/// Why an exchange failed, in words that give away no address.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum HttpError {
    #[error("its address is not public, and PORTICO_EGRESS_ALLOW does not list it")]
    AddressRefused,
    #[error("no connection could be made")]
    Unreachable,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("the connection broke")]
    Broken,
    #[error("its answer is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error("this server had no memory to spare for its answer")]
    Overloaded,
    /// With the cause. Nothing was run: the request was not sent, or was answered with 401.
    #[error("{0}")]
    NoCredentials(String),
}

impl HttpError {
    /// `None` if an event stream's bytes arrived, and were not text.
    pub(crate) fn of_stream(error: &sse_stream::Error) -> Option<Self> {
        let sse_stream::Error::Body(cause) = error else { return None };
        Some(cause.downcast_ref().cloned().unwrap_or(Self::Broken))
    }
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        match causes.find_map(|cause| cause.downcast_ref::<Self>()) {
            Some(ours) => ours.clone(),
            None if error.is_connect() => Self::Unreachable,
            None if error.is_timeout() => Self::TimedOut,
            None => Self::Broken,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Outbound {
    policy: Arc<AddressPolicy>,
    /// A resolver is not told the port, so each level of trust and class of port has its own client and connections.
    clients: Cache<(UrlTrust, u16), Client>,
}

impl Outbound {
    pub(crate) fn new(policy: AddressPolicy) -> Self {
        Self { policy: Arc::new(policy), clients: Cache::builder().build() }
    }

    /// It carries the current trace on.
    pub(crate) fn request(&self, trust: UrlTrust, method: Method, url: &Url) -> Result<RequestBuilder, HttpError> {
        Ok(self.client(trust, url)?.request(method, url.clone()).headers(traces::headers()))
    }

    /// For a library that makes its own requests. They must all go to `url`.
    pub(crate) fn client(&self, trust: UrlTrust, url: &Url) -> Result<Client, HttpError> {
        let resolver = self.resolver(trust, url);
        // A literal address never reaches the resolver.
        if literal_address(url).is_some_and(|address| !resolver.allows(address)) {
            return Err(HttpError::AddressRefused);
        }
        let client = self.clients.try_get_with((trust, resolver.port), || {
            Client::builder()
                .user_agent(concat!("portico/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .no_proxy()
                .dns_resolver(resolver)
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(SILENCE_TIMEOUT)
                .pool_idle_timeout(IDLE_TIMEOUT)
                .build()
        });
        let client = client.inspect_err(|error| tracing::error!(%error, "cannot build the HTTP client"));
        client.map_err(|_| HttpError::Unreachable)
    }

    /// Checks a URL as it is saved. A name that does not resolve yet passes, since every connection checks again.
    pub(crate) async fn check(&self, field: &str, text: &str, trust: UrlTrust) -> Result<Url> {
        let url = parse_url(field, text)?;
        let resolver = self.resolver(trust, &url);
        let refused = match literal_address(&url) {
            Some(address) => !resolver.allows(address),
            None if trust == UrlTrust::Operator => false,
            None => {
                let lookup = resolver.lookup(url.host_str().unwrap_or_default().to_owned());
                matches!(tokio::time::timeout(SAVE_LOOKUP_TIMEOUT, lookup).await, Ok(Err(HttpError::AddressRefused)))
            }
        };
        if refused {
            return Err(Error::invalid(field, HttpError::AddressRefused).with_code(Code::AddressRefused));
        }
        Ok(url)
    }

    fn resolver(&self, trust: UrlTrust, url: &Url) -> FilteringResolver {
        let port = self.policy.port_class(url.port_or_known_default().unwrap_or(0));
        FilteringResolver { policy: self.policy.clone(), trust, port }
    }
}

pub(crate) fn parse_url(field: &str, text: &str) -> Result<Url> {
    validate::length(field, text, MAX_URL_CHARS)?;
    let url = Url::parse(text.trim()).map_err(|error| Error::invalid(field, format!("is not a URL ({error})")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(Error::invalid(field, "must be an http or https URL"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::invalid(field, "must not hold a user name or password"));
    }
    Ok(url)
}

/// A secret that was stored for one origin must never be sent to another.
pub(crate) fn same_origin(one: &str, other: &str) -> bool {
    Url::parse(one).ok().zip(Url::parse(other).ok()).is_some_and(|(one, other)| one.origin() == other.origin())
}

/// By its text alone. No name is looked up.
pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// The header holds seconds or a date.
pub(crate) fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get("retry-after")?.to_str().ok()?.trim();
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}

#[derive(Clone)]
struct FilteringResolver {
    policy: Arc<AddressPolicy>,
    trust: UrlTrust,
    port: u16,
}

impl FilteringResolver {
    fn allows(&self, address: IpAddr) -> bool {
        match self.trust {
            UrlTrust::Operator => true,
            UrlTrust::Tenant(purpose) => self.policy.allows(purpose, address, self.port),
        }
    }

    async fn lookup(self, host: String) -> Result<Vec<SocketAddr>, HttpError> {
        let found = tokio::net::lookup_host((host, 0)).await.map_err(|_| HttpError::Unreachable)?;
        let allowed: Vec<SocketAddr> = found.filter(|address| self.allows(address.ip())).collect();
        if allowed.is_empty() { Err(HttpError::AddressRefused) } else { Ok(allowed) }
    }
}

impl Resolve for FilteringResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let lookup = self.clone().lookup(name.as_str().to_owned());
        Box::pin(async move { Ok(Box::new(lookup.await?.into_iter()) as Addrs) })
    }
}
