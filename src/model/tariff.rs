//! What a turn costs, and what must be held before each of its steps. Pure arithmetic.

use serde::{Deserialize, Serialize};

/// Tokens are priced by the million, so their cost is worked out in millionths of a micro-dollar.
const TOKENS_PER_PRICE: i128 = 1_000_000;

/// The prices that one turn is charged at, fixed when it is accepted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tariff {
    pub run_micros: i64,
    pub tool_call_micros: i64,
    pub input_micros_per_mtok: i64,
    pub output_micros_per_mtok: i64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub tool_calls: i64,
    /// Whether any of the tokens were counted by us rather than reported by the provider.
    pub estimated: bool,
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens + other.input_tokens,
            output_tokens: self.output_tokens + other.output_tokens,
            tool_calls: self.tool_calls + other.tool_calls,
            estimated: self.estimated || other.estimated,
        }
    }
}

/// What a turn must hold, in all, to take its next step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HoldRange {
    /// Covers the step's input and one token of output.
    pub min_micros: i64,
    /// Covers its worst case.
    pub max_micros: i64,
}

impl HoldRange {
    /// The largest hold in the range that the held and the free funds cover together, or `None` if they do not cover
    /// its minimum. It is never less than what is held already.
    pub fn affordable(self, held_micros: i64, free_micros: i64) -> Option<i64> {
        let available = held_micros + free_micros.max(0);
        if available < self.min_micros {
            return None;
        }
        Some(available.min(self.max_micros).max(held_micros))
    }
}

impl Tariff {
    /// The run fee, the tool calls and the tokens, rounded up once.
    pub fn cost(&self, usage: Usage) -> i64 {
        let tokens = (self.token_millionths(usage) + TOKENS_PER_PRICE - 1) / TOKENS_PER_PRICE;
        i64::try_from(self.fees(usage) + tokens).unwrap_or(i64::MAX)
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
        match for_output.checked_div(self.output_micros_per_mtok.into()) {
            Some(covered) => covered.clamp(0, worst.output_tokens.into()) as i64,
            // Output is free.
            None => worst.output_tokens,
        }
    }

    fn fees(&self, usage: Usage) -> i128 {
        i128::from(self.run_micros) + i128::from(self.tool_call_micros) * i128::from(usage.tool_calls)
    }

    fn token_millionths(&self, usage: Usage) -> i128 {
        i128::from(usage.input_tokens) * i128::from(self.input_micros_per_mtok)
            + i128::from(usage.output_tokens) * i128::from(self.output_micros_per_mtok)
    }
}
