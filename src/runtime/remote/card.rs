//! Fetches a remote agent's card, and reads the ways to call it that the card offers.

use reqwest::Method;
use serde_json::Value;
use url::Url;

use super::backend::{Backend, Connection};
use super::probe::{self, ProbeResult};
use super::wire::{Binding, Wire};
use crate::base::json::items;
use crate::protocol::hitl;
use crate::protocol::version::Version;

pub(crate) const MAX_CARD_BYTES: usize = 1 << 20;
pub(crate) const CARD_PATH: &str = "/.well-known/agent-card.json";
const OLD_CARD_PATH: &str = "/.well-known/agent.json";
/// Each may cost a request to try.
const MAX_INTERFACES: usize = 6;

/// One way to call an agent, from its card, with the capabilities that the card states.
#[derive(Debug, Clone)]
pub(crate) struct Interface {
    pub(crate) url: Url,
    pub(crate) wire: Wire,
    pub(crate) tenant: Option<String>,
    pub(crate) streams: bool,
    pub(super) has_hitl: bool,
    /// Whether the agent has been seen to answer a request for a task.
    pub(super) can_poll: bool,
}

pub(crate) struct Fetched {
    /// The preferred one first. There is at least one.
    pub(super) offers: Vec<Interface>,
    /// It was found at the origin of a URL with a path, so it may describe another agent of the same host.
    pub(super) is_host_wide: bool,
    /// The card's skills, as the agent wrote them.
    pub(crate) skills: Value,
}

pub(crate) async fn fetch(connection: &Connection<'_>) -> Result<Fetched, ProbeResult> {
    let mut statuses = Vec::new();
    for (url, is_host_wide) in card_urls(connection.backend) {
        let request = connection.request(Method::GET, &url).map(|request| request.header("a2a-version", "1.0"));
        let (status, card) = probe::fetch_json(connection, request).await?;
        if status == 200 && ["name", "capabilities"].iter().any(|field| card.get(field).is_some()) {
            let offers = read(&card, &url).map_err(ProbeResult::Unsuitable)?;
            return Ok(Fetched { offers, is_host_wide, skills: card["skills"].clone() });
        }
        statuses.push(status);
    }
    Err(ProbeResult::Down(match statuses.iter().find(|status| matches!(status, 401 | 403)) {
        Some(status) => format!("it serves no card to these credentials (HTTP {status})"),
        None => format!("it serves no card (HTTP {})", statuses[0]),
    }))
}

/// Where to look, in order, and whether a card there is the host's.
fn card_urls(backend: &Backend) -> Vec<(Url, bool)> {
    if let Some(url) = &backend.card_url {
        return vec![(url.clone(), false)];
    }
    let path = backend.url.path();
    if path.ends_with(CARD_PATH) || path.ends_with(OLD_CARD_PATH) {
        return vec![(backend.url.clone(), false)];
    }
    let mut urls = Vec::from([CARD_PATH, OLD_CARD_PATH].map(|path| (backend.below(path), false)));
    for at_origin in [CARD_PATH, OLD_CARD_PATH].into_iter().flat_map(|path| backend.url.join(path)) {
        if urls.iter().all(|(url, _)| *url != at_origin) {
            urls.push((at_origin, path != "/"));
        }
    }
    urls
}

/// JSON-RPC comes before HTTP+JSON, and 1.0 before 0.3. A relative URL is taken from `found_at`.
pub(crate) fn read(card: &Value, found_at: &Url) -> Result<Vec<Interface>, String> {
    let extensions = items(&card["capabilities"]["extensions"]);
    if let Some(needed) =
        extensions.iter().find(|extension| extension["required"] == true && extension["uri"] != hitl::URI)
    {
        return Err(format!(
            "the agent's card requires an extension that Portico lacks: {:.200}",
            needed["uri"].to_string()
        ));
    }
    let offer = |interface: &Value, binding: Option<&str>, version: Option<Version>| {
        let tenant = interface["tenant"].as_str().filter(|tenant| !tenant.is_empty());
        let url = interface["url"].as_str().and_then(|url| found_at.join(url).ok());
        Some(Interface {
            url: url.unwrap_or_else(|| found_at.clone()),
            wire: Wire { binding: Binding::named(binding?)?, version: version? },
            tenant: tenant.map(String::from),
            streams: card["capabilities"]["streaming"] == true,
            has_hitl: extensions.iter().any(|extension| extension["uri"] == hitl::URI),
            can_poll: false,
        })
    };
    let mut offers = Vec::new();
    for interface in items(&card["supportedInterfaces"]) {
        offers.extend(offer(interface, interface["protocolBinding"].as_str(), version_of(interface)));
    }
    // These fields are 0.3's. Cards that have them put all sorts of things in `protocolVersion`.
    let version = Some(Version::V03);
    if card["url"].is_string() {
        offers.extend(offer(card, card["preferredTransport"].as_str().or(Some("JSONRPC")), version));
    }
    for interface in items(&card["additionalInterfaces"]) {
        offers.extend(offer(interface, interface["transport"].as_str(), version));
    }
    if offers.is_empty() {
        return Err("the agent's card offers no JSON-RPC or HTTP+JSON interface of A2A 1.0 or 0.3".into());
    }
    offers.sort_by_key(|offer| offer.wire);
    offers.truncate(MAX_INTERFACES);
    Ok(offers)
}

/// The list of interfaces came with 1.0, so that is what an entry with no version most likely speaks.
fn version_of(interface: &Value) -> Option<Version> {
    match interface["protocolVersion"].as_str().unwrap_or_default().split('.').next() {
        Some("1" | "") => Some(Version::V1),
        Some("0") => Some(Version::V03),
        _ => None,
    }
}
