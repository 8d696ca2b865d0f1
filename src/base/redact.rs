//! Removes credentials from whatever the connector or agent that was given them sends back.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;

use super::json::{self, RawJson};
use super::secrets::headers::is_word;

pub const MASK: &str = "[redacted]";
/// What is put between two messages that are joined. Masking looks through it.
pub(crate) const PARAGRAPH_BREAK: &str = "\n\n";
/// Masking anything shorter would mangle ordinary text. A piece of a value must be longer, as `Bearer` is one.
const SHORTEST_VALUE: usize = 4;
const SHORTEST_PIECE: usize = 8;
/// A text that ends in this much of a secret was cut off in it.
const SHORTEST_TELLING_START: usize = 16;
/// Up to this many can be looked for one by one.
const FEW_FORMS: usize = 48;

/// What a private word is, which decides where it is masked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Everywhere, and so are the credentials inside it, and most of it at the end of a text.
    Secret,
    /// Wherever all of it is.
    Address,
    /// Unless it is the start of a longer name, as `host:80` is of `host:8080`.
    Name,
    /// Except in a link to somewhere else, which would break.
    Id,
}

pub struct Redactor {
    /// In lower case, and sorted.
    forms: Vec<String>,
    /// One for each form.
    kinds: Vec<Kind>,
    /// Most turns repeat no secret, and building this takes longer than reading them.
    masker: OnceLock<AhoCorasick>,
}

/// The end of a text that comes in chunks, which may be the start of a secret.
#[derive(Default)]
pub struct RedactBuffer {
    tail: String,
    /// How many of its bytes have been let through.
    shown: usize,
    word: Word,
}

/// How much of `://` the last word that was let through holds.
#[derive(Default, Clone, Copy)]
struct Word(usize);

impl Word {
    fn after(self, text: &str) -> Self {
        Self(text.bytes().fold(self.0, |seen, byte| match (seen, byte) {
            (_, b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'<' | b'>' | b')') => 0,
            (3, _) => 3,
            (_, b':') => 1,
            (1 | 2, b'/') => seen + 1,
            _ => 0,
        }))
    }

    fn is_a_link(self) -> bool {
        self.0 == 3
    }
}

impl RedactBuffer {
    pub(crate) fn holds_text(&self) -> bool {
        self.tail.len() > self.shown
    }
}

