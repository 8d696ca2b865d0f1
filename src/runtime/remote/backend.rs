//! A remote agent's address and credentials. Of the caller, only `Portico-Caller` goes with a request.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, Response};
use url::Url;
use uuid::Uuid;

use super::breaker::Breaker;
use super::files::FileLinks;
use super::privacy::{Privacy, address_texts};
use crate::base::error::Result;
use crate::base::json;
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{self, HttpError, Outbound, UrlTrust};
use crate::base::redact::Kind;
use crate::base::secrets::headers::must_mask;
use crate::base::secrets::{MasterKey, fingerprint, urls};
use crate::features::caller_tokens::Caller;
use crate::features::catalog::Catalog;
use crate::features::upstream_oauth::{Resource, Upstream};
use crate::model::agent::remote::{Dialect, RemoteSecrets, RemoteSpec};
use crate::model::ids::{AgentId, OrgId};
use crate::protocol::version::Version;
use crate::runtime::Services;
use crate::runtime::credentials::{Credentials, Sources};
use crate::runtime::masking::{LiveRedactor, SentSecrets};
use crate::store::entity::agent;

/// What a backend needs of its agent, which may not be stored yet.
pub(crate) struct AgentRef<'a> {
    pub(crate) org_id: OrgId,
    pub(crate) agent_id: AgentId,
    pub(crate) version: i32,
    pub(crate) set_by_operator: bool,
    pub(crate) sealed_secrets: Option<&'a [u8]>,
}

impl<'a> From<&'a agent::Model> for AgentRef<'a> {
    fn from(agent: &'a agent::Model) -> Self {
        Self {
            org_id: agent.org_id,
            agent_id: agent.id,
            version: agent.version,
            set_by_operator: agent.set_by_operator,
            sealed_secrets: agent.sealed_secrets.as_deref(),
        }
    }
}

pub(crate) struct Backend {
    pub(crate) agent_id: AgentId,
    org_id: OrgId,
    agent_version: i32,
    pub(crate) url: Url,
    /// The URL as it was written, less any sealed part.
    audience: String,
    pub(crate) card_url: Option<Url>,
    /// It differs whenever a setting or a stored secret does.
    pub(super) settings_id: Uuid,
    pub(crate) dialect: Dialect,
    pub(crate) breaker: Arc<Mutex<Breaker>>,
    trust: UrlTrust,
    spec: RemoteSpec,
    /// `None` if they cannot be decrypted.
    secrets: Option<RemoteSecrets>,
    token_file: Option<PathBuf>,
    outbound: Outbound,
    master_key: MasterKey,
    sources: Sources,
}

/// A backend whose credentials have been read.
pub(crate) struct Connection<'a> {
    pub(crate) backend: &'a Backend,
    headers: Vec<(String, String)>,
    secrets: Vec<String>,
    pub(super) credentials: Credentials,
    sent: SentSecrets,
}

impl Backend {
    pub(crate) fn of(spec: &RemoteSpec, agent_ref: &AgentRef, services: &Services) -> Result<Self> {
        Self::in_catalog(&services.catalog.current(), spec, agent_ref, services)
    }

    /// The backend as it last was with this [`Self::id`], which the operator's file may no longer give it.
    pub(super) fn as_it_was(id: Uuid, spec: &RemoteSpec, agent_ref: &AgentRef, services: &Services) -> Option<Self> {
        let history = services.catalog.history().into_iter();
        let mut backends = history.filter_map(|catalog| Self::in_catalog(&catalog, spec, agent_ref, services).ok());
        backends.find(|backend| backend.id() == id)
    }

    fn in_catalog(catalog: &Catalog, spec: &RemoteSpec, agent_ref: &AgentRef, services: &Services) -> Result<Self> {
        let (spec, secrets, token_file, set_by_operator) = match &spec.backend {
            Some(name) => {
                let shared = catalog.backend(name, agent_ref.org_id)?;
                let mut spec = shared.spec();
                let secrets = spec.take_secrets(RemoteSecrets::default());
                (spec, Some(secrets), shared.identity.token_file.clone(), true)
            }
            None => {
                let secrets =
                    RemoteSecrets::open(&services.master_key, agent_ref.agent_id, agent_ref.sealed_secrets).ok();
                let mut spec = spec.clone();
                if let Some(secrets) = &secrets {
                    spec.restore_urls(secrets);
                }
                (spec, secrets, None, agent_ref.set_by_operator)
            }
        };
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let url = spec.service.as_ref().map(|service| service.url(variable)).transpose()?.or(spec.url.clone());
        let written = url.unwrap_or_default();
        let url = outbound::parse_url("runtime.url", &written)?;
        let settings_id = fingerprint(&[json::text(&(&url, &spec, &secrets, &token_file)).as_bytes()]);
        Ok(Self {
            agent_id: agent_ref.agent_id,
            org_id: agent_ref.org_id,
            agent_version: agent_ref.version,
            audience: urls::shown(written.trim()),
            breaker: services.breakers.of(agent_ref, settings_id),
            card_url: spec.card_url_from("runtime", &url)?,
            settings_id,
            url,
            dialect: spec.dialect.unwrap_or_default(),
            trust: UrlTrust::of(set_by_operator, Purpose::Remote),
            spec,
            secrets,
            token_file,
            outbound: services.outbound.clone(),
            master_key: services.master_key.clone(),
            sources: services.credentials.clone(),
        })
    }

