//! An issuer's public keys, and the algorithms that each may verify.

use aws_lc_rs::signature::{ECDSA_P521_SHA512_FIXED, ED25519_PUBLIC_KEY_LEN, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::DecodingKey;
use serde::Deserialize;
use serde_json::Value;

const RSA_ALGORITHMS: &[&str] = &["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"];
pub(super) const ALGORITHMS: [&str; 10] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"];

#[derive(Deserialize)]
struct Jwk {
    kid: String,
    kty: String,
    alg: Option<String>,
    r#use: Option<String>,
    key_ops: Option<Vec<String>>,
    crv: Option<String>,
    n: Option<String>,
    e: Option<String>,
    x: Option<String>,
    y: Option<String>,
}

pub struct PublicKey {
    pub kid: String,
    /// Pinned by the key's type and curve, and by its `alg` if it states one.
    pub(super) algorithms: Vec<&'static str>,
    material: Material,
}

enum Material {
    Common(DecodingKey),
    /// jsonwebtoken has no ES512.
    P521(Vec<u8>),
}

/// A key that cannot verify a signature, such as Keycloak's encryption key, is skipped and does not spoil the set.
pub fn usable_keys(set: &Value) -> Option<Vec<PublicKey>> {
    Some(set["keys"].as_array()?.iter().filter_map(|jwk| PublicKey::read(Jwk::deserialize(jwk).ok()?)).collect())
}

impl PublicKey {
    fn read(jwk: Jwk) -> Option<Self> {
        let verifies = jwk.key_ops.is_none_or(|operations| operations.iter().any(|operation| operation == "verify"));
        if !verifies || jwk.r#use.is_some_and(|purpose| purpose != "sig") {
            return None;
        }
        let bytes = |field: &Option<String>| BASE64_URL_SAFE_NO_PAD.decode(field.as_ref()?.trim_end_matches('=')).ok();
        // Some issuers drop a coordinate's leading zeros, and some add one to a modulus.
        let left_padded = |field, size: usize| {
            bytes(field).and_then(|given| Some([vec![0; size.checked_sub(given.len())?], given].concat()))
        };
        // SEC 1's uncompressed form: the byte 4, then both coordinates.
        let point = |size| Some([vec![4], left_padded(&jwk.x, size)?, left_padded(&jwk.y, size)?].concat());
        let (fitting, material) = match (jwk.kty.as_str(), jwk.crv.as_deref()) {
            ("RSA", _) => {
                let modulus: Vec<u8> = bytes(&jwk.n)?.into_iter().skip_while(|byte| *byte == 0).collect();
                (RSA_ALGORITHMS, Material::Common(DecodingKey::from_rsa_raw_components(&modulus, &bytes(&jwk.e)?)))
            }
            ("EC", Some("P-256")) => (&["ES256"][..], Material::Common(DecodingKey::from_ec_der(&point(32)?))),
            ("EC", Some("P-384")) => (&["ES384"][..], Material::Common(DecodingKey::from_ec_der(&point(48)?))),
            ("EC", Some("P-521")) => (&["ES512"][..], Material::P521(point(66)?)),
            ("OKP", Some("Ed25519")) => {
                let key = bytes(&jwk.x).filter(|key| key.len() == ED25519_PUBLIC_KEY_LEN)?;
                (&["EdDSA"][..], Material::Common(DecodingKey::from_ed_der(&key)))
            }
            _ => return None,
        };
        let algorithms = fitting.iter().copied().filter(|name| jwk.alg.as_ref().is_none_or(|stated| stated == name));
        let algorithms: Vec<_> = algorithms.collect();
        if algorithms.is_empty() { None } else { Some(Self { kid: jwk.kid, algorithms, material }) }
    }

    /// `algorithm` must be one of [`Self::algorithms`].
    pub(super) fn verifies(&self, algorithm: &str, signed: &str, signature: &str) -> bool {
        match &self.material {
            Material::Common(key) => algorithm.parse().is_ok_and(|algorithm| {
                jsonwebtoken::crypto::verify(signature, signed.as_bytes(), key, algorithm).unwrap_or(false)
            }),
            Material::P521(point) => BASE64_URL_SAFE_NO_PAD.decode(signature).is_ok_and(|signature| {
                UnparsedPublicKey::new(&ECDSA_P521_SHA512_FIXED, point).verify(signed.as_bytes(), &signature).is_ok()
            }),
        }
    }
}
