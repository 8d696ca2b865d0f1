//! Inviting someone to join an organization, or just to sign up.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::app::App;
use crate::api::extract::{InOrg, PlatformAdmin};
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::{Created, PathParams, created, in_path, no_content};
use crate::base::secrets::Secret;
use crate::base::validate::Email;
use crate::features::auth::logins::Login;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::orgs::{self, invitations};
use crate::model::enums::Role;
use crate::model::ids::{InvitationId, OrgId, UserId};
use crate::store::change::Change;
use crate::store::entity::invitation::{Column, Model};

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.service(invite_member).service(list_invitations).service(withdraw_invitation).service(accept_invitation);
    config.service(preview_invitation);
    config.service(invite_customer).service(list_customer_invitations).service(withdraw_customer_invitation);
}

#[derive(Serialize, ToSchema)]
struct Invitation {
    #[schema(value_type = Uuid)]
    id: InvitationId,
    email: String,
    role: Option<Role>,
    /// A user's id.
    #[schema(value_type = Uuid)]
    invited_by: UserId,
    expires_at: DateTime<Utc>,
    /// Shown once, when the invitation is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

impl Invitation {
    fn with_token(row: Model, token: &Secret) -> Self {
        Self { token: Some(token.expose().to_owned()), ..row.into() }
    }
}

impl From<Model> for Invitation {
    fn from(row: Model) -> Self {
        let Model { id, email, role, invited_by, expires_at, .. } = row;
        Self { id, email, role, invited_by, expires_at, token: None }
    }
}

async fn pending(app: &App, org_id: Option<OrgId>, query: &Query) -> Result<Json<Page<Invitation>>> {
    let page =
        query.paging()?.newest_first::<InvitationId, _>(&app.db, invitations::pending(org_id), Column::Id).await?;
    Ok(Json(page.map(Invitation::from)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewInvitation {
    #[schema(value_type = Email)]
    email: String,
    role: Role,
}

/// Invite someone into the organization
///
/// An invitation made under support access ends with it, and so does the membership.
#[utoipa::path(
    tag = "members",
    params(in_path::Org),
    request_body = NewInvitation,
    responses((status = 201, body = Invitation), Problem),
)]
#[post("/api/v1/orgs/{org}/invitations")]
async fn invite_member(app: Data<App>, org: InOrg<Manage>, body: Body) -> Result<Created<Invitation>> {
    let NewInvitation { email, role } = body.json().await?;
    invitations::check_may_invite(&org.login.user, org.rights, &email, role)?;
    let change = org.change(&app.db).await?;
    let (invitation, token) =
        invitations::invite_member(&change, org.id, &org.login.user, org.rights, &email, role).await?;
    change.commit().await?;
    Ok(created(Invitation::with_token(invitation, &token)))
}

/// The open invitations
#[utoipa::path(
    tag = "members",
    params(in_path::Org, Paging),
    responses((status = 200, body = Page<Invitation>), Problem),
)]
#[get("/api/v1/orgs/{org}/invitations")]
async fn list_invitations(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Invitation>>> {
    pending(&app, Some(org.id), &query).await
}

/// Withdraw an invitation
#[utoipa::path(tag = "members", params(in_path::Org, in_path::Invitation), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/invitations/{invitation}")]
async fn withdraw_invitation(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    invitations::withdraw(&change, Some(org.id), path.id("invitation", "invitation")?).await?;
    change.commit().await?;
    Ok(no_content())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    token: Secret,
}

#[derive(Serialize, ToSchema)]
struct InvitationPreview {
    email: String,
    /// Null for an invitation that is only to sign up, as `org_name` is.
    role: Option<Role>,
    org_name: Option<String>,
}

/// What an invitation is for, without using it
#[utoipa::path(
    tag = "members",
    security(()),
    request_body = Acceptance,
    responses((status = 200, body = InvitationPreview), Problem),
)]
#[post("/api/v1/invitations/preview")]
async fn preview_invitation(app: Data<App>, body: Body) -> Result<Json<InvitationPreview>> {
    let Acceptance { token } = body.json().await?;
    let Model { email, role, org_id, .. } = invitations::find_pending(&app.db, &token).await?;
    let org_name = match org_id {
        Some(org_id) => Some(orgs::find(&app.db, org_id).await?.name),
        None => None,
    };
    Ok(Json(InvitationPreview { email, role, org_name }))
}

#[derive(Serialize, ToSchema)]
struct Joined {
    #[schema(value_type = Uuid)]
    org_id: OrgId,
    role: Role,
}

/// Join an organization, as the invited user
#[utoipa::path(tag = "members", request_body = Acceptance, responses((status = 200, body = Joined), Problem))]
#[post("/api/v1/invitations/accept")]
async fn accept_invitation(app: Data<App>, login: Login, body: Body) -> Result<Json<Joined>> {
    let Acceptance { token } = body.json().await?;
    let (org_id, role) = invitations::accept(&app.db, &token, &login.user).await?;
    Ok(Json(Joined { org_id, role }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCustomer {
    #[schema(value_type = Email)]
    email: String,
}

/// Let a new customer sign up
#[utoipa::path(tag = "platform", request_body = NewCustomer, responses((status = 201, body = Invitation), Problem))]
#[post("/api/platform/invitations")]
async fn invite_customer(app: Data<App>, admin: PlatformAdmin, body: Body) -> Result<Created<Invitation>> {
    let NewCustomer { email } = body.json().await?;
    let change = Change::platform(&app.db, Some(&admin.0)).await?;
    let (invitation, token) = invitations::invite_customer(&change, admin.0.id, &email).await?;
    change.commit().await?;
    Ok(created(Invitation::with_token(invitation, &token)))
}

/// The open invitations to sign up
#[utoipa::path(tag = "platform", params(Paging), responses((status = 200, body = Page<Invitation>), Problem))]
#[get("/api/platform/invitations")]
async fn list_customer_invitations(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<Json<Page<Invitation>>> {
    pending(&app, None, &query).await
}

/// Withdraw an invitation to sign up
#[utoipa::path(tag = "platform", params(in_path::Invitation), responses((status = 204), Problem))]
#[delete("/api/platform/invitations/{invitation}")]
async fn withdraw_customer_invitation(app: Data<App>, admin: PlatformAdmin, path: PathParams) -> Result<HttpResponse> {
    let change = Change::platform(&app.db, Some(&admin.0)).await?;
    invitations::withdraw(&change, None, path.id("invitation", "invitation")?).await?;
    change.commit().await?;
    Ok(no_content())
}
