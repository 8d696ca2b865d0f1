//! The methods that list, copy, delete and put to work the agents of a key.
//!
//! A copy is a name with a conversation of its own on the original. So it always has the original's current
//! guardrails, and shares its grant, limits and budget.

use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, TransactionTrait};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::coordinator::{Coordinator, Granted, read_role};
use crate::base::error::{Error, Result};
use crate::base::json::{self, RawJson};
use crate::base::validate;
use crate::engine::{SendRequest, task_not_found};
use crate::model::enums::AgentRole;
use crate::model::ids::{AgentCopyId, ConversationId, TaskId};
use crate::model::state::State;
use crate::protocol::{Message, Part, Role};
use crate::store::entity::agent_copy::{Column, Entity, Model};
use crate::store::entity::key_grant;
use crate::store::{json_rows, org_lock, sql};

const MAX_COPIES_PER_KEY: usize = 50;

/// An agent or a copy.
pub struct Member<'a> {
    copy_id: Option<AgentCopyId>,
    pub agent: &'a Granted,
    name: String,
    role: Option<AgentRole>,
}

impl Member<'_> {
    /// A copy's id or an original's. The protocol has one field for both.
    fn id(&self) -> Uuid {
        self.copy_id.map_or(self.agent.id.into(), Uuid::from)
    }

    fn is_original(&self) -> bool {
        self.copy_id.is_none()
    }

    /// A copy's sessions are told from the original's by their contexts.
    pub fn session_context(&self, session_id: ConversationId) -> String {
        if self.is_original() { session_id.to_string() } else { format!("{}:{session_id}", self.context_id()) }
    }

    /// Where delegated tasks and messages go, so that it remembers them.
    fn context_id(&self) -> String {
        format!("{}:{}", if self.is_original() { "agent" } else { "copy" }, self.id())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    workspace_id: Option<String>,
}

#[derive(Deserialize)]
struct NewCopy {
    name: String,
    role: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldCopy {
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
struct Note {
    from_agent_id: Option<String>,
    to_agent_id: String,
    message: String,
}

impl Coordinator<'_> {
    async fn members(&self) -> Result<Vec<Member<'_>>> {
        let role_of =
            |agent: &Granted| self.settings.roles.iter().find(|(_, slug)| **slug == agent.slug).map(|(role, _)| *role);
        let originals = self.granted.iter().map(|agent| Member {
            copy_id: None,
            agent,
            name: agent.name.clone(),
            role: role_of(agent),
        });
        let copies =
            Entity::find().filter(Column::KeyId.eq(self.key_id)).order_by_asc(Column::Id).all(&self.app.db).await?;
        let copy = |copy: Model| {
            Some(Member {
                copy_id: Some(copy.id),
                agent: self.agent(copy.agent_id)?,
                name: copy.name,
                role: Some(copy.role),
            })
        };
        Ok(originals.chain(copies.into_iter().filter_map(copy)).collect())
    }

