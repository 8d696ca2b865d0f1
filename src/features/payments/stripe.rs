//! The two requests that Portico makes of Stripe's API.

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::base::config::Settings;
use crate::base::error::{Code, Error, OrInternal, Result};
use crate::base::outbound::{HttpError, Outbound, UrlTrust, bounded_body};
use crate::base::secrets::Secret;
use crate::model::ids::{OrgId, TopUpId};

pub(crate) const MICROS_PER_CENT: i64 = 10_000;
/// Without it, Stripe would answer in the account's own version.
const API_VERSION: &str = "2026-12-16.endive";
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Stripe {
    outbound: Outbound,
    api_url: String,
    secret_key: Secret,
    pub(super) webhook_secret: Secret,
}

/// A Checkout Session, from an answer or an event.
#[derive(Deserialize)]
pub(super) struct Session {
    pub(super) id: String,
    pub(super) url: Option<String>,
    pub(super) status: Option<String>,
    pub(super) payment_status: Option<String>,
    pub(super) payment_intent: Option<String>,
    pub(super) currency: Option<String>,
    /// In the currency's smallest unit.
    pub(super) amount_total: Option<i64>,
}

impl Stripe {
    /// `None` if paying is off.
    pub(crate) fn from_settings(settings: &Settings, outbound: &Outbound) -> Option<Self> {
        match (trimmed(settings.stripe_secret_key.as_ref()), trimmed(settings.stripe_webhook_secret.as_ref())) {
            (Some(secret_key), Some(webhook_secret)) => {
                let api_url = settings.stripe_api_url.clone();
                Some(Self { outbound: outbound.clone(), api_url, secret_key, webhook_secret })
            }
            (None, None) => None,
            _ => {
                tracing::warn!("paying is off: it needs PORTICO_STRIPE_SECRET_KEY and PORTICO_STRIPE_WEBHOOK_SECRET");
                None
            }
        }
    }

    /// The payer comes back to `billing_page`, with the top-up's id if they have paid.
    pub(super) async fn create_session(
        &self,
        id: TopUpId,
        org_id: OrgId,
        cents: i64,
        billing_page: &str,
    ) -> Result<Session> {
        let request = self
            .request(Method::POST, "/v1/checkout/sessions")?
            .header("idempotency-key", id.to_string())
            .header("content-type", "application/x-www-form-urlencoded")
            .body(session_form(id, org_id, cents, billing_page));
        session_from(request).await
    }

    pub(super) async fn session(&self, session_id: &str) -> Result<Session> {
        let request = self.request(Method::GET, &format!("/v1/checkout/sessions/{session_id}"))?;
        session_from(request).await
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let url = Url::parse(&format!("{}{path}", self.api_url)).or_internal()?;
        let request = self.outbound.request(UrlTrust::Operator, method, &url).map_err(failed)?;
        Ok(request.bearer_auth(self.secret_key.expose()).header("stripe-version", API_VERSION).timeout(TIMEOUT))
    }
}

/// A secret that is read from a file often ends in a newline.
fn trimmed(setting: Option<&Secret>) -> Option<Secret> {
    let text = setting?.expose().trim();
    if text.is_empty() { None } else { Some(Secret::new(text)) }
}

fn session_form(id: TopUpId, org_id: OrgId, cents: i64, billing_page: &str) -> String {
    form_urlencoded::Serializer::new(String::new())
        .append_pair("mode", "payment")
        .append_pair("client_reference_id", &id.to_string())
        .append_pair("line_items[0][quantity]", "1")
        .append_pair("line_items[0][price_data][currency]", "usd")
        .append_pair("line_items[0][price_data][unit_amount]", &cents.to_string())
        .append_pair("line_items[0][price_data][product_data][name]", "Portico credit")
        // The account's default may be to charge in the payer's own currency.
        .append_pair("adaptive_pricing[enabled]", "false")
        // For the operator, in Stripe's dashboard. Portico itself goes by the session's id alone.
        .append_pair("metadata[portico_org]", &org_id.to_string())
        .append_pair("payment_intent_data[metadata][portico_org]", &org_id.to_string())
        .append_pair("success_url", &format!("{billing_page}?top_up={id}"))
        .append_pair("cancel_url", billing_page)
        .finish()
}

async fn session_from(request: RequestBuilder) -> Result<Session> {
    let response = request.send().await.map_err(|error| failed(HttpError::from(error)))?;
    let status = response.status().as_u16();
    let body = bounded_body(response, MAX_REPLY_BYTES).await.map_err(failed)?;
    if !(200..300).contains(&status) {
        // Its message is left out, since that can quote the key.
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let [kind, code, param] = ["type", "code", "param"].map(|field| reply["error"][field].as_str());
        tracing::warn!(status, kind, code, param, "Stripe refused a request");
        return Err(failed(format!("it answered with status {status}")));
    }
    serde_json::from_slice(&body).map_err(|_| failed("its answer is not a Checkout Session"))
}

pub(super) fn failed(why: impl std::fmt::Display) -> Error {
    Error::new(Code::StripeFailed, format!("The request to Stripe failed: {why}."))
}
