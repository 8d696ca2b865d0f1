//! Members and their roles.

use std::collections::HashMap;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch};
use chrono::{DateTime, Utc};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter, Set};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;
use uuid::Uuid;

use crate::app::App;
use crate::audit::Change;
use crate::auth::access::name_caller;
use crate::auth::extract::InOrg;
use crate::auth::permission::{Converse, Manage, ManageTrust, Own, Permission, ReadBasics, ReadSettings, Standing};
use crate::channels;
use crate::clock;
use crate::entity::membership::{Column, Entity, Model};
use crate::entity::{CallerKind, Role, caller, user};
use crate::error::{Code, Error, Result};
use crate::http::body::Body;
use crate::http::listing::{Page, Paging, Query};
use crate::http::{PathParams, no_content};
use crate::tasks::revoke::{self, Scope};

pub fn configure(config: &mut ServiceConfig) {
    config.service(list_members).service(change_role).service(remove_member);
}

pub async fn add(change: &Change, org_id: Uuid, user: &user::Model, role: Role, by_support: bool) -> Result<()> {
    let member = Model { org_id, user_id: user.id, role, by_support, created_at: clock::now() };
    member.into_active_model().insert(&change.txn).await?;
    let caller = caller::Model::named(org_id, user.id, CallerKind::Member, &user.email);
    name_caller(&change.txn, caller).await?;
    change.record("member.joined", user.id, json!({"email": user.email, "role": role})).await
}

pub async fn set_role(change: &Change, member: Model, role: Role) -> Result<Model> {
    step_down(change, &member, Some(role)).await?;
    change.record("member.role_changed", member.user_id, json!({"from": member.role, "to": role})).await?;
    let mut member = member.into_active_model();
    member.role = Set(role);
    member.by_support = Set(false);
    Ok(member.update(&change.txn).await?)
}

pub async fn remove(change: &Change, member: Model) -> Result<()> {
    let org_id = member.org_id;
    step_down(change, &member, None).await?;
    change.record("member.removed", member.user_id, json!({"role": member.role})).await?;
    member.delete(&change.txn).await?;
    // Their identity links went with the membership.
    channels::revocation::links_removed(&change.txn, org_id).await
}

/// Only an owner can make, demote or remove an owner.
pub fn require_rank_over(standing: Standing, role: Role) -> Result<()> {
    if role == Role::Owner { standing.require::<Own>() } else { standing.require::<Manage>() }
}

#[derive(Serialize, ToSchema)]
struct Member {
    user_id: Uuid,
    email: String,
    role: Role,
    /// Invited under support access. They have no more than it gives, and leave when it ends, unless an owner or admin
    /// sets their role first.
    by_support: bool,
    joined_at: DateTime<Utc>,
}

async fn with_emails(app: &App, page: Page<Model>) -> Result<Page<Member>> {
    let users = user::Entity::find().filter(user::Column::Id.is_in(page.items.iter().map(|member| member.user_id)));
    let mut emails: HashMap<Uuid, String> =
        users.all(&app.db).await?.into_iter().map(|user| (user.id, user.email)).collect();
    Ok(page.map(|member| Member {
        user_id: member.user_id,
        email: emails.remove(&member.user_id).unwrap_or_default(),
        role: member.role,
        by_support: member.by_support,
        joined_at: member.created_at,
    }))
}

/// The members
#[utoipa::path(tag = "members", params(Paging), responses((status = 200, body = Page<Member>)))]
#[get("/api/v1/orgs/{org}/members")]
async fn list_members(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Member>>> {
    let members = Entity::find().filter(Column::OrgId.eq(org.id));
    let page = query.paging()?.newest_first::<Uuid, _>(&app.db, members, Column::UserId).await?;
    Ok(Json(with_emails(&app, page).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RoleChange {
    role: Role,
}

/// Change a member's role
#[utoipa::path(tag = "members", request_body = RoleChange, responses((status = 200, body = Member)))]
#[patch("/api/v1/orgs/{org}/members/{user}")]
async fn change_role(app: Data<App>, org: InOrg<ManageTrust>, path: PathParams, body: Body) -> Result<Json<Member>> {
    let RoleChange { role } = body.json().await?;
    let change = org.change(&app.db).await?;
    let member = find(&change, org.id, &path).await?;
    require_rank_over(org.standing, member.role)?;
    require_rank_over(org.standing, role)?;
    let member = set_role(&change, member, role).await?;
    change.commit().await?;
    Ok(Json(with_emails(&app, Page { items: vec![member], next_cursor: None }).await?.items.remove(0)))
}

/// Remove a member, or leave
///
/// Anyone may remove themselves, except the last owner.
#[utoipa::path(tag = "members", responses((status = 204)))]
#[delete("/api/v1/orgs/{org}/members/{user}")]
async fn remove_member(app: Data<App>, org: InOrg<ReadBasics>, path: PathParams) -> Result<HttpResponse> {
    let leaving = path.id("user", "member").is_ok_and(|user_id| user_id == org.login.user.id);
    if !leaving {
        org.standing.require::<Manage>()?;
    }
    let change = org.change(&app.db).await?;
    let member = find(&change, org.id, &path).await?;
    if !leaving {
        require_rank_over(org.standing, member.role)?;
    }
    remove(&change, member).await?;
    change.commit().await?;
    Ok(no_content())
}

async fn find(change: &Change, org_id: Uuid, path: &PathParams) -> Result<Model> {
    let member = Entity::find_by_id((org_id, path.id("user", "member")?)).one(&change.txn).await?;
    member.ok_or_else(|| Error::not_found("member"))
}

/// Keeps an owner in place, and ends the invitations and chats that rested on the old role.
async fn step_down(change: &Change, member: &Model, new_role: Option<Role>) -> Result<()> {
    if member.role == Role::Owner && new_role != Some(Role::Owner) {
        let owners = Entity::find().filter(Column::OrgId.eq(member.org_id)).filter(Column::Role.eq(Role::Owner));
        if owners.filter(Column::UserId.ne(member.user_id)).one(&change.txn).await?.is_none() {
            return Err(Error::new(Code::LastOwner, "This is the last owner. Make someone else an owner first."));
        }
    }
    if new_role != Some(member.role) && new_role != Some(Role::Owner) {
        super::invitations::withdraw_around(change, member.org_id, member.user_id).await?;
    }
    if !new_role.is_some_and(|role| Converse::ROLES.contains(&role)) {
        revoke::cancel_tasks(&change.txn, member.org_id, Scope::caller(member.user_id)).await?;
    }
    Ok(())
}