    /// By id, or an original by its slug.
    pub async fn member(&self, name: &str) -> Result<Member<'_>> {
        let is_named =
            |member: &Member| name.parse() == Ok(member.id()) || member.is_original() && member.agent.slug == name;
        self.members().await?.into_iter().find(is_named).ok_or_else(|| Error::not_found("agent"))
    }

    /// From the state of its latest task, or once that has aged out, of its latest turn.
    async fn status(&self, member: &Member<'_>) -> Result<&'static str> {
        const LATEST: &str = "
            SELECT to_json(coalesce(
                (SELECT state FROM task WHERE agent_id = $1 AND caller_id = $2 AND parent_id IS NULL
                   AND (starts_with(context_id, $3) OR $4 AND context_id NOT LIKE 'copy:%') ORDER BY status_at DESC LIMIT 1),
                (SELECT state FROM conversation c JOIN conversation_turn ON conversation_id = c.id
                 WHERE agent_id = $1 AND caller_id = $2 AND context_id = $3 ORDER BY position DESC LIMIT 1),
                'submitted'
            ))::text";
        let values =
            [member.agent.id.into(), self.caller_id().into(), member.context_id().into(), member.is_original().into()];
        Ok(match json_rows(&self.app.db, sql(LATEST, values)).await?.pop().unwrap_or(State::Submitted) {
            State::Submitted => "PENDING",
            State::Working | State::InputRequired | State::AuthRequired => "ACTIVE",
            State::Completed => "COMPLETED",
            State::Failed | State::Rejected => "ERROR",
            State::Canceled => "CANCELLED",
        })
    }

    pub async fn list_agents(&self, params: RawJson) -> Result<Value> {
        self.count_request().await?;
        let Listing { workspace_id } = json::typed(params, "params")?;
        if workspace_id.is_some_and(|id| id != "default" && id.parse() != Ok(self.org_id)) {
            return Err(Error::not_found("workspace"));
        }
        let mut listed = Vec::new();
        for member in self.members().await? {
            let status = self.status(&member).await?;
            listed.push(json!({"id": member.id(), "name": member.name, "role": member.role, "status": status, "workspaceId": self.org_id}));
        }
        Ok(listed.into())
    }

    pub async fn create_agent(&self, params: RawJson) -> Result<Value> {
        self.count_request().await?;
        let new: NewCopy = json::typed(params, "params")?;
        let (name, role) = (validate::name("name", &new.name)?, read_role("role", &new.role)?);
        let agent_id = self.in_role(Some(role))?.id;
        let _turn = self.app.management_limits.changes.take(self.org_id).await?;
        let txn = self.app.db.begin().await?;
        org_lock::lock(&txn, [self.org_id]).await?;
        let grant = key_grant::Entity::find().filter(key_grant::Column::KeyId.eq(self.key_id));
        grant
            .filter(key_grant::Column::AgentId.eq(agent_id))
            .one(&txn)
            .await?
            .ok_or_else(|| Error::not_found("agent"))?;
        if Entity::find().filter(Column::KeyId.eq(self.key_id)).all(&txn).await?.len() >= MAX_COPIES_PER_KEY {
            return Err(Error::invalid(
                "params",
                format!("a key can have at most {MAX_COPIES_PER_KEY} created agents"),
            ));
        }
        let copy = Model { id: AgentCopyId::generate(), key_id: self.key_id, agent_id, name, role }
            .into_active_model()
            .insert(&txn)
            .await?;
        txn.commit().await?;
        Ok(json!({"agentId": copy.id, "name": copy.name, "role": role, "status": "PENDING"}))
    }

    /// Its tasks and sessions are the key's own on the original, so they stay.
    pub async fn delete_agent(&self, params: RawJson) -> Result<Value> {
        self.count_request().await?;
        let OldCopy { agent_id } = json::typed(params, "params")?;
        let member = self.member(&agent_id).await?;
        let Some(copy_id) = member.copy_id else {
            return Err(Error::invalid("agentId", "must be an agent that `create_agent` made"));
        };
        Entity::delete_by_id(copy_id).filter(Column::KeyId.eq(self.key_id)).exec(&self.app.db).await?;
        Ok(json!({"agentId": copy_id, "deleted": true}))
    }

    /// The task's first message is run again on the other agent, as a new task. Repeating the call finds that task.
    pub async fn delegate_task(&self, params: RawJson) -> Result<Value> {
        let Delegation { agent_id, task_id, caller_agent_id } = json::typed(params, "params")?;
        let member = self.recipient(&agent_id, caller_agent_id.as_deref()).await?;
        let task = self.app.engine.get(&self.authorize(self.agent_of_task(&task_id).await?).await?, &task_id).await?;
        let parts = task.requests().next().ok_or_else(task_not_found)?.parts.clone();
        let delegated = self
            .hand_to(
                &member,
                Message { message_id: format!("delegated:{}", task.id), ..Message::new(Role::User, parts) },
                None,
            )
            .await?;
        Ok(json!({"agentId": agent_id, "taskId": task_id, "status": "delegated", "delegatedTaskId": delegated}))
    }

    pub async fn message_agent(&self, params: RawJson, request_id: Option<Vec<u8>>) -> Result<Value> {
        let Note { from_agent_id, to_agent_id, message } = json::typed(params, "params")?;
        let member = self.recipient(&to_agent_id, from_agent_id.as_deref()).await?;
        let task_id = self.hand_to(&member, Message::new(Role::User, vec![Part::text(message)]), request_id).await?;
        Ok(json!({"delivered": true, "toAgentId": to_agent_id, "fromAgentId": from_agent_id, "taskId": task_id}))
    }

    async fn recipient(&self, to: &str, from: Option<&str>) -> Result<Member<'_>> {
        if let Some(from) = from {
            self.member(from).await?;
        }
        self.member(to).await
    }

    async fn hand_to(&self, member: &Member<'_>, message: Message, request_id: Option<Vec<u8>>) -> Result<TaskId> {
        let message = Message { context_id: Some(member.context_id()), ..message };
        let request = SendRequest { request_id, ..SendRequest::of(message) };
        Ok(self.app.engine.send(self.access(member.agent).await?, request).await?.now().id)
    }
}
