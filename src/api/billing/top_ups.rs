//! Adding funds through Stripe Checkout, and Stripe's events.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, get, post};
use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::api::app::App;
use crate::api::extract::{Books, InOrg, PlatformAdmin};
use crate::api::idempotency::Idempotent;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, header, in_path};
use crate::base::memory;
use crate::features::auth::permission::AddFunds;
use crate::features::payments::checkout::{Checkout, TopUpMicros};
use crate::features::payments::signature::{self, Signature};
use crate::features::payments::stripe::Stripe;
use crate::features::payments::{self, events, pending};
use crate::model::enums::TopUpStatus;
use crate::model::ids::{OrgId, TopUpId};
use crate::store::entity::top_up::{Column, Entity, Model};

/// A dispute with its evidence is larger than an anonymous request may be. So all events share the memory of one owner,
/// as an organization's requests do.
const OWNER_OF_EVENTS: Uuid = Uuid::from_u128(u128::MAX);

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_top_up).service(list_top_ups).service(check_top_up);
    routes.service(list_all_top_ups).service(receive_stripe_event);
}

fn stripe_of(app: &App) -> Result<&Stripe> {
    app.stripe
        .as_ref()
        .ok_or_else(|| Error::new(Code::Conflict, "This server takes no payments: Stripe is not set up."))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewTopUp {
    #[schema(value_type = TopUpMicros)]
    amount_micros: i64,
}

#[derive(Serialize, ToSchema)]
struct StartedTopUp {
    #[schema(value_type = Uuid)]
    id: TopUpId,
    /// Stripe's page, where the payer is to be sent.
    url: String,
}

#[derive(Serialize, ToSchema)]
struct TopUp {
    #[schema(value_type = Uuid)]
    id: TopUpId,
    #[schema(value_type = Uuid)]
    org_id: OrgId,
    status: TopUpStatus,
    /// What was asked for.
    amount_micros: i64,
    /// What was credited.
    paid_micros: i64,
    refunded_micros: i64,
    /// In disputes that are open or lost.
    disputed_micros: i64,
    /// What refunds and disputes have taken from the balance.
    taken_back_micros: i64,
    /// The rest of them, which the balance could not cover.
    unrecovered_micros: i64,
    /// Stripe's ids.
    session_id: String,
    payment_intent: Option<String>,
    created_at: DateTime<Utc>,
    paid_at: Option<DateTime<Utc>>,
}

impl From<Model> for TopUp {
    fn from(row: Model) -> Self {
        Self {
            id: row.id,
            org_id: row.org_id,
            status: row.status,
            amount_micros: row.amount_micros,
            paid_micros: row.paid_micros,
            refunded_micros: row.refunded_micros,
            disputed_micros: row.disputed_micros,
            taken_back_micros: row.taken_back_micros(),
            unrecovered_micros: row.unrecovered_micros(),
            session_id: row.session_id,
            payment_intent: row.payment_intent,
            created_at: row.created_at,
            paid_at: row.paid_at,
        }
    }
}

/// Start to add funds
///
/// The balance rises once Stripe says that the session was paid.
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, Idempotent),
    request_body = NewTopUp,
    responses((status = 201, body = StartedTopUp), Problem),
)]
#[post("/api/v1/orgs/{org}/top-ups")]
async fn create_top_up(app: Data<App>, org: InOrg<AddFunds>, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let make = async |NewTopUp { amount_micros }| {
        let _permit = app.management_limits.payments.take(org.id).await?;
        let checkout = Checkout::open(&app.db, stripe_of(&app)?, &app.base_url, org.id, amount_micros).await?;
        let change = org.change(&app.db).await?;
        let id = checkout.store(&change).await?;
        Ok((change, StartedTopUp { id, url: checkout.url }))
    };
    once.create(org.id, body, make).await
}

/// Ask Stripe whether a top-up has been paid
///
/// For a payer who comes back from Checkout before its event has come. Stripe is asked only while it is `open` or
/// `processing`.
#[utoipa::path(tag = "billing", params(in_path::Org, in_path::TopUp), responses((status = 200, body = TopUp), Problem))]
#[post("/api/v1/orgs/{org}/top-ups/{top_up}/check")]
async fn check_top_up(app: Data<App>, org: InOrg<AddFunds>, path: PathParams) -> Result<Json<TopUp>> {
    let mut top_up = payments::find(&app.db, org.id, path.id("top_up", "top-up")?).await?;
    if matches!(top_up.status, TopUpStatus::Open | TopUpStatus::Processing) {
        let _permit = app.management_limits.payments.take(org.id).await?;
        pending::ask(&app.db, stripe_of(&app)?, &top_up.session_id).await?;
        top_up = payments::find(&app.db, org.id, top_up.id).await?;
    }
    Ok(Json(top_up.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum TopUpSubset {
    Unrecovered,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct TopUpFilter {
    #[param(inline)]
    status: Option<TopUpStatus>,
    /// Those with a refund or a dispute that the balance could not cover.
    #[param(inline)]
    only: Option<TopUpSubset>,
}

/// The organization's top-ups, newest first
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, TopUpFilter, Paging),
    responses((status = 200, body = Page<TopUp>), Problem),
)]
#[get("/api/v1/orgs/{org}/top-ups")]
async fn list_top_ups(app: Data<App>, org: Books, query: Query) -> Result<Json<Page<TopUp>>> {
    list(&app, Some(org.id), &query).await
}

/// Every organization's top-ups, newest first
#[utoipa::path(tag = "platform", params(TopUpFilter, Paging), responses((status = 200, body = Page<TopUp>), Problem))]
#[get("/api/platform/top-ups")]
async fn list_all_top_ups(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<Json<Page<TopUp>>> {
    list(&app, None, &query).await
}

async fn list(app: &App, org_id: Option<OrgId>, query: &Query) -> Result<Json<Page<TopUp>>> {
    let (paging, filter) = query.filtered::<TopUpFilter>()?;
    let mut top_ups = Entity::find();
    if let Some(org_id) = org_id {
        top_ups = top_ups.filter(Column::OrgId.eq(org_id));
    }
    if let Some(status) = filter.status {
        top_ups = top_ups.filter(Column::Status.eq(status));
    }
    if let Some(TopUpSubset::Unrecovered) = filter.only {
        let unrecovered = "refunded_micros + disputed_micros > refund_taken_micros + dispute_taken_micros";
        top_ups = top_ups.filter(Expr::cust(unrecovered));
    }
    Ok(Json(paging.newest_first::<TopUpId, _>(&app.db, top_ups, Column::Id).await?.map(TopUp::from)))
}

/// Stripe's events
///
/// Each needs a `Stripe-Signature` header from the last five minutes. It is answered once its effect is committed.
#[utoipa::path(tag = "platform", security(()), request_body = Object, responses((status = 200, body = Object), Problem))]
#[post("/api/platform/stripe/webhook")]
async fn receive_stripe_event(app: Data<App>, request: HttpRequest, body: Body) -> Result<HttpResponse> {
    let stripe = stripe_of(&app)?;
    let signature = Signature::read(header(&request, signature::HEADER))?;
    memory::charge_to(OWNER_OF_EVENTS);
    events::receive(&app.db, stripe, &signature, &body.bytes().await?).await?;
    Ok(HttpResponse::Ok().json(json!({"received": true})))
}
