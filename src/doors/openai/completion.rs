//! A completion as OpenAI writes it, whole or in chunks.

use serde::Serialize;
use utoipa::ToSchema;

use super::answer::{Outcome, TaskFacts};
use crate::engine::watch::Watch;

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum FinishReason {
    Stop,
    Length,
}

/// The tokens of every model step in the turn.
#[derive(Serialize, ToSchema)]
pub(super) struct TokenUsage {
    prompt_tokens: i64,
    completion_tokens: i64,
    total_tokens: i64,
}

impl TokenUsage {
    pub(super) fn of(prompt_tokens: i64, completion_tokens: i64) -> Self {
        Self { prompt_tokens, completion_tokens, total_tokens: prompt_tokens.saturating_add(completion_tokens) }
    }
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct AssistantMessage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) role: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) content: Option<String>,
    /// The task has paused. Send this message back with the reply, or this id as the request's `portico_resume`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) portico_resume: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CompletionChoice {
    index: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<AssistantMessage>,
    /// In a stream, in place of `message`.
    #[serde(skip_serializing_if = "Option::is_none")]
    delta: Option<AssistantMessage>,
    finish_reason: Option<FinishReason>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Completion {
    id: String,
    /// `chat.completion` or `chat.completion.chunk`.
    object: &'static str,
    created: i64,
    model: String,
    choices: Vec<CompletionChoice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<TokenUsage>,
    /// In a stream, it comes with the `finish_reason`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) portico: Option<TaskFacts>,
}

/// What a turn's completion, or each of its chunks, begins with. A retry gets the same.
pub(super) struct Head {
    id: String,
    created: i64,
    model: String,
}

impl Head {
    pub(super) fn of(watch: &Watch) -> Self {
        Self {
            id: format!("chatcmpl-{}-{}", watch.task_id(), watch.requests().count()),
            created: watch.task().task.status.timestamp.unwrap_or_default().timestamp(),
            model: watch.access().agent.slug.clone(),
        }
    }

    pub(super) fn whole(&self, outcome: Outcome) -> Completion {
        let Outcome { content, finish_reason, resume_id, usage, facts } = outcome;
        let message = AssistantMessage { role: Some("assistant"), content: Some(content), portico_resume: resume_id };
        let choice =
            CompletionChoice { index: 0, message: Some(message), delta: None, finish_reason: Some(finish_reason) };
        Completion { object: "chat.completion", usage: Some(usage), portico: Some(facts), ..self.with(vec![choice]) }
    }

    pub(super) fn chunk(&self, delta: AssistantMessage, finish_reason: Option<FinishReason>) -> Completion {
        self.with(vec![CompletionChoice { index: 0, message: None, delta: Some(delta), finish_reason }])
    }

    pub(super) fn usage_chunk(&self, usage: TokenUsage) -> Completion {
        Completion { usage: Some(usage), ..self.with(Vec::new()) }
    }

    fn with(&self, choices: Vec<CompletionChoice>) -> Completion {
        Completion {
            id: self.id.clone(),
            object: "chat.completion.chunk",
            created: self.created,
            model: self.model.clone(),
            choices,
            usage: None,
            portico: None,
        }
    }
}
