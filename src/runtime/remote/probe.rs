//! Says whether a remote agent can be fronted, by requests that run nothing.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::{Method, RequestBuilder};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::Value;
use url::Url;

use super::backend::{Backend, Connection};
use super::card::MAX_CARD_BYTES;
use super::endpoint::{self, Found, Reachability};
use super::simple;
use crate::base::error::Result;
use crate::base::json;
use crate::base::outbound::{self, HttpError};
use crate::model::agent::remote::Dialect;
use crate::model::agent::spec::RuntimeSpec;
use crate::runtime::Services;
use crate::store::entity::agent;

const TIMEOUT: Duration = Duration::from_secs(5);
const DENIED: &str = "it refuses the credentials";

#[derive(Debug, Clone)]
pub(crate) enum ProbeResult {
    /// With what its owner may want to know, in whole sentences.
    Usable(String),
    /// The check failed, in a way that a real call might not.
    Doubtful(String),
    Down(String),
    Unsuitable(String),
}

impl ProbeResult {
    pub(crate) fn problem(&self) -> Option<&str> {
        match self {
            Self::Usable(_) => None,
            Self::Doubtful(problem) | Self::Down(problem) | Self::Unsuitable(problem) => Some(problem),
        }
    }
}

impl From<HttpError> for ProbeResult {
    fn from(error: HttpError) -> Self {
        Self::Down(error.to_string())
    }
}

/// A simple task agent has no harmless method, so its task route is tried only when its owner asks for that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Routine,
    Thorough,
}

pub(crate) async fn examine(backend: &Backend, depth: Depth) -> ProbeResult {
    let Some(connection) = backend.connect(backend.agent_id).await else {
        return ProbeResult::Down("its token cannot be read".into());
    };
    let examined = match backend.dialect {
        Dialect::A2a => examine_a2a(&connection).await,
        Dialect::Task => examine_simple(&connection, depth).await,
    };
    examined.unwrap_or_else(|result| result)
}

pub(crate) async fn examine_saved(agent: &agent::Model, services: &Services, depth: Depth) -> ProbeResult {
    let RuntimeSpec::Remote(spec) = &agent.runtime else { return ProbeResult::Usable(String::new()) };
    match Backend::of(spec, &agent.into(), services) {
        Ok(backend) => examine(&backend, depth).await,
        Err(error) => ProbeResult::Down(error.message),
    }
}

/// As [`examine_saved`], but from the last few seconds, so that callers cannot flood the agent through it.
pub(crate) async fn examine_cached(agent: &agent::Model, services: &Services) -> ProbeResult {
    let examine = Box::pin(examine_saved(agent, services, Depth::Routine));
    services.probe_results.get_with((agent.id, agent.version), examine).await
}

async fn examine_a2a(connection: &Connection<'_>) -> Result<ProbeResult, ProbeResult> {
    let version = connection.backend.protocol_version();
    let Found { interface, reachability } = endpoint::find(connection, version).await?;
    if let Some(version) = version.filter(|_| reachability != Reachability::Confirmed) {
        let other = endpoint::find(connection, Some(endpoint::other_than(version))).await?;
        if other.reachability == Reachability::Confirmed {
            return Ok(ProbeResult::Doubtful(format!(
                "it speaks {}, which is not its `protocol_version`",
                other.interface.wire
            )));
        }
    }
    let at_endpoint =
        if interface.url == connection.backend.url { "" } else { ", at the endpoint that its card names" };
    Ok(match reachability {
        Reachability::Confirmed => ProbeResult::Usable(format!("It speaks {}{at_endpoint}.", interface.wire)),
        Reachability::Present | Reachability::Answered => ProbeResult::Usable(format!(
            "It will be called in {}{at_endpoint}. It does not answer a request for a task, so that is not confirmed, and \
             a lost call cannot be picked up again.",
            interface.wire
        )),
        Reachability::Denied => ProbeResult::Doubtful(DENIED.into()),
        Reachability::WrongVersion => ProbeResult::Doubtful(format!("it refuses {}", interface.wire)),
        Reachability::Failed(Some(status @ 502..=504)) => {
            ProbeResult::Down(format!("its endpoint answered HTTP {status}"))
        }
        Reachability::Failed(Some(status)) => ProbeResult::Doubtful(format!("its endpoint answered HTTP {status}")),
        Reachability::Failed(None) => ProbeResult::Doubtful("its endpoint did not answer".into()),
        Reachability::Absent(status) => ProbeResult::Doubtful(format!(
            "it has a card, but nothing speaks A2A at its URL (HTTP {status}), or at one that the card names on the \
             same origin"
        )),
    })
}

async fn examine_simple(connection: &Connection<'_>, depth: Depth) -> Result<ProbeResult, ProbeResult> {
    let request = connection.request(Method::GET, &simple::url(connection.backend, "health"));
    if let (500.., _) = fetch_json(connection, request).await? {
        return Ok(ProbeResult::Down("its health check fails".into()));
    }
    if depth == Depth::Thorough {
        match post_empty_body(connection, &simple::url(connection.backend, "task")).await {
            Ok(401 | 403) => return Ok(ProbeResult::Doubtful(DENIED.into())),
            Ok(status @ (300..=399 | 404 | 405 | 410)) => {
                return Ok(ProbeResult::Doubtful(format!("it has no task route (HTTP {status})")));
            }
            // Any other failure proves nothing, since the body was empty.
            _ => {}
        }
    }
    Ok(ProbeResult::Usable(String::new()))
}

/// Posts an empty body, which is not JSON and so starts nothing, to see whether a route is there.
pub(super) async fn post_empty_body(connection: &Connection<'_>, url: &Url) -> Result<u16, HttpError> {
    let request = connection.request(Method::POST, url)?.header("content-type", "application/json");
    Ok(fetch_json(connection, Ok(request.header("content-length", "0"))).await?.0)
}

/// The status and the body, which is null unless it is JSON.
pub(super) async fn fetch_json(
    connection: &Connection<'_>,
    request: Result<RequestBuilder, HttpError>,
) -> Result<(u16, Value), HttpError> {
    // The connection is not kept, because it would stay on the thread that opened it. On a web worker's thread it would
    // slow every later run.
    let response = connection.send(request?.header("connection", "close").timeout(TIMEOUT)).await?;
    let status = response.status().as_u16();
    Ok((status, json::parse(&outbound::bounded_body(response, MAX_CARD_BYTES).await?).unwrap_or_default()))
}

/// At start, in the background. It only warns: an agent that is down now may be up by its first call.
pub(crate) async fn examine_all(services: Services) -> Result<()> {
    let remote = agent::Entity::find()
        .filter(agent::Column::DeletedAt.is_null())
        .filter(Expr::cust("runtime ->> 'kind' = 'remote'"));
    let examine_one = async |agent: agent::Model| {
        if let Some(problem) = examine_saved(&agent, &services, Depth::Routine).await.problem() {
            tracing::warn!(agent = agent.slug, problem, "a remote agent cannot be used at present");
        }
    };
    futures_util::stream::iter(remote.all(&services.db).await?).for_each_concurrent(8, examine_one).await;
    Ok(())
}
