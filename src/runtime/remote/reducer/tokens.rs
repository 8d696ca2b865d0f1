//! The token counts that an agent reports in its metadata.

use serde::{Deserialize, Serialize};

use crate::base::json::RawObject;
use crate::model::event::USAGE_KEY;
use crate::model::tariff::MOST_TOKENS;

const INPUT_NAMES: [&str; 5] =
    ["input_tokens", "inputTokens", "prompt_tokens", "promptTokenCount", "prompt_token_count"];
const OUTPUT_NAMES: [&str; 5] =
    ["output_tokens", "outputTokens", "completion_tokens", "candidatesTokenCount", "candidates_token_count"];
const THINKING_NAMES: [&str; 2] = ["thoughtsTokenCount", "thoughts_token_count"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: i64,
    pub output: i64,
}

impl Tokens {
    fn each(self, other: Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        let combine = |own, other| combine(own, other).clamp(0, MOST_TOKENS);
        Self { input: combine(self.input, other.input), output: combine(self.output, other.output) }
    }
}

/// Some agents count each model step as it ends, some the whole turn, and some both.
#[derive(Default)]
pub(crate) struct TokenCounter {
    earlier_turns: Tokens,
    steps: Tokens,
    total: Tokens,
    /// The message of the last step, and what it counted.
    last_step: (String, Tokens),
}

impl TokenCounter {
    pub(crate) fn after(earlier_turns: Tokens) -> Self {
        Self { earlier_turns, ..Self::default() }
    }

    pub(crate) fn of_turn(&self) -> Tokens {
        self.steps.each(self.total, i64::max)
    }

    pub(super) fn of_task(&self) -> Tokens {
        self.earlier_turns.each(self.of_turn(), i64::saturating_add)
    }

    /// A message that comes again, or in pieces, counts once, by its latest figures.
    pub(super) fn add_step(&mut self, metadata: Option<&RawObject>, message_id: &str) {
        let Some(tokens) = self.read(metadata) else { return };
        let (last_id, last_tokens) = std::mem::replace(&mut self.last_step, (message_id.to_owned(), tokens));
        if last_id == message_id && !message_id.is_empty() {
            self.steps = self.steps.each(last_tokens, i64::saturating_sub);
        }
        self.steps = self.steps.each(tokens, i64::saturating_add);
    }

    pub(super) fn note_total(&mut self, metadata: Option<&RawObject>) {
        self.total = self.total.each(self.read(metadata).unwrap_or_default(), i64::max);
    }

    fn read(&self, metadata: Option<&RawObject>) -> Option<Tokens> {
        let is_usage = |key: &str| key.to_ascii_lowercase().contains("usage") || key.ends_with("metrics");
        let counts = metadata?.fields().filter(|(key, _)| is_usage(key)).filter_map(|(key, usage)| {
            // Protobuf writes every number as a float.
            let count =
                |names: &[&str]| names.iter().find_map(|name| usage.get(name).as_f64()).map(|count| count as i64);
            let input = count(&INPUT_NAMES);
            let output = count(&OUTPUT_NAMES);
            input.or(output)?;
            let output = output.unwrap_or(0).saturating_add(count(&THINKING_NAMES).unwrap_or(0));
            // Another Portico counts the whole task.
            let before = if key == USAGE_KEY { self.earlier_turns } else { Tokens::default() };
            Some(Tokens { input: input.unwrap_or(0), output }.each(before, i64::saturating_sub))
        });
        counts.reduce(|one, other| one.each(other, i64::max))
    }
}
