//! What a receiver asked to be sent back with each delivery.

use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::base::error::{Error, Result};
use crate::base::secrets::{MasterKey, Secret};
use crate::base::{json, validate};
use crate::store::entity::webhook_endpoint;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Credentials {
    token: Option<String>,
    /// The whole `Authorization` header.
    authorization: Option<String>,
    /// The whole URL, if the endpoint has only its origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
}

impl Credentials {
    pub(crate) fn checked(token: Option<Secret>, scheme: Option<&str>, credentials: Option<Secret>) -> Result<Self> {
        let header = |field, secret: Option<Secret>| {
            let text = secret.map(|secret| validate::header_secret(field, secret.expose())).transpose()?;
            Ok::<_, Error>(text.filter(|text| !text.is_empty()))
        };
        let scheme = scheme.unwrap_or("Bearer");
        if scheme.len() > 64 || !scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            return Err(Error::invalid("authentication.scheme", "must be one word, such as Bearer or Basic"));
        }
        let token = header("token", token)?;
        let authorization =
            header("authentication.credentials", credentials)?.map(|secret| format!("{scheme} {secret}"));
        Ok(Self {
            authorization: authorization.or_else(|| token.as_ref().map(|token| format!("Bearer {token}"))),
            token,
            url: None,
        })
    }

    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub(crate) fn into_token(self) -> Option<Secret> {
        self.token.map(Secret::new)
    }

    pub(crate) fn seal(&self, master_key: &MasterKey, owner: impl Into<Uuid>) -> Option<Vec<u8>> {
        (self.authorization.is_some() || self.url.is_some())
            .then(|| master_key.seal(owner, &Secret::new(json::text(self))))
    }

    pub(crate) fn of(endpoint: &webhook_endpoint::Model, master_key: &MasterKey) -> Result<Self> {
        Self::open(master_key, endpoint.sealed_for, endpoint.sealed_credentials.as_deref())
    }

    pub(crate) fn open(master_key: &MasterKey, owner: impl Into<Uuid>, sealed: Option<&[u8]>) -> Result<Self> {
        let Some(sealed) = sealed else { return Ok(Self::default()) };
        Ok(serde_json::from_str(master_key.open(owner, sealed)?.expose())?)
    }

    pub(crate) fn attach(self, request: RequestBuilder) -> RequestBuilder {
        let headers = [("x-a2a-notification-token", self.token), ("authorization", self.authorization)];
        headers.into_iter().fold(request, |request, (name, value)| match value {
            Some(value) => request.header(name, value),
            None => request,
        })
    }
}
