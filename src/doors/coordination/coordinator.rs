//! A key with the scope `coordinate`, and how its requests find their agent. Each is then an ordinary call with
//! that key on that agent.

use std::sync::Arc;

use actix_web::HttpRequest;
use sea_orm::ActiveEnum;
use serde::Deserialize;

use super::card::SKILLS;
use crate::api::agents::coordination::{self, Coordination};
use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::credential;
use crate::base::json::RawJson;
use crate::base::memory;
use crate::base::secrets::Secret;
use crate::doors::a2a::params::SendParams;
use crate::engine::{Authorized, task_not_found};
use crate::features::access::Access;
use crate::features::access::gate::{credentials_required, no_such_agent};
use crate::model::enums::AgentRole;
use crate::model::ids::{AgentId, CallerId, KeyId, OrgId, TaskId};
use crate::store::{json_rows, sql};

const SKILL_KEYS: [&str; 3] = ["skillId", "skill_id", "skill"];
const ROLE_KEYS: [&str; 2] = ["agentRole", "role"];

/// An agent that is exposed and granted to the key.
#[derive(Clone, Deserialize)]
pub struct Granted {
    pub id: AgentId,
    pub slug: String,
    pub name: String,
    pub runtime: String,
}

pub struct Coordinator<'a> {
    pub app: &'a App,
    pub key_id: KeyId,
    pub org_id: OrgId,
    pub granted: Vec<Granted>,
    pub settings: Coordination,
    key: Secret,
}

impl<'a> Coordinator<'a> {
    pub async fn of(app: &'a App, request: &HttpRequest) -> Result<Self> {
        const LOAD: &str = "
            SELECT json_build_array(k.id, k.org_id, 'coordinate' = ANY(scopes), (
                SELECT coalesce(json_agg(json_build_object('id', a.id, 'slug', slug, 'name', a.name, 'runtime', runtime ->> 'kind') ORDER BY a.id), '[]')
                FROM callable_agent a WHERE key_id = k.id
            ))::text
            FROM live_key k JOIN api_key USING (id) WHERE k.key_hash = $1";
        let key = credential(request).ok_or_else(credentials_required)?;
        let found = json_rows(&app.db, sql(LOAD, [key.hash().to_vec().into()])).await?.pop();
        let (key_id, org_id, in_scope, granted): (KeyId, OrgId, bool, _) = found.ok_or_else(credentials_required)?;
        if !in_scope {
            return Err(Error::new(Code::Forbidden, "This needs an API key with the scope `coordinate`."));
        }
        memory::charge_to(org_id);
        Ok(Self { app, key_id, org_id, granted, settings: coordination::load(&app.db, org_id).await?, key })
    }

    pub fn caller_id(&self) -> CallerId {
        CallerId::of_key(self.key_id)
    }

    pub fn agent(&self, id: AgentId) -> Option<&Granted> {
        self.granted.iter().find(|agent| agent.id == id)
    }

    pub fn agent_ids(&self) -> Vec<AgentId> {
        self.granted.iter().map(|agent| agent.id).collect()
    }

    pub async fn access(&self, agent: &Granted) -> Result<Arc<Access>> {
        self.app.gate.identify(Some(self.key.clone()), &agent.slug).await
    }

    pub async fn authorize(&self, agent: &Granted) -> Result<Authorized> {
        self.app.engine.authorize(&*self.access(agent).await?).await
    }

    /// The agent whose rate limit counts the requests that are about no agent in particular.
    pub fn any_agent(&self) -> Result<&Granted> {
        self.in_role(None).or_else(|_| self.granted.first().ok_or_else(no_such_agent))
    }

    pub async fn count_request(&self) -> Result<()> {
        match self.any_agent() {
            Ok(agent) => self.authorize(agent).await.map(drop),
            Err(_) => Ok(()),
        }
    }

    /// `None` is the default agent.
    pub fn in_role(&self, role: Option<AgentRole>) -> Result<&Granted> {
        let slug = role.map_or(self.settings.default_agent.as_ref(), |role| self.settings.roles.get(&role));
        self.granted.iter().find(|agent| Some(&agent.slug) == slug).ok_or_else(|| {
            let what = role.map_or_else(|| "default agent".into(), |role| format!("{} agent", role.to_value()));
            Error::new(Code::NotFound, format!("No {what} is open to this key."))
        })
    }

    /// The agent of one of the key's tasks.
    pub async fn agent_of_task(&self, task_id: &str) -> Result<&Granted> {
        let task_id: TaskId = task_id.parse().map_err(|_| task_not_found())?;
        let agent = sql(
            "SELECT to_json(agent_id)::text FROM task WHERE id = $1 AND caller_id = $2",
            [task_id.into(), self.caller_id().into()],
        );
        json_rows(&self.app.db, agent).await?.pop().and_then(|id| self.agent(id)).ok_or_else(task_not_found)
    }

    /// A task keeps its agent. Otherwise a skill or a role in the metadata decides, then the context, then the default.
    pub async fn route(&self, params: &RawJson) -> Result<&Granted> {
        let metadata = [params.get("message").get("metadata"), params.get("metadata")];
        let text = |value: RawJson| value.as_string().filter(|text| !text.is_empty());
        // What cannot be read is refused by the agent that it reaches, after the same checks as any call.
        let (task_id, context_id) = SendParams::read(params.clone())
            .map(|send| (send.message.task_id, send.message.context_id))
            .unwrap_or_default();
        if let Some(task_id) = task_id {
            return self.agent_of_task(&task_id).await;
        }
        let hint =
            |keys: &[&str]| metadata.iter().find_map(|metadata| keys.iter().find_map(|key| text(metadata.get(key))));
        if let Some(skill) = hint(&SKILL_KEYS) {
            let unknown = || {
                Error::invalid(
                    "metadata",
                    format!("the skill must be one of {}", SKILLS.map(|skill| skill.0).join(", ")),
                )
            };
            return self.in_role(SKILLS.iter().find(|known| known.0 == skill).ok_or_else(unknown)?.1);
        }
        if let Some(role) = hint(&ROLE_KEYS) {
            return self.in_role(Some(read_role("metadata", &role)?));
        }
        let Some(context_id) = context_id.filter(|id| !id.contains('\0')) else {
            return self.in_role(None);
        };
        let latest = "SELECT to_json(agent_id)::text FROM conversation
                      WHERE agent_id = ANY($1) AND caller_id = $2 AND context_id = $3 ORDER BY id DESC LIMIT 1";
        let found =
            json_rows(&self.app.db, sql(latest, [self.agent_ids().into(), self.caller_id().into(), context_id.into()]))
                .await?
                .pop();
        found.and_then(|id| self.agent(id)).map_or_else(|| self.in_role(None), Ok)
    }
}

pub fn read_role(field: &str, role: &str) -> Result<AgentRole> {
    AgentRole::try_from_value(&role.trim().to_uppercase())
        .map_err(|_| Error::invalid(field, "the role must be CRAFTER, GATE or DEVELOPER"))
}
