//! How an owner describes an agent that runs elsewhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::guardrails::{Approver, DEFAULT_APPROVER};
use crate::base::error::{Error, Result};
use crate::base::outbound::HttpUrl;
use crate::base::schema::{self, field_type};
use crate::base::secrets::headers::{MAX_HEADERS, SecretHeaders};
use crate::base::secrets::{MasterKey, Secret, always, never, urls};
use crate::base::validate::{HeaderSecret, HeaderText};
use crate::base::{json, outbound, validate};
use crate::model::ids::AgentId;
use crate::model::upstream_oauth::{OAuthSecrets, OAuthSettings};
use crate::protocol::version::Version;

/// These carry or select an identity, or belong to the protocol.
const REFUSED_HEADERS: &str = "authorization proxy-authorization cookie x-user-id x-agent-name x-share-token \
                               x-kagent-insecure-runtime-identity a2a-version a2a-extensions x-a2a-extensions";

const SEALED_CARD_URL: &str = "[sealed]";
const MAX_SERVICE_NAME_CHARS: usize = 50;

field_type!(HeaderList = [Header; MAX_HEADERS]);
field_type!(ServiceName = schema::text(MAX_SERVICE_NAME_CHARS).min_length(Some(1)).pattern(Some("^[A-Za-z0-9_-]+$")));
field_type!(Port = schema::int32(1, u16::MAX));

/// It has one of `url`, `service` and `backend`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteSpec {
    /// Default: `a2a`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dialect: Option<Dialect>,
    /// Called as written. If no A2A agent answers there, the endpoint that its card names on the same origin is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HttpUrl>)]
    pub url: Option<String>,
    /// Whether `url` is only the origin of a URL that may hold a credential, and is sealed. Send `url` back as it is
    /// shown to keep the stored one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) url_sealed: bool,
    /// Only a platform admin can set one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) service: Option<Service>,
    /// A name from the operator's `agent_backends`, which then sets how the agent is reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) backend: Option<String>,
    /// Where the agent's card is, if not at a well-known path: a path, or a URL on the agent's origin. One that may hold
    /// a credential is shown as `[sealed]`, which keeps it when it is sent back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) card_url: Option<String>,
    /// The version of A2A to speak, whatever the card says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) protocol_version: Option<Version>,
    /// The name of a header that carries the conversation's id, for a host that keeps a session by one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session_header: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = HeaderList)]
    pub headers: Vec<Header>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) identity: Option<Identity>,
    /// Whether the agent's questions reach the caller. If not, they cancel the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(default = true)]
    pub(crate) questions: Option<bool>,
    /// The same for its requests that the caller approve a tool call.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(default = true)]
    pub(crate) caller_approvals: Option<bool>,
    /// Who decides when the agent's framework asks to confirm a tool call.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(default = json!(DEFAULT_APPROVER))]
    pub(crate) approver: Option<Approver>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Dialect {
    #[default]
    A2a,
    Task,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    #[schema(value_type = ServiceName)]
    pub name: String,
    #[schema(value_type = Port)]
    pub port: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub name: String,
    /// A secret's is sealed and never shown. Leave it out to keep the stored one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HeaderText>)]
    pub value: Option<String>,
    #[serde(default)]
    #[schema(default = false)]
    pub secret: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = RemoteIdentity)]
pub(crate) struct Identity {
    /// Sent as `Authorization: Bearer`. It is sealed, and never shown.
    #[serde(skip_serializing_if = "always", serialize_with = "never")]
    #[schema(value_type = Option<HeaderSecret>, write_only)]
    pub(crate) token: Option<Secret>,
    /// Send it back as true, without `token`, to keep the stored token.
    #[serde(default)]
    #[schema(default = false)]
    pub(crate) has_token: bool,
    /// Sent as `X-User-Id`, and only when there is no token.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HeaderText>)]
    pub(crate) user_id: Option<String>,
    /// Gets the token from an authorization server, in place of `token`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) oauth: Option<Box<OAuthSettings>>,
}

/// The secrets that are taken out of a [`RemoteSpec`] before it is stored, and sealed.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RemoteSecrets {
    /// By lower-case name.
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) card_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) oauth: Option<OAuthSecrets>,
}

impl RemoteSecrets {
    pub(crate) fn open(master_key: &MasterKey, agent_id: AgentId, sealed: Option<&[u8]>) -> Result<Self> {
        let Some(sealed) = sealed else { return Ok(Self::default()) };
        Ok(serde_json::from_str(master_key.open(agent_id, sealed)?.expose())?)
    }

