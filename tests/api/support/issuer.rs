//! An identity provider: keys that sign tokens, and a loopback server for their public halves.

use std::sync::{Arc, LazyLock};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::channel::with;
use super::receiver::Receiver;
use super::unique;

/// Only ever compared, never fetched.
pub const ISS: &str = "https://login.acme.test";
pub const AUDIENCE: &str = "portico-a2a";

/// One serves every test, since they are slow to make.
static RSA: LazyLock<Arc<RsaKeyPair>> = LazyLock::new(|| Arc::new(RsaKeyPair::generate(KeySize::Rsa2048).unwrap()));

enum Pair {
    Rsa(Arc<RsaKeyPair>),
    Ec(EcdsaKeyPair, &'static str),
}

pub struct Key {
    pub kid: String,
    algorithm: &'static str,
    pair: Pair,
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode(text: &Value) -> Vec<u8> {
    BASE64_URL_SAFE_NO_PAD.decode(text.as_str().unwrap()).unwrap()
}

pub fn now() -> i64 {
    chrono::Utc::now().timestamp()
}

/// Good claims for `alice`, with changes. A null removes a claim.
pub fn claims(changes: Value) -> Value {
    with(json!({"iss": ISS, "sub": "alice", "aud": AUDIENCE, "iat": now(), "exp": now() + 3600}), changes)
}

/// The part of a token that is signed.
pub fn signing_input(header: &Value, claims: &Value) -> String {
    format!("{}.{}", encode(header.to_string()), encode(claims.to_string()))
}

impl Key {
    pub fn new(algorithm: &'static str) -> Self {
        let ec = |kind, curve| Pair::Ec(EcdsaKeyPair::generate(kind).unwrap(), curve);
        let pair = match algorithm {
            "ES256" => ec(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, "P-256"),
            "ES384" => ec(&signature::ECDSA_P384_SHA384_FIXED_SIGNING, "P-384"),
            "ES512" => ec(&signature::ECDSA_P521_SHA512_FIXED_SIGNING, "P-521"),
            _ => Pair::Rsa(RSA.clone()),
        };
        Self { kid: unique(), algorithm, pair }
    }

    /// Like Entra's, it states no `alg`.
    pub fn jwk(&self) -> Value {
        match &self.pair {
            Pair::Rsa(pair) => {
                let (n, e) = (pair.public_key().modulus(), pair.public_key().exponent());
                let (n, e) = (n.big_endian_without_leading_zero(), e.big_endian_without_leading_zero());
                json!({"kid": self.kid, "kty": "RSA", "n": encode(n), "e": encode(e)})
            }
            Pair::Ec(pair, curve) => {
                let point = &pair.public_key().as_ref()[1..];
                let (x, y) = point.split_at(point.len() / 2);
                json!({"kid": self.kid, "kty": "EC", "crv": curve, "x": encode(x), "y": encode(y)})
            }
        }
    }

    /// A token with changes to the good [`claims`].
    pub fn token(&self, changes: Value) -> String {
        self.sign(json!({}), &claims(changes))
    }

    /// Signs with the key's own algorithm, whatever the changed header says.
    pub fn sign(&self, header_changes: Value, claims: &Value) -> String {
        let header = with(json!({"alg": self.algorithm, "typ": "JWT", "kid": self.kid}), header_changes);
        let (input, random) = (signing_input(&header, claims), SystemRandom::new());
        let signed = match &self.pair {
            Pair::Ec(pair, _) => pair.sign(&random, input.as_bytes()).unwrap().as_ref().to_vec(),
            Pair::Rsa(pair) => {
                let padding = match self.algorithm {
                    "RS256" => &signature::RSA_PKCS1_SHA256,
                    "RS384" => &signature::RSA_PKCS1_SHA384,
                    "RS512" => &signature::RSA_PKCS1_SHA512,
                    _ => &signature::RSA_PSS_SHA256,
                };
                let mut signed = vec![0; pair.public_modulus_len()];
                pair.sign(padding, &random, input.as_bytes(), &mut signed).unwrap();
                signed
            }
        };
        format!("{input}.{}", encode(signed))
    }
}

pub struct Issuer {
    pub key: Key,
    /// Serves the key set, and counts the fetches.
    pub site: Receiver,
}

impl Issuer {
    pub async fn start() -> Self {
        let issuer = Self { key: Key::new("ES256"), site: Receiver::start().await };
        issuer.publish([issuer.key.jwk()]);
        issuer
    }

    pub fn publish(&self, keys: impl IntoIterator<Item = Value>) {
        self.site.answer(200, &json!({"keys": Value::from_iter(keys)}).to_string());
    }

    /// Its entry in `trusted_issuers`, with changes.
    pub fn entry(&self, changes: Value) -> Value {
        with(json!({"name": "Acme login", "issuer": ISS, "jwks_url": self.site.url, "audience": AUDIENCE}), changes)
    }

    /// A channel's `config` that trusts it and allows the actor `planner`, with changes.
    pub fn config(&self, changes: Value) -> Value {
        with(json!({"trusted_issuers": [self.entry(json!({}))], "allowed_agents": [allowed("planner")]}), changes)
    }

    pub fn token(&self, changes: Value) -> String {
        self.key.token(changes)
    }

    pub fn direct(&self, user: &str) -> String {
        self.token(json!({"sub": user}))
    }

    pub fn delegated(&self, actor: &str, user: &str) -> String {
        self.token(json!({"sub": user, "act": {"sub": actor}}))
    }
}

/// An entry in `allowed_agents`, without limits.
pub fn allowed(actor: &str) -> Value {
    json!({"name": format!("The {actor}"), "actor_sub": actor, "issuer": "Acme login"})
}
