//! What a platform admin posts to a ledger: credits and corrections.

use actix_web::http::StatusCode;
use actix_web::post;
use actix_web::web::{Data, Json};
use serde::Deserialize;
use utoipa::ToSchema;

use super::ledger::LedgerEntry;
use crate::api::app::App;
use crate::api::extract::PlatformAdmin;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{Created, PathParams, created, in_path};
use crate::base::schema::{self, field_type};
use crate::base::validate::{MAX_AMOUNT_MICROS, Name};
use crate::features::auth::permission::OrgRights;
use crate::features::billing::funding::{Funding, Posted};
use crate::model::enums::LedgerKind;
use crate::model::ids::OrgId;
use crate::store::change::Change;

field_type!(SignedMicros = schema::int64(-MAX_AMOUNT_MICROS, MAX_AMOUNT_MICROS));

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(add_credit).service(add_correction);
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCredit {
    /// It cannot be 0, and only a correction can be negative.
    #[schema(value_type = SignedMicros)]
    amount_micros: i64,
    /// Such as an invoice number. A repeated reference is posted once.
    #[schema(value_type = Name)]
    reference: String,
}

/// Add funds to an organization
#[utoipa::path(
    tag = "platform",
    params(in_path::Org),
    request_body = NewCredit,
    responses(
        (status = 201, body = LedgerEntry),
        (status = 200, body = LedgerEntry, description = "This reference was credited before."),
        Problem,
    ),
)]
#[post("/api/platform/orgs/{org}/credits")]
async fn add_credit(
    app: Data<App>,
    admin: PlatformAdmin,
    path: PathParams,
    body: Body,
) -> Result<Created<LedgerEntry>> {
    post_entry(&app, admin, path, body, LedgerKind::Credit).await
}

/// Correct an organization's balance, up or down
///
/// The ledger is never edited, so a mistake is put right by another entry. It cannot take what running tasks hold.
#[utoipa::path(
    tag = "platform",
    params(in_path::Org),
    request_body = NewCredit,
    responses(
        (status = 201, body = LedgerEntry),
        (status = 200, body = LedgerEntry, description = "This reference was posted before."),
        Problem,
    ),
)]
#[post("/api/platform/orgs/{org}/corrections")]
async fn add_correction(
    app: Data<App>,
    admin: PlatformAdmin,
    path: PathParams,
    body: Body,
) -> Result<Created<LedgerEntry>> {
    post_entry(&app, admin, path, body, LedgerKind::Correction).await
}

async fn post_entry(
    app: &App,
    PlatformAdmin(admin): PlatformAdmin,
    path: PathParams,
    body: Body,
    kind: LedgerKind,
) -> Result<Created<LedgerEntry>> {
    let org_id = path.id("org", "organization")?;
    // An organization that does not exist is a 404, whatever the body holds.
    OrgRights::of(&app.db, &admin, org_id).await?;
    let NewCredit { amount_micros, reference } = body.json().await?;
    let funding = Funding::checked(kind, amount_micros, &reference)?;
    let change = Change::in_org(&app.db, &admin, org_id).await?;
    post_once(change, org_id, funding).await
}

/// A reference that was posted before is 200 with its entry, and commits nothing.
pub(super) async fn post_once(change: Change, org_id: OrgId, funding: Funding) -> Result<Created<LedgerEntry>> {
    match funding.post(&change, org_id).await? {
        Posted::Earlier(entry) => Ok((Json(entry.into()), StatusCode::OK)),
        Posted::Now(entry) => {
            change.commit().await?;
            Ok(created(entry.into()))
        }
    }
}
