//! What a turn's models cost at their providers. Portico records it and can cap it, but never charges for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ids::ProviderId;
use super::tariff::{HoldRange, TOKENS_PER_PRICE, Usage, is_default, round_up_to_micros};
use crate::base::error::{Error, Result};
use crate::base::schema::field_type;
use crate::base::validate::{self, MAX_AMOUNT_MICROS, Micros};

const MAX_PRICED_MODELS: usize = 1000;
/// A million dollars for one turn. With no bound, a provider's wild count could overflow a report's sums.
const MAX_TURN_MICROS: i64 = 1_000_000_000_000;

field_type!(pub(crate) PricesByModel = {ProviderPrice; MAX_PRICED_MODELS});

/// A provider's own prices, by the model's name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProviderPrices(pub BTreeMap<String, ProviderPrice>);

/// Micro-dollars for a million tokens. Reasoning is output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderPrice {
    #[schema(value_type = Micros)]
    input_micros_per_mtok: i64,
    /// Default: the price of other input.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Micros>)]
    cached_input_micros_per_mtok: Option<i64>,
    /// Default: the price of other input.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Micros>)]
    cache_write_micros_per_mtok: Option<i64>,
    #[schema(value_type = Micros)]
    output_micros_per_mtok: i64,
}

impl ProviderPrices {
    /// Trims the names, as an agent's `model` is trimmed.
    pub(crate) fn checked(self) -> Result<Self> {
        validate::count("prices", self.0.len(), MAX_PRICED_MODELS)?;
        let mut checked = BTreeMap::new();
        for (name, price) in self.0 {
            let name = validate::name("prices", &name)?;
            for (field, micros) in [
                ("input_micros_per_mtok", Some(price.input_micros_per_mtok)),
                ("cached_input_micros_per_mtok", price.cached_input_micros_per_mtok),
                ("cache_write_micros_per_mtok", price.cache_write_micros_per_mtok),
                ("output_micros_per_mtok", Some(price.output_micros_per_mtok)),
            ] {
                validate::range(&format!("prices.{name}.{field}"), micros.unwrap_or(0), 0, MAX_AMOUNT_MICROS)?;
            }
            if checked.contains_key(&name) {
                return Err(Error::invalid("prices", format!("has the model {name:?} twice")));
            }
            checked.insert(name, price);
        }
        Ok(Self(checked))
    }

    pub(crate) fn of(&self, model: &str) -> Option<Tiers> {
        let price = self.0.get(model)?;
        Some(Tiers::flat(Rates {
            input_micros_per_mtok: price.input_micros_per_mtok,
            cached_input_micros_per_mtok: price.cached_input_micros_per_mtok.unwrap_or(price.input_micros_per_mtok),
            cache_write_micros_per_mtok: price.cache_write_micros_per_mtok.unwrap_or(price.input_micros_per_mtok),
            output_micros_per_mtok: price.output_micros_per_mtok,
            reasoning_micros_per_mtok: price.output_micros_per_mtok,
            request_micros: 0,
        }))
    }
}

/// What one request is priced at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Rates {
    pub input_micros_per_mtok: i64,
    pub cached_input_micros_per_mtok: i64,
    pub cache_write_micros_per_mtok: i64,
    pub output_micros_per_mtok: i64,
    pub reasoning_micros_per_mtok: i64,
    /// A fee for each request, which few models have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request_micros: i64,
}

/// A model's rates, each with the size of prompt that it starts at. Some models cost more for a long prompt.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tiers(pub Arc<[(i64, Rates)]>);

impl Tiers {
    pub fn flat(rates: Rates) -> Self {
        Self([(0, rates)].into())
    }

    fn reached_by(&self, input_tokens: i64) -> impl Iterator<Item = Rates> {
        self.0.iter().filter(move |(from, _)| *from <= input_tokens).map(|(_, rates)| *rates)
    }

    /// The most that a request can cost, in millionths of a micro-dollar: before any output, and for each token of it.
    fn dearest(&self, input_tokens: i64) -> (i128, i128) {
        let mut before_output = 0;
        let mut per_output_token = 0;
        for rates in self.reached_by(input_tokens) {
            let input = rates
                .input_micros_per_mtok
                .max(rates.cached_input_micros_per_mtok)
                .max(rates.cache_write_micros_per_mtok);
            let fee = i128::from(rates.request_micros) * TOKENS_PER_PRICE;
            before_output = before_output.max(fee + i128::from(input) * i128::from(input_tokens));
            per_output_token = per_output_token.max(rates.output_micros_per_mtok.max(rates.reasoning_micros_per_mtok));
        }
        (before_output, per_output_token.into())
    }
}

/// A model that a request is about to go to.
#[derive(Debug, Clone)]
pub struct PricedModel {
    pub provider: ProviderId,
    pub name: String,
    /// `None` if no price is known.
    pub tiers: Option<Tiers>,
}

/// The requests to one model at the same rates.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct ModelUse {
    #[schema(value_type = Uuid)]
    pub provider: ProviderId,
    pub model: String,
    /// Null if no price was known.
    pub rates: Option<Rates>,
    pub requests: i64,
    /// With those that were read from the cache or written to it.
    pub input_tokens: i64,
    pub cached_input_tokens: i64,
    pub cache_write_tokens: i64,
    /// With reasoning.
    pub output_tokens: i64,
    pub reasoning_tokens: i64,
}

