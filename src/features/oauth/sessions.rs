//! A consent's sessions: a code that works once, and then a refresh token that changes with each use.
//!
//! A code or a refresh token that is used a second time has been copied, so that ends its session.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::TimeDelta;
use sea_orm::sea_query::OnConflict;
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};
use serde_json::json;
use uuid::Uuid;

use super::authorization::{AuthorizationRequest, ValidRequest};
use super::{OAuthError, Params};
use crate::base::clock;
use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::base::limits::keyed_semaphore::KeyedSemaphore;
use crate::base::secrets::{Secret, fingerprint};
use crate::features::access::presented::{ACCESS_LIFETIME, Presented, Proof};
use crate::features::auth::logins::Login;
use crate::features::callers::name_caller;
use crate::model::audit::AuditAction;
use crate::model::enums::CallerKind;
use crate::model::ids::{CallerId, ConsentId, KeyId, OAuthSessionId, OrgId};
use crate::store::change::{Actor, Change};
use crate::store::entity::oauth_session::{Column, Entity, Model};
use crate::store::entity::{caller, oauth_client, oauth_consent};
use crate::store::{Db, json_row, sql};

const CODE_PREFIX: &str = "pto_";
const REFRESH_PREFIX: &str = "ptf_";
const CODE_LIFETIME: TimeDelta = TimeDelta::minutes(5);
const IDLE_LIFETIME: TimeDelta = TimeDelta::days(30);
/// Portico is not told when a member's own provider shuts them out, so they sign in again at least this often.
const MAX_LIFETIME: TimeDelta = TimeDelta::days(90);
const MAX_SESSIONS_PER_CONSENT: i64 = 50;

/// Records the member's consent, and gives the code of a new session.
pub(crate) async fn begin(
    change: &Change,
    client: &oauth_client::Model,
    login: &Login,
    request: &AuthorizationRequest,
    valid: ValidRequest,
) -> Result<Secret> {
    const DROP_OLDEST: &str = "
        DELETE FROM oauth_session WHERE id IN (SELECT id FROM oauth_session WHERE consent_id = $1 ORDER BY expires_at DESC OFFSET $2)";
    let user = &login.user;
    // The same each time, so that somebody who consents again finds their tasks.
    let caller_id = CallerId::from_uuid(fingerprint(&[b"oauth", client.id.as_bytes(), user.id.as_bytes()]));
    let named = caller::Model::named(
        client.org_id,
        caller_id,
        CallerKind::OAuth,
        &format!("{} for {}", client.name, user.email),
    );
    name_caller(
        &change.txn,
        caller::Model { subject: Some(user.email.clone()), actor: Some(client.name.clone()), ..named },
    )
    .await?;
    let now = clock::now();
    let consent = oauth_consent::Model {
        id: ConsentId::generate(),
        org_id: client.org_id,
        client_id: client.id,
        user_id: user.id,
        caller_id,
        created_at: now,
        last_used_at: None,
    };
    // The update changes nothing. It is there to return a consent that exists already.
    let keep = OnConflict::columns([oauth_consent::Column::ClientId, oauth_consent::Column::UserId])
        .update_column(oauth_consent::Column::CallerId)
        .to_owned();
    let consent = oauth_consent::Entity::insert(consent.into_active_model())
        .on_conflict(keep)
        .exec_with_returning(&change.txn)
        .await?;
    let drop_oldest = sql(DROP_OLDEST, [consent.id.into(), (MAX_SESSIONS_PER_CONSENT - 1).into()]);
    if change.txn.execute_raw(drop_oldest).await?.rows_affected() > 0 {
        outdate_tokens(change, client.key_id).await?;
    }
    let detail = json!({"client": client.id, "user": user.id, "resource": valid.resource});
    change.record(AuditAction::ConsentGiven, consent.id, detail).await?;

    let code = Secret::token(CODE_PREFIX);
    let session = Model {
        // A refresh token begins with it, so it must not be guessable.
        id: OAuthSessionId::from_uuid(Uuid::new_v4()),
        consent_id: consent.id,
        code_hash: code.hash().to_vec(),
        code_challenge: valid.code_challenge,
        redirect_uri: request.redirect_uri.clone(),
        resource: valid.resource,
        by_sso: login.sso_org_id.is_some(),
        refresh_hash: None,
        created_at: now,
        expires_at: now + CODE_LIFETIME,
    };
    session.into_active_model().insert(&change.txn).await?;
    Ok(code)
}

/// A session, found for the client that it belongs to.
pub(crate) struct Session {
    row: Model,
    client: oauth_client::Model,
}

/// What the token endpoint works with.
#[derive(Clone, Copy)]
pub(crate) struct Endpoint<'a> {
    pub(crate) db: &'a Db,
    pub(crate) base_url: &'a str,
    /// Where a change waits for its organization's lock, without a connection.
    pub(crate) changes: &'a KeyedSemaphore<OrgId>,
}

pub(crate) struct Issued {
    pub(crate) access: Presented,
    pub(crate) refresh_token: Secret,
}

fn invalid_grant(why: &str) -> OAuthError {
    OAuthError::new("invalid_grant", why)
}

fn unusable() -> OAuthError {
    invalid_grant("The code or token is unknown, used, expired or revoked, or is another client's.")
}

