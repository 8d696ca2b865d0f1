//! `PORTICO_SECRET_KEY`. Each use derives its own key from it.

use std::sync::Arc;

use anyhow::Context;
use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use secrecy::{ExposeSecret, SecretBox};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::{Secret, hmac_sha256, random_bytes};
use crate::base::error::{Error, Result};
use crate::base::json;

const SEAL_FORMAT: u8 = 1;

#[derive(Clone)]
pub struct MasterKey {
    bytes: Arc<SecretBox<[u8; 32]>>,
    /// It only opens.
    pub(crate) previous: Option<Box<Self>>,
}

impl MasterKey {
    pub(crate) fn generate_encoded() -> String {
        BASE64_STANDARD.encode(random_bytes::<32>())
    }

    pub(crate) fn decode(setting: &str, encoded: &str) -> anyhow::Result<Self> {
        let bytes = BASE64_STANDARD.decode(encoded.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        let bytes = bytes
            .with_context(|| format!("{setting} must be 32 bytes in base64. Make one with: openssl rand -base64 32"))?;
        Ok(Self { bytes: Arc::new(SecretBox::new(bytes)), previous: None })
    }

    pub(crate) fn with_previous(self, previous: Option<Self>) -> Self {
        Self { previous: previous.map(Box::new), ..self }
    }

    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        hmac_sha256(self.bytes.expose_secret(), purpose.as_bytes())
    }

    /// Encrypts a secret for one row: under another `owner` it does not open.
    pub(crate) fn seal(&self, owner: impl Into<Uuid>, secret: &Secret) -> Vec<u8> {
        self.seal_with(random_bytes(), owner.into(), secret)
    }

    /// The same secret always gives the same bytes. With this cipher, that is all that a repeated nonce gives away.
    pub(crate) fn seal_repeatably(&self, owner: impl Into<Uuid>, secret: &Secret) -> Vec<u8> {
        let owner = owner.into();
        let mut nonce = [0; NONCE_LEN];
        nonce.copy_from_slice(&owner.as_bytes()[16 - NONCE_LEN..]);
        self.seal_with(nonce, owner, secret)
    }

    fn seal_with(&self, nonce: [u8; NONCE_LEN], owner: Uuid, secret: &Secret) -> Vec<u8> {
        let mut body = secret.expose().as_bytes().to_vec();
        self.cipher()
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(owner.as_bytes()), &mut body)
            .expect("secrets are far below the cipher's limit");
        [&[SEAL_FORMAT][..], &nonce, &body].concat()
    }

    pub fn open(&self, owner: impl Into<Uuid>, sealed: &[u8]) -> Result<Secret> {
        let owner = owner.into();
        let opened = self.try_open(owner, sealed);
        opened.ok_or_else(|| Error::internal(format_args!("the secret of {owner} does not open")))
    }

    /// For bytes that come from outside, where it is no fault of ours if they do not open.
    pub(crate) fn try_open(&self, owner: impl Into<Uuid>, sealed: &[u8]) -> Option<Secret> {
        let owner = owner.into();
        self.decrypt(owner, sealed).or_else(|| self.previous.as_ref()?.decrypt(owner, sealed))
    }

    /// For a value that somebody outside keeps for us, and must not read or change.
    pub(crate) fn seal_as_text(&self, owner: impl Into<Uuid>, value: &impl Serialize) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.seal(owner, &Secret::new(json::text(value))))
    }

    pub(crate) fn open_text<T: DeserializeOwned>(&self, owner: impl Into<Uuid>, text: &str) -> Option<T> {
        serde_json::from_str(self.try_open(owner, &BASE64_URL_SAFE_NO_PAD.decode(text).ok()?)?.expose()).ok()
    }

    /// With this key alone.
    pub(crate) fn decrypt(&self, owner: Uuid, sealed: &[u8]) -> Option<Secret> {
        let (nonce, body) = sealed.strip_prefix(&[SEAL_FORMAT])?.split_first_chunk()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let mut body = body.to_vec();
        let clear = self.cipher().open_in_place(nonce, Aad::from(owner.as_bytes()), &mut body).ok()?;
        str::from_utf8(clear).ok().map(Secret::new)
    }

    fn cipher(&self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, &self.derive("seal")).expect("the key is 32 bytes"))
    }
}
