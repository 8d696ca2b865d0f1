//! The secrets of a configuration, which it writes as `${VARIABLE}`.
//!
//! `portico apply` fills them in from its environment. The server never reads its own: a variable that is still there
//! means the secret that is stored.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;
use url::Url;

use super::{Kind, each_text};
use crate::base::error::{Error, Result};
use crate::base::secrets::urls;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("a valid pattern"));

/// Anywhere else, such as in instructions, `${...}` is plain text.
const SECRETS: [(Kind, &str); 6] = [
    (Kind::Provider, "api_key"),
    (Kind::Provider, "headers.*"),
    (Kind::Connector, "headers.*"),
    (Kind::Connector, "oauth.client_secret"),
    (Kind::Agent, "runtime.identity.token"),
    (Kind::Agent, "runtime.identity.oauth.client_secret"),
];
/// Each is a secret if it may hold a credential.
const URLS: [(Kind, &str); 4] = [
    (Kind::Provider, "base_url"),
    (Kind::Connector, "url"),
    (Kind::Agent, "runtime.url"),
    (Kind::Agent, "runtime.card_url"),
];

/// A field that can hold a secret.
struct SecretField<'a> {
    path: &'a str,
    /// The same for the same secret, wherever it stands in a list.
    name: String,
    is_url: bool,
}

impl SecretField<'_> {
    fn holds_secret(&self, text: &str) -> bool {
        // A card's URL can be a bare path.
        let parsed = || Url::parse("http://agent").and_then(|base| base.join(text.trim()));
        !self.is_url || parsed().is_ok_and(|url| !urls::is_plain(&url))
    }
}

fn each_field(kind: Kind, item: &mut Value, mut visit: impl FnMut(SecretField, &mut String)) {
    for (fields, is_url) in [(&SECRETS[..], false), (&URLS[..], true)] {
        for (_, pattern) in fields.iter().filter(|(of, _)| *of == kind) {
            each_text(item, "", pattern, &mut |path, text| {
                visit(SecretField { path, name: path.to_lowercase(), is_url }, text)
            });
        }
    }
    let headers = item.pointer_mut("/runtime/headers").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, header) in headers.enumerate().filter(|(_, header)| header["secret"] == true) {
        let name = format!("headers.{}", header["name"].as_str().unwrap_or_default().trim().to_lowercase());
        each_text(header, &format!("runtime.headers[{index}]"), "value", &mut |path, text| {
            visit(SecretField { path, name: name.clone(), is_url: false }, text);
        });
    }
}

fn by_name(kind: Kind, item: &Value) -> HashMap<String, String> {
    let mut secrets = HashMap::new();
    each_field(kind, &mut item.clone(), |field, text| drop(secrets.insert(field.name, text.clone())));
    secrets
}

pub(crate) fn has_variable(text: &str) -> bool {
    VARIABLE.is_match(text)
}

/// Fills in a whole document. A secret that has any variable without a value is left as it is.
pub(crate) fn fill_in(document: &mut Value, value_of: impl Fn(&str) -> Option<String>) -> Result<()> {
    let mut outcome = Ok(());
    for kind in Kind::LISTED {
        for item in document.get_mut(kind.section()).and_then(Value::as_array_mut).into_iter().flatten() {
            each_field(kind, item, |_, text| {
                // The server would take it for one that is not set, and keep the old secret.
                let is_nested = |found: &Captures| value_of(&found[1]).is_some_and(|value| has_variable(&value));
                if let Some(found) = VARIABLE.captures_iter(text).find(is_nested) {
                    outcome = Err(Error::invalid(&found[1], "has a value that holds a `${...}` of its own"));
                }
                if VARIABLE.captures_iter(text).all(|found| value_of(&found[1]).is_some()) {
                    *text = VARIABLE
                        .replace_all(text, |found: &Captures| value_of(&found[1]).unwrap_or_default())
                        .into_owned();
                }
            });
        }
    }
    outcome
}

/// A secret that was not given, and is taken from what is stored.
pub(crate) struct Kept {
    pub(crate) path: String,
    pub(crate) variable: String,
}

/// Puts the stored secret in place of each that is still a variable.
pub(crate) fn keep(kind: Kind, item: &mut Value, stored: &Value) -> Result<Vec<Kept>> {
    let mut stored = by_name(kind, stored);
    let mut kept = Vec::new();
    let mut outcome = Ok(());
    each_field(kind, item, |field, text| {
        let Some(variable) = VARIABLE.find(text).map(|found| found.as_str().to_owned()) else { return };
        match stored.remove(&field.name) {
            Some(secret) => *text = secret,
            None => {
                outcome =
                    Err(Error::invalid(field.path, format!("{variable} is not set, and no secret is stored here")))
            }
        }
        kept.push(Kept { path: field.path.to_owned(), variable });
    });
    outcome.map(|()| kept)
}

/// Where an item's secret at `path` is sent. A stored one must never be kept for another place.
pub(crate) fn destination(item: &Value, path: &str) -> Vec<String> {
    let origin = |url: &Value| {
        url.as_str().and_then(|url| Url::parse(url.trim()).ok()).map(|url| url.origin().ascii_serialization())
    };
    let runtime = &item["runtime"];
    let origins = [&item["base_url"], &item["url"], &runtime["url"]].into_iter().filter_map(origin);
    let mut places: Vec<String> = origins.chain([runtime["service"].to_string()]).collect();
    if path.ends_with("oauth.client_secret") {
        places.extend([&item["oauth"], &runtime["identity"]["oauth"]].map(|oauth| oauth["token_url"].to_string()));
    }
    places
}

/// Makes two states of an item safe to show. They still differ wherever they did.
pub(crate) fn mask(kind: Kind, before: &mut Value, after: &mut Value) {
    let earlier = by_name(kind, before);
    for item in [before, after] {
        each_field(kind, item, |field, text| {
            if field.holds_secret(text) {
                *text = if earlier.get(&field.name) == Some(text) { "[secret]" } else { "[new secret]" }.into();
            }
        });
    }
}

/// The variables of one export. No two secrets get the same.
#[derive(Default)]
pub(super) struct Variables(HashSet<String>);

impl Variables {
    pub(super) fn replace_secrets(&mut self, kind: Kind, r#ref: &str, item: &mut Value) {
        each_field(kind, item, |field, text| {
            if !field.holds_secret(text) {
                return;
            }
            let last_key = field.name.rsplit('.').next().unwrap_or_default();
            let words = format!("{}_{ref}_{last_key}", kind.noun()).to_ascii_uppercase();
            let mut variable = words.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
            while !self.0.insert(variable.clone()) {
                variable.push('_');
            }
            *text = format!("${{{variable}}}");
        });
    }
}
