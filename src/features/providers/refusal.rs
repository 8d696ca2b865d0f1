//! A provider's refusal: its own message, and the kind of cause that it names. Vendors agree on neither the status nor
//! the shape, so both are read loosely.

use std::time::Duration;

use reqwest::Response;
use serde_json::Value;

use crate::base::{json, outbound};

/// Where vendors put their message. Other fields can echo the prompt or the model's output, so they are not read.
const MESSAGE_FIELDS: [&str; 17] = [
    "error",
    "errors",
    "error_description",
    "title",
    "message",
    "detail",
    "msg",
    "loc",
    "param",
    "code",
    "type",
    "metadata",
    "raw",
    "details",
    "violations",
    "quotaId",
    "error_code",
];

const NO_QUOTA: [&str; 14] = [
    "insufficient_quota",
    "insufficient balance",
    "insufficient credits",
    "more credits",
    "credit balance",
    "credit_balance",
    "credits are depleted",
    "spend_limit",
    "spending cap",
    "spending limit",
    "usage limit",
    "usage_limit",
    "billing_",
    // A quota that is renewed, but not while a caller waits.
    "perday",
];
/// These mean "no quota" too, unless the message or the headers say when to come back.
const MAYBE_NO_QUOTA: [&str; 5] = ["quota", "credits", "per-day", "per day", "balance"];
const SHORT_LIVED_LIMIT: [&str; 5] = ["minute", "per min", "second", "resource has been exhausted", "try again"];
const TOO_LONG: [&str; 11] = [
    "context_length",
    "context length",
    "context_size",
    "context size",
    "context_window_exceeded",
    "context window",
    "max_model_len",
    "reduce the length",
    "request too large",
    "request_too_large",
    "tokens_limit_reached",
];
/// A message also means "too long" if it has one of these and one of `OVERFLOWING`.
const WHAT_OVERFLOWS: [&str; 7] =
    ["prompt", "input", "context limit", "conversation", "history", "token limit", "too many tokens"];
const OVERFLOWING: [&str; 10] = [
    "too long",
    "too large",
    "too many",
    "exceed",
    "overflow",
    "less than",
    "range of",
    "maximum",
    "<=",
    "longer than",
];

#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    /// `None` for an error in mid-stream that gives no status.
    pub(crate) status: Option<u16>,
    /// In the provider's words. It can quote a secret, so redact it before it is shown.
    pub(crate) message: String,
    /// The message in lower case.
    lower: String,
    pub(crate) retry_after: Option<Duration>,
    /// From `x-should-retry: false`, which OpenAI and Anthropic send.
    is_final: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Redirect,
    Credentials,
    NoQuota,
    RateLimit,
    TooLong,
    Filtered,
    NotFound,
    /// The model wrote something that its server could not use. Another try may go better.
    BadGeneration,
    Overloaded,
    ServerError,
    Rejected,
}

impl Refusal {
    pub(crate) async fn of_response(response: Response) -> Self {
        let status = response.status().as_u16();
        let retry_after = outbound::retry_after(&response);
        let is_final = response.headers().get("x-should-retry").is_some_and(|advice| advice == "false");
        let refusal = Self::of_body(&outbound::error_text(response).await);
        Self { status: Some(status), retry_after: retry_after.or(refusal.retry_after), is_final, ..refusal }
    }

    pub(crate) fn of_body(body: &str) -> Self {
        match json::parse(body.as_bytes()).map(|error| Self::of_event(&error)) {
            Ok(refusal) if !refusal.message.is_empty() => refusal,
            _ => Self::with_message(body.trim().to_owned()),
        }
    }

