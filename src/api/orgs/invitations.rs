//! Inviting someone to join an organization, or just to sign up.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::{InOrg, PlatformAdmin};
use crate::api::idempotency::Idempotent;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, no_content};
use crate::base::secrets::Secret;
use crate::base::validate::Email;
use crate::features::auth::logins::Login;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::orgs::{self, invitations};
use crate::model::enums::Role;
use crate::model::ids::{InvitationId, OrgId, UserId};
use crate::store::change::Change;
use crate::store::entity::invitation::{Column, Model};
use crate::store::entity::user;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(invite_member).service(list_invitations).service(withdraw_invitation).service(accept_invitation);
    routes.service(preview_invitation);
    routes.service(invite_customer).service(list_customer_invitations).service(withdraw_customer_invitation);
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
    /// Shown then too: whether its link is being sent by mail.
    #[serde(skip_serializing_if = "Option::is_none")]
    mailed: Option<bool>,
}

impl Invitation {
    async fn send(
        app: &App,
        change: Change,
        (row, token): (Model, Secret),
        inviter: &user::Model,
    ) -> Result<(Change, Self)> {
        let mailed = match &app.mail {
            Some(mail) => mail.invite(&change.txn, &row, &token, &inviter.email).await?,
            None => false,
        };
        Ok((change, Self { token: Some(token.expose().to_owned()), mailed: Some(mailed), ..row.into() }))
    }
}

impl From<Model> for Invitation {
    fn from(row: Model) -> Self {
        let Model { id, email, role, invited_by, expires_at, .. } = row;
        Self { id, email, role, invited_by, expires_at, token: None, mailed: None }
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
    params(in_path::Org, Idempotent),
    request_body = NewInvitation,
    responses((status = 201, body = Invitation), Problem),
)]
#[post("/api/v1/orgs/{org}/invitations")]
async fn invite_member(app: Data<App>, org: InOrg<Manage>, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let make = async |NewInvitation { email, role }| {
        let inviter = org.principal.user();
        invitations::check_may_invite(inviter, org.rights, &email, role)?;
        let change = org.change(&app.db).await?;
        let made = invitations::invite_member(&change, org.id, inviter, org.rights, &email, role).await?;
        Invitation::send(&app, change, made, inviter).await
    };
    once.create(org.id, body, make).await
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
    let (org_id, role) = invitations::accept(&app.db, &token, &login.by_password()?.user).await?;
    Ok(Json(Joined { org_id, role }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCustomer {
    #[schema(value_type = Email)]
    email: String,
}

/// Let a new customer sign up
#[utoipa::path(tag = "platform", params(Idempotent), request_body = NewCustomer, responses((status = 201, body = Invitation), Problem))]
#[post("/api/platform/invitations")]
async fn invite_customer(app: Data<App>, admin: PlatformAdmin, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let inviter = admin.0.user();
    let make = async |NewCustomer { email }| {
        let change = admin.change(&app.db).await?;
        let made = invitations::invite_customer(&change, inviter.id, &email).await?;
        Invitation::send(&app, change, made, inviter).await
    };
    once.create(inviter.id, body, make).await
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
    let change = admin.change(&app.db).await?;
    invitations::withdraw(&change, None, path.id("invitation", "invitation")?).await?;
    change.commit().await?;
    Ok(no_content())
}
