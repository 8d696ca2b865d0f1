//! Sessions, in the Agent Client Protocol's terms. A session is one of the key's conversations.

use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect};
use serde::Deserialize;
use serde_json::{Value, json};

use super::coordinator::{Coordinator, Granted};
use super::rpc::OWN_METHODS;
use crate::base::clock;
use crate::base::error::{Code, Error, Result};
use crate::base::json::{self, RawJson};
use crate::engine::SendRequest;
use crate::features::conversations;
use crate::model::enums::Source;
use crate::model::ids::{ConversationId, QuotaId};
use crate::model::state::State;
use crate::protocol::incoming::AnyPart;
use crate::protocol::{Message, Part, Role, text_of};
use crate::store::entity::conversation::{Column, Entity, Model};
use crate::store::{json_rows, sql};

const MAX_LISTED: u64 = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewSession {
    agent_id: Option<String>,
}

#[derive(Deserialize)]
struct Prompt {
    prompt: Vec<AnyPart>,
}

impl Coordinator<'_> {
    pub async fn session(&self, id: Option<&str>) -> Result<(Model, &Granted)> {
        let id = id
            .ok_or_else(|| Error::invalid("sessionId", "is required"))?
            .parse()
            .map_err(|_| Error::not_found("session"))?;
        let own = Entity::find_by_id((self.org_id, id))
            .filter(Column::CallerId.eq(self.caller_id()))
            .one(&self.app.db)
            .await?;
        let session = own.filter(|session| !session.delegated).ok_or_else(|| Error::not_found("session"))?;
        let agent = self.agent(session.agent_id).ok_or_else(|| Error::not_found("session"))?;
        Ok((session, agent))
    }

    fn describe(&self, session: &Model, agent: &Granted) -> Value {
        let url = format!("{}/api/a2a/rpc?sessionId={}", self.app.base_url, session.id);
        json!({
            "id": session.id, "agentName": agent.name, "provider": agent.runtime, "status": "connected",
            "capabilities": OWN_METHODS, "rpcUrl": url, "eventStreamUrl": url, "createdAt": session.created_at,
        })
    }

    /// The newest hundred.
    pub async fn list_sessions(&self) -> Result<Value> {
        self.count_request().await?;
        let own = Entity::find().filter(Column::OrgId.eq(self.org_id)).filter(Column::CallerId.eq(self.caller_id()));
        let own = own.filter(Column::AgentId.is_in(self.agent_ids())).filter(Column::Delegated.eq(false));
        let sessions = own.order_by_desc(Column::Id).limit(MAX_LISTED).all(&self.app.db).await?;
        Ok(sessions.iter().filter_map(|session| Some(self.describe(session, self.agent(session.agent_id)?))).collect())
    }

    pub async fn new_session(&self, params: RawJson) -> Result<Value> {
        let id = ConversationId::generate();
        let (agent, context_id) = match json::typed::<NewSession>(params, "params")?.agent_id {
            Some(name) => self.member(&name).await.map(|member| (member.agent, member.session_context(id)))?,
            None => (self.in_role(None)?, id.to_string()),
        };
        let caller = self.authorize(agent).await?;
        let session = Model {
            org_id: self.org_id,
            id,
            agent_id: agent.id,
            caller_id: self.caller_id(),
            context_id,
            source: Source::A2a,
            title: conversations::title(caller.policy(), &[Part::text("Session")]),
            delegated: false,
            created_at: clock::now(),
        };
        session.into_active_model().insert(&self.app.db).await?;
        Ok(json!({"sessionId": id}))
    }

    /// A task that pauses ends the prompt, and the next prompt answers it.
    pub async fn prompt(&self, id: Option<&str>, params: RawJson, request_id: Option<Vec<u8>>) -> Result<Value> {
        let (session, agent) = self.session(id).await?;
        let (access, Prompt { prompt }) = (self.access(agent).await?, json::typed(params, "params")?);
        let message = Message {
            context_id: Some(session.context_id),
            ..Message::new(Role::User, prompt.into_iter().map(|part| part.0).collect())
        };
        let request = SendRequest { request_id, ..SendRequest::in_thread(&self.app.db, &access, message).await? };
        let task = self.app.engine.send(access, request).await?.at_rest().await?;
        let stop_reason = match task.state {
            State::Failed => {
                let why = task.task.status.message.map(|message| text_of(&message.parts)).unwrap_or_default();
                return Err(Error::new(Code::TaskFailed, why));
            }
            State::Canceled => "cancelled",
            State::Rejected => "refusal",
            _ => "end_turn",
        };
        let text = text_of(&task.exchange().reply);
        let mut result = json!({"stopReason": stop_reason, "taskId": task.id, "state": task.state, "text": text});
        if let Some(closing) = task.task.status.message.filter(|_| text.trim().is_empty()) {
            result["message"] = text_of(&closing.parts).into();
        }
        Ok(result)
    }

    pub async fn cancel_session(&self, id: Option<&str>) -> Result<Value> {
        // The last in line goes first, or cancelling one would start the next.
        const OPEN: &str = "
            SELECT to_json(id)::text FROM task WHERE open AND root_agent_id = $1 AND quota_id = $2 AND conversation_id = $3
            ORDER BY queue_position DESC";
        let (session, agent) = self.session(id).await?;
        let caller = self.authorize(agent).await?;
        for task_id in json_rows::<String>(
            &self.app.db,
            sql(OPEN, [agent.id.into(), QuotaId::of_caller(self.caller_id()).into(), session.id.into()]),
        )
        .await?
        {
            match self.app.engine.cancel(&caller, &task_id).await {
                Err(error) if error.code != Code::TaskNotCancelable => return Err(error),
                _ => {}
            }
        }
        Ok(json!({}))
    }

    pub async fn load_session(&self, id: Option<&str>) -> Result<Value> {
        let (session, agent) = self.session(id).await?;
        self.authorize(agent).await?;
        let exchanges = conversations::recent_exchanges(&self.app.db, session.id, None).await?;
        let said = exchanges.iter().flat_map(|exchange| [("user", &exchange.request), ("agent", &exchange.reply)]);
        let mut loaded = self.describe(&session, agent);
        loaded["sessionId"] = json!(session.id);
        loaded["history"] = said.map(|(role, parts)| json!({"role": role, "text": text_of(parts)})).collect();
        Ok(loaded)
    }
}
