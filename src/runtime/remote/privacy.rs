//! What must not show in the output of a remote agent.

use url::Url;

use super::files::FileLinks;
use crate::base::redact::Kind;
use crate::base::secrets::headers::names_a_credential;
use crate::base::secrets::urls;
use crate::runtime::masking::LiveRedactor;

/// A value of a URL's query that is this long is taken for a key, whatever its name.
const SHORTEST_UNNAMED_KEY: usize = 20;

/// What to change in an agent's output, so that it does not reveal the agent's address or credentials.
pub(crate) struct Privacy {
    pub(crate) redactor: LiveRedactor,
    pub(crate) files: Option<FileLinks>,
}

/// The texts that would reveal that an agent is at `url`.
///
/// An agent at `https://example.com/a2a` shares its origin with a website, and its answers link to that site's pages.
/// Such an origin tells no more than the host's name, which is never masked.
pub fn address_texts(url: &Url, set_by_operator: bool) -> Vec<(String, Kind)> {
    let is_a_key = |name: &str, value: &str| names_a_credential(name) || value.len() >= SHORTEST_UNNAMED_KEY;
    let keys = url.query_pairs().filter(|(name, value)| is_a_key(name, value));
    let mut hidden = Vec::from_iter(keys.map(|(_, value)| (value.into_owned(), Kind::Secret)));
    hidden.extend(urls::keys_in(url).into_iter().map(|key| (key, Kind::Secret)));
    let origin = url.origin().ascii_serialization();
    let path = url.path().trim_end_matches('/');
    if !set_by_operator && url.scheme() == "https" && url.port().is_none() && url.domain().is_some() && !path.is_empty()
    {
        hidden.push((format!("{origin}{path}"), Kind::Name));
        return hidden;
    }
    if !path.is_empty() {
        hidden.push((format!("{origin}{path}"), Kind::Address));
    }
    if let Some(port) = url.port() {
        hidden.push((format!("{}:{port}", url.host_str().unwrap_or_default()), Kind::Name));
    }
    hidden.push((origin, Kind::Name));
    hidden
}
