//! A chat completion request. An agent's owner chooses its model's settings and its tools, so most of OpenAI's parameters
//! are taken only with a value that asks for nothing.

use serde::Deserialize;
use utoipa::ToSchema;

use super::error::ApiError;
use super::messages::RequestMessage;
use crate::base::json::{self, RawJson, RawObject};

const OWNERS_SETTING: &str = "is not supported: the agent's owner chooses its model's settings. Leave it out.";
const OWN_TOOLS: &str = "is not supported: an agent runs its own tools, and calls none of the caller's. Leave it out.";

#[derive(Deserialize, ToSchema)]
pub(super) struct CompletionRequest {
    /// An agent's slug.
    pub(super) model: String,
    pub(super) messages: Vec<RequestMessage>,
    pub(super) stream: Option<bool>,
    #[schema(inline)]
    pub(super) stream_options: Option<StreamOptions>,
    /// Carries on the task that paused with this id. Without it, the last assistant message's own is used.
    pub(super) portico_resume: Option<String>,
    /// The end user, as usage reports show them.
    pub(super) user: Option<String>,
    /// The same, if there is no `user`.
    pub(super) safety_identifier: Option<String>,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct StreamOptions {
    pub(super) include_usage: Option<bool>,
}

impl CompletionRequest {
    pub(super) fn read(body: RawObject) -> Result<Self, ApiError> {
        for (name, value) in body.fields() {
            if let Some(why) = objection(&name, &value) {
                return Err(ApiError::unsupported(format!("{name:.100}"), why));
            }
        }
        Ok(json::typed(body, "body")?)
    }
}

/// Why the parameter cannot be honoured with this value, if it cannot.
fn objection(name: &str, value: &RawJson) -> Option<&'static str> {
    let is_number = |number: f64| value.as_f64() == Some(number);
    let is_empty = matches!(value.text(), "[]" | "{}");
    let (is_honoured, why) = match name {
        _ if value.is_null() => return None,
        "model" | "messages" | "stream" | "stream_options" | "portico_resume" => return None,
        "user" | "safety_identifier" => return None,
        // Labels and hints, which change no answer.
        "metadata" | "parallel_tool_calls" => return None,
        "prompt_cache_key" | "prompt_cache_options" | "prompt_cache_retention" => return None,

        "n" => (is_number(1.0), "must be 1: an agent gives one answer"),
        "store" => (*value == false, "must be false: a completion cannot be fetched again here"),
        "modalities" => (value.text() == r#"["text"]"#, r#"must be ["text"]"#),
        "service_tier" => (*value == "auto" || *value == "default", "must be auto or default"),
        "response_format" => {
            (value.get("type") == "text", "must have the type text: the agent's owner sets its schema")
        }
        "tools" | "functions" => (is_empty, OWN_TOOLS),
        "tool_choice" | "function_call" => (*value == "auto" || *value == "none", OWN_TOOLS),
        // OpenAI's defaults, which mean the same as no value.
        "temperature" | "top_p" => (is_number(1.0), OWNERS_SETTING),
        "frequency_penalty" | "presence_penalty" | "top_logprobs" => (is_number(0.0), OWNERS_SETTING),
        "logprobs" => (*value == false, OWNERS_SETTING),
        "stop" | "logit_bias" => (is_empty, OWNERS_SETTING),
        "max_tokens" | "max_completion_tokens" | "seed" | "reasoning_effort" | "verbosity" => (false, OWNERS_SETTING),
        _ => (false, "is not supported. Leave it out."),
    };
    if is_honoured { None } else { Some(why) }
}
