//! An organization's single sign-on settings.

mod sign_in;

use actix_web::web::Data;
use actix_web::{HttpResponse, delete, get, put};
use serde::Serialize;
use utoipa::ToSchema;

use super::app::App;
use super::extract::InOrg;
use crate::base::error::{Error, Result};
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{in_path, no_content};
use crate::features::auth::permission::{Own, ReadSettings};
use crate::features::sso::flow::{self, Provider};
use crate::features::sso::{self, SsoSettings};
use crate::model::enums::Role;
use crate::store::entity::sso::Model;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_sso).service(set_sso).service(delete_sso).configure(sign_in::configure);
}

#[derive(Serialize, ToSchema)]
struct Sso {
    /// Null until it has been set up, as `client_id` is.
    issuer: Option<String>,
    client_id: Option<String>,
    default_role: Role,
    allowed_domains: Vec<String>,
    required: bool,
    /// To register with the provider.
    redirect_uri: String,
    /// The link that members sign in by.
    login_url: String,
    /// Whether the reader has signed in through it.
    signed_in: bool,
    /// From saving it, such as that the provider is down.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

fn provider<'a>(app: &'a App, sso: &'a Model) -> Provider<'a> {
    Provider { sso, outbound: &app.outbound, master_key: &app.master_key, base_url: &app.base_url }
}

fn tag_of(stored: Option<&Model>) -> Tag {
    Tag::of(&stored.map(|sso| (sso::audit_detail(sso), &sso.sealed_secret)))
}

async fn describe<P>(app: &App, org: &InOrg<P>, stored: Option<&Model>) -> Result<Sso> {
    Ok(Sso {
        issuer: stored.map(|sso| sso.issuer.clone()),
        client_id: stored.map(|sso| sso.client_id.clone()),
        default_role: stored.map_or(Role::Member, |sso| sso.default_role),
        allowed_domains: stored.map(|sso| sso.allowed_domains.clone()).unwrap_or_default(),
        required: stored.is_some_and(|sso| sso.required),
        redirect_uri: flow::redirect_uri(&app.base_url, org.id),
        login_url: format!("{}/#/sso/{}", app.base_url, org.id),
        signed_in: match stored {
            Some(sso) => sso::has_signed_in(&app.db, sso, org.principal.user().id).await?,
            None => false,
        },
        warnings: Vec::new(),
    })
}

/// The single sign-on settings
#[utoipa::path(tag = "sso", params(in_path::Org), responses((status = 200, body = Sso), Problem))]
#[get("/api/v1/orgs/{org}/sso")]
async fn get_sso(app: Data<App>, org: InOrg<ReadSettings>) -> Result<Tagged<Sso>> {
    let stored = sso::find(&app.db, org.id).await?;
    Ok(Tagged(tag_of(stored.as_ref()), describe(&app, &org, stored.as_ref()).await?))
}

/// Set up single sign-on, or replace its settings
///
/// Another issuer or client ends the logins that came through the last.
#[utoipa::path(
    tag = "sso",
    params(in_path::Org, IfMatch),
    request_body = SsoSettings,
    responses((status = 200, body = Sso), Problem),
)]
#[put("/api/v1/orgs/{org}/sso")]
async fn set_sso(app: Data<App>, org: InOrg<Own>, if_match: IfMatch, body: Body) -> Result<Tagged<Sso>> {
    const READ_ONLY: ReadOnly =
        ReadOnly { fixed: &[], ignored: &["redirect_uri", "login_url", "signed_in", "warnings"] };
    let settings: SsoSettings = body.update(&(), READ_ONLY).await?;
    let before = sso::find(&app.db, org.id).await?;
    let new = settings.prepare(org.id, before.as_ref(), org.is_operator(), &app.outbound, &app.master_key).await?;
    let unreachable = provider(&app, &new).discover().await?.err();
    let warnings = Vec::from_iter(
        unreachable.map(|cause| format!("The provider's discovery document could not be read: {cause}.")),
    );

    let change = org.change(&app.db).await?;
    let stored = sso::find(&change.txn, org.id).await?;
    if_match.check(tag_of(stored.as_ref()))?;
    if stored != before {
        return Err(Error::changed_meanwhile("single sign-on"));
    }
    sso::save(&change, stored.as_ref(), new.clone(), org.principal.user().id).await?;
    change.commit().await?;
    Ok(Tagged(tag_of(Some(&new)), Sso { warnings, ..describe(&app, &org, Some(&new)).await? }))
}

/// Switch single sign-on off, and end the logins that came through it
#[utoipa::path(tag = "sso", params(in_path::Org), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/sso")]
async fn delete_sso(app: Data<App>, org: InOrg<Own>) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let stored = sso::find(&change.txn, org.id).await?.ok_or_else(|| Error::not_found("single sign-on"))?;
    sso::remove(&change, stored).await?;
    change.commit().await?;
    Ok(no_content())
}
