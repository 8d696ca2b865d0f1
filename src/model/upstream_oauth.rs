//! How a connector or a remote agent gets its OAuth tokens.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::error::{Error, Result};
use crate::base::outbound::{self, HttpUrl};
use crate::base::secrets::{Secret, always, never};
use crate::base::validate::{self, HeaderSecret, HeaderText};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = UpstreamGrant)]
pub(crate) enum Grant {
    ClientCredentials,
    AuthorizationCode,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = UpstreamOAuth)]
pub(crate) struct OAuthSettings {
    /// With `authorization_code`, an admin consents once.
    pub(crate) grant: Grant,
    /// Default: that of the authorization server which the resource names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HttpUrl>)]
    pub(crate) token_url: Option<String>,
    /// Required for `client_credentials`. Without it, Portico introduces itself to the authorization server.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HeaderText>)]
    pub(crate) client_id: Option<String>,
    /// It is sealed, and never shown.
    #[serde(skip_serializing_if = "always", serialize_with = "never")]
    #[schema(value_type = Option<HeaderSecret>, write_only)]
    pub(crate) client_secret: Option<Secret>,
    /// Send it back as true, without `client_secret`, to keep the stored secret. Another origin, `token_url` or
    /// `client_id` drops it.
    #[serde(default)]
    #[schema(default = false)]
    pub(crate) has_client_secret: bool,
    /// Separated by spaces. Default: what the resource asks for, if it is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HeaderText>)]
    pub(crate) scope: Option<String>,
    /// Sent as `audience`, and also as `resource` if it is a URL and the resource is not asked for its own name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HeaderText>)]
    pub(crate) audience: Option<String>,
}

/// What is sealed beside the settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OAuthSecrets {
    pub(crate) client_secret: Option<String>,
    /// Whether a platform admin gave `token_url`. Who gave the resource's own URL says nothing of that.
    pub(crate) set_by_operator: bool,
}

impl OAuthSettings {
    pub(crate) fn check_shape(&self, root: &str) -> Result<()> {
        let texts = [
            ("client_id", self.client_id.as_deref()),
            ("client_secret", self.client_secret.as_ref().map(Secret::expose)),
            ("scope", self.scope.as_deref()),
            ("audience", self.audience.as_deref()),
        ];
        for (name, text) in texts {
            let field = format!("{root}.{name}");
            if text.map(|text| validate::header_secret(&field, text)).transpose()?.is_some_and(|text| text.is_empty()) {
                return Err(Error::invalid(field, "must not be empty"));
            }
        }
        if let Some(url) = &self.token_url {
            outbound::parse_url(&format!("{root}.token_url"), url)?;
        }
        if self.client_id.is_none() && (self.grant == Grant::ClientCredentials || self.client_secret.is_some()) {
            let problem = "is required with `client_credentials`, and with a `client_secret`";
            return Err(Error::invalid(format!("{root}.client_id"), problem));
        }
        Ok(())
    }

    /// Settings that are already `stored` pass, so that a resource whose secret was dropped can still be edited.
    pub(crate) fn check_secret(&self, root: &str, stored: Option<&Self>) -> Result<()> {
        let is_missing = match stored {
            _ if self.client_secret.is_some() => false,
            Some(stored) => self.grant == Grant::ClientCredentials && !self.has_client_secret && self != stored,
            None => self.grant == Grant::ClientCredentials && !self.has_client_secret,
        };
        if is_missing {
            return Err(Error::invalid(format!("{root}.client_secret"), "is required with `client_credentials`"));
        }
        Ok(())
    }

    /// Moves the secret out. `stays` is whether the resource still has the origin that it was `stored` with.
    pub(crate) fn take_secrets(
        &mut self,
        stored: Option<(&Self, OAuthSecrets)>,
        stays: bool,
        by_operator: bool,
    ) -> OAuthSecrets {
        let stored = stored.filter(|(was, _)| was.token_url == self.token_url);
        let set_by_operator = stored.as_ref().map_or(by_operator, |(_, kept)| kept.set_by_operator);
        let kept = stored.filter(|(was, _)| stays && self.has_client_secret && was.client_id == self.client_id);
        let given = self.client_secret.take().map(|secret| secret.expose().trim().to_owned());
        let client_secret = given.or(kept.and_then(|(_, kept)| kept.client_secret));
        self.has_client_secret = client_secret.is_some();
        OAuthSecrets { client_secret, set_by_operator }
    }
}
