//! Prepares text for the index, and questions for the search, in the same way.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use uuid::Uuid;

use crate::model::ids::KnowledgeBaseId;

/// Lower-case words with no accents, ligatures or punctuation. Postgres's own parser depends on the database's
/// locale, and takes `a/b` or `<b>` for something other than words.
pub(super) fn searchable(text: &str) -> String {
    let mut words = String::with_capacity(text.len());
    for character in text.nfkd().filter(|character| !matches!(character, '\u{300}'..='\u{36f}' | '\u{ad}')).nfc() {
        match character {
            // Chinese and Japanese put no spaces between words, so each character is one.
            '\u{3040}'..='\u{9fff}' => words.extend([' ', character, ' ']),
            _ if character.is_alphanumeric() => words.extend(character.to_lowercase()),
            _ => words.push(' '),
        }
    }
    words + &letter_pairs(text)
}

/// Thai, Lao, Burmese and Khmer put no spaces between words either, and one letter says too little.
fn letter_pairs(text: &str) -> String {
    let is_unspaced = |letter: char| {
        letter.is_alphabetic()
            && matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
    };
    let mut pairs = String::new();
    let mut previous = ' ';
    for letter in text.nfkd().filter(|character| !is_combining_mark(*character)) {
        if is_unspaced(previous) && is_unspaced(letter) {
            pairs.extend([' ', previous, letter]);
        }
        previous = letter;
    }
    pairs
}

/// The lexeme that marks a base's chunks. No word can equal it, as it holds punctuation.
pub(super) fn base_marker(base_id: KnowledgeBaseId) -> String {
    format!("~{}", Uuid::from(base_id).simple())
}
