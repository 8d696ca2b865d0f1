//! The methods that list, copy, delete and put to work the agents of a key.

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::coordinator::{Coordinator, read_role};
use crate::base::error::{Error, Result};
use crate::base::json::{self, RawJson};
use crate::base::validate;
use crate::engine::threads::Contexts;
use crate::engine::{SendRequest, task_not_found};
use crate::features::access::key::GrantedAgent;
use crate::features::agent_copies::{self, NewCopy};
use crate::model::enums::{AgentRole, Source};
use crate::model::ids::{AgentCopyId, ConversationId, TaskId};
use crate::model::state::State;
use crate::protocol::{Message, Part, Role};

const ORIGINAL_CONTEXT_PREFIX: &str = "agent:";
const COPY_CONTEXT_PREFIX: &str = "copy:";

/// What these methods call an agent: one that is granted to the key, or the key's copy of one.
pub(crate) struct ListedAgent<'a> {
    pub(crate) original: &'a GrantedAgent,
    copy_id: Option<AgentCopyId>,
    name: String,
    role: Option<AgentRole>,
}

impl ListedAgent<'_> {
    /// A copy's id or an original's. The protocol has one field for both.
    fn id(&self) -> Uuid {
        self.copy_id.map_or(self.original.id.into(), Uuid::from)
    }

    fn is_original(&self) -> bool {
        self.copy_id.is_none()
    }

    /// A copy's sessions run on the original, so only their context ids say whose they are.
    pub(super) fn session_context(&self, session_id: ConversationId) -> String {
        if self.is_original() { session_id.to_string() } else { format!("{}:{session_id}", self.context_id()) }
    }

    /// The one context of the tasks and messages that are delegated to it, so that it remembers them.
    fn context_id(&self) -> String {
        let prefix = if self.is_original() { ORIGINAL_CONTEXT_PREFIX } else { COPY_CONTEXT_PREFIX };
        format!("{prefix}{}", self.id())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    workspace_id: Option<String>,
}

#[derive(Deserialize)]
struct Creation {
    name: String,
    role: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Deletion {
    agent_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delegation {
    agent_id: String,
    task_id: String,
    caller_agent_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AgentMessage {
    from_agent_id: Option<String>,
    to_agent_id: String,
    message: String,
}

impl Coordinator<'_> {
    /// The originals, then the copies.
    async fn listed_agents(&self) -> Result<Vec<ListedAgent<'_>>> {
        let mut listed = Vec::new();
        for original in &self.key.agents {
            let role = self.settings.roles.iter().find(|(_, slug)| **slug == original.slug).map(|(role, _)| *role);
            listed.push(ListedAgent { original, copy_id: None, name: original.name.clone(), role });
        }
        for copy in agent_copies::of_key(&self.app.db, &self.key).await? {
            if let Some(original) = self.key.agent(copy.agent_id) {
                listed.push(ListedAgent { original, copy_id: Some(copy.id), name: copy.name, role: Some(copy.role) });
            }
        }
        Ok(listed)
    }

    /// By id, or an original by its slug.
    pub(super) async fn find_agent(&self, name: &str) -> Result<ListedAgent<'_>> {
        let is_named =
            |agent: &ListedAgent| name.parse() == Ok(agent.id()) || agent.is_original() && agent.original.slug == name;
        self.listed_agents().await?.into_iter().find(is_named).ok_or_else(|| Error::not_found("agent"))
    }

