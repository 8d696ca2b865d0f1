//! Makes a create safe to repeat. Its reply is stored under the request's `Idempotency-Key`, in the transaction that makes
//! the resource, so no crash or race can make a second one.

use std::future::{Ready, ready};
use std::time::Duration;

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::{FromRequest, HttpRequest, HttpResponse};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use sea_orm::ConnectionTrait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};
use uuid::Uuid;

use super::app::app_of;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::{header, header_parameter};
use crate::base::jobs::BackgroundJobs;
use crate::base::json;
use crate::base::secrets::fingerprint;
use crate::store::change::Change;
use crate::store::{Db, json_param, json_rows, sql};

const HEADER: &str = "Idempotency-Key";
const MAX_KEY_BYTES: usize = 255;
/// The fields of a reply that hold a secret.
const SHOWN_ONCE: [&str; 3] = ["key", "token", "client_secret"];

pub(crate) struct Idempotent {
    request: HttpRequest,
    status: StatusCode,
}

/// One request under one key.
struct Claim {
    owner_id: Uuid,
    key: Uuid,
    request: Uuid,
}

impl Idempotent {
    /// For a request that makes no resource of its own.
    pub(crate) fn answering_ok(self) -> Self {
        Self { status: StatusCode::OK, ..self }
    }

    /// `make` gives its change, not yet committed, and the reply. `owner` is whose keys this one is among: an
    /// organization or a user.
    pub(crate) async fn create<New: DeserializeOwned, Reply: Serialize>(
        self,
        owner: impl Into<Uuid>,
        body: Body,
        make: impl AsyncFnOnce(New) -> Result<(Change, Reply)>,
    ) -> Result<HttpResponse> {
        let body = body.checked_object().await?;
        let content = json::sorted(body.text());
        self.create_from(owner, &[content.as_bytes()], async { make(json::typed(body, "body")?).await }).await
    }

    /// The same for a request whose `content` is not JSON.
    pub(crate) async fn create_from<Reply: Serialize>(
        self,
        owner: impl Into<Uuid>,
        content: &[&[u8]],
        make: impl Future<Output = Result<(Change, Reply)>>,
    ) -> Result<HttpResponse> {
        let claim = self.claim(owner.into(), content)?;
        self.once(claim, make.map(|made| made.map(|(change, reply)| (change, json!(reply)))).boxed_local()).await
    }

    fn claim(&self, owner_id: Uuid, content: &[&[u8]]) -> Result<Option<Claim>> {
        let Some(key) = header(&self.request, HEADER) else { return Ok(None) };
        if key.len() > MAX_KEY_BYTES {
            return Err(Error::invalid(HEADER, format!("is longer than the limit of {MAX_KEY_BYTES} bytes")));
        }
        // The key, which is not stored, salts the digest of a request that may hold a secret.
        let request = fingerprint(&[&[key, self.request.path().as_bytes()], content].concat());
        Ok(Some(Claim { owner_id, key: fingerprint(&[key]), request }))
    }

    async fn once(
        self,
        claim: Option<Claim>,
        make: LocalBoxFuture<'_, Result<(Change, Value)>>,
    ) -> Result<HttpResponse> {
        let db = &app_of(&self.request).db;
        let mut response = HttpResponse::build(self.status);
        let Some(claim) = claim else {
            let (change, reply) = make.await?;
            change.commit().await?;
            return Ok(response.json(reply));
        };
        let earlier = match claim.earlier_reply(db).await? {
            Some(earlier) => earlier,
            None => match claim.commit(make).await {
                Ok(reply) => return Ok(response.json(reply)),
                // A twin of this request may have won, and be the cause.
                Err(error) => claim.earlier_reply(db).await?.ok_or(error)?,
            },
        };
        Ok(response.insert_header(("idempotent-replayed", "true")).json(earlier))
    }
}

impl Claim {
    async fn earlier_reply(&self, db: &Db) -> Result<Option<Value>> {
        const FIND: &str =
            "SELECT json_build_array(request, reply)::text FROM idempotent_reply WHERE owner_id = $1 AND key = $2";
        match json_rows::<(Uuid, Value)>(db, sql(FIND, [self.owner_id.into(), self.key.into()])).await?.pop() {
            Some((request, _)) if request != self.request => Err(reused()),
            found => Ok(found.map(|(_, reply)| reply)),
        }
    }

    async fn commit(&self, make: LocalBoxFuture<'_, Result<(Change, Value)>>) -> Result<Value> {
        const STORE: &str = "INSERT INTO idempotent_reply VALUES ($1, $2, $3, $4::json) ON CONFLICT DO NOTHING";
        let (change, reply) = make.await?;
        let mut stored = reply.as_object().cloned().unwrap_or_default();
        stored.retain(|field, _| !SHOWN_ONCE.contains(&field.as_str()));
        let values = [self.owner_id.into(), self.key.into(), self.request.into(), json_param(&stored)];
        if change.txn.execute_raw(sql(STORE, values)).await?.rows_affected() == 0 {
            return Err(reused());
        }
        change.commit().await?;
        Ok(reply)
    }
}

fn reused() -> Error {
    Error::new(Code::RequestIdReused, "This Idempotency-Key was already used for another request.")
}

pub(crate) fn prune_regularly(jobs: &BackgroundJobs, db: Db) {
    jobs.every("delete_old_idempotency_keys", Duration::from_secs(300), db, async |db: Db| {
        db.execute_unprepared("DELETE FROM idempotent_reply WHERE created_at < now() - interval '24 hours'").await?;
        Ok(())
    });
}

impl FromRequest for Idempotent {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Ok(Self { request: request.clone(), status: StatusCode::CREATED }))
    }
}

impl IntoParams for Idempotent {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let meaning = "Up to 255 bytes. For 24 hours, the same request under it gets the first reply, less any secret.";
        vec![header_parameter(HEADER, meaning)]
    }
}
