//! Portico as an OAuth 2.1 authorization server, for callers that will not send an API key.
//!
//! An admin binds each of [`clients`] to a key. A member's consent to an [`authorization`] request begins one of
//! [`sessions`], whose tokens call as that member, within the key's grants, limits and budgets.

pub(crate) mod authorization;
pub(crate) mod clients;
pub(crate) mod documents;
pub(crate) mod sessions;

use std::collections::HashMap;

use url::Url;

use crate::base::error::Error;
use crate::features::access::presented::Audience;

/// The only scope. What a token can reach is set by its key's grants and by its audience.
pub(crate) const SCOPE: &str = "agents";
pub(crate) const AUTHORIZE_PATH: &str = "/api/v1/oauth/authorize";
pub(crate) const TOKEN_PATH: &str = "/api/v1/oauth/token";
pub(crate) const METADATA_PATH: &str = "/.well-known/oauth-authorization-server";

/// An error in OAuth's own form.
#[derive(Debug)]
pub(crate) struct OAuthError {
    pub(crate) code: &'static str,
    pub(crate) description: String,
    pub(crate) status: u16,
}

impl OAuthError {
    pub(crate) fn new(code: &'static str, description: impl Into<String>) -> Self {
        Self { code, description: description.into(), status: 400 }
    }

    pub(crate) fn invalid_client() -> Self {
        Self { status: 401, ..Self::new("invalid_client", "The client is unknown, or its secret is wrong.") }
    }
}

impl From<Error> for OAuthError {
    fn from(error: Error) -> Self {
        match error.code.http_status() {
            401 => Self::invalid_client(),
            403 => Self::new("unauthorized_client", error.message),
            status @ (429 | 503) => Self { status, ..Self::new("temporarily_unavailable", error.message) },
            status @ 500.. => Self { status, ..Self::new("server_error", error.message) },
            _ => Self::new("invalid_request", error.message),
        }
    }
}

impl From<sea_orm::DbErr> for OAuthError {
    #[track_caller]
    fn from(error: sea_orm::DbErr) -> Self {
        Error::from(error).into()
    }
}

/// A request's query or form. An empty value counts as left out.
pub(crate) struct Params(HashMap<String, String>);

impl Params {
    pub(crate) fn read(encoded: &[u8]) -> Result<Self, OAuthError> {
        let mut params = HashMap::new();
        for (name, value) in url::form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty()) {
            if value.contains('\0') {
                return Err(OAuthError::new("invalid_request", "A parameter has the NUL character."));
            }
            if name == "resource" && params.contains_key("resource") {
                return Err(OAuthError::new("invalid_target", "A token can be for only one `resource`."));
            }
            if params.insert(name.into_owned(), value.into_owned()).is_some() {
                return Err(OAuthError::new("invalid_request", "A parameter is given more than once."));
            }
        }
        Ok(Self(params))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn require(&self, name: &str) -> Result<&str, OAuthError> {
        self.get(name).ok_or_else(|| OAuthError::new("invalid_request", format!("`{name}` is required.")))
    }

    /// The path of the `resource` that it asks a token for. `None` is every door.
    pub(crate) fn resource(&self, base_url: &str) -> Result<Option<String>, OAuthError> {
        let Some(given) = self.get("resource") else { return Ok(None) };
        let normal = |text| Url::parse(text).map(String::from).unwrap_or_default();
        match normal(given).trim_end_matches('/').strip_prefix(normal(base_url).trim_end_matches('/')) {
            Some("") => Ok(None),
            Some(path) if Audience::of_path(path).is_some() => Ok(Some(path.to_owned())),
            _ => Err(OAuthError::new("invalid_target", "`resource` is not one of this server's endpoints.")),
        }
    }
}
