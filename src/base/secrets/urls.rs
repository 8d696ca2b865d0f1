//! URLs that may hold a credential. Nobody can tell a key from a name, so a URL is shown only if every part of it
//! is a word that APIs commonly use. Any other is sealed, and its origin is shown in its place.

use percent_encoding::percent_decode_str;
use url::Url;
use uuid::Uuid;

use super::headers::{is_word, names_a_credential};
use super::{MasterKey, Secret};
use crate::base::error::{OrInternal, Result};

const COMMON_SEGMENTS: &str = ".well-known a2a agent agent-card.json agent.json agentcard agents anthropic api approvals \
    card card.json compatible-mode deployments hook hooks http inference invocations jsonrpc mcp messages openai portico \
    projects rest rpc sse stream task tasks webhook webhooks";
/// In Azure's URLs, what follows these is a name that its owner chose.
const NAMED_IN_AZURE: [&str; 2] = ["deployments", "projects"];
const MAX_VERSION_CHARS: usize = 18;
const SHORTEST_MIXED_KEY: usize = 12;
const SHORTEST_KEY: usize = 20;

/// A URL as it is stored.
pub(crate) struct StoredUrl {
    pub(crate) shown: String,
    pub(crate) sealed: Option<Vec<u8>>,
}

impl StoredUrl {
    pub(crate) fn new(master_key: &MasterKey, owner: impl Into<Uuid>, url: &str) -> Self {
        let shown = shown(url);
        Self { sealed: (shown != url).then(|| master_key.seal(owner, &Secret::new(url))), shown }
    }
}

/// The whole URL of a row that has these two columns.
pub(crate) fn open(master_key: &MasterKey, owner: impl Into<Uuid>, shown: &str, sealed: Option<&[u8]>) -> Result<Url> {
    Url::parse(&whole(master_key, owner, shown, sealed)?).or_internal()
}

/// The same, as it was written.
pub(crate) fn whole(
    master_key: &MasterKey,
    owner: impl Into<Uuid>,
    shown: &str,
    sealed: Option<&[u8]>,
) -> Result<String> {
    let whole = sealed.map(|sealed| master_key.open(owner, sealed)).transpose()?;
    // The row's other secrets are for the origin that is shown.
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let whole =
        whole.as_ref().map(Secret::expose).filter(|whole| origin(whole).is_some_and(|own| Some(own) == origin(shown)));
    Ok(whole.unwrap_or(shown).to_owned())
}

/// The URL itself, or else its origin.
pub fn shown(url: &str) -> String {
    match Url::parse(url.trim()) {
        Ok(parsed) if !is_plain(&parsed) => parsed.origin().ascii_serialization(),
        _ => url.to_owned(),
    }
}

pub(crate) fn is_plain(url: &Url) -> bool {
    let is_azure =
        url.host_str().is_some_and(|host| host.ends_with(".azure.com")) || url.path().starts_with("/openai/");
    let segments = || url.path().split('/');
    let is_common = |(before, segment): (&str, &str)| {
        segment.is_empty()
            || COMMON_SEGMENTS.split_whitespace().any(|common| common.eq_ignore_ascii_case(segment))
            || segment.strip_prefix('v').is_some_and(is_version)
            || is_azure && NAMED_IN_AZURE.contains(&before)
    };
    url.fragment().is_none()
        && segments().zip(segments().skip(1)).all(is_common)
        && url.query_pairs().all(|(name, value)| name == "api-version" && value.len() <= MAX_VERSION_CHARS)
}

/// `1`, `0.3` or `1beta1`.
fn is_version(text: &str) -> bool {
    let digits = text.replace("alpha", "").replace("beta", "");
    (1..=3).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

/// The parts that look like keys, to be masked in what the server sends back. Masking mere names would mangle it.
pub(crate) fn keys_in(url: &Url) -> Vec<String> {
    let segments = url.path().split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned());
    let mut keys: Vec<String> = segments.filter(|segment| looks_generated(segment)).collect();
    for (name, value) in url.query_pairs() {
        if names_a_credential(&name) && is_word(&value) {
            // `keyspace=orders` must not mask every mention of orders. A long word is still masked by itself.
            keys.push(format!("{name}={value}"));
        } else if names_a_credential(&name) || looks_generated(&value) {
            keys.push(value.into_owned());
        } else if looks_generated(&name) {
            keys.push(name.into_owned());
        }
    }
    keys
}

fn looks_generated(text: &str) -> bool {
    let is_key = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= if digits > 1 { SHORTEST_MIXED_KEY } else { SHORTEST_KEY }
    };
    text.split(|character: char| !character.is_ascii_alphanumeric()).any(is_key)
}
