//! Connectors, and the tools that they list.

use std::collections::BTreeMap;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::app::App;
use super::extract::InOrg;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::{Created, PathParams, created, in_path, no_content};
use crate::base::outbound::policy::Purpose;
use crate::base::outbound::{self, HttpUrl, UrlTrust};
use crate::base::secrets::Secret;
use crate::base::secrets::headers::{HeaderSecrets, SecretHeaders};
use crate::base::secrets::urls::StoredUrl;
use crate::base::validate::Name;
use crate::base::{clock, validate};
use crate::features::auth::permission::{Manage, ReadSettings};
use crate::features::{agents, connectors};
use crate::model::audit::AuditAction;
use crate::model::ids::{ConnectorId, OrgId};
use crate::runtime::mcp::{Connection, Tool};
use crate::store::change::Change;
use crate::store::entity::agent;
use crate::store::entity::connector::{Column, Entity, Model};

pub fn configure(config: &mut ServiceConfig) {
    config.service(create_connector).service(list_connectors).service(get_connector).service(update_connector);
    config.service(delete_connector).service(list_connector_tools);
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
    created_at: DateTime<Utc>,
}

impl From<Model> for Connector {
    fn from(Model { id, name, url, sealed_url, header_names, created_at, .. }: Model) -> Self {
        Self { id, name, url, url_sealed: sealed_url.is_some(), header_names, created_at }
    }
}

async fn named(db: &impl ConnectionTrait, org_id: OrgId, path: &PathParams) -> Result<Model> {
    connectors::find_all(db, org_id, &[path.id("connector", "connector")?])
        .await?
        .pop()
        .ok_or_else(|| Error::not_found("connector"))
}

async fn checked_url(app: &App, org: &InOrg<Manage>, id: ConnectorId, url: &str) -> Result<StoredUrl> {
    let url = app.outbound.check("url", url, UrlTrust::of(org.login.user.platform_admin, Purpose::Connector)).await?;
    Ok(StoredUrl::new(&app.master_key, id, url.as_str()))
}

fn set_headers(app: &App, connector: &mut Model, headers: BTreeMap<String, Secret>) -> Result<()> {
    let headers = SecretHeaders::checked(headers)?;
    (connector.header_names, connector.sealed_headers) = (headers.names(), headers.seal(&app.master_key, connector.id));
    Ok(())
}

/// Guardrails name a connector, so the name must be one connector's.
async fn check_name_is_free(change: &Change, connector: &Model) -> Result<()> {
    let others = Entity::find().filter(Column::OrgId.eq(connector.org_id)).filter(Column::Id.ne(connector.id));
    match others.filter(Column::Name.eq(&connector.name)).one(&change.txn).await? {
        Some(_) => Err(Error::invalid("name", "is another connector's").with_code(Code::Conflict)),
        None => Ok(()),
    }
}

fn audit_detail(connector: &Model) -> Value {
    json!({"name": connector.name, "url": connector.url, "header_names": connector.header_names})
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewConnector {
    #[schema(value_type = Name)]
    name: String,
    /// An MCP server's streamable HTTP endpoint.
    #[schema(value_type = HttpUrl)]
    url: String,
    /// Sent with every request. The values are sealed, and never shown again.
    #[schema(value_type = Option<HeaderSecrets>)]
    headers: Option<BTreeMap<String, Secret>>,
}

/// Add a connector
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org),
    request_body = NewConnector,
    responses((status = 201, body = Connector), Problem),
)]
#[post("/api/v1/orgs/{org}/connectors")]
async fn create_connector(app: Data<App>, org: InOrg<Manage>, body: Body) -> Result<Created<Connector>> {
    let new: NewConnector = body.json().await?;
    let id = ConnectorId::generate();
    let name = validate::name("name", &new.name)?;
    let url = checked_url(&app, &org, id, &new.url).await?;
    let mut connector = Model {
        id,
        org_id: org.id,
        name,
        url: url.shown,
        sealed_url: url.sealed,
        set_by_operator: org.login.user.platform_admin,
        header_names: Vec::new(),
        sealed_headers: None,
        version: 1,
        created_at: clock::now(),
    };
    set_headers(&app, &mut connector, new.headers.unwrap_or_default())?;
    let change = org.change(&app.db).await?;
    check_name_is_free(&change, &connector).await?;
    let connector = connector.into_active_model().insert(&change.txn).await?;
    change.record(AuditAction::ConnectorCreated, connector.id, audit_detail(&connector)).await?;
    change.commit().await?;
    Ok(created(connector.into()))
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
    Ok(Json(
        query.paging()?.newest_first::<ConnectorId, _>(&app.db, connectors, Column::Id).await?.map(Connector::from),
    ))
}

