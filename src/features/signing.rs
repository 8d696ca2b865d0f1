//! The platform's signing keys. One signs cards and callers' JWTs, and the other webhooks.

use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use chrono::TimeDelta;
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, IntoActiveModel, ModelTrait, QueryFilter, QueryOrder, Select,
};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::base::cache::sync::Cache;
use crate::base::clock;
use crate::base::error::{Code, Error, OrInternal, Result};
use crate::base::secrets::{MasterKey, Secret, fingerprint, hmac_sha256};
use crate::model::audit::AuditAction;
use crate::model::enums::KeyPurpose;
use crate::model::ids::SigningKeyId;
use crate::store::change::Change;
use crate::store::entity::signing_key::{Column, Entity, Model};
use crate::store::{Db, json_rows, sql};

/// How long a key stays published after it is rotated out.
const RETIRED_KEY_LIFETIME: TimeDelta = TimeDelta::days(7);

/// Every key that verifiers may still meet, newest first.
pub(crate) fn published() -> Select<Entity> {
    let in_date = Condition::any().add(Column::PublishedUntil.is_null()).add(Column::PublishedUntil.gt(clock::now()));
    Entity::find().filter(in_date).order_by_desc(Column::Id)
}

/// Makes a current key for each purpose that has none.
pub(crate) async fn ensure_keys(db: &impl ConnectionTrait, master_key: &MasterKey) -> Result<()> {
    let keys = [generate(KeyPurpose::Card, master_key)?, generate(KeyPurpose::Webhook, master_key)?];
    let insert = Entity::insert_many(keys.map(IntoActiveModel::into_active_model));
    insert.on_conflict(OnConflict::new().do_nothing().to_owned()).exec_without_returning(db).await?;
    Ok(())
}

/// Retires the current key for `purpose`, and gives the new one.
pub(crate) async fn rotate(change: &Change, purpose: KeyPurpose, master_key: &MasterKey) -> Result<Model> {
    let current = Column::Purpose.eq(purpose).and(Column::PublishedUntil.is_null());
    let retire =
        Entity::update_many().col_expr(Column::PublishedUntil, Expr::value(clock::now() + RETIRED_KEY_LIFETIME));
    retire.filter(current.clone()).exec(&change.txn).await?;
    ensure_keys(&change.txn, master_key).await?;
    let key =
        Entity::find().filter(current).one(&change.txn).await?.ok_or_else(|| Error::internal("no key was made"))?;
    change.record(AuditAction::SigningKeyRotated, key.id, json!({"purpose": purpose})).await?;
    Ok(key)
}

/// Stops publishing a retired key at once.
pub(crate) async fn withdraw(change: &Change, id: SigningKeyId) -> Result<()> {
    let key = Entity::find_by_id(id).one(&change.txn).await?;
    let key = key.ok_or_else(|| Error::not_found("signing key"))?;
    if key.published_until.is_none() {
        return Err(Error::new(Code::Conflict, "This is the current key. Rotate it first."));
    }
    change.record(AuditAction::SigningKeyWithdrawn, key.id, json!({"purpose": key.purpose})).await?;
    key.delete(&change.txn).await?;
    Ok(())
}

fn generate(purpose: KeyPurpose, master_key: &MasterKey) -> Result<Model> {
    let generated = match purpose {
        KeyPurpose::Card => EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)
            .and_then(|pair| Ok((pair.to_pkcs8v1()?, pair.public_key().as_ref().to_vec()))),
        KeyPurpose::Webhook => {
            Ed25519KeyPair::generate().and_then(|pair| Ok((pair.to_pkcs8()?, pair.public_key().as_ref().to_vec())))
        }
    };
    let (pkcs8, public_key) = generated.or_internal()?;
    let id = SigningKeyId::generate();
    let sealed_private_key = master_key.seal(id, &Secret::new(BASE64_STANDARD.encode(pkcs8)));
    Ok(Model { id, purpose, sealed_private_key, public_key, created_at: clock::now(), published_until: None })
}

