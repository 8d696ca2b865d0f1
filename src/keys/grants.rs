//! Grants: a key reaches only the agents that it has been granted.

use std::collections::HashMap;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, put};
use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;
use uuid::Uuid;

use super::KeyStatus;
use crate::app::App;
use crate::audit::Change;
use crate::auth::extract::InOrg;
use crate::auth::permission::{Manage, ReadSettings};
use crate::billing::MAX_AMOUNT_MICROS;
use crate::clock;
use crate::db::{Db, json_rows, sql};
use crate::entity::key_grant::{Column, Entity, Model};
use crate::entity::{Streaming, agent, api_key};
use crate::error::{Error, Result};
use crate::http::body::Body;
use crate::http::listing::{Page, Paging, Query};
use crate::http::{PathParams, no_content, present};
use crate::tasks::revoke::{self, Scope};
use crate::{agents, validate};

/// Last use is not written on every call, which would make a busy grant's row a bottleneck.
const LAST_USE_PRECISION: TimeDelta = TimeDelta::seconds(5);

pub fn configure(config: &mut ServiceConfig) {
    config.service(list_grants).service(put_grant).service(revoke_grant);
}

/// A field that is left out stays as it is, and null brings back its default. An empty body removes the budget.
#[derive(Default, PartialEq, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GrantTerms {
    /// The most that the key may spend on this agent in a UTC month. Null is no budget.
    #[serde(deserialize_with = "present")]
    monthly_budget_micros: Option<Option<i64>>,
    #[serde(deserialize_with = "present")]
    streaming: Option<Option<Streaming>>,
    /// Requests a minute. Null is the agent's limit, and 0 is none.
    #[serde(deserialize_with = "present")]
    rate_limit: Option<Option<u32>>,
    /// Tasks in flight. Null is the agent's limit, and 0 is none.
    #[serde(deserialize_with = "present")]
    max_tasks: Option<Option<u32>>,
}

impl GrantTerms {
    fn apply_to(self, grant: &mut Model) {
        if self == Self::default() {
            grant.monthly_budget_micros = None;
        }
        if let Some(budget) = self.monthly_budget_micros {
            grant.monthly_budget_micros = budget;
        }
        if let Some(streaming) = self.streaming {
            grant.streaming = streaming.unwrap_or(Streaming::Auto);
        }
        if let Some(limit) = self.rate_limit {
            grant.rate_limit = limit.map(i64::from);
        }
        if let Some(limit) = self.max_tasks {
            grant.max_tasks = limit.map(i64::from);
        }
    }
}

/// Grants the key, or changes its grant. The new version ends every cached copy of it.
pub async fn set(change: &Change, agent: &agent::Model, key: &api_key::Model, terms: GrantTerms) -> Result<Model> {
    let stored = Entity::find().filter(Column::AgentId.eq(agent.id)).filter(Column::KeyId.eq(key.id));
    let mut grant = stored.one(&change.txn).await?.unwrap_or_else(|| Model {
        id: Uuid::now_v7(),
        org_id: agent.org_id,
        agent_id: agent.id,
        key_id: key.id,
        monthly_budget_micros: None,
        streaming: Streaming::Auto,
        rate_limit: None,
        max_tasks: None,
        version: 0,
        created_at: clock::now(),
        last_used_at: None,
    });
    terms.apply_to(&mut grant);
    grant.version += 1;
    let detail = json!({
        "key_id": key.id,
        "monthly_budget_micros": grant.monthly_budget_micros,
        "streaming": grant.streaming,
        "rate_limit": grant.rate_limit,
        "max_tasks": grant.max_tasks,
    });
    change.record("grant.set", &agent.slug, detail).await?;
    let changed =
        [Column::MonthlyBudgetMicros, Column::Streaming, Column::RateLimit, Column::MaxTasks, Column::Version];
    let update = OnConflict::columns([Column::KeyId, Column::AgentId]).update_columns(changed).to_owned();
    Ok(Entity::insert(grant.into_active_model()).on_conflict(update).exec_with_returning(&change.txn).await?)
}

pub async fn note_use(db: &Db, grant_id: Uuid, noted_at: Option<DateTime<Utc>>) -> Result<()> {
    let now = clock::now();
    if noted_at.is_none_or(|noted_at| now - noted_at > LAST_USE_PRECISION) {
        let update = Entity::update_many().col_expr(Column::LastUsedAt, Expr::value(now));
        update.filter(Column::Id.eq(grant_id)).exec(db).await?;
    }
    Ok(())
}

