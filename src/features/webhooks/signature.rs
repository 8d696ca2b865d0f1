//! The Standard Webhooks scheme. Each delivery has both kinds of signature: `v1`, which every library verifies
//! with a secret, and `v1a`, which needs only the public key set.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, Utc};
use sea_orm::ConnectionTrait;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::base::secrets::hmac_sha256;
use crate::features::access::Access;
use crate::features::signing::{Keyring, WebhookKey};
use crate::model::audit::AuditAction;
use crate::model::ids::{CallerId, WebhookDeliveryId};
use crate::store::change::{Actor, Change};
use crate::store::entity::agent;
use crate::store::{Db, sql};

#[derive(Serialize, ToSchema)]
pub(crate) struct WebhookSecret {
    /// For any Standard Webhooks library. It starts with `whsec_`.
    pub(crate) secret: String,
}

impl WebhookSecret {
    pub(crate) async fn of(keyring: &Keyring, audience: Uuid) -> Result<Self> {
        let keys = keyring.webhook_keys().await?;
        let current = keys.first().ok_or_else(|| Error::internal("there is no webhook key"))?;
        let secret = current.secret_for(audience, keyring.generations(audience).await?[0]);
        Ok(Self { secret: format!("whsec_{}", BASE64_STANDARD.encode(secret)) })
    }
}

/// Gives one caller a new secret. Until `overlap_until`, its deliveries are signed with the old one too.
pub(crate) async fn rotate(
    change: &Change,
    agent: &agent::Model,
    caller_id: CallerId,
    audience: Uuid,
    overlap_until: DateTime<Utc>,
) -> Result<()> {
    const ROTATE: &str = "
        INSERT INTO webhook_secret AS s VALUES ($1, $2, 1, $3)
        ON CONFLICT (audience) DO UPDATE SET generation = s.generation + 1, overlap_until = excluded.overlap_until";
    change.txn.execute_raw(sql(ROTATE, [audience.into(), agent.org_id.into(), overlap_until.into()])).await?;
    let detail = json!({"caller": caller_id, "overlap_until": overlap_until});
    change.record(AuditAction::WebhookSecretRotated, &agent.slug, detail).await
}

/// The same, when the caller asks for it.
pub(crate) async fn rotate_own(db: &Db, caller: &Access, overlap_until: DateTime<Utc>) -> Result<()> {
    let change = Change::unlocked(db, Actor::caller(), caller.org_id()).await?;
    rotate(&change, &caller.agent, caller.caller_id, super::audience_of(caller), overlap_until).await?;
    change.commit().await
}

pub(crate) fn headers(
    keys: &[WebhookKey],
    audience: Uuid,
    generations: &[i32],
    id: WebhookDeliveryId,
    payload: &str,
) -> [(&'static str, String); 3] {
    let timestamp = clock::now().timestamp();
    let signed = format!("{id}.{timestamp}.{payload}");
    let signatures = keys.iter().map(|key| {
        let symmetric = |generation: &i32| {
            format!(
                "v1,{} ",
                BASE64_STANDARD.encode(hmac_sha256(&key.secret_for(audience, *generation), signed.as_bytes()))
            )
        };
        let symmetric: String = generations.iter().map(symmetric).collect();
        format!("{symmetric}v1a,{}", BASE64_STANDARD.encode(key.pair.sign(signed.as_bytes())))
    });
    [
        ("webhook-id", id.to_string()),
        ("webhook-timestamp", timestamp.to_string()),
        ("webhook-signature", signatures.collect::<Vec<_>>().join(" ")),
    ]
}
