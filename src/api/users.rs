//! The platform admin's list of users.

use actix_web::web::{Data, Json};
use actix_web::{get, patch};
use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, Select};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::app::App;
use super::extract::PlatformAdmin;
use crate::base::error::{Error, Result};
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path};
use crate::base::validate;
use crate::engine::revocation::users::set_disabled;
use crate::model::enums::Role;
use crate::model::ids::{OrgId, UserId};
use crate::store::entity::user::{Column, Entity, Model};
use crate::store::{json_rows, sql};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_users).service(update_user);
}

#[derive(Serialize, ToSchema)]
struct User {
    #[schema(value_type = Uuid)]
    id: UserId,
    email: String,
    platform_admin: bool,
    /// Made by an organization's single sign-on. It has no password, and opens only that organization.
    sso_only: bool,
    disabled: bool,
    orgs: Vec<UsersOrg>,
    created_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct UsersOrg {
    #[schema(value_type = Uuid)]
    id: OrgId,
    name: String,
    role: Role,
}

async fn describe(db: &impl ConnectionTrait, page: Page<Model>) -> Result<Page<User>> {
    const ORGS: &str = "
        SELECT json_build_array(user_id, json_build_object('id', id, 'name', name, 'role', role))::text
        FROM membership JOIN org ON id = org_id WHERE user_id = ANY($1) ORDER BY name";
    let ids: Vec<UserId> = page.items.iter().map(|user| user.id).collect();
    let mut orgs: Vec<(UserId, UsersOrg)> = json_rows(db, sql(ORGS, [ids.into()])).await?;
    Ok(page.map(|user| User {
        orgs: orgs.extract_if(.., |(user_id, _)| *user_id == user.id).map(|(_, org)| org).collect(),
        id: user.id,
        email: user.email,
        platform_admin: user.platform_admin,
        sso_only: user.sso_org_id.is_some(),
        disabled: user.disabled_at.is_some(),
        created_at: user.created_at,
    }))
}

fn existing() -> Select<Entity> {
    Entity::find().filter(Column::DeletedAt.is_null())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct UserFilter {
    /// Part of an email.
    q: Option<String>,
}

/// Every user
#[utoipa::path(tag = "platform", params(UserFilter, Paging), responses((status = 200, body = Page<User>), Problem))]
#[get("/api/platform/users")]
async fn list_users(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<Json<Page<User>>> {
    let (paging, UserFilter { q }) = query.filtered()?;
    let has_part = Expr::cust_with_values("strpos(email, $1) > 0", [validate::normal_email(&q.unwrap_or_default())]);
    let page = paging.newest_first::<UserId, _>(&app.db, existing().filter(has_part), Column::Id).await?;
    Ok(Json(describe(&app.db, page).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct UserPatch {
    /// Ends their logins, chats, invitations and service tokens, and keeps them from logging in.
    disabled: bool,
}

async fn named(db: &impl ConnectionTrait, path: &PathParams) -> Result<(Model, User)> {
    let user = existing().filter(Column::Id.eq(path.id::<UserId>("user", "user")?)).one(db).await?;
    let user = user.ok_or_else(|| Error::not_found("user"))?;
    Ok((user.clone(), describe(db, Page { items: vec![user], next_cursor: None }).await?.items.remove(0)))
}

/// Disable a user, or enable them again
#[utoipa::path(tag = "platform", params(in_path::User), request_body = UserPatch, responses((status = 200, body = User), Problem))]
#[patch("/api/platform/users/{user}")]
async fn update_user(app: Data<App>, admin: PlatformAdmin, path: PathParams, body: Body) -> Result<Json<User>> {
    const READ_ONLY: ReadOnly =
        ReadOnly { fixed: &["id", "email", "platform_admin", "sso_only"], ignored: &["orgs", "created_at"] };
    let (user, shown) = named(&app.db, &path).await?;
    let UserPatch { disabled } = body.update(&shown, READ_ONLY).await?;
    if disabled != shown.disabled {
        let mut change = admin.change(&app.db).await?;
        set_disabled(&mut change, &user, disabled).await?;
        change.commit().await?;
    }
    Ok(Json(named(&app.db, &path).await?.1))
}
