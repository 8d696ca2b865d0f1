//! A connector's OAuth settings, and the secret that is sealed beside them.

use crate::base::error::{Error, Result};
use crate::base::json;
use crate::base::outbound::policy::Purpose;
use crate::base::secrets::{MasterKey, Secret, urls};
use crate::features::upstream_oauth::{Resource, Upstream};
use crate::model::upstream_oauth::{OAuthSecrets, OAuthSettings};
use crate::store::entity::connector::Model;

pub(crate) fn secrets_of(connector: &Model, key: &MasterKey) -> Result<OAuthSecrets> {
    let Some(sealed) = &connector.sealed_oauth else { return Ok(OAuthSecrets::default()) };
    Ok(serde_json::from_str(key.open(connector.id, sealed)?.expose())?)
}

/// `None` if it takes no OAuth.
pub(crate) fn upstream_of(connector: &Model, key: &MasterKey) -> Result<Option<Upstream>> {
    let Some(settings) = &connector.oauth else { return Ok(None) };
    let resource = Resource {
        org_id: connector.org_id,
        id: connector.id.into(),
        url: urls::open(key, connector.id, &connector.url, connector.sealed_url.as_deref())?,
        purpose: Purpose::Connector,
        set_by_operator: connector.set_by_operator,
    };
    Ok(Some(Upstream::new(resource, settings, secrets_of(connector, key)?, key)))
}

/// Replaces the connector's settings. `stays` is whether it still has the origin that those were for.
pub(super) fn set(
    key: &MasterKey,
    connector: &mut Model,
    mut settings: Option<OAuthSettings>,
    stays: bool,
    by_operator: bool,
) -> Result<()> {
    connector.sealed_oauth = match &mut settings {
        Some(settings) => {
            settings.check_shape("oauth")?;
            settings.check_secret("oauth", connector.oauth.as_ref())?;
            if connector.header_names.iter().any(|name| name.eq_ignore_ascii_case("authorization")) {
                return Err(Error::invalid("oauth", "sets `Authorization`, so `headers` must not"));
            }
            let stored = connector.oauth.as_ref().zip(Some(secrets_of(connector, key)?));
            let secrets = settings.take_secrets(stored, stays, by_operator);
            Some(key.seal(connector.id, &Secret::new(json::text(&secrets))))
        }
        None => None,
    };
    connector.oauth = settings;
    Ok(())
}
