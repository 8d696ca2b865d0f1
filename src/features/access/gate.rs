//! Turns a credential and an agent into an [`Access`], and says whether one still holds.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use sea_orm::{ConnectionTrait, FromQueryResult};

use super::jwt::TokenGate;
use super::limits::OrgLimits;
use super::presented::Presented;
use super::{Access, Credential, JwtEndpoint, Quota};
use crate::base::cache::future::Cache;
use crate::base::error::{Code, Error, Result};
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::memory;
use crate::base::outbound::Outbound;
use crate::base::secrets::{MasterKey, Secret};
use crate::features::auth::logins::{self, Login};
use crate::features::auth::permission::{Converse, OrgRights};
use crate::features::auth::principal::Principal;
use crate::features::{agents, keys};
use crate::model::enums::{Source, Streaming};
use crate::model::ids::{AgentId, CallerId, GrantId, OrgId, QuotaId};
use crate::store::entity::agent;
use crate::store::health::Health;
use crate::store::{Db, sql};

const CACHE_KEY_FOR: Duration = Duration::from_secs(10);
const REFRESHES_AT_ONCE_PER_ORG: usize = 4;
const MAX_CACHED: u64 = 50_000;
/// Open streams check this often, and share each answer for as long again, so they close within 4 s.
pub(crate) const RECHECK_EVERY: Duration = Duration::from_secs(2);
/// An agent's limits are for outside callers. A member is bounded only by this.
const MEMBER_MAX_TASKS: u32 = 32;

#[derive(Clone)]
pub(crate) struct Gate {
    pub(crate) tokens: TokenGate,
    pub(super) db: Db,
    pub(super) master_key: MasterKey,
    health: Health,
    refresh_permits: KeyedSemaphore<OrgId>,
    /// By key and slug.
    keys: Cache<(Presented, String), Arc<Access>>,
    /// So that one caller's many streams share one check.
    rechecks: Cache<(Credential, AgentId, Source), Result<()>>,
}

/// An agent that does not exist, is not exposed or is not granted gets this one answer, so slugs cannot be enumerated.
pub(crate) fn no_such_agent() -> Error {
    Error::new(Code::NotFound, "No agent at this address is open to these credentials.")
}

pub(crate) fn credentials_required() -> Error {
    Error::new(Code::Unauthenticated, "Send a valid, unexpired API key or token as `Authorization: Bearer`.")
}

/// An access is loaded and cached as A2A's, and gets its door here.
fn through_door(access: Arc<Access>, source: Source) -> Result<Arc<Access>> {
    if !access.agent.exposure.opens(source) {
        return Err(no_such_agent());
    }
    Ok(if access.source == source { access } else { Arc::new(Access { source, ..Arc::unwrap_or_clone(access) }) })
}

impl Gate {
    pub(crate) fn new(db: Db, health: Health, outbound: Outbound, master_key: MasterKey) -> Self {
        Self {
            tokens: TokenGate::new(db.clone(), health.clone(), outbound),
            db,
            master_key,
            health,
            refresh_permits: KeyedSemaphore::new(REFRESHES_AT_ONCE_PER_ORG),
            keys: Cache::builder().max_capacity(MAX_CACHED).time_to_live(CACHE_KEY_FOR).build(),
            rechecks: Cache::builder().max_capacity(MAX_CACHED).time_to_live(RECHECK_EVERY).build(),
        }
    }

    /// Says who is calling an agent's endpoint, perhaps from a cache. Only admission or [`Self::refresh`] says that
    /// they are still allowed.
    pub(crate) async fn identify(&self, credential: Option<Secret>, slug: &str) -> Result<Arc<Access>> {
        self.identify_at(credential, slug, Source::A2a).await
    }

    /// The same at any door.
    pub(crate) async fn identify_at(
        &self,
        credential: Option<Secret>,
        slug: &str,
        source: Source,
    ) -> Result<Arc<Access>> {
        let credential = credential.ok_or_else(credentials_required)?;
        let presented = Presented::read(&credential, &self.master_key)?;
        if let Some(presented) = &presented {
            presented.check_audience(source, Some(slug))?;
        }
        let mut access = self.look_up(credential, presented, slug).await?;
        if !access.agent.exposure.opens(source) {
            // The door may have been opened since this was cached.
            access = self.refresh(&access).await?;
        }
        memory::charge_to(access.org_id());
        through_door(access, source)
    }

    /// As [`Self::identify`], at the platform's JWT channel.
    pub(crate) async fn identify_at_channel(&self, token: Option<Secret>) -> Result<Arc<Access>> {
        let access = self.tokens.identify(token, JwtEndpoint::Channel).await?;
        memory::charge_to(access.org_id());
        Ok(access)
    }

    pub(super) async fn look_up(
        &self,
        credential: Secret,
        presented: Option<Presented>,
        slug: &str,
    ) -> Result<Arc<Access>> {
        let Some(presented) = presented else {
            return Box::pin(self.tokens.identify(Some(credential), JwtEndpoint::Agent(slug.to_owned()))).await;
        };
        self.health.check()?;
        let key = (presented.clone(), slug.to_owned());
        if let Some(access) = self.keys.get(&key).await {
            return Ok(access);
        }
        let load = self.load_key(&presented, slug);
        let shared = async { self.keys.try_get_with(key, load).await.map_err(Arc::unwrap_or_clone) };
        Box::pin(self.health.unless_lost(shared)).await
    }

