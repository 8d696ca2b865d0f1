//! Which chunks are worth ranking, as `tsquery` text. Terms come rarest first.

use serde::{Deserialize, Serialize};

/// Every chunk that holds one of the rarest terms is ranked, up to this many.
pub(super) const MAX_RARE_CHUNKS: i64 = 500;
/// And up to this many that hold several of the others.
pub(super) const MAX_COMMON_CHUNKS: i64 = 300;
const MAX_TERMS_TO_LEAVE_OUT: usize = 8;

#[derive(Serialize, Deserialize)]
pub(crate) struct Term {
    /// The lexeme, quoted for a `tsquery`.
    pub(crate) query: String,
    /// How many of the base's chunks hold it, and what share of them that is.
    pub(crate) chunks: i64,
    pub(crate) share: f64,
    pub(crate) weight: f64,
}

/// The rare terms, all of whose chunks can be ranked, and the common ones.
pub(super) fn split_by_rarity(terms: &[Term]) -> (&[Term], &[Term]) {
    let mut total_chunks = 0;
    for (index, term) in terms.iter().enumerate() {
        total_chunks += term.chunks;
        if total_chunks > MAX_RARE_CHUNKS {
            return terms.split_at(index);
        }
    }
    (terms, &[])
}

pub(crate) fn any_of(terms: &[Term]) -> String {
    joined(terms, " | ")
}

/// One way to find chunks by the common terms.
pub(crate) struct Step {
    pub(crate) query: String,
    /// The weights of the terms that it is there to find.
    pub(crate) weight: f64,
    /// To try as well, if there are more matches than can be ranked.
    pub(super) narrower: Option<String>,
}

/// Ever wider searches: for all of the terms, for all but one, for the two rarest, and for the rarest alone.
pub(super) fn widening_steps(terms: &[Term]) -> Vec<Step> {
    let step =
        |query, sought: &[Term]| Step { query, weight: sought.iter().map(|term| term.weight).sum(), narrower: None };
    let mut steps = Vec::new();
    if terms.is_empty() {
        return steps;
    }
    // A search for all of many terms usually finds nothing, so it is put off unless chance alone would give a match.
    let mut narrower = None;
    if terms.len() <= 2 || likely_with_all(terms) >= 1.0 {
        steps.push(step(all_of(terms), terms));
    } else {
        narrower = Some(all_of(terms));
    }
    if terms.len() > 2 {
        steps.push(Step { narrower, ..step(all_but_one(enough_to_narrow(terms)), terms) });
    }
    let rarest = [2, 1].into_iter().filter(|count| *count < terms.len()).map(|count| &terms[..count]);
    steps.extend(rarest.map(|rarest| step(all_of(rarest), rarest)));
    steps
}

/// How many chunks would hold every term by chance.
fn likely_with_all(terms: &[Term]) -> f64 {
    terms[0].chunks as f64 * terms[1..].iter().map(|term| term.share).product::<f64>()
}

/// Each term costs the index a long read, so this takes only as many as should leave few enough candidates.
fn enough_to_narrow(terms: &[Term]) -> &[Term] {
    let likely_matches =
        |some: &[Term]| some.iter().map(|left_out| likely_with_all(some) / left_out.share).sum::<f64>();
    let most = terms.len().min(MAX_TERMS_TO_LEAVE_OUT);
    &terms[..(3..most).find(|count| likely_matches(&terms[..*count]) * 2.0 <= MAX_COMMON_CHUNKS as f64).unwrap_or(most)]
}

/// Finds a passage that lacks one stray word of the question. Halving keeps the query short.
fn all_but_one(terms: &[Term]) -> String {
    let (first, second) = terms.split_at(terms.len() / 2);
    let lacking_in = |some: &[Term], whole: &[Term]| match some {
        [_] => all_of(whole),
        _ => format!("{} & ({})", all_of(whole), all_but_one(some)),
    };
    format!("{} | {}", lacking_in(second, first), lacking_in(first, second))
}

fn all_of(terms: &[Term]) -> String {
    joined(terms, " & ")
}

fn joined(terms: &[Term], operator: &str) -> String {
    terms.iter().map(|term| term.query.as_str()).collect::<Vec<_>>().join(operator)
}
