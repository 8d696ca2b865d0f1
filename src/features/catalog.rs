//! What the operator's file offers to organizations: shared remote backends, and commands that run coding agents.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use serde::Deserialize;
use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::base::outbound;
use crate::base::secrets::Secret;
use crate::model::agent::remote::{Dialect, Header, Identity, RemoteSpec, Service};
use crate::model::ids::OrgId;
use crate::protocol::version::Version;

const MAX_FORMER_CATALOGS: usize = 32;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Catalog {
    pub(crate) backends: BTreeMap<String, SharedBackend>,
    pub(crate) commands: BTreeMap<String, AcpCommand>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SharedBackend {
    dialect: Option<Dialect>,
    url: Option<String>,
    service: Option<Service>,
    card_url: Option<String>,
    protocol_version: Option<VersionInYaml>,
    session_header: Option<String>,
    #[serde(default)]
    headers: Vec<Header>,
    #[serde(default)]
    pub(crate) identity: SharedIdentity,
    #[serde(alias = "allowed_organizations", alias = "allowed_orgs")]
    organizations: AllowedOrgs,
}

/// A version that may be written without quotes, in which case YAML reads `1.0` and `0.3` as numbers.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
struct VersionInYaml(Version);

impl TryFrom<Value> for VersionInYaml {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        Version::deserialize(if value.is_number() { value.to_string().into() } else { value }).map(Self)
    }
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SharedIdentity {
    token: Option<Secret>,
    /// Read for each turn, so that it can be rotated.
    pub(crate) token_file: Option<PathBuf>,
    user_id: Option<String>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AcpCommand {
    pub(crate) command: PathBuf,
    #[serde(default)]
    pub(crate) args: Vec<String>,
    /// The process's whole environment, beside `HOME`, `TMPDIR`, `LANG` and a plain `PATH`.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, Secret>,
    /// What the sandbox shows beside the system's own directories, when Portico is not root.
    #[serde(default)]
    pub(crate) read_only: Vec<PathBuf>,
    #[serde(alias = "allowed_organizations", alias = "allowed_orgs")]
    organizations: AllowedOrgs,
}

/// The names that one organization may use.
#[derive(serde::Serialize, utoipa::ToSchema)]
pub(crate) struct Offer {
    backends: Vec<String>,
    acp_commands: Vec<String>,
}

/// Organization ids, or `*` for all.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
struct AllowedOrgs(Option<Vec<OrgId>>);

impl TryFrom<Vec<String>> for AllowedOrgs {
    type Error = String;

    fn try_from(entries: Vec<String>) -> Result<Self, String> {
        let id =
            |entry: &String| entry.parse().map_err(|_| format!("{entry:?} is neither an organization's id nor \"*\""));
        let ids = entries.iter().filter(|entry| *entry != "*").map(id).collect::<Result<Vec<OrgId>, _>>()?;
        Ok(Self((ids.len() == entries.len()).then_some(ids)))
    }
}

impl AllowedOrgs {
    fn includes(&self, org_id: OrgId) -> bool {
        self.0.as_ref().is_none_or(|ids| ids.contains(&org_id))
    }
}

impl SharedBackend {
    pub(crate) fn spec(&self) -> RemoteSpec {
        let SharedIdentity { token, user_id, .. } = self.identity.clone();
        let Self { dialect, url, service, card_url, protocol_version, session_header, headers, .. } = self.clone();
        RemoteSpec {
            dialect,
            url,
            service,
            card_url,
            protocol_version: protocol_version.map(|version| version.0),
            session_header,
            headers,
            identity: Some(Identity { token, has_token: false, user_id, oauth: None }),
            ..RemoteSpec::default()
        }
    }
}

impl Catalog {
    pub(crate) fn checked(self) -> Result<Self> {
        for (name, backend) in &self.backends {
            let root = format!("agent_backends.{name}");
            backend.spec().check_shape(&root)?;
            if let Some(url) = &backend.url {
                backend.spec().card_url_from(&root, &outbound::parse_url(&format!("{root}.url"), url)?)?;
            }
        }
        Ok(self)
    }

    pub(crate) fn offer_to(&self, org_id: OrgId) -> Offer {
        Offer {
            backends: self.backends.keys().filter(|name| self.backend(name, org_id).is_ok()).cloned().collect(),
            acp_commands: self.commands.keys().filter(|name| self.command(name, org_id).is_ok()).cloned().collect(),
        }
    }

    pub(crate) fn token_files(&self) -> impl Iterator<Item = &Path> {
        self.backends.values().filter_map(|backend| backend.identity.token_file.as_deref())
    }

    /// The error is the same whether the name does not exist or is not offered to this organization.
    pub(crate) fn backend(&self, name: &str, org_id: OrgId) -> Result<&SharedBackend> {
        let offered = self.backends.get(name).filter(|backend| backend.organizations.includes(org_id));
        offered.ok_or_else(|| {
            Error::invalid("runtime.backend", "is not in the `agent_backends` that this organization may use")
        })
    }

    pub(crate) fn command(&self, name: &str, org_id: OrgId) -> Result<&AcpCommand> {
        let offered = self.commands.get(name).filter(|command| command.organizations.includes(org_id));
        offered.ok_or_else(|| {
            Error::invalid("runtime.command", "is not in the `acp_commands` that this organization may use")
        })
    }
}

/// The catalog in force, which the file's reader replaces.
#[derive(Clone, Default)]
pub(crate) struct LiveCatalog(Arc<RwLock<Catalogs>>);

#[derive(Default)]
struct Catalogs {
    current: Arc<Catalog>,
    /// In memory only, since the operator's secrets are never stored.
    former: VecDeque<Arc<Catalog>>,
}

impl LiveCatalog {
    pub(crate) fn current(&self) -> Arc<Catalog> {
        self.0.read().current.clone()
    }

    /// The one in force and those it replaced, newest first. A task may be on a backend that has moved since.
    pub(crate) fn history(&self) -> Vec<Arc<Catalog>> {
        let catalogs = self.0.read();
        std::iter::once(&catalogs.current).chain(&catalogs.former).cloned().collect()
    }

    pub(crate) fn replace(&self, catalog: Catalog) {
        let mut catalogs = self.0.write();
        let replaced = std::mem::replace(&mut catalogs.current, Arc::new(catalog));
        catalogs.former.push_front(replaced);
        catalogs.former.truncate(MAX_FORMER_CATALOGS);
    }
}
