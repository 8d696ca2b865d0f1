//! Finds the URL, binding and version in which a remote A2A agent answers, by asking for a task that does not exist.

use reqwest::Method as HttpMethod;
use serde_json::json;

use super::backend::Connection;
use super::card::{self, Interface};
use super::client::RpcError;
use super::probe::{self, ProbeResult};
use super::wire::{self, Wire};
use crate::base::json::RawJson;
use crate::base::outbound::HttpError;
use crate::protocol::envelope::Method;
use crate::protocol::version::Version;

/// A UUID, since some agents refuse any other form of id before they look for it.
const NO_SUCH_TASK: &str = "00000000-0000-4000-8000-000000000000";
/// A2A has no error code for bad credentials, so an agent that refuses them under HTTP 200 is known by its message.
const DENIAL_PHRASES: [&str; 5] = ["unauthorized", "unauthorised", "authenticat", "forbidden", "api key"];

/// What came of trying one way to call an agent, from the least promising to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reachability {
    /// With this HTTP status, nothing that speaks A2A is at the URL.
    Absent(u16),
    /// It gave this HTTP status, or with none it broke the connection.
    Failed(Option<u16>),
    WrongVersion,
    Denied,
    /// It turned the request down in plain HTTP, as an agent that takes only messages would, but so might a website.
    Present,
    /// It answers, but not this method: it has no GetTask, or has it in another version.
    Answered,
    Confirmed,
}

pub(crate) struct Found {
    pub(crate) interface: Interface,
    pub(super) reachability: Reachability,
}

/// The best way to call the agent, even if none works. It tries the URL that the owner gave, and then those on the same
/// origin that the card names. Only `version` is tried, if one is given.
pub(crate) async fn find(connection: &Connection<'_>, version: Option<Version>) -> Result<Found, ProbeResult> {
    let card::Fetched { offers, is_host_wide, .. } = card::fetch(connection).await?;
    let written = &connection.backend.url;
    let as_written = offers.iter().map(|offer| Interface { url: written.clone(), ..offer.clone() });
    let found = best_of(connection, as_written.collect(), version).await?;
    let may_move = match found.reachability {
        Reachability::Absent(_) => true,
        Reachability::Failed(_) | Reachability::Denied | Reachability::Present => !is_host_wide,
        Reachability::WrongVersion | Reachability::Answered | Reachability::Confirmed => false,
    };
    let mut named = offers;
    named.retain(|offer| offer.url.origin() == written.origin() && offer.url != *written);
    if !may_move || named.is_empty() {
        return Ok(found);
    }
    let moved = best_of(connection, named, version).await?;
    let is_better =
        moved.reachability >= Reachability::WrongVersion || matches!(found.reachability, Reachability::Absent(_));
    Ok(if is_better && rank(moved.reachability) > rank(found.reachability) { moved } else { found })
}

/// Outcomes that differ only in their HTTP status are as good as each other.
fn rank(reachability: Reachability) -> Reachability {
    match reachability {
        Reachability::Absent(_) => Reachability::Absent(0),
        Reachability::Failed(_) => Reachability::Failed(None),
        other => other,
    }
}

/// Tries what the card states, and then the same in the other version. Of equals, the first wins.
async fn best_of(
    connection: &Connection<'_>,
    stated: Vec<Interface>,
    version: Option<Version>,
) -> Result<Found, ProbeResult> {
    let unstated = stated.iter().map(|interface| {
        let wire = Wire { version: other_than(interface.wire.version), ..interface.wire };
        Interface { wire, ..interface.clone() }
    });
    let mut tried: Vec<Found> = Vec::new();
    for mut interface in stated.iter().cloned().chain(unstated).collect::<Vec<_>>() {
        let is_new =
            tried.iter().all(|found| (&found.interface.url, found.interface.wire) != (&interface.url, interface.wire));
        if is_new && version.is_none_or(|version| version == interface.wire.version) {
            let reachability = try_interface(connection, &interface).await?;
            interface.can_poll = reachability == Reachability::Confirmed;
            tried.push(Found { interface, reachability });
            if reachability == Reachability::Confirmed {
                break;
            }
        }
    }
    let best = tried.into_iter().rev().max_by_key(|found| rank(found.reachability));
    let mut best = best.expect("every interface is tried in both versions");
    if matches!(best.reachability, Reachability::Absent(404) | Reachability::Failed(None | Some(500))) {
        // An agent that has only a send method may fail this way on any other, so its send route is tried as well.
        let url =
            best.interface.url_of(if best.interface.streams { Method::Stream } else { Method::Send }, &RawJson::NULL);
        match probe::post_empty_body(connection, &url).await {
            Ok(401 | 403) => best.reachability = Reachability::Denied,
            Ok(400 | 415 | 422) => best.reachability = Reachability::Present,
            _ => {}
        }
    }
    Ok(best)
}

pub(super) fn other_than(version: Version) -> Version {
    if version == Version::V1 { Version::V03 } else { Version::V1 }
}

async fn try_interface(connection: &Connection<'_>, interface: &Interface) -> Result<Reachability, ProbeResult> {
    let start = |method: HttpMethod, url: &url::Url| connection.request(method, url);
    let request = interface.call(Method::Get, [("id", json!(NO_SUCH_TASK))].into(), start);
    let request = request.map(|request| request.header("accept", "application/json"));
    let (status, reply) = match probe::fetch_json(connection, request).await {
        Ok(answer) => answer,
        Err(HttpError::Broken | HttpError::TimedOut | HttpError::TooLarge(_)) => return Ok(Reachability::Failed(None)),
        Err(error) => return Err(error.into()),
    };
    Ok(match (status, interface.wire.refusal_in(status, &reply)) {
        (401 | 403, _) => Reachability::Denied,
        (502..=504, _) => Reachability::Failed(Some(status)),
        (429, _) => Reachability::Answered,
        (_, Some(RpcError::Rpc { code, message })) => classify_error(code, &message),
        (200..=299, _) if matches!(reply["error"]["code"].as_i64(), Some(401 | 403)) => Reachability::Denied,
        (200..=299, _) if reply["result"]["status"].is_object() || reply["status"].is_object() => {
            Reachability::Confirmed
        }
        (200..=299, _) if reply.get("jsonrpc").is_some() || reply.get("error").is_some() => Reachability::Answered,
        (..=399 | 404 | 405 | 410, _) => Reachability::Absent(status),
        (400..=499 | 501, _) => Reachability::Present,
        _ => Reachability::Failed(Some(status)),
    })
}

fn classify_error(code: i64, message: &str) -> Reachability {
    let message = message.to_lowercase();
    match code {
        _ if DENIAL_PHRASES.iter().any(|phrase| message.contains(phrase)) => Reachability::Denied,
        wire::VERSION_NOT_SUPPORTED => Reachability::WrongVersion,
        wire::METHOD_NOT_FOUND | wire::INVALID_REQUEST | wire::UNSUPPORTED_OPERATION => Reachability::Answered,
        // A home-made agent may give these for whatever it does not know.
        wire::INTERNAL_ERROR | wire::UNAVAILABLE if !message.contains("task") => Reachability::Answered,
        _ => Reachability::Confirmed,
    }
}
