//! What a text's form tells of its role. A2A does not mark a status message as a note, a token or an answer, so when
//! in doubt these say that it belongs to the answer: a note too many is better than a sentence lost.

const SENTENCE_ENDS: [char; 8] = ['.', '!', '?', ':', '。', '！', '？', '：'];
const LONGEST_NOTE_BYTES: usize = 200;
const MOST_WORDS_IN_A_LABEL: usize = 8;
const SIGN_OFFS: [&str; 9] =
    ["done", "complete", "completed", "finished", "success", "successfully", "task", "request", "all"];

pub const PARAGRAPH_BREAK: &str = "\n\n";

fn trails_off(text: &str) -> bool {
    text.ends_with("...") || text.ends_with('…')
}

fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(['"', '”', ')', '*', '`']).ends_with(SENTENCE_ENDS)
}

/// As in "Searching the web".
fn names_an_activity(text: &str) -> bool {
    let first = text.split(|character: char| !character.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or("");
    let is_participle = first.len() > 4 && first.ends_with("ing") && !first.ends_with("thing");
    is_participle && text.split_whitespace().nth(MOST_WORDS_IN_A_LABEL).is_none()
}

fn is_one_short_line(text: &str) -> bool {
    text.len() <= LONGEST_NOTE_BYTES && !text.contains('\n')
}

/// Whether it reads as a message by itself, and not as a token.
pub fn is_whole(text: &str) -> bool {
    let is_a_phrase = text.contains(char::is_whitespace) || ends_sentence(text) && text.chars().nth(3).is_some();
    text.trim() == text && (is_a_phrase || trails_off(text) && text.len() > 3)
}

/// Whether it is long enough that meeting it twice is no coincidence.
pub fn is_telling(text: &str) -> bool {
    is_whole(text.trim()) || text.len() >= 24
}

/// Whether `next` starts a message of its own. One that carries on has white space at the join, or is in mid-word.
pub fn starts_anew(before: &str, next: &str) -> bool {
    let (Some(last), Some(first)) = (before.chars().next_back(), next.chars().next()) else { return false };
    if last.is_whitespace() || first.is_whitespace() {
        return false;
    }
    let opens = first.is_alphabetic() && !first.is_lowercase() || "{[#".contains(first);
    let are_phrases = before.contains(' ') && is_whole(before) && is_whole(next);
    let are_of_a_series = are_phrases && before.split(' ').next() == next.split(' ').next();
    if are_of_a_series || names_an_activity(before) && names_an_activity(next) {
        true
    } else if trails_off(before) && is_whole(before) {
        opens || first.is_alphanumeric()
    } else if ends_sentence(before) {
        // Not "3." and "14", or "Node." and "JS".
        opens && is_whole(before) && (before.contains(' ') || is_whole(next) || names_an_activity(before))
    } else {
        let may_end = last.is_lowercase() || last.is_ascii_digit() || last == '%';
        opens
            && may_end
            && is_one_short_line(before)
            && (are_phrases && first.is_uppercase() || names_an_activity(before))
    }
}

/// For two pieces that something came between, such as a tool call.
pub fn is_new_sentence(before: &str, next: &str) -> bool {
    ends_sentence(before) && next.starts_with(|first: char| first.is_alphabetic() && !first.is_lowercase())
}

/// A note whatever follows it.
pub fn is_surely_a_note(text: &str) -> bool {
    is_one_short_line(text) && trails_off(text.trim_end()) && names_an_activity(text)
}

/// A note, given that there is something else to answer with.
pub fn may_be_a_note(text: &str) -> bool {
    is_one_short_line(text) && (trails_off(text.trim_end()) || names_an_activity(text))
}

/// A note, given that another message follows it. A part of an answer would end as a sentence does.
pub fn is_a_note_before_more(text: &str) -> bool {
    may_be_a_note(text) || is_one_short_line(text) && !ends_sentence(text.trim_end())
}

/// As in "Task completed."
pub fn is_a_sign_off(text: &str) -> bool {
    let mut words =
        text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).peekable();
    words.peek().is_some() && words.all(|word| SIGN_OFFS.iter().any(|known| word.eq_ignore_ascii_case(known)))
}
