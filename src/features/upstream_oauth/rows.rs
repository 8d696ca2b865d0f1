//! The table `upstream_token`.

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::{ConnectionTrait, FromQueryResult};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Client, Upstream, in_the_clear};
use crate::base::error::Result;
use crate::base::outbound::oauth::Tokens;
use crate::base::secrets::{MasterKey, Secret};
use crate::base::{clock, json};
use crate::model::ids::UpstreamTokenId;
use crate::store::sql;

/// A token is renewed this long before it ends, or a fifth of its life if that is less.
const RENEW_AHEAD: TimeDelta = TimeDelta::seconds(60);
const LONGEST_LIFE: TimeDelta = TimeDelta::days(3650);

#[derive(FromQueryResult)]
pub(super) struct Row {
    pub(super) id: UpstreamTokenId,
    pub(super) version: Uuid,
    sealed_tokens: Option<Vec<u8>>,
    pub(super) failure: Option<String>,
    pub(super) lost: bool,
    pub(super) consented_at: Option<DateTime<Utc>>,
}

/// What a row has sealed.
#[derive(Serialize, Deserialize)]
pub(super) struct Held {
    pub(super) client: Client,
    #[serde(serialize_with = "in_the_clear")]
    pub(super) access_token: Option<Secret>,
    #[serde(serialize_with = "in_the_clear")]
    pub(super) refresh_token: Option<Secret>,
    pub(super) renew_at: DateTime<Utc>,
    pub(super) expires_at: DateTime<Utc>,
}

impl Held {
    /// A token with no stated life is used until it is refused.
    pub(super) fn new(client: Client, tokens: Tokens) -> Self {
        let life = tokens.expires_in.and_then(|life| TimeDelta::from_std(life).ok());
        let life = life.map_or(LONGEST_LIFE, |life| life.min(LONGEST_LIFE));
        let expires_at = clock::now() + life;
        Self {
            client,
            access_token: Some(tokens.access_token),
            refresh_token: tokens.refresh_token,
            renew_at: expires_at - RENEW_AHEAD.min(life / 5),
            expires_at,
        }
    }

    pub(super) fn seal(&self, key: &MasterKey, id: UpstreamTokenId) -> Vec<u8> {
        key.seal(id, &Secret::new(json::text(self)))
    }
}

impl Row {
    pub(super) fn held(&self, key: &MasterKey) -> Result<Option<Held>> {
        let Some(sealed) = &self.sealed_tokens else { return Ok(None) };
        Ok(Some(serde_json::from_str(key.open(self.id, sealed)?.expose())?))
    }
}

pub(super) async fn find_all(db: &impl ConnectionTrait, ids: Vec<UpstreamTokenId>) -> Result<Vec<Row>> {
    const FIND: &str =
        "SELECT id, version, sealed_tokens, failure, lost, consented_at FROM upstream_token WHERE id = ANY($1)";
    Ok(Row::find_by_statement(sql(FIND, [ids.into()])).all(db).await?)
}

pub(super) async fn find(db: &impl ConnectionTrait, id: UpstreamTokenId) -> Result<Option<Row>> {
    Ok(find_all(db, vec![id]).await?.pop())
}

/// Makes a row with no tokens yet, for replicas to take turns on.
pub(super) async fn add_empty(db: &impl ConnectionTrait, upstream: &Upstream) -> Result<()> {
    const ADD: &str = "INSERT INTO upstream_token (id, org_id, resource_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    db.execute_raw(sql(ADD, [upstream.id.into(), upstream.resource.org_id.into(), upstream.resource.id.into()]))
        .await?;
    Ok(())
}

pub(super) async fn store_consent(db: &impl ConnectionTrait, upstream: &Upstream, sealed: Vec<u8>) -> Result<()> {
    const STORE: &str = "
        INSERT INTO upstream_token (id, org_id, resource_id, sealed_tokens, consented_at) VALUES ($1, $2, $3, $4, now())
        ON CONFLICT (id) DO UPDATE SET version = excluded.version, sealed_tokens = $4, leased_until = NULL,
            failure = NULL, lost = false, consented_at = now(), updated_at = now()";
    let Upstream { id, resource, .. } = upstream;
    db.execute_raw(sql(STORE, [(*id).into(), resource.org_id.into(), resource.id.into(), sealed.into()])).await?;
    Ok(())
}

/// Gives whether this replica may now renew the tokens that it has read. The lease outlasts the slowest renewal.
pub(super) async fn take_lease(db: &impl ConnectionTrait, row: &Row) -> Result<bool> {
    const TAKE: &str = "
        UPDATE upstream_token SET leased_until = now() + interval '45 seconds'
        WHERE id = $1 AND version = $2 AND (leased_until IS NULL OR leased_until < now())";
    Ok(db.execute_raw(sql(TAKE, [row.id.into(), row.version.into()])).await?.rows_affected() == 1)
}

/// What came of a renewal.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    /// `None` leaves the tokens as they are.
    pub(super) sealed: Option<Vec<u8>>,
    pub(super) failure: Option<String>,
    pub(super) lost: bool,
}

/// It does nothing if the row has since been deleted, or been given a new consent.
pub(super) async fn end_lease(db: &impl ConnectionTrait, row: &Row, outcome: Outcome) -> Result<()> {
    const END: &str = "
        UPDATE upstream_token SET version = gen_random_uuid(), sealed_tokens = coalesce($3, sealed_tokens), failure = $4,
            lost = $5, leased_until = NULL, updated_at = now()
        WHERE id = $1 AND version = $2";
    let Outcome { sealed, failure, lost } = outcome;
    db.execute_raw(sql(END, [row.id.into(), row.version.into(), sealed.into(), failure.into(), lost.into()])).await?;
    Ok(())
}

pub(super) async fn clear_failure(db: &impl ConnectionTrait, id: UpstreamTokenId, version: Uuid) -> Result<()> {
    const CLEAR: &str = "UPDATE upstream_token SET failure = NULL, lost = false WHERE id = $1 AND version = $2";
    db.execute_raw(sql(CLEAR, [id.into(), version.into()])).await?;
    Ok(())
}

/// Deletes a resource's tokens, apart from those of the settings that it has now. Gives whether there were any.
pub(crate) async fn forget_all_but(
    db: &impl ConnectionTrait,
    resource_id: impl Into<Uuid>,
    current: Option<&Upstream>,
) -> Result<bool> {
    const FORGET: &str = "DELETE FROM upstream_token WHERE resource_id = $1 AND id IS DISTINCT FROM $2";
    let resource_id: Uuid = resource_id.into();
    let kept = current.map(|upstream| upstream.id);
    Ok(db.execute_raw(sql(FORGET, [resource_id.into(), kept.into()])).await?.rows_affected() > 0)
}
