//! Checks one token against one channel's settings.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use super::jwks::Jwks;
use super::keys::ALGORITHMS;
use super::report::{Rejection, Step};
use crate::base::outbound::UrlTrust;
use crate::base::outbound::policy::Purpose;
use crate::base::{clock, json};
use crate::features::channels::StoredChannel;
use crate::features::channels::config::{
    AllowedAgent, ChannelSettings, DEFAULT_ACTOR_CLAIM, DEFAULT_AUDIENCE_CLAIM, DEFAULT_USER_CLAIM, Issuer,
    MAX_CLAIM_BYTES,
};

/// For clocks that differ.
const LEEWAY: TimeDelta = TimeDelta::seconds(30);
const MAX_TOKEN_BYTES: usize = 32 << 10;

/// A token that has been taken apart. Nothing in it is trusted yet.
pub(crate) struct Token<'a> {
    header: Value,
    claims: Value,
    signed: &'a str,
    signature: &'a str,
}

/// A token that a trusted issuer signed for us, and that is in date.
pub(crate) struct Verified<'a> {
    pub(crate) issuer: &'a Issuer,
    pub(crate) user: String,
    pub(crate) expires_at: DateTime<Utc>,
    config: &'a ChannelSettings,
    claims: &'a Value,
}

impl<'a> Token<'a> {
    pub(crate) fn read(text: &'a str) -> Result<Self, Rejection> {
        if text.len() > MAX_TOKEN_BYTES {
            return Err(Step::Format.fails("The token is over the limit of 32 KiB."));
        }
        let object = |part: &str| json::parse(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok().filter(Value::is_object);
        let split = || {
            let (signed, signature) = text.rsplit_once('.')?;
            let (header, claims) = signed.split_once('.')?;
            Some(Self { header: object(header)?, claims: object(claims)?, signed, signature })
        };
        let token =
            split().ok_or_else(|| Step::Format.fails("This is not a signed JWT. It may be opaque or encrypted."))?;
        if token.header.get("crit").is_some() {
            return Err(Step::Format.fails("The header has `crit`, and Portico understands no critical extension."));
        }
        Ok(token)
    }

    pub(crate) fn iss(&self) -> &str {
        self.claims["iss"].as_str().filter(|iss| !iss.contains('\0')).unwrap_or_default()
    }

    pub(crate) async fn verify(&'a self, stored: &'a StoredChannel, jwks: &Jwks) -> Result<Verified<'a>, Rejection> {
        let config = &stored.channel.config;
        // One issuer can be listed with several audiences. An entry whose audience matches is preferred.
        let issuer = config
            .issuers_of(self.iss())
            .min_by_key(|issuer| !self.is_for(issuer.audience_claim(), config.audience_of(issuer)));
        let untrusted = || Step::Issuer.fails(format!("No trusted issuer has the `iss` {}.", self.claims["iss"]));
        let issuer = issuer.ok_or_else(untrusted)?;
        self.check_signature(&issuer.jwks_url, UrlTrust::of(stored.set_by_operator, Purpose::Jwks), jwks).await?;

        let audience = config.audience_of(issuer);
        let audience_claim = issuer.audience_claim();
        if !self.is_for(audience_claim, audience) {
            let given = claim(&self.claims, audience_claim).unwrap_or(&Value::Null);
            let is_cognitos = given.is_null() && self.is_for("client_id", audience);
            let hint =
                if is_cognitos { " Its `client_id` does: set the issuer's `audience_claim` to that." } else { "" };
            return Err(Step::Audience.fails(format!("The audience is {given}, and must include {audience:?}.{hint}")));
        }
        let expires_at = self.check_dates(clock::now())?;
        if let Some(missing) =
            issuer.required_scope.iter().flat_map(|all| all.split_whitespace()).find(|scope| !self.has_scope(scope))
        {
            return Err(Step::Scope.fails(format!("The token does not have the scope {missing:?} (`required_scope`).")));
        }
        let user_claim = issuer.user_claim.as_deref().unwrap_or(DEFAULT_USER_CLAIM);
        let nameless =
            || Step::User.fails(format!("The user claim `{user_claim}` is missing or is not a short string."));
        let user = claim(&self.claims, user_claim).and_then(name).ok_or_else(nameless)?;
        Ok(Verified { issuer, user, expires_at, config, claims: &self.claims })
    }

    pub(super) async fn verify_as_id_token(
        self,
        issuer: &str,
        client_id: &str,
        jwks_url: &str,
        trust: UrlTrust,
        jwks: &Jwks,
    ) -> Result<Value, Rejection> {
        if self.iss() != issuer {
            return Err(Step::Issuer.fails("It is from another issuer."));
        }
        self.check_signature(jwks_url, trust, jwks).await?;
        if !self.is_for(DEFAULT_AUDIENCE_CLAIM, client_id)
            || self.claims.get("azp").is_some_and(|party| party != client_id)
        {
            return Err(Step::Audience.fails("It is for another client."));
        }
        self.check_dates(clock::now())?;
        Ok(self.claims)
    }

    /// Okta and Entra ID name the claim `scp`, and Okta makes it a list.
    fn has_scope(&self, scope: &str) -> bool {
        let given = [&self.claims["scope"], &self.claims["scp"]]
            .into_iter()
            .flat_map(|claim| json::items(claim).iter().chain([claim]));
        given.filter_map(Value::as_str).flat_map(str::split_whitespace).any(|own| own == scope)
    }

