//! The secret headers that are sent to a connector.

use std::collections::{BTreeMap, HashMap};

use reqwest::header::{HeaderName, HeaderValue};
use uuid::Uuid;

use super::{MasterKey, Secret};
use crate::base::error::{Error, Result};
use crate::base::schema::field_type;
use crate::base::{json, validate};

pub(crate) const MAX_HEADERS: usize = 20;
pub(crate) const CALLER_HEADER: &str = "portico-caller";
/// HTTP, MCP or Portico itself sets these.
const RESERVED: &str =
    "accept connection content-length content-type host last-event-id portico-caller te transfer-encoding upgrade";
/// A name that holds one of these is a credential's.
const CREDENTIAL_STEMS: &str = "access auth bearer cert cookie cred hash hmac jwt key licen login nonce pass private pwd \
                                secret secur session signature ticket token";
/// These are also parts of ordinary words, so they count only by themselves.
const CREDENTIAL_WORDS: &str = "code csrf mfa otp pat pin psk pw sas sid sig totp xsrf";
/// Anything longer is more likely to have been generated than chosen.
const MAX_WORD_LETTERS: usize = 14;
const MAX_NUMBER_CHARS: usize = 12;

field_type!(pub(crate) HeaderSecrets = {validate::HeaderSecret; MAX_HEADERS});

#[derive(Default)]
pub struct SecretHeaders(BTreeMap<String, String>);

impl SecretHeaders {
    pub fn checked(given: BTreeMap<String, Secret>) -> Result<Self> {
        validate::count("headers", given.len(), MAX_HEADERS)?;
        let check = |(name, value): (String, Secret)| {
            let field = format!("headers.{name:.100}");
            let parsed =
                HeaderName::try_from(name.trim()).map_err(|_| Error::invalid(&field, "is not a header's name"))?;
            if parsed.as_str().starts_with("mcp-") || RESERVED.split(' ').any(|reserved| parsed == reserved) {
                return Err(Error::invalid(field, "is set by Portico itself"));
            }
            Ok((name.trim().to_owned(), validate::header_secret(&field, value.expose())?))
        };
        given.into_iter().map(check).collect::<Result<_>>().map(Self)
    }

    pub fn open(master_key: &MasterKey, owner: impl Into<Uuid>, sealed: Option<&[u8]>) -> Result<Self> {
        let Some(sealed) = sealed else { return Ok(Self::default()) };
        Ok(Self(serde_json::from_str(master_key.open(owner, sealed)?.expose())?))
    }

    pub(crate) fn seal(&self, master_key: &MasterKey, owner: impl Into<Uuid>) -> Option<Vec<u8>> {
        (!self.0.is_empty()).then(|| master_key.seal(owner, &Secret::new(json::text(&self.0))))
    }

    pub(crate) fn in_the_clear(self) -> BTreeMap<String, String> {
        self.0
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// The values that must be masked.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(name, value)| must_mask(name, value)).map(|(_, value)| value.as_str())
    }

    pub(crate) fn for_request(&self) -> HashMap<HeaderName, HeaderValue> {
        let convert = |(name, value): (&String, &String)| {
            let mut value = HeaderValue::try_from(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name).ok()?, value))
        };
        self.0.iter().filter_map(convert).collect()
    }
}

/// A setting such as `X-Readonly: true` is left alone, since masking it would mangle every text that has the word.
pub(crate) fn must_mask(name: &str, value: &str) -> bool {
    let value = value.trim();
    names_a_credential(name) || !(is_word(value) || is_number(value))
}

pub(crate) fn names_a_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|character: char| !character.is_ascii_alphabetic());
    CREDENTIAL_STEMS.split(' ').any(|stem| name.contains(stem))
        || words.any(|word| CREDENTIAL_WORDS.split(' ').any(|known| known == word))
}

/// `true`, `Production`, `EU` or `pull_requests`, but not `kQwZx`.
pub(crate) fn is_word(value: &str) -> bool {
    value.splitn(2, '_').all(|word| {
        let is_upper_case = word.chars().all(char::is_uppercase);
        let is_lower_case = word.starts_with(char::is_alphabetic) && word.chars().skip(1).all(char::is_lowercase);
        (1..=MAX_WORD_LETTERS).contains(&word.chars().count()) && (is_upper_case || is_lower_case)
    })
}

fn is_number(value: &str) -> bool {
    let mut parts = value.strip_prefix('-').unwrap_or(value).splitn(2, '.');
    value.len() <= MAX_NUMBER_CHARS && parts.all(|part| part.bytes().all(|byte| byte.is_ascii_digit()))
}
