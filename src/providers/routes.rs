use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;
use uuid::Uuid;

use super::NewProvider;
use crate::app::App;
use crate::auth::extract::InOrg;
use crate::auth::permission::{Manage, ReadSettings};
use crate::entity::ProviderKind;
use crate::entity::provider::{Column, Entity, Model};
use crate::error::{Error, Result};
use crate::http::body::Body;
use crate::http::listing::{Page, Paging, Query};
use crate::http::{Created, PathParams, created, no_content, present};
use crate::secrets::Secret;
use crate::{agents, outbound, validate};

pub fn configure(config: &mut ServiceConfig) {
    config.service(create_provider).service(list_providers).service(get_provider);
    config.service(update_provider).service(delete_provider);
}

#[derive(Serialize, ToSchema)]
struct Provider {
    id: Uuid,
    name: String,
    kind: ProviderKind,
    base_url: String,
    has_api_key: bool,
    created_at: DateTime<Utc>,
}

impl From<Model> for Provider {
    fn from(row: Model) -> Self {
        let has_api_key = row.sealed_api_key.is_some();
        Self {
            id: row.id,
            name: row.name,
            kind: row.kind,
            base_url: row.base_url,
            has_api_key,
            created_at: row.created_at,
        }
    }
}

async fn named(db: &impl ConnectionTrait, org_id: Uuid, path: &PathParams) -> Result<Model> {
    super::find(db, org_id, path.id("provider", "provider")?).await?.ok_or_else(|| Error::not_found("provider"))
}

/// Add a model provider
#[utoipa::path(tag = "providers", request_body = NewProvider, responses((status = 201, body = Provider)))]
#[post("/api/v1/orgs/{org}/providers")]
async fn create_provider(app: Data<App>, org: InOrg<Manage>, body: Body) -> Result<Created<Provider>> {
    let by_operator = org.login.user.platform_admin;
    let provider = super::prepare(body.json().await?, org.id, by_operator, &app.outbound, &app.master_key).await?;
    let change = org.change(&app.db).await?;
    let provider = super::create(&change, provider).await?;
    change.commit().await?;
    Ok(created(provider.into()))
}

/// The providers
#[utoipa::path(tag = "providers", params(Paging), responses((status = 200, body = Page<Provider>)))]
#[get("/api/v1/orgs/{org}/providers")]
async fn list_providers(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Provider>>> {
    let providers = Entity::find().filter(Column::OrgId.eq(org.id));
    Ok(Json(query.paging()?.newest_first::<Uuid, _>(&app.db, providers, Column::Id).await?.map(Provider::from)))
}

/// One provider
#[utoipa::path(tag = "providers", responses((status = 200, body = Provider)))]
#[get("/api/v1/orgs/{org}/providers/{provider}")]
async fn get_provider(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Json<Provider>> {
    Ok(Json(named(&app.db, org.id, &path).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ProviderPatch {
    name: Option<String>,
    /// Another origin drops the stored key, unless `api_key` comes with it. Null is the vendor's own API.
    #[serde(default, deserialize_with = "present")]
    base_url: Option<Option<String>>,
    /// Null removes the key.
    #[serde(default, deserialize_with = "present")]
    api_key: Option<Option<Secret>>,
}

/// Change a provider
#[utoipa::path(tag = "providers", request_body = ProviderPatch, responses((status = 200, body = Provider)))]
#[patch("/api/v1/orgs/{org}/providers/{provider}")]
async fn update_provider(app: Data<App>, org: InOrg<Manage>, path: PathParams, body: Body) -> Result<Json<Provider>> {
    let (known, by_operator) = (named(&app.db, org.id, &path).await?, org.login.user.platform_admin);
    let patch: ProviderPatch = body.json().await?;
    let base_url = match patch.base_url.filter(|url| url.as_ref() != Some(&known.base_url)) {
        Some(url) => Some(super::checked_base_url(&app.outbound, known.kind, url.as_deref(), by_operator).await?),
        None => None,
    };

    let change = org.change(&app.db).await?;
    let mut provider = named(&change.txn, org.id, &path).await?;
    if let Some(name) = patch.name {
        provider.name = validate::name("name", &name)?;
    }
    if let Some(base_url) = base_url {
        if !outbound::same_origin(&provider.base_url, &base_url) {
            provider.sealed_api_key = None;
        }
        (provider.base_url, provider.set_by_operator) = (base_url, by_operator);
    }
    if let Some(api_key) = patch.api_key {
        provider.sealed_api_key = super::seal_api_key(&app.master_key, provider.id, api_key)?;
    }
    let provider = provider.into_active_model().reset_all().update(&change.txn).await?;
    agents::note_provider_change(&change.txn, org.id, provider.id).await?;
    change.record("provider.updated", provider.id, super::audit_detail(&provider)).await?;
    change.commit().await?;
    Ok(Json(provider.into()))
}

/// Delete a provider that no agent uses
#[utoipa::path(tag = "providers", responses((status = 204)))]
#[delete("/api/v1/orgs/{org}/providers/{provider}")]
async fn delete_provider(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let provider = named(&change.txn, org.id, &path).await?;
    agents::refuse_if_any(&change.txn, org.id, |agent| agent.provider_id == Some(provider.id), "uses this provider")
        .await?;
    change.record("provider.deleted", provider.id, super::audit_detail(&provider)).await?;
    provider.delete(&change.txn).await?;
    change.commit().await?;
    Ok(no_content())
}
