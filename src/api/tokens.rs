//! Service tokens: an organization's, and the platform's.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, ConnectionTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::app::App;
use super::extract::{InOrg, PlatformAdmin};
use super::idempotency::Idempotent;
use crate::base::error::{Error, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, no_content};
use crate::base::secrets::Secret;
use crate::base::validate::Name;
use crate::features::auth::permission::ManageTrust;
use crate::features::auth::principal::Principal;
use crate::features::auth::{service_tokens, users};
use crate::features::orgs::members;
use crate::model::enums::Role;
use crate::model::ids::{OrgId, ServiceTokenId};
use crate::store::change::Change;
use crate::store::entity::service_token::{Column, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_token).service(list_tokens).service(revoke_token);
    routes.service(create_platform_token).service(list_platform_tokens).service(revoke_platform_token);
}

#[derive(Serialize, ToSchema)]
struct ServiceToken {
    #[schema(value_type = Uuid)]
    id: ServiceTokenId,
    name: String,
    /// Null for the platform's.
    role: Option<Role>,
    /// Shown once, when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    /// Its last four characters.
    hint: String,
    /// The email of the person whose role it rests on.
    made_by: String,
    expires_at: Option<DateTime<Utc>>,
    /// Up to 5 seconds behind.
    last_used_at: Option<DateTime<Utc>>,
    created_at: DateTime<Utc>,
}

impl ServiceToken {
    fn new(row: Model, made_by: String) -> Self {
        let Model { id, name, role, hint, expires_at, last_used_at, created_at, .. } = row;
        Self { id, name, role, token: None, hint, made_by, expires_at, last_used_at, created_at }
    }

    fn just_made((row, secret): (Model, Secret), maker: &Principal) -> Self {
        Self { token: Some(secret.expose().to_owned()), ..Self::new(row, maker.user().email.clone()) }
    }
}

async fn list(app: &App, org_id: Option<OrgId>, query: &Query) -> Result<Json<Page<ServiceToken>>> {
    let page =
        query.paging()?.newest_first::<ServiceTokenId, _>(&app.db, service_tokens::of(org_id), Column::Id).await?;
    let emails = users::emails(&app.db, page.items.iter().map(|token| token.made_by)).await?;
    Ok(Json(page.map(|token| {
        let made_by = emails.get(&token.made_by).cloned().unwrap_or_default();
        ServiceToken::new(token, made_by)
    })))
}

async fn named(db: &impl ConnectionTrait, org_id: Option<OrgId>, path: &PathParams) -> Result<Model> {
    let id: ServiceTokenId = path.id("service_token", "token")?;
    service_tokens::of(org_id).filter(Column::Id.eq(id)).one(db).await?.ok_or_else(|| Error::not_found("token"))
}

async fn revoke(change: Change, token: Model) -> Result<HttpResponse> {
    service_tokens::revoke_all(&change, Column::Id.eq(token.id)).await?;
    change.commit().await?;
    Ok(no_content())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    #[schema(value_type = Name)]
    name: String,
    /// No higher than the maker's own.
    role: Role,
    expires_at: Option<DateTime<Utc>>,
}

/// Make a service token
///
/// It is revoked when its maker leaves or can no longer give its role. It cannot chat or decide approvals.
#[utoipa::path(
    tag = "tokens",
    params(in_path::Org, Idempotent),
    request_body = NewToken,
    responses((status = 201, body = ServiceToken), Problem),
)]
#[post("/api/v1/orgs/{org}/tokens")]
async fn create_token(app: Data<App>, org: InOrg<ManageTrust>, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let make = async |NewToken { name, role, expires_at }| {
        members::require_rank_over(org.rights, role)?;
        let change = org.change(&app.db).await?;
        let made = service_tokens::create(&change, &org.principal, &name, Some((org.id, role)), expires_at).await?;
        Ok((change, ServiceToken::just_made(made, &org.principal)))
    };
    once.create(org.id, body, make).await
}

/// The service tokens that have not been revoked
#[utoipa::path(tag = "tokens", params(in_path::Org, Paging), responses((status = 200, body = Page<ServiceToken>), Problem))]
#[get("/api/v1/orgs/{org}/tokens")]
async fn list_tokens(app: Data<App>, org: InOrg<ManageTrust>, query: Query) -> Result<Json<Page<ServiceToken>>> {
    list(&app, Some(org.id), &query).await
}

/// Revoke a service token, and those that it made
#[utoipa::path(tag = "tokens", params(in_path::Org, in_path::ServiceToken), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/tokens/{service_token}")]
async fn revoke_token(app: Data<App>, org: InOrg<ManageTrust>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let token = named(&change.txn, Some(org.id), &path).await?;
    token.role.map_or(Ok(()), |role| members::require_rank_over(org.rights, role))?;
    revoke(change, token).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPlatformToken {
    #[schema(value_type = Name)]
    name: String,
    expires_at: Option<DateTime<Utc>>,
}

/// Make a service token for the platform
///
/// It can do what a platform admin can, and has none of its maker's roles.
#[utoipa::path(
    tag = "platform",
    params(Idempotent),
    request_body = NewPlatformToken,
    responses((status = 201, body = ServiceToken), Problem),
)]
#[post("/api/platform/tokens")]
async fn create_platform_token(
    app: Data<App>,
    admin: PlatformAdmin,
    once: Idempotent,
    body: Body,
) -> Result<HttpResponse> {
    let make = async |NewPlatformToken { name, expires_at }| {
        let change = admin.change(&app.db).await?;
        let made = service_tokens::create(&change, &admin.0, &name, None, expires_at).await?;
        Ok((change, ServiceToken::just_made(made, &admin.0)))
    };
    once.create(admin.0.user().id, body, make).await
}

/// The platform's service tokens
#[utoipa::path(tag = "platform", params(Paging), responses((status = 200, body = Page<ServiceToken>), Problem))]
#[get("/api/platform/tokens")]
async fn list_platform_tokens(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<Json<Page<ServiceToken>>> {
    list(&app, None, &query).await
}

/// Revoke one of the platform's service tokens, and those that it made
#[utoipa::path(tag = "platform", params(in_path::ServiceToken), responses((status = 204), Problem))]
#[delete("/api/platform/tokens/{service_token}")]
async fn revoke_platform_token(app: Data<App>, admin: PlatformAdmin, path: PathParams) -> Result<HttpResponse> {
    let change = admin.change(&app.db).await?;
    let token = named(&change.txn, None, &path).await?;
    revoke(change, token).await
}
