//! Masking a text that comes in chunks.

use portico::base::redact::{Kind, MASK, RedactBuffer, Redactor};
use portico::base::secrets::Secret;
use portico::base::secrets::headers::SecretHeaders;
use portico::runtime::remote::privacy::address_texts;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::for_all;

/// The second starts with the first, as an agent's URL starts with its origin.
const SECRETS: [&str; 3] = ["http://agent:9000", "http://agent:9000/private", "sésame-7f3a"];
const NEAR_MISSES: [&str; 5] = ["http", "http://agent:90", "/priv", "sésame", "é"];

fn in_chunks(redactor: &Redactor, text: &str, sizes: &[usize]) -> String {
    let (mut characters, mut seam, mut clean) = (text.chars().peekable(), RedactBuffer::default(), String::new());
    for size in sizes.iter().cycle() {
        if characters.peek().is_none() {
            break;
        }
        clean += &redactor.chunk(&mut seam, &characters.by_ref().take(*size).collect::<String>());
    }
    clean + &redactor.rest(&mut seam)
}

#[test]
fn however_a_text_is_cut_at_most_three_bytes_of_a_secret_show_and_nothing_else_is_lost() {
    let redactor = Redactor::new(SECRETS);
    let word = prop_oneof![select(&SECRETS[..]), select(&NEAR_MISSES[..]), Just(" "), Just("x")];
    for_all((vec(word, 0..8), vec(1..20usize, 1..6)), |(words, sizes)| {
        let text = words.concat() + ".";
        let (whole, chunked) = (redactor.text(&text), in_chunks(&redactor, &text, &sizes));
        let (whole, chunked) = (Vec::from_iter(whole.split(MASK)), Vec::from_iter(chunked.split(MASK)));
        assert_eq!((whole.len(), whole.last()), (chunked.len(), chunked.last()));
        for (whole, chunked) in whole.into_iter().zip(chunked) {
            assert!(chunked.strip_prefix(whole).is_some_and(|shown| shown.len() <= 3), "{chunked:?} for {whole:?}");
        }
    });
}

#[test]
fn only_four_or_more_bytes_of_a_possible_secret_wait() {
    let redactor = Redactor::new(SECRETS);
    for (chunk, shown) in [("both", "both"), ("use htt", "use htt"), ("use http", "use ")] {
        assert_eq!(redactor.chunk(&mut RedactBuffer::default(), chunk), shown);
    }
}

#[test]
fn a_text_that_ends_deep_in_a_secret_does_not_show_it() {
    let redactor = Redactor::new(["tok-3f9a1c77e2b04d58"]);
    assert_eq!(in_chunks(&redactor, "Use tok-3f9a1c77e2b04d5", &[30]), "Use [redacted]");
    assert_eq!(in_chunks(&redactor, "Use tok-3f", &[30]), "Use tok-3f");
}

fn for_agent_at(url: &str, set_by_operator: bool) -> Redactor {
    let mut words = address_texts(&url.parse().unwrap(), set_by_operator);
    words.push(("task-7f3a91c2e2b0".to_owned(), Kind::Id));
    Redactor::of(&words)
}

#[test]
fn what_only_resembles_an_agents_address_or_id_is_kept_however_it_is_cut() {
    let cases = [
        ("http://agent:80/a2a", "See http://agent-two/ and http://agents.example/"),
        ("http://agent:900/a2a", "See http://agent:9000/a2a and agent:9001"),
        ("http://agent.internal:9000/a2a", "It ends in http://agent.internal"),
        (
            "https://example.com/a2a",
            "See https://example.com/pricing, https://example.com/a2a-guide or https://example.com",
        ),
        ("https://example.com/a2a?api-version=2026-05-15", "Due on 2026-05-15."),
        ("http://agent:9000", "![](https://cdn.example/task-7f3a91c2e2b0/a.png?for=task-7f3a91c2e2b0)"),
    ];
    for (url, text) in cases {
        let redactor = for_agent_at(url, false);
        assert_eq!(redactor.text(text), text);
        (1..=text.len()).for_each(|size| assert_eq!(in_chunks(&redactor, text, &[size]), text, "in chunks of {size}"));
    }
}

#[test]
fn an_agents_address_and_id_are_masked_wherever_they_tell_of_it() {
    let cases = [
        ("https://example.com/a2a", false, "At https://example.com/a2a/x.", "At [redacted]/x."),
        ("https://example.com/a2a", true, "At https://example.com/x.", "At [redacted]/x."),
        ("https://agent.example.com/", false, "At https://agent.example.com", "At [redacted]"),
        ("https://example.com/a2a?code=k7Qw9z", false, "With k7Qw9z.", "With [redacted]."),
        ("http://agent:9000", false, "At http://agent:9000/task-7f3a91c2e2b0", "At [redacted]/[redacted]"),
        ("http://agent:9000", false, "https://cdn.example/ task-7f3a91c2e2b0", "https://cdn.example/ [redacted]"),
    ];
    for (url, set_by_operator, text, masked) in cases {
        let redactor = for_agent_at(url, set_by_operator);
        assert_eq!(redactor.text(text), masked);
        for size in 1..=text.len() {
            let chunked = in_chunks(&redactor, text, &[size]);
            assert_eq!(chunked.matches(MASK).count(), masked.matches(MASK).count(), "{chunked} in chunks of {size}");
        }
    }
}

#[test]
fn only_a_plain_value_under_an_ordinary_name_is_left_unmasked() {
    let is_masked = |name: &str, value: &str| {
        let headers = SecretHeaders::checked([(name.to_owned(), Secret::new(value.to_owned()))].into()).unwrap();
        headers.secrets().eq([value])
    };
    for value in ["true", "False", "production", "EMEA", "pull_requests", "2026", "-1", "0.75"] {
        for name in ["X-Setting", "X-Shipping-Region", "X-Design"] {
            assert!(!is_masked(name, value), "{name}: {value}");
        }
        for name in ["Authorization", "Cookie", "apikey", "X-API-Key", "X_Auth_Token", "X-Pin", "X-Client-Secret"] {
            assert!(is_masked(name, value), "{name}: {value}");
        }
    }
    for value in ["k7Qw9z", "kQwZxy", "hunter2", "two words", "open-sesame", "qhzvkwpxmdrtbnfj", "4929173650284417"] {
        assert!(is_masked("X-Setting", value), "{value}");
    }
}
