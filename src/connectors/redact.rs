//! Removes connectors' credentials from whatever their servers send back.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;

pub const MASK: &str = "[redacted]";
/// Masking anything shorter would mangle ordinary text. A piece of a value must be longer, as `Bearer` is one.
const SHORTEST_VALUE: usize = 4;
const SHORTEST_PIECE: usize = 8;
/// Up to this many can be looked for one by one.
const FEW_FORMS: usize = 48;

pub struct Redactor {
    /// In lower case.
    forms: Vec<String>,
    /// Most turns repeat no secret, and building this takes longer than reading them.
    masker: OnceLock<AhoCorasick>,
}

impl Redactor {
    /// Knows each header value, the credential inside it, and the encodings that servers commonly repeat them in.
    pub fn new<'a>(header_values: impl IntoIterator<Item = &'a str>) -> Self {
        let forms = header_values.into_iter().flat_map(secrets_in).flat_map(encodings);
        let mut forms: Vec<String> = forms.map(|form| form.to_ascii_lowercase()).collect();
        forms.sort_unstable();
        forms.dedup();
        Self { forms, masker: OnceLock::new() }
    }

    pub fn text(&self, text: &str) -> String {
        if self.forms.len() <= FEW_FORMS {
            let lower = text.to_ascii_lowercase();
            if !self.forms.iter().any(|form| lower.contains(form)) {
                return text.to_owned();
            }
        }
        let masker = self.masker.get_or_init(|| {
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostLongest).ascii_case_insensitive(true);
            builder.kind(Some(AhoCorasickKind::NoncontiguousNFA));
            builder.build(&self.forms).expect("headers are far below the automaton's limits")
        });
        let mut clean = String::with_capacity(text.len());
        masker.replace_all_with(text, &mut clean, |_, _, clean| {
            clean.push_str(MASK);
            true
        });
        clean
    }

    pub fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) if self.text(&number.to_string()).contains(MASK) => MASK.into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, field)| (self.text(&key), self.value(field))).collect()
            }
            other => other,
        }
    }
}

fn secrets_in(value: &str) -> Vec<String> {
    let after_scheme = value.split_once(' ').map(|(_, credential)| credential.trim());
    let basic = after_scheme.and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
    let password = basic.as_deref().and_then(|pair| pair.split_once(':')).map(|(_, password)| password);
    let whole = [Some(value), after_scheme, basic.as_deref(), password].into_iter().flatten();
    // A cookie or a list of parameters holds several.
    let pieces = value.split([';', ',']).filter_map(|pair| Some(pair.split_once('=')?.1.trim().trim_matches('"')));
    let pieces = pieces.filter(|piece| piece.len() >= SHORTEST_PIECE);
    whole.filter(|secret| secret.len() >= SHORTEST_VALUE).chain(pieces).map(String::from).collect()
}

fn encodings(secret: String) -> Vec<String> {
    let quoted = crate::json::text(&secret);
    let escaped = &quoted[1..quoted.len() - 1];
    let in_form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let in_url = in_form.replace('+', "%20");
    // Go and .NET each escape their own set of characters in JSON.
    let in_unicode = |set: &str| {
        let escape = |character: char| {
            if set.contains(character) { format!("\\u{:04x}", character as u32) } else { character.into() }
        };
        escaped.chars().map(escape).collect::<String>()
    };
    let mut forms = vec![
        escaped.replace('/', "\\/"),
        escaped.to_owned(),
        in_unicode("&<>"),
        in_unicode("&<>+'`").replace("\\\"", "\\u0022"),
    ];
    forms.extend([
        in_url.replace("%2F", "/"),
        in_url,
        in_form,
        BASE64_STANDARD_NO_PAD.encode(&secret),
        BASE64_URL_SAFE_NO_PAD.encode(&secret),
    ]);
    // Inside a longer base64 text, the secret starts at one of three offsets. These are its whole groups at each.
    for groups in (0..3).filter_map(|skipped| secret.as_bytes().get(skipped..)).map(|rest| &rest[..rest.len() / 3 * 3])
    {
        forms.extend(
            (groups.len() >= SHORTEST_PIECE)
                .then(|| [BASE64_STANDARD.encode(groups), BASE64_URL_SAFE_NO_PAD.encode(groups)])
                .into_iter()
                .flatten(),
        );
    }
    forms.push(secret);
    forms
}
