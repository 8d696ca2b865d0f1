//! Members and their roles.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::base::error::Result;
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::engine::revocation::members::{remove, set_role};
use crate::features::auth::permission::{Manage, ManageTrust, ReadBasics, ReadSettings};
use crate::features::auth::users;
use crate::features::orgs::members;
use crate::model::enums::Role;
use crate::model::ids::UserId;
use crate::store::entity::membership::{Column, Entity, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_members).service(get_member).service(change_role).service(remove_member);
}

#[derive(Serialize, ToSchema)]
struct Member {
    #[schema(value_type = Uuid)]
    user_id: UserId,
    email: String,
    role: Role,
    /// Invited under support access. They have no more than it gives, and leave when it ends, unless an owner or admin
    /// sets their role first.
    by_support: bool,
    joined_at: DateTime<Utc>,
}

async fn with_emails(app: &App, page: Page<Model>) -> Result<Page<Member>> {
    let mut emails = users::emails(&app.db, page.items.iter().map(|member| member.user_id)).await?;
    Ok(page.map(|member| Member {
        user_id: member.user_id,
        email: emails.remove(&member.user_id).unwrap_or_default(),
        role: member.role,
        by_support: member.by_support,
        joined_at: member.created_at,
    }))
}

/// The members
#[utoipa::path(tag = "members", params(in_path::Org, Paging), responses((status = 200, body = Page<Member>), Problem))]
#[get("/api/v1/orgs/{org}/members")]
async fn list_members(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Member>>> {
    let members = Entity::find().filter(Column::OrgId.eq(org.id));
    let page = query.paging()?.newest_first::<UserId, _>(&app.db, members, Column::UserId).await?;
    Ok(Json(with_emails(&app, page).await?))
}

fn tag_of(member: &Model) -> Tag {
    Tag::of(&(member.role, member.by_support))
}

async fn describe(app: &App, member: Model) -> Result<Tagged<Member>> {
    Ok(Tagged(
        tag_of(&member),
        with_emails(app, Page { items: vec![member], next_cursor: None }).await?.items.remove(0),
    ))
}

/// One member
#[utoipa::path(tag = "members", params(in_path::Org, in_path::User), responses((status = 200, body = Member), Problem))]
#[get("/api/v1/orgs/{org}/members/{user}")]
async fn get_member(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Tagged<Member>> {
    describe(&app, members::find(&app.db, org.id, path.id("user", "member")?).await?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RoleChange {
    role: Role,
}

/// Change a member's role
#[utoipa::path(
    tag = "members",
    params(in_path::Org, in_path::User, IfMatch),
    request_body = RoleChange,
    responses((status = 200, body = Member), Problem),
)]
#[patch("/api/v1/orgs/{org}/members/{user}")]
async fn change_role(
    app: Data<App>,
    org: InOrg<ManageTrust>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Member>> {
    const READ_ONLY: ReadOnly = ReadOnly { fixed: &["user_id", "email"], ignored: &["by_support", "joined_at"] };
    let Tagged(_, shown) = describe(&app, members::find(&app.db, org.id, path.id("user", "member")?).await?).await?;
    let RoleChange { role } = body.update(&shown, READ_ONLY).await?;
    let change = org.change(&app.db).await?;
    let member = members::find(&change.txn, org.id, path.id("user", "member")?).await?;
    members::require_rank_over(org.rights, member.role)?;
    members::require_rank_over(org.rights, role)?;
    if_match.check(tag_of(&member))?;
    let member = set_role(&change, member, role).await?;
    change.commit().await?;
    describe(&app, member).await
}

/// Remove a member, or leave
///
/// Anyone may remove themselves, except the last owner.
#[utoipa::path(tag = "members", params(in_path::Org, in_path::User), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/members/{user}")]
async fn remove_member(app: Data<App>, org: InOrg<ReadBasics>, path: PathParams) -> Result<HttpResponse> {
    let named = path.id::<UserId>("user", "member").ok();
    let leaving = org.principal.person().is_ok_and(|login| Some(login.user.id) == named);
    if !leaving {
        org.rights.require::<Manage>()?;
    }
    let change = org.change(&app.db).await?;
    let member = members::find(&change.txn, org.id, path.id("user", "member")?).await?;
    if !leaving {
        members::require_rank_over(org.rights, member.role)?;
    }
    remove(&change, member).await?;
    change.commit().await?;
    Ok(no_content())
}