    pub(crate) fn seal(&self, master_key: &MasterKey, agent_id: AgentId) -> Option<Vec<u8>> {
        let has_url = self.url.is_some() || self.card_url.is_some();
        (self.token.is_some() || self.oauth.is_some() || !self.headers.is_empty() || has_url)
            .then(|| master_key.seal(agent_id, &Secret::new(json::text(self))))
    }
}

impl RemoteSpec {
    pub(crate) fn check_shape(&self, root: &str) -> Result<()> {
        let addresses = [self.url.is_some(), self.service.is_some(), self.backend.is_some()];
        if addresses.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err(Error::invalid(root, "must have exactly one of `url`, `service` and `backend`"));
        }
        let has_a2a_settings = self.card_url.is_some() || self.protocol_version.is_some();
        let has_headers = self.identity.is_some() || self.session_header.is_some() || !self.headers.is_empty();
        if self.backend.is_some() && (self.dialect.is_some() || has_a2a_settings || has_headers) {
            let problem = "sets the dialect, card, version, headers and identity itself";
            return Err(Error::invalid(format!("{root}.backend"), problem));
        }
        if self.dialect == Some(Dialect::Task) && has_a2a_settings {
            return Err(Error::invalid(format!("{root}.dialect"), "`task` has no `card_url` or `protocol_version`"));
        }
        self.check_headers(root)?;
        self.check_identity(root)?;
        self.service.as_ref().map_or(Ok(()), |service| service.check(root))
    }

    fn check_headers(&self, root: &str) -> Result<()> {
        let mut by_name = BTreeMap::new();
        for (index, header) in self.headers.iter().enumerate() {
            let field = format!("{root}.headers[{index}]");
            let name = header.name.trim().to_ascii_lowercase();
            if REFUSED_HEADERS.split_whitespace().any(|refused| refused == name) {
                return Err(Error::invalid(
                    field,
                    format!("{} cannot be a static header. For credentials, use `identity`", header.name),
                ));
            }
            if header.value.is_none() && !header.secret {
                return Err(Error::invalid(field, "needs a `value`"));
            }
            if by_name.insert(name, Secret::new(header.value.clone().unwrap_or_default())).is_some() {
                return Err(Error::invalid(field, "is a duplicate"));
            }
        }
        if let Some(name) = &self.session_header {
            let name = name.trim().to_ascii_lowercase();
            let is_taken = by_name.contains_key(&name) || REFUSED_HEADERS.split_whitespace().any(|other| other == name);
            if is_taken || SecretHeaders::checked([(name, Secret::new(""))].into()).is_err() {
                let problem = "must be the name of a header that neither Portico nor `headers` sets";
                return Err(Error::invalid(format!("{root}.session_header"), problem));
            }
        }
        SecretHeaders::checked(by_name).map(drop)
    }

    fn check_identity(&self, root: &str) -> Result<()> {
        let identity = self.identity.clone().unwrap_or_default();
        let token = identity.token.as_ref().map(Secret::expose);
        for (name, text) in [("token", token), ("user_id", identity.user_id.as_deref())] {
            let Some(text) = text else { continue };
            let field = format!("{root}.identity.{name}");
            if validate::header_secret(&field, text)?.is_empty() {
                return Err(Error::invalid(field, "must not be empty"));
            }
        }
        let Some(oauth) = &identity.oauth else { return Ok(()) };
        let field = format!("{root}.identity.oauth");
        if token.is_some() || identity.has_token || identity.user_id.is_some() {
            return Err(Error::invalid(field, "takes the place of `token` and `user_id`, so leave those out"));
        }
        oauth.check_shape(&field)
    }

    pub(crate) fn oauth(&self) -> Option<&OAuthSettings> {
        self.identity.as_ref()?.oauth.as_deref()
    }

    /// `card_url` in full, for an agent at `url`. The credentials go with the request, so the origin must be the same.
    pub(crate) fn card_url_from(&self, root: &str, url: &Url) -> Result<Option<Url>> {
        let Some(given) = self.card_url.as_deref().map(str::trim) else { return Ok(None) };
        let field = format!("{root}.card_url");
        let joined = if given.starts_with('/') { url.join(given) } else { Url::parse(given) };
        match joined {
            Ok(joined) if joined.origin() == url.origin() => outbound::parse_url(&field, joined.as_str()).map(Some),
            _ => Err(Error::invalid(field, "must be a path that starts with `/`, or a URL on the agent's own origin")),
        }
    }

    /// Whether the two settings lead to the same agent, which then has the same tasks.
    pub(crate) fn same_agent(&self, other: &Self) -> bool {
        self.same_address(other) && (&self.backend, &self.headers) == (&other.backend, &other.headers)
    }

    pub(crate) fn same_address(&self, other: &Self) -> bool {
        (&self.url, &self.service, &self.card_url) == (&other.url, &other.service, &other.card_url)
            && self.dialect.unwrap_or_default() == other.dialect.unwrap_or_default()
    }

    /// Moves each URL that may hold a credential into `secrets`.
    pub(crate) fn hide_urls(&mut self, secrets: &mut RemoteSecrets) {
        if let Some(shown) = self.url.as_deref().map(urls::shown)
            && Some(&shown) != self.url.as_ref()
        {
            secrets.url = self.url.replace(shown);
            self.url_sealed = true;
        }
        // `card_url` can be a bare path, so it is joined to a made-up origin to be parsed.
        let in_full = |card_url: &String| Url::parse("http://agent").and_then(|base| base.join(card_url.trim())).ok();
        let card_url = self.card_url.as_ref().filter(|card_url| *card_url != SEALED_CARD_URL).and_then(in_full);
        if card_url.is_some_and(|card_url| !urls::is_plain(&card_url)) {
            secrets.card_url = self.card_url.replace(SEALED_CARD_URL.into());
        }
    }

    /// Undoes [`Self::hide_urls`], for each URL that still has the value that was shown in its stead.
    pub(crate) fn restore_urls(&mut self, secrets: &RemoteSecrets) {
        if let Some(whole) = &secrets.url
            && self.url.as_deref().map(str::trim) == Some(&urls::shown(whole))
        {
            self.url = Some(whole.clone());
            self.url_sealed = false;
        }
        if self.card_url.as_deref() == Some(SEALED_CARD_URL) && secrets.card_url.is_some() {
            self.card_url.clone_from(&secrets.card_url);
        }
    }

    /// Refuses settings that were copied from another agent with a sealed URL, and so have only that URL's origin.
    /// Call it after [`Self::restore_urls`].
    pub(crate) fn check_url_is_whole(&mut self) -> Result<()> {
        let is_origin = |url: &str| Url::parse(url).is_ok_and(|parsed| parsed.origin().ascii_serialization() == url);
        if std::mem::take(&mut self.url_sealed) && self.url.as_deref().is_some_and(is_origin) {
            let problem = "is only the origin of a sealed URL. Give the whole URL, or leave `url_sealed` out";
            return Err(Error::invalid("runtime.url", problem));
        }
        Ok(())
    }

    /// Moves the secrets out. One that is named with no value is taken from `kept`, or else dropped.
    pub(crate) fn take_secrets(&mut self, mut kept: RemoteSecrets) -> RemoteSecrets {
        let mut secrets = RemoteSecrets::default();
        self.headers.retain_mut(|header| {
            let name = header.name.trim().to_ascii_lowercase();
            if header.secret {
                let Some(value) = header.value.take().or_else(|| kept.headers.remove(&name)) else { return false };
                secrets.headers.insert(name, value);
            }
            true
        });
        if let Some(identity) = &mut self.identity {
            let given = identity.token.take().map(|token| token.expose().trim().to_owned());
            secrets.token = if identity.has_token { given.or(kept.token) } else { given };
            if identity.has_token && secrets.token.is_none() {
                // The stored token was dropped. `user_id` is sent when there is no token, and must not take over unasked.
                identity.user_id = None;
            }
            identity.has_token = secrets.token.is_some();
        }
        secrets
    }
}

