//! Works around a provider's refusal, when it names something that the request can do without. The phrases come from
//! each vendor's real refusals, and apply to any host.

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

/// A change to how a model's requests are written. What is learned is stored once a request goes through with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Workaround {
    /// Toggles a quirk that picks between two choices, such as two APIs.
    Switch(Quirk),
    /// Sets a quirk for every run on this model.
    Learn(Quirk),
    /// Sets a quirk for this run alone, because its prompt was the cause.
    ForRun(Quirk),
    LearnOutputLimit(i64),
    LearnContext(i64),
    LowerCap(i64),
    /// Leaves out this many of the prompt's first messages.
    DropOldest(usize),
    DropReasoning,
}

impl Workaround {
    /// Gives false if it was in force already, so that sending the request again would not help.
    pub(crate) fn apply(self, model: &mut Model, prompt: &Prompt, switched: &mut BTreeSet<Quirk>) -> bool {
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
            Self::DropOldest(messages) => model.for_run.dropped_messages = messages,
            Self::DropReasoning => model.for_run.stale_reasoning = prompt.messages.len(),
        }
        true
    }
}

/// A request, and why it was refused.
pub(crate) struct RefusedRequest<'a> {
    pub(crate) model: &'a Model,
    pub(crate) prompt: &'a Prompt,
    pub(crate) request: &'a Request<'a>,
    pub(crate) refusal: &'a Refusal,
    /// What this step has switched already.
    pub(crate) switched: &'a BTreeSet<Quirk>,
}

