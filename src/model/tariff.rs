//! What a turn costs, and what must be held before each of its steps. Pure arithmetic.

use serde::{Deserialize, Serialize};

/// Tokens are priced by the million, so their cost is worked out in millionths of a micro-dollar.
pub(super) const TOKENS_PER_PRICE: i128 = 1_000_000;
/// Far more than any turn uses, and far less than would overflow a report's sums.
pub(crate) const MOST_TOKENS: i64 = 1_000_000_000;

/// The prices that one turn is charged at, fixed when it is accepted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tariff {
    pub run_micros: i64,
    pub tool_call_micros: i64,
    pub input_micros_per_mtok: i64,
    /// Never more than the price of other input, which is its default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_input_micros_per_mtok: Option<i64>,
    pub output_micros_per_mtok: i64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// With those that were read from the provider's cache or written to it.
    pub input_tokens: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_input_tokens: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_tokens: i64,
    /// With reasoning.
    pub output_tokens: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning_tokens: i64,
    pub tool_calls: i64,
    /// Whether any of the tokens were counted by us rather than reported by the provider.
    pub estimated: bool,
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens + other.input_tokens,
            cached_input_tokens: self.cached_input_tokens + other.cached_input_tokens,
            cache_write_tokens: self.cache_write_tokens + other.cache_write_tokens,
            output_tokens: self.output_tokens + other.output_tokens,
            reasoning_tokens: self.reasoning_tokens + other.reasoning_tokens,
            tool_calls: self.tool_calls + other.tool_calls,
            estimated: self.estimated || other.estimated,
        }
    }
}

impl Usage {
    /// No more input and output than these. Each part stays within its whole.
    pub fn at_most(self, input_tokens: i64, output_tokens: i64) -> Self {
        let input_tokens = self.input_tokens.min(input_tokens);
        let output_tokens = self.output_tokens.min(output_tokens);
        let cached_input_tokens = self.cached_input_tokens.clamp(0, input_tokens);
        Self {
            input_tokens,
            cached_input_tokens,
            cache_write_tokens: self.cache_write_tokens.clamp(0, input_tokens - cached_input_tokens),
            output_tokens,
            reasoning_tokens: self.reasoning_tokens.clamp(0, output_tokens),
            estimated: self.estimated || input_tokens < self.input_tokens || output_tokens < self.output_tokens,
            ..self
        }
    }

    /// How much of this output a sum pays for, with both amounts in millionths of a micro-dollar.
    pub(super) fn output_covered_by(self, sum: i128, per_token: i128) -> i64 {
        match sum.checked_div(per_token) {
            Some(covered) => covered.clamp(0, self.output_tokens.into()) as i64,
            // Output is free.
            None => self.output_tokens,
        }
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub fn round_up_to_micros(millionths: i128) -> i64 {
    i64::try_from((millionths + TOKENS_PER_PRICE - 1) / TOKENS_PER_PRICE).unwrap_or(i64::MAX)
}

/// What a turn must hold, in all, to take its next step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct HoldRange {
    /// Covers the step's input and one token of output.
    pub min_micros: i64,
    /// Covers its worst case.
    pub max_micros: i64,
}

impl HoldRange {
    pub fn exactly(micros: i64) -> Self {
        Self { min_micros: micros, max_micros: micros }
    }

    /// The largest hold in the range that the held and the free funds cover together, or `None` if they do not cover
    /// its minimum.
    pub fn affordable(self, held_micros: i64, free_micros: i64) -> Option<i64> {
        let available = held_micros + free_micros.max(0);
        if available < self.min_micros { None } else { Some(available.min(self.max_micros)) }
    }
}

impl Tariff {
    /// The run fee, the tool calls and the tokens, rounded up once.
    pub fn cost(&self, usage: Usage) -> i64 {
        round_up_to_micros(self.fees(usage) * TOKENS_PER_PRICE + self.token_millionths(usage))
    }

    pub fn without_run_fee(self) -> Self {
        Self { run_micros: 0, ..self }
    }

    /// `worst` is the most that the step can use, and `used` is what earlier steps did.
    pub fn hold_range(&self, used: Usage, worst: Usage) -> HoldRange {
        let least = Usage { output_tokens: worst.output_tokens.min(1), ..worst };
        HoldRange { min_micros: self.cost(used + least), max_micros: self.cost(used + worst) }
    }

    /// The step's output cap, lowered to what the hold covers.
    pub fn output_cap(&self, used: Usage, worst: Usage, held_micros: i64) -> i64 {
        let before_output = used + Usage { output_tokens: 0, ..worst };
        let after_fees = (i128::from(held_micros) - self.fees(before_output)) * TOKENS_PER_PRICE;
        let for_output = after_fees - self.token_millionths(before_output);
        worst.output_covered_by(for_output, self.output_micros_per_mtok.into())
    }

    fn fees(&self, usage: Usage) -> i128 {
        i128::from(self.run_micros) + i128::from(self.tool_call_micros) * i128::from(usage.tool_calls)
    }

    fn token_millionths(&self, usage: Usage) -> i128 {
        let cached_rate = self.cached_input_micros_per_mtok.unwrap_or(self.input_micros_per_mtok);
        i128::from(usage.input_tokens - usage.cached_input_tokens) * i128::from(self.input_micros_per_mtok)
            + i128::from(usage.cached_input_tokens) * i128::from(cached_rate)
            + i128::from(usage.output_tokens) * i128::from(self.output_micros_per_mtok)
    }
}
