//! The low-balance threshold and its webhook.

use actix_web::web::{Data, Json};
use actix_web::{get, patch};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::{in_path, present};
use crate::base::outbound::HttpUrl;
use crate::base::validate::Micros;
use crate::features::auth::permission::{Manage, ManageTrust, ReadBasics};
use crate::features::billing::alerts::{self, threshold};
use crate::features::webhooks;
use crate::features::webhooks::endpoints::{self, NewEndpoint};
use crate::features::webhooks::signature::WebhookSecret;
use crate::features::webhooks::topics::LOW_BALANCE;
use crate::model::audit::AuditAction;

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.service(get_billing).service(update_billing);
}

#[derive(Serialize, ToSchema)]
struct BillingSettings {
    /// The balance is low when it is under this.
    low_balance_micros: Option<i64>,
    /// Told once each time that the balance becomes low. Only its origin is shown to a role that cannot change it,
    /// or if the rest may hold a credential. Sending that back keeps the stored URL.
    webhook_url: Option<String>,
    /// For any Standard Webhooks library. Only owners and admins see it.
    webhook_secret: Option<String>,
}

async fn settings_of<P>(app: &App, org: &InOrg<P>) -> Result<Json<BillingSettings>> {
    let (webhook_url, webhook_secret) = match LOW_BALANCE.endpoint(&app.db, org.id).await? {
        Some(endpoint) if org.rights.has::<ManageTrust>() => {
            (Some(endpoint.url), Some(WebhookSecret::of(&app.signing, endpoint.audience).await?.secret))
        }
        endpoint => (endpoint.map(|endpoint| endpoint.receiver()), None),
    };
    Ok(Json(BillingSettings { low_balance_micros: threshold(&app.db, org.id).await?, webhook_url, webhook_secret }))
}

/// The low-balance threshold and its webhook
#[utoipa::path(tag = "billing", params(in_path::Org), responses((status = 200, body = BillingSettings), Problem))]
#[get("/api/v1/orgs/{org}/billing")]
async fn get_billing(app: Data<App>, org: InOrg<ReadBasics>) -> Result<Json<BillingSettings>> {
    settings_of(&app, &org).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BillingPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Micros>)]
    low_balance_micros: Option<Option<i64>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<HttpUrl>)]
    webhook_url: Option<Option<String>>,
}

/// Change the low-balance threshold or its webhook
///
/// A field that is left out stays as it is, and null removes it. A balance that is low already is announced.
#[utoipa::path(
    tag = "billing",
    params(in_path::Org),
    request_body = BillingPatch,
    responses((status = 200, body = BillingSettings), Problem),
)]
#[patch("/api/v1/orgs/{org}/billing")]
async fn update_billing(app: Data<App>, org: InOrg<Manage>, body: Body) -> Result<Json<BillingSettings>> {
    let patch: BillingPatch = body.json().await?;
    if patch.webhook_url.is_some() {
        org.rights.require::<ManageTrust>()?;
    }
    let endpoint = match patch.webhook_url.as_ref().and_then(Option::as_deref) {
        Some(url) => {
            let new = NewEndpoint {
                org_id: org.id,
                topic: LOW_BALANCE,
                url,
                url_field: "webhook_url",
                token: None,
                set_by_operator: org.login.user.platform_admin,
            };
            Some(endpoints::prepare(new, &app.db, &app.outbound, &app.master_key).await?)
        }
        None => None,
    };
    let change = org.change(&app.db).await?;
    let txn = &change.txn;
    let micros = patch.low_balance_micros.unwrap_or(threshold(txn, org.id).await?);
    let mut detail = json!({"low_balance_micros": micros});
    alerts::set_threshold(txn, org.id, micros).await?;
    if patch.webhook_url.is_some() {
        detail["receiver"] = json!(endpoint.as_ref().map(|endpoint| endpoint.receiver()));
        match endpoint {
            Some(endpoint) => webhooks::save_endpoints(txn, vec![endpoint]).await?,
            None => drop(LOW_BALANCE.remove(txn, org.id).await?),
        }
    }
    change.record(AuditAction::BillingUpdated, org.id, detail).await?;
    change.commit().await?;
    settings_of(&app, &org).await
}