impl Service {
    fn check(&self, root: &str) -> Result<()> {
        let plain = self.name.chars().all(|character| character.is_ascii_alphanumeric() || "-_".contains(character));
        if !plain || !(1..=MAX_SERVICE_NAME_CHARS).contains(&self.name.len()) || self.port == 0 {
            return Err(Error::invalid(
                format!("{root}.service"),
                "needs a port, and a name of letters, digits, `-` and `_`",
            ));
        }
        Ok(())
    }

    /// `variable` reads the environment. `SecurityAnalyst` and `security_analyst` are the same name.
    pub fn url(&self, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
        let mut name = String::new();
        for (before, character) in std::iter::once('-').chain(self.name.chars()).zip(self.name.chars()) {
            if before.is_ascii_lowercase() && character.is_ascii_uppercase() {
                name.push('-');
            }
            name.push(if character == '_' { '-' } else { character.to_ascii_lowercase() });
        }
        let own_host = variable(&format!("A2A_{}_HOST", name.replace('-', "_").to_ascii_uppercase()));
        let host = match (own_host.or_else(|| variable("A2A_CLIENT_HOST")), variable("A2A_DISCOVERY_MODE").as_deref()) {
            (Some(host), _) => host,
            (None, None | Some("compose")) => format!("agent-{name}"),
            (None, Some("k8s")) => format!("agent-{name}-svc"),
            (None, Some(_)) => return Err(Error::invalid("A2A_DISCOVERY_MODE", "must be compose or k8s")),
        };
        Ok(format!("http://{host}:{}", self.port))
    }
}
