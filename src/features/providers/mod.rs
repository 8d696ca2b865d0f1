//! Model providers: where an organization's `llm` agents send their requests, and with which key.

pub mod base_url;
pub(crate) mod changes;
pub(crate) mod endpoint;
pub(crate) mod models;
pub(crate) mod price_table;
pub(crate) mod refusal;

use std::collections::BTreeMap;

use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::base::error::{Error, Result};
use crate::base::outbound::{HttpUrl, Outbound};
use crate::base::secrets::headers::{HeaderSecrets, SecretHeaders};
use crate::base::secrets::urls::StoredUrl;
use crate::base::secrets::{MasterKey, Secret};
use crate::base::validate::{HeaderSecret, Name};
use crate::base::{clock, validate};
use crate::model::audit::AuditAction;
use crate::model::enums::{ProviderApi, ProviderKind};
use crate::model::ids::{OrgId, ProviderId};
use crate::model::provider_cost::{PricesByModel, ProviderPrices};
use crate::store::change::Change;
use crate::store::entity::provider::{Column, Entity, Model};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewProvider {
    #[schema(value_type = Name)]
    pub(crate) name: String,
    pub(crate) kind: ProviderKind,
    /// Default: the vendor's own API. An `openai` base URL usually ends in `/v1`. A query is kept.
    #[schema(value_type = Option<HttpUrl>)]
    pub(crate) base_url: Option<String>,
    /// Sealed, and never shown again.
    #[schema(value_type = Option<HeaderSecret>)]
    pub(crate) api_key: Option<Secret>,
    #[schema(default = json!(ProviderApi::Auto))]
    pub(crate) api: Option<ProviderApi>,
    /// Sent with every request. The values are sealed, and never shown again.
    #[schema(value_type = Option<HeaderSecrets>)]
    pub(crate) headers: Option<BTreeMap<String, Secret>>,
    /// What its models cost, by name. These come before the built-in table of published prices.
    #[schema(value_type = Option<PricesByModel>)]
    pub(crate) prices: Option<ProviderPrices>,
}

pub(crate) async fn find(db: &impl ConnectionTrait, org_id: OrgId, id: ProviderId) -> Result<Option<Model>> {
    Ok(Entity::find_by_id(id).filter(Column::OrgId.eq(org_id)).one(db).await?)
}

/// Builds the row. It may look a name up, so it runs before the organization is locked.
pub(crate) async fn prepare(
    new: NewProvider,
    org_id: OrgId,
    by_operator: bool,
    outbound: &Outbound,
    key: &MasterKey,
) -> Result<Model> {
    let id = ProviderId::generate();
    let base_url = base_url::checked(outbound, new.kind, new.base_url.as_deref(), by_operator).await?;
    let base_url = StoredUrl::new(key, id, &base_url);
    let mut provider = Model {
        id,
        org_id,
        name: validate::name("name", &new.name)?,
        kind: new.kind,
        api: checked_api(new.kind, new.api)?,
        base_url: base_url.shown,
        sealed_url: base_url.sealed,
        set_by_operator: by_operator,
        sealed_api_key: seal_api_key(key, id, new.api_key)?,
        header_names: Vec::new(),
        sealed_headers: None,
        prices: new.prices.unwrap_or_default().checked()?,
        version: 1,
        created_at: clock::now(),
    };
    set_headers(key, &mut provider, new.headers.unwrap_or_default())?;
    Ok(provider)
}

pub(crate) async fn create(change: &Change, provider: Model) -> Result<Model> {
    let provider = provider.into_active_model().insert(&change.txn).await?;
    change.record(AuditAction::ProviderCreated, provider.id, audit_detail(&provider)).await?;
    Ok(provider)
}

pub(crate) fn audit_detail(provider: &Model) -> Value {
    json!({
        "name": provider.name, "base_url": provider.base_url, "api": provider.api,
        "has_api_key": provider.sealed_api_key.is_some(), "header_names": provider.header_names,
        "prices": provider.prices,
    })
}

/// For an owner. `detail` are the provider's own, and have been redacted.
pub(crate) fn describe_failure(cause: &str, detail: &str) -> String {
    let failure = format!("The provider cannot be used: {cause}.");
    if detail.is_empty() { failure } else { format!("{failure} It said: {detail:.1000}") }
}

fn checked_api(kind: ProviderKind, api: Option<ProviderApi>) -> Result<ProviderApi> {
    match api.unwrap_or(ProviderApi::Auto) {
        ProviderApi::Chat | ProviderApi::Responses if kind != ProviderKind::OpenAi => {
            Err(Error::invalid("api", "can be chosen only for the kind `openai`"))
        }
        api => Ok(api),
    }
}

pub(super) fn set_headers(key: &MasterKey, provider: &mut Model, headers: BTreeMap<String, Secret>) -> Result<()> {
    let headers = SecretHeaders::checked(headers)?;
    provider.header_names = headers.names();
    provider.sealed_headers = headers.seal(key, provider.id);
    Ok(())
}

fn seal_api_key(key: &MasterKey, id: ProviderId, api_key: Option<Secret>) -> Result<Option<Vec<u8>>> {
    let api_key = api_key.map(|given| validate::header_secret("api_key", given.expose())).transpose()?;
    Ok(api_key.filter(|text| !text.is_empty()).map(|text| key.seal(id, &Secret::new(text))))
}
