//! Callers with a JWT. A signature is verified on every call; only settings and keys are cached.

pub mod jwks;
pub mod keys;
pub(crate) mod report;
mod token;

use std::sync::Arc;
use std::time::Duration;

use sea_orm::QueryFilter;
use sea_orm::sea_query::Expr;
use serde_json::Value;
use uuid::Uuid;

use self::jwks::Jwks;
use self::report::{Rejection, Report, Step};
use self::token::{Token, Verified};
use super::gate::{credentials_required, no_such_agent};
use super::limits::OrgLimits;
use super::{Access, Credential, JwtEndpoint, Quota};
use crate::base::cache::future::Cache;
use crate::base::error::Result;
use crate::base::outbound::{Outbound, UrlTrust};
use crate::base::secrets::{Secret, fingerprint};
use crate::features::agents;
use crate::features::callers::name_caller;
use crate::features::channels::{self, StoredChannel, identities, partners};
use crate::model::enums::{CallerKind, Source, Streaming};
use crate::model::ids::{CallerId, ChannelId, OrgId, QuotaId};
use crate::store::Db;
use crate::store::entity::{agent, caller};
use crate::store::health::Health;

const CACHE_CONFIG_FOR: Duration = Duration::from_secs(10);
const MAX_CACHED: u64 = 50_000;
/// Stands in while the platform's channel has no agent. It has no members and no identities.
const NO_ORG: OrgId = OrgId::from_uuid(Uuid::nil());

/// The agent behind an endpoint, and the channel settings that its tokens are checked against.
pub(crate) struct JwtConfig {
    pub(crate) agent: Option<Arc<agent::Model>>,
    pub(crate) stored: StoredChannel,
    limits: OrgLimits,
}

impl JwtConfig {
    pub(crate) async fn load(db: &Db, endpoint: &JwtEndpoint) -> Result<Self> {
        let (agent, stored) = match endpoint {
            JwtEndpoint::Channel => {
                let stored = channels::load(db, ChannelId::PLATFORM).await?;
                let slug = stored.channel.config.agent.as_deref().unwrap_or_default();
                (agents::by_slug(db, slug).await?, stored)
            }
            JwtEndpoint::Agent(slug) => match agents::by_slug(db, slug).await? {
                Some(agent) => (Some(agent.clone()), channels::load(db, ChannelId::of_org(agent.org_id)).await?),
                None => (None, StoredChannel::default()),
            },
        };
        let limits = match &agent {
            Some(agent) => OrgLimits::load(db, agent.org_id).await?,
            None => OrgLimits::default(),
        };
        Ok(Self { agent: agent.map(Arc::new), stored, limits })
    }

    /// The agent, if tokens can reach it.
    pub(crate) fn open_agent(&self) -> Option<&Arc<agent::Model>> {
        self.agent
            .as_ref()
            .filter(|agent| self.stored.channel.enabled && agent.exposure.enabled && agent.exposure.allow_jwt)
    }
}

#[derive(Clone)]
pub(crate) struct TokenGate {
    db: Db,
    health: Health,
    jwks: Jwks,
    configs: Cache<JwtEndpoint, Arc<JwtConfig>>,
    /// The callers that have been named, by organization, id and their channel's version, which an erasure raises.
    stored_callers: Cache<(OrgId, CallerId, i64), ()>,
}

impl TokenGate {
    pub(crate) fn new(db: Db, health: Health, outbound: Outbound) -> Self {
        let configs = Cache::builder().max_capacity(MAX_CACHED).time_to_live(CACHE_CONFIG_FOR).build();
        let stored_callers = Cache::builder().max_capacity(MAX_CACHED).build();
        Self { db, health, jwks: Jwks::new(outbound), configs, stored_callers }
    }

    /// Cached settings may accept a token, since admission checks their version again. A refusal is always decided
    /// on fresh settings.
    pub(crate) async fn identify(&self, token: Option<Secret>, endpoint: JwtEndpoint) -> Result<Arc<Access>> {
        self.health.check()?;
        let token = token.map(Arc::new);
        if let Some(jwt_config) = self.configs.get(&endpoint).await
            && let Ok(verified) = self.authenticate(token.as_ref(), &endpoint, &jwt_config).await
        {
            return self.name(verified, &jwt_config).await;
        }
        self.identify_afresh(token.as_ref(), &endpoint).await
    }

    pub(super) async fn identify_afresh(
        &self,
        token: Option<&Arc<Secret>>,
        endpoint: &JwtEndpoint,
    ) -> Result<Arc<Access>> {
        let jwt_config = Arc::new(JwtConfig::load(&self.db, endpoint).await?);
        if jwt_config.open_agent().is_some() {
            self.configs.insert(endpoint.clone(), jwt_config.clone()).await;
        } else {
            self.configs.invalidate(endpoint).await;
        }
        self.name(self.authenticate(token, endpoint, &jwt_config).await?, &jwt_config).await
    }

