//! Adding, changing and deleting a connector.

use std::collections::BTreeMap;

use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::oauth;
use crate::base::error::{Code, Error, Result};
use crate::base::http::present;
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{HttpUrl, Outbound, UrlTrust};
use crate::base::secrets::headers::{HeaderSecrets, SecretHeaders};
use crate::base::secrets::urls::StoredUrl;
use crate::base::secrets::{MasterKey, Secret};
use crate::base::validate::Name;
use crate::base::{clock, outbound, validate};
use crate::features::{dependents, upstream_oauth};
use crate::model::audit::AuditAction;
use crate::model::ids::{ConnectorId, OrgId};
use crate::model::upstream_oauth::OAuthSettings;
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::agent;
use crate::store::entity::connector::{Column, Entity, Model};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewConnector {
    #[schema(value_type = Name)]
    name: String,
    /// An MCP server's streamable HTTP endpoint.
    #[schema(value_type = HttpUrl)]
    url: String,
    /// Sent with every request. The values are sealed, and never shown again.
    #[schema(value_type = Option<HeaderSecrets>)]
    headers: Option<BTreeMap<String, Secret>>,
    oauth: Option<OAuthSettings>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConnectorPatch {
    /// It cannot change while a guardrail relies on it.
    #[schema(value_type = Option<Name>)]
    name: Option<String>,
    /// The value that is shown keeps a sealed URL. Another origin drops the stored headers, unless `headers` comes with it.
    #[schema(value_type = Option<HttpUrl>)]
    url: Option<String>,
    /// Replaces them all.
    #[schema(value_type = Option<HeaderSecrets>)]
    headers: Option<BTreeMap<String, Secret>>,
    /// Replaces the settings, and null removes them.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<OAuthSettings>)]
    oauth: Option<Option<OAuthSettings>>,
}

/// Builds the row. It looks the URL's host up, so it runs before the organization is locked.
pub(crate) async fn prepare(
    new: NewConnector,
    org_id: OrgId,
    by_operator: bool,
    outbound: &Outbound,
    key: &MasterKey,
) -> Result<Model> {
    let id = ConnectorId::generate();
    let name = validate::name("name", &new.name)?;
    let url = checked_url(&new.url, id, by_operator, outbound, key).await?;
    let mut connector = Model {
        id,
        org_id,
        name,
        url: url.shown,
        sealed_url: url.sealed,
        set_by_operator: by_operator,
        header_names: Vec::new(),
        sealed_headers: None,
        oauth: None,
        sealed_oauth: None,
        version: 1,
        created_at: clock::now(),
    };
    set_headers(key, &mut connector, new.headers.unwrap_or_default())?;
    if let Some(settings) = &new.oauth {
        if settings.has_client_secret && settings.client_secret.is_none() {
            return Err(Error::invalid("oauth.has_client_secret", "has nothing to keep here. Give `client_secret`"));
        }
        upstream_oauth::check_address(outbound, "oauth", settings, UrlTrust::of(by_operator, Purpose::Connector))
            .await?;
    }
    oauth::set(key, &mut connector, new.oauth, false, by_operator)?;
    Ok(connector)
}

pub(crate) async fn create(change: &Change, connector: Model) -> Result<Model> {
    check_name_is_free(change, &connector).await?;
    let connector = connector.into_active_model().insert(&change.txn).await?;
    change.record(AuditAction::ConnectorCreated, connector.id, audit_detail(&connector)).await?;
    Ok(connector)
}

/// A patch whose URL has been checked.
pub(crate) struct Update {
    name: Option<String>,
    /// `None` if it stays as it is.
    url: Option<StoredUrl>,
    headers: Option<BTreeMap<String, Secret>>,
    oauth: Option<Option<OAuthSettings>>,
    by_operator: bool,
    /// The slugs of the agents whose guardrails the same change brings in line with a new name.
    pub(crate) ready_agents: Vec<String>,
}

impl ConnectorPatch {
    /// Looks a new URL's host up, so it runs before the organization is locked.
    pub(crate) async fn prepare(
        self,
        current: &Model,
        by_operator: bool,
        outbound: &Outbound,
        key: &MasterKey,
    ) -> Result<Update> {
        let url = match self.url {
            Some(url) if url.trim() != current.url => {
                Some(checked_url(&url, current.id, by_operator, outbound, key).await?)
            }
            _ => None,
        };
        if let Some(Some(settings)) = &self.oauth
            && current.oauth.as_ref().is_none_or(|was| was.token_url != settings.token_url)
        {
            let trust = UrlTrust::of(by_operator, Purpose::Connector);
            upstream_oauth::check_address(outbound, "oauth", settings, trust).await?;
        }
        Ok(Update {
            name: self.name,
            url,
            headers: self.headers,
            oauth: self.oauth,
            by_operator,
            ready_agents: Vec::new(),
        })
    }
}

impl Update {
    /// The connector as it will be.
    pub(crate) fn applied_to(&self, mut connector: Model, key: &MasterKey) -> Result<Model> {
        if let Some(name) = &self.name {
            connector.name = validate::name("name", name)?;
        }
        let stays = self.url.as_ref().is_none_or(|url| outbound::same_origin(&connector.url, &url.shown));
        if let Some(url) = &self.url {
            if !stays {
                set_headers(key, &mut connector, BTreeMap::new())?;
            }
            connector.url.clone_from(&url.shown);
            connector.sealed_url.clone_from(&url.sealed);
            connector.set_by_operator = self.by_operator;
        }
        if let Some(headers) = &self.headers {
            set_headers(key, &mut connector, headers.clone())?;
        }
        let settings = self.oauth.clone().unwrap_or_else(|| connector.oauth.clone());
        oauth::set(key, &mut connector, settings, stays, self.by_operator)?;
        connector.version += 1;
        Ok(connector)
    }

    /// `current` must have been read in `change`.
    pub(crate) async fn apply(self, change: &Change, current: Model, key: &MasterKey) -> Result<Model> {
        let before = audit_detail(&current);
        let connector = self.applied_to(current.clone(), key)?;
        if connector.name != current.name {
            // A guardrail that stopped matching would let its tools run freely.
            let relies = |agent: &agent::Model| {
                !self.ready_agents.contains(&agent.slug)
                    && agent.runtime.connectors().contains(&current.id)
                    && agent.guardrails.rely_on_name(&current.name)
            };
            dependents::refuse_if_any(&change.txn, current.org_id, relies, "has guardrails that name its connectors")
                .await?;
            check_name_is_free(change, &connector).await?;
        }
        let connector = connector.into_active_model().reset_all().update(&change.txn).await?;
        upstream_oauth::forget_all_but(&change.txn, connector.id, oauth::upstream_of(&connector, key)?.as_ref())
            .await?;
        let detail = saved_with_changes(&before, &audit_detail(&connector));
        change.record(AuditAction::ConnectorUpdated, connector.id, detail).await?;
        Ok(connector)
    }
}

/// Refuses while an agent uses the connector.
pub(crate) async fn delete(change: &Change, connector: Model) -> Result<()> {
    dependents::refuse_if_any(
        &change.txn,
        connector.org_id,
        |agent| agent.runtime.connectors().contains(&connector.id),
        "uses this connector",
    )
    .await?;
    change.record(AuditAction::ConnectorDeleted, connector.id, audit_detail(&connector)).await?;
    upstream_oauth::forget_all_but(&change.txn, connector.id, None).await?;
    connector.delete(&change.txn).await?;
    Ok(())
}

async fn checked_url(
    url: &str,
    id: ConnectorId,
    by_operator: bool,
    outbound: &Outbound,
    key: &MasterKey,
) -> Result<StoredUrl> {
    let url = outbound.check("url", url, UrlTrust::of(by_operator, Purpose::Connector)).await?;
    Ok(StoredUrl::new(key, id, url.as_str()))
}

fn set_headers(key: &MasterKey, connector: &mut Model, headers: BTreeMap<String, Secret>) -> Result<()> {
    let headers = SecretHeaders::checked(headers)?;
    connector.header_names = headers.names();
    connector.sealed_headers = headers.seal(key, connector.id);
    Ok(())
}

/// Guardrails name a connector, so no two can share a name.
async fn check_name_is_free(change: &Change, connector: &Model) -> Result<()> {
    let others = Entity::find().filter(Column::OrgId.eq(connector.org_id)).filter(Column::Id.ne(connector.id));
    match others.filter(Column::Name.eq(&connector.name)).one(&change.txn).await? {
        Some(_) => Err(Error::invalid("name", "is another connector's").with_code(Code::Conflict)),
        None => Ok(()),
    }
}

fn audit_detail(connector: &Model) -> Value {
    let mut detail = json!({"name": connector.name, "url": connector.url, "header_names": connector.header_names});
    if let Some(oauth) = &connector.oauth {
        detail["oauth"] = json!(oauth);
    }
    detail
}
