//! Reads a remote agent's card, and says whether the agent can be fronted.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::Method;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::Value;
use url::Url;

use super::backend::{Backend, Link};
use crate::agents::remote::Dialect;
use crate::agents::spec::RuntimeSpec;
use crate::entity::{Version, agent};
use crate::error::Result;
use crate::outbound::{self, Fault};
use crate::runtime::{Services, hitl};

const TIMEOUT: Duration = Duration::from_secs(5);
pub const MAX_CARD_BYTES: usize = 1 << 20;
pub const CARD_PATH: &str = "/.well-known/agent-card.json";

/// What matters of a remote agent's card.
#[derive(Debug, Clone)]
pub struct Card {
    /// Only `portico call` follows it. A fronted agent is called at the URL that its owner wrote.
    pub url: Option<String>,
    pub version: Version,
    pub tenant: Option<String>,
    pub has_hitl: bool,
    /// As the agent wrote them. Each turn copies the card, so they are shared.
    pub skills: Arc<Value>,
}

#[derive(Debug, Clone)]
pub enum Finding {
    Usable,
    Down(String),
    Unsuitable(String),
}

pub async fn examine(backend: &Backend) -> Finding {
    let Some(link) = backend.link().await else { return Finding::Down("its token cannot be read".into()) };
    let found = match backend.dialect {
        Dialect::A2a => card(&link).await.map(drop),
        Dialect::Task => match get(&link, &super::simple::url(backend, "health")).await {
            Ok((500.., _)) => Err(Finding::Down("its health check fails".into())),
            answered => answered.map(drop),
        },
    };
    found.err().unwrap_or(Finding::Usable)
}

async fn get(link: &Link<'_>, url: &Url) -> Result<(u16, Vec<u8>), Finding> {
    let get = async {
        // A kept connection stays with the thread that opened it. On a web worker's, it would slow every later run.
        let request = link.request(Method::GET, url)?.header("a2a-version", "1.0").header("connection", "close");
        let response = request.timeout(TIMEOUT).send().await?;
        Ok::<_, Fault>((response.status().as_u16(), outbound::bounded_body(response, MAX_CARD_BYTES).await?))
    };
    get.await.map_err(|fault| Finding::Down(fault.to_string()))
}

/// The card is below the URL, or else at the origin.
pub async fn card(link: &Link<'_>) -> Result<Card, Finding> {
    let mut urls = vec![link.backend.below(CARD_PATH)];
    urls.extend(link.backend.url.join(CARD_PATH).ok().filter(|at_origin| *at_origin != urls[0]));
    let mut statuses = Vec::new();
    for url in urls {
        let (status, body) = get(link, &url).await?;
        let is_card =
            |card: &Value| status == 200 && ["name", "capabilities"].iter().any(|field| card.get(field).is_some());
        if let Some(card) = crate::json::parse(&body).ok().filter(is_card) {
            return read(&card).map_err(Finding::Unsuitable);
        }
        statuses.push(status);
    }
    Err(Finding::Down(format!("it serves no card (HTTP {})", statuses[0])))
}

pub fn read(card: &Value) -> Result<Card, String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    if card["capabilities"]["streaming"] != true {
        return Err("the agent's card does not offer streaming".into());
    }
    let extensions = list(&card["capabilities"]["extensions"]);
    if let Some(needed) =
        extensions.iter().find(|extension| extension["required"] == true && extension["uri"] != hitl::URI)
    {
        return Err(format!(
            "the agent's card requires an extension that Portico lacks: {:.200}",
            needed["uri"].to_string()
        ));
    }
    let is_json_rpc = |binding: &Value| binding.as_str().is_some_and(|binding| binding.eq_ignore_ascii_case("JSONRPC"));
    let mut interfaces = list(&card["supportedInterfaces"]);
    interfaces.retain(|interface| is_json_rpc(&interface["protocolBinding"]));
    let speaks = |interface: &Value, version| {
        interface["protocolVersion"].as_str().is_some_and(|given| given.starts_with(version))
    };
    let current = interfaces.iter().find(|interface| speaks(interface, "1"));
    let by_old_fields = card["url"].is_string() && card.get("preferredTransport").is_none_or(is_json_rpc)
        || list(&card["additionalInterfaces"]).iter().any(|interface| is_json_rpc(&interface["transport"]));
    if current.is_none() && !by_old_fields && !interfaces.iter().any(|interface| speaks(interface, "0.")) {
        return Err("the agent's card offers no JSON-RPC interface of A2A 1.0 or 0.3".into());
    }
    let url = current.or(interfaces.first()).map_or(&card["url"], |interface| &interface["url"]);
    Ok(Card {
        url: url.as_str().map(String::from),
        version: if current.is_some() { Version::V1 } else { Version::V03 },
        tenant: current
            .and_then(|interface| interface["tenant"].as_str())
            .filter(|tenant| !tenant.is_empty())
            .map(String::from),
        has_hitl: extensions.iter().any(|extension| extension["uri"] == hitl::URI),
        skills: Arc::new(card["skills"].clone()),
    })
}

/// Why a saved remote agent cannot be used at present.
pub async fn problem_with(agent: &agent::Model, services: &Services) -> Option<String> {
    let RuntimeSpec::Remote(spec) = &agent.runtime else { return None };
    match Backend::of(spec, &agent.into(), services) {
        Ok(backend) => match examine(&backend).await {
            Finding::Usable => None,
            Finding::Down(problem) | Finding::Unsuitable(problem) => Some(problem),
        },
        Err(error) => Some(error.message),
    }
}

/// At start, in the background. It only warns: an agent that is down now may be up by its first call.
pub async fn examine_all(services: Services) -> Result<()> {
    let remote = agent::Entity::find()
        .filter(agent::Column::DeletedAt.is_null())
        .filter(Expr::cust("runtime ->> 'kind' = 'remote'"));
    let examine_one = async |agent: agent::Model| {
        if let Some(problem) = problem_with(&agent, &services).await {
            tracing::warn!(agent = agent.slug, problem, "a remote agent cannot be used at present");
        }
    };
    futures_util::stream::iter(remote.all(&services.db).await?).for_each_concurrent(8, examine_one).await;
    Ok(())
}
