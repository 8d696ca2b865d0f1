//! A prompt adjusted for one model: without what that model refuses or could not read.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use super::api::Api;
use super::message::{self, ChatMessage, Content, Speaker};
use super::model::Model;
use super::prompt::{self, Prompt};
use super::quirks::Quirk;
use super::reply::Reasoning;
use crate::model::agent::spec::{LlmSpec, ReasoningEffort};
use crate::runtime::mcp::Tool;

/// However full the context is, this share of it is left for the answer, and older exchanges give way.
const OUTPUT_SHARE_OF_CONTEXT: i64 = 4;
const OUTPUT_IN_UNKNOWN_CONTEXT: i64 = 4096;
/// What a server's own template may add to a prompt, mostly to explain tools.
const TEMPLATE_TOKENS: i64 = 512;
const SMALLEST_RESPONSES_CAP: i64 = 16;
const IMAGES_LEFT_OUT: &str = "\n[The result has images, which this model cannot be shown.]";

pub(crate) struct Request<'a> {
    pub(crate) api: Api,
    pub(crate) model: &'a str,
    pub(crate) system: &'a str,
    pub(crate) messages: Vec<Cow<'a, ChatMessage>>,
    pub(crate) tools: &'a [Tool],
    pub(crate) format: Option<Format<'a>>,
    pub(super) cap_field: &'static str,
    pub(crate) output_cap: i64,
    pub(super) sampling: Sampling,
    /// An estimate of the input tokens.
    pub(super) likely_input: i64,
    target: &'a Model,
}

#[derive(Clone, Copy)]
pub(crate) enum Format<'a> {
    Schema(&'a Value),
    /// Any JSON object.
    Json,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Sampling {
    pub(crate) temperature: Option<f64>,
    pub(crate) reasoning_effort: Option<ReasoningEffort>,
}

impl Sampling {
    pub(crate) fn of(spec: &LlmSpec) -> Self {
        Self { temperature: spec.temperature, reasoning_effort: spec.reasoning_effort }
    }
}

impl<'a> Request<'a> {
    pub(crate) fn new(model: &'a Model, prompt: &'a Prompt, allowed_output: i64) -> Self {
        let api = model.api();
        let tools = tools_for(model, prompt);
        let mut messages = messages_for(model, prompt);
        let mut system = prompt.system.as_str();
        if model.has(Quirk::NoSystemRole)
            && !system.is_empty()
            && let Some(first) = messages.first_mut()
        {
            first.to_mut().content.insert(0, Content::Text(format!("{}\n\n", std::mem::take(&mut system))));
        }
        let likely_input = prompt::likely_tokens(system, tools, messages.iter().map(Cow::as_ref));
        Self {
            api,
            model: model.endpoint.azure_deployment().filter(|_| api == Api::Responses).unwrap_or(&model.name),
            system,
            messages,
            tools,
            format: format_for(model, prompt, tools).filter(|_| api != Api::Messages),
            cap_field: model.cap_field(),
            output_cap: output_cap_for(model, allowed_output, likely_input),
            sampling: prompt.sampling,
            likely_input,
            target: model,
        }
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.target.has(quirk)
    }
}

fn tools_for<'a>(model: &Model, prompt: &'a Prompt) -> &'a [Tool] {
    let own = &prompt.tools[..prompt.needed_tools];
    // A request that needs tools is sent with them, so that it fails, and says why.
    if model.has(Quirk::OwnToolsOnly) || model.has(Quirk::NoTools) && own.is_empty() { own } else { &prompt.tools }
}

/// The system message has the schema in any case, and the answer is checked against it.
fn format_for<'a>(model: &Model, prompt: &'a Prompt, tools: &[Tool]) -> Option<Format<'a>> {
    // Servers take only an object's schema.
    let schema = prompt.output_schema.as_ref().filter(|schema| schema["type"] == "object")?;
    // A server that enforces a format token by token leaves the model no way to call a tool.
    let may_need_tools = prompt.needed_tools > 0 && !prompt.wants_final_answer;
    if may_need_tools || model.has(Quirk::NoFormatBesideTools) && !tools.is_empty() {
        None
    } else if !model.has(Quirk::NoJsonSchema) {
        Some(Format::Schema(schema))
    } else if !model.has(Quirk::NoJsonMode) {
        Some(Format::Json)
    } else {
        None
    }
}

/// The output cap is lowered this far to make a request fit. Below it, older exchanges are dropped first.
pub(super) fn output_worth_keeping(model: &Model) -> i64 {
    model.quirks.context_tokens.map_or(OUTPUT_IN_UNKNOWN_CONTEXT, |context| context / OUTPUT_SHARE_OF_CONTEXT)
}

fn output_cap_for(model: &Model, allowed_output: i64, likely_input: i64) -> i64 {
    // The estimate is low for code and for most scripts, so it gets a margin.
    let room = |context: i64| (context - likely_input * 3 / 2 - TEMPLATE_TOKENS).max(output_worth_keeping(model));
    let limits = [model.quirks.max_output_tokens, model.quirks.context_tokens.map(room), model.for_run.output_cap];
    let cap = limits.into_iter().flatten().fold(allowed_output, i64::min);
    cap.max(smallest_output_cap(model))
}

pub(super) fn smallest_output_cap(model: &Model) -> i64 {
    if model.api() == Api::Responses { SMALLEST_RESPONSES_CAP } else { 1 }
}

fn messages_for<'a>(model: &Model, prompt: &'a Prompt) -> Vec<Cow<'a, ChatMessage>> {
    let own_id = model.id();
    let api = model.api();
    let is_foreign = |message: &ChatMessage| message.author.is_some_and(|author| author != own_id);
    let foreign_steps = prompt.messages.iter().filter(|message| is_foreign(message));
    let foreign_calls: HashSet<String> =
        foreign_steps.flat_map(|message| &message.content).filter_map(Content::call_id).collect();

    let mut messages = Vec::new();
    for (index, original) in prompt.messages.iter().enumerate().skip(model.for_run.dropped_messages) {
        let mut message = Cow::Borrowed(original);
        if let Some(reasoning) = &original.reasoning {
            let is_refused = index < model.for_run.stale_reasoning || model.has(Quirk::NoReasoningBack);
            if is_foreign(original) || api_of(reasoning) != api || is_refused {
                message.to_mut().reasoning = None;
            }
        }
        if !foreign_calls.is_empty() {
            rename_calls(message.to_mut(), &foreign_calls);
        }
        if model.has(Quirk::NoImages) && original.speaker == Speaker::User && original.has_tool_images() {
            leave_out_tool_images(message.to_mut());
        }
        messages.push(message);
    }
    messages
}

fn api_of(reasoning: &Reasoning) -> Api {
    match reasoning {
        Reasoning::Chat(_) => Api::Chat,
        Reasoning::Responses(_) => Api::Responses,
        Reasoning::Messages(_) => Api::Messages,
    }
}

fn rename_calls(message: &mut ChatMessage, ids: &HashSet<String>) {
    for content in &mut message.content {
        if let Content::ToolCall { id, .. } | Content::ToolResult { id, .. } = content
            && ids.contains(id)
        {
            *id = message::portable_call_id(id.as_bytes());
        }
    }
}

fn leave_out_tool_images(message: &mut ChatMessage) {
    for content in &mut message.content {
        if let Content::ToolResult { result, .. } = content
            && !result.images.is_empty()
        {
            result.images.clear();
            result.text += IMAGES_LEFT_OUT;
        }
    }
}
