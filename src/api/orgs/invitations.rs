//! Invitations: to join an organization, or just to sign up. Portico sends no email; whoever invites passes the
//! token on.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, post};
use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::sea_query::{Expr, SimpleExpr};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::members;
use crate::api::app::App;
use crate::api::extract::{InOrg, PlatformAdmin};
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::{Created, PathParams, created, in_path, no_content};
use crate::base::secrets::Secret;
use crate::base::validate::Email;
use crate::base::{clock, validate};
use crate::features::auth::logins::Login;
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::orgs;
use crate::model::audit::AuditAction;
use crate::model::enums::InvitationStatus::{self, Accepted, Pending, SignedUp};
use crate::model::enums::Role;
use crate::model::ids::{InvitationId, OrgId, UserId};
use crate::store::Db;
use crate::store::change::Change;
use crate::store::entity::invitation::{Column, Entity, Model};
use crate::store::entity::{membership, user};

const TOKEN_PREFIX: &str = "pti_";
const LIFETIME: TimeDelta = TimeDelta::days(7);

pub fn configure(config: &mut ServiceConfig) {
    config.service(invite_member).service(list_invitations).service(withdraw_invitation).service(accept_invitation);
    config.service(invite_customer).service(list_customer_invitations).service(withdraw_customer_invitation);
}

fn unusable() -> Error {
    Error::new(Code::InvalidInvitation, "The invitation is unknown, used, expired, or for another email.")
}

pub async fn find_for(db: &Db, token: &Secret, email: &str) -> Result<Model> {
    let hash = Secret::new(token.expose().trim()).hash();
    let found = Entity::find().filter(Column::TokenHash.eq(hash.to_vec())).one(db).await?;
    found.filter(|invitation| invitation.email == email && invitation.expires_at > clock::now()).ok_or_else(unusable)
}

pub async fn redeem_at_sign_up(change: &mut Change, invitation: &Model, user: &user::Model) -> Result<()> {
    let Some((org_id, role)) = invitation.org_id.zip(invitation.role) else {
        return advance(change, invitation, Pending, Accepted).await;
    };
    change.enter(org_id).await?;
    advance(change, invitation, Pending, SignedUp).await?;
    orgs::add_member(change, org_id, user, role, invitation.by_support).await
}

/// Fails if the invitation was used or withdrawn meanwhile.
async fn advance(change: &Change, invitation: &Model, from: InvitationStatus, to: InvitationStatus) -> Result<()> {
    let update = Entity::update_many().col_expr(Column::Status, Expr::value(to));
    let moved = update.filter(Column::Id.eq(invitation.id)).filter(Column::Status.eq(from)).exec(&change.txn).await?;
    if moved.rows_affected == 1 { Ok(()) } else { Err(unusable()) }
}

