//! Organizations.

mod export;
mod invitations;
mod members;

use std::collections::HashMap;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::app::App;
use super::extract::{InOrg, PlatformAdmin};
use crate::api::idempotency::Idempotent;
use crate::base::clock;
use crate::base::duration::TimeLimit;
use crate::base::error::Result;
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content, present};
use crate::base::validate::Name;
use crate::engine::erasure::retention;
use crate::engine::revocation::orgs::OrgControls;
use crate::engine::revocation::{self, support};
use crate::features::auth::logins::Login;
use crate::features::auth::permission::{DeleteOrg, Manage, ManageConversations, OrgRights, Own, ReadBasics};
use crate::features::auth::principal::Principal;
use crate::features::orgs;
use crate::model::enums::Role;
use crate::model::ids::OrgId;
use crate::store::change::Change;
use crate::store::entity::{account, membership, org};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_org).service(list_orgs).service(get_org).service(update_org).service(delete_org);
    routes.service(list_all_orgs).service(get_platform_org).service(set_org_controls);
    routes.configure(export::configure).configure(members::configure).configure(invitations::configure);
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct OrgName {
    #[schema(value_type = Name)]
    name: String,
}

#[derive(Serialize, ToSchema)]
struct Org {
    #[schema(value_type = Uuid)]
    id: OrgId,
    name: String,
    /// The user's role in it. Null for a platform admin who is not a member.
    role: Option<Role>,
    /// Whether that role came from an invitation made under support access.
    role_by_support: bool,
    /// Until then, the platform admin may change its settings. Null while they may not.
    support_access_until: Option<DateTime<Utc>>,
    /// How long after a task's end what was said in it is kept. Null is for ever.
    content_retention: Option<TimeLimit>,
    /// Set by the operator, as the two caps are.
    suspended: bool,
    /// No caller gets more requests a minute than this, whatever an agent or a grant says.
    max_rate_limit: Option<i64>,
    /// The same for tasks in flight.
    max_tasks: Option<i64>,
    /// Only in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    balance_micros: Option<i64>,
    created_at: DateTime<Utc>,
}

impl Org {
    fn new(org: org::Model, role: Option<Role>, role_by_support: bool) -> Self {
        let support_access_until = org.support_access_until.filter(|until| *until > clock::now());
        Self {
            id: org.id,
            content_retention: org.content_retention(),
            name: org.name,
            role,
            role_by_support,
            support_access_until,
            suspended: org.suspended_at.is_some(),
            max_rate_limit: org.max_rate_limit,
            max_tasks: org.max_tasks,
            balance_micros: None,
            created_at: org.created_at,
        }
    }
}

/// Make an organization, and become its owner
#[utoipa::path(tag = "organizations", params(Idempotent), request_body = OrgName, responses((status = 201, body = Org), Problem))]
#[post("/api/v1/orgs")]
async fn create_org(app: Data<App>, login: Login, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let founder = &login.by_password()?.user;
    let make = async |OrgName { name }| {
        let mut change = Change::platform(&app.db, founder).await?;
        let org = orgs::create(&mut change, founder, &name, app.settings.starter_credit_micros).await?;
        Ok((change, Org::new(org, Some(Role::Owner), false)))
    };
    once.create(founder.id, body, make).await
}

/// The user's organizations
///
/// For an organization's service token, or a login by single sign-on, that one alone.
#[utoipa::path(tag = "organizations", params(Paging), responses((status = 200, body = Page<Org>), Problem))]
#[get("/api/v1/orgs")]
async fn list_orgs(app: Data<App>, principal: Principal, query: Query) -> Result<Json<Page<Org>>> {
    orgs_seen_by(&app, &principal, false, &query).await
}

/// Every organization
#[utoipa::path(tag = "platform", params(Paging), responses((status = 200, body = Page<Org>), Problem))]
#[get("/api/platform/orgs")]
async fn list_all_orgs(app: Data<App>, admin: PlatformAdmin, query: Query) -> Result<Json<Page<Org>>> {
    orgs_seen_by(&app, &admin.0, true, &query).await
}

/// Each with whether it came by support access.
async fn roles_of(app: &App, principal: &Principal) -> Result<HashMap<OrgId, (Role, bool)>> {
    if let Principal::Token(token) = principal {
        return Ok(token
            .row
            .org_id
            .zip(token.row.role)
            .map(|(org_id, role)| (org_id, (role, false)))
            .into_iter()
            .collect());
    }
    let mut memberships = membership::Entity::find().filter(membership::Column::UserId.eq(principal.user().id));
    if let Some(org_id) = principal.only_org() {
        memberships = memberships.filter(membership::Column::OrgId.eq(org_id));
    }
    Ok(memberships
        .all(&app.db)
        .await?
        .into_iter()
        .map(|member| (member.org_id, (member.role, member.by_support)))
        .collect())
}

async fn orgs_seen_by(app: &App, principal: &Principal, of_everyone: bool, query: &Query) -> Result<Json<Page<Org>>> {
    let roles = roles_of(app, principal).await?;
    let mut orgs = org::Entity::find().filter(org::Column::DeletedAt.is_null());
    if !of_everyone {
        orgs = orgs.filter(org::Column::Id.is_in(roles.keys().copied()));
    }
    let page = query.paging()?.newest_first::<OrgId, _>(&app.db, orgs, org::Column::Id).await?;
    let accounts = account::Entity::find().filter(account::Column::OrgId.is_in(page.items.iter().map(|org| org.id)));
    let balances: HashMap<OrgId, i64> =
        accounts.all(&app.db).await?.into_iter().map(|account| (account.org_id, account.balance_micros)).collect();
    Ok(Json(page.map(|org| {
        let (role, by_support) = roles.get(&org.id).copied().unzip();
        let balance_micros = balances.get(&org.id).copied();
        Org { balance_micros, ..Org::new(org, role, by_support.unwrap_or(false)) }
    })))
}

