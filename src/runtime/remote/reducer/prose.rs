//! Guesses a text's role from its form. A2A does not mark a status message as a note, a token or an answer. When in
//! doubt these count it as part of the answer, since an extra note there is better than a lost sentence.

pub(crate) use crate::base::redact::PARAGRAPH_BREAK;

const SENTENCE_ENDS: [char; 8] = ['.', '!', '?', ':', '。', '！', '？', '：'];
const LONGEST_NOTE_BYTES: usize = 200;
const MOST_WORDS_IN_A_LABEL: usize = 8;
const MOST_WORDS_IN_A_SIGN_OFF: usize = 4;
const SIGN_OFFS: [&str; 5] = ["done", "complete", "completed", "finished", "success"];
/// What follows the participle in "Looking up the order.", and not in "Booking confirmed."
const LINKING_WORDS: [&str; 14] =
    ["a", "an", "the", "your", "it", "that", "this", "up", "on", "for", "into", "at", "about", "now"];

fn trails_off(text: &str) -> bool {
    text.ends_with("...") || text.ends_with('…')
}

fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(['"', '”', ')', '*', '`']).ends_with(SENTENCE_ENDS)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// As in "Searching the web", and not "String" or "Shipping is free".
fn names_an_activity(text: &str) -> bool {
    let words: Vec<&str> = words(text).take(MOST_WORDS_IN_A_LABEL + 1).collect();
    let Some(stem) = words.first().and_then(|first| first.strip_suffix("ing")) else { return false };
    let is_participle = stem.to_lowercase().contains(['a', 'e', 'i', 'o', 'u', 'y']) && !stem.ends_with("th");
    let is_a_statement = words.get(1).is_some_and(|second| {
        let has_verb = ["is", "are", "was", "were", "has"].contains(second) || second.ends_with("ed");
        !trails_off(text) && (has_verb || ends_sentence(text) && !LINKING_WORDS.contains(second))
    });
    is_participle && !is_a_statement && words.len() <= MOST_WORDS_IN_A_LABEL
}

fn is_one_short_line(text: &str) -> bool {
    text.len() <= LONGEST_NOTE_BYTES && !text.contains('\n')
}

/// Whether it reads as a message by itself, and not as a token.
pub(crate) fn is_whole(text: &str) -> bool {
    let is_a_phrase = text.contains(char::is_whitespace) || ends_sentence(text) && text.chars().nth(3).is_some();
    text.trim() == text && (is_a_phrase || trails_off(text) && text.len() > 3)
}

/// Whether it is long enough that meeting it twice is no coincidence.
pub(super) fn is_distinctive(text: &str) -> bool {
    text.len() >= 24 || is_whole(text.trim())
}

pub(super) fn meet_in_a_space(before: &str, next: &str) -> bool {
    before.ends_with(char::is_whitespace) || next.starts_with(char::is_whitespace)
}

/// Whether `next` starts a message of its own. One that carries on has white space at the join, or is in mid-word.
pub(super) fn starts_anew(before: &str, next: &str) -> bool {
    let (Some(last), Some(first)) = (before.chars().next_back(), next.chars().next()) else { return false };
    if last.is_whitespace() || first.is_whitespace() {
        return false;
    }
    let are_phrases = before.contains(' ') && is_whole(before) && is_whole(next);
    let are_of_a_series = are_phrases && before.split(' ').next() == next.split(' ').next();
    if are_of_a_series || names_an_activity(before) && names_an_activity(next) {
        true
    } else if trails_off(before) && is_whole(before) {
        opens(next) || first.is_lowercase()
    } else if ends_sentence(before) {
        // Not "Node." and "JS".
        is_new_sentence(before, next)
            && is_whole(before)
            && (before.contains(' ') || is_whole(next) || names_an_activity(before))
    } else if names_an_activity(before) {
        opens(next) && (last.is_alphanumeric() || last == '%') && !(last.is_ascii_digit() && first.is_ascii_digit())
    } else {
        // Not "from Git" and "Hub".
        let ends_a_word = before.rsplit(' ').next().is_some_and(|word| {
            word.chars().all(|one| one.is_lowercase() || one.is_ascii_digit() || "%$".contains(one))
        });
        let is_a_message = are_phrases || is_whole(before) && is_a_sign_off(next);
        ends_a_word && is_a_message && first.is_uppercase() && is_one_short_line(before)
    }
}

/// Whether a message could start so.
fn opens(text: &str) -> bool {
    let starts_well =
        text.starts_with(|first: char| first.is_alphanumeric() && !first.is_lowercase() || "{[#|$".contains(first));
    starts_well || ["**", "- ", "```"].iter().any(|mark| text.strip_prefix(mark).is_some_and(|rest| !rest.is_empty()))
}

/// For two pieces that something came between, such as a tool call.
pub(super) fn is_new_sentence(before: &str, next: &str) -> bool {
    let ends_in_a_number = before.trim_end_matches(['.', ':']).ends_with(|last: char| last.is_ascii_digit());
    let is_one_number = ends_in_a_number && next.starts_with(|first: char| first.is_ascii_digit());
    ends_sentence(before) && opens(next) && !is_one_number
}

/// The question that a text ends with, if any.
pub(super) fn closing_question(text: &str) -> Option<&str> {
    text.trim_end().lines().next_back().filter(|line| line.ends_with(['?', '？']))
}

/// A note whatever follows it.
pub(super) fn is_surely_a_note(text: &str) -> bool {
    is_one_short_line(text) && trails_off(text.trim_end()) && names_an_activity(text)
}

/// A note, given that there is something else to answer with.
pub(super) fn may_be_a_note(text: &str) -> bool {
    is_one_short_line(text) && (trails_off(text.trim_end()) || names_an_activity(text))
}

/// A note, given that another message follows it. A part of an answer would end as a sentence does.
pub(super) fn is_a_note_before_more(text: &str) -> bool {
    may_be_a_note(text) || is_one_short_line(text) && !ends_sentence(text.trim_end())
}

/// As in "Task completed."
pub(super) fn is_a_sign_off(text: &str) -> bool {
    let is_short = words(text).nth(MOST_WORDS_IN_A_SIGN_OFF).is_none()
        && !text.contains(|one: char| one.is_ascii_digit() || one == ':');
    is_short && words(text).any(|word| SIGN_OFFS.iter().any(|known| word.eq_ignore_ascii_case(known)))
}
