//! What a platform admin posts to a ledger: credits and corrections.

use actix_web::http::StatusCode;
use actix_web::post;
use actix_web::web::{Data, Json};
use sea_orm::{ActiveEnum, ColumnTrait, EntityTrait, QueryFilter};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::LedgerEntry;
use crate::api::app::App;
use crate::api::extract::PlatformAdmin;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::{Created, PathParams, created, in_path};
use crate::base::schema::{self, field_type};
use crate::base::validate::{self, MAX_AMOUNT_MICROS, Name};
use crate::features::auth::permission::OrgRights;
use crate::features::billing::{accounts, alerts};
use crate::model::audit::AuditAction;
use crate::model::enums::LedgerKind;
use crate::store::change::Change;
use crate::store::entity::ledger_entry::{Column, Entity};

field_type!(SignedMicros = schema::int64(-MAX_AMOUNT_MICROS, MAX_AMOUNT_MICROS));

pub fn configure(config: &mut ServiceConfig) {
    config.service(add_credit).service(add_correction);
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
    OrgRights::of(&app.db, &admin, org_id).await?;
    let new: NewCredit = body.json().await?;
    let least = if kind == LedgerKind::Correction { -MAX_AMOUNT_MICROS } else { 1 };
    let amount_micros = validate::range("amount_micros", new.amount_micros, least, MAX_AMOUNT_MICROS)?;
    if amount_micros == 0 {
        return Err(Error::invalid("amount_micros", "must not be 0"));
    }
    let reference = validate::name("reference", &new.reference)?;

    let change = Change::in_org(&app.db, &admin, org_id).await?;
    let earlier = Entity::find().filter(Column::OrgId.eq(org_id)).filter(Column::Reference.eq(&reference));
    if let Some(entry) = earlier.one(&change.txn).await? {
        if (entry.kind, entry.amount_micros) == (kind, amount_micros) {
            return Ok((Json(entry.into()), StatusCode::OK));
        }
        let problem = format!("was already used for a {} of {} micros", entry.kind.to_value(), entry.amount_micros);
        return Err(Error::invalid("reference", problem).with_code(Code::Conflict));
    }
    let account = accounts::find(&change.txn, org_id).await?;
    if account.balance_micros + amount_micros > MAX_AMOUNT_MICROS {
        return Err(Error::invalid("amount_micros", format!("would take the balance over {MAX_AMOUNT_MICROS}")));
    }
    let free_micros = account.balance_micros - account.held_micros;
    if free_micros + amount_micros < 0 {
        return Err(Error::invalid(
            "amount_micros",
            format!("can take away at most the {free_micros} that are not held"),
        ));
    }
    let entry = accounts::credit(&change.txn, org_id, kind, amount_micros, Some(reference)).await?;
    // At once, so that a balance which falls again straight away is announced again.
    alerts::review(&change.txn, org_id).await?;
    let detail = json!({"amount_micros": amount_micros, "reference": entry.reference});
    let action = if kind == LedgerKind::Correction { AuditAction::CorrectionAdded } else { AuditAction::CreditAdded };
    change.record(action, entry.id, detail).await?;
    change.commit().await?;
    Ok(created(entry.into()))
}