    async fn status(&self, agent: &ListedAgent<'_>) -> Result<&'static str> {
        // Whatever the key does on an original is the original's work, unless it is in a copy's context.
        let and_all_outside = agent.is_original().then_some(COPY_CONTEXT_PREFIX);
        let contexts = Contexts { main: &agent.context_id(), and_all_outside, source: Source::A2a };
        Ok(match self.app.engine.latest_state(agent.original.id, self.key.caller_id(), contexts).await? {
            None | Some(State::Submitted) => "PENDING",
            Some(State::Working | State::InputRequired | State::AuthRequired) => "ACTIVE",
            Some(State::Completed) => "COMPLETED",
            Some(State::Failed | State::Rejected) => "ERROR",
            Some(State::Canceled) => "CANCELLED",
        })
    }

    pub(crate) async fn list_agents(&self, params: RawJson) -> Result<Value> {
        self.count_request().await?;
        let Listing { workspace_id } = json::typed(params, "params")?;
        if workspace_id.is_some_and(|id| id != "default" && id.parse() != Ok(self.key.org_id)) {
            return Err(Error::not_found("workspace"));
        }
        let mut listed = Vec::new();
        for agent in self.listed_agents().await? {
            let status = self.status(&agent).await?;
            listed.push(json!({
                "id": agent.id(), "name": agent.name, "role": agent.role, "status": status,
                "workspaceId": self.key.org_id,
            }));
        }
        Ok(listed.into())
    }

    pub(crate) async fn create_agent(&self, params: RawJson) -> Result<Value> {
        self.count_request().await?;
        let Creation { name, role } = json::typed(params, "params")?;
        let name = validate::name("name", &name)?;
        let role = read_role("role", &role)?;
        let new = NewCopy { original_id: self.agent_in_role(role)?.id, name, role };
        let copy = agent_copies::create(&self.app.db, &self.app.management_limits.changes, &self.key, new).await?;
        Ok(json!({"agentId": copy.id, "name": copy.name, "role": role, "status": "PENDING"}))
    }

    pub(crate) async fn delete_agent(&self, params: RawJson) -> Result<Value> {
        self.count_request().await?;
        let Deletion { agent_id } = json::typed(params, "params")?;
        let Some(copy_id) = self.find_agent(&agent_id).await?.copy_id else {
            return Err(Error::invalid("agentId", "must be an agent that `create_agent` made"));
        };
        agent_copies::delete(&self.app.db, &self.key, copy_id).await?;
        Ok(json!({"agentId": copy_id, "deleted": true}))
    }

    /// The task's first message is run again on the other agent, as a new task.
    pub(super) async fn delegate_task(&self, params: RawJson) -> Result<Value> {
        let Delegation { agent_id, task_id, caller_agent_id } = json::typed(params, "params")?;
        let recipient = self.recipient(&agent_id, caller_agent_id.as_deref()).await?;
        let caller = self.authorize(self.agent_of_task(&task_id).await?).await?;
        let task = self.app.engine.get(&caller, &task_id).await?;
        let parts = task.requests().next().ok_or_else(task_not_found)?.parts.clone();
        // With the same message id each time, repeating the call finds the task that it started.
        let message = Message { message_id: format!("delegated:{}", task.id), ..Message::new(Role::User, parts) };
        let delegated_id = self.send_to(&recipient, message, None).await?;
        Ok(json!({"agentId": agent_id, "taskId": task_id, "status": "delegated", "delegatedTaskId": delegated_id}))
    }

    pub(super) async fn message_agent(&self, params: RawJson, request_id: Option<Vec<u8>>) -> Result<Value> {
        let AgentMessage { from_agent_id, to_agent_id, message } = json::typed(params, "params")?;
        let recipient = self.recipient(&to_agent_id, from_agent_id.as_deref()).await?;
        let task_id = self.send_to(&recipient, Message::new(Role::User, vec![Part::text(message)]), request_id).await?;
        Ok(json!({"delivered": true, "toAgentId": to_agent_id, "fromAgentId": from_agent_id, "taskId": task_id}))
    }

    /// The sender plays no part in the call, but one that is named must exist.
    async fn recipient(&self, to: &str, from: Option<&str>) -> Result<ListedAgent<'_>> {
        if let Some(from) = from {
            self.find_agent(from).await?;
        }
        self.find_agent(to).await
    }

    /// Does not wait for the answer.
    async fn send_to(&self, agent: &ListedAgent<'_>, message: Message, request_id: Option<Vec<u8>>) -> Result<TaskId> {
        let message = Message { context_id: Some(agent.context_id()), ..message };
        let request = SendRequest { request_id, ..SendRequest::of(message) };
        let access = self.access(agent.original).await?;
        Ok(self.app.engine.send(access, request).await?.now().id)
    }
}
