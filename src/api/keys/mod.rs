//! API keys.

mod grants;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, delete, get, patch, post};
use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use serde::Serialize;
use utoipa::ToSchema;

use super::app::App;
use super::extract::InOrg;
use crate::api::idempotency::Idempotent;
use crate::base::error::Result;
use crate::base::http::body::{Body, ReadOnly};
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::versions::{IfMatch, Tag, Tagged};
use crate::base::http::{PathParams, in_path, no_content};
use crate::base::secrets::{self, Secret};
use crate::engine::revocation;
use crate::features::auth::permission::{Manage, ManageTrust, OrgRights, ReadBasics, ReadSettings};
use crate::features::keys::grants::KeyUse;
use crate::features::keys::rotation::{self, OldSecret, SecretRotation};
use crate::features::keys::{self, KeyPatch, KeyStatus, NewKey};
use crate::model::ids::KeyId;
use crate::model::labels::{LabelMap, Labels};
use crate::store::change::Change;
use crate::store::entity::api_key;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(create_key).service(list_keys).service(get_key).service(update_key).service(revoke_key);
    routes.service(rotate_key).configure(grants::configure);
}

#[derive(Serialize, ToSchema)]
struct Key {
    #[schema(value_type = Uuid)]
    id: KeyId,
    name: String,
    /// Shown once, when the key is made or rotated.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// Left out for the `finance` role.
    #[serde(flatten)]
    details: Option<KeyDetails>,
}

#[derive(Serialize, ToSchema)]
struct KeyDetails {
    /// The key's last four characters.
    hint: String,
    /// The slugs of the agents that it is granted.
    agents: Vec<String>,
    /// On any agent. Up to 15 seconds behind.
    last_used_at: Option<DateTime<Utc>>,
    /// Null if it has never been rotated.
    old_secret: Option<OldSecret>,
    status: KeyStatus,
    active: bool,
    scopes: Vec<String>,
    #[schema(value_type = LabelMap)]
    labels: Labels,
    /// Made under support access, and revoked when that ends.
    by_support: bool,
    expires_at: Option<DateTime<Utc>>,
    created_at: DateTime<Utc>,
}

impl Key {
    fn seen_by(rights: OrgRights, key: api_key::Model, key_use: KeyUse) -> Self {
        let details = rights.has::<ReadSettings>().then_some(KeyDetails {
            status: KeyStatus::of(&key),
            hint: key.hint,
            agents: key_use.agents,
            last_used_at: key_use.last_used_at,
            old_secret: key_use.old_secret,
            active: key.active,
            scopes: key.scopes,
            labels: key.labels,
            by_support: key.by_support,
            expires_at: key.expires_at,
            created_at: key.created_at,
        });
        Self { id: key.id, name: key.name, key: None, details }
    }
}

async fn describe(db: &impl ConnectionTrait, rights: OrgRights, page: Page<api_key::Model>) -> Result<Page<Key>> {
    let mut uses = keys::grants::use_of(db, page.items.iter().map(|key| key.id).collect()).await?;
    Ok(page.map(|key| {
        let key_use = uses.remove(&key.id).unwrap_or_default();
        Key::seen_by(rights, key, key_use)
    }))
}

async fn describe_one(db: &impl ConnectionTrait, rights: OrgRights, key: api_key::Model) -> Result<Key> {
    Ok(describe(db, rights, Page { items: vec![key], next_cursor: None }).await?.items.remove(0))
}

/// It reads before the commit, so that no failure can leave a secret that was never shown.
async fn with_secret(change: Change, rights: OrgRights, key: api_key::Model, secret: &Secret) -> Result<(Change, Key)> {
    let key = describe_one(&change.txn, rights, key).await?;
    Ok((change, Key { key: Some(secret.expose().to_owned()), ..key }))
}

fn tag_of(key: &api_key::Model) -> Tag {
    Tag::of(&keys::settings(key))
}

/// Make an API key, and grant it
#[utoipa::path(
    tag = "keys",
    params(in_path::Org, Idempotent),
    request_body = NewKey,
    responses((status = 201, body = Key), Problem),
)]
#[post("/api/v1/orgs/{org}/keys")]
async fn create_key(app: Data<App>, org: InOrg<Manage>, once: Idempotent, body: Body) -> Result<HttpResponse> {
    let make = async |new| {
        let new = NewKey { support_until: org.rights.support_until(), ..new };
        let secret = Secret::token(secrets::API_KEY_PREFIX);
        let change = org.change(&app.db).await?;
        let key = keys::create(&change, org.id, new, &secret).await?;
        with_secret(change, org.rights, key, &secret).await
    };
    once.create(org.id, body, make).await
}

