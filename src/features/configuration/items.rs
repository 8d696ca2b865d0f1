//! Each resource as an item, with its secrets in the clear. Two are the same exactly when applying one over the other
//! would change nothing. Such an item must never be shown or stored.

use serde_json::{Map, Value, json};

use crate::base::error::Result;
use crate::base::secrets::headers::SecretHeaders;
use crate::base::secrets::{MasterKey, urls};
use crate::features::channels::config::Channel;
use crate::features::{agents, connectors};
use crate::model::agent::remote::RemoteSecrets;
use crate::model::agent::spec::RuntimeSpec;
use crate::model::upstream_oauth::{OAuthSecrets, OAuthSettings};
use crate::store::entity::{agent, connector, provider};

pub(crate) fn provider(row: &provider::Model, key: &MasterKey) -> Result<Value> {
    let api_key = row.sealed_api_key.as_ref().map(|sealed| key.open(row.id, sealed)).transpose()?;
    Ok(json!({
        "name": row.name,
        "kind": row.kind,
        "api": row.api,
        "base_url": urls::whole(key, row.id, &row.base_url, row.sealed_url.as_deref())?,
        "api_key": api_key.as_ref().map(|api_key| api_key.expose()),
        "headers": SecretHeaders::open(key, row.id, row.sealed_headers.as_deref())?.in_the_clear(),
        "prices": row.prices,
    }))
}

pub(crate) fn connector(row: &connector::Model, key: &MasterKey) -> Result<Value> {
    Ok(json!({
        "name": row.name,
        "url": urls::whole(key, row.id, &row.url, row.sealed_url.as_deref())?,
        "headers": SecretHeaders::open(key, row.id, row.sealed_headers.as_deref())?.in_the_clear(),
        "oauth": row.oauth.as_ref().zip(Some(connectors::oauth::secrets_of(row, key)?)).map(oauth),
    }))
}

fn oauth((settings, secrets): (&OAuthSettings, OAuthSecrets)) -> Value {
    let given = settings.client_secret.as_ref().map(|secret| secret.expose().trim().to_owned());
    let mut item = json!(settings);
    if let Some(fields) = item.as_object_mut() {
        fields.shift_remove("has_client_secret");
        fields.extend(given.or(secrets.client_secret).map(|secret| ("client_secret".to_owned(), secret.into())));
    }
    item
}

/// Without its grants. A remote runtime's secrets may be sealed, or still in its settings.
pub(crate) fn agent(row: &agent::Model, key: &MasterKey) -> Result<Value> {
    let mut item = agents::settings(row);
    item["a2a"] = json!(row.exposure);
    if let RuntimeSpec::Remote(spec) = &row.runtime {
        let secrets = RemoteSecrets::open(key, row.id, row.sealed_secrets.as_deref())?;
        let mut spec = spec.clone();
        spec.restore_urls(&secrets);
        for header in spec.headers.iter_mut().filter(|header| header.value.is_none()) {
            header.value = secrets.headers.get(&header.name.trim().to_ascii_lowercase()).cloned();
        }
        let given = spec.identity.as_ref().and_then(|identity| identity.token.as_ref());
        let token = given.map(|token| token.expose().trim().to_owned()).or(secrets.token);
        let oauth = spec.oauth().zip(Some(secrets.oauth.unwrap_or_default())).map(oauth);
        item["runtime"] = json!(RuntimeSpec::Remote(spec));
        if let Some(identity) = item["runtime"].get_mut("identity").and_then(Value::as_object_mut) {
            identity.shift_remove("has_token");
            identity.extend(token.map(|token| ("token".to_owned(), token.into())));
            identity.extend(oauth.map(|oauth| ("oauth".to_owned(), oauth)));
        }
    }
    Ok(item)
}

/// Without the settings that only the platform's channel uses.
pub(crate) fn channel(channel: &Channel) -> Value {
    let mut item = json!(channel);
    if let Some(config) = item["config"].as_object_mut() {
        config.retain(|name, value| !["agent", "base_url"].contains(&name.as_str()) && !value.is_null());
    }
    item
}

/// Leaves out what is empty, which is also its default, and turns the grants into a list.
pub(super) fn for_file(r#ref: &str, mut item: Value) -> Value {
    let is_empty = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
    let listed = |first: &str, name: &str, fields: &Value| {
        let fields = fields.as_object().into_iter().flatten().filter(|(_, value)| !is_empty(value));
        let fields = fields.map(|(name, value)| (name.clone(), value.clone()));
        [(first.to_owned(), name.into())].into_iter().chain(fields).collect::<Map<_, _>>()
    };
    if let Some(settings) = item.get_mut("a2a").and_then(Value::as_object_mut) {
        settings.retain(|_, value| !is_empty(value));
    }
    let grants = item.as_object_mut().and_then(|fields| fields.shift_remove("grants"));
    let mut item = listed("ref", r#ref, &item);
    if let Some(Value::Object(grants)) = grants {
        item.insert("grants".into(), grants.iter().map(|(key, terms)| listed("key", key, terms)).collect());
    }
    item.into()
}
