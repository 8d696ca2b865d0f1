//! Changing and deleting a provider.

use std::collections::BTreeMap;

use sea_orm::{ActiveModelTrait, IntoActiveModel, ModelTrait};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::base::error::Result;
use crate::base::http::present;
use crate::base::outbound::{HttpUrl, Outbound};
use crate::base::secrets::headers::HeaderSecrets;
use crate::base::secrets::urls::StoredUrl;
use crate::base::secrets::{MasterKey, Secret};
use crate::base::validate::{HeaderSecret, Name};
use crate::base::{outbound, validate};
use crate::features::providers::base_url;
use crate::features::{dependents, providers};
use crate::model::audit::AuditAction;
use crate::model::enums::ProviderApi;
use crate::model::provider_cost::{PricesByModel, ProviderPrices};
use crate::store::change::{Change, saved_with_changes};
use crate::store::entity::provider::Model;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProviderPatch {
    #[schema(value_type = Option<Name>)]
    name: Option<String>,
    /// Another origin drops the stored key and headers, unless they come with it. Null is the vendor's own API.
    /// The value that is shown keeps a sealed URL.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<HttpUrl>)]
    base_url: Option<Option<String>>,
    /// Null removes the key.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<HeaderSecret>)]
    api_key: Option<Option<Secret>>,
    api: Option<ProviderApi>,
    /// Replaces them all.
    #[schema(value_type = Option<HeaderSecrets>)]
    headers: Option<BTreeMap<String, Secret>>,
    /// Replaces them all. Null removes them.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<PricesByModel>)]
    prices: Option<Option<ProviderPrices>>,
}

/// A patch whose URL has been checked.
pub(crate) struct Update {
    patch: ProviderPatch,
    /// `None` if it stays as it is.
    base_url: Option<String>,
    by_operator: bool,
}

impl ProviderPatch {
    /// Looks a new URL's host up, so it runs before the organization is locked.
    pub(crate) async fn prepare(self, current: &Model, by_operator: bool, outbound: &Outbound) -> Result<Update> {
        let base_url = match &self.base_url {
            Some(url) if url.as_ref() != Some(&current.base_url) => {
                Some(base_url::checked(outbound, current.kind, url.as_deref(), by_operator).await?)
            }
            _ => None,
        };
        Ok(Update { patch: self, base_url, by_operator })
    }
}

impl Update {
    /// `provider` must have been read in `change`.
    pub(crate) async fn apply(self, change: &Change, mut provider: Model, key: &MasterKey) -> Result<Model> {
        let Self { patch, base_url, by_operator } = self;
        let before = providers::audit_detail(&provider);
        if let Some(name) = patch.name {
            provider.name = validate::name("name", &name)?;
        }
        if let Some(base_url) = base_url {
            if !outbound::same_origin(&provider.base_url, &base_url) {
                provider.sealed_api_key = None;
                providers::set_headers(key, &mut provider, BTreeMap::new())?;
            }
            let stored = StoredUrl::new(key, provider.id, &base_url);
            provider.base_url = stored.shown;
            provider.sealed_url = stored.sealed;
            provider.set_by_operator = by_operator;
        }
        if let Some(api_key) = patch.api_key {
            provider.sealed_api_key = providers::seal_api_key(key, provider.id, api_key)?;
        }
        if let Some(headers) = patch.headers {
            providers::set_headers(key, &mut provider, headers)?;
        }
        if let Some(prices) = patch.prices {
            provider.prices = prices.unwrap_or_default().checked()?;
        }
        provider.api = providers::checked_api(provider.kind, patch.api.or(Some(provider.api)))?;
        provider.version += 1;
        let provider = provider.into_active_model().reset_all().update(&change.txn).await?;
        dependents::note_provider_change(&change.txn, provider.org_id, provider.id).await?;
        let detail = saved_with_changes(&before, &providers::audit_detail(&provider));
        change.record(AuditAction::ProviderUpdated, provider.id, detail).await?;
        Ok(provider)
    }
}

/// Refuses while an agent uses the provider.
pub(crate) async fn delete(change: &Change, provider: Model) -> Result<()> {
    dependents::refuse_if_any(
        &change.txn,
        provider.org_id,
        |agent| agent.runtime.uses_provider(provider.id),
        "uses this provider",
    )
    .await?;
    change.record(AuditAction::ProviderDeleted, provider.id, providers::audit_detail(&provider)).await?;
    provider.delete(&change.txn).await?;
    Ok(())
}
