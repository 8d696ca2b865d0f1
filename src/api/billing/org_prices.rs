//! An organization's own price list.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, put};
use serde_json::json;

use crate::api::app::App;
use crate::api::extract::{Books, PlatformAdmin};
use crate::base::error::{Error, Result};
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::features::auth::permission::OrgRights;
use crate::features::billing::prices::{self, Prices};
use crate::model::audit::AuditAction;
use crate::model::ids::OrgId;
use crate::store::change::{Change, saved_with_changes};

pub(super) fn configure(routes: &mut Routes) {
    routes.service(get_prices_of_org).service(get_org_price_list);
    routes.service(set_org_price_list).service(delete_org_price_list);
}

async fn named_org(app: &App, admin: &PlatformAdmin, path: &PathParams) -> Result<OrgId> {
    let org_id = path.id("org", "organization")?;
    OrgRights::of(&app.db, &admin.0, org_id).await?;
    Ok(org_id)
}

fn no_own_list() -> Error {
    Error::not_found("price list")
}

/// The prices that the organization pays: its own list, or else the platform's
#[utoipa::path(tag = "billing", params(in_path::Org), responses((status = 200, body = Prices), Problem))]
#[get("/api/v1/orgs/{org}/prices")]
async fn get_prices_of_org(app: Data<App>, org: Books) -> Result<Json<Prices>> {
    Ok(Json(prices::paid_by(&app.db, org.id).await?))
}

/// An organization's own price list
///
/// It is 404 if the organization pays the platform's prices.
#[utoipa::path(tag = "platform", params(in_path::Org), responses((status = 200, body = Prices), Problem))]
#[get("/api/platform/orgs/{org}/prices")]
async fn get_org_price_list(app: Data<App>, admin: PlatformAdmin, path: PathParams) -> Result<Tagged<Prices>> {
    let org_id = named_org(&app, &admin, &path).await?;
    let prices = prices::own(&app.db, org_id).await?.ok_or_else(no_own_list)?;
    Ok(Tagged(Tag::of(&prices), prices))
}

/// Give an organization a price list of its own
///
/// It takes the place of the platform's, whole. A turn that has been accepted keeps the prices it was accepted at.
#[utoipa::path(
    tag = "platform",
    params(in_path::Org, IfMatch),
    request_body = Prices,
    responses((status = 200, body = Prices), Problem),
)]
#[put("/api/platform/orgs/{org}/prices")]
async fn set_org_price_list(
    app: Data<App>,
    admin: PlatformAdmin,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Prices>> {
    let org_id = named_org(&app, &admin, &path).await?;
    let new: Prices = body.json().await?;
    let change = Change::in_org(&app.db, &admin.0, org_id).await?;
    if_match.check(prices::own(&change.txn, org_id).await?.as_ref().map(Tag::of))?;
    let old = prices::paid_by(&change.txn, org_id).await?;
    prices::replace_own(&change.txn, org_id, &new).await?;
    change.record(AuditAction::PricesSet, "prices", saved_with_changes(&old, &new)).await?;
    change.commit().await?;
    Ok(Tagged(Tag::of(&new), new))
}

/// Put an organization back on the platform's prices
#[utoipa::path(tag = "platform", params(in_path::Org), responses((status = 204), Problem))]
#[delete("/api/platform/orgs/{org}/prices")]
async fn delete_org_price_list(app: Data<App>, admin: PlatformAdmin, path: PathParams) -> Result<HttpResponse> {
    let org_id = named_org(&app, &admin, &path).await?;
    let change = Change::in_org(&app.db, &admin.0, org_id).await?;
    let old = prices::own(&change.txn, org_id).await?.ok_or_else(no_own_list)?;
    prices::delete_own(&change.txn, org_id).await?;
    change.record(AuditAction::PricesRemoved, "prices", json!(old)).await?;
    change.commit().await?;
    Ok(no_content())
}
