//! Finds the URL, binding and version in which a remote A2A agent answers, by asking for a task that does not exist.

use reqwest::Method as HttpMethod;
use serde_json::json;

use super::backend::Link;
use super::card::{self, Card};
use super::client::RpcError;
use super::probe::{self, ProbeResult};
use super::wire::{self, Wire};
use crate::base::json::RawJson;
use crate::base::outbound::HttpError;
use crate::protocol::envelope::Method;
use crate::protocol::version::Version;

/// A UUID, since some agents refuse any other form of id before they look for it.
const NO_SUCH_TASK: &str = "00000000-0000-4000-8000-000000000000";
/// A2A has no code for bad credentials, so an agent that refuses them with HTTP 200 can only say so.
const WORDS_OF_DENIAL: [&str; 5] = ["unauthorized", "unauthorised", "authenticat", "forbidden", "api key"];

/// What came of trying one way to call an agent, from the least promising to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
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

pub struct Found {
    pub card: Card,
    pub outcome: Outcome,
}

/// The best way to call the agent, however poor. Only `version` is tried, if one is given.
pub async fn find(link: &Link<'_>, version: Option<Version>) -> Result<Found, ProbeResult> {
    let card::Fetched { offers, is_the_hosts, .. } = card::fetch(link).await?;
    let written = &link.backend.url;
    let as_written = offers.iter().map(|offer| Card { url: written.clone(), ..offer.clone() });
    let found = best_of(link, as_written.collect(), version).await?;
    let may_move = match found.outcome {
        Outcome::Absent(_) => true,
        Outcome::Failed(_) | Outcome::Denied | Outcome::Present => !is_the_hosts,
        Outcome::WrongVersion | Outcome::Answered | Outcome::Confirmed => false,
    };
    let mut named = offers;
    named.retain(|offer| offer.url.origin() == written.origin() && offer.url != *written);
    if !may_move || named.is_empty() {
        return Ok(found);
    }
    let moved = best_of(link, named, version).await?;
    let is_better = moved.outcome >= Outcome::WrongVersion || matches!(found.outcome, Outcome::Absent(_));
    Ok(if is_better && rank(moved.outcome) > rank(found.outcome) { moved } else { found })
}

/// Outcomes that differ only in their HTTP status are as good as each other.
fn rank(outcome: Outcome) -> Outcome {
    match outcome {
        Outcome::Absent(_) => Outcome::Absent(0),
        Outcome::Failed(_) => Outcome::Failed(None),
        other => other,
    }
}

/// Tries what the card states, and then the same in the other version. Of equals, the first wins.
async fn best_of(link: &Link<'_>, stated: Vec<Card>, version: Option<Version>) -> Result<Found, ProbeResult> {
    let unstated = stated.iter().map(|card| {
        let wire = Wire { version: other_than(card.wire.version), ..card.wire };
        Card { wire, ..card.clone() }
    });
    let mut tried: Vec<Found> = Vec::new();
    for mut card in stated.iter().cloned().chain(unstated).collect::<Vec<_>>() {
        let is_new = tried.iter().all(|found| (&found.card.url, found.card.wire) != (&card.url, card.wire));
        if is_new && version.is_none_or(|version| version == card.wire.version) {
            let outcome = try_out(link, &card).await?;
            card.can_poll = outcome == Outcome::Confirmed;
            tried.push(Found { card, outcome });
            if outcome == Outcome::Confirmed {
                break;
            }
        }
    }
    let best = tried.into_iter().rev().max_by_key(|found| rank(found.outcome));
    let mut best = best.expect("every interface is tried in both versions");
    if matches!(best.outcome, Outcome::Absent(404) | Outcome::Failed(None | Some(500))) {
        // An agent that has only one method may answer so to all others.
        let url = best.card.url_of(if best.card.streams { Method::Stream } else { Method::Send }, &RawJson::NULL);
        match probe::knock(link, &url).await {
            Ok(401 | 403) => best.outcome = Outcome::Denied,
            Ok(400 | 415 | 422) => best.outcome = Outcome::Present,
            _ => {}
        }
    }
    Ok(best)
}

pub fn other_than(version: Version) -> Version {
    if version == Version::V1 { Version::V03 } else { Version::V1 }
}

async fn try_out(link: &Link<'_>, card: &Card) -> Result<Outcome, ProbeResult> {
    let start = |method: HttpMethod, url: &url::Url| link.request(method, url);
    let request = card.call(Method::Get, [("id", json!(NO_SUCH_TASK))].into(), start);
    let (status, reply) = match probe::ask(request.map(|request| request.header("accept", "application/json"))).await {
        Ok(answer) => answer,
        Err(HttpError::Broken | HttpError::TimedOut | HttpError::TooLarge(_)) => return Ok(Outcome::Failed(None)),
        Err(fault) => return Err(fault.into()),
    };
    Ok(match (status, card.wire.refusal_in(status, &reply)) {
        (401 | 403, _) => Outcome::Denied,
        (502..=504, _) => Outcome::Failed(Some(status)),
        (429, _) => Outcome::Answered,
        (_, Some(RpcError::Rpc { code, message })) => judge_error(code, &message),
        (200..=299, _) if matches!(reply["error"]["code"].as_i64(), Some(401 | 403)) => Outcome::Denied,
        (200..=299, _) if reply["result"]["status"].is_object() || reply["status"].is_object() => Outcome::Confirmed,
        (200..=299, _) if reply.get("jsonrpc").is_some() || reply.get("error").is_some() => Outcome::Answered,
        (..=399 | 404 | 405 | 410, _) => Outcome::Absent(status),
        (400..=499 | 501, _) => Outcome::Present,
        _ => Outcome::Failed(Some(status)),
    })
}

fn judge_error(code: i64, message: &str) -> Outcome {
    let message = message.to_lowercase();
    match code {
        _ if WORDS_OF_DENIAL.iter().any(|words| message.contains(words)) => Outcome::Denied,
        wire::VERSION_NOT_SUPPORTED => Outcome::WrongVersion,
        wire::METHOD_NOT_FOUND | wire::INVALID_REQUEST | wire::UNSUPPORTED_OPERATION => Outcome::Answered,
        // A home-made agent may give these for whatever it does not know.
        wire::INTERNAL_ERROR | wire::UNAVAILABLE if !message.contains("task") => Outcome::Answered,
        _ => Outcome::Confirmed,
    }
}
