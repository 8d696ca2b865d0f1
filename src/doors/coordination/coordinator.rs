//! A key with the scope `coordinate`, and how its requests find their agent. Each is then an ordinary call with
//! that key on that agent.

use std::sync::Arc;

use actix_web::HttpRequest;
use sea_orm::ActiveEnum;

use super::card::SKILLS;
use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::credential;
use crate::base::json::RawJson;
use crate::doors::a2a::params::SendParams;
use crate::engine::{Authorized, task_not_found};
use crate::features::access::Access;
use crate::features::access::gate::no_such_agent;
use crate::features::access::key::{GrantedAgent, KeyWithAgents};
use crate::features::agents::coordination;
use crate::features::agents::coordination::Coordination;
use crate::features::conversations;
use crate::model::enums::AgentRole;

const SKILL_KEYS: [&str; 3] = ["skillId", "skill_id", "skill"];
const ROLE_KEYS: [&str; 2] = ["agentRole", "role"];

pub(crate) struct Coordinator<'a> {
    pub(crate) app: &'a App,
    pub(crate) key: KeyWithAgents,
    pub(crate) settings: Coordination,
}

impl<'a> Coordinator<'a> {
    pub(crate) async fn of(app: &'a App, request: &HttpRequest) -> Result<Self> {
        let key = app.gate.identify_key(credential(request)).await?;
        key.require_scope("coordinate")?;
        let key = key.with_agents(&app.db).await?;
        let settings = coordination::load(&app.db, key.org_id).await?;
        Ok(Self { app, key, settings })
    }

    pub(crate) async fn access(&self, agent: &GrantedAgent) -> Result<Arc<Access>> {
        self.app.gate.access_to(&self.key, agent).await
    }

    pub(crate) async fn authorize(&self, agent: &GrantedAgent) -> Result<Authorized> {
        let access = self.access(agent).await?;
        self.app.engine.authorize(&access).await
    }

    /// The agent whose rate limit counts the requests that are about no agent in particular.
    pub(super) fn any_agent(&self) -> Result<&GrantedAgent> {
        self.default_agent().or_else(|_| self.key.agents.first().ok_or_else(no_such_agent))
    }

    /// For a request that is about no agent in particular.
    pub(crate) async fn count_request(&self) -> Result<()> {
        if let Ok(agent) = self.any_agent() {
            self.authorize(agent).await?;
        }
        Ok(())
    }

    pub(crate) fn default_agent(&self) -> Result<&GrantedAgent> {
        self.granted(self.settings.default_agent.as_ref(), "default")
    }

    pub(super) fn agent_in_role(&self, role: AgentRole) -> Result<&GrantedAgent> {
        self.granted(self.settings.roles.get(&role), &role.to_value())
    }

    fn granted(&self, slug: Option<&String>, kind: &str) -> Result<&GrantedAgent> {
        let found = self.key.agents.iter().find(|agent| Some(&agent.slug) == slug);
        found.ok_or_else(|| Error::new(Code::NotFound, format!("No {kind} agent is open to this key.")))
    }

    /// The agent of one of the key's tasks.
    pub(crate) async fn agent_of_task(&self, task_id: &str) -> Result<&GrantedAgent> {
        let agent_id = self.app.engine.agent_of_task(self.key.caller_id(), task_id).await?;
        self.key.agent(agent_id).ok_or_else(task_not_found)
    }

    /// The agent that a send goes to. A task keeps its agent. Otherwise a skill or a role in the metadata decides,
    /// then the context, then the default.
    pub(crate) async fn route(&self, params: &RawJson) -> Result<&GrantedAgent> {
        // What cannot be read is refused by the agent that it reaches, after the same checks as any call.
        let (task_id, context_id) = match SendParams::read(params.clone()) {
            Ok(send) => (send.message.task_id, send.message.context_id),
            Err(_) => (None, None),
        };
        if let Some(task_id) = task_id {
            return self.agent_of_task(&task_id).await;
        }
        if let Some(skill_id) = routing_hint(params, &SKILL_KEYS) {
            return self.agent_with_skill(&skill_id);
        }
        if let Some(role) = routing_hint(params, &ROLE_KEYS) {
            return self.agent_in_role(read_role("metadata", &role)?);
        }
        if let Some(context_id) = context_id
            && let Some(agent_id) = conversations::own::agent_of_context(&self.app.db, &self.key, &context_id).await?
            && let Some(agent) = self.key.agent(agent_id)
        {
            return Ok(agent);
        }
        self.default_agent()
    }

    fn agent_with_skill(&self, skill_id: &str) -> Result<&GrantedAgent> {
        let Some(skill) = SKILLS.iter().find(|skill| skill.id == skill_id) else {
            let known = SKILLS.map(|skill| skill.id).join(", ");
            return Err(Error::invalid("metadata", format!("the skill must be one of {known}")));
        };
        match skill.role {
            Some(role) => self.agent_in_role(role),
            None => self.default_agent(),
        }
    }
}

/// The first text under one of `keys`, in the message's metadata or else in the request's.
fn routing_hint(params: &RawJson, keys: &[&str]) -> Option<String> {
    let both = [params.get("message").get("metadata"), params.get("metadata")];
    let values = both.iter().flat_map(|metadata| keys.iter().map(|key| metadata.get(key)));
    values.filter_map(|value| value.as_string()).find(|text| !text.is_empty())
}

pub(super) fn read_role(field: &str, role: &str) -> Result<AgentRole> {
    AgentRole::try_from_value(&role.trim().to_uppercase())
        .map_err(|_| Error::invalid(field, "the role must be CRAFTER, GATE or DEVELOPER"))
}
