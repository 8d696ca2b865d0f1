//! What a call says beside its body: HTTP headers, or gRPC metadata.

use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::{HttpRequest, HttpResponse};

use crate::base::error::{Error, Result};
use crate::protocol::{envelope, hitl};

/// The header's name in 1.0, and in 0.3.
const EXTENSION_HEADERS: [&str; 2] = ["a2a-extensions", "x-a2a-extensions"];

pub(crate) struct Headers {
    pub(crate) request_id: Option<Vec<u8>>,
    /// The headers that asked for the human-in-the-loop extension. The reply echoes each.
    pub(super) asking_for_hitl: Vec<&'static str>,
    pub(crate) user_agent: String,
    version: Option<String>,
    last_event_id: Option<Vec<u8>>,
}

impl Headers {
    pub(crate) fn read<'a, I: Iterator<Item = &'a [u8]>>(values_of: impl Fn(&'static str) -> I) -> Self {
        let first = |name| values_of(name).next().map(<[u8]>::trim_ascii).filter(|value| !value.is_empty());
        let asks_for_hitl = |name: &&'static str| {
            let mut uris = values_of(name).flat_map(|list| list.split(|byte| *byte == b','));
            uris.any(|uri| uri.trim_ascii() == hitl::URI.as_bytes())
        };
        Self {
            request_id: first("x-request-id").map(Vec::from),
            asking_for_hitl: EXTENSION_HEADERS.into_iter().filter(asks_for_hitl).collect(),
            user_agent: String::from_utf8_lossy(first("user-agent").unwrap_or_default()).into_owned(),
            version: first("a2a-version").map(|version| String::from_utf8_lossy(version).into_owned()),
            last_event_id: first("last-event-id").map(Vec::from),
        }
    }

    /// Over HTTP, the version may come in the query.
    pub(crate) fn of(request: &HttpRequest) -> Self {
        let headers = Self::read(|name| request.headers().get_all(name).map(HeaderValue::as_bytes));
        let mut query = url::form_urlencoded::parse(request.query_string().as_bytes());
        let in_query = query.find(|(name, value)| name.eq_ignore_ascii_case("a2a-version") && !value.is_empty());
        Self { version: headers.version.or(in_query.map(|(_, value)| value.into_owned())), ..headers }
    }

    pub(super) fn echo_extensions(&self, mut response: HttpResponse) -> HttpResponse {
        for name in &self.asking_for_hitl {
            response.headers_mut().insert(HeaderName::from_static(name), HeaderValue::from_static(hitl::URI));
        }
        response
    }

    pub(crate) fn check_version(&self) -> Result<()> {
        self.version.as_deref().map_or(Ok(()), envelope::check_version)
    }

    pub(crate) fn last_event_id(&self) -> Result<Option<i32>> {
        let read = |bytes| str::from_utf8(bytes).ok()?.parse().ok().filter(|seq| *seq >= 0);
        let unknown = || Error::invalid("Last-Event-ID", "is not the id of an event");
        self.last_event_id.as_deref().map(|bytes| read(bytes).ok_or_else(unknown)).transpose()
    }
}
