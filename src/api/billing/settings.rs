//! The low-balance threshold and its webhook.

use actix_web::web::Data;
use actix_web::{get, patch};
use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{in_path, present};
use crate::base::outbound::HttpUrl;
use crate::base::validate::Micros;
use crate::features::auth::permission::{Manage, ManageTrust, ReadBasics};
use crate::features::billing::alerts::{self, threshold};
use crate::features::webhooks;
use crate::features::webhooks::credentials::Credentials;
use crate::features::webhooks::endpoints::{self, NewEndpoint};
use crate::features::webhooks::signature::WebhookSecret;
use crate::features::webhooks::topics::LOW_BALANCE;
use crate::model::audit::AuditAction;
use crate::model::ids::OrgId;
use crate::store::change::saved_with_changes;
use crate::store::entity::webhook_endpoint;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_billing).service(update_billing);
}

#[derive(Serialize, ToSchema)]
struct BillingSettings {
    /// The balance is low when it is under this.
    low_balance_micros: Option<i64>,
    /// Told once each time that the balance becomes low, and of budgets at 80% and 100%. Only its origin is shown to a role
    /// that cannot change it, or if the rest may hold a credential. Sending that back keeps the stored URL.
    webhook_url: Option<String>,
    /// For any Standard Webhooks library. Only owners and admins see it.
    webhook_secret: Option<String>,
}

struct Alert {
    threshold_micros: Option<i64>,
    endpoint: Option<webhook_endpoint::Model>,
}

impl Alert {
    async fn load(db: &impl ConnectionTrait, org_id: OrgId) -> Result<Self> {
        Ok(Self { threshold_micros: threshold(db, org_id).await?, endpoint: LOW_BALANCE.endpoint(db, org_id).await? })
    }

    fn tag(&self) -> Tag {
        Tag::of(&(self.threshold_micros, self.endpoint.as_ref().map(webhook_endpoint::Model::settings)))
    }

    fn audited(&self) -> Value {
        let receiver = self.endpoint.as_ref().map(webhook_endpoint::Model::receiver);
        json!({"low_balance_micros": self.threshold_micros, "receiver": receiver})
    }

    /// With the part that is sealed.
    fn whole_url(&self, app: &App) -> Result<Option<String>> {
        let Some(endpoint) = &self.endpoint else { return Ok(None) };
        Ok(Credentials::of(endpoint, &app.master_key)?.url.or_else(|| Some(endpoint.url.clone())))
    }
}

async fn settings_of<P>(app: &App, org: &InOrg<P>) -> Result<Tagged<BillingSettings>> {
    let alert = Alert::load(&app.db, org.id).await?;
    let tag = alert.tag();
    let (webhook_url, webhook_secret) = match alert.endpoint {
        Some(endpoint) if org.rights.has::<ManageTrust>() => {
            (Some(endpoint.url), Some(WebhookSecret::of(&app.signing, endpoint.audience).await?.secret))
        }
        endpoint => (endpoint.map(|endpoint| endpoint.receiver()), None),
    };
    Ok(Tagged(tag, BillingSettings { low_balance_micros: alert.threshold_micros, webhook_url, webhook_secret }))
}

/// The low-balance threshold and its webhook
#[utoipa::path(tag = "billing", params(in_path::Org), responses((status = 200, body = BillingSettings), Problem))]
#[get("/api/v1/orgs/{org}/billing")]
async fn get_billing(app: Data<App>, org: InOrg<ReadBasics>) -> Result<Tagged<BillingSettings>> {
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
/// A field that is left out stays as it is, and null removes it. If either changes, a balance that is low already is
/// announced.
#[utoipa::path(
    tag = "billing",
    params(in_path::Org, IfMatch),
    request_body = BillingPatch,
    responses((status = 200, body = BillingSettings), Problem),
)]
#[patch("/api/v1/orgs/{org}/billing")]
async fn update_billing(
    app: Data<App>,
    org: InOrg<Manage>,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<BillingSettings>> {
    let mut patch: BillingPatch = body.update(&(), ReadOnly { fixed: &[], ignored: &["webhook_secret"] }).await?;
    let Tagged(_, shown) = settings_of(&app, &org).await?;
    patch.webhook_url.take_if(|url| *url == shown.webhook_url);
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
                set_by_operator: org.is_operator(),
            };
            Some(endpoints::prepare(new, &app.db, &app.outbound, &app.master_key).await?)
        }
        None => None,
    };
    let change = org.change(&app.db).await?;
    let txn = &change.txn;
    let before = Alert::load(txn, org.id).await?;
    if_match.check(before.tag())?;
    if patch.webhook_url.is_some() {
        match endpoint {
            Some(endpoint) => webhooks::save_endpoints(txn, vec![endpoint]).await?,
            None => drop(LOW_BALANCE.remove(txn, org.id).await?),
        }
    }
    let threshold_micros = patch.low_balance_micros.unwrap_or(before.threshold_micros);
    let after = Alert { threshold_micros, endpoint: LOW_BALANCE.endpoint(txn, org.id).await? };
    if threshold_micros != before.threshold_micros || after.whole_url(&app)? != before.whole_url(&app)? {
        alerts::set_threshold(txn, org.id, threshold_micros).await?;
    }
    let detail = saved_with_changes(&before.audited(), &after.audited());
    change.record(AuditAction::BillingUpdated, org.id, detail).await?;
    change.commit().await?;
    settings_of(&app, &org).await
}
