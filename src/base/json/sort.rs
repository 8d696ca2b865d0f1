//! One spelling for a JSON value, whatever the order of its fields. Stored digests are made from it, so it must not change.

use std::ops::Range;

use serde_json::Number;

use super::scan;

/// Where an object that is still open starts in the output, and each of its fields.
struct Open<'a> {
    start: usize,
    keys: Vec<(&'a str, usize)>,
}

/// Compact `text` as serde_json would write it back after sorting every object.
pub fn sorted(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut objects: Vec<Open> = Vec::new();
    let mut previous = "";
    for token in scan::tokens(text) {
        match token.as_bytes()[0] {
            b'{' => objects.push(Open { start: out.len() + 1, keys: Vec::new() }),
            b':' => {
                objects.last_mut().into_iter().for_each(|open| open.keys.push((previous, out.len() - previous.len())))
            }
            b'}' => objects.pop().into_iter().for_each(|open| sort_fields(&mut out, open)),
            _ => {}
        }
        match token.starts_with(|first: char| first == '-' || first.is_ascii_digit()).then(|| token.parse::<Number>()) {
            Some(Ok(number)) => out.push_str(&number.to_string()),
            _ => out.push_str(token),
        }
        previous = token;
    }
    out
}

fn sort_fields(out: &mut String, Open { start, keys }: Open) {
    if keys.is_sorted_by(|(one, _), (next, _)| scan::string(one) < scan::string(next)) {
        return;
    }
    let ends = keys.iter().skip(1).map(|(_, next)| next - 1).chain([out.len()]);
    let mut fields: Vec<(&str, Range<usize>)> =
        keys.iter().zip(ends).map(|((key, at), end)| (*key, *at..end)).collect();
    // The later of two fields with one name is the one that stays.
    fields.reverse();
    fields.sort_by(|(one, _), (other, _)| scan::string(one).cmp(&scan::string(other)));
    fields.dedup_by_key(|(key, _)| *key);
    let unsorted = out.split_off(start);
    for (index, (_, place)) in fields.into_iter().enumerate() {
        out.extend([if index == 0 { "" } else { "," }, &unsorted[place.start - start..place.end - start]]);
    }
}
