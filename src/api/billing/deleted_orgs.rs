//! Deleted organizations, whose balances the platform admin may have to pay back.

use std::collections::HashMap;

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::funding::post_once;
use super::ledger::LedgerEntry;
use crate::api::app::App;
use crate::api::extract::PlatformAdmin;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{Created, PathParams, in_path};
use crate::base::schema::{self, field_type};
use crate::base::validate::{MAX_AMOUNT_MICROS, Name};
use crate::features::billing::funding::Funding;
use crate::features::orgs;
use crate::model::ids::OrgId;
use crate::store::change::Change;
use crate::store::entity::{account, org};

field_type!(RefundMicros = schema::int64(1, MAX_AMOUNT_MICROS).description(Some("Millionths of a dollar.")));

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_deleted_orgs).service(record_refund);
}

#[derive(Serialize, ToSchema)]
struct DeletedOrg {
    #[schema(value_type = Uuid)]
    id: OrgId,
    name: String,
    /// What is left, any starter credit included.
    balance_micros: i64,
    created_at: DateTime<Utc>,
    deleted_at: Option<DateTime<Utc>>,
}

/// Every deleted organization
///
/// A platform admin still reads its balance, ledger, statements, usage and top-ups, at their usual routes.
#[utoipa::path(tag = "platform", params(Paging), responses((status = 200, body = Page<DeletedOrg>), Problem))]
#[get("/api/platform/deleted-orgs")]
async fn list_deleted_orgs(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<Json<Page<DeletedOrg>>> {
    let deleted = org::Entity::find().filter(org::Column::DeletedAt.is_not_null());
    let page = query.paging()?.newest_first::<OrgId, _>(&app.db, deleted, org::Column::Id).await?;
    let accounts = account::Entity::find().filter(account::Column::OrgId.is_in(page.items.iter().map(|org| org.id)));
    let balances: HashMap<OrgId, i64> =
        accounts.all(&app.db).await?.into_iter().map(|account| (account.org_id, account.balance_micros)).collect();
    Ok(Json(page.map(|org| DeletedOrg {
        id: org.id,
        name: org.name,
        balance_micros: balances.get(&org.id).copied().unwrap_or(0),
        created_at: org.created_at,
        deleted_at: org.deleted_at,
    })))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRefund {
    /// What was paid back: at most the balance.
    #[schema(value_type = RefundMicros)]
    amount_micros: i64,
    /// Such as a bank transfer's number. A repeated reference is posted once.
    #[schema(value_type = Name)]
    reference: String,
}

/// Record the refund of a deleted organization's balance
///
/// It posts a correction, and sends no money. A refund that is made in Stripe is posted by its event, and not here.
#[utoipa::path(
    tag = "platform",
    params(in_path::Org),
    request_body = NewRefund,
    responses(
        (status = 201, body = LedgerEntry),
        (status = 200, body = LedgerEntry, description = "This reference was posted before."),
        Problem,
    ),
)]
#[post("/api/platform/orgs/{org}/refunds")]
async fn record_refund(
    app: Data<App>,
    admin: PlatformAdmin,
    path: PathParams,
    body: Body,
) -> Result<Created<LedgerEntry>> {
    let org = orgs::find(&app.db, path.id("org", "organization")?).await?;
    let NewRefund { amount_micros, reference } = body.json().await?;
    let refund = Funding::refund(amount_micros, &reference)?;
    if org.deleted_at.is_none() {
        return Err(Error::new(Code::Conflict, "This organization has not been deleted. Post a correction instead."));
    }
    let mut change = Change::in_org(&app.db, &admin.0, org.id).await?;
    // Its own audit log is erased with it.
    change.leave();
    post_once(change, org.id, refund).await
}
