//! The low-balance threshold, and the webhook that tells of it once for each fall below it.

use std::time::Duration;

use actix_web::web::{Data, Json};
use actix_web::{get, patch};
use sea_orm::{ConnectionTrait, DatabaseTransaction};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;
use uuid::Uuid;

use super::MAX_AMOUNT_MICROS;
use crate::app::App;
use crate::auth::extract::InOrg;
use crate::auth::permission::{Manage, ManageTrust, ReadBasics};
use crate::chores::Chores;
use crate::clock;
use crate::db::{Db, begin_with_brief_lock_wait, json_rows, sql};
use crate::error::Result;
use crate::http::body::Body;
use crate::http::present;
use crate::validate;
use crate::webhooks::topics::LOW_BALANCE;
use crate::webhooks::{self, signature::WebhookSecret};

const WATCH_EVERY: Duration = Duration::from_secs(2);

pub fn configure(config: &mut ServiceConfig) {
    config.service(get_billing).service(update_billing);
}

/// Balances are watched from here, so that a call's commit has nothing to check.
pub fn watch(chores: &Chores, db: Db) {
    const DUE: &str = "
        SELECT to_json(org_id)::text FROM balance_alert JOIN account USING (org_id)
        WHERE low <> (balance_micros < threshold_micros)";
    chores.every(WATCH_EVERY, db, async |db: Db| {
        for org_id in json_rows(&db, sql(DUE, [])).await? {
            let txn = begin_with_brief_lock_wait(&db).await?;
            if review(&txn, org_id).await.is_ok() {
                txn.commit().await?;
            }
        }
        Ok(())
    });
}

/// Notes if the balance has crossed its threshold, and announces it if it fell.
pub async fn review(txn: &DatabaseTransaction, org_id: Uuid) -> Result<()> {
    const CROSSED: &str = "
        UPDATE balance_alert b SET low = balance_micros < threshold_micros FROM account a
        WHERE a.org_id = b.org_id AND low <> (balance_micros < threshold_micros) AND b.org_id = $1
        RETURNING json_build_array(low, json_build_object(
            'org_id', b.org_id, 'balance_micros', balance_micros, 'low_balance_micros', threshold_micros
        ))::text";
    let crossed: Option<(bool, Value)> = json_rows(txn, sql(CROSSED, [org_id.into()])).await?.pop();
    if let Some((true, data)) = crossed {
        LOW_BALANCE.announce(txn, org_id, clock::now(), data).await?;
    }
    Ok(())
}

pub async fn threshold(db: &impl ConnectionTrait, org_id: Uuid) -> Result<Option<i64>> {
    let threshold = sql("SELECT threshold_micros::text FROM balance_alert WHERE org_id = $1", [org_id.into()]);
    Ok(json_rows(db, threshold).await?.pop())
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
        Some(endpoint) if org.standing.has::<ManageTrust>() => {
            (Some(endpoint.url), Some(WebhookSecret::of(&app.signing, endpoint.audience).await?.secret))
        }
        endpoint => (endpoint.map(|endpoint| endpoint.receiver()), None),
    };
    Ok(Json(BillingSettings { low_balance_micros: threshold(&app.db, org.id).await?, webhook_url, webhook_secret }))
}

/// The low-balance threshold and its webhook
#[utoipa::path(tag = "billing", responses((status = 200, body = BillingSettings)))]
#[get("/api/v1/orgs/{org}/billing")]
async fn get_billing(app: Data<App>, org: InOrg<ReadBasics>) -> Result<Json<BillingSettings>> {
    settings_of(&app, &org).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BillingPatch {
    #[serde(default, deserialize_with = "present")]
    low_balance_micros: Option<Option<i64>>,
    #[serde(default, deserialize_with = "present")]
    webhook_url: Option<Option<String>>,
}

/// Change the low-balance threshold or its webhook
///
/// A field that is left out stays as it is, and null removes it. A balance that is low already is announced.
#[utoipa::path(tag = "billing", request_body = BillingPatch, responses((status = 200, body = BillingSettings)))]
#[patch("/api/v1/orgs/{org}/billing")]
async fn update_billing(app: Data<App>, org: InOrg<Manage>, body: Body) -> Result<Json<BillingSettings>> {
    let patch: BillingPatch = body.json().await?;
    if patch.webhook_url.is_some() {
        org.standing.require::<ManageTrust>()?;
    }
    let endpoint = match patch.webhook_url.as_ref().and_then(Option::as_deref) {
        Some(url) => Some(LOW_BALANCE.checked_endpoint(&app, &org, ("webhook_url", url), None).await?),
        None => None,
    };
    let change = org.change(&app.db).await?;
    let (txn, mut detail) = (&change.txn, json!({}));
    let micros = patch.low_balance_micros.unwrap_or(threshold(txn, org.id).await?);
    detail["low_balance_micros"] = json!(micros);
    txn.execute_raw(sql("DELETE FROM balance_alert WHERE org_id = $1", [org.id.into()])).await?;
    if let Some(micros) = micros {
        let micros = validate::range("low_balance_micros", micros, 0, MAX_AMOUNT_MICROS)?;
        txn.execute_raw(sql("INSERT INTO balance_alert VALUES ($1, $2)", [org.id.into(), micros.into()])).await?;
    }
    if patch.webhook_url.is_some() {
        detail["receiver"] = json!(endpoint.as_ref().map(|endpoint| endpoint.receiver()));
        match endpoint {
            Some(endpoint) => webhooks::save_endpoints(txn, vec![endpoint]).await?,
            None => drop(LOW_BALANCE.remove(txn, org.id).await?),
        }
    }
    change.record("billing.updated", org.id, detail).await?;
    change.commit().await?;
    settings_of(&app, &org).await
}
