//! The organization's webhook for new approval requests.

use actix_web::web::Data;
use actix_web::{HttpResponse, delete, get, put};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{in_path, no_content};
use crate::base::outbound::{self, HttpUrl};
use crate::base::secrets::Secret;
use crate::base::validate::HeaderSecret;
use crate::features::auth::permission::ManageTrust;
use crate::features::webhooks;
use crate::features::webhooks::credentials::Credentials;
use crate::features::webhooks::endpoints::{self, NewEndpoint};
use crate::features::webhooks::signature::WebhookSecret;
use crate::features::webhooks::topics::APPROVALS;
use crate::model::audit::AuditAction;
use crate::store::entity::webhook_endpoint::Model;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_approval_webhook).service(set_approval_webhook).service(delete_approval_webhook);
}

#[derive(Serialize, ToSchema)]
struct ApprovalWebhook {
    /// Only the origin, if the rest may hold a credential. Sending that back keeps the stored URL.
    url: String,
    has_token: bool,
    #[serde(flatten)]
    secret: WebhookSecret,
}

async fn describe(app: &App, endpoint: Model) -> Result<Tagged<ApprovalWebhook>> {
    let has_token = Credentials::of(&endpoint, &app.master_key)?.has_token();
    let secret = WebhookSecret::of(&app.signing, endpoint.audience).await?;
    Ok(Tagged(Tag::of(&endpoint.settings()), ApprovalWebhook { url: endpoint.url, has_token, secret }))
}

/// The webhook for new approval requests, and the secret that signs it
#[utoipa::path(tag = "approvals", params(in_path::Org), responses((status = 200, body = ApprovalWebhook), Problem))]
#[get("/api/v1/orgs/{org}/approval-webhook")]
async fn get_approval_webhook(app: Data<App>, org: InOrg<ManageTrust>) -> Result<Tagged<ApprovalWebhook>> {
    let endpoint = APPROVALS.endpoint(&app.db, org.id).await?;
    describe(&app, endpoint.ok_or_else(|| Error::not_found("webhook"))?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewApprovalWebhook {
    #[schema(value_type = HttpUrl)]
    url: String,
    /// Sent back as `Authorization: Bearer`. It is sealed, and never shown.
    #[schema(value_type = Option<HeaderSecret>)]
    token: Option<Secret>,
    /// Send it back as true, without `token`, to keep the stored token. That needs the same origin.
    #[serde(default)]
    #[schema(default = false)]
    has_token: bool,
}

/// Set the webhook for new approval requests
#[utoipa::path(
    tag = "approvals",
    params(in_path::Org, IfMatch),
    request_body = NewApprovalWebhook,
    responses((status = 200, body = ApprovalWebhook), Problem),
)]
#[put("/api/v1/orgs/{org}/approval-webhook")]
async fn set_approval_webhook(
    app: Data<App>,
    org: InOrg<ManageTrust>,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<ApprovalWebhook>> {
    let NewApprovalWebhook { url, mut token, has_token } =
        body.update(&(), ReadOnly { fixed: &[], ignored: &["secret"] }).await?;
    if has_token && token.is_none() {
        let stored =
            APPROVALS.endpoint(&app.db, org.id).await?.filter(|stored| outbound::same_origin(&stored.url, &url));
        let kept = stored
            .map(|stored| Credentials::of(&stored, &app.master_key))
            .transpose()?
            .and_then(Credentials::into_token);
        token = Some(kept.ok_or_else(|| Error::invalid("token", "is not stored for this origin, so give it again"))?);
    }
    let set_by_operator = org.is_operator();
    let new = NewEndpoint { org_id: org.id, topic: APPROVALS, url: &url, url_field: "url", token, set_by_operator };
    let endpoint = endpoints::prepare(new, &app.db, &app.outbound, &app.master_key).await?;
    let change = org.change(&app.db).await?;
    if_match.check(APPROVALS.endpoint(&change.txn, org.id).await?.map(|stored| Tag::of(&stored.settings())))?;
    webhooks::save_endpoints(&change.txn, vec![endpoint.clone()]).await?;
    change.record(AuditAction::ApprovalWebhookSet, APPROVALS.name, json!({"receiver": endpoint.receiver()})).await?;
    change.commit().await?;
    describe(&app, endpoint).await
}

/// Remove the webhook for new approval requests
#[utoipa::path(tag = "approvals", params(in_path::Org), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/approval-webhook")]
async fn delete_approval_webhook(app: Data<App>, org: InOrg<ManageTrust>) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    if !APPROVALS.remove(&change.txn, org.id).await? {
        return Err(Error::not_found("webhook"));
    }
    change.record(AuditAction::ApprovalWebhookDeleted, APPROVALS.name, json!({})).await?;
    change.commit().await?;
    Ok(no_content())
}
