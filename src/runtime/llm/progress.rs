//! How far a task has got. This is its checkpoint: a run that is recovered or resumed starts from it.
//!
//! The answer and the messages only grow, so each checkpoint adds what is new of them to the task's transcript.

use serde::{Deserialize, Serialize};

use super::attempt::BETWEEN_MESSAGES;
use super::message::{self, ChatMessage, Content, Speaker};
use super::step::Step;
use super::tools::call::Call;
use super::tools::{Toolbox, pauses};
use crate::base::error::Result;
use crate::base::json;
use crate::runtime::output::Output;
use crate::runtime::{Services, Turn};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The turn that the counts and the answer belong to.
    turn: i32,
    pub(crate) steps: u32,
    pub(crate) tool_calls: u32,
    pub(super) schema_retries: u32,
    /// The text of this turn's finished steps.
    #[serde(skip)]
    pub(crate) answer: String,
    /// The task's messages so far, from the caller's first.
    #[serde(skip)]
    pub(crate) transcript: Vec<ChatMessage>,
    /// The last step's calls, until every one has its result.
    pub(crate) calls: Vec<Call>,
    #[serde(skip)]
    saved_answer_bytes: usize,
    #[serde(skip)]
    saved_messages: usize,
}

/// What one checkpoint adds.
#[derive(Serialize, Deserialize)]
struct Entry<Text, Messages> {
    turn: i32,
    answer: Text,
    transcript: Messages,
}

impl Progress {
    /// A first run starts from the message, a recovered one from the checkpoint, and a later turn applies its reply to
    /// the calls that the task was paused for.
    pub(crate) async fn of(turn: &Turn, services: &Services) -> Result<Self> {
        let Some(checkpoint) = &turn.checkpoint else {
            let mut parts = Vec::from_iter(&turn.message.parts);
            if let Some(prior) = &turn.prior {
                parts.extend(prior.requests().flatten());
            }
            message::check_links(&parts, &services.outbound).await?;
            let transcript = ChatMessage::of(Speaker::User, &turn.message.parts)?.into_iter().collect();
            return Ok(Self { turn: turn.number, transcript, ..Self::default() });
        };
        let mut progress: Self = serde_json::from_str(checkpoint)?;
        if progress.turn != turn.number {
            pauses::take_reply(&mut progress.calls, &turn.message);
            progress = Self { turn: turn.number, calls: progress.calls, ..Self::default() };
        }
        for entry in &turn.transcript {
            let entry: Entry<String, Vec<ChatMessage>> = serde_json::from_str(entry)?;
            progress.transcript.extend(entry.transcript);
            if entry.turn == turn.number {
                progress.answer += &entry.answer;
            }
        }
        progress.note_saved();
        Ok(progress)
    }

    /// Ends a step, and returns once that is committed.
    pub(super) async fn save(&mut self, output: &Output) {
        output.checkpoint_adding(json::text(self), self.take_entry()).await;
    }

    /// What has been added since the last checkpoint, which must go with the next.
    pub(super) fn take_entry(&mut self) -> Option<String> {
        let answer = &self.answer[self.saved_answer_bytes..];
        let transcript = &self.transcript[self.saved_messages..];
        if answer.is_empty() && transcript.is_empty() {
            return None;
        }
        let entry = json::text(&Entry { turn: self.turn, answer, transcript });
        self.note_saved();
        Some(entry)
    }

    fn note_saved(&mut self) {
        self.saved_answer_bytes = self.answer.len();
        self.saved_messages = self.transcript.len();
    }

    /// The text that the caller began with.
    pub(crate) fn question(&self) -> String {
        let content = self.transcript.first().into_iter().flat_map(|message| &message.content);
        content.filter_map(Content::as_text).collect::<Vec<_>>().join("\n")
    }

    /// Whether the last message asks again for an answer that fits the schema.
    pub(super) fn is_asking_again(&self) -> bool {
        let last = self.transcript.last().and_then(|message| message.content.first());
        self.schema_retries > 0 && matches!(last, Some(Content::Text(_)))
    }

    /// Adds a finished step to the answer and the transcript, and plans its tool calls.
    pub(super) fn note_step(&mut self, step: &mut Step, toolbox: &Toolbox, turn: &Turn, output: &Output) {
        let reply = &mut step.reply;
        self.steps += 1;
        if !reply.text.is_empty() {
            if !self.answer.is_empty() {
                self.answer += BETWEEN_MESSAGES;
            }
            self.answer += &reply.text;
        }
        let (calls, requests) = toolbox.plan(&reply.calls, &self.transcript, self.tool_calls, turn);
        self.calls = calls;
        for call in &self.calls {
            call.announce(turn, output);
        }
        let mut content = Vec::new();
        if !reply.text.trim().is_empty() {
            content.push(Content::Text(reply.text.clone()));
        }
        content.extend(requests);
        if !content.is_empty() {
            let author = Some(step.author);
            let reasoning = reply.reasoning.take();
            self.transcript.push(ChatMessage { speaker: Speaker::Assistant, content, author, reasoning });
        }
    }
}