/// One organization
#[utoipa::path(tag = "organizations", params(in_path::Org), responses((status = 200, body = Org), Problem))]
#[get("/api/v1/orgs/{org}")]
async fn get_org(app: Data<App>, org: InOrg<ReadBasics>) -> Result<Tagged<Org>> {
    describe(&app.db, &org).await
}

async fn describe<P>(db: &impl ConnectionTrait, org: &InOrg<P>) -> Result<Tagged<Org>> {
    let org = Org::new(orgs::find(db, org.id).await?, org.rights.role, org.rights.role_by_support);
    Ok(Tagged(Tag::of(&(&org.name, org.support_access_until, org.content_retention)), org))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct OrgPatch {
    #[schema(value_type = Option<Name>)]
    name: Option<String>,
    /// Lets the platform admin change the organization's settings until then. Only an owner sets it. Null, or a time
    /// that has passed, ends it, with the keys, invitations and memberships that were made under it.
    #[serde(default, deserialize_with = "present")]
    support_access_until: Option<Option<DateTime<Utc>>>,
    /// Erases what was said in each task this long after its end, also in those that have ended already. Null or `0`
    /// keeps it. Support access does not cover this.
    #[serde(default, deserialize_with = "present")]
    content_retention: Option<Option<TimeLimit>>,
}

/// Change an organization's name, content retention or support access
#[utoipa::path(
    tag = "organizations",
    params(in_path::Org, IfMatch),
    request_body = OrgPatch,
    responses((status = 200, body = Org), Problem),
)]
#[patch("/api/v1/orgs/{org}")]
async fn update_org(app: Data<App>, org: InOrg<Manage>, if_match: IfMatch, body: Body) -> Result<Tagged<Org>> {
    const READ_ONLY: ReadOnly = ReadOnly {
        fixed: &["id", "suspended", "max_rate_limit", "max_tasks"],
        ignored: &["role", "role_by_support", "balance_micros", "created_at"],
    };
    let patch: OrgPatch = body.update(&describe(&app.db, &org).await?.1, READ_ONLY).await?;
    let change = org.change(&app.db).await?;
    let Tagged(tag, current) = describe(&change.txn, &org).await?;
    if_match.check(tag)?;
    if let Some(until) = patch.support_access_until.filter(|until| *until != current.support_access_until) {
        org.rights.require::<Own>()?;
        support::set(&change, org.id, until).await?;
    }
    if let Some(limit) = patch.content_retention.filter(|limit| *limit != current.content_retention) {
        org.rights.require::<ManageConversations>()?;
        retention::set(&change, org.id, limit).await?;
    }
    if let Some(name) = patch.name {
        orgs::rename(&change, org.id, &name).await?;
    }
    let updated = describe(&change.txn, &org).await?;
    change.commit().await?;
    Ok(updated)
}

/// Delete an organization
///
/// Its keys, agents, memberships, invitations and open tasks end at once. What it stored is erased shortly after, except
/// for its ledger and usage. Export it first to keep a copy.
#[utoipa::path(tag = "organizations", params(in_path::Org), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}")]
async fn delete_org(app: Data<App>, org: InOrg<DeleteOrg>) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    revocation::orgs::delete(&change, org.id).await?;
    change.commit().await?;
    Ok(no_content())
}

/// One organization, as the platform sees it
#[utoipa::path(tag = "platform", params(in_path::Org), responses((status = 200, body = Org), Problem))]
#[get("/api/platform/orgs/{org}")]
async fn get_platform_org(app: Data<App>, admin: PlatformAdmin, path: PathParams) -> Result<Tagged<Org>> {
    with_controls(&app.db, &admin, path.id("org", "organization")?).await
}

async fn with_controls(db: &impl ConnectionTrait, admin: &PlatformAdmin, org_id: OrgId) -> Result<Tagged<Org>> {
    let rights = OrgRights::of(db, &admin.0, org_id).await?;
    let org = orgs::find(db, org_id).await?;
    Ok(Tagged(Tag::of(&revocation::orgs::controls_of(&org)), Org::new(org, rights.role, rights.role_by_support)))
}

/// Suspend an organization, lift that, or cap its limits
#[utoipa::path(
    tag = "platform",
    params(in_path::Org, IfMatch),
    request_body = OrgControls,
    responses((status = 200, body = Org), Problem),
)]
#[patch("/api/platform/orgs/{org}")]
async fn set_org_controls(
    app: Data<App>,
    admin: PlatformAdmin,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Org>> {
    const READ_ONLY: ReadOnly = ReadOnly {
        fixed: &["id", "name", "content_retention"],
        ignored: &["role", "role_by_support", "support_access_until", "balance_micros", "created_at"],
    };
    let org_id = path.id("org", "organization")?;
    let controls = body.update(&with_controls(&app.db, &admin, org_id).await?.1, READ_ONLY).await?;
    let change = Change::in_org(&app.db, &admin.0, org_id).await?;
    if_match.check(with_controls(&change.txn, &admin, org_id).await?.0)?;
    revocation::orgs::set_controls(&change, org_id, controls).await?;
    let updated = with_controls(&change.txn, &admin, org_id).await?;
    change.commit().await?;
    Ok(updated)
}
