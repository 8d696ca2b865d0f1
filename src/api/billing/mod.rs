//! Balances, the ledger and prices.

mod funding;
mod settings;
mod statements;

use actix_web::web::{Data, Json};
use actix_web::{get, put};
use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::app::App;
use super::extract::{InOrg, PlatformAdmin};
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::in_path;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::features::auth::logins::Login;
use crate::features::auth::permission::ReadBasics;
use crate::features::billing::prices::{self, Prices};
use crate::features::billing::{accounts, alerts};
use crate::model::audit::AuditAction;
use crate::model::enums::LedgerKind;
use crate::model::ids::TaskId;
use crate::store::change::Change;
use crate::store::entity::account;
use crate::store::entity::ledger_entry::{Column, Entity, Model};

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.service(get_balance).service(list_ledger).service(get_prices);
    config.service(get_platform_prices).service(set_prices);
    config.configure(funding::configure).configure(settings::configure).configure(statements::configure);
}

#[derive(Serialize, ToSchema)]
struct Balance {
    /// The sum of the ledger.
    balance_micros: i64,
    /// The part of the balance that running tasks have reserved.
    held_micros: i64,
    /// Whether it is too small for one more run.
    empty: bool,
    /// Whether it is under the organization's threshold.
    low: bool,
}

/// The balance
#[utoipa::path(tag = "billing", params(in_path::Org), responses((status = 200, body = Balance), Problem))]
#[get("/api/v1/orgs/{org}/balance")]
async fn get_balance(app: Data<App>, org: InOrg<ReadBasics>) -> Result<Json<Balance>> {
    let account::Model { balance_micros, held_micros, .. } = accounts::find(&app.db, org.id).await?;
    let empty = balance_micros < prices::current(&app.db).await?.run_micros;
    let low = alerts::threshold(&app.db, org.id).await?.is_some_and(|threshold| balance_micros < threshold);
    Ok(Json(Balance { balance_micros, held_micros, empty, low }))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct LedgerEntry {
    id: i64,
    kind: LedgerKind,
    /// Charges are negative.
    amount_micros: i64,
    reference: Option<String>,
    #[schema(value_type = Option<Uuid>)]
    task_id: Option<TaskId>,
    created_at: DateTime<Utc>,
}

impl From<Model> for LedgerEntry {
    fn from(row: Model) -> Self {
        let Model { id, kind, amount_micros, reference, task_id, created_at, .. } = row;
        Self { id, kind, amount_micros, reference, task_id, created_at }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct LedgerFilter {
    #[param(inline)]
    kind: Option<LedgerKind>,
}

/// Every credit, correction and charge, newest first
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, LedgerFilter, Paging),
    responses((status = 200, body = Page<LedgerEntry>), Problem),
)]
#[get("/api/v1/orgs/{org}/ledger")]
async fn list_ledger(app: Data<App>, org: InOrg<ReadBasics>, query: Query) -> Result<Json<Page<LedgerEntry>>> {
    let (paging, LedgerFilter { kind }) = query.filtered()?;
    let mut entries = Entity::find().filter(Column::OrgId.eq(org.id));
    if let Some(kind) = kind {
        entries = entries.filter(Column::Kind.eq(kind));
        if kind != LedgerKind::Charge {
            // Redundant, but the planner uses the small index of everything but charges only if it sees this literal.
            entries = entries.filter(Expr::cust("kind <> 'charge'"));
        }
    }
    Ok(Json(paging.newest_first::<i64, _>(&app.db, entries, Column::Id).await?.map(LedgerEntry::from)))
}

/// The prices in force
#[utoipa::path(tag = "billing", responses((status = 200, body = Prices), Problem))]
#[get("/api/v1/prices")]
async fn get_prices(app: Data<App>, _: Login) -> Result<Json<Prices>> {
    Ok(Json(prices::current(&app.db).await?))
}

/// The prices in force
#[utoipa::path(tag = "platform", responses((status = 200, body = Prices), Problem))]
#[get("/api/platform/prices")]
async fn get_platform_prices(app: Data<App>, _: PlatformAdmin) -> Result<Json<Prices>> {
    Ok(Json(prices::current(&app.db).await?))
}

/// Replace the prices
///
/// A turn that has been accepted keeps the prices it was accepted at.
#[utoipa::path(tag = "platform", request_body = Prices, responses((status = 200, body = Prices), Problem))]
#[put("/api/platform/prices")]
async fn set_prices(app: Data<App>, admin: PlatformAdmin, body: Body) -> Result<Json<Prices>> {
    let new: Prices = body.json().await?;
    let change = Change::platform(&app.db, Some(&admin.0)).await?;
    prices::replace(&change.txn, &new).await?;
    change.record(AuditAction::PricesSet, "prices", json!(new)).await?;
    change.commit().await?;
    Ok(Json(new))
}
