//! The platform's signing keys, and their rotation.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::app::App;
use super::extract::PlatformAdmin;
use crate::api::idempotency::Idempotent;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, caching, in_path, no_content};
use crate::features::signing;
use crate::features::signing::{jwk, published};
use crate::model::enums::KeyPurpose;
use crate::model::ids::SigningKeyId;
use crate::store::entity::signing_key::{Column, Model};

const DEFAULT_PURPOSE: KeyPurpose = KeyPurpose::Card;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_jwks).service(list_signing_keys).service(rotate_signing_key).service(withdraw_signing_key);
}

/// The public keys that verify cards and `Portico-Caller` (ES256), and webhooks (Ed25519)
#[utoipa::path(tag = "a2a", security(()), responses((status = 200, body = Object), (status = 304), Problem))]
#[get("/.well-known/jwks.json")]
async fn get_jwks(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    let mut keys = published().all(&app.db).await?;
    keys.sort_by_key(|key| key.purpose != KeyPurpose::Card);
    let set = json!({"keys": keys.iter().map(jwk).collect::<Value>()});
    Ok(caching::public_document(&request, &set, &set.to_string()))
}

#[derive(Serialize, ToSchema)]
struct SigningKey {
    /// Its `kid`.
    #[schema(value_type = Uuid)]
    id: SigningKeyId,
    purpose: KeyPurpose,
    created_at: DateTime<Utc>,
    /// Null for the current key.
    published_until: Option<DateTime<Utc>>,
}

impl From<Model> for SigningKey {
    fn from(Model { id, purpose, created_at, published_until, .. }: Model) -> Self {
        Self { id, purpose, created_at, published_until }
    }
}

/// The published signing keys
#[utoipa::path(tag = "platform", params(Paging), responses((status = 200, body = Page<SigningKey>), Problem))]
#[get("/api/platform/signing-keys")]
async fn list_signing_keys(app: Data<App>, _: PlatformAdmin, query: Query) -> Result<Json<Page<SigningKey>>> {
    Ok(Json(
        query.paging()?.newest_first::<SigningKeyId, _>(&app.db, published(), Column::Id).await?.map(SigningKey::from),
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    #[schema(default = json!(DEFAULT_PURPOSE))]
    purpose: Option<KeyPurpose>,
}

/// Rotate a signing key
///
/// The old one stays published for 7 days.
#[utoipa::path(
    tag = "platform",
    params(Idempotent), request_body = Option<Rotation>,
    responses((status = 201, body = SigningKey), Problem),
)]
#[post("/api/platform/signing-keys")]
async fn rotate_signing_key(
    app: Data<App>,
    admin: PlatformAdmin,
    once: Idempotent,
    body: Body,
) -> Result<HttpResponse> {
    let make = async |Rotation { purpose }| {
        let change = admin.change(&app.db).await?;
        let key = signing::rotate(&change, purpose.unwrap_or(DEFAULT_PURPOSE), &app.master_key).await?;
        Ok((change, SigningKey::from(key)))
    };
    once.create(admin.0.user().id, body, make).await
}

/// Withdraw a retired key at once, as after a leak
#[utoipa::path(tag = "platform", params(in_path::SigningKey), responses((status = 204), Problem))]
#[delete("/api/platform/signing-keys/{signing_key}")]
async fn withdraw_signing_key(app: Data<App>, admin: PlatformAdmin, path: PathParams) -> Result<HttpResponse> {
    let change = admin.change(&app.db).await?;
    signing::withdraw(&change, path.id("signing_key", "signing key")?).await?;
    change.commit().await?;
    Ok(no_content())
}
