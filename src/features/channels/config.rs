//! A channel's configuration: whose tokens are trusted, and which services may act for users.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa::openapi::ObjectBuilder;

use crate::base::duration::TimeLimit;
use crate::base::error::{Error, Result};
use crate::base::outbound::HttpUrl;
use crate::base::schema::{self, SPACES, field_type};
use crate::base::validate::{MAX_AMOUNT_MICROS, Micros, Name};
use crate::base::{config, json, outbound, validate};
use crate::model::agent::profile::Slug;

const MAX_ISSUERS: usize = 50;
const MAX_ALLOWED_AGENTS: usize = 1000;
/// For a claim's name or value, in bytes.
pub(crate) const MAX_CLAIM_BYTES: usize = 1024;
const DEFAULT_TASK_TTL: TimeLimit = TimeLimit::seconds(72 * 3600);
pub(crate) const DEFAULT_ACTOR_CLAIM: &str = "act.sub";
pub(crate) const DEFAULT_AUDIENCE_CLAIM: &str = "aud";
pub(crate) const DEFAULT_USER_CLAIM: &str = "sub";

field_type!(IssuerList = [Issuer; MAX_ISSUERS]);
field_type!(AllowedAgentList = [AllowedAgent; MAX_ALLOWED_AGENTS]);
field_type!(pub(crate) Claim = claim_schema());

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    #[serde(default)]
    #[schema(default = false)]
    pub enabled: bool,
    #[serde(default)]
    pub config: ChannelSettings,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChannelSettings {
    /// Only the YAML file has it here, beside the other fields.
    #[serde(skip_serializing)]
    #[schema(ignore)]
    enabled: Option<bool>,
    /// The slug that answers on the platform's channel. Default: the one agent with `allow_jwt`.
    #[schema(value_type = Option<Claim>)]
    pub agent: Option<String>,
    /// The public URL on the platform channel's card. Default: `PORTICO_BASE_URL`.
    pub base_url: Option<String>,
    /// How long finished tasks stay fetchable.
    pub task_ttl: TimeLimit,
    /// For issuers that have no `audience`.
    #[schema(value_type = Option<Claim>)]
    default_audience: Option<String>,
    /// Refuses tokens that have no actor.
    pub(crate) require_actor_claim: bool,
    /// Refuses users who are not provisioned.
    pub(crate) require_linked_user: bool,
    /// Provisions a user whose verified email is a member's.
    pub(crate) auto_link_by_email: bool,
    #[serde(deserialize_with = "json::empty_if_null")]
    #[schema(value_type = IssuerList)]
    pub(crate) trusted_issuers: Vec<Issuer>,
    #[serde(deserialize_with = "json::empty_if_null")]
    #[schema(value_type = AllowedAgentList)]
    pub(crate) allowed_agents: Vec<AllowedAgent>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Issuer {
    #[schema(value_type = Name)]
    pub(crate) name: String,
    /// The `iss` claim, letter for letter.
    #[schema(value_type = Claim)]
    pub(crate) issuer: String,
    #[schema(value_type = HttpUrl)]
    pub(crate) jwks_url: String,
    #[schema(value_type = Option<Claim>)]
    pub(crate) audience: Option<String>,
    /// The claim that holds the audience. Cognito's access tokens have it in `client_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Claim>, default = json!(DEFAULT_AUDIENCE_CLAIM))]
    audience_claim: Option<String>,
    /// A token must have it in `scope` or `scp`. Separate several with spaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Claim>)]
    pub(crate) required_scope: Option<String>,
    /// The claim that names the user.
    #[schema(value_type = Option<Claim>, default = json!(DEFAULT_USER_CLAIM))]
    pub(crate) user_claim: Option<String>,
    /// The claim that names the service that acts for the user.
    #[schema(value_type = Option<Claim>, default = json!(DEFAULT_ACTOR_CLAIM))]
    pub(crate) actor_claim: Option<String>,
    /// Takes the `email` claim as verified even without `email_verified`.
    #[serde(default)]
    #[schema(default = false)]
    pub(crate) trust_email: bool,
}

/// A service that may act for users. Its limits count across all of them, and 0 is none.
///
/// With `agents` or a budget, its issuer's tokens are refused unless they name an actor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AllowedAgent {
    #[schema(value_type = Name)]
    pub(crate) name: String,
    /// The value of the actor claim.
    #[schema(value_type = Claim)]
    pub(crate) actor_sub: String,
    /// A trusted issuer's `name`.
    pub(crate) issuer: String,
    /// Requests a minute.
    #[serde(default)]
    #[schema(default = 0)]
    pub(crate) rate_limit: u32,
    #[serde(default)]
    #[schema(default = 0)]
    pub(crate) max_tasks: u32,
    /// The slugs of the only agents that it may call. Default: each that has `allow_jwt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Slug>>)]
    pub(crate) agents: Option<Vec<String>>,
    /// The most that all of its users together may spend in a UTC month, on all agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Micros>)]
    pub(crate) monthly_budget_micros: Option<i64>,
}

