//! Models' published prices, from the table that the `genai-prices` crate embeds.
//!
//! The crate gives what a request costs, as a float, and keeps its rates to itself. A hold needs the rates, and the
//! books need integers. So each rate is found by pricing a request that has only that kind of token.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};

use crate::base::memory;
use crate::model::provider_cost::{Rates, Tiers};

/// Longer than any model's context.
const LONGEST_PROMPT_TOKENS: i64 = 1 << 24;
const MAX_TIERS: usize = 8;
const MILLION: f64 = 1e6;

static TABLE: LazyLock<&Calculator> = LazyLock::new(|| {
    let table = Calculator::bundled();
    memory::trim_now();
    table
});

/// The first call reads the table, which takes tens of milliseconds.
pub(crate) fn look_up(base_url: &str, model: &str, at: DateTime<Utc>) -> Option<Tiers> {
    let table = *TABLE;
    let provider = |id, url| table.find_provider(id, url).ok().flatten().map(|provider| provider.id());
    let tiers_of = |provider_id, model| tiers(&Listing { table, provider_id, model, at });
    let host = provider(None, Some(base_url));
    // A host that the table does not know is taken for a gateway to the model's maker, unless the name has a tag, as
    // those of Ollama's local copies do.
    if host.is_none() && model.contains(':') {
        return None;
    }
    tiers_of(host, model).or_else(|| match (host, model.split_once('/')?) {
        (Some("google"), ("models" | "google", name)) => tiers_of(host, name),
        // A gateway puts the provider in front, as in `anthropic/claude-sonnet-4-5`.
        (None, (prefix, name)) => tiers_of(Some(provider(Some(prefix), None)?), name),
        _ => None,
    })
}

fn tiers(listing: &Listing) -> Option<Tiers> {
    let mut tiers = vec![(0, listing.rates(1)?)];
    let longest = listing.rates(LONGEST_PROMPT_TOKENS)?;
    while let Some(&(from, rates)) = tiers.last().filter(|(_, rates)| *rates != longest && tiers.len() < MAX_TIERS) {
        let next = listing.first_change(from.max(1), rates)?;
        tiers.push((next, listing.rates(next)?));
    }
    // The table also has no rates for a model that is retired, or is paid for by subscription.
    let is_unknown = longest == Rates::default() && !listing.model.ends_with("free");
    if is_unknown { None } else { Some(Tiers(tiers.into())) }
}

struct Listing<'a> {
    table: &'a Calculator,
    provider_id: Option<&'a str>,
    model: &'a str,
    at: DateTime<Utc>,
}

impl Listing<'_> {
    fn dollars(&self, tokens: &[(UsageKey, f64)]) -> Option<f64> {
        let usage: Usage = tokens.iter().cloned().collect();
        let mut request = PriceRequest::new(self.model, &usage).with_timestamp(self.at);
        request.provider_id = self.provider_id;
        Some(self.table.calculate(&request).ok()?.total_price)
    }

    /// For a prompt of this size.
    fn rates(&self, prompt_tokens: i64) -> Option<Rates> {
        let prompt = prompt_tokens as f64;
        let input = (UsageKey::INPUT_TOKENS, prompt);
        let output = (UsageKey::OUTPUT_TOKENS, MILLION);
        let fee = self.dollars(&[])?;
        let prompt_alone = self.dollars(std::slice::from_ref(&input))?;
        let micros = |dollars: f64| (dollars * MILLION).round() as i64;
        let of_prompt = |dollars: f64| micros((dollars - fee) / prompt * MILLION);
        let reasoning = (UsageKey::OUTPUT_REASONING_TOKENS, MILLION);
        Some(Rates {
            input_micros_per_mtok: of_prompt(prompt_alone),
            cached_input_micros_per_mtok: of_prompt(
                self.dollars(&[input.clone(), (UsageKey::CACHE_READ_TOKENS, prompt)])?,
            ),
            cache_write_micros_per_mtok: of_prompt(
                self.dollars(&[input.clone(), (UsageKey::CACHE_WRITE_TOKENS, prompt)])?,
            ),
            output_micros_per_mtok: micros(self.dollars(&[input.clone(), output.clone()])? - prompt_alone),
            reasoning_micros_per_mtok: micros(self.dollars(&[input, output, reasoning])? - prompt_alone),
            request_micros: micros(fee),
        })
    }

    /// The shortest prompt whose rates are not those of `from`, by bisection.
    fn first_change(&self, from: i64, rates: Rates) -> Option<i64> {
        let mut same = from;
        let mut changed = LONGEST_PROMPT_TOKENS;
        while changed - same > 1 {
            let middle = same.midpoint(changed);
            if self.rates(middle)? == rates {
                same = middle;
            } else {
                changed = middle;
            }
        }
        Some(changed)
    }
}
