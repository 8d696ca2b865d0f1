//! Reading the audit log.

use std::collections::BTreeMap;

use actix_web::get;
use actix_web::web::{Data, Json};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::Serialize;
use utoipa::ToSchema;

use super::app::App;
use super::extract::{InOrg, PlatformAdmin};
use crate::base::error::Result;
use crate::base::http::in_path;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::features::audit_names::Names;
use crate::features::auth::permission::ReadSettings;
use crate::model::ids::{AuditEntryId, OrgId, ServiceTokenId, UserId};
use crate::store::entity::audit_entry::{Column, Entity};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_audit_entries).service(list_platform_audit_entries);
}

#[derive(Serialize, ToSchema)]
struct AuditEntry {
    #[schema(value_type = Uuid)]
    id: AuditEntryId,
    /// The email of whoever made the change, `token:` and a service token's name, `caller` or `operator`.
    actor: String,
    #[schema(value_type = Option<Uuid>)]
    actor_id: Option<UserId>,
    #[schema(value_type = Option<Uuid>)]
    actor_token_id: Option<ServiceTokenId>,
    #[schema(example = "key.revoked")]
    action: String,
    /// The id or slug of what changed.
    target: String,
    /// For an update, its `changes` has each field that differs, with `from` and `to`.
    detail: serde_json::Value,
    /// The present names of the ids and slugs in `target` and `detail`, where they are known.
    names: BTreeMap<String, String>,
    created_at: DateTime<Utc>,
}

/// The organization's administrative changes, newest first
#[utoipa::path(
    tag = "audit",
    params(in_path::Org, Paging),
    responses((status = 200, body = Page<AuditEntry>), Problem),
)]
#[get("/api/v1/orgs/{org}/audit")]
async fn list_audit_entries(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<AuditEntry>>> {
    entries(&app, Some(org.id), &query).await
}

/// Changes that belong to no organization, and the deletion of each, newest first
#[utoipa::path(tag = "platform", params(Paging), responses((status = 200, body = Page<AuditEntry>), Problem))]
#[get("/api/platform/audit")]
async fn list_platform_audit_entries(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<Json<Page<AuditEntry>>> {
    entries(&app, None, &query).await
}

/// Without an organization, the platform's.
async fn entries(app: &App, org_id: Option<OrgId>, query: &Query) -> Result<Json<Page<AuditEntry>>> {
    let scope = org_id.map_or(Column::OrgId.is_null(), |org_id| Column::OrgId.eq(org_id));
    let page =
        query.paging()?.newest_first::<AuditEntryId, _>(&app.db, Entity::find().filter(scope), Column::Id).await?;
    let names = Names::load(&app.db, org_id, &page.items).await?;
    Ok(Json(page.map(|row| AuditEntry {
        names: names.of(&row),
        id: row.id,
        actor: row.actor,
        actor_id: row.actor_id,
        actor_token_id: row.actor_token_id,
        action: row.action,
        target: row.target,
        detail: row.detail,
        created_at: row.created_at,
    })))
}
