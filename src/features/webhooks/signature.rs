//! The Standard Webhooks scheme. Each delivery has both kinds of signature: `v1`, which every library verifies
//! with a secret, and `v1a`, which needs only the public key set.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::base::secrets::hmac_sha256;
use crate::features::signing::{Keyring, WebhookKey};
use crate::model::ids::WebhookDeliveryId;

#[derive(Serialize, ToSchema)]
pub(crate) struct WebhookSecret {
    /// For any Standard Webhooks library. It starts with `whsec_`.
    pub(crate) secret: String,
}

impl WebhookSecret {
    pub(crate) async fn of(keyring: &Keyring, audience: Uuid) -> Result<Self> {
        let keys = keyring.webhook_keys().await?;
        let current = keys.first().ok_or_else(|| Error::internal("there is no webhook key"))?;
        Ok(Self { secret: format!("whsec_{}", BASE64_STANDARD.encode(current.secret_for(audience))) })
    }
}

pub(crate) fn headers(
    keys: &[WebhookKey],
    audience: Uuid,
    id: WebhookDeliveryId,
    payload: &str,
) -> [(&'static str, String); 3] {
    let timestamp = clock::now().timestamp();
    let signed = format!("{id}.{timestamp}.{payload}");
    let signatures = keys.iter().map(|key| {
        let symmetric = BASE64_STANDARD.encode(hmac_sha256(&key.secret_for(audience), signed.as_bytes()));
        format!("v1,{symmetric} v1a,{}", BASE64_STANDARD.encode(key.pair.sign(signed.as_bytes())))
    });
    [
        ("webhook-id", id.to_string()),
        ("webhook-timestamp", timestamp.to_string()),
        ("webhook-signature", signatures.collect::<Vec<_>>().join(" ")),
    ]
}
