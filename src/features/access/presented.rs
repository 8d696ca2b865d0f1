//! What a caller shows to use an API key: its secret, or an OAuth access token.
//!
//! An access token is sealed, and nothing is stored for it. It names what it rests on, and that is looked up like any key.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use sea_orm::Value;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::gate::credentials_required;
use crate::base::clock;
use crate::base::error::{Code, Error, Result};
use crate::base::secrets::{API_KEY_PREFIX, MasterKey, Secret, TokenHash};
use crate::features::agents;
use crate::model::enums::Source;
use crate::model::ids::OAuthSessionId;

const TOKEN_PREFIX: &str = "pta_";
/// What access tokens are sealed to, so that nothing else that is sealed can pass for one.
const SEALED_FOR: Uuid = Uuid::from_bytes(*b"oauth/access/v1.");
pub(crate) const ACCESS_LIFETIME: TimeDelta = TimeDelta::minutes(15);
const AGENTS_PATH: &str = "/api/v1/a2a/agents/";

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Presented {
    pub(crate) proof: Proof,
    /// `None` is every door.
    pub(crate) audience: Option<Audience>,
    pub(crate) expires_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Proof {
    Secret(TokenHash),
    /// A member's authorization of a client that is bound to the key.
    Session(OAuthSessionId),
}

/// The door that a token was issued for, on one agent or on all.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Audience {
    pub(crate) source: Source,
    pub(crate) slug: Option<String>,
}

impl Audience {
    /// `path` is a resource's, below the base URL.
    pub(crate) fn of_path(path: &str) -> Option<Self> {
        let (source, slug) = match path {
            "/api/v1/mcp" => (Source::Mcp, None),
            "/api/v1/openai" => (Source::OpenAi, None),
            _ => {
                let rest = path.strip_prefix(AGENTS_PATH)?;
                match rest.split_once('/') {
                    None => (Source::A2a, Some(rest)),
                    Some((slug, "mcp")) => (Source::Mcp, Some(slug)),
                    Some((slug, "openai")) => (Source::OpenAi, Some(slug)),
                    Some(_) => return None,
                }
            }
        };
        let is_slug = slug.is_none_or(|slug| !slug.is_empty() && agents::could_be_slug(slug));
        is_slug.then(|| Self { source, slug: slug.map(String::from) })
    }
}

impl Presented {
    pub fn secret(hash: TokenHash) -> Self {
        Self { proof: Proof::Secret(hash), audience: None, expires_at: None }
    }

    /// What a new access token says. Those of one minute say the same, so however many a caller asks for, they share
    /// one entry in the gate's cache.
    pub(crate) fn short_lived(proof: Proof, resource_path: Option<&str>) -> Self {
        let expiry = clock::now() + ACCESS_LIFETIME;
        let expires_at = expiry.duration_round_up(TimeDelta::minutes(1)).unwrap_or(expiry);
        Self { proof, audience: resource_path.and_then(Audience::of_path), expires_at: Some(expires_at) }
    }

    /// `None` for a credential of another kind.
    pub(crate) fn read(credential: &Secret, master_key: &MasterKey) -> Result<Option<Self>> {
        if credential.expose().starts_with(API_KEY_PREFIX) {
            return Ok(Some(Self::secret(credential.hash())));
        }
        let Some(sealed) = credential.expose().strip_prefix(TOKEN_PREFIX) else { return Ok(None) };
        let token: Self = master_key.open_text(SEALED_FOR, sealed).ok_or_else(credentials_required)?;
        token.check_in_date().map(|()| Some(token))
    }

    pub(crate) fn to_access_token(&self, master_key: &MasterKey) -> String {
        format!("{TOKEN_PREFIX}{}", master_key.seal_as_text(SEALED_FOR, self))
    }

    pub(super) fn check_in_date(&self) -> Result<()> {
        if self.expires_at.is_some_and(|expiry| expiry <= clock::now()) { Err(credentials_required()) } else { Ok(()) }
    }

    /// `slug` is `None` at a route that names no agent.
    pub(super) fn check_audience(&self, source: Source, slug: Option<&str>) -> Result<()> {
        match &self.audience {
            Some(audience)
                if audience.source != source || audience.slug.as_deref().is_some_and(|own| Some(own) != slug) =>
            {
                Err(Error::new(Code::Unauthenticated, "This token was issued for another resource."))
            }
            _ => Ok(()),
        }
    }

    /// A query for the live key that it stands for, and its `$1`. It gives `key_id`, `org_id`, `caller_id`, and
    /// `overlap_until` for a secret that has been rotated out.
    pub(super) fn holder(&self) -> (&'static str, Value) {
        const BY_SECRET: &str =
            "SELECT key_id, org_id, key_id AS caller_id, overlap_until FROM live_secret WHERE hash = $1";
        const BY_SESSION: &str = "
            SELECT k.id AS key_id, k.org_id, consent.caller_id, NULL::timestamptz AS overlap_until
            FROM oauth_session s JOIN oauth_consent consent ON consent.id = s.consent_id
            JOIN oauth_client client ON client.id = consent.client_id JOIN live_key k ON k.id = client.key_id
            WHERE s.id = $1";
        match self.proof {
            Proof::Secret(hash) => (BY_SECRET, hash.to_vec().into()),
            Proof::Session(id) => (BY_SESSION, id.into()),
        }
    }
}