impl ModelUse {
    pub fn cost_millionths(&self) -> i128 {
        let Some(rates) = self.rates else { return 0 };
        let plain_input = self.input_tokens - self.cached_input_tokens - self.cache_write_tokens;
        let parts = [
            (plain_input, rates.input_micros_per_mtok),
            (self.cached_input_tokens, rates.cached_input_micros_per_mtok),
            (self.cache_write_tokens, rates.cache_write_micros_per_mtok),
            (self.output_tokens - self.reasoning_tokens, rates.output_micros_per_mtok),
            (self.reasoning_tokens, rates.reasoning_micros_per_mtok),
        ];
        let tokens: i128 = parts.into_iter().map(|(tokens, rate)| i128::from(tokens) * i128::from(rate)).sum();
        tokens + i128::from(self.requests) * i128::from(rates.request_micros) * TOKENS_PER_PRICE
    }

    pub(crate) fn is_same_model_and_rates(&self, other: &Self) -> bool {
        self.provider == other.provider && self.model == other.model && self.rates == other.rates
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.input_tokens += other.input_tokens;
        self.cached_input_tokens += other.cached_input_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
        self.reasoning_tokens += other.reasoning_tokens;
    }
}

/// All that a turn has asked of its models. A provider bills for a request that failed half way or was lost in a
/// crash, so those count here, though Portico charges nothing for them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProviderUse {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<ModelUse>,
    /// What was held for requests that were lost under a cap, beyond what had been counted of them.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_micros: i64,
    /// Whether any of the counts is Portico's and not the provider's.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    under_way: Option<Request>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Request {
    used: ModelUse,
    estimated: bool,
}

impl ProviderUse {
    pub fn begin_request(&mut self, model: &PricedModel) {
        self.end_request();
        let used = ModelUse { provider: model.provider, model: model.name.clone(), ..ModelUse::default() };
        self.under_way = Some(Request { used, estimated: false });
    }

    /// Replaces the counts of the request that is under way. One with no tokens has not been taken up, and is free.
    pub fn count(&mut self, model: &PricedModel, tokens: Usage) {
        let Some(Request { used, estimated }) = &mut self.under_way else { return };
        *estimated = tokens.estimated;
        used.rates = model.tiers.as_ref().and_then(|tiers| tiers.reached_by(tokens.input_tokens).last());
        used.requests = i64::from(tokens.input_tokens > 0 || tokens.output_tokens > 0);
        used.input_tokens = tokens.input_tokens;
        used.cached_input_tokens = tokens.cached_input_tokens;
        used.cache_write_tokens = tokens.cache_write_tokens;
        used.output_tokens = tokens.output_tokens;
        used.reasoning_tokens = tokens.reasoning_tokens;
    }

    pub fn end_request(&mut self) {
        let Some(Request { used, estimated }) = self.under_way.take().filter(|request| request.used.requests > 0)
        else {
            return;
        };
        self.estimated |= estimated;
        match self.models.iter_mut().find(|earlier| earlier.is_same_model_and_rates(&used)) {
            Some(earlier) => earlier.add(&used),
            None => self.models.push(used),
        }
    }

    /// The request broke off, or its run is gone, and nobody knows how far the model got. So that a cap still holds, the
    /// request counts as all that was held for it. With no cap nothing is held.
    pub fn lose_request(&mut self, held_micros: i64) {
        if self.under_way.is_some() {
            self.end_request();
            self.lost_micros += (held_micros - self.cost_micros()).max(0);
            self.estimated = true;
        }
    }

    /// Of the requests that have ended, rounded up once.
    pub fn cost_micros(&self) -> i64 {
        round_up_to_micros(self.cost_millionths()).min(MAX_TURN_MICROS)
    }

    pub fn is_priced(&self) -> bool {
        self.models.iter().all(|used| used.rates.is_some())
    }

    /// What must be held, in all, for one more request that uses `worst` at most.
    pub fn hold_range(&self, tiers: &Tiers, worst: Usage) -> HoldRange {
        let (before_output, per_output_token) = tiers.dearest(worst.input_tokens);
        let with = |output_tokens: i64| {
            round_up_to_micros(self.cost_millionths() + before_output + per_output_token * i128::from(output_tokens))
        };
        HoldRange { min_micros: with(worst.output_tokens.min(1)), max_micros: with(worst.output_tokens) }
    }

    /// That request's output cap, lowered to what the hold covers.
    pub fn output_cap(&self, tiers: &Tiers, worst: Usage, held_micros: i64) -> i64 {
        let (before_output, per_output_token) = tiers.dearest(worst.input_tokens);
        let for_output = i128::from(held_micros) * TOKENS_PER_PRICE - self.cost_millionths() - before_output;
        worst.output_covered_by(for_output, per_output_token)
    }

    fn cost_millionths(&self) -> i128 {
        self.models.iter().map(ModelUse::cost_millionths).sum::<i128>()
            + i128::from(self.lost_micros) * TOKENS_PER_PRICE
    }
}