    /// `None` if it takes no OAuth.
    pub(crate) fn upstream(&self) -> Option<Upstream> {
        let settings = self.spec.oauth()?;
        let resource = Resource {
            org_id: self.org_id,
            id: self.agent_id.into(),
            url: self.url.clone(),
            purpose: Purpose::Remote,
            set_by_operator: self.trust == UrlTrust::Operator,
        };
        let secrets = self.secrets.as_ref()?.oauth.clone().unwrap_or_default();
        Some(Upstream::new(resource, settings, secrets, &self.master_key))
    }

    /// Names the backend in stored aliases, so that another URL starts afresh.
    pub(crate) fn id(&self) -> Uuid {
        fingerprint(&[self.url.as_str().as_bytes()])
    }

    pub(crate) fn protocol_version(&self) -> Option<Version> {
        self.spec.protocol_version
    }

    /// Tells the circuit breaker how a call ended.
    pub(crate) fn note(&self, answered: bool) {
        let mut breaker = self.breaker.lock();
        breaker.note(answered, Instant::now());
        if !answered {
            breaker.note_failed_version(self.agent_id, self.agent_version);
        }
    }

    /// The URL, less a trailing slash, plus `suffix`.
    pub(crate) fn below(&self, suffix: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{suffix}", self.url.path().trim_end_matches('/')));
        url
    }

    /// Reads the credentials, and makes no request. `None` while a token cannot be read: the user id never stands in
    /// for it. `session` goes in the session header.
    pub(crate) async fn connect(&self, session: impl Into<Uuid>) -> Option<Connection<'_>> {
        let session: Uuid = session.into();
        let stored = self.secrets.as_ref()?;
        let token = match &self.token_file {
            Some(path) => Some(tokio::fs::read_to_string(path).await.ok()?.trim().to_owned()),
            None => stored.token.clone(),
        };
        if token
            .as_ref()
            .is_some_and(|token| token.is_empty() || !token.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()))
        {
            return None;
        }
        let identity = match (&token, self.spec.identity.as_ref().and_then(|identity| identity.user_id.clone())) {
            (Some(token), _) => Some(("authorization".to_owned(), format!("Bearer {token}"))),
            (None, user_id) => user_id.map(|user_id| ("x-user-id".to_owned(), user_id)),
        };
        let plain = self.spec.headers.iter().filter_map(|header| Some((header.name.clone(), header.value.clone()?)));
        let session = self.spec.session_header.clone().map(|name| (name, session.to_string()));
        let headers = plain.chain(stored.headers.clone()).chain(identity).chain(session).collect();
        let masked = stored.headers.iter().filter(|(name, value)| must_mask(name, value));
        let caller = Caller::organization(self.org_id, Some(self.agent_id));
        let sent = SentSecrets::default();
        Some(Connection {
            backend: self,
            credentials: Credentials::new(&self.sources, self.audience.clone(), caller, self.upstream(), sent.clone()),
            sent,
            headers,
            secrets: masked.map(|(_, value)| value.clone()).chain(token).collect(),
        })
    }
}

impl Connection<'_> {
    /// `url` must have the backend's origin. The request is then given to [`Self::send`].
    pub(crate) fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, HttpError> {
        let request = self.backend.outbound.request(self.backend.trust, method, url)?;
        Ok(self.headers.iter().fold(request, |request, (name, value)| request.header(name.trim(), value.trim())))
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, HttpError> {
        self.credentials.send(request).await
    }

    /// What must not show in anything that is relayed: the credentials, and where the backend is.
    pub(crate) fn privacy(&self, endpoint: &Url, files: Option<FileLinks>) -> Privacy {
        let mut hidden = Vec::from_iter(self.secrets.iter().map(|secret| (secret.clone(), Kind::Secret)));
        let set_by_operator = self.backend.trust == UrlTrust::Operator;
        hidden.extend(address_texts(&self.backend.url, set_by_operator));
        if *endpoint != self.backend.url {
            hidden.extend(address_texts(endpoint, set_by_operator));
        }
        hidden.extend(self.backend.card_url.iter().flat_map(urls::keys_in).map(|key| (key, Kind::Secret)));
        Privacy { redactor: LiveRedactor::new(hidden, self.sent.clone()), files }
    }
}