#[derive(Serialize, ToSchema)]
struct Invitation {
    #[schema(value_type = Uuid)]
    id: InvitationId,
    email: String,
    role: Option<Role>,
    expires_at: DateTime<Utc>,
    /// Shown once, when the invitation is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

impl From<Model> for Invitation {
    fn from(row: Model) -> Self {
        Self { id: row.id, email: row.email, role: row.role, expires_at: row.expires_at, token: None }
    }
}

async fn issue(
    change: Change,
    invited_by: UserId,
    email: &str,
    seat: Option<(OrgId, Role)>,
    support_until: Option<DateTime<Utc>>,
) -> Result<Created<Invitation>> {
    let (token, now, (org_id, role)) = (Secret::token(TOKEN_PREFIX), clock::now(), seat.unzip());
    let invitation = Model {
        id: InvitationId::generate(),
        org_id,
        role,
        email: validate::email("email", email)?,
        token_hash: token.hash().to_vec(),
        invited_by,
        status: Pending,
        by_support: support_until.is_some(),
        created_at: now,
        expires_at: support_until.map_or(now + LIFETIME, |until| until.min(now + LIFETIME)),
    };
    let invitation = invitation.into_active_model().insert(&change.txn).await?;
    change
        .record(AuditAction::InvitationCreated, invitation.id, json!({"email": invitation.email, "role": role}))
        .await?;
    change.commit().await?;
    Ok(created(Invitation { token: Some(token.expose().to_owned()), ..invitation.into() }))
}

async fn pending(app: &App, scope: SimpleExpr, query: &Query) -> Result<Json<Page<Invitation>>> {
    let open =
        Entity::find().filter(scope).filter(Column::Status.eq(Pending)).filter(Column::ExpiresAt.gt(clock::now()));
    Ok(Json(query.paging()?.newest_first::<InvitationId, _>(&app.db, open, Column::Id).await?.map(Invitation::from)))
}

async fn withdraw(change: Change, scope: SimpleExpr, path: &PathParams) -> Result<HttpResponse> {
    let id = path.id::<InvitationId>("invitation", "invitation")?;
    let open = Entity::delete_many().filter(scope).filter(Column::Id.eq(id)).filter(Column::Status.eq(Pending));
    if open.exec(&change.txn).await?.rows_affected == 0 {
        return Err(Error::not_found("invitation"));
    }
    change.record(AuditAction::InvitationWithdrawn, id, json!({})).await?;
    change.commit().await?;
    Ok(no_content())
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
    members::require_rank_over(org.rights, role)?;
    if org.rights.role.is_none() && validate::normal_email(&email) == org.login.user.email {
        return Err(Error::new(Code::Forbidden, "A platform admin cannot invite themselves into an organization."));
    }
    issue(org.change(&app.db).await?, org.login.user.id, &email, Some((org.id, role)), org.rights.support_until()).await
}

/// The open invitations
#[utoipa::path(
    tag = "members",
    params(in_path::Org, Paging),
    responses((status = 200, body = Page<Invitation>), Problem),
)]
#[get("/api/v1/orgs/{org}/invitations")]
async fn list_invitations(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Invitation>>> {
    pending(&app, Column::OrgId.eq(org.id), &query).await
}

/// Withdraw an invitation
#[utoipa::path(tag = "members", params(in_path::Org, in_path::Invitation), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/invitations/{invitation}")]
async fn withdraw_invitation(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    withdraw(org.change(&app.db).await?, Column::OrgId.eq(org.id), &path).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    token: Secret,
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
    let invitation = find_for(&app.db, &body.json::<Acceptance>().await?.token, &login.user.email).await?;
    let (org_id, role) = invitation.org_id.zip(invitation.role).ok_or_else(unusable)?;
    let change = Change::in_org(&app.db, &login.user, org_id).await?;
    let role = match membership::Entity::find_by_id((org_id, login.user.id)).one(&change.txn).await? {
        // Signing up with the token has already joined; accepting it afterwards only confirms that.
        Some(member) if invitation.status == SignedUp => {
            advance(&change, &invitation, SignedUp, Accepted).await?;
            member.role
        }
        Some(_) if invitation.status == Pending => {
            return Err(Error::new(Code::Conflict, "You are already a member of this organization."));
        }
        _ => {
            advance(&change, &invitation, Pending, Accepted).await?;
            orgs::add_member(&change, org_id, &login.user, role, invitation.by_support).await?;
            role
        }
    };
    change.commit().await?;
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
    issue(Change::platform(&app.db, Some(&admin.0)).await?, admin.0.id, &email, None, None).await
}

/// The open invitations to sign up
#[utoipa::path(tag = "platform", params(Paging), responses((status = 200, body = Page<Invitation>), Problem))]
#[get("/api/platform/invitations")]
async fn list_customer_invitations(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<Json<Page<Invitation>>> {
    pending(&app, Column::OrgId.is_null(), &query).await
}

/// Withdraw an invitation to sign up
#[utoipa::path(tag = "platform", params(in_path::Invitation), responses((status = 204), Problem))]
#[delete("/api/platform/invitations/{invitation}")]
async fn withdraw_customer_invitation(app: Data<App>, admin: PlatformAdmin, path: PathParams) -> Result<HttpResponse> {
    withdraw(Change::platform(&app.db, Some(&admin.0)).await?, Column::OrgId.is_null(), &path).await
}
