//! Connectors, and the tools that they list.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use serde::Serialize;
use utoipa::ToSchema;

use super::app::App;
use super::extract::InOrg;
use crate::api::idempotency::Idempotent;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::connectors;
use crate::features::connectors::changes;
use crate::features::connectors::changes::{ConnectorPatch, NewConnector};
use crate::features::connectors::oauth::upstream_of;
use crate::features::upstream_oauth::status::OAuthStatus;
use crate::model::ids::{ConnectorId, OrgId};
use crate::model::upstream_oauth::OAuthSettings;
use crate::runtime::mcp::{Connection, Tool};
use crate::store::entity::connector::{Column, Entity, Model};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_connector).service(list_connectors).service(get_connector).service(update_connector);
    routes.service(delete_connector).service(list_connector_tools);
}

#[derive(Serialize, ToSchema)]
struct Connector {
    #[schema(value_type = Uuid)]
    id: ConnectorId,
    name: String,
    /// Only the origin, if `url_sealed`.
    url: String,
    /// Whether the path or query may hold a credential, and so is sealed and never shown.
    url_sealed: bool,
    /// Their values are sealed, and never shown.
    header_names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth: Option<OAuthSettings>,
    /// Only with `oauth`.
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_status: Option<OAuthStatus>,
    created_at: DateTime<Utc>,
}

impl From<Model> for Connector {
    fn from(Model { id, name, url, sealed_url, header_names, oauth, created_at, .. }: Model) -> Self {
        Self { id, name, url, url_sealed: sealed_url.is_some(), header_names, oauth, oauth_status: None, created_at }
    }
}

async fn shown(app: &App, db: &impl ConnectionTrait, connector: Model) -> Result<Connector> {
    let oauth_status = OAuthStatus::of(db, &app.base_url, upstream_of(&connector, &app.master_key)?).await?;
    Ok(Connector { oauth_status, ..connector.into() })
}

async fn tagged(app: &App, connector: Model) -> Result<Tagged<Connector>> {
    Ok(Tagged(Tag::of(&connector.version), shown(app, &app.db, connector).await?))
}

pub(super) async fn named(db: &impl ConnectionTrait, org_id: OrgId, path: &PathParams) -> Result<Model> {
    connectors::find_all(db, org_id, &[path.id("connector", "connector")?])
        .await?
        .pop()
        .ok_or_else(|| Error::not_found("connector"))
}

/// Add a connector
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, Idempotent),
    request_body = NewConnector,
    responses((status = 201, body = Connector), Problem),
)]
#[post("/api/v1/orgs/{org}/connectors")]
async fn create_connector(app: Data<App>, org: InOrg<Manage>, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let make = async |new| {
        let connector = changes::prepare(new, org.id, org.is_operator(), &app.outbound, &app.master_key).await?;
        let change = org.change(&app.db).await?;
        let connector = changes::create(&change, connector).await?;
        let connector = shown(&app, &change.txn, connector).await?;
        Ok((change, connector))
    };
    once.create(org.id, body, make).await
}

/// The connectors
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, Paging),
    responses((status = 200, body = Page<Connector>), Problem),
)]
#[get("/api/v1/orgs/{org}/connectors")]
async fn list_connectors(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<Connector>>> {
    let connectors = Entity::find().filter(Column::OrgId.eq(org.id));
    let page = query.paging()?.newest_first::<ConnectorId, _>(&app.db, connectors, Column::Id).await?;
    let upstreams = page.items.iter().map(|connector| upstream_of(connector, &app.master_key));
    let statuses = OAuthStatus::of_all(&app.db, &app.base_url, &upstreams.collect::<Result<Vec<_>>>()?).await?;
    let items =
        page.items.into_iter().zip(statuses).map(|(row, oauth_status)| Connector { oauth_status, ..row.into() });
    Ok(Json(Page { items: items.collect(), next_cursor: page.next_cursor }))
}

/// One connector
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, in_path::Connector),
    responses((status = 200, body = Connector), Problem),
)]
#[get("/api/v1/orgs/{org}/connectors/{connector}")]
async fn get_connector(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Tagged<Connector>> {
    tagged(&app, named(&app.db, org.id, &path).await?).await
}

/// Ask a connector for its tools
///
/// It is 502, with the cause, if the server cannot be used.
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, in_path::Connector),
    responses((status = 200, body = Page<Tool>), Problem),
)]
#[get("/api/v1/orgs/{org}/connectors/{connector}/tools")]
async fn list_connector_tools(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Json<Page<Tool>>> {
    let connection = Connection::prepare(vec![named(&app.db, org.id, &path).await?], &app.services)?.remove(0);
    let failed = |cause| Error::new(Code::ConnectorFailed, format!("The connector could not be used: {cause}."));
    Ok(Json(Page { items: connection.tools().await.map_err(failed)?, next_cursor: None }))
}

/// Change a connector
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, in_path::Connector, IfMatch),
    request_body = ConnectorPatch,
    responses((status = 200, body = Connector), Problem),
)]
#[patch("/api/v1/orgs/{org}/connectors/{connector}")]
async fn update_connector(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Connector>> {
    let current = named(&app.db, org.id, &path).await?;
    const READ_ONLY: ReadOnly =
        ReadOnly { fixed: &["id", "header_names"], ignored: &["url_sealed", "oauth_status", "created_at"] };
    let patch: ConnectorPatch = body.update(&Connector::from(current.clone()), READ_ONLY).await?;
    let update = patch.prepare(&current, org.is_operator(), &app.outbound, &app.master_key).await?;
    let change = org.change(&app.db).await?;
    let connector = named(&change.txn, org.id, &path).await?;
    if_match.check(Tag::of(&connector.version))?;
    let connector = update.apply(&change, connector, &app.master_key).await?;
    change.commit().await?;
    tagged(&app, connector).await
}

/// Delete a connector that no agent uses
#[utoipa::path(tag = "connectors", params(in_path::Org, in_path::Connector), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/connectors/{connector}")]
async fn delete_connector(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let connector = named(&change.txn, org.id, &path).await?;
    changes::delete(&change, connector).await?;
    change.commit().await?;
    Ok(no_content())
}
