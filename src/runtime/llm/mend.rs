//! Changes a request that was refused, when the refusal names something that Portico can do without. The phrases
//! come from each vendor's real refusals, and apply to any host.

use std::collections::BTreeSet;

use super::api::Api;
use super::model::Model;
use super::prompt::Prompt;
use super::quirks::Quirk;
use super::request::{self, Format, Request};
use crate::features::providers::refusal::{Cause, Refusal};

/// An answer with less room than this is not worth asking for.
const SMALLEST_CAP: i64 = 256;
const REFUSED_FIELD: [&str; 9] = [
    "not support",
    "n't support",
    "unsupported",
    "not permitted",
    "not allowed",
    "unrecognized",
    "unknown field",
    "unknown name",
    "extra_forbidden",
];
const CAP_FIELDS: [&str; 2] = ["max_tokens", "max_completion_tokens"];
const CAP_NAMES: [&str; 11] = [
    "max_tokens",
    "maxtokens",
    "max tokens",
    "maximum tokens",
    "max_new_tokens",
    "completion_tokens",
    "completion tokens",
    "output_tokens",
    "output tokens",
    "maxoutputtokens",
    "output length",
];
/// What comes just before the size of a model's context.
const CONTEXT_SIZE_LEADS: [&str; 9] = [
    "context length is",
    "context length of",
    "context window is",
    "context window of",
    "max_model_len",
    " > ",
    "<=",
    "): limit",
    "limit of",
];
const FORMAT_NAMES: [&str; 9] = [
    "response_format",
    "response format",
    "text.format",
    "json_schema",
    "json_object",
    "json mode",
    "mime type",
    "structured output",
    "grammar",
];
const TOOL_NAMES: [&str; 2] = ["tool", "function"];
const REASONING_NAMES: [&str; 8] = [
    "reasoning_content",
    "reasoning_details",
    "'reasoning'",
    "extra_content",
    "signature",
    "encrypted",
    "thinking` block",
    "thinking block",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mend {
    /// Turns to the other of two choices.
    Switch(Quirk),
    Learn(Quirk),
    ForRun(Quirk),
    LearnOutputLimit(i64),
    LearnContext(i64),
    LowerCap(i64),
    /// Leaves out this many of the prompt's first messages.
    Forget(usize),
    DropReasoning,
}

impl Mend {
    /// Gives false if the model has been tried that way already.
    pub fn apply(self, model: &mut Model, prompt: &Prompt, switched: &mut BTreeSet<Quirk>) -> bool {
        match self {
            Self::Switch(quirk) => {
                switched.insert(quirk);
                if !model.quirks.flags.remove(&quirk) {
                    model.quirks.flags.insert(quirk);
                }
            }
            Self::Learn(quirk) => return model.quirks.flags.insert(quirk),
            Self::ForRun(quirk) => return model.for_run.flags.insert(quirk),
            Self::LearnOutputLimit(tokens) => model.quirks.max_output_tokens = Some(tokens),
            Self::LearnContext(tokens) => model.quirks.context_tokens = Some(tokens),
            Self::LowerCap(tokens) => model.for_run.output_cap = Some(tokens),
            Self::Forget(messages) => model.for_run.forgotten = messages,
            Self::DropReasoning => model.for_run.stale_reasoning = prompt.messages.len(),
        }
        true
    }
}

/// A request, and why it was refused.
pub struct Refused<'a> {
    pub model: &'a Model,
    pub prompt: &'a Prompt,
    pub request: &'a Request<'a>,
    pub refusal: &'a Refusal,
    /// What this step has switched already.
    pub switched: &'a BTreeSet<Quirk>,
}

