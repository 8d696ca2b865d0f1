//! The keys that have been granted an agent.

use std::collections::HashMap;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post, put};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::engine::revocation::{self};
use crate::features::agents;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::keys::grants::{self, GrantTerms};
use crate::features::keys::rotation::SecretRotation;
use crate::features::keys::{self, KeyStatus};
use crate::features::webhooks::{self, signature};
use crate::model::caps::Costs;
use crate::model::enums::Streaming;
use crate::model::ids::{CallerId, KeyId};
use crate::store::entity::api_key;
use crate::store::entity::key_grant::{Column, Entity, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes
        .service(list_grants)
        .service(get_grant)
        .service(put_grant)
        .service(revoke_grant)
        .service(rotate_grants_webhook_secret);
}

#[derive(Serialize, ToSchema)]
struct Grant {
    #[schema(value_type = Uuid)]
    key_id: KeyId,
    /// The key's name.
    name: String,
    status: KeyStatus,
    /// Up to 15 seconds behind.
    last_used_at: Option<DateTime<Utc>>,
    monthly_budget_micros: Option<i64>,
    monthly_provider_budget_micros: Option<i64>,
    streaming: Streaming,
    /// Null is the agent's limit, and 0 is none.
    rate_limit: Option<i64>,
    /// Null is the agent's limit, and 0 is none.
    max_tasks: Option<i64>,
    /// What the key has spent on this agent in this UTC month.
    spent_micros: i64,
    /// What those calls have cost at the model providers.
    provider_spent_micros: i64,
    created_at: DateTime<Utc>,
}

impl Grant {
    fn new(grant: Model, key: &api_key::Model, spent: &HashMap<KeyId, Costs>) -> Self {
        let spent = spent.get(&key.id).copied().unwrap_or_default();
        Self {
            key_id: key.id,
            name: key.name.clone(),
            status: KeyStatus::of(key),
            last_used_at: grant.last_used_at,
            monthly_budget_micros: grant.monthly_budget_micros,
            monthly_provider_budget_micros: grant.monthly_provider_budget_micros,
            streaming: grant.streaming,
            rate_limit: grant.rate_limit,
            max_tasks: grant.max_tasks,
            spent_micros: spent.charge_micros,
            provider_spent_micros: spent.provider_micros,
            created_at: grant.created_at,
        }
    }
}

/// The keys with access to an agent
#[utoipa::path(
    tag = "keys",
    params(in_path::Org, in_path::Slug, Paging),
    responses((status = 200, body = Page<Grant>), Problem),
)]
#[get("/api/v1/orgs/{org}/agents/{slug}/grants")]
async fn list_grants(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    path: PathParams,
    query: Query,
) -> Result<Json<Page<Grant>>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let grants = Entity::find().filter(Column::AgentId.eq(agent.id));
    let page = query.paging()?.newest_first::<KeyId, _>(&app.db, grants, Column::KeyId).await?;
    let keys = api_key::Entity::find()
        .filter(api_key::Column::OrgId.eq(org.id))
        .filter(api_key::Column::Id.is_in(page.items.iter().map(|grant| grant.key_id)));
    let keys: HashMap<KeyId, api_key::Model> = keys.all(&app.db).await?.into_iter().map(|key| (key.id, key)).collect();
    let spent = grants::spent_by(&app.db, agent.id, keys.keys().copied().collect()).await?;
    Ok(Json(page.map(|grant| {
        let key = &keys[&grant.key_id];
        Grant::new(grant, key, &spent)
    })))
}

fn tag_of(grant: &Model) -> Tag {
    Tag::of(&(grant.id, grants::terms_of(grant)))
}

async fn describe(app: &App, grant: Model, key: &api_key::Model) -> Result<Tagged<Grant>> {
    let spent = grants::spent_by(&app.db, grant.agent_id, vec![key.id]).await?;
    Ok(Tagged(tag_of(&grant), Grant::new(grant, key, &spent)))
}

/// One key's grant
#[utoipa::path(
    tag = "keys",
    params(in_path::Org, in_path::Slug, in_path::Key),
    responses((status = 200, body = Grant), Problem),
)]
#[get("/api/v1/orgs/{org}/agents/{slug}/grants/{key}")]
async fn get_grant(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Tagged<Grant>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let key = keys::find(&app.db, org.id, path.id("key", "key")?).await?;
    let grant = grants::find(&app.db, agent.id, key.id).await?.ok_or_else(|| Error::not_found("grant"))?;
    describe(&app, grant, &key).await
}

/// Grant a key, or change its grant
#[utoipa::path(
    tag = "keys",
    params(in_path::Org, in_path::Slug, in_path::Key, IfMatch),
    request_body = Option<GrantTerms>,
    responses((status = 200, body = Grant), Problem),
)]
#[put("/api/v1/orgs/{org}/agents/{slug}/grants/{key}")]
async fn put_grant(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Grant>> {
    const READ_ONLY: ReadOnly = ReadOnly {
        fixed: &[],
        ignored: &["key_id", "name", "status", "last_used_at", "spent_micros", "provider_spent_micros", "created_at"],
    };
    let terms: GrantTerms = body.update(&(), READ_ONLY).await?;
    terms.check()?;
    let change = org.change(&app.db).await?;
    let agent = agents::find(&change.txn, org.id, path.text("slug")).await?;
    let key = keys::find(&change.txn, org.id, path.id("key", "key")?).await?;
    if_match.check(grants::find(&change.txn, agent.id, key.id).await?.as_ref().map(tag_of))?;
    let grant = grants::set(&change, &agent, &key, terms).await?;
    change.commit().await?;
    describe(&app, grant, &key).await
}

/// Revoke a grant, and cancel the key's open tasks on the agent
#[utoipa::path(tag = "keys", params(in_path::Org, in_path::Slug, in_path::Key), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/agents/{slug}/grants/{key}")]
async fn revoke_grant(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let agent = agents::find(&change.txn, org.id, path.text("slug")).await?;
    let key_id = path.id::<KeyId>("key", "grant")?;
    revocation::grants::revoke(&change, &agent, key_id).await?;
    change.commit().await?;
    Ok(no_content())
}

/// Rotate the secret that signs one key's webhooks from this agent
///
/// No other caller's secret changes. The key's holder reads the new one at the agent's `webhook-secret`.
#[utoipa::path(
    tag = "keys",
    params(in_path::Org, in_path::Slug, in_path::Key),
    request_body = Option<SecretRotation>,
    responses((status = 204), Problem),
)]
#[post("/api/v1/orgs/{org}/agents/{slug}/grants/{key}/webhook-secret/rotate")]
async fn rotate_grants_webhook_secret(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    body: Body,
) -> Result<HttpResponse> {
    let overlap_until = body.json::<SecretRotation>().await?.overlap_until()?;
    let change = org.change(&app.db).await?;
    let agent = agents::find(&change.txn, org.id, path.text("slug")).await?;
    let grant = grants::find(&change.txn, agent.id, path.id("key", "grant")?)
        .await?
        .ok_or_else(|| Error::not_found("grant"))?;
    let caller_id = CallerId::of_key(grant.key_id);
    let audience = webhooks::audience(agent.id, caller_id.into());
    signature::rotate(&change, &agent, caller_id, audience, overlap_until).await?;
    change.commit().await?;
    Ok(no_content())
}