/// One connector
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, in_path::Connector),
    responses((status = 200, body = Connector), Problem),
)]
#[get("/api/v1/orgs/{org}/connectors/{connector}")]
async fn get_connector(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Json<Connector>> {
    Ok(Json(named(&app.db, org.id, &path).await?.into()))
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
    let connection =
        Connection::prepare(vec![named(&app.db, org.id, &path).await?], &app.master_key, &app.outbound)?.remove(0);
    let failed = |cause| Error::new(Code::ConnectorFailed, format!("The connector could not be used: {cause}."));
    Ok(Json(Page { items: connection.tools().await.map_err(failed)?, next_cursor: None }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ConnectorPatch {
    /// It cannot change while a guardrail relies on it.
    #[schema(value_type = Option<Name>)]
    name: Option<String>,
    /// The value that is shown keeps a sealed URL. Another origin drops the stored headers, unless `headers` comes with it.
    #[schema(value_type = Option<HttpUrl>)]
    url: Option<String>,
    /// Replaces them all.
    #[schema(value_type = Option<HeaderSecrets>)]
    headers: Option<BTreeMap<String, Secret>>,
}

/// Change a connector
#[utoipa::path(
    tag = "connectors",
    params(in_path::Org, in_path::Connector),
    request_body = ConnectorPatch,
    responses((status = 200, body = Connector), Problem),
)]
#[patch("/api/v1/orgs/{org}/connectors/{connector}")]
async fn update_connector(app: Data<App>, org: InOrg<Manage>, path: PathParams, body: Body) -> Result<Json<Connector>> {
    let (known, patch) = (named(&app.db, org.id, &path).await?, body.json::<ConnectorPatch>().await?);
    let url = match patch.url.filter(|url| url.trim() != known.url) {
        Some(url) => Some(checked_url(&app, &org, known.id, &url).await?),
        None => None,
    };
    let change = org.change(&app.db).await?;
    let mut connector = named(&change.txn, org.id, &path).await?;
    if let Some(name) = patch.name.filter(|name| *name != connector.name) {
        // A guardrail that stopped matching would let its tools run freely.
        let relies = |agent: &agent::Model| {
            agent.runtime.connectors().contains(&connector.id) && agent.guardrails.rely_on_name(&connector.name)
        };
        agents::refuse_if_any(&change.txn, org.id, relies, "has guardrails that name its connectors").await?;
        connector.name = validate::name("name", &name)?;
        check_name_is_free(&change, &connector).await?;
    }
    if let Some(url) = url {
        if !outbound::same_origin(&connector.url, &url.shown) {
            set_headers(&app, &mut connector, BTreeMap::new())?;
        }
        connector.url = url.shown;
        connector.sealed_url = url.sealed;
        connector.set_by_operator = org.login.user.platform_admin;
    }
    if let Some(headers) = patch.headers {
        set_headers(&app, &mut connector, headers)?;
    }
    connector.version += 1;
    let connector = connector.into_active_model().reset_all().update(&change.txn).await?;
    change.record(AuditAction::ConnectorUpdated, connector.id, audit_detail(&connector)).await?;
    change.commit().await?;
    Ok(Json(connector.into()))
}

/// Delete a connector that no agent uses
#[utoipa::path(tag = "connectors", params(in_path::Org, in_path::Connector), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/connectors/{connector}")]
async fn delete_connector(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let connector = named(&change.txn, org.id, &path).await?;
    agents::refuse_if_any(
        &change.txn,
        org.id,
        |agent| agent.runtime.connectors().contains(&connector.id),
        "uses this connector",
    )
    .await?;
    change.record(AuditAction::ConnectorDeleted, connector.id, audit_detail(&connector)).await?;
    connector.delete(&change.txn).await?;
    change.commit().await?;
    Ok(no_content())
}
