//! What a model gave back in one step, whichever API it came over.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::message::TYPICAL_BYTES_PER_TOKEN;
use crate::base::json;
use crate::model::tariff::Usage;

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
    pub(crate) output: Option<i64>,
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
    /// Gemini and xAI leave thinking out of the output, and count it apart or only in the total.
    pub(crate) fn of(input: &Value, output: &Value, thinking: &Value, total: &Value) -> Self {
        let input = input.as_i64();
        let thinking = thinking.as_i64().unwrap_or(0);
        let output =
            output.as_i64().map(|output| if thinking > output { output.saturating_add(thinking) } else { output });
        let rest_of_total = total.as_i64().zip(input).map(|(total, input)| total.saturating_sub(input));
        Self { input, output: output.max(rest_of_total) }
    }

    pub(crate) fn update(&mut self, newer: Self) {
        self.input = newer.input.or(self.input);
        self.output = newer.output.or(self.output);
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

    /// A count that is missing is estimated, and one over what was held is clamped. Either marks the usage.
    pub(crate) fn usage(&self, likely_input: i64, allowed: Usage) -> Usage {
        let written = self.bytes();
        let input = self.tokens.input.filter(|tokens| *tokens > 0);
        let output = self.tokens.output.filter(|tokens| *tokens >= i64::from(written > 0));
        let likely_output = written.div_ceil(TYPICAL_BYTES_PER_TOKEN) as i64;
        // A count from early in the stream says nothing of what came after it.
        let output = output.filter(|tokens| self.stop.is_some() || *tokens >= likely_output / 2);
        let input_tokens = input.unwrap_or(likely_input).min(allowed.input_tokens);
        let output_tokens = output.unwrap_or(likely_output).min(allowed.output_tokens);
        let estimated = input != Some(input_tokens) || output != Some(output_tokens);
        Usage { input_tokens, output_tokens, tool_calls: 0, estimated }
    }
}