pub(crate) fn jwk(key: &Model) -> Value {
    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    match key.purpose {
        KeyPurpose::Card => {
            let (x, y) = key.public_key[1..].split_at(32);
            json!({"kid": key.id, "use": "sig", "alg": "ES256", "kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y)})
        }
        KeyPurpose::Webhook => {
            json!({"kid": key.id, "use": "sig", "alg": "EdDSA", "kty": "OKP", "crv": "Ed25519", "x": encode(&key.public_key)})
        }
    }
}

pub(crate) struct WebhookKey {
    pub(crate) pair: Ed25519KeyPair,
    pkcs8: Vec<u8>,
}

impl WebhookKey {
    /// The symmetric secret for one receiver. It tells nothing of the key, or of another receiver's secret.
    pub(super) fn secret_for(&self, audience: Uuid, generation: i32) -> [u8; 32] {
        // A receiver's first secret depends on nothing but its audience.
        let rotation: &[u8] = if generation == 0 { &[] } else { &generation.to_be_bytes() };
        hmac_sha256(&self.pkcs8, &[audience.as_bytes(), rotation].concat())
    }
}

/// The card key, parsed once for many JWTs.
pub(super) struct JwtKey {
    id: SigningKeyId,
    pair: EcdsaKeyPair,
}

impl JwtKey {
    pub(super) fn sign(&self, r#type: &str, claims: &Value) -> Result<String> {
        let header = json!({"alg": "ES256", "typ": r#type, "kid": self.id});
        let input = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self.pair.sign(&SystemRandom::new(), input.as_bytes()).or_internal()?;
        Ok(format!("{input}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// Reads which keys are current from the database on each use, so a rotation holds on every replica at once.
#[derive(Clone)]
pub(crate) struct Keyring {
    db: Db,
    master_key: MasterKey,
    /// ECDSA gives a different signature every time, so each is cached to keep a card's bytes the same.
    card_signatures: Cache<Uuid, Arc<str>>,
}

impl Keyring {
    pub(crate) fn new(db: Db, master_key: MasterKey) -> Self {
        Self { db, master_key, card_signatures: Cache::new(10_000) }
    }

    /// A detached JWS over `payload`, as an `AgentCardSignature`.
    pub(crate) async fn sign_card(&self, payload: &[u8], jwks_url: &str) -> Result<Value> {
        let key = self.card_key().await?;
        let header = json!({"alg": "ES256", "typ": "JOSE", "kid": key.id, "jku": jwks_url});
        let protected = BASE64_URL_SAFE_NO_PAD.encode(header.to_string());
        let input = format!("{protected}.{}", BASE64_URL_SAFE_NO_PAD.encode(payload));
        let signature = self.card_signatures.try_get_with(fingerprint(&[input.as_bytes()]), || {
            let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &self.pkcs8(&key)?).or_internal()?;
            let signature = pair.sign(&SystemRandom::new(), input.as_bytes()).or_internal()?;
            Ok::<_, Error>(BASE64_URL_SAFE_NO_PAD.encode(signature).into())
        });
        Ok(json!({"protected": protected, "signature": signature.map_err(Arc::unwrap_or_clone)?}))
    }

    pub(super) async fn jwt_key(&self) -> Result<JwtKey> {
        let key = self.card_key().await?;
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &self.pkcs8(&key)?).or_internal()?;
        Ok(JwtKey { id: key.id, pair })
    }

    async fn card_key(&self) -> Result<Model> {
        let current = published().filter(Column::Purpose.eq(KeyPurpose::Card)).filter(Column::PublishedUntil.is_null());
        current.one(&self.db).await?.ok_or_else(|| Error::internal("there is no card key"))
    }

    /// The current key first. A retired one signs too while it is published, so receivers have time to change.
    pub(crate) async fn webhook_keys(&self) -> Result<Vec<WebhookKey>> {
        let keys = published().filter(Column::Purpose.eq(KeyPurpose::Webhook)).all(&self.db).await?;
        let open = |key: &Model| {
            let pkcs8 = self.pkcs8(key)?;
            Ok(WebhookKey { pair: Ed25519KeyPair::from_pkcs8(&pkcs8).or_internal()?, pkcs8 })
        };
        keys.iter().map(open).collect()
    }

    /// The generations of a receiver's secret that sign now, the current one first.
    pub(crate) async fn generations(&self, audience: Uuid) -> Result<Vec<i32>> {
        const IN_FORCE: &str = "
            SELECT to_json(CASE WHEN overlap_until > now() THEN ARRAY[generation, generation - 1] ELSE ARRAY[generation] END)::text
            FROM webhook_secret WHERE audience = $1";
        Ok(json_rows(&self.db, sql(IN_FORCE, [audience.into()])).await?.pop().unwrap_or_else(|| vec![0]))
    }

    fn pkcs8(&self, key: &Model) -> Result<Vec<u8>> {
        BASE64_STANDARD.decode(self.master_key.open(key.id, &key.sealed_private_key)?.expose()).or_internal()
    }
}