/// The keys that have not been revoked
#[utoipa::path(tag = "keys", params(in_path::Org, Paging), responses((status = 200, body = Page<Key>), Problem))]
#[get("/api/v1/orgs/{org}/keys")]
async fn list_keys(app: Data<App>, org: InOrg<ReadBasics>, query: Query) -> Result<Json<Page<Key>>> {
    let page = query.paging()?.newest_first::<KeyId, _>(&app.db, keys::of_org(org.id), api_key::Column::Id).await?;
    Ok(Json(describe(&app.db, org.rights, page).await?))
}

/// One key
#[utoipa::path(tag = "keys", params(in_path::Org, in_path::Key), responses((status = 200, body = Key), Problem))]
#[get("/api/v1/orgs/{org}/keys/{key}")]
async fn get_key(app: Data<App>, org: InOrg<ReadSettings>, path: PathParams) -> Result<Tagged<Key>> {
    let key = keys::find(&app.db, org.id, path.id("key", "key")?).await?;
    Ok(Tagged(tag_of(&key), describe_one(&app.db, org.rights, key).await?))
}

/// Rename, label, deactivate or reactivate a key, or move its expiry
#[utoipa::path(
    tag = "keys",
    params(in_path::Org, in_path::Key, IfMatch),
    request_body = KeyPatch,
    responses((status = 200, body = Key), Problem),
)]
#[patch("/api/v1/orgs/{org}/keys/{key}")]
async fn update_key(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    if_match: IfMatch,
    body: Body,
) -> Result<Tagged<Key>> {
    const READ_ONLY: ReadOnly = ReadOnly {
        fixed: &["id", "agents", "scopes"],
        ignored: &["hint", "last_used_at", "old_secret", "status", "by_support", "created_at"],
    };
    let shown = describe_one(&app.db, org.rights, keys::find(&app.db, org.id, path.id("key", "key")?).await?).await?;
    let patch: KeyPatch = body.update(&shown, READ_ONLY).await?;
    let change = org.change(&app.db).await?;
    let key = keys::find(&change.txn, org.id, path.id("key", "key")?).await?;
    if_match.check(tag_of(&key))?;
    let key = keys::update(&change, key, patch).await?;
    change.commit().await?;
    Ok(Tagged(tag_of(&key), describe_one(&app.db, org.rights, key).await?))
}

/// Give a key a new secret
///
/// It stays the same caller, with its tasks, contexts, grants, budgets and usage. Under support access, only a key that was
/// made under it can be rotated.
#[utoipa::path(
    tag = "keys",
    params(in_path::Org, in_path::Key, Idempotent),
    request_body = Option<SecretRotation>,
    responses((status = 200, body = Key), Problem),
)]
#[post("/api/v1/orgs/{org}/keys/{key}/rotate")]
async fn rotate_key(
    app: Data<App>,
    org: InOrg<Manage>,
    path: PathParams,
    once: Idempotent,
    body: Body,
) -> Result<HttpResponse> {
    let make = async |asked: SecretRotation| {
        let change = org.change(&app.db).await?;
        let key = keys::find(&change.txn, org.id, path.id("key", "key")?).await?;
        if !key.by_support {
            // The secret would outlast support access, and read its caller's conversations.
            org.rights.require::<ManageTrust>()?;
        }
        let secret = Secret::token(secrets::API_KEY_PREFIX);
        let key = rotation::rotate(&change, key, &secret, asked.overlap_until()?).await?;
        with_secret(change, org.rights, key, &secret).await
    };
    once.answering_ok().create(org.id, body, make).await
}

/// Revoke a key for good, and cancel its open tasks
#[utoipa::path(tag = "keys", params(in_path::Org, in_path::Key), responses((status = 204), Problem))]
#[delete("/api/v1/orgs/{org}/keys/{key}")]
async fn revoke_key(app: Data<App>, org: InOrg<Manage>, path: PathParams) -> Result<HttpResponse> {
    let change = org.change(&app.db).await?;
    let key = keys::find(&change.txn, org.id, path.id("key", "key")?).await?;
    revocation::keys::revoke(&change, key).await?;
    change.commit().await?;
    Ok(no_content())
}
