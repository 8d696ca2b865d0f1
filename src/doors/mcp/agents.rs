//! The agents behind an endpoint: one, or all of a key's.

use std::sync::{Arc, LazyLock};

use actix_web::HttpRequest;

use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::credential;
use crate::base::http::listing::{Page, Paging};
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::engine::task_not_found;
use crate::features::access::Access;
use crate::features::access::key::KeyWithAgents;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, OrgId};
use crate::store::entity::agent;

/// Clients list tools whenever they connect, some only after a call has run. So listing is not counted against a rate
/// limit, and is bounded by this.
static LISTINGS: LazyLock<KeyedSemaphore<OrgId>> = LazyLock::new(|| KeyedSemaphore::new(4));

pub(super) enum Agents {
    One(Arc<Access>),
    OfKey(KeyWithAgents),
}

impl Agents {
    pub(super) async fn identify(app: &App, request: &HttpRequest, slug: Option<&str>) -> Result<Self> {
        let Some(slug) = slug else {
            let key = app.gate.identify_key_at(credential(request), Source::Mcp).await?;
            return Ok(Self::OfKey(key.with_agents(&app.db).await?));
        };
        Ok(Self::One(app.gate.identify_at(credential(request), slug, Source::Mcp).await?))
    }

    /// Asks the database, since one agent's access may have come from a cache. The engine's operations do that too.
    pub(super) async fn confirm(&self, app: &App) -> Result<()> {
        if let Self::One(access) = self {
            app.gate.refresh(access).await?;
        }
        Ok(())
    }

    pub(super) fn caller_id(&self) -> CallerId {
        match self {
            Self::One(access) => access.caller_id,
            Self::OfKey(key) => key.caller_id(),
        }
    }

    pub(super) fn ids(&self) -> Vec<AgentId> {
        match self {
            Self::One(access) => vec![access.agent.id],
            Self::OfKey(key) => key.agent_ids(),
        }
    }

    pub(super) async fn page(&self, app: &App, cursor: Option<String>) -> Result<Page<agent::Model>> {
        match self {
            Self::One(_) if cursor.is_some() => Err(Error::invalid("cursor", "is not one that we gave")),
            Self::One(access) => {
                let agent = agent::Model::clone(&app.gate.refresh(access).await?.agent);
                Ok(Page { items: vec![agent], next_cursor: None })
            }
            Self::OfKey(key) => {
                let _permit = LISTINGS.take(key.org_id).await?;
                key.page_of_agents(&app.db, &Paging::after(cursor)).await
            }
        }
    }

    pub(super) async fn of_tool(&self, app: &App, name: &str) -> Result<Arc<Access>> {
        let unknown = || Error::new(Code::InvalidParams, format!("Unknown tool: {name:.100}"));
        match self {
            Self::One(access) if access.agent.slug == name => Ok(access.clone()),
            Self::One(_) => Err(unknown()),
            Self::OfKey(key) => {
                let agent = key.agents.iter().find(|agent| agent.slug == name).ok_or_else(unknown)?;
                app.gate.access_to(key, agent).await
            }
        }
    }

    pub(super) async fn of_task(&self, app: &App, task_id: &str) -> Result<Arc<Access>> {
        match self {
            Self::One(access) => Ok(access.clone()),
            Self::OfKey(key) => {
                let agent_id = app.engine.agent_of_task(key.caller_id(), task_id).await?;
                app.gate.access_to(key, key.agent(agent_id).ok_or_else(task_not_found)?).await
            }
        }
    }
}
