//! Model providers, their models and their connection test.

use std::sync::Arc;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::agents::connections::ConnectionTest;
use super::app::App;
use super::extract::InOrg;
use crate::api::idempotency::Idempotent;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::base::validate;
use crate::base::validate::Name;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::providers::changes::ProviderPatch;
use crate::features::providers::endpoint::Endpoint;
use crate::features::providers::{self, NewProvider, changes, models};
use crate::model::agent::spec::{self, ReasoningEffort, Temperature};
use crate::model::enums::{ProviderApi, ProviderKind};
use crate::model::ids::{OrgId, ProviderId};
use crate::model::provider_cost::{PricesByModel, ProviderPrices};
use crate::runtime::llm::{Sampling, probe};
use crate::store::entity::provider::{Column, Entity, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_provider).service(list_providers).service(get_provider);
    routes.service(update_provider).service(delete_provider).service(test_provider).service(list_provider_models);
}

#[derive(Serialize, ToSchema)]
struct Provider {
    #[schema(value_type = Uuid)]
    id: ProviderId,
    name: String,
    kind: ProviderKind,
    api: ProviderApi,
    /// Only the origin, if `url_sealed`.
    base_url: String,
    /// Whether the path or query may hold a credential, and so is sealed and never shown.
    url_sealed: bool,
    has_api_key: bool,
    /// Their values are sealed, and never shown.
    header_names: Vec<String>,
    /// What its models cost, by name. Any other model is priced by the built-in table.
    #[schema(value_type = PricesByModel)]
    prices: ProviderPrices,
    created_at: DateTime<Utc>,
}

impl From<Model> for Provider {
    fn from(row: Model) -> Self {
        let has_api_key = row.sealed_api_key.is_some();
        Self {
            id: row.id,
            name: row.name,
            kind: row.kind,
            api: row.api,
            base_url: row.base_url,
            url_sealed: row.sealed_url.is_some(),
            has_api_key,
            header_names: row.header_names,
            prices: row.prices,
            created_at: row.created_at,
        }
    }
}

fn tagged(provider: Model) -> Tagged<Provider> {
    Tagged(Tag::of(&provider.version), provider.into())
}

async fn named(db: &impl ConnectionTrait, org_id: OrgId, path: &PathParams) -> Result<Model> {
    providers::find(db, org_id, path.id("provider", "provider")?).await?.ok_or_else(|| Error::not_found("provider"))
}

/// Add a model provider
#[utoipa::path(
    tag = "providers",
    params(in_path::Org, Idempotent),
    request_body = NewProvider,
    responses((status = 201, body = Provider), Problem),
)]
#[post("/api/v1/orgs/{org}/providers")]
async fn create_provider(app: Data<App>, org: InOrg<Manage>, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let make = async |new| {
        let provider = providers::prepare(new, org.id, org.is_operator(), &app.outbound, &app.master_key).await?;
        let change = org.change(&app.db).await?;
        let provider = providers::create(&change, provider).await?;
        Ok((change, Provider::from(provider)))
    };
    once.create(org.id, body, make).await
}

/// The providers
#[utoipa::path(
    tag = "providers",
    params(in_path::Org, Paging),
    responses((status = 200, body = Page<Provider>), Problem),
)]
#[get("/api/v1/orgs/{org}/providers")]
async fn list_providers(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Provider>>> {
    let providers = Entity::find().filter(Column::OrgId.eq(org.id));
    Ok(Json(query.paging()?.newest_first::<ProviderId, _>(&app.db, providers, Column::Id).await?.map(Provider::from)))
}

/// One provider
#[utoipa::path(
    tag = "providers",
    params(in_path::Org, in_path::Provider),
    responses((status = 200, body = Provider), Problem),
)]
#[get("/api/v1/orgs/{org}/providers/{provider}")]
async fn get_provider(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Tagged<Provider>> {
    Ok(tagged(named(&app.db, org.id, &path).await?))
}

/// Change a provider
#[utoipa::path(
    tag = "providers",
    params(in_path::Org, in_path::Provider, IfMatch),
    request_body = ProviderPatch,
    responses((status = 200, body = Provider), Problem),
)]
#[patch("/api/v1/orgs/{org}/providers/{provider}")]
async fn update_provider(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Provider>> {
    let current = named(&app.db, org.id, &path).await?;
    const READ_ONLY: ReadOnly =
        ReadOnly { fixed: &["id", "kind", "has_api_key", "header_names"], ignored: &["url_sealed", "created_at"] };
    let patch: ProviderPatch = body.update(&Provider::from(current.clone()), READ_ONLY).await?;
    let update = patch.prepare(&current, org.is_operator(), &app.outbound).await?;
    let change = org.change(&app.db).await?;
    let provider = named(&change.txn, org.id, &path).await?;
    if_match.check(Tag::of(&provider.version))?;
    let provider = update.apply(&change, provider, &app.master_key).await?;
    change.commit().await?;
    Ok(tagged(provider))
}

/// Delete a provider that no agent uses
#[utoipa::path(tag = "providers", params(in_path::Org, in_path::Provider), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/providers/{provider}")]
async fn delete_provider(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let provider = named(&change.txn, org.id, &path).await?;
    changes::delete(&change, provider).await?;
    change.commit().await?;
    Ok(no_content())
}

async fn endpoint(app: &App, org_id: OrgId, path: &PathParams) -> Result<Endpoint> {
    Endpoint::open(Arc::new(named(&app.db, org_id, path).await?), &app.master_key, &app.outbound)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ModelToTest {
    #[schema(value_type = Name)]
    model: String,
    /// An agent's, since many models refuse one or the other.
    reasoning_effort: Option<ReasoningEffort>,
    #[schema(value_type = Option<Temperature>)]
    temperature: Option<f64>,
}

/// Check that a provider's model answers
///
/// It sends one short request. Portico charges nothing for it, and the provider a few hundred tokens.
#[utoipa::path(
    tag = "providers",
    params(in_path::Org, in_path::Provider),
    request_body = ModelToTest,
    responses((status = 200, body = ConnectionTest), Problem),
)]
#[post("/api/v1/orgs/{org}/providers/{provider}/connection-test")]
async fn test_provider(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    body: Body,
) -> Result<Json<ConnectionTest>> {
    let endpoint = endpoint(&app, org.id, &path).await?;
    let ModelToTest { model, reasoning_effort, temperature } = body.json().await?;
    let model = validate::name("model", &model)?;
    spec::check_temperature("temperature", temperature)?;
    Ok(Json(probe::test(endpoint, &model, Sampling { temperature, reasoning_effort }, &app.services).await.into()))
}

/// Ask a provider for the names of its models
///
/// It is 502, with the cause, if the provider cannot be used.
#[utoipa::path(
    tag = "providers",
    params(in_path::Org, in_path::Provider),
    responses((status = 200, body = Page<String>), Problem),
)]
#[get("/api/v1/orgs/{org}/providers/{provider}/models")]
async fn list_provider_models(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<Json<Page<String>>> {
    let names = models::list(&endpoint(&app, org.id, &path).await?).await;
    Ok(Json(Page { items: names.map_err(|detail| Error::new(Code::ProviderFailed, detail))?, next_cursor: None }))
}