    pub(crate) fn of_event(error: &Value) -> Self {
        let mut texts = Vec::new();
        collect_texts(error, &mut texts);
        let status = error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16);
        Self { status, ..Self::with_message(texts.join(" | ")) }
    }

    fn with_message(message: String) -> Self {
        let lower = message.to_lowercase();
        // Gemini gives the wait in its message, as "Please retry in 46.8s."
        let wait = lower.split_once("retry in ").and_then(|(_, rest)| rest.split_once('s')?.0.parse().ok());
        let retry_after = wait.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Self { status: None, message, lower, retry_after, is_final: false }
    }

    /// Whether the message has any of these phrases, which are in lower case.
    pub(crate) fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.lower.contains(phrase))
    }

    /// The numbers that stand as words, so not those in a model's name or an id.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = i64> {
        let tokens = self.lower.split(|character: char| !character.is_alphanumeric() && !",.-_".contains(character));
        tokens.filter_map(|word| word.trim_matches([',', '.']).replace(',', "").parse().ok())
    }

    /// The first number after the first of these phrases that is there.
    pub(crate) fn number_after(&self, phrases: &[&str]) -> Option<i64> {
        let (_, rest) = phrases.iter().find_map(|phrase| self.lower.split_once(phrase))?;
        Self::with_message(rest.to_owned()).numbers().next()
    }

    pub(crate) fn cause(&self) -> Cause {
        match self.status.unwrap_or(0) {
            300..=399 => Cause::Redirect,
            402 if self.retry_after.is_some() => Cause::RateLimit,
            402 => Cause::NoQuota,
            _ if self.mentions(&NO_QUOTA) || self.mentions(&["limit: 0"]) => Cause::NoQuota,
            401 => Cause::Credentials,
            _ if self.mentions(&["api key not valid", "valid api key", "incorrect api key"]) => Cause::Credentials,
            413 => Cause::TooLong,
            429 if self.is_out_of_quota() => Cause::NoQuota,
            // A request that is over a rate limit all by itself will never fit, so it counts as too long.
            429 if !self.mentions(&["request too large"]) => Cause::RateLimit,
            _ if self.is_too_long() => Cause::TooLong,
            _ if self.mentions(&["content_filter", "content_policy", "moderation"]) => Cause::Filtered,
            403 => Cause::Credentials,
            404 | 405 => Cause::NotFound,
            _ if self.mentions(&["model_not_found", "invalid model", "not a valid model"]) => Cause::NotFound,
            _ if self.mentions(&["tool_use_failed", "json_validate_failed", "output_parse_failed"]) => {
                Cause::BadGeneration
            }
            _ if self.mentions(&["rate_limit"]) => Cause::RateLimit,
            _ if self.mentions(&["overloaded"]) => Cause::Overloaded,
            // llama.cpp and Ollama answer 500 to what they will never take.
            _ if self.mentions(&["not supported", "unsupported", "requires --", "image input"]) => Cause::Rejected,
            0 if self.mentions(&["invalid_"]) => Cause::Rejected,
            0 | 408 | 500 | 502.. => Cause::ServerError,
            _ => Cause::Rejected,
        }
    }

    fn is_out_of_quota(&self) -> bool {
        self.mentions(&MAYBE_NO_QUOTA)
            && self.retry_after.is_none()
            && !self.mentions(&SHORT_LIVED_LIMIT)
            && !self.mentions(&["request too large"])
    }

    fn is_too_long(&self) -> bool {
        let is_one_field =
            self.mentions(&["tools", "image", "_id", ".id", "'input[", "input should be", "output token limit"]);
        self.mentions(&TOO_LONG) || self.mentions(&WHAT_OVERFLOWS) && self.mentions(&OVERFLOWING) && !is_one_field
    }

    /// Whether the same request may go through later.
    pub(crate) fn is_transient(&self) -> bool {
        let transient = [Cause::RateLimit, Cause::BadGeneration, Cause::Overloaded, Cause::ServerError];
        transient.contains(&self.cause()) && !self.is_final
    }

    /// The cause in our own words, which a caller may read.
    pub(crate) fn summary(&self) -> String {
        self.summary_as(match self.cause() {
            Cause::Redirect => "it answered with a redirect, which is not followed",
            Cause::Credentials => "it refused the agent's credentials",
            Cause::NoQuota => "the account has no quota left",
            Cause::RateLimit => "its rate limit was reached",
            Cause::TooLong => "the conversation is too long for the model",
            Cause::Filtered => "its content filter stopped the request",
            Cause::NotFound => "it has no such model or path",
            Cause::BadGeneration => "the model wrote something that its server could not use",
            Cause::Overloaded => "it is overloaded",
            Cause::ServerError => "it had an error of its own",
            Cause::Rejected => "it rejected the request",
        })
    }

    pub(crate) fn summary_as(&self, cause: &str) -> String {
        self.status.map_or_else(|| cause.to_owned(), |status| format!("{cause} (HTTP {status})"))
    }
}

fn collect_texts(value: &Value, texts: &mut Vec<String>) {
    match value {
        // A code in digits could be taken for a limit.
        Value::String(text) if text.trim().bytes().all(|byte| byte.is_ascii_digit()) => {}
        Value::String(text) if !["error", "about:blank"].contains(&text.as_str()) => texts.push(text.trim().to_owned()),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(fields) => {
            MESSAGE_FIELDS.iter().filter_map(|name| fields.get(*name)).for_each(|field| collect_texts(field, texts));
        }
        _ => {}
    }
}