    /// For a call that is already under way, which must not bring back the name of a user who has been erased since.
    pub(super) async fn recheck(&self, token: &Arc<Secret>, endpoint: &JwtEndpoint) -> Result<Access> {
        self.health.check()?;
        self.authenticate(Some(token), endpoint, &JwtConfig::load(&self.db, endpoint).await?)
            .await
            .map(|(access, _)| access)
    }

    async fn name(&self, (access, row): (Access, caller::Model), jwt_config: &JwtConfig) -> Result<Arc<Access>> {
        let key = (row.org_id, row.id, jwt_config.stored.version);
        self.stored_callers.try_get_with(key, name_caller(&self.db, row)).await.map_err(Arc::unwrap_or_clone)?;
        Ok(Arc::new(access))
    }

    async fn authenticate(
        &self,
        secret: Option<&Arc<Secret>>,
        endpoint: &JwtEndpoint,
        jwt_config: &JwtConfig,
    ) -> Result<(Access, caller::Model)> {
        if *endpoint == JwtEndpoint::Channel && jwt_config.open_agent().is_none() {
            return Err(no_such_agent());
        }
        let secret = secret.ok_or_else(credentials_required)?;
        let token = Token::read(secret.expose())?;
        let stored = &jwt_config.stored;
        let config = &stored.channel.config;
        let trusted_here = *endpoint == JwtEndpoint::Channel || config.issuers_of(token.iss()).next().is_some();
        let Some(agent) = jwt_config.open_agent().filter(|_| trusted_here) else {
            // As with keys, valid credentials get the same 404 at every slug that is not theirs.
            let owner = jwt_config.agent.as_ref().map(|agent| agent.org_id);
            return Err(if self.is_valid_elsewhere(&token, owner).await? {
                no_such_agent()
            } else {
                credentials_required()
            });
        };
        let verified = token.verify(stored, &self.jwks).await?;
        let allowed = verified.actor()?;
        if allowed.is_some_and(|allowed| !allowed.may_call(&agent.slug)) {
            return Err(no_such_agent());
        }
        self.check_link(&verified, stored, agent.org_id, true).await??;

        let iss = &verified.issuer.issuer;
        let actor = allowed.map(|allowed| allowed.actor_sub.as_str());
        let service = partners::quota_id(stored.id, iss, actor.unwrap_or_default());
        let caller_id = CallerId::from_uuid(fingerprint(&[service.as_bytes(), verified.user.as_bytes()]));
        let row = caller::Model {
            org_id: agent.org_id,
            id: caller_id,
            kind: CallerKind::Jwt,
            name: actor.map_or_else(|| verified.user.clone(), |actor| format!("{actor} for {}", verified.user)),
            channel_id: Some(stored.id),
            issuer: Some(iss.clone()),
            subject: Some(verified.user.clone()),
            actor: actor.map(String::from),
        };

        // A service has one quota for all of the users that it acts for. Any other user has their own.
        let (id, requests_per_minute, max_tasks) = match allowed {
            Some(allowed) => (service, allowed.rate_limit, allowed.max_tasks),
            None => (QuotaId::of_caller(caller_id), agent.exposure.rate_limit, agent.exposure.max_tasks),
        };
        let access = Access {
            agent: agent.clone(),
            caller_id,
            source: Source::A2a,
            credential: Credential::Jwt {
                token: secret.clone(),
                endpoint: endpoint.clone(),
                channel_id: stored.id,
                channel_version: stored.version,
                expires_at: verified.expires_at,
            },
            quota: Quota {
                id,
                requests_per_minute,
                max_tasks,
                partner_budget_micros: allowed.and_then(|allowed| allowed.monthly_budget_micros),
                provider_budget_micros: None,
            },
            streaming: Streaming::Auto,
            task_ttl: config.task_ttl,
        };
        Ok((jwt_config.limits.impose(access)?, row))
    }

    /// Gives the claims of an OpenID provider's ID token for `client_id`, or why it is not valid.
    pub(crate) async fn verify_id_token(
        &self,
        text: &str,
        issuer: &str,
        client_id: &str,
        jwks_url: &str,
        trust: UrlTrust,
    ) -> Result<Value, String> {
        let verify =
            async { Token::read(text)?.verify_as_id_token(issuer, client_id, jwks_url, trust, &self.jwks).await };
        verify.await.map_err(|rejection| rejection.why)
    }

