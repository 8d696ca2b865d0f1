//! Gives a key a new secret. The key stays the same caller, and its old secret works for a while.

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::{ActiveModelTrait, ConnectionTrait, IntoActiveModel};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::base::clock;
use crate::base::duration::TimeLimit;
use crate::base::error::{Error, Result};
use crate::base::secrets::Secret;
use crate::model::audit::AuditAction;
use crate::model::ids::KeyId;
use crate::store::change::Change;
use crate::store::entity::api_key::Model;
use crate::store::{Db, sql};

const DEFAULT_OVERLAP: TimeLimit = TimeLimit::seconds(24 * 3600);
const MAX_OVERLAP: TimeLimit = TimeLimit::seconds(90 * 24 * 3600);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretRotation {
    /// How long the old secret goes on working, up to 90 days. Here `0` ends it at once.
    #[schema(default = json!(DEFAULT_OVERLAP))]
    overlap: Option<TimeLimit>,
}

impl SecretRotation {
    pub(crate) fn overlap_until(&self) -> Result<DateTime<Utc>> {
        let seconds = self.overlap.unwrap_or(DEFAULT_OVERLAP).as_seconds();
        if seconds > MAX_OVERLAP.as_seconds() {
            return Err(Error::invalid("overlap", format!("must be at most {MAX_OVERLAP}")));
        }
        Ok(clock::now() + TimeDelta::seconds(seconds.cast_signed()))
    }
}

/// The secret that a key had before its last rotation.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct OldSecret {
    /// Its last four characters.
    hint: String,
    rotated_at: DateTime<Utc>,
    expires_at: DateTime<Utc>,
    /// Since the rotation. Up to 15 seconds behind.
    last_used_at: Option<DateTime<Utc>>,
}

/// A key has two secrets at most, so one that was already old ends at once.
pub(crate) async fn rotate(
    change: &Change,
    key: Model,
    secret: &Secret,
    overlap_until: DateTime<Utc>,
) -> Result<Model> {
    // The grants' new versions make each replica read the key again, and learn when its old secret ends.
    const RETIRE: &str = "
        WITH grants AS (UPDATE key_grant SET version = version + 1 WHERE key_id = $1)
        INSERT INTO old_secret (key_id, hash, hint, rotated_at, expires_at) VALUES ($1, $2, $3, now(), $4)
        ON CONFLICT (key_id) DO UPDATE SET hash = excluded.hash, hint = excluded.hint, rotated_at = excluded.rotated_at,
            expires_at = excluded.expires_at, last_used_at = NULL";
    let values = [key.id.into(), key.key_hash.clone().into(), key.hint.clone().into(), overlap_until.into()];
    change.txn.execute_raw(sql(RETIRE, values)).await?;
    change.record(AuditAction::KeyRotated, key.id, json!({"name": key.name, "overlap_until": overlap_until})).await?;
    let key = Model { key_hash: secret.hash().to_vec(), hint: secret.hint(), ..key };
    Ok(key.into_active_model().reset_all().update(&change.txn).await?)
}

pub(crate) async fn note_use_of_old_secret(db: &Db, key_id: KeyId) -> Result<()> {
    // A row that is being changed is passed over, so that a call never waits for it.
    const NOTE: &str = "
        UPDATE old_secret SET last_used_at = now() WHERE key_id = (
            SELECT key_id FROM old_secret WHERE key_id = $1 AND (last_used_at IS NULL OR last_used_at < now() - interval '5 s')
            FOR NO KEY UPDATE SKIP LOCKED
        )";
    db.execute_raw(sql(NOTE, [key_id.into()])).await?;
    Ok(())
}