impl Issuer {
    pub(crate) fn audience_claim(&self) -> &str {
        self.audience_claim.as_deref().unwrap_or(DEFAULT_AUDIENCE_CLAIM)
    }
}

impl AllowedAgent {
    pub(crate) fn may_call(&self, slug: &str) -> bool {
        self.agents.as_ref().is_none_or(|slugs| slugs.iter().any(|own| own == slug))
    }
}

impl Default for ChannelSettings {
    fn default() -> Self {
        Self {
            enabled: None,
            agent: None,
            base_url: None,
            task_ttl: DEFAULT_TASK_TTL,
            default_audience: None,
            require_actor_claim: false,
            require_linked_user: false,
            auto_link_by_email: false,
            trusted_issuers: Vec::new(),
            allowed_agents: Vec::new(),
        }
    }
}

impl Channel {
    pub(crate) fn from_file(mut config: ChannelSettings) -> Result<Self> {
        Ok(Self { enabled: config.enabled.take().unwrap_or(false), config: config.checked("channels.a2a")? })
    }
}

/// A field that is left out stays as it is, so switching the channel off does not erase it.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChannelUpdate {
    enabled: Option<bool>,
    /// Replaces the whole configuration.
    pub(crate) config: Option<ChannelSettings>,
}

impl ChannelUpdate {
    pub(crate) fn applied_to(self, old: Channel) -> Result<Channel> {
        if self.config.as_ref().is_some_and(|config| config.enabled.is_some()) {
            return Err(Error::invalid("config.enabled", "goes beside `config`, not in it"));
        }
        Ok(Channel {
            enabled: self.enabled.unwrap_or(old.enabled),
            config: self.config.unwrap_or(old.config).checked("config")?,
        })
    }
}

impl ChannelSettings {
    pub(crate) fn audience_of<'a>(&'a self, issuer: &'a Issuer) -> &'a str {
        issuer.audience.as_deref().or(self.default_audience.as_deref()).unwrap_or_default()
    }

    pub(crate) fn issuers_of<'a>(&'a self, iss: &'a str) -> impl Iterator<Item = &'a Issuer> {
        self.trusted_issuers.iter().filter(move |issuer| issuer.issuer == iss)
    }

    pub(crate) fn allowed_agent(&self, issuer: &Issuer, actor: &str) -> Option<&AllowedAgent> {
        self.allowed_agents.iter().find(|allowed| allowed.issuer == issuer.name && allowed.actor_sub == actor)
    }

