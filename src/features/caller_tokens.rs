//! `Portico-Caller`: the JWT that tells a remote agent or a connector who is calling.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sea_orm::{ConnectionTrait, EntityTrait};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use super::signing::{JwtKey, Keyring};
use crate::base::clock;
use crate::base::error::Result;
use crate::model::enums::CallerKind;
use crate::model::ids::{AgentId, CallerId, ConversationId, OrgId};
use crate::store::entity::{agent, caller, conversation};
use crate::store::retry_in_outage;

/// Its `typ`, which no card's signature has.
const TYPE: &str = "portico-caller+jwt";
const LIFETIME_SECONDS: i64 = 300;
/// How long after a rotation a replica may still sign with the old key, which stays published.
const KEY_CHECK_EVERY: Duration = Duration::from_secs(1);

/// The claims that say who is calling.
#[derive(Clone, Serialize)]
pub(crate) struct Caller {
    sub: Uuid,
    org_id: OrgId,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_id: Option<AgentId>,
    #[serde(flatten)]
    names: Names,
}

/// Only with `share_caller_identity`.
#[derive(Clone, Default, Serialize)]
struct Names {
    #[serde(skip_serializing_if = "Option::is_none")]
    caller_kind: Option<CallerKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_issuer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<String>,
}

impl From<caller::Model> for Names {
    fn from(row: caller::Model) -> Self {
        let kind = Self { caller_kind: Some(row.kind), ..Self::default() };
        match row.kind {
            CallerKind::Key => Self { key_name: Some(row.name), ..kind },
            CallerKind::Member => Self { user: Some(row.name), ..kind },
            CallerKind::Jwt | CallerKind::OAuth => {
                Self { user: row.subject, user_issuer: row.issuer, actor: row.actor, ..kind }
            }
        }
    }
}

impl Caller {
    /// For a request whose answer serves every caller, such as a card or a list of tools.
    pub(crate) fn organization(org_id: OrgId, agent_id: Option<AgentId>) -> Self {
        Self { sub: org_id.into(), org_id, agent_id, names: Names::default() }
    }

    /// It reads the database only if the agent shares its callers' names.
    pub(crate) async fn of(db: &impl ConnectionTrait, agent: &agent::Model, caller_id: CallerId) -> Result<Self> {
        let mut caller = Self { sub: caller_id.into(), ..Self::organization(agent.org_id, Some(agent.id)) };
        if agent.exposure.share_caller_identity {
            let row = caller::Entity::find_by_id((agent.org_id, caller_id)).one(db).await?;
            caller.names = row.map(Names::from).unwrap_or_default();
        }
        Ok(caller)
    }

    /// For what is done after a run, such as a cancel. `None` if the conversation has been deleted.
    pub(crate) async fn of_conversation(
        db: &impl ConnectionTrait,
        agent: &agent::Model,
        id: ConversationId,
    ) -> Result<Option<Self>> {
        let Some(row) = conversation::Entity::find_by_id((agent.org_id, id)).one(db).await? else { return Ok(None) };
        Self::of(db, agent, row.caller_id).await.map(Some)
    }
}

#[derive(Clone)]
pub(crate) struct CallerTokens {
    keyring: Keyring,
    issuer: Arc<str>,
    key: Arc<Mutex<Option<CheckedKey>>>,
}

struct CheckedKey {
    key: Arc<JwtKey>,
    checked_at: Instant,
}

impl CallerTokens {
    pub(crate) fn new(keyring: Keyring, base_url: &str) -> Self {
        Self { keyring, issuer: base_url.into(), key: Arc::default() }
    }

    pub(crate) async fn sign(&self, caller: &Caller, audience: &str) -> Result<String> {
        let key = self.key().await?;
        let now = clock::now().timestamp();
        let mut claims = json!(caller);
        claims["iss"] = json!(*self.issuer);
        claims["aud"] = json!(audience);
        claims["iat"] = json!(now);
        claims["exp"] = json!(now + LIFETIME_SECONDS);
        key.sign(TYPE, &claims)
    }

    /// One request a second looks for a new key. The others, and all while the database is away, use the last one.
    async fn key(&self) -> Result<Arc<JwtKey>> {
        let last = match &mut *self.key.lock() {
            Some(last) if last.checked_at.elapsed() < KEY_CHECK_EVERY => return Ok(last.key.clone()),
            Some(last) => {
                last.checked_at = Instant::now();
                Some(last.key.clone())
            }
            None => None,
        };
        let key = match last {
            None => retry_in_outage(|| self.keyring.jwt_key()).await?,
            Some(last) => match tokio::time::timeout(KEY_CHECK_EVERY, self.keyring.jwt_key()).await {
                Ok(Ok(key)) => key,
                _ => return Ok(last),
            },
        };
        let key = Arc::new(key);
        *self.key.lock() = Some(CheckedKey { key: key.clone(), checked_at: Instant::now() });
        Ok(key)
    }
}
