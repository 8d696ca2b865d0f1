//! An organization's OAuth clients.

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::app::App;
use crate::api::extract::InOrg;
use crate::api::idempotency::Idempotent;
use crate::base::error::Result;
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::base::secrets::Secret;
use crate::engine::revocation::consents;
use crate::features::auth::permission::{ManageTrust, ReadSettings};
use crate::features::oauth::clients::{self, NewOAuthClient, OAuthClientPatch};
use crate::model::ids::{KeyId, OAuthClientId, OrgId};
use crate::store::entity::oauth_client::{Column, Model};

pub(super) fn configure(routes: &mut Routes) {
    routes.service(create_oauth_client).service(list_oauth_clients).service(get_oauth_client);
    routes.service(update_oauth_client).service(rotate_oauth_client_secret).service(delete_oauth_client);
}

#[derive(Serialize, ToSchema)]
struct OAuthClient {
    #[schema(value_type = Uuid)]
    id: OAuthClientId,
    name: String,
    #[schema(value_type = Uuid)]
    key_id: KeyId,
    /// What the client calls itself: `id`, or the URL of its metadata document.
    client_id: String,
    /// Shown once, when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_secret: Option<String>,
    public: bool,
    redirect_uris: Vec<String>,
    created_at: DateTime<Utc>,
}

impl OAuthClient {
    fn new(row: Model, secret: Option<Secret>) -> Self {
        let Model { id, name, key_id, client_id, secret_hash, redirect_uris, created_at, .. } = row;
        let client_secret = secret.map(|secret| secret.expose().to_owned());
        Self { id, name, key_id, client_id, client_secret, public: secret_hash.is_none(), redirect_uris, created_at }
    }
}

fn tagged(client: Model) -> Tagged<OAuthClient> {
    Tagged(Tag::of(&clients::audit_detail(&client)), OAuthClient::new(client, None))
}

async fn named(db: &impl ConnectionTrait, org_id: OrgId, path: &PathParams) -> Result<Model> {
    clients::find(db, org_id, path.id("client", "client")?).await
}

/// Register an OAuth client, and bind it to a key
#[utoipa::path(
    tag = "oauth",
    params(in_path::Org, Idempotent),
    request_body = NewOAuthClient,
    responses((status = 201, body = OAuthClient), Problem),
)]
#[post("/api/v1/orgs/{org}/oauth-clients")]
async fn create_oauth_client(
    app: Data<App>,
    org: InOrg<ManageTrust>,
    once: Idempotent,
    body: Body,
) -> Result<HttpResponse> {
    let make = async |new: NewOAuthClient| {
        let (client, secret) = new.prepare(org.id, &app.outbound).await?;
        let change = org.change(&app.db).await?;
        let client = clients::create(&change, client).await?;
        Ok((change, OAuthClient::new(client, secret)))
    };
    once.create(org.id, body, make).await
}

/// The OAuth clients
#[utoipa::path(tag = "oauth", params(in_path::Org, Paging), responses((status = 200, body = Page<OAuthClient>), Problem))]
#[get("/api/v1/orgs/{org}/oauth-clients")]
async fn list_oauth_clients(app: Data<App>, org: InOrg<ReadSettings>, query: Query) -> Result<Json<Page<OAuthClient>>> {
    let page = query.paging()?.newest_first::<OAuthClientId, _>(&app.db, clients::of_org(org.id), Column::Id).await?;
    Ok(Json(page.map(|client| OAuthClient::new(client, None))))
}

/// One OAuth client
#[utoipa::path(tag = "oauth", params(in_path::Org, in_path::Client), responses((status = 200, body = OAuthClient), Problem))]
#[get("/api/v1/orgs/{org}/oauth-clients/{client}")]
async fn get_oauth_client(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Tagged<OAuthClient>> {
    Ok(tagged(named(&app.db, org.id, &path).await?))
}

/// Change an OAuth client's name or redirect URIs
#[utoipa::path(
    tag = "oauth",
    params(in_path::Org, in_path::Client, IfMatch),
    request_body = OAuthClientPatch,
    responses((status = 200, body = OAuthClient), Problem),
)]
#[patch("/api/v1/orgs/{org}/oauth-clients/{client}")]
async fn update_oauth_client(
    app: Data<App>,
    org: InOrg<ManageTrust>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<OAuthClient>> {
    const READ_ONLY: ReadOnly = ReadOnly { fixed: &["id", "key_id", "client_id", "public"], ignored: &["created_at"] };
    let patch = body.update(&OAuthClient::new(named(&app.db, org.id, &path).await?, None), READ_ONLY).await?;
    let change = org.change(&app.db).await?;
    let client = named(&change.txn, org.id, &path).await?;
    if_match.check(tagged(client.clone()).0)?;
    let client = clients::update(&change, client, patch).await?;
    change.commit().await?;
    Ok(tagged(client))
}

/// Give an OAuth client a new secret, and end its old one
#[utoipa::path(tag = "oauth", params(in_path::Org, in_path::Client), responses((status = 200, body = OAuthClient), Problem))]
#[post("/api/v1/orgs/{org}/oauth-clients/{client}/rotate")]
async fn rotate_oauth_client_secret(
    app: Data<App>,
    org: InOrg<ManageTrust>,
    path: PathParams,
) -> Result<Json<OAuthClient>> {
    let change = org.change(&app.db).await?;
    let (client, secret) = clients::rotate_secret(&change, named(&change.txn, org.id, &path).await?).await?;
    change.commit().await?;
    Ok(Json(OAuthClient::new(client, Some(secret))))
}

/// Delete an OAuth client, with its consents and their open tasks
#[utoipa::path(tag = "oauth", params(in_path::Org, in_path::Client), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/oauth-clients/{client}")]
async fn delete_oauth_client(app: Data<App>, org: InOrg<ManageTrust>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    consents::delete_client(&change, named(&change.txn, org.id, &path).await?).await?;
    change.commit().await?;
    Ok(no_content())
}
