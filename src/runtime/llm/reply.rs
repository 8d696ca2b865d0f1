//! What a model gave back in one step, whichever API it came over.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::message::TYPICAL_BYTES_PER_TOKEN;
use crate::base::json;
use crate::model::tariff::{MOST_TOKENS, Usage};

pub(super) const MAX_CALLS: usize = 64;

#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) text: String,
    /// Where the last message starts in `text`. A model may comment on its work in earlier ones.
    pub(super) last_message_at: usize,
    pub(crate) reasoning: Option<Reasoning>,
    /// How much reasoning has streamed, for when the provider does not get to count it.
    pub(super) reasoning_bytes: usize,
    pub(crate) calls: Vec<RequestedCall>,
    pub(crate) tokens: ReportedTokens,
    /// `None` until the provider says why the model stopped.
    pub(crate) stop: Option<StopReason>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum StopReason {
    /// The model chose to stop, with an answer or with tool calls.
    Natural,
    OutputLimit,
    /// The prompt and the answer together filled the model's context.
    ContextFull,
    Filtered,
    /// In the provider's words.
    Other(String),
}

#[derive(Default)]
pub(crate) struct RequestedCall {
    /// The provider's number for the call, which its later pieces repeat.
    pub(crate) index: i64,
    pub(crate) id: String,
    pub(crate) name: String,
    /// As the model wrote them, which may not be JSON.
    pub(crate) arguments: String,
}

/// By the provider's count. Input includes cached tokens, and output includes thinking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ReportedTokens {
    pub(crate) input: Option<i64>,
    pub(crate) cached_input: Option<i64>,
    pub(crate) cache_write: Option<i64>,
    pub(crate) output: Option<i64>,
    pub(crate) reasoning: Option<i64>,
}

/// What a model wants back with a step in order to keep its train of thought. Only its own API can read it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reasoning {
    Chat(ChatReasoning),
    /// The step's output items, since their order matters.
    Responses(Vec<Value>),
    /// The step's content blocks, since their order matters.
    Messages(Vec<Value>),
}

/// Chat completions has no place for reasoning, so each vendor has found its own.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChatReasoning {
    /// Fields of the message.
    pub(crate) fields: Map<String, Value>,
    /// Fields of each tool call.
    pub(super) call_fields: Vec<Map<String, Value>>,
    /// Parts of the content that come before its text.
    pub(crate) parts: Vec<Value>,
    /// The start of the text, in `<think>` tags.
    pub(crate) tagged: String,
}

impl ReportedTokens {
    /// Reads the `usage` of either of OpenAI's APIs. `input` and `output` are its names for those two counts.
    pub(crate) fn of(usage: &Value, input: &str, output: &str) -> Self {
        // Most events have none.
        if !usage.is_object() {
            return Self::default();
        }
        let of_input = &usage[format!("{input}_details")];
        let first = |counts: &[&Value]| counts.iter().find_map(|count| count.as_i64());
        // DeepSeek, Moonshot and gateways to Anthropic each have a name of their own.
        let cached_input = first(&[
            &of_input["cached_tokens"],
            &usage["prompt_cache_hit_tokens"],
            &usage["cached_tokens"],
            &usage["cache_read_input_tokens"],
        ]);
        let cache_write = first(&[&of_input["cache_write_tokens"], &usage["cache_creation_input_tokens"]]);
        let reasoning = first(&[&usage[format!("{output}_details")]["reasoning_tokens"], &usage["reasoning_tokens"]]);

        // Gemini and xAI leave thinking out of the output, and count it apart or only in the total.
        let input = usage[input].as_i64();
        let written = usage[output].as_i64();
        let thinking = reasoning.unwrap_or(0);
        let output = written.map(|output| if thinking > output { output.saturating_add(thinking) } else { output });
        let rest_of_total = usage["total_tokens"].as_i64().zip(input).map(|(total, input)| total.saturating_sub(input));
        let output = output.max(rest_of_total);
        let unwritten = output.zip(written).map(|(output, written)| output.saturating_sub(written));
        Self { input, cached_input, cache_write, output, reasoning: reasoning.max(unwritten) }
    }

    pub(crate) fn update(&mut self, newer: Self) {
        self.input = newer.input.or(self.input);
        self.cached_input = newer.cached_input.or(self.cached_input);
        self.cache_write = newer.cache_write.or(self.cache_write);
        self.output = newer.output.or(self.output);
        self.reasoning = newer.reasoning.or(self.reasoning);
    }
}

impl Reply {
    /// Some servers follow the real reason with a routine one, so a natural stop never replaces another.
    pub(super) fn stop_with(&mut self, reason: StopReason) {
        if matches!(self.stop, None | Some(StopReason::Natural)) {
            self.stop = Some(reason);
        }
    }

    pub(super) fn has_too_many_calls(&self) -> bool {
        self.calls.len() > MAX_CALLS
    }

    pub(super) fn has_broken_call(&self) -> bool {
        self.calls.iter().any(|call| json::parse(call.arguments.as_bytes()).is_err())
    }

    pub(crate) fn bytes(&self) -> usize {
        let calls: usize = self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        self.text.len() + self.reasoning_bytes + calls
    }

    /// By the provider's count. One that is missing is estimated, within what was allowed, and that marks the usage.
    pub(crate) fn usage(&self, likely_input: i64, allowed: Usage) -> Usage {
        let written = self.bytes();
        let input = self.tokens.input.filter(|tokens| *tokens > 0);
        let output = self.tokens.output.filter(|tokens| *tokens >= i64::from(written > 0));
        let likely_output = written.div_ceil(TYPICAL_BYTES_PER_TOKEN) as i64;
        // A count from early in the stream says nothing of what came after it.
        let output = output.filter(|tokens| self.stop.is_some() || *tokens >= likely_output / 2);
        let usage = Usage {
            input_tokens: input.unwrap_or(likely_input.min(allowed.input_tokens)),
            cached_input_tokens: self.tokens.cached_input.unwrap_or(0),
            cache_write_tokens: self.tokens.cache_write.unwrap_or(0),
            output_tokens: output.unwrap_or(likely_output.min(allowed.output_tokens)),
            reasoning_tokens: self.tokens.reasoning.unwrap_or(0),
            tool_calls: 0,
            estimated: input.is_none() || output.is_none(),
        };
        usage.at_most(MOST_TOKENS, MOST_TOKENS)
    }
}