    /// Whether some other channel would accept the token.
    async fn is_valid_elsewhere(&self, token: &Token<'_>, owner: Option<OrgId>) -> Result<bool> {
        for stored in channels::trusting(&self.db, token.iss(), owner.map(ChannelId::of_org)).await? {
            if token.verify(&stored, &self.jwks).await.is_ok() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Checks that the token's user is linked to the organization, if the channel asks for that. Links are read from
    /// the database every time, so removing one takes effect at once. Without `may_link`, no link is made.
    async fn check_link(
        &self,
        verified: &Verified<'_>,
        stored: &StoredChannel,
        org_id: OrgId,
        may_link: bool,
    ) -> Result<Result<(), Rejection>> {
        let config = &stored.channel.config;
        let iss = &verified.issuer.issuer;
        let user = &verified.user;
        let email = if config.auto_link_by_email { verified.verified_email() } else { None };
        if !config.require_linked_user && email.is_none() || identities::exists(&self.db, org_id, iss, user).await? {
            return Ok(Ok(()));
        }
        let linked = match &email {
            Some(email) if may_link => identities::link_by_email(&self.db, org_id, iss, user, email).await?,
            Some(email) => identities::active_member(&self.db, org_id, email).await?.is_some(),
            None => false,
        };
        let why = format!(
            "`require_linked_user` is set, and the user {user:?} is not provisioned. Add an identity, or use \
             `auto_link_by_email` with a member's verified email."
        );
        Ok(if linked || !config.require_linked_user { Ok(()) } else { Err(Step::Link.fails(why)) })
    }

    /// Checks a token as a call would, for an admin who wants to know why it is refused. It changes nothing.
    pub(crate) async fn explain(&self, secret: &Secret, channel_id: ChannelId) -> Result<Report> {
        let text = secret.expose().trim();
        let mut report = Report::default();
        let outcome = match Token::read(text.strip_prefix("Bearer ").unwrap_or(text)) {
            Ok(token) => self.run_checks(&token, channel_id, &mut report).await?,
            Err(rejection) => Err(rejection),
        };
        match outcome {
            Ok(()) => Ok(Report { valid: true, ..report }),
            Err(Rejection { step, why }) => Ok(Report { failed_step: Some(step), reason: Some(why), ..report }),
        }
    }

    async fn run_checks(
        &self,
        token: &Token<'_>,
        channel_id: ChannelId,
        report: &mut Report,
    ) -> Result<Result<(), Rejection>> {
        // The agents that tokens can reach, and what to say if there is none.
        let (org_id, open_agents, none_open, stored) = if let Some(org_id) = channel_id.org_id() {
            let takes_tokens = Expr::cust(r#"exposure @> '{"enabled": true, "allow_jwt": true}'"#);
            let open =
                agents::of_org(org_id).filter(takes_tokens).all(&self.db).await?.into_iter().map(|agent| agent.slug);
            (
                org_id,
                Vec::from_iter(open),
                "No agent is exposed and accepts tokens.",
                channels::load(&self.db, channel_id).await?,
            )
        } else {
            let jwt_config = JwtConfig::load(&self.db, &JwtEndpoint::Channel).await?;
            let org_id = jwt_config.agent.as_ref().map_or(NO_ORG, |agent| agent.org_id);
            let open = Vec::from_iter(jwt_config.open_agent().map(|agent| agent.slug.clone()));
            (org_id, open, "The channel's agent is deleted, is not exposed or accepts no tokens.", jwt_config.stored)
        };
        let verified = match token.verify(&stored, &self.jwks).await {
            Ok(verified) => verified,
            Err(rejection) => return Ok(Err(rejection)),
        };
        report.issuer = Some(verified.issuer.name.clone());
        report.user = Some(verified.user.clone());
        report.warnings.extend(verified.missed_actor_warning());
        let allowed = match verified.actor() {
            Ok(allowed) => allowed,
            Err(rejection) => return Ok(Err(rejection)),
        };
        report.actor = allowed.map(|allowed| allowed.actor_sub.clone());
        if let Err(rejection) = self.check_link(&verified, &stored, org_id, false).await? {
            return Ok(Err(rejection));
        }
        if !stored.channel.enabled {
            return Ok(Err(Step::Channel.fails("Tokens from these issuers are switched off.")));
        }
        if open_agents.is_empty() {
            return Ok(Err(Step::Channel.fails(none_open)));
        }
        if allowed.is_some_and(|allowed| !open_agents.iter().any(|slug| allowed.may_call(slug))) {
            return Ok(Err(Step::Channel.fails("None of this actor's `agents` is exposed and accepts tokens.")));
        }
        Ok(Ok(()))
    }
}