    /// Why a token of the issuer must name an actor, if it must. A partner could otherwise get out of its agents and its
    /// budget by leaving the claim out.
    pub(crate) fn why_actor_is_required(&self, issuer: &Issuer) -> Option<&'static str> {
        if self.require_actor_claim {
            return Some("`require_actor_claim` is set");
        }
        let is_held = |allowed: &AllowedAgent| allowed.agents.is_some() || allowed.monthly_budget_micros.is_some();
        let holds_a_partner =
            self.allowed_agents.iter().any(|allowed| allowed.issuer == issuer.name && is_held(allowed));
        holds_a_partner.then_some("An allowed agent of this issuer has `agents` or a budget")
    }

    fn checked(mut self, root: &str) -> Result<Self> {
        let base_url = self.base_url.as_deref().map(config::parse_base_url).transpose();
        self.base_url = base_url.map_err(|problem| Error::invalid(format!("{root}.base_url"), problem))?;
        check_claim(&format!("{root}.default_audience"), self.default_audience.as_ref())?;
        check_claim(&format!("{root}.agent"), self.agent.as_ref())?;
        self.check_issuers(&format!("{root}.trusted_issuers"))?;
        self.check_allowed_agents(&format!("{root}.allowed_agents"))?;
        Ok(self)
    }

    fn check_issuers(&self, list: &str) -> Result<()> {
        validate::count(list, self.trusted_issuers.len(), MAX_ISSUERS)?;
        let mut names = HashSet::new();
        let mut audiences = HashSet::new();
        for (index, issuer) in self.trusted_issuers.iter().enumerate() {
            let field = |name: &str| format!("{list}[{index}].{name}");
            validate::name(&field("name"), &issuer.name)?;
            check_claim(&field("issuer"), Some(&issuer.issuer))?;
            check_claim(&field("audience"), issuer.audience.as_ref())?;
            check_claim(&field("audience_claim"), issuer.audience_claim.as_ref())?;
            check_claim(&field("required_scope"), issuer.required_scope.as_ref())?;
            check_claim(&field("user_claim"), issuer.user_claim.as_ref())?;
            check_claim(&field("actor_claim"), issuer.actor_claim.as_ref())?;
            outbound::parse_url(&field("jwks_url"), &issuer.jwks_url)?;
            if self.audience_of(issuer).is_empty() {
                return Err(Error::invalid(field("audience"), "is required, unless `default_audience` is set"));
            }
            if !names.insert(&issuer.name) {
                return Err(Error::invalid(field("name"), format!("{:?} is a duplicate", issuer.name)));
            }
            if !audiences.insert((&issuer.issuer, self.audience_of(issuer))) {
                return Err(Error::invalid(
                    field("issuer"),
                    "is a duplicate: it is listed already, with the same audience",
                ));
            }
        }
        Ok(())
    }

    fn check_allowed_agents(&self, list: &str) -> Result<()> {
        validate::count(list, self.allowed_agents.len(), MAX_ALLOWED_AGENTS)?;
        let mut names = HashSet::new();
        let mut actors = HashSet::new();
        for (index, allowed) in self.allowed_agents.iter().enumerate() {
            let field = |name: &str| format!("{list}[{index}].{name}");
            validate::name(&field("name"), &allowed.name)?;
            check_claim(&field("actor_sub"), Some(&allowed.actor_sub))?;
            validate::range(
                &field("monthly_budget_micros"),
                allowed.monthly_budget_micros.unwrap_or(0),
                0,
                MAX_AMOUNT_MICROS,
            )?;
            if !self.trusted_issuers.iter().any(|issuer| issuer.name == allowed.issuer) {
                return Err(Error::invalid(
                    field("issuer"),
                    format!("no trusted issuer has the name {:?}", allowed.issuer),
                ));
            }
            if !names.insert(&allowed.name) {
                return Err(Error::invalid(field("name"), format!("{:?} is a duplicate", allowed.name)));
            }
            if !actors.insert((&allowed.issuer, &allowed.actor_sub)) {
                return Err(Error::invalid(field("actor_sub"), format!("{:?} is a duplicate", allowed.actor_sub)));
            }
        }
        Ok(())
    }
}

/// Checks a claim's name or value. Those are compared letter for letter, so stray white space would match nothing.
pub(crate) fn check_claim(field: &str, text: Option<&String>) -> Result<()> {
    let Some(text) = text else { return Ok(()) };
    if text.is_empty() || text.trim() != text || text.len() > MAX_CLAIM_BYTES {
        return Err(Error::invalid(
            field,
            format!("must be 1 to {MAX_CLAIM_BYTES} bytes, with no white space at either end"),
        ));
    }
    validate::storable(field, text)
}

/// JSON Schema counts characters. Each takes at least a byte, so the server refuses whatever this does.
fn claim_schema() -> ObjectBuilder {
    schema::text(MAX_CLAIM_BYTES)
        .min_length(Some(1))
        .pattern(Some(format!(r"^[^{SPACES}]([\s\S]*[^{SPACES}])?$")))
        .description(Some(format!("1 to {MAX_CLAIM_BYTES} bytes, with no white space at either end.")))
        .examples(["sub"])
}
