//! Sessions, in the Agent Client Protocol's terms. A session is one of the key's conversations.

use serde::Deserialize;
use serde_json::{Value, json};

use super::coordinator::Coordinator;
use super::rpc::OWN_METHODS;
use crate::base::error::{Code, Error, Result};
use crate::base::json::{self, RawJson};
use crate::engine::SendRequest;
use crate::features::access::key::GrantedAgent;
use crate::features::conversations;
use crate::model::ids::ConversationId;
use crate::model::state::State;
use crate::protocol::incoming::AnyPart;
use crate::protocol::{Message, Role, text_of};
use crate::store::entity::conversation;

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
    /// One of the key's sessions, with its agent. A session whose agent the key has lost is not found.
    pub(crate) async fn session(&self, id: Option<&str>) -> Result<(conversation::Model, &GrantedAgent)> {
        let missing = || Error::not_found("session");
        let id = id.ok_or_else(|| Error::invalid("sessionId", "is required"))?;
        let id = id.parse().map_err(|_| missing())?;
        let session = conversations::own::find(&self.app.db, self.key.org_id, self.key.caller_id(), id).await?;
        let session = session.ok_or_else(missing)?;
        let agent = self.key.agent(session.agent_id).ok_or_else(missing)?;
        Ok((session, agent))
    }

    fn describe(&self, session: &conversation::Model, agent: &GrantedAgent) -> Value {
        let url = format!("{}/api/a2a/rpc?sessionId={}", self.app.base_url, session.id);
        json!({
            "id": session.id, "agentName": agent.name, "provider": agent.runtime, "status": "connected",
            "capabilities": OWN_METHODS, "rpcUrl": url, "eventStreamUrl": url, "createdAt": session.created_at,
        })
    }

    pub(super) async fn list_sessions(&self) -> Result<Value> {
        self.count_request().await?;
        let mut listed = Vec::new();
        for session in conversations::own::newest(&self.app.db, &self.key, MAX_LISTED).await? {
            if let Some(agent) = self.key.agent(session.agent_id) {
                listed.push(self.describe(&session, agent));
            }
        }
        Ok(listed.into())
    }

    pub(crate) async fn new_session(&self, params: RawJson) -> Result<Value> {
        let NewSession { agent_id } = json::typed(params, "params")?;
        let id = ConversationId::generate();
        let (agent, context_id) = match agent_id {
            Some(name) => {
                let named = self.find_agent(&name).await?;
                (named.original, named.session_context(id))
            }
            None => (self.default_agent()?, id.to_string()),
        };
        let caller = self.authorize(agent).await?;
        conversations::own::create_empty(&self.app.db, &caller, id, context_id, "Session").await?;
        Ok(json!({"sessionId": id}))
    }

    /// A task that pauses ends the prompt, and the next prompt answers it.
    pub(crate) async fn prompt(&self, id: Option<&str>, params: RawJson, request_id: Option<Vec<u8>>) -> Result<Value> {
        let (session, agent) = self.session(id).await?;
        let access = self.access(agent).await?;
        let Prompt { prompt } = json::typed(params, "params")?;
        let parts = prompt.into_iter().map(|part| part.0).collect();
        let message = Message { context_id: Some(session.context_id), ..Message::new(Role::User, parts) };
        let request = SendRequest { request_id, ..self.app.engine.request_in_thread(&access, message).await? };
        let task = self.app.engine.send(access, request).await?.followed_elsewhere().wait_for_turn_end().await?;
        let stop_reason = match task.state {
            State::Failed => {
                let why = task.task.status.message.map(|message| text_of(&message.parts)).unwrap_or_default();
                return Err(Error::new(Code::TaskFailed, why));
            }
            State::Canceled => "cancelled",
            State::Rejected => "refusal",
            _ => "end_turn",
        };
        let text = text_of(&Vec::from_iter(task.reply().cloned()));
        let mut result = json!({"stopReason": stop_reason, "taskId": task.id, "state": task.state, "text": text});
        if text.trim().is_empty()
            && let Some(closing) = task.task.status.message
        {
            result["message"] = text_of(&closing.parts).into();
        }
        Ok(result)
    }

    pub(super) async fn cancel_session(&self, id: Option<&str>) -> Result<Value> {
        let (session, agent) = self.session(id).await?;
        let caller = self.authorize(agent).await?;
        self.app.engine.cancel_conversation(&caller, session.id).await?;
        Ok(json!({}))
    }

    pub(crate) async fn load_session(&self, id: Option<&str>) -> Result<Value> {
        let (session, agent) = self.session(id).await?;
        self.authorize(agent).await?;
        let exchanges = conversations::recent_exchanges(&self.app.db, session.id, None).await?;
        let messages = exchanges.iter().flat_map(|exchange| [("user", &exchange.request), ("agent", &exchange.reply)]);
        let mut loaded = self.describe(&session, agent);
        loaded["sessionId"] = json!(session.id);
        loaded["history"] = messages.map(|(role, parts)| json!({"role": role, "text": text_of(parts)})).collect();
        Ok(loaded)
    }
}
