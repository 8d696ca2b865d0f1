//! An API key at a route that names no agent: the directory, coordination, and the MCP and OpenAI doors.

use std::sync::Arc;

use sea_orm::sea_query::Expr;
use sea_orm::{EntityTrait, QueryFilter};
use serde::Deserialize;

use super::Access;
use super::gate::{Gate, credentials_required};
use super::limits::OrgLimits;
use super::presented::Presented;
use crate::base::error::{Code, Error, Result};
use crate::base::http::listing::{Page, Paging};
use crate::base::memory;
use crate::base::secrets::Secret;
use crate::features::keys::rotation;
use crate::model::agent::exposure::Exposure;
use crate::model::enums::Source;
use crate::model::ids::{AgentId, CallerId, KeyId, OrgId};
use crate::store::entity::agent;
use crate::store::{Db, json_rows, sql};

/// A key that was live when it was read. A call on one of its agents still needs an [`Access`].
pub(crate) struct LiveKey {
    pub(crate) id: KeyId,
    pub(crate) org_id: OrgId,
    caller_id: CallerId,
    source: Source,
    scopes: Vec<String>,
    secret: Secret,
}

pub(crate) struct KeyWithAgents {
    key: LiveKey,
    /// Oldest first.
    pub(crate) agents: Vec<GrantedAgent>,
}

/// An agent that is exposed and granted to the key.
#[derive(Deserialize)]
pub(crate) struct GrantedAgent {
    pub(crate) id: AgentId,
    pub(crate) slug: String,
    pub(crate) name: String,
    /// The runtime's `kind`.
    pub(crate) runtime: String,
}

/// Those that the key can call at a door, oldest first.
pub(crate) async fn agents_of(db: &Db, key_id: KeyId, source: Source) -> Result<Vec<GrantedAgent>> {
    const AGENTS: &str = "
        SELECT json_build_object('id', id, 'slug', a.slug, 'name', a.name, 'runtime', a.runtime ->> 'kind')::text
        FROM callable_agent JOIN agent a USING (id) WHERE key_id = $1 AND exposure -> $2 = 'true' ORDER BY id";
    json_rows(db, sql(AGENTS, [key_id.into(), Exposure::switch_of(source).into()])).await
}

impl Gate {
    /// It always asks the database, so a key that has been revoked is refused at once.
    pub(crate) async fn identify_key(&self, credential: Option<Secret>) -> Result<LiveKey> {
        self.identify_key_at(credential, Source::A2a).await
    }

    /// The same at any door. Its agents are then those that have that door on.
    pub(crate) async fn identify_key_at(&self, credential: Option<Secret>, source: Source) -> Result<LiveKey> {
        let secret = credential.ok_or_else(credentials_required)?;
        let presented = Presented::read(&secret, &self.master_key)?.ok_or_else(credentials_required)?;
        presented.check_audience(source, None)?;
        let (holder, proof) = presented.holder();
        // A member who calls through an OAuth client gets the key's grants, and not its scopes.
        let load = format!(
            "SELECT json_build_array(
                k.id, k.org_id, caller_id, CASE WHEN caller_id = k.id THEN scopes ELSE '{{}}' END, overlap_until IS NOT NULL
            )::text FROM ({holder}) h JOIN api_key k ON k.id = h.key_id"
        );
        let found = json_rows(&self.db, sql(&load, [proof])).await?.pop();
        let (id, org_id, caller_id, scopes, is_old): (KeyId, OrgId, _, _, bool) =
            found.ok_or_else(credentials_required)?;
        OrgLimits::load(&self.db, org_id).await?.check_not_suspended()?;
        if is_old {
            rotation::note_use_of_old_secret(&self.db, id).await?;
        }
        memory::charge_to(org_id);
        Ok(LiveKey { id, org_id, caller_id, source, scopes, secret })
    }

    /// The same access as if the key had been sent to the agent's own endpoint.
    pub(crate) async fn access_to(&self, key: &LiveKey, agent: &GrantedAgent) -> Result<Arc<Access>> {
        self.identify_at(Some(key.secret.clone()), &agent.slug, key.source).await
    }
}

impl LiveKey {
    pub(crate) fn caller_id(&self) -> CallerId {
        self.caller_id
    }

    pub(crate) fn require_scope(&self, scope: &str) -> Result<()> {
        if self.scopes.iter().any(|own| own == scope) {
            return Ok(());
        }
        Err(Error::new(Code::Forbidden, format!("This needs an API key with the scope `{scope}`.")))
    }

    pub(crate) async fn with_agents(self, db: &Db) -> Result<KeyWithAgents> {
        let agents = agents_of(db, self.id, self.source).await?;
        Ok(KeyWithAgents { key: self, agents })
    }

    /// One page of its agents with all of their settings, newest first.
    pub(crate) async fn page_of_agents(&self, db: &Db, paging: &Paging) -> Result<Page<agent::Model>> {
        let is_callable = Expr::cust_with_values("id IN (SELECT id FROM callable_agent WHERE key_id = $1)", [self.id]);
        let has_door = Expr::cust_with_values("exposure -> $1 = 'true'", [Exposure::switch_of(self.source)]);
        paging
            .newest_first::<AgentId, _>(
                db,
                agent::Entity::find().filter(is_callable).filter(has_door),
                agent::Column::Id,
            )
            .await
    }
}

impl KeyWithAgents {
    pub(crate) fn agent(&self, id: AgentId) -> Option<&GrantedAgent> {
        self.agents.iter().find(|agent| agent.id == id)
    }

    pub(crate) fn agent_ids(&self) -> Vec<AgentId> {
        self.agents.iter().map(|agent| agent.id).collect()
    }
}

impl std::ops::Deref for KeyWithAgents {
    type Target = LiveKey;

    fn deref(&self) -> &LiveKey {
        &self.key
    }
}