impl Refused<'_> {
    /// A refusal can name several things, as when tools are refused on one API. The order settles which counts.
    pub fn mend(&self) -> Option<Mend> {
        match self.refusal.cause() {
            Cause::TooLong => self.length(),
            Cause::Credentials => self.api().filter(|_| self.says(&["responses"])),
            Cause::NoQuota => self.affordable_cap(),
            Cause::Rejected | Cause::NotFound => self
                .optional_field()
                .or_else(|| self.api())
                .or_else(|| self.cap())
                .or_else(|| self.reasoning())
                .or_else(|| self.format())
                .or_else(|| self.messages())
                .or_else(|| self.tools())
                .or_else(|| self.missing_route()),
            // After a passing failure any change would seem to have helped, and be remembered.
            Cause::RateLimit | Cause::BadGeneration | Cause::Overloaded | Cause::ServerError => None,
            Cause::Redirect | Cause::Filtered => None,
        }
    }

    /// What to tell the caller of a refusal that stands.
    pub fn summary(&self) -> String {
        if self.request.tools.is_empty() || self.refusal.cause() == Cause::TooLong {
            self.refusal.summary()
        } else if self.has_too_many_tools() {
            let count = self.request.tools.len();
            self.refusal.summary_as(&format!("the agent has {count} tools, which is more than the model takes"))
        } else if self.takes_no_tools() && !self.names_other_api() {
            self.refusal.summary_as("the agent needs tools, and the model takes none")
        } else {
            self.refusal.summary()
        }
    }

    fn says(&self, phrases: &[&str]) -> bool {
        self.refusal.says(phrases)
    }

    fn api(&self) -> Option<Mend> {
        self.switch(Quirk::OtherApi).filter(|_| self.model.may_switch_api() && self.names_other_api())
    }

    fn switch(&self, quirk: Quirk) -> Option<Mend> {
        (!self.switched.contains(&quirk)).then_some(Mend::Switch(quirk))
    }

    fn names_other_api(&self) -> bool {
        let in_azures_words = self.says(&["operation does not work", "operation is unsupported"]);
        in_azures_words
            || match self.request.api {
                Api::Chat => self.says(&["/responses", "responses api", "responses endpoint", "not a chat model"]),
                Api::Responses => {
                    self.says(&["chat/completions", "chat completions", "responses api", "responses.write"])
                }
                Api::Messages => false,
            }
    }

    fn missing_route(&self) -> Option<Mend> {
        let is_missing = self.refusal.cause() == Cause::NotFound && !self.says(&["model", "deployment", "endpoints"]);
        self.switch(Quirk::OtherApi).filter(|_| is_missing && self.model.may_switch_api())
    }

    /// Fields that Portico adds by itself.
    fn optional_field(&self) -> Option<Mend> {
        let (quirk, is_named) = match self.request.api {
            Api::Chat => (Quirk::NoStreamOptions, self.says(&["stream_options", "include_usage"])),
            Api::Responses => {
                (Quirk::NoEncryptedReasoning, self.says(&["include", "encrypted"]) && self.says(&REFUSED_FIELD))
            }
            Api::Messages => (Quirk::NoCacheControl, self.says(&["cache_control", "prompt caching"])),
        };
        (is_named && !self.request.has(quirk)).then_some(Mend::Learn(quirk))
    }

    fn cap(&self) -> Option<Mend> {
        if !self.says(&CAP_NAMES) {
            return None;
        }
        let sent = self.request.output_cap;
        // Some gateways repeat the status in their words.
        let is_a_limit = |number: &i64| (SMALLEST_CAP..sent).contains(number) && ![400, 422].contains(number);
        match self.refusal.numbers().filter(is_a_limit).max() {
            Some(limit) if self.says(&["exclusive"]) => Some(Mend::LearnOutputLimit(limit - 1)),
            Some(limit) => Some(Mend::LearnOutputLimit(limit)),
            None if self.says(&["too large", "too high", "too big", "exceed", "range"]) => {
                self.halved_cap(SMALLEST_CAP).map(Mend::LearnOutputLimit)
            }
            None if self.request.api == Api::Chat && self.says(&CAP_FIELDS) => self.switch(Quirk::OtherCapField),
            None => None,
        }
    }

    /// OpenRouter wants credit for the whole cap.
    fn affordable_cap(&self) -> Option<Mend> {
        let affordable = self.refusal.number_after(&["can only afford"])?;
        (SMALLEST_CAP..self.request.output_cap).contains(&affordable).then_some(Mend::LowerCap(affordable))
    }

    fn halved_cap(&self, floor: i64) -> Option<i64> {
        (self.request.output_cap > floor).then(|| (self.request.output_cap / 2).max(floor))
    }

    /// Many servers want the prompt and the whole cap to fit together. A large cap gives way first, then the oldest
    /// exchanges, and then the rest of the cap.
    fn length(&self) -> Option<Mend> {
        let forget = self.prompt.forget_more(self.model.for_run.forgotten).map(Mend::Forget);
        let counts_cap = self.says(&CAP_NAMES)
            || self.says(&["completion", "output", "request too large for"])
            || self.refusal.numbers().any(|number| number == self.request.output_cap);
        if !counts_cap {
            return forget;
        }
        if self.says(&["output tokens per minute"]) {
            let limit = self.refusal.number_after(&["limit"]).filter(|limit| *limit < self.request.output_cap);
            return limit.map(Mend::LearnOutputLimit);
        }
        let context = self.refusal.number_after(&CONTEXT_SIZE_LEADS);
        if let Some(context) = context.filter(|context| *context >= 4 * SMALLEST_CAP)
            && self.model.quirks.context_tokens != Some(context)
        {
            return Some(Mend::LearnContext(context));
        }
        let lower_cap = |floor| self.halved_cap(floor).map(Mend::LowerCap);
        lower_cap(request::output_worth_keeping(self.model)).or(forget).or_else(|| lower_cap(SMALLEST_CAP))
    }

    fn reasoning(&self) -> Option<Mend> {
        if !self.says(&REASONING_NAMES) {
            return None;
        }
        if self.request.api == Api::Chat && self.says(&["missing", "must be passed", "is required"]) {
            let is_geminis = self.says(&["signature"]);
            return Some(Mend::Learn(if is_geminis {
                Quirk::WantsThoughtSignature
            } else {
                Quirk::WantsReasoningContent
            }));
        }
        if self.request.messages.iter().all(|said| said.reasoning.is_none()) {
            return None;
        }
        // Otherwise it is this reasoning that no longer holds, as after the instructions or the tools have changed.
        Some(if self.says(&REFUSED_FIELD) { Mend::Learn(Quirk::NoReasoningBack) } else { Mend::DropReasoning })
    }

    fn format(&self) -> Option<Mend> {
        let quirk = match self.request.format.filter(|_| self.says(&FORMAT_NAMES))? {
            _ if self.says(&TOOL_NAMES) && !self.request.tools.is_empty() => Quirk::NoFormatBesideTools,
            // Another agent's schema may be fine.
            Format::Schema(_) if self.says(&["invalid schema", "invalid json schema", "invalid_json_schema"]) => {
                return Some(Mend::ForRun(Quirk::NoJsonSchema));
            }
            Format::Schema(_) => Quirk::NoJsonSchema,
            Format::Json => Quirk::NoJsonMode,
        };
        Some(Mend::Learn(quirk))
    }

    /// A caller's own image is never left out: the answer would be to another question.
    fn messages(&self) -> Option<Mend> {
        let has_tool_images = self.request.messages.iter().any(|said| said.has_tool_images());
        if self.says(&["role 'user' after role 'tool'"]) {
            Some(Mend::Learn(Quirk::NoUserAfterTool))
        } else if self.says(&["developer instruction", "system role", "support 'system'"]) {
            Some(Mend::Learn(Quirk::NoSystemRole))
        } else if has_tool_images && self.says(&["image", "multimodal", "vision", "must be a string"]) {
            // Another image may be fine, unless it is images as such that are refused.
            let is_this_image = self.says(&["format", "process", "decode", "size", "large", "small", "base64"]);
            Some(if is_this_image { Mend::ForRun(Quirk::NoImages) } else { Mend::Learn(Quirk::NoImages) })
        } else {
            None
        }
    }

    fn tools(&self) -> Option<Mend> {
        if self.request.tools.len() == self.prompt.needed_tools {
            None
        } else if self.has_too_many_tools() {
            Some(Mend::ForRun(Quirk::OwnToolsOnly))
        } else if self.prompt.needed_tools == 0 && self.takes_no_tools() {
            Some(Mend::Learn(Quirk::NoTools))
        } else {
            None
        }
    }

    fn has_too_many_tools(&self) -> bool {
        let too_many = ["array too long", "maximum number of", "too many", "tools limit", "at most"];
        self.says(&TOOL_NAMES) && self.says(&too_many) && !self.is_about_one_tool()
    }

    fn takes_no_tools(&self) -> bool {
        let switched_off = [
            "requires --",
            "support",
            "enable",
            "disable",
            "available",
            "cannot use",
            "can't use",
            "unknown param",
            "invalid param",
        ];
        self.says(&TOOL_NAMES) && (self.says(&REFUSED_FIELD) || self.says(&switched_off)) && !self.is_about_one_tool()
    }

    fn is_about_one_tool(&self) -> bool {
        self.says(&[
            "schema",
            "characters",
            "tools[",
            "tools.0",
            "tools.1",
            "function.parameters",
            "function_declarations[",
        ])
    }
}