#[derive(Serialize, ToSchema)]
struct Grant {
    key_id: Uuid,
    /// The key's name.
    name: String,
    status: KeyStatus,
    /// Up to 15 seconds behind.
    last_used_at: Option<DateTime<Utc>>,
    monthly_budget_micros: Option<i64>,
    streaming: Streaming,
    /// Null is the agent's limit, and 0 is none.
    rate_limit: Option<i64>,
    /// Null is the agent's limit, and 0 is none.
    max_tasks: Option<i64>,
    /// What the key has spent on this agent in this UTC month.
    spent_micros: i64,
    created_at: DateTime<Utc>,
}

impl Grant {
    fn new(grant: Model, key: &api_key::Model, spent: &HashMap<Uuid, i64>) -> Self {
        Self {
            key_id: key.id,
            name: key.name.clone(),
            status: KeyStatus::of(key),
            last_used_at: grant.last_used_at,
            monthly_budget_micros: grant.monthly_budget_micros,
            streaming: grant.streaming,
            rate_limit: grant.rate_limit,
            max_tasks: grant.max_tasks,
            spent_micros: spent.get(&key.id).copied().unwrap_or(0),
            created_at: grant.created_at,
        }
    }
}

async fn spent_by(db: &Db, agent_id: Uuid, key_ids: Vec<Uuid>) -> Result<HashMap<Uuid, i64>> {
    let spent =
        "SELECT json_build_array(key_id, spent_micros)::text FROM grant_spend WHERE agent_id = $1 AND key_id = ANY($2)";
    Ok(json_rows::<(Uuid, i64)>(db, sql(spent, [agent_id.into(), key_ids.into()])).await?.into_iter().collect())
}

/// The keys with access to an agent
#[utoipa::path(tag = "keys", params(Paging), responses((status = 200, body = Page<Grant>)))]
#[get("/api/v1/orgs/{org}/agents/{slug}/grants")]
async fn list_grants(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    path: PathParams,
    query: Query,
) -> Result<Json<Page<Grant>>> {
    let agent = agents::find(&app.db, org.id, path.text("slug")).await?;
    let grants = Entity::find().filter(Column::AgentId.eq(agent.id));
    let page = query.paging()?.newest_first::<Uuid, _>(&app.db, grants, Column::KeyId).await?;
    let keys = api_key::Entity::find().filter(api_key::Column::Id.is_in(page.items.iter().map(|grant| grant.key_id)));
    let keys: HashMap<Uuid, api_key::Model> = keys.all(&app.db).await?.into_iter().map(|key| (key.id, key)).collect();
    let spent = spent_by(&app.db, agent.id, keys.keys().copied().collect()).await?;
    Ok(Json(page.map(|grant| {
        let key = &keys[&grant.key_id];
        Grant::new(grant, key, &spent)
    })))
}

/// Grant a key, or change its grant
#[utoipa::path(tag = "keys", request_body = Option<GrantTerms>, responses((status = 200, body = Grant)))]
#[put("/api/v1/orgs/{org}/agents/{slug}/grants/{key}")]
async fn put_grant(app: Data<App>, org: InOrg<Manage>, path: PathParams, body: Body) -> Result<Json<Grant>> {
    let terms: GrantTerms = body.json().await?;
    validate::range("monthly_budget_micros", terms.monthly_budget_micros.flatten().unwrap_or(0), 0, MAX_AMOUNT_MICROS)?;
    let change = org.change(&app.db).await?;
    let agent = agents::find(&change.txn, org.id, path.text("slug")).await?;
    let key = super::find(&change.txn, org.id, path.id("key", "key")?).await?;
    let grant = set(&change, &agent, &key, terms).await?;
    change.commit().await?;
    Ok(Json(Grant::new(grant, &key, &spent_by(&app.db, agent.id, vec![key.id]).await?)))
}

/// Revoke a grant, and cancel the key's open tasks on the agent
#[utoipa::path(tag = "keys", responses((status = 204)))]
#[delete("/api/v1/orgs/{org}/agents/{slug}/grants/{key}")]
async fn revoke_grant(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let (agent, key_id) = (agents::find(&change.txn, org.id, path.text("slug")).await?, path.id("key", "grant")?);
    let grant = Entity::delete_many().filter(Column::AgentId.eq(agent.id)).filter(Column::KeyId.eq(key_id));
    if grant.exec(&change.txn).await?.rows_affected == 0 {
        return Err(Error::not_found("grant"));
    }
    revoke::cancel_tasks(&change.txn, org.id, Scope { agent_id: Some(agent.id), ..Scope::caller(key_id) }).await?;
    change.record("grant.revoked", &agent.slug, json!({"key_id": key_id})).await?;
    change.commit().await?;
    Ok(no_content())
}