pub(crate) async fn redeem_code(
    endpoint: Endpoint<'_>,
    client_id: &str,
    params: &Params,
) -> Result<Issued, OAuthError> {
    let db = endpoint.db;
    let code = Secret::new(params.require("code")?);
    let row = Entity::find().filter(Column::CodeHash.eq(code.hash().to_vec())).one(db).await?;
    let session = Session::of_client(db, row, client_id).await?.ok_or_else(unusable)?;
    let verifier = params.require("code_verifier")?;
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Secret::new(verifier).hash().to_vec());
    if !(43..=128).contains(&verifier.len()) || challenge != session.row.code_challenge {
        return Err(invalid_grant("`code_verifier` does not match the code's challenge."));
    }
    if params.get("redirect_uri").is_some_and(|given| given != session.row.redirect_uri) {
        return Err(invalid_grant("`redirect_uri` is not the one that the code was sent to."));
    }
    session.advance(endpoint, None, params).await
}

pub(crate) async fn refresh(endpoint: Endpoint<'_>, client_id: &str, params: &Params) -> Result<Issued, OAuthError> {
    let token = Secret::new(params.require("refresh_token")?);
    let session = Session::find(endpoint.db, id_in(&token), client_id).await?.ok_or_else(unusable)?;
    session.advance(endpoint, Some(token.hash().to_vec()), params).await
}

/// The session that a refresh token is of, whether or not it is the current one.
pub(crate) fn id_in(token: &Secret) -> Option<OAuthSessionId> {
    token.expose().strip_prefix(REFRESH_PREFIX)?.split_once('.')?.0.parse().ok()
}

impl Session {
    pub(crate) async fn find(db: &Db, id: Option<OAuthSessionId>, client_id: &str) -> Result<Option<Self>> {
        let Some(id) = id else { return Ok(None) };
        Self::of_client(db, Entity::find_by_id(id).one(db).await?, client_id).await
    }

    async fn of_client(db: &Db, row: Option<Model>, client_id: &str) -> Result<Option<Self>> {
        let Some(row) = row.filter(|row| row.expires_at > clock::now()) else { return Ok(None) };
        let Some(consent) = oauth_consent::Entity::find_by_id(row.consent_id).one(db).await? else { return Ok(None) };
        let client = oauth_client::Entity::find_by_id(consent.client_id).one(db).await?;
        Ok(client.filter(|client| client.client_id == client_id).map(|client| Self { row, client }))
    }

    /// `presented` is the hash of the refresh token that was sent, or `None` for the code.
    async fn advance(
        self,
        endpoint: Endpoint<'_>,
        presented: Option<Vec<u8>>,
        params: &Params,
    ) -> Result<Issued, OAuthError> {
        const KEY_IS_LIVE: &str = "SELECT EXISTS (SELECT FROM live_key WHERE id = $1)::text";
        const ADVANCE: &str = "UPDATE oauth_session SET refresh_hash = $3, expires_at = $4 WHERE id = $1 AND refresh_hash IS NOT DISTINCT FROM $2";
        let db = endpoint.db;
        let resource = match (params.resource(endpoint.base_url)?, self.row.resource.clone()) {
            (Some(asked), Some(granted)) if asked != granted => {
                return Err(OAuthError::new("invalid_target", "`resource` is not the one that was authorized."));
            }
            (asked, granted) => granted.or(asked),
        };
        if !json_row::<bool>(db, sql(KEY_IS_LIVE, [self.client.key_id.into()])).await? {
            return Err(invalid_grant("The key that this client is bound to is inactive or has expired."));
        }
        let now = clock::now();
        let refresh_token = Secret::token(&format!("{REFRESH_PREFIX}{}.", self.row.id));
        let expires_at = (now + IDLE_LIFETIME).min(self.row.created_at + MAX_LIFETIME);
        let values = [self.row.id.into(), presented.into(), refresh_token.hash().to_vec().into(), expires_at.into()];
        if db.execute_raw(sql(ADVANCE, values)).await?.rows_affected() == 0 {
            self.end(endpoint, "reused").await?;
            return Err(unusable());
        }
        self.note_use(db).await;
        let access = Presented::short_lived(Proof::Session(self.row.id), resource.as_deref());
        Ok(Issued { access, refresh_token })
    }

    /// The old token has been spent by now, so a failure here must not keep the new one from its client.
    async fn note_use(&self, db: &Db) {
        const NOTE: &str = "
            UPDATE oauth_consent SET last_used_at = now()
            WHERE id = (SELECT id FROM oauth_consent WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED)";
        db.execute_raw(sql(NOTE, [self.row.consent_id.into()])).await.ok();
    }

    /// Its access tokens end too, at once. The consent stays.
    pub(crate) async fn end(&self, endpoint: Endpoint<'_>, why: &str) -> Result<()> {
        let _permit = endpoint.changes.take(self.client.org_id).await?;
        let change = Change::in_org(endpoint.db, Actor::caller(), self.client.org_id).await?;
        if Entity::delete_by_id(self.row.id).exec(&change.txn).await?.rows_affected > 0 {
            outdate_tokens(&change, self.client.key_id).await?;
            let detail = json!({"client": self.client.id, "why": why});
            change.record(AuditAction::OAuthSessionEnded, self.row.consent_id, detail).await?;
        }
        change.commit().await
    }
}

/// Makes each replica look the key's tokens up again before it admits another call.
pub(crate) async fn outdate_tokens(change: &Change, key_id: KeyId) -> Result<()> {
    change
        .txn
        .execute_raw(sql("UPDATE key_grant SET version = version + 1 WHERE key_id = $1", [key_id.into()]))
        .await?;
    Ok(())
}

pub(crate) fn prune_regularly(jobs: &BackgroundJobs, db: Db) {
    jobs.every("delete_old_oauth_sessions", Duration::from_secs(3600), db, async |db: Db| {
        Entity::delete_many().filter(Column::ExpiresAt.lt(clock::now() - ACCESS_LIFETIME * 2)).exec(&db).await?;
        Ok(())
    });
}