    /// For a member whose login and permission the handler has checked.
    pub(crate) async fn member(&self, agent: agent::Model, login: &Login) -> Result<Arc<Access>> {
        let caller_id = CallerId::of_member(login.user.id);
        let limits = OrgLimits::load(&self.db, agent.org_id).await?;
        let access = Access {
            caller_id,
            source: Source::Chat,
            credential: Credential::Member { login: login.token_hash },
            quota: Quota {
                id: QuotaId::of_caller(caller_id),
                requests_per_minute: 0,
                max_tasks: MEMBER_MAX_TASKS,
                partner_budget_micros: None,
                provider_budget_micros: None,
            },
            streaming: Streaming::Auto,
            task_ttl: agent.exposure.task_ttl,
            agent: Arc::new(agent),
        };
        limits.impose(access).map(Arc::new)
    }

    /// The same caller's access as the database has it now.
    pub(crate) async fn refresh(&self, access: &Access) -> Result<Arc<Access>> {
        let _permit = self.refresh_permits.take(access.org_id()).await?;
        Box::pin(self.health.unless_lost(self.reload(access))).await
    }

    async fn reload(&self, access: &Access) -> Result<Arc<Access>> {
        self.health.check()?;
        let slug = &access.agent.slug;
        match access.credential {
            Credential::Key { ref presented, .. } => {
                let fresh = self.load_key(presented, slug).await;
                if !fresh.as_ref().is_ok_and(|fresh| fresh.is_unchanged_from(access)) {
                    self.keys.invalidate(&(presented.clone(), slug.clone())).await;
                }
                through_door(fresh?, access.source)
            }
            Credential::Jwt { ref token, ref endpoint, .. } => {
                through_door(self.tokens.identify_afresh(Some(token), endpoint).await?, access.source)
            }
            Credential::Delegated(_) => {
                let agent = Arc::new(agents::find(&self.db, access.org_id(), slug).await?);
                Ok(Arc::new(Access { agent, ..access.clone() }))
            }
            Credential::Member { login } => {
                let login = logins::find(&self.db, login).await?;
                OrgRights::of(&self.db, &Principal::Person(login.clone()), access.org_id())
                    .await?
                    .require::<Converse>()?;
                self.member(agents::find(&self.db, access.org_id(), slug).await?, &login).await
            }
        }
    }

    /// For a call that is already under way. An outage of the database does not end it. It takes no permit, so a
    /// flood of other requests cannot delay a revocation.
    pub(crate) async fn still_allowed(&self, access: &Access) -> Result<()> {
        let check = async {
            let allowed = match &access.credential {
                Credential::Jwt { token, endpoint, .. } => {
                    let fresh = Box::pin(self.tokens.recheck(token, endpoint)).await;
                    fresh.and_then(|fresh| through_door(Arc::new(fresh), access.source)).map(drop)
                }
                _ => Box::pin(self.reload(access)).await.map(drop),
            };
            match allowed {
                Err(error) if error.code != Code::Unavailable => Err(error),
                _ => Ok(()),
            }
        };
        self.rechecks.get_with((access.credential.clone(), access.agent.id, access.source), check).await
    }

    async fn load_key(&self, presented: &Presented, slug: &str) -> Result<Arc<Access>> {
        presented.check_in_date()?;
        let (holder, proof) = presented.holder();
        let load = format!(
            "SELECT k.key_id, k.caller_id, k.overlap_until, g.id AS grant_id, g.version AS grant_version, g.last_used_at, g.streaming,
                g.rate_limit, g.max_tasks, g.monthly_provider_budget_micros, {}, a.*
            FROM ({holder}) k JOIN org o ON o.id = k.org_id
            LEFT JOIN agent a
                ON a.org_id = k.org_id AND a.slug = $2 AND a.deleted_at IS NULL AND a.exposure @> '{{\"enabled\": true}}'
            LEFT JOIN key_grant g ON g.key_id = k.key_id AND g.agent_id = a.id",
            OrgLimits::COLUMNS,
        );
        // Text that is no slug matches no agent, but the key is still checked, so that a bad key gets 401.
        let slug = if agents::could_be_slug(slug) { Some(slug) } else { None };
        let row = self.db.query_one_raw(sql(&load, [proof, slug.into()])).await?.ok_or_else(credentials_required)?;
        let grant_id = row.try_get::<Option<GrantId>>("", "grant_id")?.ok_or_else(no_such_agent)?;
        let key_id = row.try_get("", "key_id")?;
        let agent = agent::Model::from_query_result(&row, "")?;
        keys::grants::note_use(&self.db, key_id, grant_id, row.try_get("", "last_used_at")?).await?;
        let overlap_until: Option<DateTime<Utc>> = row.try_get("", "overlap_until")?;
        if overlap_until.is_some() {
            keys::rotation::note_use_of_old_secret(&self.db, key_id).await?;
        }
        let expires_at = overlap_until.into_iter().chain(presented.expires_at).min();
        let exposure = &agent.exposure;
        let own_limit = |name| row.try_get::<Option<i64>>("", name).map(|limit| limit.map(|limit| limit as u32));
        let requests_per_minute = own_limit("rate_limit")?.unwrap_or(exposure.rate_limit);
        let max_tasks = own_limit("max_tasks")?.unwrap_or(exposure.max_tasks);
        let access = Access {
            caller_id: row.try_get("", "caller_id")?,
            source: Source::A2a,
            credential: Credential::Key {
                presented: presented.clone(),
                grant_id,
                grant_version: row.try_get("", "grant_version")?,
                expires_at,
            },
            quota: Quota {
                id: QuotaId::of_key(key_id),
                requests_per_minute,
                max_tasks,
                partner_budget_micros: None,
                provider_budget_micros: row.try_get("", "monthly_provider_budget_micros")?,
            },
            streaming: row.try_get("", "streaming")?,
            task_ttl: exposure.task_ttl,
            agent: Arc::new(agent),
        };
        OrgLimits::from_query_result(&row, "")?.impose(access).map(Arc::new)
    }
}