impl Redactor {
    /// Knows each header value, the credential inside it, and the encodings that servers commonly repeat them in.
    pub fn new<'a>(header_values: impl IntoIterator<Item = &'a str>) -> Self {
        Self::of(&Vec::from_iter(header_values.into_iter().map(|value| (value.to_owned(), Kind::Secret))))
    }

    pub fn of(words: &[(String, Kind)]) -> Self {
        let mut forms = Vec::new();
        for (word, kind) in words {
            let values = if *kind == Kind::Secret { secrets_in(word) } else { vec![word.clone()] };
            for form in values.into_iter().flat_map(encodings) {
                // In an encoded text, what follows a name says nothing of where it ends.
                let kind = if *kind == Kind::Name && form != *word { Kind::Address } else { *kind };
                forms.push((form.to_ascii_lowercase(), kind));
            }
        }
        forms.sort_unstable();
        forms.dedup_by(|later, earlier| later.0 == earlier.0);
        let (forms, kinds) = forms.into_iter().unzip();
        Self { forms, kinds, masker: OnceLock::new() }
    }

    pub fn text(&self, text: &str) -> String {
        self.masked(text, 0, text.len(), Word::default()).0
    }

    /// Masks the next chunk of a text. What may be the start of a secret waits in `buffer` for the chunk after it.
    pub fn chunk(&self, buffer: &mut RedactBuffer, chunk: &str) -> String {
        let whole = self.without_breaks_in_secrets(std::mem::take(&mut buffer.tail) + chunk);
        let unfinished_from = self.unfinished_from(&whole);
        let (mut clean, mut done) = self.masked(&whole, buffer.shown, unfinished_from, buffer.word);
        let start = if done > buffer.shown { done } else { unfinished_from };
        // Many words end in the first letter of some form, and a stream would look cut off without them.
        if whole.len() - start < SHORTEST_VALUE {
            clean.push_str(&whole[done..]);
            done = whole.len();
        }
        *buffer =
            RedactBuffer { tail: whole[start..].to_owned(), shown: done - start, word: buffer.word.after(&clean) };
        clean
    }

    /// Two pieces of a secret may have been taken for two messages, and set apart.
    fn without_breaks_in_secrets(&self, text: String) -> String {
        if !text.contains(PARAGRAPH_BREAK) {
            return text;
        }
        let unbroken = text.replace(PARAGRAPH_BREAK, "");
        let Some(masker) = self.masker_for(&unbroken) else { return text };
        let secrets =
            masker.find_iter(&unbroken).filter(|found| self.kinds[found.pattern().as_usize()] == Kind::Secret);
        let mut secrets = secrets.peekable();
        let mut joined = String::with_capacity(text.len());
        let mut passed = 0;
        for (index, paragraph) in text.split(PARAGRAPH_BREAK).enumerate() {
            while secrets.next_if(|secret| secret.end() <= passed).is_some() {}
            if index > 0 && secrets.peek().is_none_or(|secret| secret.start() >= passed) {
                joined.push_str(PARAGRAPH_BREAK);
            }
            joined.push_str(paragraph);
            passed += paragraph.len();
        }
        joined
    }

    /// What is still waiting when the text ends.
    pub fn rest(&self, buffer: &mut RedactBuffer) -> String {
        let RedactBuffer { tail, shown, word } = std::mem::take(buffer);
        let lower = tail.to_ascii_lowercase();
        let is_cut_secret = |(form, kind): (&String, &Kind)| *kind == Kind::Secret && form.starts_with(&lower);
        if tail.len() >= SHORTEST_TELLING_START && self.forms.iter().zip(&self.kinds).any(is_cut_secret) {
            return MASK.to_owned();
        }
        self.masked(&tail, shown, tail.len(), word).0
    }

    /// Masks `text` from `from` to `until`, or to the end of a secret that lies across it. Also gives where it stopped.
    fn masked(&self, text: &str, from: usize, until: usize, mut word: Word) -> (String, usize) {
        let mut clean = String::with_capacity(text.len());
        let mut done = from;
        let secrets = self.masker_for(text).into_iter().flat_map(|masker| masker.find_iter(text));
        for secret in secrets.take_while(|secret| secret.start() < until) {
            let before = &text[done.min(secret.start())..secret.start()];
            word = word.after(before);
            let is_spared = match self.kinds[secret.pattern().as_usize()] {
                Kind::Secret | Kind::Address => false,
                Kind::Name => {
                    text[secret.end()..].starts_with(|next: char| next.is_ascii_alphanumeric() || next == '-')
                }
                Kind::Id => word.is_a_link(),
            };
            let shown = if is_spared { &text[done.clamp(secret.start(), secret.end())..secret.end()] } else { MASK };
            word = if is_spared { word.after(shown) } else { Word::default() };
            clean.extend([before, shown]);
            done = secret.end();
        }
        let until = until.max(done);
        clean.push_str(&text[done..until]);
        (clean, until)
    }

    /// `None` if a quick look shows that the text holds no secret.
    fn masker_for(&self, text: &str) -> Option<&AhoCorasick> {
        if self.forms.len() <= FEW_FORMS {
            let lower = text.to_ascii_lowercase();
            self.forms.iter().find(|form| lower.contains(*form))?;
        }
        Some(self.masker.get_or_init(|| {
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostLongest).ascii_case_insensitive(true);
            builder.kind(Some(AhoCorasickKind::NoncontiguousNFA));
            builder.build(&self.forms).expect("headers are far below the automaton's limits")
        }))
    }

    /// Where the longest end of `text` starts that more text could make into a secret.
    fn unfinished_from(&self, text: &str) -> usize {
        let longest = self.forms.iter().map(String::len).max().unwrap_or(0);
        let earliest = text.ceil_char_boundary(text.len().saturating_sub(longest));
        let lower = text[earliest..].to_ascii_lowercase();
        let starts_a_form = |end: &str| {
            let next = self.forms.partition_point(|form| form.as_str() <= end);
            // Only what comes next shows whether a name has ended.
            let is_a_name = next > 0 && self.forms[next - 1] == end && self.kinds[next - 1] == Kind::Name;
            is_a_name || self.forms.get(next).is_some_and(|form| form.starts_with(end))
        };
        let start = lower.char_indices().map(|(start, _)| start).find(|start| starts_a_form(&lower[*start..]));
        start.map_or(text.len(), |start| earliest + start)
    }

    pub fn json(&self, json: &RawJson) -> RawJson {
        json.rewritten(|text| self.text(text), |number| self.text(number).contains(MASK).then(|| MASK.to_owned()))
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
    // In a list such as `issues, repos`, the first word is no scheme and the second no credential.
    let with_scheme = value.split_once(' ').filter(|(scheme, rest)| !(scheme.ends_with(',') && is_word(rest.trim())));
    let after_scheme = with_scheme.map(|(_, credential)| credential.trim());
    let basic = after_scheme.and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
    let password = basic.as_deref().and_then(|pair| pair.split_once(':')).map(|(_, password)| password);
    let whole = [Some(value), after_scheme, basic.as_deref(), password].into_iter().flatten();
    // A cookie or a list of parameters holds several.
    let pieces = value.split([';', ',']).filter_map(|pair| Some(pair.split_once('=')?.1.trim().trim_matches('"')));
    let pieces = pieces.filter(|piece| piece.len() >= SHORTEST_PIECE);
    whole.filter(|secret| secret.len() >= SHORTEST_VALUE).chain(pieces).map(String::from).collect()
}

fn encodings(secret: String) -> Vec<String> {
    let quoted = json::text(&secret);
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
