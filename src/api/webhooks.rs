//! Webhook deliveries and their attempts.

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use chrono::{DateTime, Utc};
use sea_orm::{ActiveEnum, ConnectionTrait};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::app::App;
use super::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path};
use crate::engine::outbox::dispatch;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::model::audit::AuditAction;
use crate::model::enums::DeliveryStatus;
use crate::model::ids::{OrgId, TaskId, WebhookDeliveryId};
use crate::store::{json_rows, sql};

const DELIVERIES: &str = r"
    SELECT json_build_object(
        'id', d.id, 'position', d.position, 'task_id', d.task_id, 'status', d.status, 'created_at', d.created_at,
        'event', coalesce(d.event, 'task.updated'), 'receiver', substring(e.url FROM '^https?://[^/?#]+'),
        'next_attempt_at', CASE WHEN d.status = 'pending' THEN d.due_at END,
        'attempts', (SELECT coalesce(json_agg(a ORDER BY epoch), '[]') FROM webhook_attempt a WHERE delivery_id = d.id)
    )::text
    FROM webhook_delivery d JOIN webhook_endpoint e ON e.id = d.endpoint_id WHERE d.org_id = $1";

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_webhook_deliveries).service(get_webhook_delivery).service(redeliver_webhook);
}

#[derive(Serialize, Deserialize, ToSchema)]
struct WebhookDelivery {
    /// Its `webhook-id`, the same on every attempt.
    #[schema(value_type = Uuid)]
    id: WebhookDeliveryId,
    #[serde(skip_serializing)]
    #[schema(ignore)]
    position: i64,
    #[schema(value_type = Option<Uuid>)]
    task_id: Option<TaskId>,
    /// `approval.requested`, `balance.low`, `budget.reached`, or `task.` and the state that a push notification reports.
    #[schema(example = "task.completed")]
    event: String,
    /// Only the URL's origin, since a path or a query can be a secret.
    receiver: String,
    status: DeliveryStatus,
    next_attempt_at: Option<DateTime<Utc>>,
    attempts: Vec<WebhookAttempt>,
    created_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct WebhookAttempt {
    http_status: Option<i32>,
    /// Why there was no answer.
    error: Option<String>,
    duration_ms: i32,
    created_at: DateTime<Utc>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct DeliveryFilter {
    #[param(value_type = Option<Uuid>)]
    task_id: Option<TaskId>,
    #[param(inline)]
    status: Option<DeliveryStatus>,
}

/// The last week's webhook deliveries with their attempts, newest first
#[utoipa::path(
    tag = "webhooks",
    params(in_path::Org, DeliveryFilter, Paging),
    responses((status = 200, body = Page<WebhookDelivery>), Problem),
)]
#[get("/api/v1/orgs/{org}/webhook-deliveries")]
async fn list_webhook_deliveries(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    query: Query,
) -> Result<Json<Page<WebhookDelivery>>> {
    let (paging, filter) = query.filtered::<DeliveryFilter>()?;
    let page = format!(
        "{DELIVERIES} AND ($2 IS NULL OR d.task_id = $2) AND ($3 IS NULL OR d.status = $3) AND d.position < $4
         ORDER BY d.position DESC LIMIT $5"
    );
    let status = filter.status.map(|status| status.to_value());
    let before = paging.cursor()?.unwrap_or(i64::MAX);
    let values =
        [org.id.into(), filter.task_id.into(), status.into(), before.into(), (paging.limit() as i64 + 1).into()];
    let deliveries: Vec<WebhookDelivery> = json_rows(&app.db, sql(&page, values)).await?;
    Ok(Json(paging.cut(deliveries, |last| last.position.to_string())))
}

async fn named(db: &impl ConnectionTrait, org_id: OrgId, path: &PathParams) -> Result<WebhookDelivery> {
    let one = sql(
        &format!("{DELIVERIES} AND d.id = $2"),
        [org_id.into(), path.id::<WebhookDeliveryId>("delivery", "delivery")?.into()],
    );
    json_rows(db, one).await?.pop().ok_or_else(|| Error::not_found("delivery"))
}

/// One webhook delivery with its attempts
#[utoipa::path(
    tag = "webhooks",
    params(in_path::Org, in_path::Delivery),
    responses((status = 200, body = WebhookDelivery), Problem),
)]
#[get("/api/v1/orgs/{org}/webhook-deliveries/{delivery}")]
async fn get_webhook_delivery(
    app: Data<App>,
    org: InOrg<ReadSettings>,
    path: PathParams,
) -> Result<Json<WebhookDelivery>> {
    Ok(Json(named(&app.db, org.id, &path).await?))
}

/// Send a delivery again now, with the same id, and start its retries afresh
#[utoipa::path(
    tag = "webhooks",
    params(in_path::Org, in_path::Delivery),
    responses((status = 200, body = WebhookDelivery), Problem),
)]
#[post("/api/v1/orgs/{org}/webhook-deliveries/{delivery}/redeliver")]
async fn redeliver_webhook(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<Json<WebhookDelivery>> {
    let change = org.change(&app.db).await?;
    let id = named(&change.txn, org.id, &path).await?.id;
    dispatch::requeue(&change.txn, org.id, id).await?;
    change.record(AuditAction::WebhookRedelivered, id, json!({})).await?;
    let delivery = named(&change.txn, org.id, &path).await?;
    change.commit().await?;
    app.webhooks.wake();
    Ok(Json(delivery))
}
