//! Balances, the ledger and prices.

mod budgets;
mod deleted_orgs;
mod funding;
mod ledger;
mod org_prices;
mod settings;
mod statements;
mod top_ups;

use actix_web::web::{Data, Json};
use actix_web::{get, put};
use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::ConnectionTrait;
use serde::Serialize;
use utoipa::ToSchema;

use super::app::App;
use super::extract::{Books, PlatformAdmin};
use crate::base::clock;
use crate::base::error::{Code, Result};
use crate::base::http::body::Body;
use crate::base::http::in_path;
use crate::base::http::listing::Page;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::engine::activity;
use crate::features::agents;
use crate::features::auth::principal::Principal;
use crate::features::billing::prices::{self, Prices};
use crate::features::billing::{accounts, alerts};
use crate::features::stats::refusals;
use crate::model::audit::AuditAction;
use crate::model::failure::Reason;
use crate::model::ids::OrgId;
use crate::store::change::saved_with_changes;
use crate::store::entity::account;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_balance).service(get_prices);
    routes.service(get_platform_prices).service(set_prices).service(list_models_in_use);
    routes.configure(org_prices::configure);
    routes.configure(funding::configure).configure(settings::configure).configure(statements::configure);
    routes.configure(ledger::configure).configure(top_ups::configure).configure(deleted_orgs::configure);
    routes.configure(budgets::configure);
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
    /// When a call was last refused, or a run last failed, for lack of funds. A model's step needs more than the run fee,
    /// so that can happen before the balance is `empty`. Left out after a day, or once funds have been added.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused_at: Option<DateTime<Utc>>,
}

async fn refused_at(app: &App, org_id: OrgId) -> Result<Option<DateTime<Utc>>> {
    let a_day_ago = clock::now() - TimeDelta::days(1);
    let since = accounts::last_funded_at(&app.db, org_id).await?.map_or(a_day_ago, |at| at.max(a_day_ago));
    let refused = refusals::last_at(&app.db, org_id, Code::InsufficientFunds, since).await?;
    let failed = activity::last_ended_for(&app.db, org_id, &Reason::InsufficientFunds, since).await?;
    Ok(refused.max(failed))
}

/// The balance
#[utoipa::path(tag = "billing", params(in_path::Org), responses((status = 200, body = Balance), Problem))]
#[get("/api/v1/orgs/{org}/balance")]
async fn get_balance(app: Data<App>, org: Books) -> Result<Json<Balance>> {
    let account::Model { balance_micros, held_micros, .. } = accounts::find(&app.db, org.id).await?;
    let empty = balance_micros < prices::paid_by(&app.db, org.id).await?.run_micros;
    let low = alerts::threshold(&app.db, org.id).await?.is_some_and(|threshold| balance_micros < threshold);
    Ok(Json(Balance { balance_micros, held_micros, empty, low, refused_at: refused_at(&app, org.id).await? }))
}

/// The platform's prices
///
/// An organization can have its own.
#[utoipa::path(tag = "billing", responses((status = 200, body = Prices), Problem))]
#[get("/api/v1/prices")]
async fn get_prices(app: Data<App>, _: Principal) -> Result<Json<Prices>> {
    Ok(Json(prices::current(&app.db).await?))
}

/// The prices in force
#[utoipa::path(tag = "platform", responses((status = 200, body = Prices), Problem))]
#[get("/api/platform/prices")]
async fn get_platform_prices(app: Data<App>, _: PlatformAdmin) -> Result<Tagged<Prices>> {
    let prices = prices::current(&app.db).await?;
    Ok(Tagged(Tag::of(&prices), prices))
}

/// The names of the models that agents may run on
///
/// A price under any other name is never used.
#[utoipa::path(tag = "platform", responses((status = 200, body = Page<String>), Problem))]
#[get("/api/platform/models")]
async fn list_models_in_use(app: Data<App>, _: PlatformAdmin) -> Result<Json<Page<String>>> {
    Ok(Json(Page { items: agents::models_in_use(&app.db).await?, next_cursor: None }))
}

/// Replace the prices
///
/// A turn that has been accepted keeps the prices it was accepted at.
#[utoipa::path(tag = "platform", params(IfMatch), request_body = Prices, responses((status = 200, body = Prices), Problem))]
#[put("/api/platform/prices")]
async fn set_prices(app: Data<App>, admin: PlatformAdmin, if_match: IfMatch, body: Body) -> Result<Tagged<Prices>> {
    let new: Prices = body.json().await?;
    let change = admin.change(&app.db).await?;
    change.txn.execute_unprepared("SELECT pg_advisory_xact_lock(hashtext('portico prices'))").await?;
    let old = prices::current(&change.txn).await?;
    if_match.check(Tag::of(&old))?;
    prices::replace(&change.txn, &new).await?;
    change.record(AuditAction::PricesSet, "prices", saved_with_changes(&old, &new)).await?;
    change.commit().await?;
    Ok(Tagged(Tag::of(&new), new))
}