impl RefusedRequest<'_> {
    /// A refusal can name several things, as when tools are refused on one API. The first match below wins.
    pub(super) fn workaround(&self) -> Option<Workaround> {
        match self.refusal.cause() {
            Cause::TooLong => self.length(),
            Cause::Credentials if self.mentions(&["responses"]) => self.api(),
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
            // After a transient failure any change would seem to have helped, and would be stored for no reason.
            Cause::RateLimit | Cause::BadGeneration | Cause::Overloaded | Cause::ServerError => None,
            Cause::Credentials | Cause::Redirect | Cause::Filtered => None,
        }
    }

    /// What to tell the caller if the refusal cannot be worked around.
    pub(crate) fn summary(&self) -> String {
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

    fn mentions(&self, phrases: &[&str]) -> bool {
        self.refusal.mentions(phrases)
    }

    fn api(&self) -> Option<Workaround> {
        if self.model.may_switch_api() && self.names_other_api() { self.switch(Quirk::OtherApi) } else { None }
    }

    fn switch(&self, quirk: Quirk) -> Option<Workaround> {
        (!self.switched.contains(&quirk)).then_some(Workaround::Switch(quirk))
    }

    fn names_other_api(&self) -> bool {
        let in_azures_words = self.mentions(&["operation does not work", "operation is unsupported"]);
        in_azures_words
            || match self.request.api {
                Api::Chat => self.mentions(&["/responses", "responses api", "responses endpoint", "not a chat model"]),
                Api::Responses => {
                    self.mentions(&["chat/completions", "chat completions", "responses api", "responses.write"])
                }
                Api::Messages => false,
            }
    }

    fn missing_route(&self) -> Option<Workaround> {
        let is_missing =
            self.refusal.cause() == Cause::NotFound && !self.mentions(&["model", "deployment", "endpoints"]);
        if is_missing && self.model.may_switch_api() { self.switch(Quirk::OtherApi) } else { None }
    }

    /// Fields that Portico adds by itself.
    fn optional_field(&self) -> Option<Workaround> {
        let (quirk, is_named) = match self.request.api {
            Api::Chat => (Quirk::NoStreamOptions, self.mentions(&["stream_options", "include_usage"])),
            Api::Responses => {
                (Quirk::NoEncryptedReasoning, self.mentions(&["include", "encrypted"]) && self.mentions(&REFUSED_FIELD))
            }
            Api::Messages => (Quirk::NoCacheControl, self.mentions(&["cache_control", "prompt caching"])),
        };
        (is_named && !self.request.has(quirk)).then_some(Workaround::Learn(quirk))
    }

    fn cap(&self) -> Option<Workaround> {
        if !self.mentions(&CAP_NAMES) {
            return None;
        }
        let sent = self.request.output_cap;
        // Some gateways repeat the HTTP status in their message, and that is no limit.
        let is_a_limit = |number: &i64| (SMALLEST_CAP..sent).contains(number) && ![400, 422].contains(number);
        match self.refusal.numbers().filter(is_a_limit).max() {
            Some(limit) if self.mentions(&["exclusive"]) => Some(Workaround::LearnOutputLimit(limit - 1)),
            Some(limit) => Some(Workaround::LearnOutputLimit(limit)),
            None if self.mentions(&["too large", "too high", "too big", "exceed", "range"]) => {
                self.halved_cap(SMALLEST_CAP).map(Workaround::LearnOutputLimit)
            }
            None if self.request.api == Api::Chat && self.mentions(&CAP_FIELDS) => self.switch(Quirk::OtherCapField),
            None => None,
        }
    }

    /// OpenRouter wants credit for the whole cap.
    fn affordable_cap(&self) -> Option<Workaround> {
        let affordable = self.refusal.number_after(&["can only afford"])?;
        (SMALLEST_CAP..self.request.output_cap).contains(&affordable).then_some(Workaround::LowerCap(affordable))
    }

    fn halved_cap(&self, floor: i64) -> Option<i64> {
        (self.request.output_cap > floor).then(|| (self.request.output_cap / 2).max(floor))
    }

    /// Many servers want the prompt and the whole cap to fit together. A large cap gives way first, then the oldest
    /// exchanges, and then the rest of the cap.
    fn length(&self) -> Option<Workaround> {
        let drop_oldest = self.prompt.drop_more(self.model.for_run.dropped_messages).map(Workaround::DropOldest);
        let counts_cap = self.mentions(&CAP_NAMES)
            || self.mentions(&["completion", "output", "request too large for"])
            || self.refusal.numbers().any(|number| number == self.request.output_cap);
        if !counts_cap {
            return drop_oldest;
        }
        if self.mentions(&["output tokens per minute"]) {
            let limit = self.refusal.number_after(&["limit"]).filter(|limit| *limit < self.request.output_cap);
            return limit.map(Workaround::LearnOutputLimit);
        }
        let context = self.refusal.number_after(&CONTEXT_SIZE_LEADS);
        if let Some(context) = context.filter(|context| *context >= 4 * SMALLEST_CAP)
            && self.model.quirks.context_tokens != Some(context)
        {
            return Some(Workaround::LearnContext(context));
        }
        let lower_cap = |floor| self.halved_cap(floor).map(Workaround::LowerCap);
        lower_cap(request::output_worth_keeping(self.model)).or(drop_oldest).or_else(|| lower_cap(SMALLEST_CAP))
    }

    fn reasoning(&self) -> Option<Workaround> {
        if !self.mentions(&REASONING_NAMES) {
            return None;
        }
        if self.request.api == Api::Chat && self.mentions(&["missing", "must be passed", "is required"]) {
            let is_geminis = self.mentions(&["signature"]);
            return Some(Workaround::Learn(if is_geminis {
                Quirk::WantsThoughtSignature
            } else {
                Quirk::WantsReasoningContent
            }));
        }
        if self.request.messages.iter().all(|message| message.reasoning.is_none()) {
            return None;
        }
        // If the field itself is not refused, this particular reasoning is out of date, as after the instructions or
        // tools have changed.
        Some(if self.mentions(&REFUSED_FIELD) {
            Workaround::Learn(Quirk::NoReasoningBack)
        } else {
            Workaround::DropReasoning
        })
    }

    fn format(&self) -> Option<Workaround> {
        if !self.mentions(&FORMAT_NAMES) {
            return None;
        }
        let quirk = match self.request.format? {
            _ if self.mentions(&TOOL_NAMES) && !self.request.tools.is_empty() => Quirk::NoFormatBesideTools,
            // Only this agent's schema is at fault, so nothing is learned about the model.
            Format::Schema(_) if self.mentions(&["invalid schema", "invalid json schema", "invalid_json_schema"]) => {
                return Some(Workaround::ForRun(Quirk::NoJsonSchema));
            }
            Format::Schema(_) => Quirk::NoJsonSchema,
            Format::Json => Quirk::NoJsonMode,
        };
        Some(Workaround::Learn(quirk))
    }

    /// A caller's own image is never left out: the answer would be to another question.
    fn messages(&self) -> Option<Workaround> {
        let has_tool_images = self.request.messages.iter().any(|message| message.has_tool_images());
        if self.mentions(&["role 'user' after role 'tool'"]) {
            Some(Workaround::Learn(Quirk::NoUserAfterTool))
        } else if self.mentions(&["developer instruction", "system role", "support 'system'"]) {
            Some(Workaround::Learn(Quirk::NoSystemRole))
        } else if has_tool_images && self.mentions(&["image", "multimodal", "vision", "must be a string"]) {
            // Another image may be fine, unless it is images as such that are refused.
            let is_this_image = self.mentions(&["format", "process", "decode", "size", "large", "small", "base64"]);
            Some(if is_this_image { Workaround::ForRun(Quirk::NoImages) } else { Workaround::Learn(Quirk::NoImages) })
        } else {
            None
        }
    }

    fn tools(&self) -> Option<Workaround> {
        if self.request.tools.len() == self.prompt.needed_tools {
            None
        } else if self.has_too_many_tools() {
            Some(Workaround::ForRun(Quirk::OwnToolsOnly))
        } else if self.prompt.needed_tools == 0 && self.takes_no_tools() {
            Some(Workaround::Learn(Quirk::NoTools))
        } else {
            None
        }
    }

    fn has_too_many_tools(&self) -> bool {
        let too_many = ["array too long", "maximum number of", "too many", "tools limit", "at most"];
        self.mentions(&TOOL_NAMES) && self.mentions(&too_many) && !self.is_about_one_tool()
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
        self.mentions(&TOOL_NAMES)
            && (self.mentions(&REFUSED_FIELD) || self.mentions(&switched_off))
            && !self.is_about_one_tool()
    }

    fn is_about_one_tool(&self) -> bool {
        self.mentions(&[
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