    fn is_for(&self, audience_claim: &str, audience: &str) -> bool {
        let given = claim(&self.claims, audience_claim).unwrap_or(&Value::Null);
        given == audience || given.as_array().is_some_and(|several| several.iter().any(|one| one == audience))
    }

    async fn check_signature(&self, jwks_url: &str, trust: UrlTrust, jwks: &Jwks) -> Result<(), Rejection> {
        let algorithm = &self.header["alg"];
        let refused =
            || Step::Algorithm.fails(format!("The algorithm {algorithm} is not one of {}.", ALGORITHMS.join(", ")));
        let algorithm = ALGORITHMS.into_iter().find(|known| algorithm == known).ok_or_else(refused)?;
        let kid = self.header["kid"].as_str().ok_or_else(|| Step::Key.fails("The header has no `kid`."))?;
        let keys = jwks.keys(trust, jwks_url, kid).await;
        let keys =
            keys.map_err(|why| Step::Jwks.fails(format!("The key set (`jwks_url`) cannot be fetched: {why}.")))?;

        let named: Vec<_> = keys.iter().filter(|key| key.kid == kid).collect();
        let unknown = || Step::Key.fails(format!("The key set has no usable signing key with the `kid` {kid:?}."));
        let pinned = named.first().ok_or_else(unknown)?.algorithms.join(", ");
        let mismatch = || Step::Algorithm.fails(format!("The algorithm is {algorithm}, but this key is for {pinned}."));
        let key = named.iter().find(|key| key.algorithms.contains(&algorithm)).ok_or_else(mismatch)?;
        if !key.verifies(algorithm, self.signed, self.signature) {
            return Err(
                Step::Signature.fails("The signature does not match the key, or the key is RSA under 2,048 bits.")
            );
        }
        Ok(())
    }

    fn check_dates(&self, now: DateTime<Utc>) -> Result<DateTime<Utc>, Rejection> {
        let time = |value: &Value| DateTime::from_timestamp(value.as_f64()? as i64, 0);
        let expires_at = time(&self.claims["exp"])
            .ok_or_else(|| Step::Expiry.fails("The expiry `exp` is missing or not a time."))?;
        if expires_at <= now - LEEWAY {
            return Err(Step::Expiry.fails(format!("The token expired at {expires_at}.")));
        }
        match self.claims.get("nbf").map(time) {
            Some(None) => Err(Step::NotBefore.fails("`nbf` is not a time.")),
            Some(Some(start)) if start > now + LEEWAY => {
                Err(Step::NotBefore.fails(format!("The token is not valid before {start} (`nbf`).")))
            }
            _ => Ok(expires_at),
        }
    }
}

impl<'a> Verified<'a> {
    /// The service that acts for the user, if the token names one.
    pub(crate) fn actor(&self) -> Result<Option<&'a AllowedAgent>, Rejection> {
        let actor_claim = self.issuer.actor_claim.as_deref().unwrap_or(DEFAULT_ACTOR_CLAIM);
        let Some(actor) = claim(self.claims, actor_claim) else {
            // A delegated token that we cannot read must not pass as the user's own.
            if claim(self.claims, "act").is_some() {
                return Err(Step::Actor.fails(format!("The token has `act`, but no actor at `{actor_claim}`.")));
            }
            if let Some(why) = self.config.why_actor_is_required(self.issuer) {
                return Err(Step::Actor.fails(format!("{why}, and the token has no `{actor_claim}`.")));
            }
            return Ok(None);
        };
        let allowed = name(actor).and_then(|actor| self.config.allowed_agent(self.issuer, &actor));
        let unlisted = || format!("The actor {actor} is not an allowed agent of the issuer {:?}.", self.issuer.name);
        allowed.map(Some).ok_or_else(|| Step::Actor.fails(unlisted()))
    }

    pub(super) fn verified_email(&self) -> Option<String> {
        let verified = &self.claims["email_verified"];
        // Cognito sends the flag as a string.
        let is_verified = self.issuer.trust_email || verified == true || verified == "true";
        if is_verified { name(&self.claims["email"]) } else { None }
    }

    /// Keycloak's token exchange names the service only in `azp`.
    pub(super) fn missed_actor_warning(&self) -> Option<String> {
        let named = self.config.allowed_agent(self.issuer, self.claims["azp"].as_str()?)?;
        (self.actor().ok().flatten() != Some(named)).then(|| {
            format!(
                "`azp` names the allowed agent {:?}, but `actor_claim` does not read it, so that agent's limits and \
                 identity do not apply. Set the issuer's `actor_claim` to \"azp\".",
                named.name
            )
        })
    }
}

/// A claim by its whole name, which may hold dots as Auth0's do, or else by a dotted path.
fn claim<'a>(claims: &'a Value, path: &str) -> Option<&'a Value> {
    claims
        .get(path)
        .or_else(|| path.split('.').try_fold(claims, |value, step| value.get(step)))
        .filter(|value| !value.is_null())
}

/// A claim that can name a user, an actor or an email: a short string, or a whole number.
fn name(value: &Value) -> Option<String> {
    let text = value.as_str().map(String::from).or_else(|| value.as_i64().map(|number| number.to_string()))?;
    let is_storable = (1..=MAX_CLAIM_BYTES).contains(&text.len()) && !text.contains('\0');
    is_storable.then_some(text)
}
