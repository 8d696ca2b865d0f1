//! `Stripe-Signature`: `t=TIME,v1=HEX`, an HMAC-SHA256 of `TIME.BODY`. While a secret is being rolled, it has several `v1`.

use super::stripe::Stripe;
use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::base::secrets::{Secret, hmac_sha256};

pub(crate) const HEADER: &str = "Stripe-Signature";
const TOLERANCE_SECONDS: u64 = 300;

pub(crate) struct Signature {
    signed_at: i64,
    candidates: Vec<Secret>,
}

impl Signature {
    /// Checks what needs no body.
    pub(crate) fn read(header: Option<&[u8]>) -> Result<Self> {
        let header = String::from_utf8_lossy(header.ok_or_else(|| Error::invalid(HEADER, "is required"))?);
        let mut signed_at: Option<i64> = None;
        let mut candidates = Vec::new();
        for item in header.split(',') {
            match item.trim().split_once('=') {
                Some(("t", time)) => signed_at = time.parse().ok(),
                Some(("v1", digest)) => candidates.push(Secret::new(digest)),
                _ => {}
            }
        }
        let signed_at = signed_at.ok_or_else(|| Error::invalid(HEADER, "must be like t=TIME,v1=SIGNATURE"))?;
        if signed_at.abs_diff(clock::now().timestamp()) > TOLERANCE_SECONDS {
            return Err(Error::invalid(
                HEADER,
                format!("has a time that is over {TOLERANCE_SECONDS} seconds from now"),
            ));
        }
        Ok(Self { signed_at, candidates })
    }

    pub(super) fn verify(&self, stripe: &Stripe, body: &[u8]) -> Result<()> {
        let signed = [format!("{}.", self.signed_at).as_bytes(), body].concat();
        let digest = hmac_sha256(stripe.webhook_secret.expose().as_bytes(), &signed);
        let expected = Secret::new(digest.map(|byte| format!("{byte:02x}")).concat()).hash();
        if self.candidates.iter().all(|candidate| candidate.hash() != expected) {
            return Err(Error::invalid(HEADER, "does not match the body and the webhook's secret"));
        }
        Ok(())
    }
}
