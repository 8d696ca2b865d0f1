//! Random tokens, digests, and the sealing of stored secrets.

pub mod headers;
mod master_key;
pub mod urls;

use std::hash::{Hash, Hasher};

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use secrecy::{ExposeSecret, SecretString};
use uuid::Uuid;

pub(crate) use self::master_key::MasterKey;

pub(crate) const API_KEY_PREFIX: &str = "ptk_";

pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a random source");
    bytes
}

/// A secret in the clear. It cannot be logged or stored by accident, and its memory is wiped when it is dropped.
#[derive(Debug, Clone, serde::Deserialize, utoipa::ToSchema)]
#[serde(from = "String")]
#[schema(value_type = String, format = Password)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self::from(text.into())
    }

    /// 256 random bits behind a prefix that says what the token is.
    pub fn token(prefix: &str) -> Self {
        Self::token_from(prefix, &random_bytes())
    }

    pub(crate) fn token_from(prefix: &str, bits: &[u8; 32]) -> Self {
        Self::new(format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(bits)))
    }

    pub(crate) fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// The last four characters of a token, by which people tell one from another.
    pub(crate) fn hint(&self) -> String {
        self.expose()[self.expose().len() - 4..].to_owned()
    }

    pub fn hash(&self) -> TokenHash {
        TokenHash(sha256(self.expose().as_bytes()))
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

/// For caches and for noticing a change. To check a secret that somebody sent, compare hashes.
impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl Eq for Secret {}

impl Hash for Secret {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.expose().hash(hasher);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct TokenHash([u8; 32]);

impl TokenHash {
    pub fn to_vec(self) -> Vec<u8> {
        self.0.to_vec()
    }
}

// These two keep a secret field from being written. `skip_serializing` would also leave it out of the OpenAPI document.
pub(crate) fn always<T>(_: &T) -> bool {
    true
}

pub(crate) fn never<T, S: serde::Serializer>(_: &T, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_none()
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest::digest(&digest::SHA256, bytes).as_ref().try_into().expect("SHA-256 is 32 bytes")
}

pub(crate) fn hmac_sha256(key: &[u8], message: &[u8]) -> [u8; 32] {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message);
    tag.as_ref().try_into().expect("HMAC-SHA-256 is 32 bytes")
}

/// 128 bits of SHA-256 over a list of fields, with their lengths, so that no two lists hash alike.
pub fn fingerprint(fields: &[&[u8]]) -> Uuid {
    let mut context = digest::Context::new(&digest::SHA256);
    for field in fields {
        context.update(&(field.len() as u64).to_be_bytes());
        context.update(field);
    }
    Uuid::from_slice(&context.finish().as_ref()[..16]).expect("a UUID is 16 bytes")
}
